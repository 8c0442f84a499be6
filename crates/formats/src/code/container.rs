//! Finds the GPU images inside programs, libraries, archives, offload bundles and fatbins.

use super::{Bytes, Flaw, damaged, open_elf};
use object::{Object, ObjectSection};
use std::io::Read;

const ELF: &[u8] = b"\x7fELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const FATBIN: &[u8] = &[0x50, 0xed, 0x55, 0xba];
/// Where hipcc and nvcc put GPU code in a file for the host.
const SECTIONS: [&str; 3] = [".hip_fatbin", ".nv_fatbin", "__nv_relfatbin"];
const MOST_UNPACKED_BYTES: u64 = 4 << 30;
/// An archive of objects with compressed bundles of images is five deep.
const MOST_DEPTH: u32 = 6;

#[derive(Clone, Copy)]
pub(super) enum Maker {
    Amd,
    Nvidia,
}

/// An ELF file of machine code for one GPU architecture.
#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    pub maker: Maker,
    pub bytes: &'a [u8],
}

type Visit<'v> = dyn FnMut(Image) -> Result<(), Flaw> + 'v;

pub(super) fn is_known(start: &[u8]) -> bool {
    [ELF, ARCHIVE, BUNDLE, COMPRESSED_BUNDLE, FATBIN]
        .iter()
        .any(|magic| start.starts_with(magic))
}

pub(super) fn for_each_image(bytes: &[u8], visit: &mut Visit) -> Result<(), Flaw> {
    Walk { visit, depth: 0 }.open(bytes)
}

struct Walk<'w, 'v> {
    visit: &'w mut Visit<'v>,
    depth: u32,
}

impl Walk<'_, '_> {
    /// What is of no known kind, such as PTX or bitcode, is passed over.
    fn open(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        if self.depth == MOST_DEPTH {
            return Err(damaged("it contains itself"));
        }
        self.depth += 1;
        if bytes.starts_with(ELF) {
            self.elf(bytes)?;
        } else if bytes.starts_with(ARCHIVE) {
            self.archive(bytes)?;
        } else {
            self.packages(bytes)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn elf(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        let maker = match Bytes(bytes).number(18, 2)? {
            224 => Maker::Amd,
            190 => Maker::Nvidia,
            _ => return self.host_file(bytes),
        };
        (self.visit)(Image { maker, bytes })
    }

    fn host_file(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        for section in open_elf(bytes)?.sections() {
            if section.name().is_ok_and(|name| SECTIONS.contains(&name)) {
                self.open(section.data().map_err(damaged)?)?;
            }
        }
        Ok(())
    }

    fn archive(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        let archive = object::read::archive::ArchiveFile::parse(bytes).map_err(damaged)?;
        for member in archive.members() {
            self.open(
                member
                    .and_then(|member| member.data(bytes))
                    .map_err(damaged)?,
            )?;
        }
        Ok(())
    }

    /// A linker joins the bundles or fatbins of all source files, with zeros between them.
    fn packages(&mut self, mut rest: &[u8]) -> Result<(), Flaw> {
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = &rest[start..];
            let length = if rest.starts_with(BUNDLE) {
                self.bundle(Bytes(rest))?
            } else if rest.starts_with(COMPRESSED_BUNDLE) {
                self.compressed_bundle(Bytes(rest))?
            } else if rest.starts_with(FATBIN) {
                self.fatbin(Bytes(rest))?
            } else {
                break;
            };
            rest = &rest[length as usize..];
        }
        Ok(())
    }

    /// A count, then each entry's offset, size and target's name. Returns the bundle's length.
    fn bundle(&mut self, bytes: Bytes) -> Result<u64, Flaw> {
        let (mut at, mut end) = (32, 0);
        for _ in 0..bytes.number(24, 8)? {
            let (offset, size) = (bytes.number(at, 8)?, bytes.number(at + 8, 8)?);
            let target = bytes.slice(at + 24, bytes.number(at + 16, 8)?)?;
            at += 24 + target.len() as u64;
            if size > 0 {
                let entry = bytes.slice(offset, size)?;
                if entry.starts_with(ELF) {
                    self.open(entry)?;
                }
                end = end.max(offset + size);
            }
        }
        Ok(end.max(at))
    }

    /// Returns its length, which version 1 does not state.
    fn compressed_bundle(&mut self, bytes: Bytes) -> Result<u64, Flaw> {
        let (header, length) = match bytes.number(4, 2)? {
            1 => (20, bytes.0.len() as u64),
            2 => (24, bytes.number(8, 4)?),
            3 => (32, bytes.number(8, 8)?),
            version => {
                return Err(format!(
                    "is a compressed bundle of version {version}, which gemmprof does not know; unpack it with \
                     clang-offload-bundler"
                ));
            }
        };
        let packed = Bytes(bytes.slice(0, length)?).slice(header, length.saturating_sub(header))?;
        let unpacked = match bytes.number(6, 2)? {
            0 => unpack(flate2::bufread::ZlibDecoder::new(packed))?,
            _ => unpack_zstd(packed)?,
        };
        self.open(&unpacked)?;
        Ok(length)
    }

    /// A header, then entries that each have a header of their own. Returns the fatbin's length.
    fn fatbin(&mut self, bytes: Bytes) -> Result<u64, Flaw> {
        const CUBIN: u64 = 2;
        const LEAST_ENTRY_HEADER: u64 = 64;
        let header = bytes.number(6, 2)?.max(16);
        let mut entries = bytes.slice(header, bytes.number(8, 8)?)?;
        let length = header + entries.len() as u64;
        while !entries.is_empty() {
            let entry = Bytes(entries);
            let start = entry.number(4, 4)?.max(LEAST_ENTRY_HEADER);
            let payload = entry.slice(start, entry.number(8, 8)?)?;
            if entry.number(0, 2)? == CUBIN {
                self.fatbin_entry(entry, payload)?;
            }
            entries = &entries[start as usize + payload.len()..];
        }
        Ok(length)
    }

    fn fatbin_entry(&mut self, entry: Bytes, payload: &[u8]) -> Result<(), Flaw> {
        const LZ4: u64 = 0x2000;
        const ZSTD: u64 = 0x8000;
        let flags = entry.number(40, 8)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return self.open(payload);
        }
        let packed = Bytes(payload).slice(0, entry.number(16, 4)?)?;
        if flags & ZSTD != 0 {
            return self.open(&unpack_zstd(packed)?);
        }
        // LZ4 cannot expand more than 255 times, so a larger stated size is not worth reserving.
        let size = (entry.number(56, 8)? as usize).min(255 * packed.len());
        self.open(&lz4_flex::block::decompress(packed, size).map_err(damaged)?)
    }
}

fn unpack_zstd(packed: &[u8]) -> Result<Vec<u8>, Flaw> {
    // Clang's window covers the whole bundle, which can pass the decoder's usual limit.
    let decoder = ruzstd::decoding::StreamingDecoder::new_with_max_window_size(packed, 1 << 30);
    unpack(decoder.map_err(damaged)?)
}

fn unpack(decoder: impl Read) -> Result<Vec<u8>, Flaw> {
    let mut bytes = Vec::new();
    let read = decoder.take(MOST_UNPACKED_BYTES).read_to_end(&mut bytes);
    read.map_err(damaged)?;
    Ok(bytes)
}

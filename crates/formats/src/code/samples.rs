//! Small images and containers, for the fuzzer to damage. Not in a normal build.

use super::{Contents, Flaw, Request, disassembly, main_loop};
use rmpv::Value;
use std::io::Write;

struct Section {
    name: &'static str,
    kind: u32,
    bytes: Vec<u8>,
}

const PROGRAM_BITS: u32 = 1;
const SYMBOLS: u32 = 2;
const STRINGS: u32 = 3;
const NOTE: u32 = 7;
const NO_BITS: u32 = 8;

/// Little-endian numbers, each with its width in bytes.
fn fields(numbers: &[(usize, usize)]) -> Vec<u8> {
    let bytes = |&(value, width): &(usize, usize)| value.to_le_bytes().into_iter().take(width);
    numbers.iter().flat_map(bytes).collect()
}

fn section(name: &'static str, kind: u32, bytes: Vec<u8>) -> Section {
    Section { name, kind, bytes }
}

/// The symbols lie at the start of the first of `own`.
fn elf(machine: usize, flags: usize, symbols: &[&str], own: Vec<Section>) -> Vec<u8> {
    let mut strings = vec![0];
    let mut intern = |name: &str| {
        strings.extend(name.bytes().chain([0]));
        strings.len() - name.len() - 1
    };
    let mut table = vec![0; 24];
    for symbol in symbols {
        table.extend(fields(&[
            (intern(symbol), 4),
            (0x12, 1),
            (0x10, 1),
            (3, 2),
            (0, 8),
            (0, 8),
        ]));
    }
    let mut sections = vec![
        section(".strtab", STRINGS, Vec::new()),
        section(".symtab", SYMBOLS, table),
    ];
    sections.extend(own);
    let names: Vec<_> = sections
        .iter()
        .map(|section| intern(section.name))
        .collect();
    sections[0].bytes = strings;
    let (mut body, mut headers) = (Vec::new(), vec![0; 64]);
    for (section, name) in sections.iter().zip(names) {
        let place = [
            (name, 4),
            (section.kind as usize, 4),
            (0, 8),
            (0, 8),
            (64 + body.len(), 8),
        ];
        headers.extend(fields(&place));
        headers.extend(fields(&[
            (section.bytes.len(), 8),
            (1, 4),
            (0, 4),
            (4, 8),
            (24, 8),
        ]));
        body.extend(&section.bytes);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let kind = [
        (0, 8),
        (1, 2),
        (machine, 2),
        (1, 4),
        (0, 8),
        (0, 8),
        (64 + body.len(), 8),
        (flags, 4),
    ];
    let sizes = [
        (64, 2),
        (0, 2),
        (0, 2),
        (64, 2),
        (sections.len() + 1, 2),
        (1, 2),
    ];
    [
        b"\x7fELF\x02\x01\x01\x00".to_vec(),
        fields(&kind),
        fields(&sizes),
        body,
        headers,
    ]
    .concat()
}

/// As Tensile writes them for gfx942: the note has no target, and only the descriptor has all 320 registers.
fn code_object() -> Vec<u8> {
    let kernel = [
        (".symbol", Value::from("k.kd")),
        (".vgpr_count", 256.into()),
        (".sgpr_count", 63.into()),
        (".max_flat_workgroup_size", 256.into()),
    ];
    let kernel = Value::Map(kernel.map(|(key, value)| (key.into(), value)).into());
    let mut metadata = Vec::new();
    let root = Value::Map(vec![("amdhsa.kernels".into(), vec![kernel].into())]);
    rmpv::encode::write_value(&mut metadata, &root).expect("it is written to memory");
    let mut note = [
        fields(&[(7, 4), (metadata.len(), 4), (32, 4)]),
        b"AMDGPU\0\0".to_vec(),
        metadata,
    ]
    .concat();
    note.resize(note.len().next_multiple_of(4), 0);
    let descriptor = [
        fields(&[(49_184, 4)]),
        vec![0; 40],
        fields(&[(63, 4), (39, 4)]),
        vec![0; 12],
    ]
    .concat();
    let sections = vec![
        section(".rodata", PROGRAM_BITS, descriptor),
        section(".note", NOTE, note),
    ];
    elf(224, 0x4c, &["k", "k.kd"], sections)
}

/// For sm_80, with 128 registers, 292 bytes of stack and at most 256 threads.
fn cubin() -> Vec<u8> {
    let of_kernel = |kind, value| fields(&[(4, 1), (kind, 1), (8, 2), (1, 4), (value, 4)]);
    let threads = fields(&[(4, 1), (5, 1), (12, 2), (256, 4), (1, 4), (1, 4)]);
    let sections = vec![
        section(
            ".nv.info",
            PROGRAM_BITS,
            [of_kernel(0x2f, 128), of_kernel(0x11, 292)].concat(),
        ),
        section(".nv.info.k", PROGRAM_BITS, threads),
        section(".nv.shared.k", NO_BITS, vec![0; 16]),
    ];
    elf(190, 80, &["k"], sections)
}

fn host_file(name: &'static str, contents: Vec<u8>) -> Vec<u8> {
    elf(62, 0, &[], vec![section(name, PROGRAM_BITS, contents)])
}

/// A code object, bare and in each container.
pub fn amd() -> Vec<Vec<u8>> {
    let image = code_object();
    let entry = fields(&[(1, 8), (64, 8), (image.len(), 8), (8, 8)]);
    let bundle = [b"__CLANG_OFFLOAD_BUNDLE__", &entry[..], b"a-target", &image].concat();
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    let packed = encoder
        .write_all(&bundle)
        .and_then(|()| encoder.finish())
        .expect("it is written to memory");
    let header = fields(&[
        (3, 2),
        (0, 2),
        (32 + packed.len(), 8),
        (bundle.len(), 8),
        (0, 8),
    ]);
    let compressed = [b"CCOB", &header[..], &packed].concat();
    vec![image, host_file(".hip_fatbin", bundle), compressed]
}

/// A cubin, bare and in a program.
pub fn nvidia() -> Vec<Vec<u8>> {
    let image = cubin();
    let header = fields(&[(0xba55_ed50, 4), (1, 2), (16, 2), (64 + image.len(), 8)]);
    let entry = fields(&[(2, 2), (0, 2), (64, 4), (image.len(), 8)]);
    let fatbin = [header, entry, vec![0; 48], image.clone()].concat();
    vec![image, host_file(".nv_fatbin", fatbin)]
}

fn read(bytes: &[u8]) -> Result<Contents, Flaw> {
    let request = Request {
        arch: None,
        accepts: &|_| true,
        main_loop: false,
    };
    super::parse(bytes, &request)
}

/// The fuzzer deals in text, so every four of its bytes are one edit: two for the place, and two for the new value.
pub fn edited(mut bytes: Vec<u8>, edits: &str) -> Vec<u8> {
    for edit in edits.as_bytes().chunks_exact(4) {
        let place = (usize::from(edit[0]) << 7 | usize::from(edit[1])) % bytes.len();
        bytes[place] = edit[2] << 4 ^ edit[3];
    }
    bytes
}

pub fn read_edited(samples: Vec<Vec<u8>>, edits: &str) {
    for bytes in samples {
        drop(read(&edited(bytes, edits)));
    }
}

pub fn read_listing(text: &str) {
    for listing in disassembly::read_listing(text.lines().map(str::to_owned)).values() {
        drop(main_loop::mix(listing));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(bytes: &[u8], keys: [&str; 4]) -> (String, [f64; 4]) {
        let kernel = read(bytes).unwrap().kernels.remove(0);
        (kernel.arch, keys.map(|key| kernel.metrics[key]))
    }

    #[test]
    fn registers_come_from_the_descriptor_where_the_note_understates_them() {
        for bytes in amd() {
            let found = figures(&bytes, ["vgprs", "agprs", "shared_bytes", "waves_per_simd"]);
            assert_eq!(found, ("gfx942".into(), [256.0, 64.0, 49_184.0, 1.0]));
        }
    }

    #[test]
    fn a_cubin_of_the_older_layout_is_read() {
        for bytes in nvidia() {
            let found = figures(
                &bytes,
                [
                    "registers",
                    "scratch_bytes",
                    "shared_bytes",
                    "occupancy_limit_pct",
                ],
            );
            assert_eq!(found, ("sm_80".into(), [128.0, 292.0, 16.0, 25.0]));
        }
    }

    #[test]
    fn a_cut_file_is_refused_and_no_extreme_field_makes_a_reader_panic() {
        for whole in [amd(), nvidia()].concat() {
            for place in 0..whole.len() {
                assert!(read(&whole[..place]).is_err(), "cut at {place}");
                for (value, width) in [(0, 4), (0xff, 1), (0xff, 4), (0xff, 8)] {
                    let mut bytes = whole.clone();
                    bytes[place..(place + width).min(whole.len())].fill(value);
                    drop(read(&bytes));
                }
            }
        }
    }
}

//! Reading and writing files, with errors that name them.

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use model::error::{Error, Result};
use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// The most that a suite, config or result file may hold.
pub const MAX_INPUT_BYTES: u64 = 16 << 20;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A file's text as a stream of UTF-8, whether it is plain or gzipped. The file is read once, so it may be a pipe.
/// A small file may unpack to any size, so the reader must bound what it holds.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    let mut file = File::open(path).map_err(|cause| cannot_read(path, cause))?;
    let mut start = Vec::new();
    let peeked = (&mut file).take(2).read_to_end(&mut start);
    peeked.map_err(|cause| cannot_read(path, cause))?;
    let is_gzipped = start == GZIP_MAGIC;
    let mut bytes: Box<dyn Read> = Box::new(Cursor::new(start).chain(file));
    if is_gzipped {
        bytes = Box::new(MultiGzDecoder::new(bytes));
    }
    let mut decoding = DecodeReaderBytesBuilder::new();
    decoding.utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoding.build(bytes)))
}

/// At most this many bytes, for telling a file's kind. What cannot be read has none.
pub fn start(file: Option<impl Read>, bytes: u64) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = file.map(|file| file.take(bytes).read_to_end(&mut start));
    start
}

pub fn read_text(path: &Path) -> Result<String> {
    read_text_within(path, MAX_INPUT_BYTES)
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text_within(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| cannot_read(path, cause))?;
    if bytes.len() as u64 > limit {
        let message = format!("is larger than the limit of {} MiB; split it", limit >> 20);
        return Err(Error::in_file(path, message));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).map_err(|cause| Error::cannot_write(path, cause))
}

/// For a file that is replaced often. After a truncation to nothing, or a rename over it, ext4 would start writing to
/// the disk each time.
pub fn write_in_place(path: &Path, contents: &[u8]) -> Result<()> {
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path);
    let written = file.and_then(|mut file| {
        file.write_all(contents)?;
        file.set_len(contents.len() as u64)
    });
    written.map_err(|cause| Error::cannot_write(path, cause))
}

/// Refuses to replace an existing file. `mode` is subject to the umask.
pub fn write_new(path: &Path, contents: &str, mode: u32) -> Result<()> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path);
    file.and_then(|mut file| file.write_all(contents.as_bytes()))
        .map_err(|cause| Error::cannot_write(path, cause))
}

/// A reader sees the old file or the new one, never a part. A `durable` file also survives a power cut.
pub fn write_atomically(path: &Path, contents: &[u8], durable: bool) -> Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = File::create(&draft).and_then(|mut file| {
        file.write_all(contents)?;
        if durable {
            file.sync_data()?;
        }
        fs::rename(&draft, path)
    });
    written.map_err(|cause| {
        let _ = fs::remove_file(&draft);
        Error::cannot_write(path, cause)
    })
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| Error::cannot_write(path, cause))
}

/// The entries of a directory, sorted. A directory that does not exist has none; one that cannot be read is an error.
pub fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == ErrorKind::NotFound && !dir.is_symlink() => {
            return Ok(Vec::new());
        }
        other => other,
    };
    let mut paths = listing
        .and_then(|entries| {
            entries
                .map(|entry| Ok(entry?.path()))
                .collect::<io::Result<Vec<_>>>()
        })
        .map_err(|cause| cannot_read(dir, cause))?;
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// Every file at or below `root`, sorted. A root that does not exist has none; what cannot be read is an error.
pub fn below(root: &Path) -> Result<Vec<PathBuf>> {
    if !root
        .try_exists()
        .map_err(|cause| cannot_read(root, cause))?
    {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let entry = entry.map_err(|cause| cannot_read(root, cause))?;
        if entry.path().is_file() {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

pub fn cannot_read(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::in_file(path, format!("cannot be read: {cause}"))
}

/// Moves a file or a tree, across file systems if need be.
pub fn move_tree(from: &Path, to: &Path) -> Result<()> {
    if fs::rename(from, to).is_ok() {
        return Ok(());
    }
    if !from.is_dir() {
        return fs::copy(from, to)
            .map(drop)
            .map_err(|cause| Error::cannot_write(to, cause));
    }
    create_dir(to)?;
    entries(from)?
        .iter()
        .try_for_each(|entry| move_tree(entry, &to.join(name(entry))))
}

pub fn absolute(path: &Path) -> PathBuf {
    fs::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .unwrap_or_else(|_| path.into())
}

pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into_owned()
}

pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A path as a word of a command line.
pub fn word(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// Whether a path survives tools that paste it unquoted into a shell, expand `%` or refuse `..`.
pub fn is_plain(path: &Path) -> bool {
    let text = word(path);
    !text.contains("..")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_alike_however_it_was_packed_and_saved() {
        let text = "M,N,K é\n";
        let utf16 = format!("\u{feff}{text}");
        let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let gzip = |bytes: &[u8]| {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        for plain in [text.into(), format!("\u{feff}{text}").into(), utf16] {
            let joined = [gzip(&plain[..4]), gzip(&plain[4..])].concat();
            for bytes in [gzip(&plain), joined, plain] {
                write(file.path(), bytes).unwrap();
                let read = io::read_to_string(open(file.path()).unwrap());
                assert_eq!(read.unwrap(), text);
            }
        }
    }
}

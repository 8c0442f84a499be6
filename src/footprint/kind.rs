//! What kind of file a path is.

use std::io::Read;
use std::path::Path;
use system::files;

const SOURCE_EXTENSIONS: &str =
    "bash c cc cl cpp cu cuh cxx h hh hip hpp inc inl jl mk ninja pl pm py s sh";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A script, or text that is compiled.
    Source,
    /// A program, a library or a code object.
    Binary,
    Data,
}

impl Kind {
    pub fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default();
        let mut known = SOURCE_EXTENSIONS.split(' ');
        if known.any(|known| extension.eq_ignore_ascii_case(known))
            || files::name(path).to_lowercase().ends_with("makefile")
        {
            return Self::Source;
        }
        let mut magic = [0; 4];
        // Opening a pipe would wait for its writer.
        if path.is_file() {
            let _ = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic));
        }
        match &magic {
            b"\x7fELF" => Self::Binary,
            [b'#', b'!', ..] => Self::Source,
            _ => Self::Data,
        }
    }
}

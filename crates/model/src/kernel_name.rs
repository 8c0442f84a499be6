//! A user's own kernel, named as `FILE` or `FILE::FUNCTION`.

use std::path::{Path, PathBuf};

const DEFAULT_FUNCTION: &str = "gemm";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct KernelFile {
    pub path: PathBuf,
    pub function: String,
    pub form: Form,
}

/// What a kernel file holds, as its extension tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Source(Language),
    /// A shared library that the user built.
    Library,
    Python,
}

/// A language that gemmprof compiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Language {
    C,
    Cpp,
    Cuda,
    Hip,
}

impl KernelFile {
    /// `None` unless the file's extension is that of a kernel.
    pub fn parse(name: &str) -> Option<Self> {
        let (path, function) = name.rsplit_once("::").unwrap_or((name, DEFAULT_FUNCTION));
        let form = match Path::new(path).extension()?.to_str()? {
            "c" => Form::Source(Language::C),
            "cpp" => Form::Source(Language::Cpp),
            "cu" => Form::Source(Language::Cuda),
            "hip" => Form::Source(Language::Hip),
            "so" => Form::Library,
            "py" => Form::Python,
            _ => return None,
        };
        Some(Self {
            path: path.into(),
            function: function.into(),
            form,
        })
    }
}

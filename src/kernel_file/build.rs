//! From a kernel file to what a worker loads.

use super::cache::{self, PrivateCopy};
use super::compilation::Compiled;
use super::compiler::{Compiler, Variant};
use super::exports::check_export;
use super::interpreter;
use super::loaded::Loaded;
use formats::code;
use harness::protocol::Interpreter;
use harness::protocol::KernelSource;
use model::device::Device;
use model::environment::Env;
use model::error::Result;
use model::kernel_name::{Form, KernelFile, Language};
use model::metrics::CompiledKernel;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::files;

/// A kernel file with all that decides how it is compiled or interpreted.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Build {
    /// Under its absolute path.
    pub file: KernelFile,
    /// The working directory of the compiler or the interpreter.
    pub dir: PathBuf,
    pub compile_args: Vec<String>,
    pub python: Option<PathBuf>,
    /// The declared variables.
    pub env: Env,
}

pub struct Built {
    pub source: KernelSource,
    /// Changes with what the file itself does not show: the interpreter, or the compiler and the headers.
    pub origin: String,
    /// The static figures of its GPU code.
    pub code: Vec<CompiledKernel>,
    /// What the compiler printed, such as warnings.
    pub compiler_words: String,
    /// The files that its compilation read.
    pub read: BTreeSet<PathBuf>,
    pub loaded: Loaded,
    /// `source` names it, so this must outlive whatever has yet to load it.
    _library: Option<PrivateCopy>,
}

impl Build {
    /// The version of its compiler or interpreter, if there is one to be found.
    pub fn tool_version(&self) -> Option<String> {
        match self.file.form {
            Form::Source(language) => {
                Some(Compiler::find(language, &self.env).ok()?.version().into())
            }
            Form::Python => Some(self.interpreter().ok()?.version),
            Form::Library => None,
        }
    }

    /// `note` is told when something has to be compiled.
    pub fn make(&self, device: &Device, timeout: Duration, note: &dyn Fn(&str)) -> Result<Built> {
        match self.file.form {
            Form::Source(language) => {
                let variant = self.variant(language, device)?;
                let announce = || note(&format!("compiling {}", variant.label()));
                self.of_compiled(cache::find_or_compile(&variant, timeout, announce)?, device)
            }
            Form::Library => self.of_library(&self.file.path, device),
            Form::Python => self.of_python(),
        }
    }

    /// Makes every check that `make` does, but gives `None` where that would compile.
    pub fn find_made(&self, device: &Device) -> Result<Option<Built>> {
        let Form::Source(language) = self.file.form else {
            return self.make(device, Duration::ZERO, &|_| {}).map(Some);
        };
        let cached = cache::find(&self.variant(language, device)?)?;
        cached
            .map(|compiled| self.of_compiled(compiled, device))
            .transpose()
    }

    fn interpreter(&self) -> Result<Interpreter> {
        interpreter::find(self.python.as_deref(), &self.dir, &self.env)
    }

    fn variant(&self, language: Language, device: &Device) -> Result<Variant> {
        let compiler = Compiler::find(language, &self.env)?;
        let (source, dir) = (self.file.path.clone(), self.dir.clone());
        Variant::new(compiler, source, dir, self.compile_args.clone(), device)
    }

    fn of_python(&self) -> Result<Built> {
        let interpreter = self.interpreter()?;
        Ok(Built {
            origin: files::word(&interpreter.executable),
            source: KernelSource::Python {
                path: self.file.path.clone(),
                function: self.file.function.clone(),
                interpreter,
            },
            code: Vec::new(),
            compiler_words: String::new(),
            read: BTreeSet::new(),
            loaded: Loaded::of_file(&self.file.path),
            _library: None,
        })
    }

    fn of_library(&self, library: &Path, device: &Device) -> Result<Built> {
        check_export(library, &self.file.function, &self.file.path)?;
        Ok(Built {
            source: KernelSource::Compiled {
                path: library.into(),
                function: self.file.function.clone(),
            },
            origin: String::new(),
            // A library for the CPU has none.
            code: code::figures(library, device.arch.as_deref()).unwrap_or_default(),
            compiler_words: String::new(),
            read: BTreeSet::new(),
            loaded: Loaded::of_file(library),
            _library: None,
        })
    }

    fn of_compiled(&self, compiled: Compiled, device: &Device) -> Result<Built> {
        let library = PrivateCopy::of(&compiled.library)?;
        let built = self.of_library(&library.path, device)?;
        Ok(Built {
            compiler_words: compiled.words,
            origin: compiled.ingredients.portable_digest(),
            read: compiled.read,
            loaded: Loaded::of_private_copy(&library.path),
            _library: Some(library),
            ..built
        })
    }
}

//! From a kernel file to what a worker loads.

use super::compiler::{Compiler, Variant};
use super::exports::check_export;
use super::{Form, Interpreter, KernelFile};
use crate::error::Result;
use crate::harness::protocol::KernelSource;
use crate::machine::Device;
use crate::process::Env;
use std::path::PathBuf;
use std::time::Duration;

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

#[derive(Debug, Clone)]
pub struct Built {
    pub source: KernelSource,
}

impl Build {
    /// `note` is told when something has to be compiled.
    pub fn make(&self, device: &Device, timeout: Duration, note: &dyn Fn(String)) -> Result<Built> {
        let KernelFile {
            path,
            function,
            form,
        } = self.file.clone();
        let library = match form {
            Form::Python => {
                let interpreter = Interpreter::find(self.python.as_deref(), &self.dir, &self.env)?;
                return Ok(Built {
                    source: KernelSource::Python {
                        path,
                        function,
                        interpreter,
                    },
                });
            }
            Form::Library => path.clone(),
            Form::Source(language) => {
                let compiler = Compiler::find(language, &self.env)?;
                let variant = Variant::new(
                    compiler,
                    path.clone(),
                    self.dir.clone(),
                    self.compile_args.clone(),
                    device,
                )?;
                variant
                    .compile(timeout, || note(format!("compiling {}", variant.label())))?
                    .library
            }
        };
        check_export(&library, &function, &path)?;
        Ok(Built {
            source: KernelSource::Library {
                path: library,
                function,
            },
        })
    }
}

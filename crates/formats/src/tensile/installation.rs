//! A checkout of Tensile, and the compilers that it needs.

use model::environment;
use model::error::{Error, Result};
use model::text;
use std::path::PathBuf;
use system::{files, machine, process};

const PROGRAM: &str = "Tensile/bin/Tensile";
const COMPILER: &str = "amdclang++";
const BUNDLER: &str = "clang-offload-bundler";

#[derive(Clone)]
pub struct Installation {
    pub repo: PathBuf,
}

impl Installation {
    pub fn path(&self) -> PathBuf {
        self.repo.join(PROGRAM)
    }

    pub fn program(&self) -> Result<PathBuf> {
        let program = self.path();
        if !process::is_executable(&program) {
            return Err(Error::machine(format!(
                "Tensile is not at {}; give its checkout with --tensile_repo",
                program.display()
            )));
        }
        Ok(program)
    }

    /// Starts it, which shows whether Python has its packages, and looks for its compilers.
    pub fn try_out(&self) -> Result<PathBuf> {
        let program = self.program()?;
        let said = process::run(&process::question([&files::word(&program), "--version"]))?;
        if !said.succeeded() {
            let last_line = said.tail().lines().last().unwrap_or_default().to_owned();
            return Err(Error::machine(format!(
                "Tensile {} ({last_line}); install the packages in its requirements.txt",
                said.end
            )));
        }
        let lacking: Vec<_> = [COMPILER, BUNDLER]
            .into_iter()
            .filter(|tool| find_compiler(tool).is_none())
            .collect();
        if !lacking.is_empty() {
            return Err(Error::machine(format!(
                "Tensile needs {}; install ROCm's compilers, or set ROCM_PATH",
                lacking.join(" and ")
            )));
        }
        Ok(program)
    }

    /// The commit with any changes on top of it; outside git, a digest of the sources themselves.
    pub fn revision(&self) -> String {
        let is_tracked =
            machine::git(&self.repo, &["ls-files", "--error-unmatch", PROGRAM]).is_some();
        match machine::git_state(&self.repo) {
            Some((commit, false)) if is_tracked => commit,
            Some((commit, true)) if is_tracked => {
                let changes = machine::git(&self.repo, &["diff", "HEAD"]).unwrap_or_default();
                format!("{commit}+{}", text::digest(changes))
            }
            _ => {
                let mut sources = Vec::new();
                for dir in ["Tensile", "Tensile/bin"] {
                    // Sources that cannot be listed cannot be run either, and the build says so.
                    for file in files::entries(&self.repo.join(dir)).unwrap_or_default() {
                        sources.extend(std::fs::read(file).unwrap_or_default());
                    }
                }
                text::digest(sources)
            }
        }
    }

    /// Changes whenever the same config would be built into other code: with Tensile, ROCm or the compiler.
    pub(super) fn toolchain(&self) -> String {
        let compiler = find_compiler(COMPILER).and_then(|path| process::ask([&path, "--version"]));
        text::digest_of(&(self.revision(), machine::rocm_version(), compiler))
    }
}

/// Where Tensile looks: in ROCm first, and then on `PATH`.
fn find_compiler(name: &str) -> Option<String> {
    ["bin", "lib/llvm/bin", "llvm/bin"]
        .iter()
        .map(|dir| environment::rocm_root().join(dir).join(name))
        .find(|path| process::is_executable(path))
        .or_else(|| process::which(name))
        .map(files::word)
}

//! Finds the compiler of a kernel's source, and the words that it is given.

use super::HEADER;
use super::language::{architecture_flag, compiler_variable, usual_compiler, usual_flags};
use model::device::Device;
use model::environment::Env;
use model::error::{Error, Result};
use model::kernel_name::Language;
use model::{secrets, text};
use std::path::{Path, PathBuf};
use system::files;
use system::process::{self, Job};

/// The inherited variables that change what a compiler makes.
const COMPILER_VARIABLES: [&str; 17] = [
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "LD_RUN_PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
    "HIP_CLANG_PATH",
    "HIP_DEVICE_LIB_PATH",
    "HIP_PATH",
    "ROCM_PATH",
];
/// A suite that gives one of these has chosen the architecture itself.
const ARCHITECTURE_FLAGS: [&str; 8] = [
    "-march",
    "-mcpu",
    "-arch",
    "--gpu-architecture",
    "-gencode",
    "--generate-code",
    "--offload-arch",
    "--amdgpu-target",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Compiler {
    pub(super) language: Language,
    /// The program, and any words that its variable puts after it.
    command: Vec<String>,
    /// All that it prints for `--version`.
    banner: String,
    /// The declared variables, and the inherited ones that compilers read.
    pub(super) env: Env,
}

/// One way of compiling one source. Equal variants of unchanged files give equal libraries.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Variant {
    pub(super) compiler: Compiler,
    pub(super) source: PathBuf,
    /// Where the compiler runs, and so where the relative paths of `compile_args` start.
    pub(super) dir: PathBuf,
    architecture_flag: Option<String>,
    /// What `-march=native` stands for, since machines of several kinds may share a cache.
    processor: Option<String>,
    pub(super) compile_args: Vec<String>,
}

impl Compiler {
    /// `declared` variables win over inherited ones, so each side of `ab` can have a compiler of its own.
    pub fn find(language: Language, declared: &Env) -> Result<Self> {
        let mut env: Env = COMPILER_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
            .collect();
        if language == Language::Hip {
            // Otherwise hipcc hands over to nvcc wherever it finds one.
            env.insert("HIP_PLATFORM".into(), "amd".into());
        }
        env.extend(declared.clone());

        let (variable, usual) = (compiler_variable(language), usual_compiler(language));
        let inherited = std::env::var(variable).ok();
        let command = match declared.get(variable).or(inherited.as_ref()) {
            Some(given) if !given.trim().is_empty() => {
                named_command(given, usual).ok_or_else(|| {
                    Error::machine(format!(
                        "there is no compiler at {variable}={given}; correct it"
                    ))
                })?
            }
            _ => vec![process::find_tool(usual).ok_or_else(|| {
                Error::machine(format!(
                    "{usual} is not installed; install it, or set {variable}"
                ))
            })?],
        };
        let question = process::question(command.iter().map(String::as_str).chain(["--version"]));
        let answer = process::run(&Job {
            env: env.clone(),
            ..question
        })?;
        Ok(Self {
            language,
            command,
            banner: answer.stdout,
            env,
        })
    }

    /// The line of its banner that holds its version.
    pub fn version(&self) -> &str {
        let mut lines = self.banner.lines();
        let numbered = lines.find(|line| line.contains('.') && line.contains(char::is_numeric));
        numbered.unwrap_or(&self.command[0])
    }

    /// The programs that it runs in turn, of which its banner says nothing.
    pub(super) fn helpers(&self) -> Vec<PathBuf> {
        let host_compiler = (self.language == Language::Cuda).then_some("gcc");
        let names = ["as", "ld"].into_iter().chain(host_compiler);
        names.filter_map(process::which).collect()
    }

    /// pip and conda put CUDA's runtime in `lib`, but their nvcc looks only in `lib64`.
    pub(super) fn runtime_flag(&self) -> Option<String> {
        let program = files::absolute(Path::new(&self.command[0]));
        let dir = program.parent()?.with_file_name("lib");
        let is_needed = self.language == Language::Cuda && dir.join("libcudart_static.a").is_file();
        is_needed.then(|| format!("-L{}", dir.display()))
    }
}

/// A variable may name the compiler's file, its directory, or a command such as `ccache gcc`.
fn named_command(given: &str, usual: &str) -> Option<Vec<String>> {
    if let Some(program) = process::tool_at(Path::new(given), usual) {
        return Some(vec![program]);
    }
    let mut words = shlex::split(given)?;
    let program = words.first_mut()?;
    *program = process::find_tool(program)?;
    Some(words)
}

impl Variant {
    pub fn new(
        compiler: Compiler,
        source: PathBuf,
        dir: PathBuf,
        compile_args: Vec<String>,
        device: &Device,
    ) -> Result<Self> {
        let language = compiler.language;
        let names_architecture =
            |word: &String| ARCHITECTURE_FLAGS.iter().any(|flag| word.starts_with(flag));
        let architecture_flag = if compile_args.iter().any(names_architecture) {
            None
        } else {
            Some(architecture_flag(language, device).ok_or_else(|| {
                Error::machine(format!(
                    "no GPU was found to compile {} for; `gemmprof doctor` says why",
                    source.display()
                ))
            })?)
        };
        let processor = match language {
            Language::C | Language::Cpp => Some(processor_features(device)),
            Language::Cuda | Language::Hip => None,
        };
        Ok(Self {
            compiler,
            source,
            dir,
            architecture_flag,
            processor,
            compile_args,
        })
    }

    /// Differs whenever the library may, even though the source and its headers are unchanged.
    pub(super) fn digest(&self) -> String {
        let all = (self, usual_flags(self.compiler.language), HEADER);
        // A flag whose name looks like a secret's is held as a placeholder.
        secrets::digest(&serde_json::to_string(&all).expect("keys are strings"))
    }

    /// The source, and the suite's words that tell this variant from others.
    pub fn label(&self) -> String {
        let source = files::name(&self.source);
        text::shell_join([&source].into_iter().chain(&self.compile_args))
    }

    /// The compiler, and the flags that come before the source.
    pub(super) fn command_start(&self) -> Vec<String> {
        let mut argv = self.compiler.command.clone();
        argv.extend(text::words(usual_flags(self.compiler.language)));
        argv.extend(self.architecture_flag.clone());
        argv
    }

    /// All that the user tells the compiler, by its command and by its variables.
    pub(super) fn words(&self) -> impl Iterator<Item = &String> {
        let Compiler { command, env, .. } = &self.compiler;
        let variables = COMPILER_VARIABLES.iter().filter_map(|name| env.get(*name));
        command.iter().chain(&self.compile_args).chain(variables)
    }
}

fn processor_features(device: &Device) -> String {
    let described = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let mut lines = described.lines();
    let features = lines.find(|line| line.starts_with("flags") || line.starts_with("Features"));
    format!("{} {}", device.name(), features.unwrap_or_default())
}

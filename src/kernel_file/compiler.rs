//! Finds the compiler of a kernel's source, and runs it.

use super::language::{architecture_flag, compiler_variable, usual_compiler, usual_flags};
use super::{HEADER, HEADER_NAME};
use model::device::Device;
use model::environment::Env;
use model::error::{Error, Result};
use model::kernel_name::Language;
use model::text;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::files;
use system::process::{self, Capture, Job, Scratch};

/// The inherited variables that change what a compiler makes.
const COMPILER_VARIABLES: [&str; 11] = [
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
/// A compiler's first complaints are the useful ones, so its words are cut at the end.
const MOST_SHOWN_CHARS: usize = 6000;

#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Compiler {
    language: Language,
    /// The program, and any words that its variable puts after it.
    command: Vec<String>,
    /// All that it prints for `--version`.
    banner: String,
    /// The declared variables, and the inherited ones that compilers read.
    env: Env,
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
    compile_args: Vec<String>,
}

/// A variant being compiled, in a temporary directory that holds gemmprof.h.
pub(super) struct Compilation<'a> {
    variant: &'a Variant,
    scratch: Scratch,
    /// The file that the compiler is given.
    input: PathBuf,
    timeout: Duration,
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

    /// pip and conda put CUDA's runtime in `lib`, but their nvcc looks only in `lib64`.
    fn runtime_flag(&self) -> Option<String> {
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
        let program = std::fs::metadata(&self.compiler.command[0]).ok();
        let installed = program.and_then(|program| program.modified().ok());
        let flags = usual_flags(self.compiler.language);
        text::digest_of(&(self, flags, installed, HEADER))
    }

    /// The source, and the suite's words that tell this variant from others.
    pub fn label(&self) -> String {
        let source = files::name(&self.source);
        text::shell_join([&source].into_iter().chain(&self.compile_args))
    }

    /// The objects and libraries that `compile_args` links in, by their paths or through `-L` and `-l`.
    fn linked_files(&self) -> Vec<PathBuf> {
        let after = |flag| {
            let words = self.compile_args.iter();
            words.filter_map(move |word| word.strip_prefix(flag))
        };
        let mut named: Vec<PathBuf> = self.compile_args.iter().map(PathBuf::from).collect();
        for dir in after("-L").map(Path::new) {
            for library in after("-l") {
                named.extend(["a", "so"].map(|end| dir.join(format!("lib{library}.{end}"))));
            }
        }
        named
    }
}

fn processor_features(device: &Device) -> String {
    let described = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let mut lines = described.lines();
    let features = lines.find(|line| line.starts_with("flags") || line.starts_with("Features"));
    format!("{} {}", device.name(), features.unwrap_or_default())
}

impl<'a> Compilation<'a> {
    pub fn begin(variant: &'a Variant, timeout: Duration) -> Result<Self> {
        let scratch = Scratch::new("kernel")?;
        files::write(&scratch.path().join(HEADER_NAME), HEADER)?;
        let mut input = variant.source.clone();
        if variant.compiler.language == Language::Hip && !files::is_plain(&input) {
            // hipcc pastes paths into a shell command, so it gets a plain one that includes the source.
            input = scratch.path().join("source.hip");
            files::write(
                &input,
                format!("#include \"{}\"\n", variant.source.display()),
            )?;
        }
        Ok(Self {
            variant,
            scratch,
            input,
            timeout,
        })
    }

    /// Every file that the library is made from: the source, the headers that it really includes, and what it links.
    pub fn inputs(&self) -> Result<Vec<PathBuf>> {
        let mut rules = self.run(&["-M", "-w"])?;
        if self.variant.compiler.language == Language::Hip {
            // The first listing is the host's, which lacks what only the device's code includes.
            rules += &self.run(&["-M", "-w", "--cuda-device-only"])?;
        }
        let mut named = rule_words(&rules);
        named.extend(self.variant.linked_files());
        named.push(self.variant.source.clone());
        let paths: BTreeSet<PathBuf> = named
            .iter()
            .map(|name| self.variant.dir.join(name))
            .filter(|path| path.is_file() && !path.starts_with(self.scratch.path()))
            .collect();
        Ok(paths.into_iter().collect())
    }

    /// The library, which lasts as long as `self`.
    pub fn library(&self) -> Result<PathBuf> {
        let library = self.scratch.path().join("kernel.so");
        // With `-z defs` a missing library is an error now, not when a worker loads the kernel.
        let output = files::word(&library);
        let mut flags = vec!["-shared", "-o", &output, "-lm", "-Xlinker", "-zdefs"];
        let runtime = self.variant.compiler.runtime_flag();
        flags.extend(runtime.as_deref());
        self.run(&flags)?;
        Ok(library)
    }

    /// What the compiler printed in its latest run.
    pub fn words(&self) -> String {
        files::read_text(&self.log()).unwrap_or_default()
    }

    fn log(&self) -> PathBuf {
        self.scratch.path().join("log")
    }

    /// Returns the compiler's standard output.
    fn run(&self, last_flags: &[&str]) -> Result<String> {
        let (variant, compiler) = (self.variant, &self.variant.compiler);
        let mut argv = compiler.command.clone();
        argv.extend(text::words(usual_flags(compiler.language)));
        argv.extend(variant.architecture_flag.clone());
        argv.push(format!("-I{}", self.scratch.path().display()));
        argv.push(files::word(&self.input));
        argv.extend(variant.compile_args.iter().cloned());
        argv.extend(text::words(last_flags));

        files::write(&self.log(), "")?;
        let job = Job {
            dir: Some(variant.dir.clone()),
            env: compiler.env.clone(),
            log: Some(self.log()),
            capture: Capture::All,
            ..Job::new(argv, self.timeout)
        };
        let outcome = process::run(&job)?;
        if outcome.succeeded() {
            return Ok(outcome.stdout);
        }
        Err(Error::Failed(format!(
            "{} does not compile: {} {}\n{}",
            variant.label(),
            files::name(Path::new(&job.argv[0])),
            outcome.end,
            text::clip(self.words().trim_end(), MOST_SHOWN_CHARS)
        )))
    }
}

/// The words of rules in make's syntax, as `-M` prints them.
fn rule_words(rules: &str) -> Vec<PathBuf> {
    // No path holds a NUL, so that can stand for an escaped space while the words are split.
    let unescaped = rules
        .replace("\\\n", " ")
        .replace("\\ ", "\0")
        .replace("\\#", "#")
        .replace("$$", "$");
    let words = unescaped.split_ascii_whitespace();
    words.map(|word| word.replace('\0', " ").into()).collect()
}

//! Compiles a variant, and finds out what went into it.

use super::compiler::Variant;
use super::search::Search;
use super::{HEADER, HEADER_NAME};
use model::error::{Error, Result};
use model::kernel_name::Language;
use model::text;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use system::files;
use system::ingredients::{Ingredients, was_written_since};
use system::process::{self, Capture, Job, Scratch};

/// A compiler's first complaints are the useful ones, so its words are cut at the end.
const MOST_SHOWN_CHARS: usize = 6000;

pub struct Compiled {
    pub library: Vec<u8>,
    /// What the compiler printed, such as warnings.
    pub words: String,
    /// The sources, headers, objects and libraries that the compiler and the linker read.
    pub read: BTreeSet<PathBuf>,
    pub ingredients: Ingredients,
}

/// A variant being compiled, in a temporary directory that holds gemmprof.h.
struct Compilation<'a> {
    variant: &'a Variant,
    scratch: Scratch,
    /// The file that the compiler is given.
    input: PathBuf,
    timeout: Duration,
}

/// Compiles again if a file is saved meanwhile, since the library may then hold either version.
pub(super) fn compile(variant: &Variant, timeout: Duration) -> Result<Compiled> {
    let compilation = Compilation::begin(variant, timeout)?;
    let (compiled, unsteady) = compilation.attempt(BTreeSet::new())?;
    if unsteady.is_empty() {
        return Ok(compiled);
    }
    let (compiled, unsteady) = compilation.attempt(compiled.read)?;
    // One that is only named, and changes each time, is the compiler's own output, such as a linker's map.
    match unsteady.iter().find(|path| compiled.read.contains(*path)) {
        Some(path) => Err(Error::in_file(
            path,
            "keeps changing while it is compiled; run again",
        )),
        None => Ok(compiled),
    }
}

impl<'a> Compilation<'a> {
    fn begin(variant: &'a Variant, timeout: Duration) -> Result<Self> {
        let scratch = Scratch::new("kernel")?;
        files::write(&scratch.path().join(HEADER_NAME), HEADER)?;
        let mut input = variant.source.clone();
        if variant.compiler.language == Language::Hip && !files::is_plain(&input) {
            // hipcc pastes paths into a shell command, so it gets a plain one that includes the source.
            input = scratch.path().join("source.hip");
            let include = format!("#include \"{}\"\n", variant.source.display());
            files::write(&input, include)?;
        }
        Ok(Self {
            variant,
            scratch,
            input,
            timeout,
        })
    }

    /// Also returns the ingredients that changed meanwhile. `read` holds those that an earlier attempt found.
    fn attempt(&self, mut read: BTreeSet<PathBuf>) -> Result<(Compiled, Vec<PathBuf>)> {
        let (began, search) = (SystemTime::now(), Search::of(self.variant));
        let is_first = read.is_empty();
        let sources = self.sources()?;
        read.extend(search.unreported(&sources));
        read.extend(sources);
        let before = search.ingredients(&read);

        let library = self.scratch.path().join("kernel.so");
        read.extend(self.link(&library)?);
        let ingredients = Search::of(self.variant).ingredients(&read);
        // A date also shows an edit before the file was known to count, but a file server's may be off.
        let dated = ingredients.files().map(|(path, _)| path);
        let dated = dated.filter(|path| is_first && was_written_since(path, began));
        let unsteady = before.changed().chain(dated).map(Path::to_owned).collect();
        let library = std::fs::read(&library).map_err(|cause| {
            let label = self.variant.label();
            Error::Failed(format!("compiling {label} left no library: {cause}"))
        })?;
        let compiled = Compiled {
            library,
            words: self.words(),
            read,
            ingredients,
        };
        Ok((compiled, unsteady))
    }

    /// The source, and the headers that it really includes.
    fn sources(&self) -> Result<BTreeSet<PathBuf>> {
        let arguments = without_dependency_files(&self.variant.compile_args);
        let mut rules = self.run(&arguments, &["-M", "-w"])?;
        if self.variant.compiler.language == Language::Hip {
            // The first listing is the host's, which lacks what only the device's code includes.
            rules += &self.run(&arguments, &["-M", "-w", "--cuda-device-only"])?;
        }
        let mut sources = self.files_among(rule_words(&rules));
        sources.insert(self.variant.source.clone());
        Ok(sources)
    }

    /// Makes the library, and returns the files that the linker opened.
    fn link(&self, library: &Path) -> Result<BTreeSet<PathBuf>> {
        let output = files::word(library);
        // With `-z defs` a missing library is an error now, not when a worker loads the kernel.
        let mut flags = vec!["-shared", "-o", &output, "-lm", "-Xlinker", "-zdefs"];
        // Given twice, it also lists the members of a thin archive.
        flags.extend(["-Xlinker", "--trace"].repeat(2));
        let runtime = self.variant.compiler.runtime_flag();
        flags.extend(runtime.as_deref());
        let trace = self.run(&self.variant.compile_args, &flags)?;
        Ok(self.files_among(trace.lines().flat_map(traced_names)))
    }

    fn files_among<P: AsRef<Path>>(&self, names: impl IntoIterator<Item = P>) -> BTreeSet<PathBuf> {
        let paths = names.into_iter().map(|name| self.variant.dir.join(name));
        let is_input = |path: &PathBuf| path.is_file() && !path.starts_with(self.scratch.path());
        paths.filter(is_input).collect()
    }

    /// What the compiler printed on its standard error in its latest run.
    fn words(&self) -> String {
        files::read_text(&self.scratch.path().join("log")).unwrap_or_default()
    }

    /// Returns the compiler's standard output.
    fn run(&self, arguments: &[String], last_flags: &[&str]) -> Result<String> {
        let variant = self.variant;
        let mut argv = variant.command_start();
        argv.push(format!("-I{}", self.scratch.path().display()));
        argv.push(files::word(&self.input));
        argv.extend_from_slice(arguments);
        argv.extend(text::words(last_flags));

        let [log, listing] = ["log", "listing"].map(|name| self.scratch.path().join(name));
        files::write(&log, "")?;
        files::write(&listing, "")?;
        let job = Job {
            dir: Some(variant.dir.clone()),
            env: variant.compiler.env.clone(),
            log: Some(log),
            capture: Capture::File(listing.clone()),
            ..Job::new(argv, self.timeout)
        };
        let outcome = process::run(&job)?;
        if outcome.succeeded() {
            return files::read_text(&listing);
        }
        let mut words = self.words();
        if outcome.stderr_tail.is_empty() {
            words += &outcome.stdout_tail;
        }
        process::check_space(&words)?;
        Err(Error::Failed(format!(
            "{} does not compile: {} {}\n{}",
            variant.label(),
            files::name(Path::new(&job.argv[0])),
            outcome.end,
            text::clip(words.trim_end(), MOST_SHOWN_CHARS)
        )))
    }
}

/// Flags that were copied from a build system would send the list of headers to a file of their own.
fn without_dependency_files(arguments: &[String]) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), arguments.iter());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-MF" => _ = words.next(),
            "-MD" | "-MMD" => {}
            _ if word.starts_with("-MF") || word.starts_with("-Wp,-M") => {}
            _ => kept.push(word.clone()),
        }
    }
    kept
}

/// Linkers write `FILE`, `trace: FILE`, `-lNAME (FILE)`, `ARCHIVE(MEMBER)` or `(ARCHIVE)MEMBER`.
fn traced_names(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_start_matches("trace: ");
    let archive = line.rsplit_once('(').map(|(archive, _)| archive);
    line.split(['(', ')']).chain([line]).chain(archive)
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

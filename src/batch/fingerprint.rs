//! What must be unchanged for `--resume` to keep a result. The device's model is compared apart.

use super::Options;
use super::agenda::Topic;
use super::task::Profiling;
use crate::client::{self, Purpose};
use crate::error::{Error, Result};
use crate::process::{self, Job};
use crate::profiler;
use crate::{files, text};
use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A larger file, or one that a package manager owns, is known by its size and date.
const MOST_HASHED_BYTES: u64 = 64 << 20;
const INTERPRETERS: [&str; 5] = ["python", "bash", "sh", "perl", "julia"];

/// Remembers programs, since thousands of items share a few.
pub(super) struct Fingerprints {
    programs: HashMap<Vec<String>, String>,
    pin_clocks: bool,
    /// A digest of what the profiler is asked for.
    profiler: String,
}

impl Fingerprints {
    pub fn new(options: &Options, asked: &profiler::Options) -> Result<Self> {
        let counter_files = [&asked.counters, &asked.extra_counters]
            .into_iter()
            .flatten();
        let counter_files = counter_files
            .map(|path| files::read_text(path))
            .collect::<Result<Vec<_>>>()?;
        // Each task has its own profiler and preset, which are added to its fingerprint.
        let flags = profiler::Options {
            profiler: None,
            preset: None,
            ..asked.clone()
        };
        Ok(Self {
            programs: HashMap::new(),
            pin_clocks: options.pin_clocks,
            profiler: text::digest_of(&(flags, counter_files)),
        })
    }

    /// Also the check that the topic's program is there.
    pub fn of(
        &mut self,
        topic: &Topic,
        samples: usize,
        profiling: Option<&Profiling>,
    ) -> Result<String> {
        let builder = topic.client.builder();
        let sources = builder
            .map(|builder| builder.sources(&topic.item))
            .transpose()?;
        let command = match topic.show(Purpose::first_for(&topic.item), Path::new("OUTPUT")) {
            Ok(job) if sources.is_some() || job.argv.is_empty() => Ok((sources, job.argv, job.env)),
            Ok(mut job) => Ok((
                Some(self.program(topic, &job)?),
                job.argv.split_off(1),
                job.env,
            )),
            Err(failure) => Err(failure.message),
        };
        let profiling = profiling.map(|how| (how.tool.kind.name, how.preset, &self.profiler));
        let measuring = (samples, self.pin_clocks, topic.client.version());
        let parts = serde_json::json!([&topic.item.key, command, measuring, profiling]);
        Ok(process::secrets::digest(&parts.to_string()))
    }

    fn program(&mut self, topic: &Topic, job: &Job) -> Result<String> {
        let is_interpreter = INTERPRETERS.contains(
            &files::name(Path::new(&job.argv[0]))
                .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
        );
        let script = job.argv[1..]
            .iter()
            .find(|word| is_interpreter && !word.starts_with('-'));
        let loader = ["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"].map(|name| job.env.get(name));
        let key = text::words(
            [Some(&job.argv[0]), script]
                .into_iter()
                .chain(loader)
                .map(|part| part.map_or("", String::as_str)),
        );
        if let Some(known) = self.programs.get(&key) {
            return Ok(known.clone());
        }
        let dir = job.dir.clone().unwrap_or_default();
        let program = client::locate(job).ok_or_else(|| {
            Error::machine(format!(
                "there is no program {} in {} or on PATH; {}",
                job.argv[0],
                dir.display(),
                topic.client.program().cure()
            ))
        })?;
        let parts = [program.clone()]
            .into_iter()
            .chain(script.map(|script| dir.join(script)))
            .chain(libraries(&program, job));
        let digest = text::digest_of(&parts.map(|path| identify(&path)).collect::<Vec<_>>());
        Ok(self.programs.entry(key).or_insert(digest).clone())
    }
}

fn libraries(program: &Path, job: &Job) -> Vec<PathBuf> {
    let mut magic = [0; 4];
    if std::fs::File::open(program)
        .and_then(|mut file| file.read_exact(&mut magic))
        .is_err()
        || magic != *b"\x7fELF"
    {
        return Vec::new();
    }
    let question = Job {
        env: job.env.clone(),
        dir: job.dir.clone(),
        ..process::question(["ldd", &files::word(program)])
    };
    let listing = process::run(&question)
        .map(|outcome| outcome.stdout)
        .unwrap_or_default();
    let paths = listing
        .lines()
        .filter_map(|line| Some(line.rsplit("=>").next()?.rsplit_once(" (0x")?.0.trim()));
    paths
        .map(|path| job.dir.clone().unwrap_or_default().join(path))
        .collect()
}

fn identify(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    let is_packaged = [
        "/usr/lib",
        "/usr/lib64",
        "/usr/bin",
        "/lib",
        "/lib64",
        "/bin",
    ]
    .iter()
    .any(|dir| path.starts_with(dir));
    if is_packaged || metadata.len() > MOST_HASHED_BYTES {
        return Some(format!(
            "{} {} {}",
            metadata.len(),
            metadata.mtime(),
            metadata.mtime_nsec()
        ));
    }
    std::fs::read(path).ok().map(text::digest)
}

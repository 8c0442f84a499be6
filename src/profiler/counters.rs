//! The passes of the profilers that gemmprof drives counter by counter.

use super::{Options, Target};
use formats::raw;
use model::error::{Error, Result};
use model::metrics::{self, Formulas, Hardware};
use system::files;

/// How many counters of each block fit one pass.
const BLOCKS: [(&str, usize); 5] = [
    ("SQ", 8),
    ("TCP_", 4),
    ("TCC_", 4),
    ("GL2C_", 4),
    ("GRBM_", 2),
];
const ROOFLINE: [&str; 3] = ["flops", "dram_read_bytes", "dram_write_bytes"];

pub(super) struct Counters {
    /// From `--counters`.
    given: Option<Vec<Vec<String>>>,
    options: Options,
}

impl Counters {
    pub fn new(options: &Options) -> Result<Self> {
        let read = |path: &std::path::PathBuf| match raw::counter_lines(&files::read_text(path)?) {
            lines if lines.is_empty() => Err(Error::in_file(
                path,
                "names no counter; write a line `pmc: A B` for each pass",
            )),
            lines => Ok(lines),
        };
        Ok(Self {
            given: options.counters.as_ref().map(read).transpose()?,
            options: options.clone(),
        })
    }

    /// One pass, for which gemmprof names no counter.
    pub fn none() -> Self {
        Self {
            given: Some(vec![Vec::new()]),
            options: Options::default(),
        }
    }

    /// On an unknown architecture there is one pass without counters, for times and resources.
    pub fn passes(&self, target: &Target) -> Vec<Vec<String>> {
        if let Some(given) = &self.given {
            return given.clone();
        }
        let arch = target.device.arch.as_deref();
        let wanted = if self.options.roof_only {
            Vec::from_iter(Formulas::of(arch).counters(ROOFLINE))
        } else {
            metrics::counters(arch, self.options.depth(target.preset), &[])
        };
        pack(&wanted)
    }

    /// Records the passes as rocprof-compute does, so that a reader can tell when one is missing.
    pub fn record(&self, target: &Target) -> Result<()> {
        files::create_dir(&target.dir.join("perfmon"))?;
        for (position, counters) in self.passes(target).iter().enumerate() {
            files::create_dir(&target.dir.join(pass_name(position)))?;
            let file = target
                .dir
                .join(format!("perfmon/{}.txt", pass_name(position)));
            files::write(&file, format!("pmc: {}\n", counters.join(" ")))?;
        }
        describe_device(target)
    }

    /// The passes that were to count and left no counter file.
    pub fn lost(&self, target: &Target) -> Vec<String> {
        let counted = |name: &String| {
            let written = files::below(&target.dir.join(name)).unwrap_or_default();
            let mut names = written.iter().map(|file| files::name(file));
            names.any(|name| name.contains("counter_collection") || name.ends_with("_results.db"))
        };
        let counting = self
            .passes(target)
            .into_iter()
            .enumerate()
            .filter(|(_, counters)| !counters.is_empty());
        counting
            .map(|(position, _)| pass_name(position))
            .filter(|name| !counted(name))
            .collect()
    }
}

/// Fills each hardware block's places pass by pass. There is at least one pass.
fn pack(counters: &[&str]) -> Vec<Vec<String>> {
    let mut passes = vec![Vec::new()];
    for (prefix, room) in BLOCKS {
        let (mut pass, mut free) = (0, room);
        for &counter in counters
            .iter()
            .filter(|counter| counter.starts_with(prefix))
        {
            // An accumulator also occupies the counter that it sums.
            let places = if counter.ends_with("_ACCUM") { 2 } else { 1 };
            if places > free {
                (pass, free) = (pass + 1, room);
            }
            if pass == passes.len() {
                passes.push(Vec::new());
            }
            passes[pass].push(counter.to_owned());
            free -= places;
        }
    }
    passes
}

pub(super) fn pass_name(position: usize) -> String {
    format!("pmc_{}", position + 1)
}

pub(super) fn describe_device(target: &Target) -> Result<()> {
    let description =
        serde_json::to_vec_pretty(&Hardware::from(target.device)).expect("keys are strings");
    files::write(&target.dir.join(raw::DEVICE_FILE), description)
}

/// The launch numbers as rocprofiler-sdk spells them: `[2,4-7]`.
pub(super) fn launch_ranges(target: &Target) -> Option<String> {
    let spell = |(first, last)| {
        if first == last {
            format!("{first}")
        } else {
            format!("{first}-{last}")
        }
    };
    let ranges: Vec<_> = target.choice.ranges().into_iter().map(spell).collect();
    (!ranges.is_empty()).then(|| format!("[{}]", ranges.join(",")))
}

/// How a file of counter definitions is laid out. Each release skips the other's without an error.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Rocm6,
    Rocm7,
}

pub(super) fn needs_accumulator(counters: &[String]) -> bool {
    counters.iter().any(|counter| counter.ends_with("_ACCUM"))
}

/// Defines the counter of occupancy, which sums the resident waves in every cycle.
pub(super) fn accumulator_definition(arch: &str, layout: Layout) -> String {
    let (name, expression) = (
        "SQ_LEVEL_WAVES_ACCUM",
        "accumulate(SQ_LEVEL_WAVES, HIGH_RES)",
    );
    if layout == Layout::Rocm6 {
        return format!(
            "{name}:\n  description: resident waves\n  architectures:\n    {arch}:\n      expression: {expression}\n"
        );
    }
    format!(
        "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n  - name: {name}\n    description: resident waves\n    \
         properties: []\n    definitions:\n    - architectures: [{arch}]\n      expression: {expression}\n"
    )
}

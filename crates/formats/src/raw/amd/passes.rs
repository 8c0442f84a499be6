//! A pass is one run of the program, which collects as many counters as the hardware has room for.

use super::{RESIDENT_WAVES, workload};
use crate::raw::{profile::Pass, table};
use model::metrics::Formulas;
use model::text;
use std::path::{Path, PathBuf};
use system::files;

/// The counters of each `pmc:` line of a counter file.
pub fn counter_lines(file: &str) -> Vec<Vec<String>> {
    let counters = |line: &str| {
        let uncommented = line.split('#').next()?.trim();
        let list = uncommented.strip_prefix("pmc")?.trim().strip_prefix(':')?;
        let names = list.split([' ', '\t', ',']).filter(|name| !name.is_empty());
        Some(text::words(names))
    };
    file.lines()
        .filter_map(counters)
        .filter(|counters| !counters.is_empty())
        .collect()
}

/// The passes that the counter files in a profile's `perfmon` folder ask for.
pub(super) fn planned(all: &[PathBuf]) -> Vec<Pass> {
    let is_counter_file =
        |file: &&PathBuf| file.parent().is_some_and(|dir| dir.ends_with("perfmon"));
    let mut passes = Vec::new();
    for file in all.iter().filter(is_counter_file) {
        let name = files::stem(file);
        for mut counters in counter_lines(&files::read_text(file).unwrap_or_default()) {
            counters.retain(|counter| Formulas::reads(counter));
            if name == "SQ_LEVEL_WAVES" {
                counters.push(RESIDENT_WAVES.into());
            }
            passes.push(Pass {
                name: name.clone(),
                counters,
            });
        }
    }
    passes
}

/// The pass that wrote a file. rocprof-compute names its files after their pass, and rocprofv3 its folders.
pub fn name_of(path: &Path) -> String {
    let stem = table::stem(path).unwrap_or_else(|| files::stem(path));
    if let Some(pass) = workload::pass_of_native_counters(&stem) {
        return pass.into();
    }
    if stem.starts_with("results_") || stem.starts_with("pmc_perf_") {
        return stem;
    }
    let is_pass = |folder: &String| {
        let number = folder.strip_prefix("pmc_").or(folder.strip_prefix("pass_"));
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    path.ancestors()
        .map(files::name)
        .find(is_pass)
        .unwrap_or_default()
}

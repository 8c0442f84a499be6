//! Why a path gave no dispatches, and how to get a file that does.

use model::error::Error;
use model::text;
use std::io::Read;
use std::path::{Path, PathBuf};
use system::files;

/// Output that is not read, by the end of its name.
const BY_NAME: [(&str, &str); 3] = [
    (
        ".ncu-rep",
        "is binary; export it with `ncu --import FILE --csv --page raw`",
    ),
    (
        ".nsys-rep",
        "is a trace with no counters; open it with nsys, or profile with ncu",
    ),
    (
        ".nvprof",
        "is nvprof's, which gemmprof does not read; profile with ncu",
    ),
];

/// Text that holds no launch, by the first of these words that is in it.
const BY_WORDS: [(&str, &str); 9] = [
    (
        "ERR_NVGPUCTRPERM",
        "says that ncu was not allowed the GPU's counters (ERR_NVGPUCTRPERM); profile as root, or have them opened to all users",
    ),
    (
        "No kernels were profiled",
        "says that ncu profiled no kernel; check its kernel filter, and that the program launches one",
    ),
    (
        "==PROF== Report: ",
        "is only ncu's log; export the report that it names with `ncu --import FILE --csv --page raw`",
    ),
    (
        "\"Address\",\"Source\"",
        "is ncu's source page; export the report with `--page raw` or `--page details`",
    ),
    (
        "Section: ",
        "is ncu's, but lacks the lines that name its kernels, or any metric that gemmprof reads; copy the report whole, \
         or profile with `--set full`",
    ),
    (
        "Kernel Name",
        "is ncu's, but has no metric that gemmprof reads; profile with `--set full`, or add gpu__time_duration.sum",
    ),
    (
        "NVPROF is profiling",
        "is nvprof's, which gemmprof does not read; profile with ncu",
    ),
    (
        "Total Time (ns)",
        "is a summary by nsys, with no counters; profile with ncu",
    ),
    (
        "\"traceEvents\"",
        "is a trace with no counters; to measure the GEMMs in a PyTorch trace, give it to `gemmprof run --suite`",
    ),
];

/// For a file that is known by its name to be unreadable.
pub(super) fn by_name(file: &Path) -> Option<Error> {
    let name = files::name(file);
    let (_, cure) = BY_NAME.iter().find(|(end, _)| name.ends_with(end))?;
    Some(Error::in_file(file, cure))
}

/// `all` is every file at or below `path`.
pub(super) fn of(path: &Path, all: &[PathBuf]) -> Error {
    if let Some(error) = all.iter().find_map(|file| by_name(file)) {
        return error;
    }
    let wanted = "give a rocprof-compute workload, output of rocprofv3 or rocprof, ncu's CSV or text, or compiled GPU code";
    let cause = by_words(path).unwrap_or_else(|| format!("holds no kernel dispatches; {wanted}"));
    Error::in_file(path, cause)
}

fn by_words(file: &Path) -> Option<String> {
    let mut start = Vec::new();
    files::open(file)
        .ok()?
        .take(1 << 20)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    if start.trim().is_empty() {
        return Some("is empty; the profiler may have failed before it wrote anything".into());
    }
    let known = BY_WORDS.iter().find(|(words, _)| start.contains(words));
    let complaint = start
        .lines()
        .find_map(|line| line.strip_prefix("==ERROR== "));
    match (known, complaint) {
        (_, Some(complaint)) if !complaint.contains("ERR_NVGPUCTRPERM") => {
            let complaint = text::one_line(&text::clip(complaint.trim(), 200));
            Some(format!("holds no launch, because ncu failed: {complaint}"))
        }
        (known, _) => known.map(|(_, cause)| (*cause).to_owned()),
    }
}

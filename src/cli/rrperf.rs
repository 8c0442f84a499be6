//! What to say to someone who types one of rrperf's words that gemmprof lacks.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use model::error::Error;

const GUIDE: &str = "docs/from-rrperf.md";
/// Each flag or command, and what takes its place.
const EQUIVALENTS: [(&str, &str); 8] = [
    (
        "--token",
        "write the problem as a one-line YAML suite, or choose it with --id_filter or --filter",
    ),
    (
        "--l2",
        "use `gemmprof profile`, whose metrics include l2_hit_pct",
    ),
    (
        "--dump_csv",
        "every run writes summary.csv, so leave it out",
    ),
    ("--submit", "every run writes summary.csv, so leave it out"),
    (
        "--rocm_smi",
        "gemmprof takes amd-smi or rocm-smi from PATH or ROCM_PATH, so leave it out",
    ),
    (
        "autoperf",
        "use `gemmprof ab --baseline REV --candidate REV --build CMD`, or `gemmprof bisect`",
    ),
    (
        "generate",
        "gemmprof builds no kernels without timing them, so keep rrperf for this",
    ),
    (
        "optimize_weights",
        "gemmprof does not tune rocRoller's scheduler, so keep rrperf for this",
    ),
];

/// `None` if the parser refused something else.
pub fn equivalent(refusal: &clap::Error) -> Option<Error> {
    let context = match refusal.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => return None,
    };
    let ContextValue::String(typed) = refusal.get(context)? else {
        return None;
    };
    let is_typed = |word: &str| word.replace('-', "_") == typed.replace('-', "_");
    let (word, cure) = EQUIVALENTS.iter().find(|(word, _)| is_typed(word))?;
    Some(Error::input(format!(
        "`{word}` is rrperf's; {cure} (see {GUIDE})"
    )))
}

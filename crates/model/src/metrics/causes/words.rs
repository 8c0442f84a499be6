//! Each cause's evidence and usual cure, in words.

use super::{Cause, Contrast, Finding, Lead};
use crate::metrics::vocabulary::{self, Metric};
use crate::text;

const LONGEST_NAME: usize = 60;
/// The advice where the matrix units do the same work as before, but wait longer for it.
pub(super) const IDLE_MATRIX_UNITS: &str =
    "check the pipeline stages, prefetching and barriers of the main loop";

impl Cause {
    /// What stands before the evidence, for a candidate that is slower and for one that is faster.
    fn titles(self) -> [&'static str; 2] {
        match self {
            Self::MatrixUnits => [
                "poorer use of the matrix units, ",
                "better use of the matrix units, ",
            ],
            Self::Spills => ["register spills, ", "fewer register spills, "],
            Self::Tile => ["another tile size, "; 2],
            Self::BankConflicts => [
                "shared-memory bank conflicts, ",
                "fewer shared-memory bank conflicts, ",
            ],
            Self::Uncoalesced => [
                "uncoalesced memory accesses, ",
                "better coalesced memory accesses, ",
            ],
            Self::MoreWork => ["more work, ", "less work, "],
            Self::Cache => ["more cache misses, ", "fewer cache misses, "],
            // Their evidence names them.
            Self::OtherKernel | Self::AddedKernel | Self::Occupancy | Self::Clock => [""; 2],
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::MatrixUnits => {
                "check the types, alignment and flags that choose the matrix instruction"
            }
            Self::OtherKernel => {
                "check the library's version, and the sizes, alignment and workspace by which it chooses"
            }
            Self::AddedKernel => {
                "check for a new fill, copy or conversion, and fuse it or move it out of the call"
            }
            Self::Spills => {
                "check the launch bounds or register cap, the unrolling, and each thread's share of the tile"
            }
            Self::Tile => "check the tile sizes and the split along K, or the autotuner's choice",
            Self::BankConflicts => "check the padding or swizzle of your tiles",
            Self::Uncoalesced => {
                "check that neighbouring threads read and write neighbouring addresses"
            }
            Self::MoreWork => {
                "check the loop bounds, the padding, and what was added to the main loop or the epilogue"
            }
            Self::Occupancy => {
                "check the registers, shared memory and pipeline stages of a workgroup, and the size of the grid"
            }
            Self::Cache => {
                "check the order in which workgroups take their tiles, and the loads' cache hints"
            }
            Self::Clock => {
                "check the power limit, the cooling and the input data, and measure again"
            }
        }
    }
}

impl Lead {
    pub(super) fn new(metric: &'static str, baseline: f64, candidate: f64, text: String) -> Self {
        Self {
            cause: None,
            metric,
            baseline,
            candidate,
            text,
            advice: None,
            kernel: None,
        }
    }

    pub(super) fn caused_by(self, cause: Cause, is_candidate_slow: bool) -> Self {
        Self {
            cause: Some(cause),
            advice: is_candidate_slow.then_some(cause.advice()),
            ..self
        }
    }

    /// An occupancy that is given with the resource that limits it already says what to look at.
    fn needs_advice(&self) -> bool {
        self.cause != Some(Cause::Occupancy) || !self.text.contains(", ")
    }
}

impl Contrast<'_> {
    /// Its evidence is those of `keys` that differ between the sides. `None` if none does.
    pub(super) fn finding(
        self,
        cause: Cause,
        share: f64,
        keys: &[&'static str],
    ) -> Option<Finding> {
        let values = |key| {
            let (fast, slow) = self.both(key)?;
            Some(self.in_order(fast, slow))
        };
        let (mut evidence, mut phrases) = (Vec::new(), Vec::new());
        for &key in keys.iter().filter(|key| self.differs(key)) {
            let (metric, (before, after)) = (vocabulary::named(key), values(key)?);
            // Later evidence is worth its words only if the difference shows.
            if evidence.is_empty() || metric.show(before) != metric.show(after) {
                evidence.push(key);
                phrases.push(match cause {
                    Cause::BankConflicts => {
                        format!("{} to {} an access", rough(before), rough(after))
                    }
                    _ => movement(metric, before, after),
                });
            }
        }
        let (baseline, candidate) = values(evidence.first()?)?;
        let [if_slower, if_faster] = cause.titles();
        let title = if self.is_candidate_slow {
            if_slower
        } else {
            if_faster
        };
        let lead = Lead::new(
            evidence[0],
            baseline,
            candidate,
            format!("{title}{}", phrases.join(", ")),
        );
        Some(Finding {
            share,
            lead: lead.caused_by(cause, self.is_candidate_slow),
            evidence,
        })
    }
}

/// Two decimals below 1, and one above.
fn rough(value: f64) -> String {
    let steps = if value < 1.0 { 100.0 } else { 10.0 };
    text::number((value * steps).round() / steps)
}

pub(super) fn movement(metric: &Metric, before: f64, after: f64) -> String {
    let (from, to) = (metric.show(before), metric.show(after));
    if from == to {
        format!("{} {before} to {after}", metric.label)
    } else {
        format!("{} {from} to {to}", metric.label)
    }
}

pub(super) fn short_name(kernel: &str) -> String {
    text::clip(kernel, LONGEST_NAME)
}

pub fn replaced(before: &[impl AsRef<str>], after: &[impl AsRef<str>]) -> String {
    fn listed(kernels: &[impl AsRef<str>], skipped: usize) -> String {
        let shown = |name: &str| match skipped {
            0 => short_name(name),
            _ => short_name(&format!(
                "…{}",
                name.chars().skip(skipped).collect::<String>()
            )),
        };
        kernels
            .iter()
            .map(|name| shown(name.as_ref()))
            .collect::<Vec<_>>()
            .join(" + ")
    }
    // Generated names may first differ beyond what is shown of them.
    let mut skipped = 0;
    if let ([old], [new]) = (before, after) {
        let common = text::common_start(old.as_ref().chars(), new.as_ref().chars());
        if common > LONGEST_NAME - 10 {
            skipped = common - 20;
        }
    }
    format!(
        "a different kernel: {} in place of {}",
        listed(after, skipped),
        listed(before, skipped)
    )
}

/// Kernels, with their times where known, that the candidate has gained or lost.
pub(super) fn came_or_went<'a>(
    kernels: impl Iterator<Item = (&'a str, Option<f64>)>,
    is_gained: bool,
) -> String {
    let shown = |(name, time_ns): (&str, Option<f64>)| match time_ns {
        Some(time_ns) => format!("{} taking {}", short_name(name), text::duration(time_ns)),
        None => short_name(name),
    };
    let kernels: Vec<_> = kernels.map(shown).collect();
    let title = match (kernels.len(), is_gained) {
        (1, true) => "an added kernel",
        (1, false) => "a removed kernel",
        (_, true) => "added kernels",
        (_, false) => "removed kernels",
    };
    format!("{title}, {}", kernels.join(" and "))
}

/// As in `8% slower`, `2.8 times slower` or `0.6% faster`.
pub fn slowdown(ratio: f64) -> String {
    let (percent, way) = (
        100.0 * (ratio - 1.0).abs(),
        if ratio > 1.0 { "slower" } else { "faster" },
    );
    let factor = ratio.max(1.0 / ratio);
    if factor > 2.05 {
        format!("{factor:.1} times {way}")
    } else if percent < 1.95 {
        format!("{percent:.1}% {way}")
    } else {
        format!("{percent:.0}% {way}")
    }
}

/// The strongest cause with what to look at, then the others. The metrics that only moved are told if there is no cause.
pub fn sentence(leads: &[Lead]) -> Option<String> {
    let (first, rest) = leads.split_first()?;
    if first.cause.is_none() {
        let texts: Vec<_> = leads.iter().map(|lead| lead.text.as_str()).collect();
        return Some(texts.join(", "));
    }
    let mut parts = vec![first.text.clone()];
    if first.needs_advice() {
        parts.extend(first.advice.map(str::to_owned));
    }
    for lead in rest {
        if lead.cause.is_some() || lead.metric == "kernels" {
            parts.push(format!("also {}", lead.text));
        }
    }
    Some(parts.join("; "))
}

//! What changed between two builds of the same kernels, before either has run.

use super::{Cause, Contrast, Difference, Lead, WHOLE_SHARE, bare_name, moves, words};
use crate::metrics::CompiledKernel;
use crate::metrics::Values;
use crate::text;
use indexmap::IndexMap;

/// The one-line explanation names no more kernels than this.
const MOST_TOLD: usize = 5;

/// The kernels of one architecture that seem to be the same.
#[derive(Default)]
struct Namesakes<'a> {
    baseline: Vec<&'a CompiledKernel>,
    candidate: Vec<&'a CompiledKernel>,
}

pub fn between_builds(baseline: &[CompiledKernel], candidate: &[CompiledKernel]) -> Difference {
    let mut rest = Namesakes {
        baseline: baseline.iter().collect(),
        candidate: candidate.iter().collect(),
    };
    // By the whole name, then without template arguments, and then whatever is left if it is one kernel.
    let mut pairs = rest.pair_by(|kernel| &kernel.name, usize::MAX);
    pairs.extend(rest.pair_by(|kernel| bare_name(&kernel.name), 1));
    pairs.extend(rest.pair_by(|_| "", 1));
    let has_several_archs = candidate
        .iter()
        .any(|kernel| kernel.arch != candidate[0].arch);
    let mut changes: Vec<Vec<Lead>> = Vec::new();
    let mut record = |kernel: &CompiledKernel, mut leads: Vec<Lead>| {
        let arch = if has_several_archs {
            format!(" on {}", kernel.arch)
        } else {
            String::new()
        };
        for lead in &mut leads {
            lead.kernel = Some(format!("{}{arch}", kernel.name));
        }
        if !leads.is_empty() {
            changes.push(leads);
        }
    };
    for [before, after] in &pairs {
        record(after, leads_of_pair(before, after));
    }
    let counts = [baseline.len() as f64, candidate.len() as f64];
    let remark = |text: &str| Lead::new("kernels", counts[0], counts[1], text.into());
    for kernel in &rest.candidate {
        let unspilled = Values::from([("scratch_bytes".into(), 0.0)]);
        let mut leads = Vec::from_iter(spills(&unspilled, &kernel.metrics));
        leads.push(remark("an added kernel"));
        record(kernel, leads);
    }
    for kernel in &rest.baseline {
        record(kernel, vec![remark("a removed kernel")]);
    }
    // `None` would sort first, and what has no cause is to come last.
    let rank = |lead: &Lead| (lead.cause.is_none(), lead.cause);
    changes.sort_by_key(|leads| rank(&leads[0]));
    let explanation = explanation(&changes, pairs.len());
    let mut why = changes.concat();
    why.sort_by_key(rank);
    Difference {
        lost_resources: why
            .iter()
            .any(|lead| matches!(lead.cause, Some(Cause::Spills | Cause::Occupancy))),
        why,
        explanation,
        ..Difference::default()
    }
}

impl<'a> Namesakes<'a> {
    /// Takes out the kernels that share a key and an architecture, where each side has at most `most` such.
    fn pair_by(
        &mut self,
        key: impl Fn(&'a CompiledKernel) -> &'a str,
        most: usize,
    ) -> Vec<[&'a CompiledKernel; 2]> {
        let mut groups: IndexMap<(&str, &str), Namesakes> = IndexMap::new();
        for kernel in self.baseline.drain(..) {
            groups
                .entry((&kernel.arch, key(kernel)))
                .or_default()
                .baseline
                .push(kernel);
        }
        for kernel in self.candidate.drain(..) {
            groups
                .entry((&kernel.arch, key(kernel)))
                .or_default()
                .candidate
                .push(kernel);
        }
        let mut pairs = Vec::new();
        for Namesakes {
            mut baseline,
            mut candidate,
        } in groups.into_values()
        {
            if baseline.len().max(candidate.len()) <= most {
                let count = baseline.len().min(candidate.len());
                pairs.extend(
                    baseline
                        .drain(..count)
                        .zip(candidate.drain(..count))
                        .map(<[_; 2]>::from),
                );
            }
            self.baseline.extend(baseline);
            self.candidate.extend(candidate);
        }
        pairs
    }
}

fn leads_of_pair(before: &CompiledKernel, after: &CompiledKernel) -> Vec<Lead> {
    let contrast = Contrast {
        fast: &before.metrics,
        slow: &after.metrics,
        slowdown: 0.0,
        is_candidate_slow: true,
    };
    let mut leads = Vec::from_iter(spills(&before.metrics, &after.metrics));
    let mut named: Vec<_> = leads.iter().map(|lead| lead.metric).collect();
    let mut findings = Vec::new();
    if contrast
        .both("loop_matrix")
        .is_some_and(|(before, after)| before > 0.0 && after == 0.0)
    {
        findings.extend(contrast.finding(Cause::MatrixUnits, WHOLE_SHARE, &["loop_matrix"]));
    }
    if contrast
        .both("waves_per_simd")
        .is_some_and(|(before, after)| after < before)
    {
        let evidence = [
            "occupancy_limit_pct",
            "waves_per_simd",
            "registers",
            "shared_bytes",
        ];
        findings.extend(contrast.finding(Cause::Occupancy, WHOLE_SHARE, &evidence));
    }
    for finding in findings {
        named.extend(finding.evidence);
        leads.push(finding.lead);
    }
    let others = moves::ranked(&before.metrics, &after.metrics);
    leads.extend(
        others
            .into_iter()
            .filter(|lead| !named.contains(&lead.metric)),
    );
    if before.name != after.name {
        leads.push(Lead::new(
            "kernels",
            1.0,
            1.0,
            words::replaced(&[&before.name], &[&after.name]),
        ));
    }
    leads
}

/// Registers that are spilled into AGPRs take no scratch and cost little, so only scratch counts.
fn spills(before: &Values, after: &Values) -> Option<Lead> {
    let (&old, &new) = (before.get("scratch_bytes")?, after.get("scratch_bytes")?);
    if new <= old {
        return None;
    }
    let text = if old == 0.0 {
        format!("now spills {new} bytes a thread")
    } else {
        format!("now spills {new} bytes a thread, up from {old}")
    };
    Some(Lead::new("scratch_bytes", old, new, text).caused_by(Cause::Spills, true))
}

/// `changes` holds the leads of each kernel that has any.
fn explanation(changes: &[Vec<Lead>], compared: usize) -> String {
    if changes.is_empty() {
        return format!("no change in {}", text::count(compared, "kernel"));
    }
    let tell = |leads: &Vec<Lead>| {
        let kernel = words::short_name(leads[0].kernel.as_deref().unwrap_or_default());
        format!("{kernel}: {}", words::sentence(leads).unwrap_or_default())
    };
    let mut told: Vec<_> = changes.iter().take(MOST_TOLD).map(tell).collect();
    if changes.len() > MOST_TOLD {
        told.push(format!("{} more changed", changes.len() - MOST_TOLD));
    }
    told.join(". ")
}

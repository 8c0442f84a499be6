//! One rule for each cause that counters show.
//!
//! If a kernel's time were all spent on some load, a rise in that load would raise the time by the same factor. So
//! the logarithm of that factor, over the slowdown's, is the most of the slowdown that the load can account for.

use super::{Cause, Contrast, Finding, LEAST_SHARE, WHOLE_SHARE, words};
use crate::metrics::STRAY_MATRIX_USE_PCT;

/// The share given to a change that is surely there, but whose cost no counter gives.
const UNMEASURED_SHARE: f64 = 0.5;
/// The most that is granted to what other causes bring about too, so that any of those that is whole comes first.
const SYMPTOM_SHARE: f64 = 0.6;
const RESOURCES: [&str; 3] = ["registers", "shared_bytes", "workgroup_size"];

// How far each kind of counter strays between two profiles of one build.
const MATRIX_FLOP_NOISE: f64 = 0.002;
/// Vector FLOPs may come from a rate and a cycle count of different passes, and waiting warps spin through instructions.
const COUNT_NOISE: f64 = 0.02;
const RATE_NOISE: f64 = 0.05;
const TRAFFIC_NOISE: f64 = 0.2;
/// In a shorter kernel, the profiler's own cycles blur the clock and the utilisations.
const STEADY_NS: f64 = 50_000.0;

pub(super) fn apply(contrast: Contrast) -> Vec<Finding> {
    let is_named = |finding: &Finding| finding.share >= LEAST_SHARE;
    // These change how the whole kernel computes, and with that nearly every count.
    let mut findings = Vec::from_iter(matrix_units(contrast).filter(is_named));
    findings.extend(spills(contrast).filter(is_named));
    findings.extend(tile(contrast));
    let counts_are_explained = !findings.is_empty();
    let more_flops = more_flops(contrast).filter(is_named);
    let uncoalesced = uncoalesced(contrast).filter(is_named);
    if !counts_are_explained {
        if uncoalesced.is_none() && more_flops.is_none() {
            findings.extend(cache(contrast));
        }
        findings.extend(more_flops.or_else(|| more_instructions(contrast)));
    }
    findings.extend(uncoalesced);
    findings.extend(
        [bank_conflicts, occupancy, clock]
            .iter()
            .filter_map(|rule| rule(contrast)),
    );
    findings
}

impl Contrast<'_> {
    fn share(self, growth: f64) -> f64 {
        growth / self.slowdown
    }

    /// 0 for a metric that is missing, fell, or rose by no more than its noise.
    fn rise(self, key: &str, noise: f64) -> f64 {
        self.growth(key)
            .filter(|&growth| growth > noise)
            .unwrap_or_default()
    }

    fn fall(self, key: &str, noise: f64) -> f64 {
        -self
            .growth(key)
            .filter(|&growth| growth < -noise)
            .unwrap_or_default()
    }

    /// Of the operations that were executed. 0 if they were not counted.
    fn work_growth(self) -> f64 {
        let mut counted = ["flops", "matrix_flops", "matrix_int_ops"].into_iter();
        counted.find_map(|key| self.growth(key)).unwrap_or_default()
    }

    /// Whether the matrix units do most of the fast side's arithmetic.
    fn is_on_matrix_units(self) -> bool {
        let value = |key| self.fast.get(key).copied();
        match value("matrix_flops") {
            Some(flops) if value("matrix_int_ops") <= Some(0.0) => {
                flops > value("vector_flops").unwrap_or_default()
            }
            _ => {
                value("matrix_util_pct") > Some(STRAY_MATRIX_USE_PCT)
                    && value("matrix_util_pct") > value("vector_util_pct")
            }
        }
    }

    fn is_steady(self) -> bool {
        self.fast.get("kernel_time_ns") >= Some(&STEADY_NS)
    }

    /// The share of the slowdown that lies in a state, from the percentage of each side's time that it takes.
    fn share_in(self, pct_key: &str) -> Option<f64> {
        let (fast, slow) = self.both(pct_key)?;
        let factor = self.slowdown.exp();
        Some((slow * factor - fast) / 100.0 / (factor - 1.0))
    }
}

/// The products have left the matrix units, or use an instruction that keeps them busy for longer.
fn matrix_units(contrast: Contrast) -> Option<Finding> {
    let has_left = match (
        contrast.both("matrix_flops"),
        contrast.both("matrix_util_pct"),
    ) {
        (Some((fast, slow)), _) if fast > 0.0 => slow < 0.1 * fast,
        // The operations are of a type that was not counted. A kernel that is merely slower is as long in them.
        (_, Some((fast, slow))) => {
            fast > STRAY_MATRIX_USE_PCT && slow * contrast.slowdown.exp() < 0.1 * fast
        }
        _ => false,
    };
    if has_left {
        let evidence = ["matrix_util_pct", "matrix_flops", "vector_flops"];
        return contrast.finding(Cause::MatrixUnits, WHOLE_SHARE, &evidence);
    }
    let time_growth = contrast.growth("kernel_time_ns")?;
    let clock_growth = contrast.growth("clock_mhz").unwrap_or_default();
    let busy_growth = contrast.growth("matrix_util_pct")? + time_growth + clock_growth;
    // The slower instructions and types run at half the rate or less.
    if busy_growth - contrast.growth("matrix_flops")? < 1.5_f64.ln() {
        return None;
    }
    let share = contrast.share_in("matrix_util_pct")?;
    contrast.finding(
        Cause::MatrixUnits,
        share,
        &["matrix_util_pct", "matrix_flops"],
    )
}

fn spills(contrast: Contrast) -> Option<Finding> {
    let added = |key| {
        contrast
            .both(key)
            .map(|(fast, slow)| slow - fast)
            .filter(|&added| added > 0.0)
    };
    let evidence = [
        "local_bytes",
        "spill_requests",
        "scratch_bytes",
        "spilled_vgprs",
        "registers",
    ];
    // A warp's access to local memory moves 128 bytes.
    let Some(accesses) = added("local_bytes")
        .map(|bytes| bytes / 128.0)
        .or(added("spill_requests"))
    else {
        added("scratch_bytes").or(added("spilled_vgprs"))?;
        return contrast.finding(Cause::Spills, WHOLE_SHARE, &evidence);
    };
    // Each takes an instruction's slot and a trip to the cache, for which the warp waits some ten slots' time.
    let by_slots = contrast
        .fast
        .get("wave_instructions")
        .map(|slots| 10.0 * accesses / slots);
    let by_traffic = contrast
        .fast
        .get("l2_read_bytes")
        .map(|bytes| 128.0 * accesses / bytes);
    let load = by_slots.into_iter().chain(by_traffic).reduce(f64::max);
    let share = load.map_or(WHOLE_SHARE, |load| contrast.share(load.ln_1p()));
    contrast.finding(Cause::Spills, share, &evidence)
}

/// The same product is cut into other pieces. A smaller tile reads each operand more often; a larger one pads more, or
/// leaves units without work.
fn tile(contrast: Contrast) -> Option<Finding> {
    let work = contrast.work_growth();
    let pieces = contrast.growth("workgroups")?;
    let traffic = contrast.growth("l2_read_bytes").map(|growth| growth - work);
    let is_rebuilt = RESOURCES.iter().any(|key| contrast.differs(key));
    let has_other_pieces = pieces != 0.0 && (pieces - work).abs() > RATE_NOISE;
    let is_retiled = if has_other_pieces {
        // With the same resources, fewer workgroups are the same tiles on a smaller grid, which `occupancy` names.
        is_rebuilt || (pieces > 0.0 && traffic.is_some_and(|growth| growth.abs() > RATE_NOISE))
    } else {
        // A persistent kernel keeps its grid. A smaller tile shows in fewer registers, less shared memory, and more
        // reads of the same kind.
        pieces == 0.0
            && contrast.fall("registers", RATE_NOISE) > 0.0
            && contrast.fall("shared_bytes", TRAFFIC_NOISE) > 0.0
            && traffic > Some(TRAFFIC_NOISE)
            && contrast.rise("sectors_per_request", RATE_NOISE) == 0.0
            && contrast.rise("local_bytes", 0.0) == 0.0
    };
    if !is_retiled {
        return None;
    }
    let evidence = [
        "workgroups",
        "l2_read_bytes",
        "shared_bytes",
        "workgroup_size",
    ];
    contrast.finding(Cause::Tile, WHOLE_SHARE, &evidence)
}

fn bank_conflicts(contrast: Contrast) -> Option<Finding> {
    let (fast, slow) = contrast.both("bank_conflicts_per_access")?;
    // The counter also takes in arbitration between clients, which varies with the load.
    if slow < 1.25 * fast + 0.02 {
        return None;
    }
    let by_load = contrast.share(slow.ln_1p() - fast.ln_1p());
    let share = contrast.share_in("bank_conflict_pct").unwrap_or(by_load);
    contrast.finding(Cause::BankConflicts, share, &["bank_conflicts_per_access"])
}

/// Wider loads raise the sectors of a request too, but then there are fewer requests.
fn uncoalesced(contrast: Contrast) -> Option<Finding> {
    let fewer_requests = contrast.fall("memory_requests", 0.0);
    let growth = contrast.rise("sectors_per_request", RATE_NOISE) - fewer_requests;
    if growth < RATE_NOISE {
        return None;
    }
    contrast.finding(
        Cause::Uncoalesced,
        contrast.share(growth),
        &["sectors_per_request"],
    )
}

fn more_flops(contrast: Contrast) -> Option<Finding> {
    let (key, noise) = if contrast.growth("matrix_int_ops").is_some() {
        ("matrix_int_ops", MATRIX_FLOP_NOISE)
    } else if contrast.is_on_matrix_units() {
        ("matrix_flops", MATRIX_FLOP_NOISE)
    } else {
        ("flops", COUNT_NOISE)
    };
    let share = contrast.share(contrast.rise(key, noise));
    contrast.finding(Cause::MoreWork, share, &[key, "wave_instructions"])
}

fn more_instructions(contrast: Contrast) -> Option<Finding> {
    let mut evidence = ["wave_instructions", "memory_requests"];
    let [instructions, requests] = evidence.map(|key| contrast.rise(key, COUNT_NOISE));
    if requests > instructions {
        evidence.reverse();
    }
    let share = contrast.share(instructions.max(requests));
    contrast.finding(Cause::MoreWork, share.min(SYMPTOM_SHARE), &evidence)
}

fn occupancy(contrast: Contrast) -> Option<Finding> {
    let mut evidence = vec!["occupancy_pct", "occupancy_limit_pct"];
    evidence.extend(RESOURCES.iter().filter(|key| contrast.differs(key)));
    let has_a_reason = evidence.len() > 2;
    // Without one, the mean over the kernel's life falls whenever its last workgroups straggle.
    let noise = if has_a_reason {
        RATE_NOISE
    } else {
        TRAFFIC_NOISE
    };
    let fall = contrast
        .fall("occupancy_pct", noise)
        .max(contrast.fall("occupancy_limit_pct", 0.0));
    // The same kernel in fewer workgroups leaves units empty, which the occupancy of the busy ones does not show.
    let fewer = contrast.fall("workgroups", RATE_NOISE);
    if fewer > fall && !has_a_reason {
        return contrast.finding(Cause::Occupancy, contrast.share(fewer), &["workgroups"]);
    }
    let most = if has_a_reason {
        WHOLE_SHARE
    } else {
        UNMEASURED_SHARE
    };
    contrast.finding(Cause::Occupancy, contrast.share(fall).min(most), &evidence)
}

/// A cache passes on more of the same requests.
fn cache(contrast: Contrast) -> Option<Finding> {
    let requests = contrast
        .rise("memory_requests", 0.0)
        .max(contrast.work_growth());
    let from_l2 = contrast.rise("l2_read_bytes", TRAFFIC_NOISE) - requests;
    let from_dram = contrast.rise("dram_read_bytes", TRAFFIC_NOISE)
        - contrast.rise("l2_read_bytes", 0.0).max(requests);
    // What little a warm kernel reads from DRAM varies by whole factors.
    let is_much = contrast
        .both("dram_read_bytes")
        .is_some_and(|(fast, slow)| slow - fast > 4e6);
    let (growth, evidence) = if is_much && from_dram > from_l2 {
        (from_dram, ["dram_read_bytes", "l2_hit_pct"])
    } else {
        (from_l2, ["l2_read_bytes", "l1_hit_pct"])
    };
    if growth < TRAFFIC_NOISE {
        return None;
    }
    contrast.finding(
        Cause::Cache,
        contrast.share(growth).min(SYMPTOM_SHARE),
        &evidence,
    )
}

fn clock(contrast: Contrast) -> Option<Finding> {
    if !contrast.is_steady() {
        return None;
    }
    let share = contrast.share(contrast.fall("clock_mhz", RATE_NOISE));
    contrast.finding(Cause::Clock, share, &["clock_mhz"])
}

/// Nearly every cause ends in idle matrix units, so they are named only when nothing else is, and the code has changed.
pub(super) fn idle_matrix_units(contrast: Contrast) -> Option<Finding> {
    if !contrast.is_on_matrix_units() {
        return None;
    }
    let is_same_code = contrast
        .growth("wave_instructions")
        .is_some_and(|growth| growth.abs() < MATRIX_FLOP_NOISE)
        && !RESOURCES.iter().any(|key| contrast.differs(key));
    let noise = if contrast.is_steady() {
        RATE_NOISE
    } else {
        TRAFFIC_NOISE
    };
    if is_same_code || contrast.share(contrast.fall("matrix_util_pct", noise)) < LEAST_SHARE {
        return None;
    }
    let rise = |key: &&str| contrast.both(key).map_or(0.0, |(fast, slow)| slow - fast);
    let stalls = [
        "stall_memory_pct",
        "stall_shared_pct",
        "stall_barrier_pct",
        "stall_issue_pct",
    ];
    let leading = stalls
        .into_iter()
        .max_by(|a, b| rise(a).total_cmp(&rise(b)))?;
    let mut finding = contrast.finding(
        Cause::MatrixUnits,
        LEAST_SHARE,
        &["matrix_util_pct", leading],
    )?;
    finding.lead.advice = finding.lead.advice.and(Some(words::IDLE_MATRIX_UNITS));
    Some(finding)
}

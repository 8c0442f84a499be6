//! Which of a program's kernels is the one that it timed.

use super::{Call, by_shape, names, sequence};
use indexmap::IndexMap;
use model::metrics::{Dispatch, Hardware, Metrics, STRAY_MATRIX_USE_PCT};
use model::problem::Problem;
use model::record::Measurement;

/// A program's own timer may include this much of the host's launch cost.
const LAUNCH_COST_NS: f64 = 15_000.0;
/// A profiler adds about this much to a short kernel.
const PROFILER_COST_NS: f64 = 5_000.0;
/// No GPU has more cache, so no more than this can have been warm when timed and cold when profiled.
const MOST_CACHED_BYTES: f64 = 256e6;
const MOST_RIVALS: usize = 8;
const MOST_BESIDE: usize = 8;

/// What is known of the call besides the profile.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub hardware: &'a Hardware,
    /// What the program itself reported for one call, without a profiler.
    pub timed_ns: Option<f64>,
    /// The problem's.
    pub flops: Option<f64>,
}

/// Why a profiled call cannot be the timed one.
#[derive(Debug, Clone, Copy)]
pub struct Mismatch {
    pub profiled_ns: f64,
    pub timed_ns: f64,
}

/// The launches of one kernel at one shape.
struct Candidate<'a> {
    kernel: &'a str,
    first: usize,
    /// The position of its last launch, which is the warmest.
    last: usize,
    launches: f64,
    total_ns: f64,
    /// Of that last launch.
    metrics: Metrics,
}

/// The greater is the likelier. Each field decides only where those above it are equal.
#[derive(PartialEq, PartialOrd)]
struct Likelihood {
    is_not_ruled_out_by_counters: bool,
    fits_the_time: bool,
    is_a_product: bool,
    is_not_named_for_another_job: bool,
    /// A reference is computed once, and what is timed many times.
    is_repeated: bool,
    uses_matrix_units: bool,
    nearness_to_the_time: f64,
    total_ns: f64,
    launches: f64,
}

/// The launches that a call is chosen from.
pub(super) struct Field<'a> {
    dispatches: &'a [Dispatch],
    among: &'a [usize],
    evidence: Evidence<'a>,
    kernels: IndexMap<&'a str, Vec<Candidate<'a>>>,
    /// A kernel that does fewer operations than this is not the product. None if no kernel was counted doing it.
    least_operations: Option<f64>,
}

impl<'a> Evidence<'a> {
    /// The profile alone.
    pub fn of(hardware: &'a Hardware) -> Self {
        Self {
            hardware,
            timed_ns: None,
            flops: None,
        }
    }

    pub fn with(hardware: &'a Hardware, measurement: &Measurement) -> Self {
        // The time of a whole process says nothing of one call.
        let timed_ns = match measurement.timing.source.as_str() {
            "wall" => None,
            _ => measurement.trusted_time_ns(),
        };
        Self {
            hardware,
            timed_ns,
            flops: measurement.subject.problem.as_ref().map(Problem::flops),
        }
    }

    /// The longest that the timed call could take under a profiler, which empties the caches.
    fn longest_ns(&self, timed_ns: f64, metrics: &Metrics) -> f64 {
        let bytes = metrics
            .dram_bytes()
            .unwrap_or_default()
            .min(MOST_CACHED_BYTES);
        let gbps = self.hardware.bandwidth_gbps.unwrap_or(1000.0);
        1.1 * timed_ns + bytes / (0.6 * gbps) + PROFILER_COST_NS
    }

    fn fits(&self, profiled_ns: f64, metrics: &Metrics) -> bool {
        self.timed_ns.is_some_and(|timed_ns| {
            (timed_ns / 1.15 - LAUNCH_COST_NS..=self.longest_ns(timed_ns, metrics))
                .contains(&profiled_ns)
        })
    }

    /// 0 at best, and for everything if there is no time.
    fn nearness(&self, profiled_ns: f64) -> f64 {
        self.timed_ns.map_or(0.0, |timed_ns| {
            -(profiled_ns.max(1.0) / timed_ns).ln().abs()
        })
    }

    /// `call` holds the metrics of the whole profiled call. One that is merely short may be right, since a program can
    /// time copies or the host as well.
    pub fn mismatch(&self, call: &Metrics) -> Option<Mismatch> {
        let (timed_ns, profiled_ns) = (self.timed_ns?, call.get("kernel_time_ns")?);
        // Counting can also lower the clock.
        let is_too_long = profiled_ns > self.longest_ns(timed_ns, call).max(1.5 * timed_ns);
        let is_far_too_short = profiled_ns < timed_ns / 2.0 - LAUNCH_COST_NS;
        let does_too_little = call
            .operations()
            .zip(self.flops)
            .is_some_and(|(done, due)| done < 0.1 * due);
        (is_too_long || (is_far_too_short && does_too_little)).then_some(Mismatch {
            profiled_ns,
            timed_ns,
        })
    }
}

impl Candidate<'_> {
    fn time_ns(&self) -> f64 {
        self.metrics.get("kernel_time_ns").unwrap_or_default()
    }

    fn uses_matrix_units(&self) -> bool {
        self.metrics.get("matrix_util_pct") > Some(STRAY_MATRIX_USE_PCT)
            || self.metrics.get("matrix_flops") > Some(0.0)
    }
}

impl<'a> Field<'a> {
    pub fn new(dispatches: &'a [Dispatch], among: &'a [usize], evidence: Evidence<'a>) -> Self {
        let mut kernels: IndexMap<&str, Vec<Candidate>> = IndexMap::new();
        for (shape, positions) in by_shape(dispatches, among.iter().copied()) {
            let launches = || positions.iter().map(|&at| &dispatches[at]);
            // A launch that failed has no time.
            let last_timed = positions
                .iter()
                .rfind(|&&at| dispatches[at].duration() > 0.0);
            let last = *last_timed.unwrap_or(&positions[positions.len() - 1]);
            kernels.entry(shape.kernel).or_default().push(Candidate {
                kernel: shape.kernel,
                first: positions[0],
                last,
                launches: launches().map(Dispatch::calls).sum(),
                total_ns: launches()
                    .map(|launch| launch.duration() * launch.calls())
                    .sum(),
                metrics: Metrics::mean(&[&dispatches[last]], evidence.hardware),
            });
        }
        let counted = kernels
            .values()
            .flatten()
            .filter(|own| !names::is_helper(own.kernel));
        let most = counted
            .filter_map(|own| own.metrics.operations())
            .fold(0.0, f64::max);
        // Padding adds operations, so the busiest kernel may do several times the problem's. Sparsity halves them.
        let least = evidence.flops.map_or(0.1 * most, |flops| 0.4 * flops);
        Self {
            dispatches,
            among,
            evidence,
            kernels,
            least_operations: (most > 0.0 && most >= least).then_some(least),
        }
    }

    /// The last launch of the likeliest shape of each kernel.
    pub fn one_of_each_kernel(&self) -> Call {
        let chosen = self
            .kernels
            .values()
            .map(|shapes| self.likeliest_shape(shapes));
        Call::of(chosen.map(|candidate| candidate.last))
    }

    /// The last whole call of the likeliest kernel. It is empty if the profile has nothing but helpers.
    pub fn likeliest_call(&self) -> Call {
        let entrants = self
            .kernels
            .values()
            .map(|shapes| self.likeliest_shape(shapes));
        let entrants =
            entrants.filter(|own| !names::is_helper(own.kernel) || self.is_a_misnamed_product(own));
        let ranked = entrants.map(|own| (self.likelihood(own), own));
        let Some((_, main)) =
            ranked.reduce(|best, next| if next.0 >= best.0 { next } else { best })
        else {
            return Call::default();
        };
        let positions = self.call_around(main);
        let is_in_call = |kernel: &str| {
            positions
                .iter()
                .any(|&at| self.dispatches[at].kernel == kernel)
        };
        let mut rivals: Vec<_> = self.kernels.values().flatten().collect();
        rivals.retain(|own| {
            let is_another =
                !is_in_call(own.kernel) || (own.kernel == main.kernel && own.last != main.last);
            is_another && self.is_a_product(own) && !names::is_follower(own.kernel)
        });
        rivals.sort_by(|a, b| a.time_ns().total_cmp(&b.time_ns()));
        let beside = self.kernels.values().filter_map(|shapes| {
            let own = shapes
                .iter()
                .max_by(|a, b| a.launches.total_cmp(&b.launches))?;
            (own.launches >= main.launches && !is_in_call(own.kernel) && !self.is_a_product(own))
                .then_some(own.last)
        });
        let fits = |own: &Candidate| self.evidence.fits(own.time_ns(), &own.metrics);
        // Among an autotuner's configurations the fastest is the answer, however close the next.
        let has_a_close_rival = rivals
            .iter()
            .any(|own| own.kernel != main.kernel && fits(own));
        Call {
            is_uncertain: !rivals.is_empty() && (!fits(main) || has_a_close_rival),
            rivals: rivals
                .iter()
                .take(MOST_RIVALS)
                .map(|own| own.last)
                .collect(),
            beside: beside.take(MOST_BESIDE).collect(),
            ..Call::of(positions.iter().copied())
        }
    }

    /// Whether the counters show it doing the product's operations, if they show anything.
    fn does_the_work(&self, candidate: &Candidate) -> Option<bool> {
        Some(candidate.metrics.operations()? >= self.least_operations?)
    }

    fn is_a_product(&self, candidate: &Candidate) -> bool {
        if names::is_helper(candidate.kernel) {
            return self.is_a_misnamed_product(candidate);
        }
        let seems_one = candidate.uses_matrix_units() || names::is_product(candidate.kernel);
        self.does_the_work(candidate).unwrap_or(seems_one)
    }

    /// Such as `gemm_check_bounds`.
    fn is_a_misnamed_product(&self, candidate: &Candidate) -> bool {
        let counts = candidate.metrics.operations().zip(self.evidence.flops);
        names::is_product(candidate.kernel) && counts.is_some_and(|(done, due)| done >= 0.9 * due)
    }

    /// One name has several shapes if the program runs several sizes, or an autotuner tries its configurations.
    fn likeliest_shape<'c>(&self, shapes: &'c [Candidate<'a>]) -> &'c Candidate<'a> {
        let mut left: Vec<_> = shapes.iter().collect();
        let mut prefer = |is_better: &dyn Fn(&Candidate) -> bool| {
            if left.iter().any(|own| is_better(own)) {
                left.retain(|own| is_better(own));
            }
        };
        prefer(&|own| own.time_ns() > 0.0);
        prefer(&|own| self.does_the_work(own) == Some(true));
        prefer(&|own| self.evidence.fits(own.time_ns(), &own.metrics));
        if self.evidence.flops.is_none() {
            // Of several sizes, the largest.
            let operations = |own: &Candidate| own.metrics.operations().unwrap_or_default();
            let most = shapes.iter().map(operations).fold(0.0, f64::max);
            prefer(&|own| operations(own) > 0.5 * most);
        }
        let by = |key: &dyn Fn(&Candidate) -> f64| {
            let best = left.iter().max_by(|a, b| key(a).total_cmp(&key(b)));
            *best.expect("a kernel has a shape")
        };
        let latest = by(&|own| own.last as f64);
        let is_timed = self.evidence.timed_ns.is_some();
        if is_timed && !self.evidence.fits(latest.time_ns(), &latest.metrics) {
            return by(&|own| self.evidence.nearness(own.time_ns()));
        }
        // A program has settled on its last shape if it came back to it, or launched it most. A profile of only the
        // first launches of each shape shows neither, but an autotuner settles on the fastest.
        let others = || left.iter().filter(|own| own.last != latest.last);
        if others().any(|own| own.last > latest.first)
            || others().all(|own| own.launches < latest.launches)
        {
            latest
        } else if is_timed || self.least_operations.is_some() {
            by(&|own| -own.time_ns())
        } else {
            by(&|own| own.time_ns())
        }
    }

    fn likelihood(&self, candidate: &Candidate) -> Likelihood {
        let mut time_ns = candidate.time_ns();
        if self.evidence.timed_ns.is_some() {
            time_ns = self
                .call_around(candidate)
                .iter()
                .map(|&at| self.dispatches[at].duration())
                .sum();
        }
        let kernel = candidate.kernel;
        Likelihood {
            is_not_ruled_out_by_counters: self.does_the_work(candidate) != Some(false),
            fits_the_time: self.evidence.fits(time_ns, &candidate.metrics),
            is_a_product: self.is_a_product(candidate),
            is_not_named_for_another_job: !(names::is_follower(kernel)
                || names::is_reference(kernel)
                || names::is_helper(kernel)),
            is_repeated: candidate.launches > 1.0,
            uses_matrix_units: candidate.uses_matrix_units(),
            nearness_to_the_time: self.evidence.nearness(time_ns),
            total_ns: candidate.total_ns,
            launches: candidate.launches,
        }
    }

    fn call_around(&self, main: &Candidate) -> Vec<usize> {
        // A second whole product that takes turns with this one is its reference, and no part of its call.
        let whole = self
            .evidence
            .flops
            .or(main.metrics.operations())
            .map(|due| 0.9 * due);
        let is_whole = |own: &Candidate| whole > Some(0.0) && own.metrics.operations() >= whole;
        let mut others: Vec<&str> = Vec::new();
        for (&kernel, shapes) in &self.kernels {
            let is_a_second =
                is_whole(main) && shapes.iter().any(is_whole) && !names::is_follower(kernel);
            if kernel != main.kernel
                && (is_a_second || names::is_helper(kernel) || names::is_reference(kernel))
            {
                others.push(kernel);
            }
        }
        let mut work = self.among.to_vec();
        work.retain(|&at| !others.contains(&self.dispatches[at].kernel.as_str()));
        sequence::call_around(self.dispatches, &work, main.last)
    }
}

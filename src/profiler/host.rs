//! For clients on the CPU: what the kernel knows of one more run of the process.

use super::{Collected, Kind, Options, Profiler, Target, Yield};
use model::error::Result;
use model::metrics::Metrics;
use model::problem::Problem;
use system::files;
use system::process::Job;

pub(super) const KIND: Kind = Kind {
    name: "host",
    honours: &[],
    yields: Yield::Usage,
    needs_wrapper: false,
    cure: "",
    open,
};

struct Host;

fn open(_: &'static Kind, _: &Options) -> Result<Box<dyn Profiler>> {
    Ok(Box::new(Host))
}

impl Profiler for Host {
    fn version(&self) -> Option<String> {
        None
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        vec![Job {
            observe: true,
            ..target.job.clone()
        }]
    }
}

/// Also stores the raw figures. `launch_ns` is the median launch of the observed process.
pub fn metrics(
    collected: &Collected,
    problem: Option<&Problem>,
    launch_ns: Option<f64>,
) -> Result<Metrics> {
    let usage = &collected.outcome.usage;
    files::write(
        &collected.dir.join("usage.json"),
        serde_json::to_vec_pretty(usage).expect("keys are strings"),
    )?;
    let cpu_ns = (usage.user_ns + usage.system_ns) as f64;
    let counted = |name: &str| {
        usage
            .counters
            .get(name)
            .map(|&count| count as f64)
            .ok_or("this machine gives no access to hardware counters")
    };
    let launch_ns = launch_ns.ok_or("the client reported no time");
    let flops = problem
        .map(Problem::flops)
        .ok_or("the command has no known GEMM");
    let values = [
        ("kernel_time_ns", launch_ns),
        ("cpu_time_ns", Ok(cpu_ns)),
        (
            "cores_used",
            Ok(cpu_ns / collected.outcome.wall.as_nanos() as f64),
        ),
        (
            "threads",
            usage
                .threads
                .map(|threads| threads as f64)
                .ok_or("the process ended before its threads were counted"),
        ),
        ("max_rss_bytes", Ok(usage.max_rss_bytes as f64)),
        (
            "page_faults",
            Ok((usage.minor_faults + usage.major_faults) as f64),
        ),
        ("context_switches", Ok(usage.context_switches as f64)),
        ("cycles", counted("cycles")),
        ("instructions", counted("instructions")),
        (
            "ipc",
            counted("instructions").and_then(|done| Ok(done / counted("cycles")?)),
        ),
        (
            "cache_miss_pct",
            counted("cache_misses")
                .and_then(|missed| Ok(100.0 * missed / counted("cache_references")?)),
        ),
        (
            "achieved_gflops",
            flops.and_then(|flops| Ok(flops / launch_ns?)),
        ),
    ];
    let mut metrics = Metrics::default();
    values
        .into_iter()
        .for_each(|(key, value)| metrics.set(key, value));
    Ok(metrics)
}

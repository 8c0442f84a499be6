//! Refusing a problem that would be killed for its size.

use super::{Refusal, unsupported};
use crate::problem::Problem;
use crate::text;
use std::fs::read_to_string;
use std::path::Path;

/// Threads' stacks, packing buffers and the program itself.
const HEADROOM: f64 = 256e6;

pub(super) fn check_host(problem: &Problem) -> Result<(), Refusal> {
    let (m, n, k) = (problem.m as f64, problem.n as f64, problem.k as f64);
    let width = |kind: &crate::problem::DataType| f64::from(kind.bits().unwrap_or(64) / 8);
    let (input, output) = (width(&problem.type_a), width(&problem.type_d));
    // Inputs narrower than the output get a widened copy. C, D and the checked copy of D are alike.
    let inputs = (m * k + k * n)
        * if input < output {
            input + output
        } else {
            input
        };
    let check_vectors = 8.0 * (5.0 * m + 2.0 * n + 2.0 * k);
    fits(
        (inputs + 3.0 * m * n * output) * problem.batch as f64 + check_vectors,
        available() - HEADROOM,
        "host",
    )
}

pub(super) fn fits(needed: f64, free: f64, place: &str) -> Result<(), Refusal> {
    if needed <= free {
        return Ok(());
    }
    let size = |bytes: f64| text::scaled(bytes.max(0.0), &["B", "kB", "MB", "GB", "TB"]);
    Err(unsupported(format!(
        "too large: it needs {} of {place} memory and {} is free; use smaller sizes",
        size(needed),
        size(free)
    )))
}

/// The least of free memory, the cgroups' limits and the limits of `ulimit`.
fn available() -> f64 {
    use rustix::process::{Resource, getrlimit};
    let number = |text: &str| text.split_whitespace().next()?.parse::<f64>().ok();
    let memory = read_to_string("/proc/meminfo").unwrap_or_default();
    let free = memory
        .lines()
        .find_map(|line| number(line.strip_prefix("MemAvailable:")?))
        .map(|kib| kib * 1024.0);
    let limits = [Resource::As, Resource::Data]
        .map(|resource| getrlimit(resource).current.map(|bytes| bytes as f64));
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let groups = membership
        .lines()
        .filter_map(|line| line.splitn(3, ':').nth(2))
        .flat_map(|group| Path::new(group).ancestors());
    let caps = groups.flat_map(|group| {
        let group = group.display();
        [
            format!("/sys/fs/cgroup{group}/memory.max"),
            format!("/sys/fs/cgroup/memory{group}/memory.limit_in_bytes"),
        ]
    });
    let caps = caps.map(|file| number(&read_to_string(file).ok()?));
    caps.chain(limits)
        .chain([free])
        .flatten()
        .fold(f64::from(u32::MAX).powi(2), f64::min)
}

//! How much memory the host has left, and how much cache.

use rustix::process::{Resource, getrlimit};
use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

/// Threads' stacks, packing buffers and the program itself.
const HEADROOM: f64 = 256e6;
/// For a system that does not describe its caches: large enough for most.
const ASSUMED_CACHE: usize = 64 << 20;

/// The least of free memory, the cgroups' limits and the limits of `ulimit`.
pub fn free_bytes() -> f64 {
    let mut limits = cgroup_limits();
    limits.extend(available());
    for resource in [Resource::As, Resource::Data] {
        limits.extend(getrlimit(resource).current.map(|bytes| bytes as f64));
    }
    limits.into_iter().fold(u64::MAX as f64, f64::min) - HEADROOM
}

fn leading_number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}

fn available() -> Option<f64> {
    let memory = read_to_string("/proc/meminfo").ok()?;
    let (_, rest) = memory.split_once("MemAvailable:")?;
    Some(leading_number(rest)? * 1024.0)
}

/// Those of this process's groups and of all above them, in either version of cgroups.
fn cgroup_limits() -> Vec<f64> {
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_groups = membership
        .lines()
        .filter_map(|line| line.splitn(3, ':').nth(2));
    let mut limits = Vec::new();
    for group in own_groups.flat_map(|group| Path::new(group).ancestors()) {
        let group = group.display();
        for file in [
            format!("/sys/fs/cgroup{group}/memory.max"),
            format!("/sys/fs/cgroup/memory{group}/memory.limit_in_bytes"),
        ] {
            limits.extend(leading_number(&read_to_string(file).unwrap_or_default()));
        }
    }
    limits
}

/// The largest cache of the first processor.
pub fn cache_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let size = |index| {
            let file = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
            let size = read_to_string(file).ok()?;
            Some(size.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10)
        };
        (0..8).filter_map(size).max().unwrap_or(ASSUMED_CACHE)
    });
    *BYTES
}

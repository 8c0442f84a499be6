//! What a job used of the host.

use super::tree;
use perf_event::{Builder, Counter, events::Hardware};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    pub user_ns: u64,
    pub system_ns: u64,
    pub max_rss_bytes: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub context_switches: u64,
    /// The most seen at once. Sampled, so a very short job may have none.
    pub threads: Option<u64>,
    /// User-space hardware events, as far as the kernel allows them.
    pub counters: BTreeMap<String, u64>,
}

impl Usage {
    pub(super) fn add(&mut self, used: &libc::rusage) {
        let ns =
            |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
        self.user_ns += ns(used.ru_utime);
        self.system_ns += ns(used.ru_stime);
        self.max_rss_bytes = self.max_rss_bytes.max(used.ru_maxrss as u64 * 1024);
        self.minor_faults += used.ru_minflt as u64;
        self.major_faults += used.ru_majflt as u64;
        self.context_switches += (used.ru_nvcsw + used.ru_nivcsw) as u64;
    }

    /// Whether this machine lets an ordinary job's hardware events be counted.
    pub fn can_count() -> bool {
        !Observer::start().counters.is_empty()
    }
}

pub(super) struct Observer {
    counters: Vec<(&'static str, Counter)>,
    threads: Option<u64>,
}

impl Observer {
    /// The counters stay off in the warden; the child inherits them and its `exec` turns them on.
    pub fn start() -> Self {
        let events = [
            ("cycles", Hardware::CPU_CYCLES),
            ("instructions", Hardware::INSTRUCTIONS),
            ("cache_references", Hardware::CACHE_REFERENCES),
            ("cache_misses", Hardware::CACHE_MISSES),
        ];
        let open = |(name, event)| {
            Some((
                name,
                Builder::new(event)
                    .inherit(true)
                    .enable_on_exec(true)
                    .build()
                    .ok()?,
            ))
        };
        Self {
            counters: events.into_iter().filter_map(open).collect(),
            threads: None,
        }
    }

    pub fn sample(&mut self) {
        let threads: u64 = tree::descendants()
            .iter()
            .map(|process| process.threads)
            .sum();
        self.threads = self.threads.max((threads > 0).then_some(threads));
    }

    pub fn finish(self, usage: &mut Usage) {
        usage.threads = self.threads;
        for (name, mut counter) in self.counters {
            // Some virtual machines open a counter that never counts.
            usage.counters.extend(
                counter
                    .read()
                    .ok()
                    .filter(|&count| count > 0)
                    .map(|count| (name.to_owned(), count)),
            );
        }
    }
}

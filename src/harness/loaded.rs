//! The shared libraries that this process has loaded.

use std::collections::BTreeSet;
use std::path::PathBuf;

pub fn libraries() -> BTreeSet<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    code.filter_map(|line| Some(line[line.find('/')?..].into()))
        .collect()
}

//! How a report says in what mode its times were taken.

use indexmap::{IndexMap, IndexSet};
use model::record::Row;
use model::timing::Mode;

fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::Cold => "operands not in cache",
        Mode::Warm => "one set of operands, in cache if they fit",
        Mode::Sustained => "operands not in cache, once the clock has settled under the load",
        Mode::Queued => "launch after launch, with the host's cost",
    }
}

/// Each mode among the timed rows, with its clients. Clients outside the harness have no mode.
fn clients_by_mode<'a>(
    rows: impl Iterator<Item = &'a Row>,
) -> IndexMap<Option<Mode>, IndexSet<&'a str>> {
    let mut modes: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for row in rows.filter(|row| !row.measurement.processes.is_empty()) {
        modes
            .entry(row.measurement.timing.mode)
            .or_default()
            .insert(row.client());
    }
    modes
}

pub(super) fn has_several_modes<'a>(rows: impl Iterator<Item = &'a Row>) -> bool {
    clients_by_mode(rows).len() > 1
}

/// Nothing where no row has a mode.
pub(super) fn describe<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<String> {
    let modes = clients_by_mode(rows);
    let only = *modes.keys().flatten().next()?;
    if modes.len() == 1 {
        return Some(format!("{only} ({})", meaning(only)));
    }
    let parts = modes.into_iter().map(|(mode, clients)| {
        let clients = Vec::from_iter(clients).join(", ");
        match mode {
            Some(mode) => format!("{mode} for {clients}"),
            None => format!("its own way for {clients}"),
        }
    });
    Some(Vec::from_iter(parts).join("; "))
}

//! ncu's CSV. The raw page has a column for each metric; the details page and the summaries have a row for each.

use super::names::{Counter, MODEL};
use super::{Heading, Report};
use crate::raw::table::{Row, Table};
use indexmap::IndexSet;
use model::error::{Mistake, Result};
use std::path::Path;

const KERNEL: [&str; 2] = ["Kernel Name", "Function Name"];

struct Columns {
    /// A summary has none.
    id: Option<usize>,
    process: Option<usize>,
    kernel: Option<usize>,
    grid: Option<usize>,
    block: Option<usize>,
    capability: Option<usize>,
    invocations: Option<usize>,
}

pub fn is_report(table: &Table) -> bool {
    table.column(&KERNEL).is_some()
}

pub fn is_raw_page(table: &Table) -> bool {
    table.column(&["Metric Name"]).is_none()
}

pub fn read(path: &Path, report: &mut Report) -> Result<()> {
    let table = Table::open(path)?;
    let columns = Columns {
        id: table.column(&["ID"]),
        process: table.column(&["Process ID"]),
        kernel: table.column(&KERNEL),
        grid: table.column(&["Grid Size"]),
        block: table.column(&["Block Size"]),
        capability: table.column(&["CC"]),
        invocations: table.column(&["Invocations"]),
    };
    if is_raw_page(&table) {
        read_columns(table, &columns, report)
    } else {
        read_rows(table, &columns, report)
    }
}

/// The row under the header has no id, and holds the units.
fn read_columns(mut table: Table, columns: &Columns, report: &mut Report) -> Result<()> {
    let (header, model) = (table.header.clone(), table.column(&[MODEL]));
    let counters_with = |units: Option<Row>| -> Vec<(usize, Counter)> {
        let metrics = header
            .iter()
            .enumerate()
            .filter(|(_, label)| label.contains("__"));
        let counter = |(column, label): (usize, &String)| {
            let unit = units.map_or("", |row| row.text(Some(column)));
            Some((column, Counter::named(label, unit)?))
        };
        metrics.filter_map(counter).collect()
    };
    let mut counters = counters_with(None);
    let mut ids = Ids::default();
    table.try_for_each(header.len(), |row| {
        if row.text(columns.id.or(columns.kernel)).is_empty() {
            counters = counters_with(Some(row));
            ids.begin_export();
            return Ok(());
        }
        let id = ids.of(row, columns)?;
        report.begin(id, &columns.heading(row));
        report.name_device(row.text(model));
        for (column, counter) in &counters {
            report.note(id, counter, row.text(Some(*column)), row.line)?;
        }
        Ok(())
    })
}

fn read_rows(mut table: Table, columns: &Columns, report: &mut Report) -> Result<()> {
    let (label, unit) = (
        table.column(&["Metric Name"]),
        table.column(&["Metric Unit"]),
    );
    let value = table.column(&["Metric Value", "Average"]);
    let mut ids = Ids::default();
    // The columns after the value are for ncu's advice, and most rows leave them out.
    let least_cells = value.map_or(table.header.len(), |column| column + 1);
    table.try_for_each(least_cells, |row| {
        if row.text(columns.id.or(columns.kernel)).is_empty() {
            return Ok(());
        }
        let id = ids.of(row, columns)?;
        report.begin(id, &columns.heading(row));
        if row.text(label) == MODEL {
            report.name_device(row.text(value));
        }
        match Counter::named(row.text(label), row.text(unit)) {
            Some(counter) => report.note(id, &counter, row.text(value), row.line),
            None => Ok(()),
        }
    })
}

/// Gives each launch one number. Exports that were joined into one file each count from 0, and summaries not at all.
#[derive(Default)]
struct Ids {
    /// The least number above all that have been given.
    unused: u64,
    /// What is added to the ids of the present export.
    offset: u64,
    summaries: IndexSet<[String; 4]>,
}

impl Ids {
    fn of(&mut self, row: Row, columns: &Columns) -> Result<u64, Mistake> {
        if columns.id.is_none() {
            let key = [columns.process, columns.kernel, columns.grid, columns.block];
            let (position, _) = self
                .summaries
                .insert_full(key.map(|column| row.text(column).into()));
            return Ok(position as u64);
        }
        let cell = row.text(columns.id);
        let Ok(id) = cell
            .replace([',', '.', ' '], "")
            .parse::<u32>()
            .map(u64::from)
        else {
            let flaw = format!(
                "ID is `{}`, which is no launch's number",
                model::text::clip(cell, 40)
            );
            return Err(Mistake::new(row.line, flaw));
        };
        if row.follows_header {
            self.begin_export();
        }
        self.unused = self.unused.max(self.offset + id + 1);
        Ok(self.offset + id)
    }

    fn begin_export(&mut self) {
        self.offset = self.unused;
    }
}

impl Columns {
    fn heading<'a>(&self, row: Row<'a>) -> Heading<'a> {
        Heading {
            kernel: row.text(self.kernel),
            grid: row.text(self.grid),
            block: row.text(self.block),
            capability: row.text(self.capability),
            invocations: row.text(self.invocations),
        }
    }
}

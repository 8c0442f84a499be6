//! One GEMM on several clients, side by side.

use crate::machine::Vendor;
use crate::problem::Problem;
use crate::record::Row;
use indexmap::{IndexMap, IndexSet};

pub struct Guideposts<'a> {
    /// Each client, with its device where there are several.
    pub columns: Vec<String>,
    /// The GEMMs that several clients ran come first.
    pub gemms: Vec<Guidepost<'a>>,
}

pub struct Guidepost<'a> {
    pub problem: &'a Problem,
    /// For each column, its fastest solution and that one's time.
    pub best: Vec<Option<(&'a Row, f64)>>,
}

fn client(row: &Row) -> &str {
    match (row.measurement.subject.client.as_str(), row.device().vendor) {
        ("builtin", Vendor::Cpu) => "cpu",
        ("builtin", _) => "cublas",
        (client, _) => client,
    }
}

impl<'a> Guideposts<'a> {
    /// `None` unless several clients have times.
    pub fn of(rows: impl Iterator<Item = &'a Row>) -> Option<Self> {
        let timed = |row: &'a Row| {
            Some((
                row,
                row.measurement.subject.problem.as_ref()?,
                row.measurement.trusted_time_ns()?,
            ))
        };
        let rows: Vec<_> = rows.filter_map(timed).collect();
        let columns: IndexSet<_> = rows
            .iter()
            .map(|(row, ..)| (client(row), row.device().name()))
            .collect();
        if columns.iter().all(|column| column.0 == columns[0].0) {
            return None;
        }
        let mut gemms: IndexMap<String, Guidepost> = IndexMap::new();
        for (row, problem, time) in rows {
            let gemm = gemms
                .entry(problem.shape_identity())
                .or_insert_with(|| Guidepost {
                    problem,
                    best: vec![None; columns.len()],
                });
            let best = &mut gemm.best[columns.get_index_of(&(client(row), row.device().name()))?];
            if best.is_none_or(|(_, known)| time < known) {
                *best = Some((row, time));
            }
        }
        let mut gemms: Vec<_> = gemms.into_values().collect();
        gemms.sort_by_key(|gemm| !gemm.is_matched());
        let one_device = columns.iter().all(|column| column.1 == columns[0].1);
        let title = |(client, device): &(&str, &str)| {
            if one_device {
                (*client).to_owned()
            } else {
                format!("{client} on {device}")
            }
        };
        Some(Self {
            columns: columns.iter().map(title).collect(),
            gemms,
        })
    }
}

impl Guidepost<'_> {
    pub fn is_matched(&self) -> bool {
        self.best.iter().flatten().count() > 1
    }

    /// The fastest client's time over this one; absent where there is nobody to compare with.
    pub fn share_of_best(&self, time_ns: f64) -> Option<f64> {
        self.best
            .iter()
            .flatten()
            .map(|(_, time)| time / time_ns)
            .reduce(f64::min)
            .filter(|_| self.is_matched())
    }
}

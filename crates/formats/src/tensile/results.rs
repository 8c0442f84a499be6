//! What one run of Tensile's client found. The ini says what should have run; the CSV, what did.

use super::Transcript;
use super::ini::{Ini, Size};
use super::transcript::Mishaps;
use model::record::{Failure, Measurement, Status, Subject};
use model::text;

/// How the names begin of the columns that are not a solution's.
const OWN_COLUMNS: [&str; 6] = ["GFlops", "Size", "LD", "Winner", "Total", "TilesPerCu"];

pub struct Results {
    pub(super) ini: Ini,
    pub(super) solutions: Vec<String>,
    pub(super) rows: Vec<Row>,
}

/// One size in one repeat of the sweep.
pub(super) struct Row {
    /// Which of the ini's sizes; none for the further runs that tensilelite makes of a size.
    pub size: Option<usize>,
    pub extents: Vec<u64>,
    pub flops: f64,
    /// GFLOP/s of each solution that ran and passed.
    pub rates: Vec<Option<f64>>,
}

impl Results {
    pub fn parse(ini: &str, csv: &str) -> Self {
        let ini = Ini::parse(ini);
        let mut lines = csv
            .lines()
            .map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
        let header = lines.next().unwrap_or_default();
        let lines: Vec<_> = lines.filter(|cells| cells.len() >= header.len()).collect();
        let columns = |is_wanted: fn(&str) -> bool| -> Vec<usize> {
            (0..header.len())
                .filter(|&at| is_wanted(header[at]))
                .collect()
        };
        let extent_columns = columns(|name| name.starts_with("Size"));
        let solution_columns = columns(|name| {
            !name.is_empty() && !OWN_COLUMNS.iter().any(|own| name.starts_with(own))
        });
        let flops_column = header.iter().position(|name| *name == "TotalFlops");
        // The first column, despite its name, numbers the runs; tensilelite may make several of each size.
        let run_of = |cells: &Vec<&str>| cells[0].parse::<usize>().ok();
        let runs = lines
            .iter()
            .filter_map(run_of)
            .max()
            .map_or(0, |last| last.saturating_add(1));
        let runs_each = (runs / ini.sizes.len().max(1)).max(1);
        let row = |cells: &Vec<&str>| {
            let extents: Vec<u64> = extent_columns
                .iter()
                .filter_map(|&column| cells[column].parse().ok())
                .collect();
            let positive = |column: usize| {
                let value: f64 = cells[column].parse().ok()?;
                (value.is_finite() && value > 0.0).then_some(value)
            };
            Row {
                size: size_of_run(&ini.sizes, &extents, run_of(cells).unwrap_or(0), runs_each),
                flops: flops_column.and_then(positive).unwrap_or(0.0),
                rates: solution_columns.iter().map(|&at| positive(at)).collect(),
                extents,
            }
        };
        Self {
            rows: lines.iter().map(row).collect(),
            solutions: solution_columns
                .iter()
                .map(|&at| header[at].into())
                .collect(),
            ini,
        }
    }

    /// One for each size of the ini. `earlier` fixes each size's winner, so that all processes time one kernel.
    pub fn measurements(
        &self,
        item: &Subject,
        transcript: Transcript,
        earlier: &[Measurement],
    ) -> Result<Vec<Measurement>, Failure> {
        if self.ini.sizes.is_empty() {
            let message = "Tensile's client was given no size to run";
            return Err(Failure::new(Status::Failed, message));
        }
        let mut rows_of_size = vec![Vec::new(); self.ini.sizes.len()];
        for row in &self.rows {
            if let Some(size) = row.size {
                rows_of_size[size].push(row);
            }
        }
        let measure = |(index, size): (usize, &Size)| {
            let subject = self.subject(item, size);
            let winner = earlier.get(index).and_then(|first| first.kernels.first());
            let mut measurement = self
                .best(&subject, &rows_of_size[index], winner)
                .unwrap_or_else(|failure| Measurement::failed(subject, &failure));
            note_mishaps(
                &mut measurement,
                transcript.mishaps(&size.extents, &self.solutions),
            );
            measurement
        };
        Ok(self.ini.sizes.iter().enumerate().map(measure).collect())
    }

    fn subject(&self, item: &Subject, size: &Size) -> Subject {
        let mut subject = item.clone();
        subject.problem = self.ini.problem(size);
        let label = match &subject.problem {
            Some(problem) => problem.label(),
            None => {
                let extents: Vec<_> = size.extents.iter().map(u64::to_string).collect();
                subject.fields.insert("sizes".into(), extents.join(","));
                extents.join("x")
            }
        };
        subject.name = format!("{}_{label}", item.name);
        subject
    }

    /// Tensile's own Winner columns can name a solution that failed, so the winner comes from the cells.
    fn best(
        &self,
        subject: &Subject,
        rows: &[&Row],
        winner: Option<&String>,
    ) -> Result<Measurement, Failure> {
        if rows.is_empty() {
            let message = "Tensile's client stopped before it reached this size";
            return Err(Failure::new(Status::Failed, message));
        }
        let times = |solution: usize| -> Option<Vec<f64>> {
            rows.iter()
                .map(|row| Some(row.flops / row.rates[solution]?))
                .collect()
        };
        let total = |times: &[f64]| times.iter().sum::<f64>();
        let (name, times) = (self.solutions.iter().enumerate())
            .filter(|(_, name)| winner.is_none_or(|winner| winner == *name))
            .filter_map(|(solution, name)| Some((name, times(solution)?)))
            .min_by(|(_, one), (_, other)| total(one).total_cmp(&total(other)))
            .ok_or_else(|| {
                Failure::new(Status::Invalid, "no solution ran and passed for this size")
            })?;
        Ok(Measurement {
            kernels: vec![name.clone()],
            checked: self.ini.is_on("num-elements-to-validate"),
            ..Measurement::timed(subject.clone(), self.ini.timing(), &times)?
        })
    }
}

/// Which size a run is the first of. Its number tells apart sizes that are listed twice.
fn size_of_run(sizes: &[Size], extents: &[u64], run: usize, runs_each: usize) -> Option<usize> {
    if !run.is_multiple_of(runs_each) {
        return None;
    }
    let fits = |size: &Size| size.extents.starts_with(extents);
    let numbered = run / runs_each;
    if sizes.get(numbered).is_some_and(fits) {
        return Some(numbered);
    }
    sizes.iter().position(fits)
}

/// A wrong answer spoils the size. A failed launch does not, but the winner may then not be the config's best.
fn note_mishaps(measurement: &mut Measurement, mishaps: Mishaps) {
    let mut notes = Vec::from_iter(measurement.error.take());
    if !mishaps.wrong_answers.is_empty() {
        measurement.status = Status::Incorrect;
        notes = vec![format!(
            "{} gave a wrong answer: {}",
            text::count(mishaps.wrong_answers.len(), "solution"),
            mishaps.wrong_answers.join(", ")
        )];
    }
    if !mishaps.failed_launches.is_empty() {
        notes.push(format!(
            "{} failed to launch: {}",
            text::count(mishaps.failed_launches.len(), "solution"),
            mishaps.failed_launches.join(", ")
        ));
    }
    if !notes.is_empty() {
        measurement.error = Some(notes.join("; "));
    }
}

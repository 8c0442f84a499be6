//! What one run of Tensile's client found. The ini says what should have run; the CSV, what did.

use crate::problem::{DataType, Fields, Problem, Transpose};
use crate::record::{Failure, Measurement, Status, Subject, Timing};
use std::ops::Range;

/// The lines of stdout that the CSV does not make up for: wrong answers, and a client that failed.
pub const NOTABLE_LINES: &str =
    r"^\d+, ?\d+/\d+,.*?, ?FAILED\b|Benchmark Process exited with code -?\d+";
const OWN_COLUMNS: [&str; 6] = ["GFlops", "Size", "LD", "Winner", "Total", "TilesPerCu"];
/// Keys of the ini that make a problem more than a plain GEMM.
const EPILOGUE: [&str; 9] = [
    "use-bias",
    "activation-type",
    "sparse",
    "grouped-gemm",
    "use-scaleAB",
    "use-scaleCD",
    "use-scaleAlphaVec",
    "use-e",
    "output-amaxD",
];

pub struct Results {
    settings: Fields,
    sizes: Vec<Size>,
    solutions: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Default)]
struct Size {
    extents: Vec<u64>,
    /// Of A, B, C and D.
    strides: [Vec<i64>; 4],
}

/// One size in one repeat of the sweep.
struct Row {
    /// Which of the ini's sizes; none for the further runs that tensilelite makes of a size.
    size: Option<usize>,
    flops: f64,
    /// GFLOP/s of each solution that ran and passed.
    rates: Vec<Option<f64>>,
}

impl Results {
    pub fn parse(ini: &str, csv: &str) -> Self {
        let (mut settings, mut sizes) = (Fields::new(), Vec::<Size>::new());
        for (key, value) in ini.lines().filter_map(|line| line.split_once('=')) {
            let operand = ["a-strides", "b-strides", "c-strides", "d-strides"]
                .iter()
                .position(|name| *name == key);
            match (key, operand, sizes.last_mut()) {
                ("problem-size", ..) => sizes.push(Size {
                    extents: numbers(value),
                    ..Size::default()
                }),
                (_, Some(operand), Some(size)) => size.strides[operand] = numbers(value),
                _ => drop(settings.insert(key.into(), value.trim().into())),
            }
        }
        let mut lines = csv
            .lines()
            .map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
        let header = lines.next().unwrap_or_default();
        let columns = |wanted: &dyn Fn(&str) -> bool| {
            (0..header.len())
                .filter(|&column| wanted(header[column]))
                .collect::<Vec<_>>()
        };
        let extent_columns = columns(&|name| name.starts_with("Size"));
        let solution_columns = columns(&|name| {
            !name.is_empty() && !OWN_COLUMNS.iter().any(|own| name.starts_with(own))
        });
        let flops_column = header.iter().position(|name| *name == "TotalFlops");
        let lines: Vec<_> = lines.filter(|cells| cells.len() >= header.len()).collect();
        // The first column, despite its name, numbers the runs; tensilelite may make several of each size.
        let runs = lines
            .iter()
            .filter_map(|cells| cells[0].parse::<usize>().ok())
            .max()
            .map_or(0, |last| last.saturating_add(1));
        let runs_each = (runs / sizes.len().max(1)).max(1);
        let row = |cells: &Vec<&str>| {
            let extents: Vec<u64> = extent_columns
                .iter()
                .filter_map(|&column| cells[column].parse().ok())
                .collect();
            let run = cells[0].parse::<usize>().ok();
            let fits = |size: &usize| {
                sizes
                    .get(*size)
                    .is_some_and(|size| size.extents.starts_with(&extents))
            };
            let positive = |column: usize| {
                cells[column]
                    .parse()
                    .ok()
                    .filter(|value: &f64| value.is_finite() && *value > 0.0)
            };
            Row {
                size: run
                    .map(|run| run / runs_each)
                    .filter(fits)
                    .or_else(|| (0..sizes.len()).find(fits))
                    .filter(|_| run.unwrap_or(0) % runs_each == 0),
                flops: flops_column.and_then(positive).unwrap_or(0.0),
                rates: solution_columns
                    .iter()
                    .map(|&column| positive(column))
                    .collect(),
            }
        };
        let rows = lines.iter().map(row).collect();
        Self {
            settings,
            solutions: solution_columns
                .iter()
                .map(|&column| header[column].to_owned())
                .collect(),
            sizes,
            rows,
        }
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    fn is_on(&self, key: &str) -> bool {
        self.setting(key).is_some_and(|value| {
            !["", "0", "false", "none"].contains(&value.to_lowercase().as_str())
        })
    }

    /// One for each size of the ini. `earlier` fixes each size's winner, so that all processes time one kernel.
    pub fn measurements(
        &self,
        item: &Subject,
        notable: &str,
        earlier: &[Measurement],
    ) -> Result<Vec<Measurement>, Failure> {
        if self.sizes.is_empty() {
            return Err(Failure::new(
                Status::Failed,
                "Tensile's client was given no size to run",
            ));
        }
        let mut rows_of_size = vec![Vec::new(); self.sizes.len()];
        self.rows
            .iter()
            .filter_map(|row| Some((row.size?, row)))
            .for_each(|(size, row)| rows_of_size[size].push(row));
        let measure = |(index, size): (usize, &Size)| {
            let problem = self.problem(size);
            let extents = size.extents.iter().map(u64::to_string).collect::<Vec<_>>();
            let mut fields = item.fields.clone();
            fields.extend(
                problem
                    .is_none()
                    .then(|| ("sizes".into(), extents.join(","))),
            );
            let name = format!(
                "{}_{}",
                item.name,
                problem
                    .as_ref()
                    .map_or_else(|| extents.join("x"), Problem::label)
            );
            let subject = Subject {
                name,
                problem,
                fields,
                ..item.clone()
            };
            let winner = earlier
                .get(index)
                .and_then(|measurement| measurement.kernels.first());
            let mut measurement = self
                .best(&subject, &rows_of_size[index], winner)
                .unwrap_or_else(|failure| Measurement::failed(subject, &failure));
            let wrong = self.wrong_solutions(notable, &format!("({})", extents.join(",")));
            if !wrong.is_empty() {
                measurement.status = Status::Incorrect;
                measurement.error = Some(format!(
                    "{} gave a wrong answer: {}",
                    crate::text::count(wrong.len(), "solution"),
                    wrong.join(", ")
                ));
            }
            measurement
        };
        Ok(self.sizes.iter().enumerate().map(measure).collect())
    }

    fn wrong_solutions(&self, notable: &str, extents: &str) -> Vec<&str> {
        let lines: Vec<String> = notable
            .lines()
            .map(|line| line.replace(' ', ""))
            .filter(|line| line.contains(extents))
            .collect();
        let is_wrong = |solution: &&str| {
            lines
                .iter()
                .any(|line| line.contains(&format!(",{solution},")))
        };
        self.solutions
            .iter()
            .map(String::as_str)
            .filter(is_wrong)
            .collect()
    }

    /// Tensile's own Winner columns can name a solution that failed, so the winner comes from the cells.
    fn best(
        &self,
        subject: &Subject,
        rows: &[&Row],
        winner: Option<&String>,
    ) -> Result<Measurement, Failure> {
        if rows.is_empty() {
            return Err(Failure::new(
                Status::Failed,
                "Tensile's client stopped before it reached this size",
            ));
        }
        let times = |solution: usize| {
            rows.iter()
                .map(|row| Some(row.flops / row.rates[solution]?))
                .collect::<Option<Vec<f64>>>()
        };
        let candidates = (0..self.solutions.len())
            .filter(|&solution| winner.is_none_or(|name| *name == self.solutions[solution]));
        let fastest = candidates
            .filter_map(|solution| Some((solution, times(solution)?)))
            .min_by(|a, b| a.1.iter().sum::<f64>().total_cmp(&b.1.iter().sum()));
        let (solution, times) = fastest.ok_or_else(|| {
            Failure::new(Status::Invalid, "no solution ran and passed for this size")
        })?;
        let timing = Timing::new(
            if self.is_on("use-gpu-timer") {
                "gpu_events"
            } else {
                "host_clock"
            },
            self.setting("init-a"),
        );
        let checked = self.is_on("num-elements-to-validate");
        Ok(Measurement {
            kernels: vec![self.solutions[solution].clone()],
            checked,
            ..Measurement::timed(subject.clone(), timing, &times)?
        })
    }

    /// `None` unless the indices are exactly those of a GEMM.
    fn problem(&self, size: &Size) -> Option<Problem> {
        let parts: Vec<_> = self.setting("problem-identifier")?.split('_').collect();
        let ["Contraction", _, a, b, c, _] = parts[..] else {
            return None;
        };
        let (plain, turned, mut problem) = match (c, &size.extents[..]) {
            ("Cijk", &[m, n, batch, k, ..]) => (
                ["Ailk", "Bljk"],
                ["Alik", "Bjlk"],
                Problem {
                    batch,
                    ..Problem::new(m, n, k)
                },
            ),
            ("Cij", &[m, n, k, ..]) => (["Aik", "Bkj"], ["Aki", "Bjk"], Problem::new(m, n, k)),
            _ => return None,
        };
        for (side, operand, transpose) in
            [(0, a, &mut problem.trans_a), (1, b, &mut problem.trans_b)]
        {
            let indices = operand.trim_end_matches('C');
            *transpose = Transpose::when(
                [plain[side], turned[side]]
                    .iter()
                    .position(|layout| *layout == indices)?
                    == 1,
            );
            problem.variant.extend(
                (indices != operand)
                    .then(|| (format!("conjugate_{}", &operand[..1]), "true".into())),
            );
        }
        let kind = |key: &str| self.setting(key).map(DataType::named);
        (
            problem.type_a,
            problem.type_b,
            problem.type_c,
            problem.type_d,
        ) = (
            kind("a-type")?,
            kind("b-type")?,
            kind("c-type")?,
            kind("d-type")?,
        );
        problem.type_acc = match kind("compute-type").or(kind("alpha-type"))? {
            DataType::Half | DataType::Bf16 if self.is_on("high-precision-accumulate") => {
                DataType::Float
            }
            given => given,
        };
        if problem.type_a == DataType::Float && kind("f32-xdl-math-op") == Some(DataType::Tf32) {
            (problem.type_a, problem.type_b) = (DataType::Tf32, DataType::Tf32);
        }
        (problem.alpha, problem.beta) = (None, None);
        problem.set_leading_dimensions(
            size.strides
                .each_ref()
                .map(|strides| strides.get(1).map_or(0, |&stride| stride.max(0) as u64)),
        );
        if size
            .strides
            .iter()
            .any(|strides| strides.first() > Some(&1) || strides.get(2) >= Some(&0))
        {
            problem
                .variant
                .insert("strides".into(), format!("{:?}", size.strides));
        }
        problem.variant.extend(
            EPILOGUE
                .into_iter()
                .filter(|key| self.is_on(key))
                .map(|key| (key.to_owned(), self.settings[key].to_lowercase())),
        );
        Some(problem)
    }

    /// For each size: the stretch of `kernels` that is its winner's, and the stretch that is the size's.
    ///
    /// The client launches each solution that fits equally often, sizes outermost; so counting the main
    /// kernels places every dispatch.
    pub fn stretches(
        &self,
        kernels: &[&str],
        winners: &[Measurement],
    ) -> Result<Vec<Option<[Range<usize>; 2]>>, String> {
        let merged = self.is_on("csv-merge-same-problems");
        let repeats = self
            .setting("num-benchmarks")
            .and_then(|count| count.parse().ok())
            .filter(|_| merged)
            .unwrap_or(1_usize);
        let sweep = self.rows.iter().flat_map(|row| {
            (0..row.rates.len())
                .filter(|&solution| row.rates[solution].is_some())
                .map(|solution| (row.size, solution))
        });
        let turns: Vec<_> = sweep.collect();
        // With one solution on one size, there is nothing to tell apart.
        if turns.len() == 1 && winners.len() == 1 {
            return Ok(vec![Some([0..kernels.len(), 0..kernels.len()])]);
        }
        let is_main = |name: &str| {
            name.contains("_MT") || self.solutions.iter().any(|solution| solution == name)
        };
        let mains: Vec<usize> = (0..kernels.len())
            .filter(|&position| is_main(kernels[position]))
            .collect();
        let expected = turns.len().saturating_mul(repeats);
        if mains.is_empty() || !mains.len().is_multiple_of(expected) {
            return Err(format!(
                "{} GEMM dispatches cannot be tied to {expected} runs of a solution on a size",
                mains.len()
            ));
        }
        let each = mains.len() / expected;
        // A turn ends after its last main kernel and the reductions that follow it.
        let end = |turn: usize| {
            let after = mains[(turn + 1) * each - 1] + 1;
            after
                + kernels[after..]
                    .iter()
                    .take_while(|name| name.contains("Post"))
                    .count()
        };
        let span = |first: usize, last: usize| first.checked_sub(1).map_or(0, end)..end(last);
        let stretch = |(size, winner): (usize, &Measurement)| {
            let first = turns.iter().position(|turn| turn.0 == Some(size))?;
            let count = turns[first..]
                .iter()
                .take_while(|turn| turn.0 == Some(size))
                .count();
            let own = (first..first + count)
                .find(|&turn| winner.kernels.first() == Some(&self.solutions[turns[turn].1]))?;
            Some([span(own, own), span(first, first + count - 1)])
        };
        Ok(winners.iter().enumerate().map(stretch).collect())
    }
}

fn numbers<T: std::str::FromStr>(list: &str) -> Vec<T> {
    list.split(',')
        .filter_map(|number| number.trim().parse().ok())
        .collect()
}

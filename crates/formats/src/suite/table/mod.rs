//! A list of shapes: a header that names M, N and K, then one problem a row.

mod cell;
mod column;
mod rows;
mod sheet;
mod tools;

pub(super) use sheet::{Sheet, has_header, has_rows_of_numbers};

use super::MAX_ITEMS;
use super::field;
use super::sweep::{Key, Sweep};
use super::written::Written;
use column::Column;
use indexmap::{IndexMap, IndexSet};
use model::error::Mistake;
use model::problem::{DataType, Transpose};
use model::text;
use rows::Row;
use std::collections::HashSet;
use tools::{Tool, Words};

/// What any list is taken to mean where neither it nor its tool says otherwise.
const USUAL: [(&str, &str); 5] = [
    ("layout", "column"),
    ("trans_A", "N"),
    ("trans_B", "N"),
    ("alpha", "1"),
    ("beta", "0"),
];

struct Reader<'a> {
    sheet: &'a Sheet,
    tool: Option<&'static Tool>,
    columns: Vec<Column>,
    is_row_major_by_bias: bool,
    /// From `--set`.
    set: &'a Sweep,
    /// Each field that some row left unsaid, with the values that were taken.
    assumed: IndexMap<&'static str, IndexSet<String>>,
}

pub(super) fn read(sheet: &Sheet, set: &Sweep) -> Result<Written, Mistake> {
    let tool = tools::of(sheet);
    let mut reader = Reader {
        columns: columns(sheet, tool)?,
        is_row_major_by_bias: sheet
            .rows
            .iter()
            .any(|row| tools::has_bias_for_each_column(sheet, row)),
        sheet,
        tool,
        set,
        assumed: IndexMap::new(),
    };
    let (mut problems, mut seen) = (Vec::new(), HashSet::new());
    for row in &sheet.rows {
        for problem in reader.problems(row)? {
            let has_repeats = tool.is_some_and(|tool| tool.has_a_row_for_each_kernel);
            if !has_repeats || seen.insert(Vec::from_iter(problem.fields.clone())) {
                problems.push(problem);
            }
        }
        // One over the limit is enough for the limit to be reported.
        if problems.len() > MAX_ITEMS {
            break;
        }
    }
    Ok(Written {
        problems,
        notes: [reader.assumptions(), reader.ignored()]
            .into_iter()
            .flatten()
            .collect(),
        ..Written::default()
    })
}

fn columns(sheet: &Sheet, tool: Option<&Tool>) -> Result<Vec<Column>, Mistake> {
    let mut columns: Vec<Column> = Vec::new();
    for (title, folded) in sheet.titles.iter().zip(&sheet.folded) {
        let column = match tool {
            Some(tool) if (tool.owns)(folded) => Column::Note,
            _ => Column::of(title, sheet.header_line)?,
        };
        let is_taken = |name| {
            columns
                .iter()
                .any(|earlier| earlier.fields().contains(name))
        };
        if column.fields().iter().any(is_taken) {
            let message = format!("column `{title}` is given twice; remove one");
            return Err(Mistake::new(sheet.header_line, message));
        }
        columns.push(column);
    }
    Ok(columns)
}

/// Gives the problem a field, unless it has another value for it.
fn put(problem: &mut Sweep, name: &'static str, cell: &str) -> Result<(), Mistake> {
    let line = problem.line;
    let value = vec![field::value(
        name,
        &cell::plain_number(name, cell, line)?,
        line,
    )?];
    match problem.fields.insert(Key::Known(name), value.clone()) {
        Some(other) if other != value => Err(Mistake::new(
            line,
            format!("two columns give `{name}`, and differ; remove one"),
        )),
        _ => Ok(()),
    }
}

/// Whether the problem gives this field, by itself or through one that stands for several.
fn says(problem: &Sweep, name: &'static str) -> bool {
    let is_result = |kind: &str| DataType::known(kind).is_some_and(|kind| kind.holds_results());
    problem.first(name).is_some()
        || match name {
            "type" => says(problem, "type_A") || says(problem, "type_B"),
            "type_A" | "type_B" => problem.first("type").is_some(),
            "type_D" => {
                problem.first("type").is_some_and(is_result) || problem.first("type_C").is_some()
            }
            "scale_A" | "scale_B" => problem.first("scale").is_some(),
            _ => false,
        }
}

impl Reader<'_> {
    /// What a row says comes first, then `--set`, then its tool's conventions.
    fn problems(&mut self, row: &Row) -> Result<Vec<Sweep>, Mistake> {
        if self.is_comment(row) {
            return Ok(Vec::new());
        }
        let readings = match self.tool {
            Some(tool) => {
                (tool.read)(self.sheet, row).map_err(|cause| Mistake::new(row.line, cause))?
            }
            None => vec![Words::default()],
        };
        let mut problems = Vec::new();
        for words in readings {
            let mut problem = self.plain_cells(row)?;
            for (name, value) in &words.said {
                put(&mut problem, name, value)?;
            }
            let mut problem = problem.over(self.set);
            let usual = USUAL.map(|(name, value)| (name, value.to_owned()));
            let by_bias = self
                .is_row_major_by_bias
                .then(|| ("layout", "row".to_owned()));
            for (name, value) in words.usual.into_iter().chain(by_bias).chain(usual) {
                self.assume(&mut problem, name, &value)?;
            }
            self.assume(&mut problem, "type", "float")?;
            self.check_bias_length(&problem, row)?;
            problems.push(problem);
        }
        Ok(problems)
    }

    fn assume(
        &mut self,
        problem: &mut Sweep,
        name: &'static str,
        value: &str,
    ) -> Result<(), Mistake> {
        if says(problem, name) {
            return Ok(());
        }
        self.assumed.entry(name).or_default().insert(value.into());
        put(problem, name, value)
    }

    /// A row that starts with `#`, unless its first column is free text.
    fn is_comment(&self, row: &Row) -> bool {
        let is_text = matches!(
            self.columns.first(),
            Some(Column::Note | Column::Ignored | Column::Field("name"))
        );
        row.starts_as_comment() && (!is_text || self.tool.is_some())
    }

    /// The cells whose titles mean the same in any list.
    fn plain_cells(&self, row: &Row) -> Result<Sweep, Mistake> {
        let mut problem = Sweep {
            line: row.line,
            ..Sweep::default()
        };
        let mut set = |name, cell: &str| put(&mut problem, name, cell);
        for ((title, column), cell) in self.sheet.titles.iter().zip(&self.columns).zip(&row.cells) {
            match column {
                _ if cell.is_empty() => {}
                Column::Field("bias") if tools::bias_length(self.sheet, row).is_some() => {
                    set("bias", "true")?
                }
                Column::Field(name) => set(name, cell)?,
                Column::Fields(names) => names.iter().try_for_each(|name| set(name, cell))?,
                Column::Transposes => match cell.split_at_checked(1) {
                    Some((a, b))
                        if cell.len() == 2
                            && Transpose::named(a).and(Transpose::named(b)).is_some() =>
                    {
                        set("trans_A", a)?;
                        set("trans_B", b)?;
                    }
                    _ if field::fold(title) == "layout" => set("layout", cell)?,
                    _ => return Err(unknown_meaning(title, cell, row.line)),
                },
                Column::MustBeOff if !field::is_neutral(cell) => {
                    return Err(unknown_meaning(title, cell, row.line));
                }
                Column::MustBeOff | Column::Ignored | Column::Note => {}
            }
        }
        Ok(problem)
    }

    /// A bias has a value for each row of a column-major D, and for each column of a row-major one.
    fn check_bias_length(&self, problem: &Sweep, row: &Row) -> Result<(), Mistake> {
        let (layout, size) = match problem.first("layout") {
            Some("row") => ("row", "N"),
            _ => ("column", "M"),
        };
        match tools::bias_length(self.sheet, row) {
            Some(length) if problem.first(size) != Some(&length) => Err(Mistake::new(
                row.line,
                format!(
                    "a bias of {length} values does not fit, since under layout={layout} it has {size} of them; write true, or --set the other layout"
                ),
            )),
            _ => Ok(()),
        }
    }

    fn assumptions(&self) -> Option<String> {
        let tool = self
            .tool
            .map(|tool| format!("read as {}", tool.description));
        let describe = |(name, values): (_, &IndexSet<String>)| {
            format!("{name}={}", Vec::from_iter(values.clone()).join("/"))
        };
        let assumed = Vec::from_iter(self.assumed.iter().map(describe)).join(" ");
        let assumed = (!assumed.is_empty())
            .then(|| format!("assumed {assumed}; --set FIELD=VALUE changes each"));
        [tool, assumed]
            .into_iter()
            .flatten()
            .reduce(|tool, assumed| format!("{tool}, and {assumed}"))
    }

    fn ignored(&self) -> Option<String> {
        let columns = self.sheet.titles.iter().zip(&self.columns);
        let ignored: Vec<_> = columns
            .filter(|(_, column)| matches!(column, Column::Ignored | Column::MustBeOff))
            .map(|(title, _)| format!("`{}`", text::clip(title, 40)))
            .collect();
        (!ignored.is_empty()).then(|| format!("ignored columns: {}", ignored.join(", ")))
    }
}

fn unknown_meaning(title: &str, cell: &str, line: usize) -> Mistake {
    let (title, cell) = (text::clip(title, 60), text::clip(cell, 60));
    Mistake::new(
        line,
        format!(
            "`{title}` is `{cell}`, which may change the problem in a way that gemmprof does not know; give the column one of \
         our names (type_A, trans_A, scale, bias, batch, …), or put a `#` before its title to pass it over"
        ),
    )
}

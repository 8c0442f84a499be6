//! What a reader sees, before it is set for a terminal, as Markdown or as HTML. Only `svg` fields hold markup.

use anstyle::{AnsiColor, Style};
use model::metrics::Metrics;
use model::record::Status;
use model::text;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Warning,
    Bad,
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub title: String,
    pub headline: String,
    pub tone: Tone,
    pub facts: Vec<(&'static str, String)>,
    /// The most urgent first.
    pub sections: Vec<Section>,
}

#[derive(Debug, Clone, Default)]
pub struct Section {
    pub title: String,
    pub intro: String,
    pub columns: Vec<String>,
    pub rows: Vec<Line>,
    /// A terminal shows it last, where a long listing leaves the reader.
    pub is_urgent: bool,
    /// Its last column is prose, which HTML sets on a line below the other cells.
    pub has_remarks: bool,
    /// Shown only in HTML.
    pub svg: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Line {
    pub cells: Vec<Cell>,
    pub tone: Tone,
    /// Shown only in HTML, when the row is opened; the most useful first.
    pub details: Vec<Detail>,
}

#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub text: String,
    /// What it sorts by, if it is a number.
    pub value: Option<f64>,
    /// Stands in for the text in HTML.
    pub svg: Option<String>,
    /// Its colour on a terminal, and in HTML that of a word among numbers.
    pub tone: Tone,
}

#[derive(Debug, Clone, Default)]
pub struct Detail {
    pub label: &'static str,
    pub text: String,
    pub svg: Option<String>,
    pub setting: Setting,
    /// When it must be cut, its end is what matters.
    pub keeps_end: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Setting {
    #[default]
    Prose,
    /// A command or a log, whose spacing matters.
    Verbatim,
    /// Short lines, in as many columns as fit.
    List,
}

impl Tone {
    /// `words` with colour codes, which whoever prints them must strip unless it prints to a terminal.
    pub fn paint(self, words: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
        };
        format!("{style}{words}{style:#}")
    }
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => Self::Good,
            Status::Unsupported => Self::Warning,
            _ => Self::Bad,
        }
    }
}

impl Page {
    /// Leaves out the facts and sections that are empty.
    pub fn new(
        title: impl Into<String>,
        headline: String,
        tone: Tone,
        facts: Vec<(&'static str, Option<String>)>,
        mut sections: Vec<Section>,
    ) -> Self {
        sections.retain(|section| !section.rows.is_empty() || section.svg.is_some());
        let facts = facts
            .into_iter()
            .filter_map(|(label, fact)| Some((label, fact.filter(|fact| !fact.is_empty())?)))
            .collect();
        Self {
            title: title.into(),
            headline,
            tone,
            facts,
            sections,
        }
    }
}

impl Section {
    /// The positions of the columns that have text in some row.
    pub fn text_columns(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&column| {
                self.rows
                    .iter()
                    .any(|row| !row.cells[column].text.is_empty())
            })
            .collect()
    }

    /// Leaves out the columns that are empty in every row.
    pub fn table<S: AsRef<str>>(
        title: &str,
        columns: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Line>,
    ) -> Self {
        let mut table = Self::whole_table(title, columns, rows);
        let is_blank = |cell: &Cell| cell.text.is_empty() && cell.svg.is_none();
        for column in (0..table.columns.len()).rev() {
            if table.rows.iter().all(|row| is_blank(&row.cells[column])) {
                table.remove_column(column);
            }
        }
        table
    }

    /// Keeps its empty columns, for CSV. Text and Markdown hide them.
    pub fn whole_table<S: AsRef<str>>(
        title: &str,
        columns: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Line>,
    ) -> Self {
        Self {
            title: title.into(),
            columns: text::words(columns),
            rows: Vec::from_iter(rows),
            ..Self::default()
        }
    }

    pub fn remove_column(&mut self, column: usize) {
        self.columns.remove(column);
        for row in &mut self.rows {
            row.cells.remove(column);
        }
    }

    pub fn figure(title: &str, svg: Option<String>) -> Self {
        Self {
            title: title.into(),
            svg,
            ..Self::default()
        }
    }

    pub fn introduced(self, intro: impl Into<String>) -> Self {
        Self {
            intro: intro.into(),
            ..self
        }
    }

    /// Makes the column with this title its remarks, unless it was left out as empty.
    pub fn with_remarks(self, title: &str) -> Self {
        Self {
            has_remarks: self.columns.last().is_some_and(|last| last == title),
            ..self
        }
    }

    pub fn urgent(self) -> Self {
        Self {
            is_urgent: true,
            ..self
        }
    }

    pub fn numeric_columns(&self) -> Vec<bool> {
        (0..self.columns.len())
            .map(|column| {
                self.rows
                    .iter()
                    .any(|row| row.cells[column].value.is_some())
            })
            .collect()
    }
}

impl Line {
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        Self {
            cells: cells.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

impl Cell {
    pub fn of(text: impl AsRef<str>) -> Self {
        Self {
            text: text::one_line(text.as_ref()),
            ..Self::default()
        }
    }

    pub fn maybe(text: Option<impl AsRef<str>>) -> Self {
        text.map(Self::of).unwrap_or_default()
    }

    pub fn number(value: Option<f64>, show: impl Fn(f64) -> String) -> Self {
        Self {
            text: value.map(show).unwrap_or_default(),
            value,
            ..Self::default()
        }
    }

    pub fn status(status: Status) -> Self {
        Self::of(status.name()).toned(status.into())
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub fn calls(calls: Option<u64>) -> Self {
        Self::number(calls.map(|calls| calls as f64), |calls| calls.to_string())
    }

    /// A part of a whole, to a tenth of a percent.
    pub fn share(share: Option<f64>) -> Self {
        Self::number(share, |share| format!("{:.1}%", 100.0 * share))
    }

    pub fn count(count: usize) -> Self {
        Self::number(Some(count as f64), |count| count.to_string())
    }
}

impl Detail {
    pub fn prose(label: &'static str, text: impl Into<String>) -> Option<Self> {
        Some(Self {
            label,
            text: text.into(),
            ..Self::default()
        })
        .filter(|detail| !detail.text.is_empty())
    }

    pub fn verbatim(label: &'static str, text: impl Into<String>) -> Option<Self> {
        Some(Self {
            setting: Setting::Verbatim,
            ..Self::prose(label, text)?
        })
    }

    pub fn log(text: &str) -> Option<Self> {
        Some(Self {
            keeps_end: true,
            ..Self::verbatim("Log", text)?
        })
    }

    pub fn metrics(label: &'static str, metrics: &Metrics) -> Option<Self> {
        let lines: Vec<_> = metrics
            .shown()
            .map(|(label, value)| format!("{label}: {value}"))
            .collect();
        Some(Self {
            setting: Setting::List,
            ..Self::prose(label, lines.join("\n"))?
        })
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

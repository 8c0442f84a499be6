//! Results go to stdout, everything else to stderr. Either may be closed at any time.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use model::error::{Error, Result};
use report::compare::Comparison;
use report::{Format, Report};
use std::io::{ErrorKind, Write};

pub const ALL_FORMATS: &str = "table json md html csv junit";

pub fn format_named(name: &str) -> Format {
    match name.to_lowercase().as_str() {
        "json" => Format::Json,
        "md" => Format::Markdown,
        "html" => Format::Html,
        "csv" => Format::Csv,
        "junit" => Format::Junit,
        _ => Format::Table,
    }
}

/// Also takes `console`, which is rrperf's word for `table`.
pub fn format_names(names: &'static str) -> PossibleValuesParser {
    let with_alias = |name| match name {
        "table" => PossibleValue::new(name).alias("console"),
        _ => PossibleValue::new(name),
    };
    PossibleValuesParser::new(names.split(' ').map(with_alias))
}

pub fn formats(names: &'static str) -> impl TypedValueParser<Value = Format> {
    format_names(names).map(|name| format_named(&name))
}

/// A percentage, with or without its sign, as a fraction.
pub fn percentage(written: &str) -> Result<f64, String> {
    let percent = written
        .trim_end_matches('%')
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|percent| (0.0..100.0).contains(percent));
    percent
        .map(|percent| percent / 100.0)
        .ok_or_else(|| "give a percentage from 0 to below 100, such as 2 or 2%".into())
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    print_to(std::io::stdout().lock(), text.as_ref())
}

fn print_to(mut stdout: impl Write, text: &[u8]) -> Result<()> {
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::cannot_write("stdout".as_ref(), cause))
        }
        _ => Ok(()),
    }
}

pub fn show(report: &dyn Report, format: Format) -> Result<()> {
    let text = report::render(report, format);
    match format {
        Format::Table => print_to(anstream::stdout().lock(), text.as_bytes()),
        _ => print(text),
    }
}

/// A table of checks has no place for the totals, so those go to stderr.
pub fn show_comparison(comparison: &Comparison, format: Format) -> Result<()> {
    if matches!(format, Format::Csv | Format::Junit) {
        say(&comparison.headline().text);
    }
    show(comparison, format)
}

/// Keeps the colours of `line` only on a terminal.
pub fn say(line: &str) {
    // In one write, so that the lines of shards that share a log do not mix.
    let choice = anstream::AutoStream::choice(&std::io::stderr());
    let mut text = anstream::AutoStream::new(Vec::new(), choice);
    let _ = writeln!(text, "{line}").and_then(|()| std::io::stderr().write_all(&text.into_inner()));
}

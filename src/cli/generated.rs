//! The pages of the manual that are made from the code. `UPDATE_EXPECT=1 cargo test --lib generated` writes them anew.

use clap::{Arg, Command};
use expect_test::expect_file;
use indexmap::{IndexMap, IndexSet};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");
const OPENING: &str = "# Commands

Every command and flag, as `gemmprof COMMAND --help` gives them. A flag may be written with `_` or `-`. This page is generated
from the code: [how](architecture.md#changing-it).
";

#[test]
fn the_command_reference_is_current() {
    expect_file![format!("{DOCS}/commands.md")].assert_eq(&reference());
}

#[test]
fn the_suite_schema_is_current() {
    let schema = report::json(&formats::suite::schema());
    expect_file![format!("{DOCS}/suite.schema.json")].assert_eq(&schema);
}

/// The flags under one heading of the help, which several commands share.
#[derive(Default)]
struct Shared {
    commands: Vec<String>,
    rows: Vec<String>,
}

fn reference() -> String {
    let mut top = super::command().disable_help_subcommand(true);
    top.build();
    let commands: Vec<_> = top
        .get_subcommands()
        .filter(|own| !own.is_hide_set())
        .collect();
    let shared = shared_flags(&commands);
    let mut page = OPENING.to_owned();
    for command in commands {
        page += &section(command, &shared);
    }
    for (heading, Shared { commands, rows }) in shared {
        page += &format!("\n## {heading}\n\nFor {}.\n", commands.join(", "));
        page += &table(&rows);
    }
    page
}

fn shared_flags(commands: &[&Command]) -> IndexMap<String, Shared> {
    let mut shared: IndexMap<String, Shared> = IndexMap::new();
    for command in commands {
        for heading in headings(command) {
            let own = flags(command).filter(|arg| arg.get_help_heading() == Some(heading));
            let own: Vec<_> = own.map(row).collect();
            let group = shared.entry(heading.into()).or_insert(Shared {
                rows: own.clone(),
                ..Shared::default()
            });
            group.rows.retain(|row| own.contains(row));
            group.commands.push(format!("`{}`", command.get_name()));
        }
    }
    shared
}

fn section(command: &Command, shared: &IndexMap<String, Shared>) -> String {
    let about = command.get_about().unwrap_or_default();
    let mut text = format!("\n## `{}`\n\n{about}.\n", command.get_name());
    let examples = command.get_after_help().unwrap_or_default().to_string();
    let examples: Vec<_> = examples.lines().skip(1).map(str::trim).collect();
    if !examples.is_empty() {
        text += &format!("\n```bash\n{}\n```\n", examples.join("\n"));
    }
    let is_shared = |arg: &&Arg| {
        let heading = arg.get_help_heading();
        heading.is_some_and(|heading| shared[heading].rows.contains(&row(arg)))
    };
    text += &table(&Vec::from_iter(
        flags(command).filter(|arg| !is_shared(arg)).map(row),
    ));
    let link =
        |heading: &str| format!("[{heading}](#{})", heading.to_lowercase().replace(' ', "-"));
    let links: Vec<_> = headings(command).into_iter().map(link).collect();
    if !links.is_empty() {
        text += &format!("\nIt also takes the flags under {}.\n", links.join(", "));
    }
    text
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    let all = command.get_arguments();
    all.filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
}

fn headings(command: &Command) -> IndexSet<&str> {
    flags(command).filter_map(Arg::get_help_heading).collect()
}

fn table(rows: &[String]) -> String {
    match rows {
        [] => String::new(),
        _ => format!("\n| Argument | Meaning |\n|---|---|\n{}", rows.concat()),
    }
}

fn row(arg: &Arg) -> String {
    let mut meaning = arg.get_help().unwrap_or_default().to_string();
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values().into_iter();
        let choices = choices.filter(|choice| !choice.is_hide_set());
        let choices: Vec<_> = choices
            .map(|choice| format!("`{}`", choice.get_name()))
            .collect();
        if !choices.is_empty() {
            meaning += &format!(": {}", choices.join(", "));
        }
        if let [default] = arg.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    let short = arg.get_short().map(|letter| format!("`-{letter}`, "));
    let cells = [format!("{}`{arg}`", short.unwrap_or_default()), meaning];
    let [argument, meaning] = cells.map(|cell| cell.replace('|', "\\|"));
    format!("| {argument} | {meaning} |\n")
}

//! `ls`.

use super::exit::Exit;
use super::output::{self, formats};
use crate::batch::{Agenda, Inputs, Options, Side};
use crate::error::Result;
use crate::machine::Machine;
use crate::report::page::{Cell, Line, Page, Section, Tone};
use crate::report::{Format, Listing};
use crate::suite::{self, Filter};
use crate::tensile::{Config, Group};
use crate::{files, text};
use serde_json::{Map, Value, json};
use std::path::Path;

const SIZES_SHOWN: usize = 6;
/// In JSON; `sizes` has the full count.
const SIZES_LISTED: usize = 100_000;

/// List the suites, or what a suite or a Tensile config holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gemmprof ls
  gemmprof ls --suite transformer_decode --filter N=1 --client hipblaslt
  gemmprof ls --config tensile_configs/hgemm_squares.yaml")]
pub struct Ls {
    /// How the list is printed
    #[arg(long, default_value = "table", value_parser = formats("table json md csv"), ignore_case = true)]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Default)]
struct Found {
    sections: Vec<Section>,
    remarks: Vec<String>,
    data: Map<String, Value>,
}

impl Ls {
    pub fn run(&self) -> Result<Exit> {
        let (inputs, mut found) = (&self.inputs, Found::default());
        if !inputs.config.is_empty() {
            self.configs(&mut found)?;
        }
        if !inputs.suite.is_empty() || !inputs.command.is_empty() {
            self.items(&mut found)?;
        } else if inputs.config.is_empty() {
            self.suites(&mut found)?;
        }
        let page = Page::new(
            "gemmprof",
            found.remarks.join(" "),
            Tone::Plain,
            Vec::new(),
            found.sections,
        );
        output::show(&Listing(page, found.data.into()), self.format)?;
        Ok(Exit::Success)
    }

    fn suites(&self, found: &mut Found) -> Result<()> {
        Filter::parse(&self.inputs.filter)?;
        let setup = self
            .inputs
            .setup(&Options::default(), &Side::default(), true)?;
        let finder = self.inputs.finder(&setup)?;
        let names = finder.names()?;
        let (shipped, own) = names.split_at(suite::SHIPPED.len());
        let describe = |name: &String| json!({"name": name, "from": "gemmprof", "description": suite::description(name)});
        let shipped = shipped
            .iter()
            .filter(|name| !own.contains(name))
            .map(describe);
        let suites: Vec<Value> = shipped
            .chain(
                own.iter()
                    .map(|name| json!({"name": name, "from": "checkout", "description": null})),
            )
            .collect();
        let line = |suite: &Value| {
            Line::new(["name", "from", "description"].map(|key| Cell::maybe(suite[key].as_str())))
        };
        found.sections.push(Section::table(
            "",
            ["suite", "from", "description"],
            suites.iter().map(line),
        ));
        found
            .remarks
            .push("`gemmprof ls --suite NAME` lists a suite's problems.".into());
        found.data.insert("suites".into(), suites.into());
        Ok(())
    }

    fn items(&self, found: &mut Found) -> Result<()> {
        let inputs = Inputs {
            config: Vec::new(),
            ..self.inputs.clone()
        };
        let setup = inputs.setup(&Options::default(), &Side::default(), true)?;
        let topics = Agenda::gather(&inputs, &setup, &Machine::default(), None)?.topics;
        let (mut lines, mut items) = (Vec::new(), Vec::new());
        for (position, topic) in topics.iter().enumerate() {
            let (subject, argv) = (&topic.item.subject, topic.listed_argv(position));
            if self.format == Format::Json {
                items.push(json!({
                    "name": subject.name, "client": subject.client, "problem": subject.problem, "fields": subject.fields,
                    "argv": argv.as_deref().unwrap_or_default(), "env": topic.item.env, "calls": topic.item.calls,
                    "refusal": argv.as_ref().err(),
                }));
            } else {
                let calls = Cell::number(topic.item.calls.map(|calls| calls as f64), |calls| {
                    calls.to_string()
                });
                lines.push(Line::new([
                    Cell::of(&subject.name),
                    Cell::of(&subject.client),
                    calls,
                    Cell::of(argv.map_or_else(|reason| format!("({reason})"), text::shell_join)),
                ]));
            }
        }
        found.sections.push(Section::table(
            "",
            ["name", "client", "calls", "command"],
            lines,
        ));
        found
            .remarks
            .push(format!("{}.", text::count(topics.len(), "item")));
        found.data.insert("items".into(), items.into());
        Ok(())
    }

    fn configs(&self, found: &mut Found) -> Result<()> {
        let (mut scripts, mut groups) = (0, Vec::new());
        for path in &self.inputs.config {
            let config = Config::read(path, self.inputs.sizes.as_deref(), self.inputs.flavour())?
                .map_err(|objection| objection.mistake.in_file(path))?;
            let columns = [
                "group",
                "operation",
                "types",
                "transposes",
                "sizes",
                "fork permutations",
                "first sizes",
            ];
            found.sections.push(Section::table(
                &files::word(path),
                columns,
                config.groups.iter().map(group_line),
            ));
            groups.extend(config.groups.iter().map(|group| group_json(path, group)));
            scripts += config.scripts().len();
            found
                .remarks
                .extend((config.scripts().len() < config.groups.len()).then(|| {
                    "Groups of one name share a directory, and the last overwrites the others."
                        .into()
                }));
            found.remarks.extend(
                (config.alternate_format && config.groups.is_empty())
                    .then(|| "It is in the alternate format; add --sizes FILE.".into()),
            );
        }
        found.remarks.insert(
            0,
            format!("{} to expect.", text::count(scripts, "run.sh file")),
        );
        found.data.extend([
            ("run_scripts".into(), scripts.into()),
            ("groups".into(), groups.into()),
        ]);
        Ok(())
    }
}

fn group_line(group: &Group) -> Line {
    let kind = &group.problem_type;
    let transposes: String = [kind.transpose_a, kind.transpose_b]
        .iter()
        .flatten()
        .map(|&turned| if turned { 'T' } else { 'N' })
        .collect();
    let more = (group.sizes.len() > SIZES_SHOWN).then(|| "…".to_owned());
    let sizes: Vec<_> = group
        .sizes
        .iter()
        .take(SIZES_SHOWN)
        .map(|size| {
            format!(
                "{:?}",
                &size[..size.len().min(kind.indices.unwrap_or(usize::MAX))]
            )
        })
        .chain(more)
        .collect();
    Line::new([
        Cell::of(&group.dir),
        Cell::of(&kind.operation),
        Cell::of([kind.data_type, kind.dest_type, kind.compute_type].join(" ")),
        Cell::of(transposes),
        Cell::count(group.sizes.len()),
        Cell::count(group.fork_permutations as usize),
        Cell::of(sizes.join(" ")),
    ])
}

fn group_json(path: &Path, group: &Group) -> Value {
    json!({
        "config": files::word(path), "dir": group.dir, "problem_type": group.problem_type, "sizes": group.sizes.len(),
        "fork_permutations": group.fork_permutations, "custom_kernels": group.custom_kernels,
        "size_list": group.sizes[..group.sizes.len().min(SIZES_LISTED)],
    })
}

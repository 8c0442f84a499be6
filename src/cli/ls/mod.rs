//! `ls`.

mod configs;
mod items;

use super::exit::Exit;
use super::output;
use crate::plan::{Inputs, ItemList, Options, SideSettings};
use crate::shipped;
use formats::suite::{self, Filter};
use model::error::{Error, Result};
use report::page::{Cell, Line, Page, Section, Tone};
use report::{Format, Listing};
use serde_json::{Map, Value, json};
use system::machine::Machine;

/// List the suites, or what a suite or a Tensile config holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gemmprof ls
  gemmprof ls --suite transformer_decode --filter N=1 --client hipblaslt
  gemmprof ls --suite model.pt.trace.json.gz --format yaml > model.yaml
  gemmprof ls --config tensile_configs/hgemm_squares.yaml")]
pub struct Ls {
    /// How the list is printed; `yaml` writes a suite's problems as a suite to keep
    #[arg(long, default_value = "table", value_parser = output::format_names("table json md csv yaml"), ignore_case = true)]
    format: String,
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
        if self.format.eq_ignore_ascii_case("yaml") {
            return self.write_suite().map(|()| Exit::Success);
        }
        let format = output::format_named(&self.format);
        let (inputs, mut found) = (&self.inputs, Found::default());
        if !inputs.config.is_empty() {
            configs::list(inputs, &mut found)?;
        }
        if !inputs.suite.is_empty() || !inputs.command.is_empty() {
            let list = self.list()?;
            if format == Format::Json {
                items::as_data(&list, &mut found);
            } else {
                items::as_table(&list, &mut found);
            }
            // A CSV holds only the table.
            if format == Format::Csv {
                list.notes.iter().for_each(|note| output::say(note));
            }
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
        output::show(&Listing(page, found.data.into()), format)?;
        Ok(Exit::Success)
    }

    fn suites(&self, found: &mut Found) -> Result<()> {
        Filter::parse(&self.inputs.filter)?;
        let setup = self
            .inputs
            .setup(&Options::default(), &SideSettings::default(), true)?;
        let finder = self.inputs.finder(&setup)?;
        let names = finder.names()?;
        let (shipped, own) = names.split_at(shipped::SHIPPED.len());
        let describe = |name: &String| json!({"name": name, "from": "gemmprof", "description": shipped::description(name)});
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
        found.sections.push(Section::whole_table(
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

    /// The items of the suites and the command; a config is listed by its groups instead.
    fn list(&self) -> Result<ItemList> {
        let inputs = Inputs {
            config: Vec::new(),
            ..self.inputs.clone()
        };
        let setup = inputs.setup(&Options::default(), &SideSettings::default(), true)?;
        ItemList::gather(&inputs, &setup, &Machine::default(), None)
    }

    fn write_suite(&self) -> Result<()> {
        if self.inputs.suite.is_empty() || !self.inputs.config.is_empty() {
            return Err(Error::input(
                "--format yaml writes the problems of a --suite; give one, and no --config",
            ));
        }
        let list = self.list()?;
        list.notes.iter().for_each(|note| output::say(note));
        let items = list.items.iter().map(|admitted| &admitted.item);
        output::print(suite::to_yaml(&list.name, items)?)
    }
}

//! From `--suite` and `--config` to items.

mod document;
mod field;
mod filter;
pub mod hipblaslt_log;
mod item;
mod schema;
mod sweep;
mod table;

pub use filter::Filter;
pub use item::{HipSource, Item, Recipe, TimePattern, identify};
pub use schema::schema;

use crate::error::{Error, Mistake, Result};
use crate::problem::Fields;
use crate::process::Env;
use crate::record::Subject;
use crate::rrperf::{self, Checkout, Request};
use crate::{files, tensile, text};
use std::io::Read;
use std::path::Path;

pub const MAX_ITEMS: usize = 100_000;
/// An application logs every call, so its log may be far larger than other inputs.
const MAX_LOG_BYTES: u64 = 512 << 20;

pub const SHIPPED: [(&str, &str); 8] = [
    ("smoke", include_str!("../../suites/smoke.yaml")),
    ("squares", include_str!("../../suites/squares.yaml")),
    (
        "transformer_prefill",
        include_str!("../../suites/transformer_prefill.yaml"),
    ),
    (
        "transformer_decode",
        include_str!("../../suites/transformer_decode.yaml"),
    ),
    ("skinny", include_str!("../../suites/skinny.yaml")),
    ("split_k", include_str!("../../suites/split_k.yaml")),
    ("odd_sizes", include_str!("../../suites/odd_sizes.yaml")),
    ("transposes", include_str!("../../suites/transposes.yaml")),
];

#[derive(Default)]
pub struct Suite {
    pub name: String,
    /// The name or the absolute path that it was found by.
    pub source: String,
    pub items: Vec<Item>,
}

pub struct Finder<'a> {
    pub checkout: Option<Checkout>,
    /// Runs the problems on this client rather than on their own.
    pub client: Option<&'a str>,
    pub clients: Vec<&'static str>,
    /// For the checkout's Python.
    pub env: &'a Env,
}

impl Finder<'_> {
    /// A file, then a suite of the checkout, then a shipped suite, then a glob.
    pub fn load(&self, wanted: &str) -> Result<Suite> {
        let mut suite = self.find(wanted)?;
        if self.client.is_some() {
            item::merge_equal(&mut suite.items);
        }
        match suite.items.len() {
            0 => Err(Error::input(format!(
                "{wanted}: the suite has no problems; add one"
            ))),
            1..=MAX_ITEMS => Ok(suite),
            _ => Err(Error::input(format!(
                "{wanted}: more than the limit of {MAX_ITEMS} problems; split the suite"
            ))),
        }
    }

    fn find(&self, wanted: &str) -> Result<Suite> {
        let path = Path::new(wanted);
        if path.exists() && !path.is_dir() {
            return self.file(path);
        }
        if let Some(checkout) = self
            .checkout
            .as_ref()
            .filter(|checkout| checkout.may_define(wanted))
            && let Some(entries) = checkout.entries(wanted, self.env)?
        {
            let items = self.reassign(
                entries.into_iter().flat_map(checkout_items).collect(),
                "rocroller",
            )?;
            return Ok(Suite {
                name: wanted.into(),
                source: wanted.into(),
                items,
            });
        }
        if let Some((_, text)) = SHIPPED
            .iter()
            .find(|(name, _)| field::fold(name) == field::fold(wanted))
        {
            return self
                .parse(text, path)
                .map(|suite| Suite {
                    source: wanted.into(),
                    ..suite
                })
                .map_err(|mistake| mistake.in_file(path));
        }
        let mut whole = Suite {
            source: files::word(files::absolute(path)),
            ..Suite::default()
        };
        let mut names = Vec::new();
        for file in glob::glob(wanted)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|file| file.is_file())
        {
            let mut part = self.file(&file)?;
            names.push(part.name);
            whole.items.append(&mut part.items);
            if whole.items.len() > MAX_ITEMS {
                break;
            }
        }
        if names.is_empty() {
            let known = self.names()?;
            let cure = text::suggest(wanted, known.iter().map(String::as_str));
            return Err(Error::input(format!(
                "`{wanted}` is neither a file nor a suite; {cure} (`gemmprof ls` lists the suites)"
            )));
        }
        Ok(Suite {
            name: names.join("+"),
            ..whole
        })
    }

    /// The shipped suites, then the checkout's.
    pub fn names(&self) -> Result<Vec<String>> {
        let own = self
            .checkout
            .as_ref()
            .map(Checkout::suites)
            .transpose()?
            .unwrap_or_default();
        Ok(SHIPPED
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .chain(own)
            .collect())
    }

    fn file(&self, path: &Path) -> Result<Suite> {
        let text = files::read_text_within(
            path,
            if starts_as_log(path) {
                MAX_LOG_BYTES
            } else {
                files::MAX_INPUT_BYTES
            },
        )?;
        let source = files::word(files::absolute(path));
        if hipblaslt_log::is_log(&text) {
            let items = hipblaslt_log::read(&text).map_err(|mistake| mistake.in_file(path))?;
            return Ok(Suite {
                name: files::stem(path),
                source,
                items: self.reassign(items, "hipblaslt")?,
            });
        }
        self.parse(&text, path)
            .map(|suite| Suite { source, ..suite })
            .map_err(|mistake| mistake.in_file(path))
    }

    /// Reads YAML, or CSV if `path` says so.
    pub fn parse(&self, text: &str, path: &Path) -> Result<Suite, Mistake> {
        let is_table = path.extension().is_some_and(|extension| {
            ["csv", "tsv", "txt"]
                .iter()
                .any(|table| extension.eq_ignore_ascii_case(table))
        });
        let dir = files::absolute(path)
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default();
        let written = if is_table {
            table::read(text)?
        } else {
            document::read(text, &dir, &self.clients)?
        };
        let implied = match () {
            () if written.source.is_some() => "hip",
            () if !written.command.is_empty() => "command",
            () => "builtin",
        };
        let client = self.client.or(written.client.as_deref()).unwrap_or(implied);
        let lacking = match client {
            "command" if written.command.is_empty() => {
                "the command client needs a program; add `command: [./my_gemm, \"{M}\", \"{N}\", \"{K}\"]`"
            }
            "hip" if written.source.is_none() => {
                "the hip client needs a file to compile; add `source: my_gemm.hip`"
            }
            _ => {
                return Ok(Suite {
                    items: written.items(client)?,
                    name: written.name.unwrap_or_else(|| files::stem(path)),
                    source: String::new(),
                });
            }
        };
        Err(Mistake::new(written.command_line.max(1), lacking))
    }

    /// Under `--client`, keeps only the problems of items whose commands were formed for `own`.
    fn reassign(&self, mut items: Vec<Item>, own: &str) -> Result<Vec<Item>> {
        let Some(client) = self.client.filter(|client| *client != own) else {
            return Ok(items);
        };
        if matches!(client, "command" | "hip") {
            return Err(Error::input(format!(
                "--client {client} needs a YAML suite that names the program"
            )));
        }
        for item in items.iter_mut().filter(|item| item.subject.client == own) {
            item.subject.client = client.into();
            item.recipe = Recipe::Options(Fields::new());
            if item.subject.problem.is_some() {
                item.subject.fields.clear();
            }
        }
        Ok(items)
    }
}

/// What a shipped suite says of itself.
pub fn description(name: &str) -> Option<String> {
    let (_, text) = SHIPPED.iter().find(|(known, _)| *known == name)?;
    Some(
        crate::yaml::parse(text)
            .ok()?
            .get("description")?
            .text()?
            .to_owned(),
    )
}

fn starts_as_log(path: &Path) -> bool {
    let mut start = Vec::new();
    // Only a plain file can be read twice.
    path.is_file()
        && std::fs::File::open(path)
            .and_then(|file| file.take(1 << 20).read_to_end(&mut start))
            .is_ok()
        && hipblaslt_log::is_log(&String::from_utf8_lossy(&start))
}

fn checkout_items(entry: rrperf::Listed) -> Vec<Item> {
    match entry.argv.get(1).filter(|_| entry.kind == "TensileRun") {
        Some(config) => tensile::Selection::of_entry(Path::new(config), entry.argv.clone())
            .into_iter()
            .map(tensile_item)
            .collect(),
        None => vec![Item::new(
            Request::from_argv(&entry.argv).subject(),
            Recipe::Argv(entry.argv),
        )],
    }
}

pub fn tensile_item(selection: tensile::Selection) -> Item {
    let config = files::stem(&selection.config);
    let group = selection.group.as_ref().filter(|_| selection.named);
    let name = format!(
        "tensile_{config}{}",
        group.map(|group| format!("_{group}")).unwrap_or_default()
    );
    let fields = [("config".to_owned(), config)]
        .into_iter()
        .chain(group.map(|group| ("group".into(), group.clone())))
        .collect();
    Item::new(
        Subject {
            name,
            client: "tensile".into(),
            problem: None,
            fields,
        },
        Recipe::Tensile(selection),
    )
}

/// Keeps the items that `filter` accepts; it is an error if there are none.
pub fn select(items: &mut Vec<Item>, filter: &Filter) -> Result<()> {
    let accepts = |item: &Item| {
        filter.accepts(&item.subject, || match &item.recipe {
            Recipe::Options(options) => options.clone(),
            Recipe::Argv(argv) => Request::from_argv(argv).0,
            _ => Fields::new(),
        })
    };
    if !items.iter().any(accepts) {
        return Err(filter.nothing_in(items.iter().map(|item| &item.subject)));
    }
    items.retain(accepts);
    Ok(())
}

//! One command to measure.

use crate::problem::Fields;
use crate::process::Env;
use crate::record::{Subject, distinguish};
use crate::{tensile, text};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, Clone, Serialize)]
pub struct Item {
    #[serde(skip)]
    pub subject: Subject,
    pub recipe: Recipe,
    /// Extra words for the client.
    pub args: Vec<String>,
    pub env: Env,
    /// How often an application's log held this problem.
    #[serde(skip)]
    pub calls: Option<u64>,
    /// Equal for the same item in any suite and at any position; set by `identify`.
    #[serde(skip)]
    pub key: String,
}

/// What the client has to go on, besides the problem.
#[derive(Debug, Clone, Serialize)]
pub enum Recipe {
    /// The client forms the command from the problem and these fields.
    Options(Fields),
    /// A checkout or a log has formed it.
    Argv(Vec<String>),
    /// The user's own program. With a source, `argv` is empty: the program is compiled from it.
    Program {
        argv: Vec<String>,
        time: Option<Arc<TimePattern>>,
        source: Option<Arc<HipSource>>,
    },
    Tensile(tensile::Selection),
}

#[derive(Debug, Clone, Serialize)]
pub struct TimePattern {
    pub pattern: String,
    pub unit_ns: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct HipSource {
    pub path: PathBuf,
    #[serde(skip)]
    pub suite_dir: PathBuf,
    pub arch: Option<String>,
    pub compile_args: Vec<String>,
}

impl Item {
    pub fn new(subject: Subject, recipe: Recipe) -> Self {
        Self {
            subject,
            recipe,
            args: Vec::new(),
            env: Env::new(),
            calls: None,
            key: String::new(),
        }
    }

    /// A command of no known problem, timed by the wall clock.
    pub fn command(name: String, argv: Vec<String>) -> Self {
        let fields = [("command".into(), text::shell_join(&argv))].into();
        Self::new(
            Subject {
                name,
                client: "command".into(),
                problem: None,
                fields,
            },
            Recipe::Program {
                argv,
                time: None,
                source: None,
            },
        )
    }

    /// A field that the suite gave for the client.
    pub fn option(&self, name: &str) -> Option<&str> {
        if let Recipe::Options(options) = &self.recipe {
            options.get(name).map(String::as_str)
        } else {
            None
        }
    }

    pub fn wants_check(&self) -> bool {
        self.option("noCheck") != Some("True")
    }

    fn digest(&self) -> String {
        let Subject {
            client,
            problem,
            fields,
            ..
        } = &self.subject;
        // A formed command holds the suite position and the checkout's path, which are no part of the item.
        match &self.recipe {
            Recipe::Argv(argv) => text::digest_of(&(
                client,
                argv.iter()
                    .filter(|word| !word.starts_with("--yaml="))
                    .collect::<Vec<_>>(),
            )),
            _ => text::digest_of(&(client, problem, fields, self)),
        }
    }
}

/// Gives each item its key, and a name that no other has.
pub fn identify(items: &mut [Item]) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for item in items.iter_mut() {
        let digest = item.digest();
        let earlier = seen
            .entry(digest.clone())
            .and_modify(|count| *count += 1)
            .or_default();
        item.key = if *earlier == 0 {
            digest
        } else {
            format!("{digest}-{earlier}")
        };
    }
    distinguish(items.iter_mut().map(|item| &mut item.subject).collect());
}

/// Keeps the first of each set of equal items.
pub(super) fn merge_equal(items: &mut Vec<Item>) {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.digest()));
}

//! From a suite as written, in YAML or CSV, to its items.

use super::item::{HipSource, Item, Recipe, TimePattern};
use super::{MAX_ITEMS, field};
use crate::error::Mistake;
use crate::problem::{DataType, Fields, Problem};
use crate::process::Env;
use crate::record::Subject;
use crate::{rrperf, text};
use indexmap::IndexMap;
use std::sync::Arc;

/// All the text of all items together, so that a long `args` list cannot be multiplied without bound.
const MAX_EXPANDED_BYTES: usize = 256 << 20;
const OPERAND_TYPES: [&str; 4] = ["type_A", "type_B", "type_C", "type_D"];

/// One entry of `problems`, or the defaults.
#[derive(Clone, Default)]
pub(super) struct Sweep {
    pub line: usize,
    /// Each field's values; the first field varies slowest.
    pub fields: IndexMap<String, Vec<String>>,
    pub args: Vec<String>,
    pub env: Env,
}

#[derive(Default)]
pub(super) struct Written {
    pub name: Option<String>,
    pub client: Option<String>,
    pub command: Vec<String>,
    pub command_line: usize,
    pub time: Option<Arc<TimePattern>>,
    pub source: Option<Arc<HipSource>>,
    pub defaults: Sweep,
    pub problems: Vec<Sweep>,
}

impl Sweep {
    fn over(&self, defaults: &Self) -> Self {
        let mut merged = defaults.clone();
        if self.fields.contains_key("type") {
            merged
                .fields
                .retain(|name, _| !OPERAND_TYPES.contains(&name.as_str()));
        }
        merged
            .fields
            .retain(|name, _| !self.fields.contains_key(name));
        merged.fields.extend(self.fields.clone());
        merged.args.extend(self.args.clone());
        merged.env.extend(self.env.clone());
        Self {
            line: self.line,
            ..merged
        }
    }

    fn count(&self) -> usize {
        self.fields
            .values()
            .fold(1, |count, values| count.saturating_mul(values.len()))
    }

    fn point(&self, mut position: usize) -> Fields {
        let mut pick = |values: &Vec<String>| {
            let value = values[position % values.len()].clone();
            position /= values.len();
            value
        };
        self.fields
            .iter()
            .rev()
            .map(|(name, values)| (name.clone(), pick(values)))
            .collect()
    }

    /// Roughly the memory that one of its items takes for text.
    fn bytes(&self, command: &[String]) -> usize {
        let longest = self
            .fields
            .values()
            .filter_map(|values| values.iter().max_by_key(|value| value.len()));
        let words = || {
            command
                .iter()
                .chain(&self.args)
                .chain(self.env.keys())
                .chain(self.env.values())
        };
        let placeholders: usize = words().map(|word| word.matches('{').count()).sum();
        let filled =
            placeholders.saturating_mul(longest.clone().map(String::len).max().unwrap_or(0));
        words()
            .chain(longest)
            .map(|word| word.len() + 32)
            .sum::<usize>()
            .saturating_add(filled)
    }
}

impl Written {
    pub fn items(&self, client: &str) -> Result<Vec<Item>, Mistake> {
        let (mut count, mut bytes, mut sweeps) = (0_usize, 0_usize, Vec::new());
        for problem in &self.problems {
            let sweep = problem.over(&self.defaults);
            count = count.saturating_add(sweep.count());
            let listed: usize = sweep.fields.values().map(Vec::len).sum();
            bytes = bytes
                .saturating_add(sweep.count().saturating_mul(sweep.bytes(&self.command)))
                .saturating_add(32 * listed);
            if count > MAX_ITEMS || bytes > MAX_EXPANDED_BYTES {
                let limit = format!("{MAX_ITEMS} problems or {} MiB", MAX_EXPANDED_BYTES >> 20);
                return Err(Mistake::new(
                    sweep.line,
                    format!(
                        "the suite expands past the limit of {limit}; shorten its lists or split it"
                    ),
                ));
            }
            sweeps.push(sweep);
        }
        let points = sweeps.iter().flat_map(|sweep| {
            (0..sweep.count()).map(move |position| (sweep, sweep.point(position)))
        });
        points
            .map(|(sweep, point)| self.item(client, sweep, point))
            .collect()
    }

    fn item(&self, client: &str, sweep: &Sweep, mut options: Fields) -> Result<Item, Mistake> {
        let runs_program = matches!(client, "command" | "hip");
        let given_name = options.remove("name");
        let problem = take_problem(&mut options, runs_program, sweep.line)?;
        let mut values = options.clone();
        values.extend(problem.iter().flat_map(Problem::fields));
        values.extend(
            problem
                .iter()
                .map(|problem| ("type".into(), problem.type_a.to_string())),
        );
        values.extend(given_name.iter().map(|name| ("name".into(), name.clone())));
        let fill_all = |words: &[String], line| {
            words
                .iter()
                .map(|word| fill(word, &values, line))
                .collect::<Result<Vec<_>, _>>()
        };
        let args = fill_all(&sweep.args, sweep.line)?;
        let env = sweep
            .env
            .iter()
            .map(|(name, value)| Ok((name.clone(), fill(value, &values, sweep.line)?)))
            .collect::<Result<Env, _>>()?;
        let given_name = given_name
            .map(|name| fill(&name, &values, sweep.line))
            .transpose()?;

        // Each client is identified by the fields that it acts on; rocRoller's by its whole command, later.
        let acts_on = |name: &String| match client {
            "builtin" => name == "threads",
            "rocroller" => name != "threads",
            _ => runs_program,
        };
        options.retain(|name, _| acts_on(name) || rrperf::is_setting(name));
        let solution = options.iter().filter(|(name, _)| !rrperf::is_setting(name));
        let mut fields: Fields = solution
            .map(|(name, value)| (name.clone(), rrperf::canonical(value)))
            .collect();
        fields.extend(given_name.iter().map(|name| ("name".into(), name.clone())));
        fields.extend((!args.is_empty()).then(|| ("args".into(), text::shell_join(&args))));
        fields.extend(
            env.iter()
                .map(|(name, value)| (format!("env.{name}"), value.clone())),
        );
        let recipe = if runs_program {
            let argv = if client == "hip" {
                Vec::new()
            } else {
                fill_all(&self.command, self.command_line)?
            };
            let source = self.source.clone().filter(|_| client == "hip");
            let program = source.as_ref().map_or_else(
                || text::shell_join(&argv),
                |source| crate::files::word(&source.path),
            );
            fields.insert("command".into(), program);
            Recipe::Program {
                argv,
                time: self.time.clone(),
                source,
            }
        } else {
            Recipe::Options(options)
        };
        let name = given_name
            .or(problem.as_ref().map(Problem::label))
            .unwrap_or_else(|| text::clip(&fields["command"], 80));
        Ok(Item {
            args,
            env,
            ..Item::new(
                Subject {
                    name,
                    client: client.into(),
                    problem,
                    fields,
                },
                recipe,
            )
        })
    }
}

/// Only a program of the user's own may go without sizes.
fn take_problem(
    options: &mut Fields,
    optional: bool,
    line: usize,
) -> Result<Option<Problem>, Mistake> {
    let missing: Vec<_> = ["M", "N", "K"]
        .into_iter()
        .filter(|name| !options.contains_key(*name))
        .collect();
    if optional && missing.len() == 3 {
        return Ok(None);
    }
    if !missing.is_empty() {
        return Err(Mistake::new(
            line,
            format!(
                "this problem has no {}; add it here or under `defaults`",
                missing.join(" or ")
            ),
        ));
    }
    let all = options.remove("type").map(DataType::from);
    let [a, b, c, d] = OPERAND_TYPES.map(|name| options.remove(name).map(DataType::from));
    let type_a = a.or(all.clone()).or(b.clone()).unwrap_or(DataType::Float);
    let wide = match type_a {
        DataType::Double => DataType::Double,
        DataType::Int8 => DataType::Int32,
        _ => DataType::Float,
    };
    // Only floating-point types of 16 bits or more can hold a result.
    let output = all.clone().filter(|kind| {
        matches!(
            kind,
            DataType::Half | DataType::Bf16 | DataType::Float | DataType::Double
        )
    });
    let type_d = d.or(output.clone()).or(c.clone()).unwrap_or(wide.clone());
    let type_acc = options.remove("type_acc").map_or(wide, DataType::from);
    // Sizes, scalars, transposes and scaling read as they do in a rocRoller command.
    let mut problem = rrperf::Request(options.clone())
        .subject()
        .problem
        .ok_or_else(|| Mistake::new(line, "the sizes cannot be read"))?;
    problem.batch = options
        .get("batch")
        .and_then(|batch| batch.parse().ok())
        .unwrap_or(1);
    options.retain(|name, _| {
        !matches!(
            name.as_str(),
            "M" | "N" | "K" | "batch" | "alpha" | "beta" | "trans_A" | "trans_B"
        )
    });
    let (type_b, type_c) = (
        b.or(all).unwrap_or(type_a.clone()),
        c.unwrap_or(type_d.clone()),
    );
    Ok(Some(Problem {
        type_a,
        type_b,
        type_c,
        type_d,
        type_acc,
        ..problem
    }))
}

/// Replaces each `{FIELD}`. Other braces stay, as scripts are full of them, unless they are the word's whole value.
fn fill(word: &str, values: &Fields, line: usize) -> Result<String, Mistake> {
    let mut filled = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('{') {
        filled += before;
        let name = &after[..after
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(after.len())];
        let tail = after[name.len()..]
            .strip_prefix('}')
            .filter(|_| !name.is_empty() && !filled.ends_with('$'));
        let stands_alone = tail == Some("")
            && (filled.is_empty() || (filled.starts_with('-') && filled.ends_with('=')));
        let value = values
            .get(name)
            .or_else(|| values.get(field::known(name).filter(|_| stands_alone)?));
        match (value, tail) {
            (Some(value), Some(tail)) => (filled, rest) = (filled + value, tail),
            _ if stands_alone => {
                let cure = text::suggest(name, values.keys().map(String::as_str));
                return Err(Mistake::new(
                    line,
                    format!("`{{{name}}}` names no field of the problem; {cure}"),
                ));
            }
            _ => (filled, rest) = (filled + "{", after),
        }
    }
    Ok(filled + rest)
}

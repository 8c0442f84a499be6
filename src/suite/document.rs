//! A suite in YAML.

use super::field;
use super::item::{HipSource, TimePattern};
use super::sweep::{Sweep, Written};
use crate::error::Mistake;
use crate::process::Env;
use crate::text;
use crate::yaml::{self, Node, Pair};
use indexmap::IndexMap;
use std::path::Path;
use std::sync::Arc;

const KEYS: [&str; 12] = [
    "name",
    "description",
    "client",
    "defaults",
    "problems",
    "command",
    "time",
    "args",
    "env",
    "source",
    "arch",
    "compile_args",
];
pub(super) const UNITS: [(&str, f64); 5] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
];

pub(super) fn read(source: &str, suite_dir: &Path, clients: &[&str]) -> Result<Written, Mistake> {
    let root = yaml::parse(source)?;
    if root.get("BenchmarkProblems").is_some() {
        return Err(root.mistake("this is a Tensile config; give it to --config"));
    }
    // A key that only holds an anchor for later use is nobody's misspelling.
    let is_aside = |entry: &Pair| {
        entry.value.anchored || entry.key.starts_with("x-") || &*entry.key == "$schema"
    };
    let top = mapping(&root, "a suite", |entry| {
        one_of(entry, &KEYS).map(Some).or_else(|wrong| {
            if is_aside(entry) {
                Ok(None)
            } else {
                Err(wrong)
            }
        })
    })?;
    let get = |key: &str| top.get(key).copied().filter(|node| !node.is_null());
    let text_of = |key: &str| get(key).map(|node| scalar(node, key)).transpose();
    let words_of = |key: &str| {
        get(key)
            .map(|node| words(node, key))
            .transpose()
            .map(Option::unwrap_or_default)
    };

    let mut written = Written {
        name: text_of("name")?,
        command: words_of("command")?,
        ..Written::default()
    };
    written.command_line = get("command").unwrap_or(&root).line;
    if let Some(node) = get("client") {
        let name = scalar(node, "client")?;
        let known = clients
            .iter()
            .find(|client| field::fold(client) == field::fold(&name));
        let unknown = || {
            node.mistake(format!(
                "unknown client `{name}`; {}",
                text::suggest(&name, clients.iter().copied())
            ))
        };
        written.client = Some((*known.ok_or_else(unknown)?).to_owned());
    }
    written.time = get("time").map(time_pattern).transpose()?.map(Arc::new);
    if let Some(path) = text_of("source")? {
        let source = HipSource {
            path: path.into(),
            suite_dir: suite_dir.into(),
            arch: text_of("arch")?,
            compile_args: words_of("compile_args")?,
        };
        written.source = Some(Arc::new(source));
    }
    let shared = Sweep {
        args: words_of("args")?,
        env: get("env").map(variables).transpose()?.unwrap_or_default(),
        ..Sweep::default()
    };
    let mut templates: Vec<_> = written
        .command
        .iter()
        .chain(&shared.args)
        .chain(shared.env.values())
        .cloned()
        .collect();
    written.defaults = get("defaults")
        .map(|node| sweep(node, &templates))
        .transpose()?
        .unwrap_or_default();
    templates.extend(
        written
            .defaults
            .args
            .iter()
            .chain(written.defaults.env.values())
            .cloned(),
    );
    written.defaults.args.splice(..0, shared.args);
    written.defaults.env = shared
        .env
        .into_iter()
        .chain(std::mem::take(&mut written.defaults.env))
        .collect();

    let problems = get("problems").ok_or_else(|| {
        root.mistake("there are no problems; add `problems: [{M: 512, N: 512, K: 512}]`")
    })?;
    let problems = problems.list().ok_or_else(|| {
        problems.mistake("`problems` must be a list; start each problem with `- `")
    })?;
    written.problems = problems
        .iter()
        .map(|problem| sweep(problem, &templates))
        .collect::<Result<_, _>>()?;
    Ok(written)
}

/// A mapping under the names that `name_of` gives its keys. Only a merged key may come again.
fn mapping<'a>(
    node: &'a Node,
    what: &str,
    name_of: impl Fn(&Pair) -> Result<Option<String>, Mistake>,
) -> Result<IndexMap<String, &'a Node>, Mistake> {
    let entries = node
        .entries()
        .ok_or_else(|| node.mistake(format!("{what} must be a mapping of `key: value` lines")))?;
    let mut found: IndexMap<String, &Pair> = IndexMap::new();
    for entry in entries {
        let Some(name) = name_of(entry)? else {
            continue;
        };
        if let Some(earlier) = found.insert(name, entry).filter(|earlier| !earlier.merged) {
            return Err(Mistake::new(
                entry.line,
                format!(
                    "`{}` is given twice (first on line {}); remove one",
                    entry.key, earlier.line
                ),
            ));
        }
    }
    Ok(found
        .into_iter()
        .map(|(name, entry)| (name, &entry.value))
        .collect())
}

fn one_of(entry: &Pair, keys: &[&str]) -> Result<String, Mistake> {
    let known = keys
        .iter()
        .find(|key| field::fold(key) == field::fold(&entry.key));
    let unknown = || {
        format!(
            "unknown key `{}`; {}",
            text::clip(&entry.key, 60),
            text::suggest(&entry.key, keys.iter().copied())
        )
    };
    known
        .map(|&key| key.to_owned())
        .ok_or_else(|| Mistake::new(entry.line, unknown()))
}

/// A field of the user's own is allowed where a template uses it.
fn sweep(node: &Node, templates: &[String]) -> Result<Sweep, Mistake> {
    let extras = mapping(node, "a problem", |entry| {
        Ok(one_of(entry, &["args", "env"]).ok())
    })?;
    let args = extras
        .get("args")
        .map(|node| words(node, "args"))
        .transpose()?
        .unwrap_or_default();
    let env = extras
        .get("env")
        .map(|node| variables(node))
        .transpose()?
        .unwrap_or_default();
    let is_used = |key: &str| {
        templates
            .iter()
            .chain(&args)
            .chain(env.values())
            .any(|word| word.contains(&format!("{{{key}}}")))
    };
    let fields = mapping(node, "a problem", |entry| match field::known(&entry.key) {
        Some(name) => Ok(Some(name.into())),
        None if one_of(entry, &["args", "env"]).is_ok() => Ok(None),
        None if is_used(&entry.key) => Ok(Some(entry.key.to_string())),
        None => Err(field::unknown(&entry.key, entry.line)),
    })?;
    let fields = fields
        .into_iter()
        .map(|(name, node)| values(&name, node).map(|values| (name, values)))
        .collect::<Result<_, _>>()?;
    Ok(Sweep {
        line: node.line,
        fields,
        args,
        env,
    })
}

fn values(name: &str, node: &Node) -> Result<Vec<String>, Mistake> {
    let choices = node.list().unwrap_or(std::slice::from_ref(node));
    if choices.is_empty() {
        return Err(node.mistake(format!(
            "`{name}` is an empty list, which gives no problem; add a value"
        )));
    }
    // These take a pair, so one list is a value and a list of lists is a sweep.
    let takes_pair = name == "workgroupMapping" || name.starts_with("padLDS");
    let is_one_pair =
        takes_pair && choices.len() == 2 && choices.iter().all(|choice| choice.int().is_some());
    let choices = if is_one_pair {
        std::slice::from_ref(node)
    } else {
        choices
    };
    let value = |choice: &Node| match choice.list() {
        Some(_) if takes_pair => Ok(words(choice, name)?.join(",")),
        _ => field::value(name, &scalar(choice, name)?, choice.line),
    };
    choices.iter().map(value).collect()
}

fn scalar(node: &Node, name: &str) -> Result<String, Mistake> {
    let cure = if node.is_null() {
        "it has none"
    } else {
        "put text that starts with `{` or `[` in quotes"
    };
    let text = node
        .text()
        .ok_or_else(|| node.mistake(format!("`{name}` needs a single value here; {cure}")))?;
    if text.contains('\0') {
        return Err(node.mistake(format!("`{name}` holds a NUL character; remove it")));
    }
    Ok(text.to_owned())
}

fn words(node: &Node, name: &str) -> Result<Vec<String>, Mistake> {
    let list = node.list().ok_or_else(|| {
        node.mistake(format!(
            "`{name}` must be a list of words, such as [./my_gemm, --fast]; no shell splits it"
        ))
    })?;
    list.iter().map(|word| scalar(word, name)).collect()
}

fn variables(node: &Node) -> Result<Env, Mistake> {
    let name_of = |entry: &Pair| {
        let valid = !entry.key.is_empty() && !entry.key.contains(['=', '\0']);
        valid
            .then(|| Some(entry.key.to_string()))
            .ok_or_else(|| Mistake::new(entry.line, "write a variable as `NAME: value`"))
    };
    mapping(node, "`env`", name_of)?
        .into_iter()
        .map(|(name, value)| Ok((name, scalar(value, "env")?)))
        .collect()
}

fn time_pattern(node: &Node) -> Result<TimePattern, Mistake> {
    let parts = mapping(node, "`time`", |entry| {
        one_of(entry, &["pattern", "unit"]).map(Some)
    })?;
    let part = |name: &str| {
        parts.get(name).copied().ok_or_else(|| {
            node.mistake(format!(
                r"`time` needs a `{name}`, as in {{pattern: 'took (\S+) us', unit: us}}"
            ))
        })
    };
    let (pattern, unit) = (
        scalar(part("pattern")?, "pattern")?,
        scalar(part("unit")?, "unit")?.to_lowercase(),
    );
    if let Err(cause) = regex::bytes::Regex::new(&pattern) {
        return Err(
            part("pattern")?.mistake(format!("`pattern` is not a regular expression: {cause}"))
        );
    }
    let (_, unit_ns) = UNITS
        .into_iter()
        .find(|(name, _)| *name == unit)
        .ok_or(part("unit")?.mistake("`unit` must be ns, us, ms or s"))?;
    Ok(TimePattern { pattern, unit_ns })
}

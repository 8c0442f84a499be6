//! The log that hipBLASLt writes in an application, as a suite; and the meaning of a `hipblaslt-bench` command.

use super::MAX_ITEMS;
use super::item::{Item, Recipe};
use crate::error::Mistake;
use crate::problem::{DataType, Fields, Problem, Transpose};
use crate::record::Subject;
use crate::yaml;
use indexmap::IndexMap;

pub const PROGRAM: &str = "hipblaslt-bench";
/// A solution's index holds only for one build of the library, so the heuristic chooses again.
const DROPPED: [&str; 7] = [
    "function",
    "call_count",
    "algo_method",
    "solution_index",
    "device",
    "solution_Name",
    "kernel_name",
];
const SETTINGS: [&str; 9] = [
    "i",
    "iters",
    "j",
    "cold_iters",
    "use_gpu_timer",
    "v",
    "verify",
    "initialization",
    "print_kernel_info",
];
/// Options that make it another computation, with their neutral values.
const EPILOGUE: [&str; 12] = [
    "activation_type",
    "bias_vector",
    "scaleA",
    "scaleB",
    "scaleC",
    "scaleD",
    "scaleAlpha_vector",
    "amaxD",
    "use_e",
    "gradient",
    "grouped_gemm",
    "swizzleA",
];

fn command_in(line: &str) -> Option<&str> {
    line.split_once(PROGRAM)
        .map(|(_, arguments)| arguments)
        .filter(|arguments| arguments.contains(" -m ") && !line.trim_start().starts_with('#'))
}

fn is_record(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('-')
        .is_some_and(|rest| rest.trim_start().starts_with('{'))
        && line.contains("function:")
}

pub(super) fn is_log(start: &str) -> bool {
    let is_suite = start
        .lines()
        .any(|line| line.to_lowercase().starts_with("problems:"));
    !is_suite
        && start
            .lines()
            .any(|line| command_in(line).is_some() || is_record(line))
}

/// Reads both forms: commands (`HIPBLASLT_LOG_MASK=32`) and YAML records (64). Other lines are the application's.
pub fn read(text: &str) -> Result<Vec<Item>, Mistake> {
    let mut lines: IndexMap<&str, (usize, u64)> = IndexMap::new();
    for (index, line) in text.lines().enumerate() {
        if let Some(entry) = command_in(line).or(is_record(line).then_some(line)) {
            lines.entry(entry.trim()).or_insert((index + 1, 0)).1 += 1;
        }
        if lines.len() > MAX_ITEMS {
            return Err(Mistake::new(
                index + 1,
                format!("more than the limit of {MAX_ITEMS} different calls; split the log"),
            ));
        }
    }
    let mut items: IndexMap<Fields, Item> = IndexMap::new();
    for (entry, (line, repeats)) in lines {
        let options = if is_record(entry) {
            record_options(entry, line)?
        } else {
            options(entry.split_whitespace())
        };
        let calls = options
            .get("call_count")
            .and_then(|count| count.parse().ok())
            .unwrap_or(1_u64)
            .saturating_mul(repeats);
        let kept: IndexMap<_, _> = options
            .into_iter()
            .filter(|(name, _)| !DROPPED.contains(&name.as_str()))
            .collect();
        let words = kept.iter().flat_map(|(name, value)| {
            [
                format!("{}{name}", if name.len() == 1 { "-" } else { "--" }),
                value.clone(),
            ]
        });
        let argv: Vec<_> = [PROGRAM.to_owned()]
            .into_iter()
            .chain(words.filter(|word| !word.is_empty()))
            .collect();
        let identity = kept
            .into_iter()
            .map(|(name, value)| (name, crate::rrperf::canonical(&value)))
            .collect();
        let subject = subject(&argv).ok_or_else(|| {
            Mistake::new(
                line,
                "this call has no readable m, n and k; if the log was cut here, remove the line",
            )
        })?;
        let item = items
            .entry(identity)
            .or_insert_with(|| Item::new(subject, Recipe::Argv(argv)));
        item.calls = Some(item.calls.unwrap_or(0).saturating_add(calls));
    }
    Ok(items.into_values().collect())
}

fn record_options(entry: &str, line: usize) -> Result<IndexMap<String, String>, Mistake> {
    let list = yaml::parse(entry).map_err(|mistake| Mistake { line, ..mistake })?;
    let entries = list
        .list()
        .and_then(|list| list.first()?.entries())
        .unwrap_or_default();
    let option = |entry: &yaml::Pair| {
        let name = if entry.key.len() == 1 {
            entry.key.to_lowercase()
        } else {
            entry.key.to_string()
        };
        match entry.value.text()? {
            "false" => None,
            "0" if EPILOGUE.contains(&name.as_str()) => None,
            "true" => Some((name, String::new())),
            value => Some((name, value.trim_start_matches("c_").to_owned())),
        }
    };
    Ok(entries.iter().filter_map(option).collect())
}

/// A command's options without their dashes; a switch has an empty value.
pub fn options<'a>(words: impl IntoIterator<Item = &'a str>) -> IndexMap<String, String> {
    let is_flag = |word: &str| {
        word.starts_with('-')
            && word
                .trim_start_matches('-')
                .starts_with(char::is_alphabetic)
    };
    let mut words = words.into_iter().peekable();
    let mut options = IndexMap::new();
    while let Some(flag) = words.find(|word| is_flag(word)) {
        let value = words.next_if(|word| !is_flag(word)).unwrap_or_default();
        options.insert(flag.trim_start_matches('-').to_owned(), value.to_owned());
    }
    options
}

/// What a `hipblaslt-bench` command asks for, with the program's defaults.
fn subject(argv: &[String]) -> Option<Subject> {
    let mut fields: Fields = options(argv.iter().map(String::as_str))
        .into_iter()
        .filter(|(name, _)| !SETTINGS.contains(&name.as_str()))
        .collect();
    let mut number = |name: &str| fields.remove(name)?.parse::<u64>().ok();
    let mut problem = Problem::new(number("m")?, number("n")?, number("k")?);
    problem.batch = number("batch_count").unwrap_or(1);
    let leading = ["lda", "ldb", "ldc", "ldd"].map(|name| number(name).unwrap_or(0));
    let mut scalar = |name: &str, default| {
        fields
            .remove(name)
            .and_then(|value| value.parse().ok())
            .filter(|value: &f64| value.is_finite())
            .or(Some(default))
    };
    (problem.alpha, problem.beta) = (scalar("alpha", 1.0), scalar("beta", 0.0));
    [problem.trans_a, problem.trans_b] = ["transA", "transB"]
        .map(|name| Transpose::when(fields.remove(name).is_some_and(|letter| letter != "N")));
    let precision = fields
        .remove("r")
        .or(fields.remove("precision"))
        .map_or(DataType::Half, DataType::from);
    [
        problem.type_a,
        problem.type_b,
        problem.type_c,
        problem.type_d,
    ] = ["a_type", "b_type", "c_type", "d_type"].map(|name| {
        fields
            .remove(name)
            .map_or(precision.clone(), DataType::from)
    });
    problem.type_acc = fields
        .remove("compute_type")
        .map_or(DataType::Float, DataType::from);
    if problem.type_acc == DataType::Tf32 {
        (problem.type_a, problem.type_b, problem.type_acc) =
            (DataType::Tf32, DataType::Tf32, DataType::Float);
    }
    let epilogue = EPILOGUE
        .into_iter()
        .filter_map(|name| fields.remove_entry(name))
        .filter(|(_, value)| value != "none" && value != "0");
    let words = epilogue.map(|(name, value)| {
        (
            name,
            if value.is_empty() {
                "true".into()
            } else {
                value
            },
        )
    });
    problem.read_extras(words.collect());
    problem.set_leading_dimensions(leading);
    Some(Subject {
        name: problem.label(),
        client: "hipblaslt".into(),
        problem: Some(problem),
        fields,
    })
}

//! Reads and evaluates `formulas.txt`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter::Peekable;
use std::sync::{Arc, LazyLock, Mutex};

/// Values that come with a dispatch or a device, and so are never asked of a profiler.
const FACTS: [&str; 11] = [
    "duration",
    "units",
    "dies",
    "waves_per_unit",
    "Arch_VGPR",
    "Accum_VGPR",
    "SGPR",
    "LDS_Per_Workgroup",
    "Scratch_Per_Workitem",
    "Grid_Size",
    "Workgroup_Size",
];

enum Expression {
    Number(f64),
    Name(&'static str, Condition),
    Binary(char, Box<[Expression; 2]>),
}

/// What the mark after a name asks of its value.
#[derive(Clone, Copy)]
enum Condition {
    Present,
    ZeroIfMissing,
    NotZero,
    Zero,
}

struct Definition {
    architectures: &'static str,
    name: &'static str,
    expression: Expression,
}

static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let mut architectures = "";
    let mut definitions = Vec::new();
    for line in include_str!("formulas.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        if let Some(section) = line.strip_prefix('[') {
            architectures = section.trim_end_matches(']');
        } else if let Some((name, source)) = line.split_once(" = ") {
            definitions.push(Definition {
                architectures,
                name,
                expression: parse(source),
            });
        }
    }
    definitions
});

/// Why a formula has no value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gap {
    /// The architecture has no formula of that name.
    Undefined,
    Missing(&'static str),
    ZeroDivisor,
}

/// The formulas of one architecture.
pub struct Formulas(HashMap<&'static str, Vec<&'static Expression>>);

impl Formulas {
    /// Gathered once, since every result that is written or read is held against its device's peaks.
    pub fn of(arch: Option<&str>) -> Arc<Self> {
        static GATHERED: Mutex<BTreeMap<String, Arc<Formulas>>> = Mutex::new(BTreeMap::new());
        let arch = arch.unwrap_or_default();
        let mut gathered = GATHERED.lock().expect("no holder panics");
        let formulas = gathered
            .entry(arch.into())
            .or_insert_with(|| Arc::new(Self::gather(arch)));
        formulas.clone()
    }

    fn gather(arch: &str) -> Self {
        let arch = match arch {
            "gfx940" | "gfx941" => "gfx942", // Early MI300 steppings.
            arch if arch.starts_with("gfx110") || arch.starts_with("gfx115") => "gfx11",
            arch if arch.starts_with("gfx120") => "gfx12", // gfx1250 is another design.
            arch => arch,
        };
        let family = if arch.starts_with("sm") { "sm" } else { "amd" };
        let mut formulas: HashMap<_, Vec<_>> = HashMap::new();
        for definition in DEFINITIONS.iter().filter(|d| {
            d.architectures
                .split(' ')
                .any(|name| name == arch || name == family)
        }) {
            formulas
                .entry(definition.name)
                .or_default()
                .push(&definition.expression);
        }
        Self(formulas)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether any formula of any architecture reads this counter.
    pub fn reads(counter: &str) -> bool {
        static NAMES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
            DEFINITIONS
                .iter()
                .flat_map(|d| d.expression.names())
                .collect()
        });
        NAMES.contains(counter)
    }

    /// A value that `known` gives wins over a formula. The gap is that of the first definition.
    pub fn value(&self, name: &str, known: &impl Fn(&str) -> Option<f64>) -> Result<f64, Gap> {
        if let Some(value) = known(name) {
            return Ok(value);
        }
        let mut first_gap = None;
        for expression in self.0.get(name).into_iter().flatten() {
            match self.evaluate(expression, known) {
                Ok(value) => return Ok(value),
                Err(gap) => first_gap = first_gap.or(Some(gap)),
            }
        }
        Err(first_gap.unwrap_or(Gap::Undefined))
    }

    fn evaluate(
        &self,
        expression: &Expression,
        known: &impl Fn(&str) -> Option<f64>,
    ) -> Result<f64, Gap> {
        match expression {
            Expression::Number(value) => Ok(*value),
            Expression::Name(name, condition) => match (self.value(name, known), condition) {
                (Err(_), Condition::ZeroIfMissing) => Ok(0.0),
                (Err(Gap::Undefined), _) | (Ok(0.0), Condition::NotZero) => Err(Gap::Missing(name)),
                (Ok(value), Condition::Zero) if value != 0.0 => Err(Gap::Missing(name)),
                (found, _) => found,
            },
            Expression::Binary(operator, operands) => {
                let (a, b) = (
                    self.evaluate(&operands[0], known)?,
                    self.evaluate(&operands[1], known)?,
                );
                match operator {
                    '+' => Ok(a + b),
                    '-' => Ok(a - b),
                    '*' => Ok(a * b),
                    _ if b == 0.0 => Err(Gap::ZeroDivisor),
                    _ => Ok(a / b),
                }
            }
        }
    }

    /// The counters to collect for these metrics.
    pub fn counters<'a>(
        &self,
        metrics: impl IntoIterator<Item = &'a str>,
    ) -> BTreeSet<&'static str> {
        let first = |name: &str| self.0.get(name).map(|definitions| definitions[0].names());
        let mut pending: Vec<_> = metrics.into_iter().filter_map(first).flatten().collect();
        let mut counters = BTreeSet::new();
        while let Some(name) = pending.pop() {
            // A plain lower-case name is a formula that this architecture lacks.
            let is_counter = name.contains("__") || name.starts_with(char::is_uppercase);
            if let Some(names) = first(name) {
                pending.extend(names);
            } else if is_counter && !FACTS.contains(&name) {
                counters.insert(name);
            }
        }
        counters
    }
}

impl Expression {
    fn names(&self) -> Vec<&'static str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Name(name, _) => vec![name],
            Self::Binary(_, operands) => operands.iter().flat_map(Self::names).collect(),
        }
    }
}

type Tokens = Peekable<std::vec::IntoIter<&'static str>>;

/// The file is part of the program, so a mistake in it is a panic, which the tests meet.
fn parse(source: &'static str) -> Expression {
    let mut tokens = Vec::new();
    for word in source.split(' ') {
        let (unopened, term) = (word.trim_start_matches('('), word.trim_matches(['(', ')']));
        tokens.extend(std::iter::repeat_n("(", word.len() - unopened.len()));
        tokens.push(term);
        tokens.extend(std::iter::repeat_n(")", unopened.len() - term.len()));
    }
    let mut tokens = tokens.into_iter().peekable();
    let expression = sum(&mut tokens);
    assert!(
        tokens.next().is_none(),
        "formulas.txt: cannot read `{source}`"
    );
    expression
}

fn sum(tokens: &mut Tokens) -> Expression {
    chain(tokens, ["+", "-"], product)
}

fn product(tokens: &mut Tokens) -> Expression {
    chain(tokens, ["*", "/"], term)
}

/// Operands joined from the left by either of two operators.
fn chain(
    tokens: &mut Tokens,
    operators: [&str; 2],
    operand: fn(&mut Tokens) -> Expression,
) -> Expression {
    let mut left = operand(tokens);
    while let Some(operator) = tokens.next_if(|token| operators.contains(token)) {
        let operands = Box::new([left, operand(tokens)]);
        left = Expression::Binary(operator.as_bytes()[0].into(), operands);
    }
    left
}

fn term(tokens: &mut Tokens) -> Expression {
    let word = tokens
        .next()
        .expect("formulas.txt: a formula ends too soon");
    if word == "(" {
        let inner = sum(tokens);
        assert_eq!(
            tokens.next(),
            Some(")"),
            "formulas.txt: a bracket is not closed"
        );
        return inner;
    }
    if let Ok(number) = word.parse() {
        return Expression::Number(number);
    }
    let marks = [
        ("?", Condition::ZeroIfMissing),
        ("!", Condition::NotZero),
        ("=0", Condition::Zero),
    ];
    for (mark, condition) in marks {
        if let Some(name) = word.strip_suffix(mark) {
            return Expression::Name(name, condition);
        }
    }
    Expression::Name(word, Condition::Present)
}

//! Reads and evaluates `formulas.txt`.

use std::collections::{BTreeSet, HashMap};
use std::iter::Peekable;
use std::sync::LazyLock;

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
    Name { name: &'static str, optional: bool },
    Binary(char, Box<[Expression; 2]>),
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
    Missing(&'static str),
    ZeroDivisor,
}

/// The formulas of one architecture.
pub struct Formulas(HashMap<&'static str, Vec<&'static Expression>>);

impl Formulas {
    pub fn of(arch: Option<&str>) -> Self {
        let arch = match arch.unwrap_or_default() {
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
        let (name, definitions) = self.0.get_key_value(name).ok_or(Gap::Missing(""))?;
        let values = definitions
            .iter()
            .map(|expression| self.evaluate(expression, known));
        values
            .reduce(|first, next| first.or_else(|gap| next.map_err(|_| gap)))
            .unwrap_or(Err(Gap::Missing(name)))
    }

    fn evaluate(
        &self,
        expression: &Expression,
        known: &impl Fn(&str) -> Option<f64>,
    ) -> Result<f64, Gap> {
        match expression {
            Expression::Number(value) => Ok(*value),
            Expression::Name { name, optional } => match self.value(name, known) {
                Err(_) if *optional => Ok(0.0),
                Err(Gap::Missing("")) => Err(Gap::Missing(name)),
                other => other,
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
            match first(name) {
                Some(names) => pending.extend(names),
                // A plain lower-case name is a formula that this architecture lacks.
                None if FACTS.contains(&name)
                    || (!name.contains("__") && name.starts_with(char::is_lowercase)) => {}
                None => drop(counters.insert(name)),
            }
        }
        counters
    }
}

impl Expression {
    fn names(&self) -> Vec<&'static str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Name { name, .. } => vec![name],
            Self::Binary(_, operands) => operands.iter().flat_map(Self::names).collect(),
        }
    }
}

fn parse(source: &'static str) -> Expression {
    let pieces = source.split(' ').flat_map(|word| word.split_inclusive('('));
    let tokens = pieces.flat_map(|piece| {
        let name = piece.trim_end_matches(')');
        std::iter::once(name).chain(std::iter::repeat_n(")", piece.len() - name.len()))
    });
    let mut tokens = tokens.peekable();
    let expression = operation(&mut tokens, 0);
    assert!(
        tokens.next().is_none(),
        "formulas.txt: cannot read `{source}`"
    );
    expression
}

/// Operators of `level` and above: sums, then products, then single terms.
fn operation(
    tokens: &mut Peekable<impl Iterator<Item = &'static str>>,
    level: usize,
) -> Expression {
    let Some(operators) = [["+", "-"], ["*", "/"]].get(level) else {
        return match tokens
            .next()
            .expect("formulas.txt: a formula ends too soon")
        {
            "(" => {
                let inner = operation(tokens, 0);
                assert_eq!(
                    tokens.next(),
                    Some(")"),
                    "formulas.txt: a bracket is not closed"
                );
                inner
            }
            word => word.parse().map_or(
                Expression::Name {
                    name: word.trim_end_matches('?'),
                    optional: word.ends_with('?'),
                },
                Expression::Number,
            ),
        };
    };
    let mut left = operation(tokens, level + 1);
    while let Some(operator) = tokens.next_if(|token| operators.contains(token)) {
        left = Expression::Binary(
            operator.as_bytes()[0].into(),
            Box::new([left, operation(tokens, level + 1)]),
        );
    }
    left
}

//! One entry of a suite's `problems`, whose lists multiply out to points.

use indexmap::IndexMap;
use model::environment::Env;
use model::problem::Fields;

pub(super) const OPERAND_TYPES: [&str; 4] = ["type_A", "type_B", "type_C", "type_D"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// One of gemmprof's fields, in its one spelling.
    Known(&'static str),
    /// A field that only the suite's own templates use, or a Python kernel.
    Own(String),
}

/// One entry of `problems`, or the defaults.
#[derive(Clone, Default)]
pub(super) struct Sweep {
    pub line: usize,
    /// Each field's values; the first field varies slowest.
    pub fields: IndexMap<Key, Vec<String>>,
    pub args: Vec<String>,
    pub env: Env,
    /// Its own fields that no template uses, with their lines. Each is a mistake unless a kernel takes it.
    pub unclaimed: Vec<(String, usize)>,
}

/// One value of each field.
#[derive(Default)]
pub(super) struct Point {
    pub known: Fields,
    pub own: Fields,
}

impl Key {
    pub fn name(&self) -> &str {
        match self {
            Self::Known(name) => name,
            Self::Own(name) => name,
        }
    }
}

impl Sweep {
    /// This entry, with what it leaves unsaid taken from `defaults`.
    pub fn over(&self, defaults: &Self) -> Self {
        let gives = |name| self.fields.contains_key(&Key::Known(name));
        let is_replaced = |key: &Key| {
            self.fields.contains_key(key)
                || (gives("type") && OPERAND_TYPES.contains(&key.name()))
                || (gives("scale") && ["scale_A", "scale_B"].contains(&key.name()))
        };
        let mut merged = defaults.clone();
        merged.line = self.line;
        merged.fields.retain(|key, _| !is_replaced(key));
        merged.fields.extend(self.fields.clone());
        merged.args.extend(self.args.clone());
        merged.unclaimed.extend(self.unclaimed.clone());
        merged.env.extend(self.env.clone());
        merged
    }

    /// The first value of one of gemmprof's fields.
    pub fn first(&self, name: &'static str) -> Option<&str> {
        Some(self.fields.get(&Key::Known(name))?.first()?)
    }

    pub fn count(&self) -> usize {
        self.fields
            .values()
            .fold(1, |count, values| count.saturating_mul(values.len()))
    }

    pub fn point(&self, mut position: usize) -> Point {
        let mut point = Point::default();
        for (key, values) in self.fields.iter().rev() {
            let value = values[position % values.len()].clone();
            position /= values.len();
            match key {
                Key::Known(name) => point.known.insert((*name).to_owned(), value),
                Key::Own(name) => point.own.insert(name.clone(), value),
            };
        }
        point
    }

    /// Roughly the memory that the text of all its items takes, if each also fills these `templates`.
    pub fn bytes(&self, templates: &[String]) -> usize {
        const PER_STRING: usize = 32;
        let words = || {
            let variables = self.env.keys().chain(self.env.values());
            templates.iter().chain(&self.args).chain(variables)
        };
        let longest = |values: &Vec<String>| values.iter().map(String::len).max().unwrap_or(0);
        let value_lengths = || self.fields.values().map(longest);
        let lengths = words().map(String::len).chain(value_lengths());
        let written: usize = lengths.map(|length| length + PER_STRING).sum();
        let placeholders: usize = words().map(|word| word.matches('{').count()).sum();
        let filled = placeholders.saturating_mul(value_lengths().max().unwrap_or(0));
        let listed: usize = self.fields.values().map(Vec::len).sum();
        self.count()
            .saturating_mul(written.saturating_add(filled))
            .saturating_add(PER_STRING * listed)
    }
}

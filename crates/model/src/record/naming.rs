//! Names that tell subjects apart.

use super::Subject;
use crate::text;
use indexmap::{IndexMap, IndexSet};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// So many fields are added to every name of a set, which keeps its names alike.
const MOST_SHARED_FIELDS: usize = 4;

/// One of several subjects that share a name.
struct Twin<'a> {
    subject: &'a mut Subject,
    fields: IndexMap<String, String>,
}

/// Subjects that share a name get the fields in which they differ. Only a true repeat gets a number.
pub fn distinguish(subjects: Vec<&mut Subject>) {
    for subjects in by_name(subjects, |subject| &subject.name) {
        let twins = subjects.into_iter().map(|subject| Twin {
            fields: describe(subject),
            subject,
        });
        let mut twins: Vec<_> = twins.collect();
        let mut used = 0;
        for field in field_names(&twins) {
            if used < MOST_SHARED_FIELDS && names_with(&twins, &field) > names_with(&twins, "") {
                add(&mut twins, &field);
                used += 1;
            }
        }
        split(twins);
    }
}

/// Gives each set that still shares a name the field that splits it best, until none does.
fn split(twins: Vec<Twin>) {
    let mut sets = by_name(twins, |twin| &twin.subject.name);
    while let Some(mut set) = sets.pop() {
        let counted = field_names(&set)
            .into_iter()
            .map(|field| (names_with(&set, &field), field));
        let helpful = counted.filter(|&(names, _)| names > 1);
        match helpful.min_by_key(|(names, field)| (is_command(field), Reverse(*names))) {
            Some((_, field)) => {
                add(&mut set, &field);
                sets.extend(by_name(set, |twin| &twin.subject.name));
            }
            None => {
                for (twin, nth) in set.iter_mut().zip(1..).skip(1) {
                    twin.subject.name += &format!("#{nth}");
                }
            }
        }
    }
}

/// The sets of two or more that share a name, each in its first order.
fn by_name<T>(all: Vec<T>, name_of: impl Fn(&T) -> &String) -> Vec<Vec<T>> {
    let mut sets: HashMap<String, Vec<T>> = HashMap::new();
    for one in all {
        sets.entry(name_of(&one).clone()).or_default().push(one);
    }
    sets.into_values().filter(|set| set.len() > 1).collect()
}

/// Those in which they differ.
fn field_names(twins: &[Twin]) -> Vec<String> {
    let names: IndexSet<_> = twins.iter().flat_map(|twin| twin.fields.keys()).collect();
    let differs = |name: &&String| {
        let first = twins[0].fields.get(*name);
        twins.iter().any(|twin| twin.fields.get(*name) != first)
    };
    names.into_iter().filter(differs).cloned().collect()
}

/// How many different names they would have with this field added.
fn names_with(twins: &[Twin], field: &str) -> usize {
    let names = twins
        .iter()
        .map(|twin| (&twin.subject.name, twin.suffix(field)));
    names.collect::<HashSet<_>>().len()
}

fn add(twins: &mut [Twin], field: &str) {
    for twin in twins {
        let suffix = twin.suffix(field);
        twin.subject.name += &suffix;
    }
}

impl Twin<'_> {
    fn suffix(&self, field: &str) -> String {
        let suffix = |value: &String| format!("_{field}={}", text::clip(value, 40));
        self.fields.get(field).map(suffix).unwrap_or_default()
    }
}

fn is_command(field: &str) -> bool {
    field == "command" || field == "args"
}

/// The problem's fields first, since they say most, and the command, which repeats them, last.
fn describe(subject: &Subject) -> IndexMap<String, String> {
    let (commands, own): (Vec<_>, Vec<_>) = subject
        .fields
        .clone()
        .into_iter()
        .partition(|(name, _)| is_command(name));
    subject
        .problem
        .iter()
        .flat_map(|problem| problem.fields())
        .chain(own)
        .chain(commands)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_true_repeat_is_numbered() {
        let subject = |values: &str| Subject {
            name: "n".into(),
            fields: "abcdef"
                .chars()
                .zip(values.chars())
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            ..Subject::default()
        };
        let values = [
            "100000", "010000", "001000", "000100", "000000", "000011", "000012", "000012",
        ];
        let mut subjects = values.map(subject);
        distinguish(subjects.iter_mut().collect());
        let names = subjects.map(|subject| subject.name);
        assert_eq!(names[0], "n_a=1_b=0_c=0_d=0");
        let ends = names[4..].iter().map(|name| &name[17..]);
        assert_eq!(Vec::from_iter(ends), ["_f=0", "_f=1", "_f=2", "_f=2#2"]);
    }
}

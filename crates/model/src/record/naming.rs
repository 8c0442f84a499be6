//! Names that tell subjects apart.

use super::Subject;
use crate::text;
use std::collections::{BTreeSet, HashMap};

/// Subjects that share a name get the first few fields in which they differ, then a number if need be.
pub fn distinguish(subjects: Vec<&mut Subject>) {
    const MOST_FIELDS: usize = 4;
    let mut by_name: HashMap<String, Vec<&mut Subject>> = HashMap::new();
    subjects.into_iter().for_each(|subject| {
        by_name
            .entry(subject.name.clone())
            .or_default()
            .push(subject)
    });
    for mut twins in by_name.into_values().filter(|twins| twins.len() > 1) {
        let described: Vec<_> = twins.iter().map(|subject| describe(subject)).collect();
        let names: indexmap::IndexSet<&String> =
            described.iter().flat_map(|fields| fields.keys()).collect();
        let mut suffixes = vec![String::new(); twins.len()];
        let distinct = |suffixes: &[String]| suffixes.iter().collect::<BTreeSet<_>>().len();
        let mut used = 0;
        for name in names.into_iter().filter(|name| {
            described
                .iter()
                .any(|fields| fields.get(*name) != described[0].get(*name))
        }) {
            let part = |fields: &indexmap::IndexMap<String, String>| {
                fields
                    .get(name)
                    .map(|value| format!("_{name}={}", text::clip(value, 40)))
            };
            let longer: Vec<_> = suffixes
                .iter()
                .zip(&described)
                .map(|(suffix, fields)| suffix.clone() + &part(fields).unwrap_or_default())
                .collect();
            if used < MOST_FIELDS && distinct(&longer) > distinct(&suffixes) {
                (suffixes, used) = (longer, used + 1);
            }
        }
        let mut seen: HashMap<String, usize> = HashMap::new();
        for (subject, suffix) in twins.iter_mut().zip(suffixes) {
            subject.name += &suffix;
            let nth = seen
                .entry(suffix)
                .and_modify(|count| *count += 1)
                .or_insert(1);
            if *nth > 1 {
                subject.name += &format!("#{nth}");
            }
        }
    }
}

/// The problem's fields first, since they say most, and the command, which repeats them, last.
fn describe(subject: &Subject) -> indexmap::IndexMap<String, String> {
    let (commands, own): (Vec<_>, Vec<_>) = subject
        .fields
        .clone()
        .into_iter()
        .partition(|(name, _)| name == "command" || name == "args");
    subject
        .problem
        .iter()
        .flat_map(|problem| problem.fields())
        .chain(own)
        .chain(commands)
        .collect()
}

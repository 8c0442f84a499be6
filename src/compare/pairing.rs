//! Which subjects of two sides are the same request.

use crate::problem::Fields;
use crate::record::Subject;
use crate::rrperf;
use indexmap::IndexMap;

/// Subjects of one family are solutions of one problem on one client.
pub(super) fn family(subject: &Subject) -> (&str, String) {
    (
        &subject.client,
        subject
            .problem
            .as_ref()
            .map_or_else(|| subject.name.clone(), |problem| problem.identity()),
    )
}

/// Positions in `a` and `b`: equal subjects, then those that differ only in dialect, then sole solutions.
pub fn pair(a: &[&Subject], b: &[&Subject]) -> Vec<(usize, usize)> {
    pair_within_families(a, b, true)
}

/// As `pair`, without the retuned.
pub(super) fn pair_alike(a: &[&Subject], b: &[&Subject]) -> Vec<(usize, usize)> {
    pair_within_families(a, b, false)
}

fn pair_within_families(a: &[&Subject], b: &[&Subject], take_retuned: bool) -> Vec<(usize, usize)> {
    let mut families: IndexMap<_, [Vec<usize>; 2]> = IndexMap::new();
    for (side, subjects) in [a, b].into_iter().enumerate() {
        subjects.iter().enumerate().for_each(|(position, subject)| {
            families.entry(family(subject)).or_default()[side].push(position)
        });
    }
    let mut pairs = Vec::new();
    for [mut ours, mut theirs] in families.into_values() {
        if let (&[one], &[other], true) = (&ours[..], &theirs[..], take_retuned) {
            pairs.push((one, other));
            continue;
        }
        let tests: [fn(&Fields, &Fields) -> bool; 2] =
            [|a, b| a == b, |a, b| differences(a, b).next().is_none()];
        for fits in tests {
            ours.retain(|&one| {
                let found = theirs
                    .iter()
                    .position(|&other| fits(&a[one].fields, &b[other].fields));
                pairs.extend(found.map(|place| (one, theirs.remove(place))));
                found.is_none()
            });
        }
    }
    pairs.sort_unstable();
    pairs
}

/// The fields in which two requests differ. One that only one dialect has is no difference.
pub(super) fn differences<'a>(
    a: &'a Fields,
    b: &'a Fields,
) -> impl Iterator<Item = (&'a str, [&'a str; 2])> {
    a.keys()
        .chain(b.keys().filter(|name| !a.contains_key(*name)))
        .filter_map(move |name| {
            let is_the_users = name == "args" || name.starts_with("env.");
            let value = |fields: &'a Fields| {
                fields
                    .get(name)
                    .map(String::as_str)
                    .or(is_the_users.then_some(""))
            };
            let values = [value(a)?, value(b)?];
            (values[0] != values[1] && !values.iter().any(|value| rrperf::is_wildcard(name, value)))
                .then_some((name.as_str(), values))
        })
}

//! `--filter`: `FIELD=VALUE`, or a regular expression on the name.

use super::field;
use super::item::{Item, Recipe};
use crate::rrperf::{self, Request};
use model::error::{Error, Result};
use model::problem::{Fields, Problem};
use model::record::Subject;
use model::text;
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};

/// An item must pass every filter; but of several values for one field, any will do.
#[derive(Default)]
pub struct Filter {
    values: BTreeMap<String, Vec<String>>,
    patterns: Vec<Regex>,
}

impl Filter {
    pub fn parse(filters: &[String]) -> Result<Self> {
        let mut filter = Self::default();
        for written in filters {
            filter
                .add(written)
                .map_err(|cause| Error::input(format!("--filter {written}: {cause}")))?;
        }
        Ok(filter)
    }

    fn add(&mut self, written: &str) -> Result<(), String> {
        let Some((name, value)) = written.split_once('=').filter(|(name, _)| is_field(name)) else {
            let pattern = Regex::new(written).map_err(|cause| {
                format!("neither FIELD=VALUE nor a regular expression: {cause}")
            })?;
            self.patterns.push(pattern);
            return Ok(());
        };
        let (name, values) = match field::known(name) {
            // It may be a field of the user's own, whose name and value are as they wrote them.
            Some(known) if field::is_later(known) => {
                let spelt = field::value(known, value, 0).ok();
                (name, spelt.into_iter().chain([value.to_owned()]).collect())
            }
            known => {
                let name = match known {
                    Some("type") => "type_A",
                    other => other.unwrap_or(name),
                };
                (
                    name,
                    vec![field::value(name, value, 0).map_err(|mistake| mistake.message)?],
                )
            }
        };
        let wanted = self.values.entry(name.into()).or_default();
        wanted.extend(values.iter().map(|value| rrperf::canonical(value)));
        Ok(())
    }

    /// `written` are fields in their input's own spelling, which may differ from the subject's.
    pub fn accepts(&self, subject: &Subject, written: impl FnOnce() -> Fields) -> bool {
        if !self
            .patterns
            .iter()
            .all(|pattern| pattern.is_match(&subject.name))
        {
            return false;
        }
        if self.values.is_empty() {
            return true;
        }
        let sources = [
            subject.all_fields(),
            subject
                .problem
                .as_ref()
                .map(Problem::extra_fields)
                .unwrap_or_default(),
            written(),
            [("name".into(), subject.name.clone())].into(),
        ];
        let has = |name, wanted: &[String]| {
            sources
                .iter()
                .filter_map(|fields| fields.get(name))
                .any(|value| wanted.contains(&rrperf::canonical(value)))
        };
        self.values.iter().all(|(name, wanted)| has(name, wanted))
    }

    /// The error for a selection that came out empty.
    pub fn nothing_in<'a>(&self, subjects: impl Iterator<Item = &'a Subject>) -> Error {
        let subjects: Vec<_> = subjects.collect();
        let known: BTreeSet<String> = subjects
            .iter()
            .flat_map(|subject| subject.all_fields().into_keys())
            .collect();
        let cure = match self
            .values
            .keys()
            .find(|name| !known.contains(*name) && *name != "name")
        {
            Some(name) => {
                format!(
                    "none has a field `{name}`; {}",
                    text::suggest(name, known.iter().map(String::as_str))
                )
            }
            None => format!(
                "names look like `{}`",
                subjects.first().map_or("", |subject| &subject.name)
            ),
        };
        Error::input(format!(
            "--filter matches none of the {}: {cure}",
            text::count(subjects.len(), "problem")
        ))
    }
}

fn is_field(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// Keeps the items that `filter` accepts; it is an error if there are none.
pub fn select(items: &mut Vec<Item>, filter: &Filter) -> Result<()> {
    let accepts = |item: &Item| {
        filter.accepts(&item.subject, || match &item.recipe {
            Recipe::Argv(argv) => Request::from_argv(argv).0,
            _ => item.options().cloned().unwrap_or_default(),
        })
    };
    if !items.iter().any(accepts) {
        return Err(filter.nothing_in(items.iter().map(|item| &item.subject)));
    }
    items.retain(accepts);
    Ok(())
}

/// Keeps the items whose rrperf id starts with one of the `prefixes`, if any are given.
pub fn select_by_id(items: &mut Vec<Item>, prefixes: &[String]) -> Result<()> {
    let ids = || items.iter().filter_map(|item| item.rrperf_id.as_ref());
    let is_unmatched = |prefix: &&String| !ids().any(|id| id.starts_with(*prefix));
    if let Some(prefix) = prefixes.iter().find(is_unmatched) {
        let cure = match ids().next() {
            Some(id) => format!("ids look like `{id}`, and `gemmprof ls` shows them"),
            None => "only the suites of a recent rocRoller checkout have ids; use --filter".into(),
        };
        return Err(Error::input(format!(
            "--id_filter {prefix} matches no problem: {cure}"
        )));
    }
    let is_wanted = |id: &String| prefixes.iter().any(|prefix| id.starts_with(prefix));
    items.retain(|item| prefixes.is_empty() || item.rrperf_id.as_ref().is_some_and(is_wanted));
    Ok(())
}

//! `--filter`: `FIELD=VALUE`, or a regular expression on the name.

use super::field;
use crate::error::{Error, Result};
use crate::problem::Fields;
use crate::record::Subject;
use crate::{rrperf, text};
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
        let is_field = |name: &str| {
            name.starts_with(char::is_alphabetic)
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_.".contains(c))
        };
        for written in filters {
            let wrong = |cause: String| Error::input(format!("--filter {written}: {cause}"));
            match written.split_once('=').filter(|(name, _)| is_field(name)) {
                Some((name, value)) => {
                    let name = field::known(name)
                        .map_or(name, |name| if name == "type" { "type_A" } else { name });
                    let value =
                        field::value(name, value, 0).map_err(|mistake| wrong(mistake.message))?;
                    filter
                        .values
                        .entry(name.into())
                        .or_default()
                        .push(rrperf::canonical(&value));
                }
                None => filter.patterns.push(Regex::new(written).map_err(|cause| {
                    wrong(format!(
                        "neither FIELD=VALUE nor a regular expression: {cause}"
                    ))
                })?),
            }
        }
        Ok(filter)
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

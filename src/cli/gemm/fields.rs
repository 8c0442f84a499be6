//! A suite's fields as flags, so that the same words make the same problem.

use clap::{Arg, ArgMatches, Command, Error};
use formats::suite::PROBLEM_FIELDS;
use model::problem::Fields;

/// Those that were given, as they were written.
pub struct ProblemFlags(pub Fields);

fn flag(&(name, meaning): &(&'static str, &'static str)) -> Arg {
    let flag = Arg::new(name).long(name).value_name("VALUE").help(meaning);
    match name.parse::<char>() {
        Ok(size) => flag
            .short(size.to_ascii_lowercase())
            .short_alias(size)
            .default_value("1024"),
        Err(_) => flag,
    }
}

impl clap::Args for ProblemFlags {
    fn augment_args(command: Command) -> Command {
        command.args(PROBLEM_FIELDS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ProblemFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let given = |&(name, _): &(&str, &str)| {
            Some((name.to_owned(), matches.get_one::<String>(name)?.clone()))
        };
        Ok(Self(PROBLEM_FIELDS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}

//! What Tensile and its client print that their result files leave out.

use model::record::{Failure, Status};
use model::text;
use signal_hook::low_level::signal_name;

/// Picks those lines from stdout: rows that did not pass and why, the end of each group, and refusals.
pub const NOTABLE_LINES: &str = concat!(
    r"^\d+, ?\d+/\d+,.*?, ?(?:FAILED\b|INVALID\b|NO_CHECK, ?-?nan)",
    r"|^Exception occurred: ?\S* ?\S*",
    r"|Benchmark Process exited with code -?\d+",
    r"|^clientExit=",
    r"|^Tensile::FATAL.*|^Invalid parameter .*|^Your parameters resulted in .*",
);
const END_OF_GROUP: &str = "clientExit=\n";
const EXCEPTION: &str = "Exception occurred:";
const CLIENT_EXIT: &str = "Benchmark Process exited with code ";
const REFUSALS: [&str; 3] = ["Tensile::FATAL", "Invalid parameter", "Your parameters"];
/// How lines of a build's log begin that say nothing of why a client died.
const CHATTER: [&str; 9] = [
    "+",
    "#",
    "> ",
    "loading config",
    "Loading ",
    "Tensor name",
    "constant name",
    "Log level",
    "run,problem-progress",
];
const LAST_WORDS: usize = 8;
/// A shell reports a child that a signal killed with this plus the signal's number.
const SIGNAL_BASE: i32 = 128;

/// The lines that `NOTABLE_LINES` picked.
#[derive(Clone, Copy)]
pub struct Transcript<'a>(pub &'a str);

/// The solutions that went wrong on one size.
#[derive(Default)]
pub(super) struct Mishaps<'a> {
    pub wrong_answers: Vec<&'a str>,
    /// Each with the runtime's error, where the client printed one.
    pub failed_launches: Vec<String>,
}

impl<'a> Transcript<'a> {
    pub(super) fn finished_groups(self) -> usize {
        self.0.matches(END_OF_GROUP).count()
    }

    /// The part about the group that Tensile took in this turn, counted from 0.
    pub(super) fn of_group(self, turn: usize) -> Self {
        if self.finished_groups() == 0 {
            return self;
        }
        Self(self.0.split(END_OF_GROUP).nth(turn).unwrap_or_default())
    }

    pub fn has_wrong_answers(self) -> bool {
        self.0.lines().any(|line| line.ends_with("FAILED"))
    }

    /// The status of a client that failed. One that only counted wrong answers has left whole results, and did not.
    pub(super) fn client_death(self) -> Option<i32> {
        if self.has_wrong_answers() {
            return None;
        }
        let mut lines = self.0.lines();
        lines.find_map(|line| line.strip_prefix(CLIENT_EXIT)?.parse().ok())
    }

    /// Tensile follows it with a list of all that is valid, which pushes it out of the end of its output.
    pub(super) fn refusal(self) -> Option<&'a str> {
        let is_refusal = |line: &&str| REFUSALS.iter().any(|start| line.starts_with(start));
        self.0.lines().find(is_refusal)
    }

    pub(super) fn mishaps<'s>(self, extents: &[u64], solutions: &'s [String]) -> Mishaps<'s> {
        let extents: Vec<_> = extents.iter().map(u64::to_string).collect();
        let size = format!("({})", extents.join(","));
        let mut mishaps = Mishaps::default();
        // A launch that fails prints an exception, and then its row.
        let mut exception = None;
        for line in self.0.lines() {
            if let Some(error) = line.strip_prefix(EXCEPTION) {
                exception = Some(error.trim());
                continue;
            }
            let (row, exception) = (line.replace(' ', ""), exception.take());
            if !row.contains(&size) {
                continue;
            }
            let is_its = |solution: &&String| row.split(',').any(|cell| cell == *solution);
            let Some(solution) = solutions.iter().find(is_its) else {
                continue;
            };
            match exception {
                _ if row.ends_with("FAILED") => mishaps.wrong_answers.push(solution),
                Some(error) => mishaps
                    .failed_launches
                    .push(format!("{solution} ({error})")),
                None if row.ends_with("INVALID") => mishaps.failed_launches.push(solution.clone()),
                None => {}
            }
        }
        // Each repeat of the sweep reports them again.
        mishaps.wrong_answers.sort_unstable();
        mishaps.wrong_answers.dedup();
        mishaps.failed_launches.sort_unstable();
        mishaps.failed_launches.dedup();
        mishaps
    }
}

/// Tensile buries a dead client under a traceback about its missing results, so its last words come from the `log`.
pub(super) fn explain_death(status: i32, log: &str, group: Option<&str>) -> Failure {
    let end = match signal_name(status - SIGNAL_BASE) {
        Some(name) => format!("was killed by signal {} ({name})", status - SIGNAL_BASE),
        None => format!("exited with status {status}"),
    };
    let lines: Vec<&str> = log.lines().collect();
    let starts_client = |line: &&str| {
        line.starts_with("+ ")
            && line.contains("--config-file")
            && line.contains(group.unwrap_or_default())
    };
    let start = lines.iter().rposition(starts_client).unwrap_or(0);
    let is_past_it = |line: &str| line.contains(CLIENT_EXIT) || line.starts_with("Traceback");
    let is_chatter = |line: &str| {
        let is_row = line.starts_with(|c: char| c.is_ascii_digit());
        line.trim().is_empty() || is_row || CHATTER.iter().any(|start| line.starts_with(start))
    };
    let said: Vec<String> = lines[start..]
        .iter()
        .take_while(|line| !is_past_it(line))
        .filter(|line| !is_chatter(line))
        .map(|line| text::clip(line, 300))
        .collect();
    Failure {
        status: Status::Failed,
        message: format!("Tensile's client {end}"),
        tail: said[said.len().saturating_sub(LAST_WORDS)..].join("\n"),
    }
}

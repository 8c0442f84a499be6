//! A comparison, for people and for programs.

use super::junit::{self, Check, Outcome};
use super::page::{Cell, Detail, Line, Page, Section, Tone};
use super::{Report, chart, guidepost, run, sheet};
use crate::compare::{Comparison, Entry, Explanation, Judgement, Pair, SIDES, Verdict};
use crate::record::{FORMAT, Run};
use crate::text;
use serde::Serialize;
use serde_json::{Value, json};

const ASSUMPTION: &str = "With one process a side, identical runs are assumed to differ by up to 15% for kernels over \
    100 us, rising to 2.1 times under 30 us.";

#[derive(Serialize)]
struct RowJson<'a> {
    name: &'a str,
    problem: Option<&'a crate::problem::Problem>,
    #[serde(flatten)]
    judgement: &'a Judgement,
    #[serde(flatten)]
    explanation: &'a Explanation,
    baseline: Value,
    candidate: Value,
}

fn entry_json(entry: &Entry) -> Value {
    let subject = entry.subject;
    json!({
        "name": subject.name, "client": subject.client, "problem": subject.problem, "status": entry.status(),
        "dir": entry.representative().dir, "time_ns": entry.time_ns(), "process_medians_ns": entry.medians(),
    })
}

impl<'a> Pair<'a> {
    fn name(&self) -> &'a str {
        &self.baseline.subject.name
    }

    fn remarks(&self) -> String {
        [&self.explanation.text, &self.judgement.note]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// Intervals are drawn from `1 / reach` to `reach`.
    fn line(&self, reach: f64) -> Line {
        let Judgement {
            verdict,
            ratio,
            ci,
            suite_ci,
            noise,
            ..
        } = self.judgement;
        let span =
            |[low, high]: [f64; 2]| format!("{} to {}", text::change(low), text::change(high));
        let cells = vec![
            Cell::of(self.name()),
            Cell::of(verdict.name()),
            Cell::number(ratio, text::change),
            Cell::number(ci.map(|[low, _]| low), |_| ci.map(span).unwrap_or_default()),
            Cell {
                svg: ratio
                    .zip(ci)
                    .map(|(ratio, ci)| chart::interval(ratio, ci, reach)),
                ..Cell::default()
            },
            Cell::number(self.baseline.time_ns(), text::duration),
            Cell::number(self.candidate.time_ns(), text::duration),
            Cell::of(self.remarks()),
        ];
        let [before, after] = [&self.baseline, &self.candidate]
            .map(|entry| entry.failure().unwrap_or_else(|| entry.representative()));
        let launches = |label, entry: &Entry| {
            run::launches(
                label,
                &entry
                    .timed()
                    .iter()
                    .map(|row| &row.measurement)
                    .collect::<Vec<_>>(),
            )
        };
        let details = [
            suite_ci.zip(noise).and_then(|(ci, noise)| {
                Detail::prose(
                    "Interval allowing for the whole suite",
                    format!("{} (noise: {noise})", span(ci)),
                )
            }),
            launches("Baseline launches", &self.baseline),
            launches("Candidate launches", &self.candidate),
            after
                .measurement
                .reading
                .as_ref()
                .and_then(|reading| Detail::prose("Candidate reading", &reading.text)),
            Detail::metrics("Baseline metrics", &before.measurement.profile),
            Detail::metrics("Candidate metrics", &after.measurement.profile),
            Detail::verbatim("Candidate command", &after.item.command),
            Detail::log(&after.item.log_tail),
        ];
        let tone = match verdict {
            Verdict::Broken | Verdict::Slower => Tone::Bad,
            Verdict::Inconclusive | Verdict::NotComparable => Tone::Warning,
            Verdict::Faster => Tone::Good,
            Verdict::Same => Tone::Plain,
        };
        Line {
            cells,
            tone,
            details: details.into_iter().flatten().collect(),
        }
    }
}

fn describe_side(runs: &[Run]) -> String {
    let describe = |run: &Run| {
        let facts: Vec<_> = run::commit(run)
            .into_iter()
            .chain(text::words(run.device_names()))
            .collect();
        if facts.is_empty() {
            run.name()
        } else {
            format!("{} ({})", run.name(), facts.join(", "))
        }
    };
    let more = runs
        .len()
        .checked_sub(4)
        .map(|more| format!("and {} more", more + 1));
    runs.iter()
        .take(3)
        .map(describe)
        .chain(more)
        .collect::<Vec<_>>()
        .join(", ")
}

impl Comparison<'_> {
    pub fn headline(&self) -> (String, Tone) {
        let counts = Verdict::ALL
            .into_iter()
            .filter(|&verdict| self.count(verdict) > 0);
        let counts: String = counts
            .map(|verdict| format!(", {} {}", self.count(verdict), verdict.name()))
            .collect();
        let (opening, tone) = match () {
            () if self.is_empty() => ("NOTHING TO COMPARE", Tone::Bad),
            () if self.count(Verdict::Broken) > 0 => ("BROKEN", Tone::Bad),
            () if self.count(Verdict::Slower) > 0 => ("SLOWER", Tone::Bad),
            () if !self.passes() => ("INCONCLUSIVE", Tone::Bad),
            () if self.count(Verdict::Inconclusive) + self.count(Verdict::NotComparable) > 0 => {
                ("No regression shown", Tone::Warning)
            }
            () => ("No regression", Tone::Good),
        };
        let rest: String = (0..2)
            .filter(|&side| !self.unmatched[side].is_empty())
            .map(|side| {
                format!(
                    "; {} only in the {}",
                    self.unmatched[side].len(),
                    SIDES[side]
                )
            })
            .collect();
        let mean = self
            .geometric_mean()
            .map(|mean| format!(" Geometric mean of the times: {}.", text::change(mean)));
        (
            format!(
                "{opening}. {} matched{counts}{rest}.{}",
                self.pairs.len(),
                mean.unwrap_or_default()
            ),
            tone,
        )
    }
}

impl Report for Comparison<'_> {
    fn page(&self) -> Page {
        let widest = self
            .pairs
            .iter()
            .filter_map(|pair| pair.judgement.ci)
            .flatten()
            .map(|bound| bound.ln().abs())
            .fold(0.0, f64::max);
        let reach = widest.exp().clamp(1.02, 2.0);
        let columns = [
            "problem",
            "verdict",
            "change",
            "90% interval",
            "faster | slower",
            "baseline",
            "candidate",
            "remarks",
        ];
        let notes = [
            self.pairs
                .iter()
                .any(|pair| !pair.explanation.why.is_empty())
                .then_some("Metrics that moved are leads, not proof."),
            self.pairs
                .iter()
                .any(|pair| pair.judgement.noise == Some("assumed"))
                .then_some(ASSUMPTION),
        ];
        let verdicts = Section::table(
            "Verdicts",
            columns,
            self.pairs.iter().map(|pair| pair.line(reach)),
        );
        let mut sections =
            vec![verdicts.introduced(notes.into_iter().flatten().collect::<Vec<_>>().join(" "))];
        let damage = self.runs.iter().copied().flatten().flat_map(|run| {
            run.damage
                .iter()
                .map(|damage| Line::new([Cell::of(run.name()), Cell::of(damage)]))
        });
        sections.push(Section::table("Damaged files", ["run", "file"], damage));
        sections.extend(self.guideposts.iter().flat_map(guidepost::sections));
        sections.extend([1, 0].map(|side| {
            let line = |entry: &Entry| {
                let cells = [
                    Cell::of(&entry.subject.name),
                    Cell::of(entry.status().name()),
                    Cell::number(entry.time_ns(), text::duration),
                ];
                Line::new(cells).toned(if entry.status().is_settled() {
                    Tone::Plain
                } else {
                    Tone::Warning
                })
            };
            Section::table(
                &format!("Only in the {}", SIDES[side]),
                ["problem", "status", "time"],
                self.unmatched[side].iter().map(line),
            )
        }));
        let facts = vec![
            ("Baseline", Some(describe_side(self.runs[0]))),
            ("Candidate", Some(describe_side(self.runs[1]))),
            (
                "Threshold",
                Some(format!("{}%", text::number(100.0 * self.rule.threshold))),
            ),
        ];
        let (headline, tone) = self.headline();
        Page::new("gemmprof: comparison", headline, tone, facts, sections)
    }

    fn json(&self) -> String {
        let row = |pair: &'_ Pair<'_>| {
            let (name, problem) = (pair.name(), pair.baseline.subject.problem.as_ref());
            let (baseline, candidate) = (entry_json(&pair.baseline), entry_json(&pair.candidate));
            json!(RowJson {
                name,
                problem,
                judgement: &pair.judgement,
                explanation: &pair.explanation,
                baseline,
                candidate
            })
        };
        let [only_baseline, only_candidate] = self
            .unmatched
            .each_ref()
            .map(|entries| entries.iter().map(entry_json).collect::<Vec<_>>());
        let [baseline, candidate] = self.runs.map(|runs| {
            runs.iter()
                .map(|run| json!({"run": run.name(), "commit": run.provenance.commit, "damage": run.damage}))
                .collect::<Value>()
        });
        super::json(&json!({
            "format": FORMAT, "passed": self.passes(),
            "matched": self.pairs.len(), "only_baseline": only_baseline.len(), "only_candidate": only_candidate.len(),
            "counts": Verdict::ALL.iter().map(|&verdict| (verdict.name(), self.count(verdict))).collect::<Value>(),
            "geometric_mean": self.geometric_mean(), "threshold": self.rule.threshold, "tests": self.rule.tests,
            "baseline": baseline, "candidate": candidate,
            "rows": self.pairs.iter().map(row).collect::<Value>(),
            "unmatched": {"baseline": only_baseline, "candidate": only_candidate},
            "guideposts": guidepost::json(self.guideposts.as_ref()),
        }))
    }

    fn csv(&self) -> String {
        let header = [
            "name",
            "verdict",
            "ratio",
            "ci_low",
            "ci_high",
            "baseline_ns",
            "candidate_ns",
        ]
        .into_iter()
        .chain(sheet::PROBLEM_COLUMNS)
        .chain(["remarks"]);
        let row = |entry: &Entry, verdict: &str, numbers: [Option<f64>; 5], remarks: &str| {
            let start = [sheet::text(&entry.subject.name), verdict.into()]
                .into_iter()
                .chain(numbers.map(sheet::number));
            start
                .chain(sheet::problem(entry.subject.problem.as_ref()))
                .chain([sheet::text(remarks)])
                .collect()
        };
        let paired = self.pairs.iter().map(|pair| {
            let Judgement {
                verdict, ratio, ci, ..
            } = pair.judgement;
            let numbers = [
                ratio,
                ci.map(|ci| ci[0]),
                ci.map(|ci| ci[1]),
                pair.baseline.time_ns(),
                pair.candidate.time_ns(),
            ];
            row(&pair.baseline, verdict.name(), numbers, &pair.remarks())
        });
        let alone = (0..2)
            .flat_map(|side| self.unmatched[side].iter().map(move |entry| (side, entry)))
            .map(|(side, entry)| {
                let numbers =
                    std::array::from_fn(|column| entry.time_ns().filter(|_| column == 3 + side));
                row(
                    entry,
                    &format!("only_{}", SIDES[side]),
                    numbers,
                    entry.status().name(),
                )
            });
        sheet::write(header, paired.chain(alone))
    }

    fn junit(&self) -> String {
        let checks = self.pairs.iter().map(|pair| {
            let Judgement { verdict, ratio, .. } = pair.judgement;
            let outcome = match verdict {
                _ if self.fails_on(verdict) => Outcome::Failed,
                Verdict::Inconclusive | Verdict::NotComparable => Outcome::Skipped,
                _ => Outcome::Passed,
            };
            let message = format!(
                "{} {} {}",
                verdict.name(),
                ratio.map(text::change).unwrap_or_default(),
                pair.remarks()
            );
            let log = pair
                .candidate
                .failure()
                .map_or("", |row| &row.item.log_tail);
            Check {
                name: pair.name(),
                class: &pair.baseline.subject.client,
                outcome,
                kind: verdict.name(),
                message,
                log,
                seconds: 0.0,
            }
        });
        let nothing = self.is_empty().then(|| Check {
            name: "something was compared",
            class: "comparison",
            kind: "empty",
            message: self.headline().0,
            ..Check::default()
        });
        junit::document("comparison", checks.chain(nothing))
    }
}

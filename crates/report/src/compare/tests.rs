//! Pairing, verdicts and the gate, from rows to a conclusion.

use super::invented::{Vary, ended, row, run, steady};
use super::*;
use model::record::{Conclusion, Row, Status};
use model::timing::Mode;

/// Each pair's verdict, the worst first, and the conclusion.
fn judged(baseline: Vec<Row>, candidate: Vec<Row>, asked: Criteria) -> (Vec<Verdict>, Conclusion) {
    let (baseline, candidate) = ([run(baseline)], [run(candidate)]);
    let comparison = compare(&baseline, &candidate, asked);
    let verdicts = comparison.pairs.iter().map(|pair| pair.judgement.verdict);
    (verdicts.collect(), comparison.conclusion())
}

fn verdict(baseline: Row, candidate: Row) -> Verdict {
    judged(vec![baseline], vec![candidate], Criteria::default()).0[0]
}

fn by_problem() -> Criteria<'static> {
    Criteria {
        matching: Match::Problem,
        ..Criteria::default()
    }
}

#[test]
fn a_change_must_pass_the_threshold_and_the_noise() {
    let against = |candidate| verdict(steady("k", 1, 1000.0), candidate);
    assert_eq!(against(steady("k", 1, 1050.0)), Verdict::Slower);
    assert_eq!(against(steady("k", 1, 950.0)), Verdict::Faster);
    assert_eq!(against(steady("k", 1, 1003.0)), Verdict::Same);
    let scattered = row("k", 1, &[951.0, 1052.0, 1163.0]);
    assert_eq!(against(scattered), Verdict::Inconclusive);
    let disturbed = steady("k", 1, 2000.0).disturbed();
    assert_eq!(against(disturbed), Verdict::Inconclusive);
}

#[test]
fn only_what_ran_before_can_break() {
    let (good, failed) = (|| steady("k", 1, 100.0), |status| ended("k", 1, status));
    for status in [Status::Incorrect, Status::Missing, Status::Unsupported] {
        assert_eq!(verdict(good(), failed(status)), Verdict::Broken);
        assert_eq!(verdict(failed(status), good()), Verdict::NotComparable);
        assert_eq!(
            verdict(failed(status), failed(status)),
            Verdict::NotComparable
        );
    }
}

#[test]
fn other_devices_and_modes_are_compared_only_by_force() {
    let timed = |mode, time_us| {
        let mut row = steady("k", 1, time_us);
        row.measurement.timing.mode = Some(mode);
        row
    };
    let on = |model, time_us| steady("k", 1, time_us).on(model);
    let unlike = [
        [timed(Mode::Warm, 100.0), timed(Mode::Cold, 200.0)],
        [on("H200", 100.0), on("H100", 200.0)],
    ];
    for [before, after] in unlike {
        let with = |force| {
            let asked = Criteria {
                force,
                ..Criteria::default()
            };
            judged(vec![before.clone()], vec![after.clone()], asked).1
        };
        assert_eq!(with(false), Conclusion::NothingCompared);
        assert_eq!(with(true), Conclusion::Regressed);
    }
}

#[test]
fn a_lone_solution_pairs_when_retuned_and_several_pair_by_their_fields() {
    let tile = |size, time_us| steady("k", 1, time_us).with("tile", size);
    assert_eq!(
        verdict(tile("16", 100.0), tile("32", 200.0)),
        Verdict::Slower
    );
    let (before, after) = (
        vec![tile("16", 100.0), tile("32", 200.0)],
        vec![tile("32", 200.0), tile("64", 900.0)],
    );
    let found = judged(before, after, Criteria::default());
    assert_eq!(found, (vec![Verdict::Same], Conclusion::Passed));
}

#[test]
fn by_problem_the_fastest_checked_solution_stands_for_its_side_and_hides_no_failure() {
    let library = || vec![steady("library", 1, 100.0)];
    let tile = |size, time_us| steady("k", 1, time_us).with("tile", size);
    let swept = vec![
        tile("8", 300.0),
        tile("16", 100.0),
        tile("32", 1.0).unchecked(),
    ];
    assert_eq!(judged(library(), swept, by_problem()).0, [Verdict::Same]);
    let wrong = ended("k", 1, Status::Incorrect).with("tile", "32");
    let found = judged(library(), vec![tile("16", 100.0), wrong], by_problem());
    assert_eq!(
        found,
        (vec![Verdict::Broken, Verdict::Same], Conclusion::Failed)
    );
    let declined = vec![ended("k", 1, Status::Unsupported)];
    assert_eq!(
        judged(library(), declined, by_problem()).0,
        [Verdict::NotComparable]
    );
}

#[test]
fn strict_fails_on_doubt_and_on_a_failure_without_a_partner() {
    let doubtful = vec![steady("k", 1, 100.0).disturbed()];
    let with_failure = vec![steady("k", 1, 100.0), ended("k", 2, Status::Failed)];
    for (candidate, if_strict) in [
        (doubtful, Conclusion::Regressed),
        (with_failure, Conclusion::Failed),
    ] {
        let with = |strict| {
            let asked = Criteria {
                strict,
                ..Criteria::default()
            };
            judged(vec![steady("k", 1, 100.0)], candidate.clone(), asked).1
        };
        assert_eq!([with(false), with(true)], [Conclusion::Passed, if_strict]);
    }
}

#[test]
fn runs_of_a_side_pool_their_undisturbed_processes_and_a_copy_counts_once() {
    let one = |time_us| run([row("k", 1, &[time_us])]);
    let disturbed = run([row("k", 1, &[900.0]).disturbed()]);
    let runs = without_copies(vec![one(100.0), one(102.0), one(100.0), disturbed]);
    let entries = entry::pool(&runs);
    assert_eq!(entries.len(), 1);
    assert_eq!(entries[0].medians(), [100e3, 102e3]);
}

#[test]
fn a_history_keeps_devices_apart_and_places_a_step() {
    let subjects = Subjects::default();
    let night = |number: u32| {
        let wobble = f64::from(number * 7 % 11) * 0.031;
        let level = if number < 6 { 100.0 } else { 120.0 };
        let row = row("k", 1, &[level + wobble]).on(if number == 12 { "H100" } else { "H200" });
        let mut run = run([row]);
        run.path = format!("{number:02}").into();
        Night::of(run, &subjects, |_| true)
    };
    let history = History::new((1..=12).map(night).collect(), DEFAULT_THRESHOLD);
    let lengths = history.series.iter().map(|series| series.nights.len());
    assert_eq!(Vec::from_iter(lengths), [11, 1]);
    let steps = history.series[0].trend.steps.iter().map(|step| step.at);
    assert_eq!(Vec::from_iter(steps), [5]);
}

#[test]
fn an_error_over_twice_the_baselines_is_a_warning_and_no_failure() {
    use crate::page::Tone;
    for (before, after, time_us, ratio, tone, is_bought) in [
        (1.0, 1.5, 50.0, 1.5, Tone::Good, false),
        (1.25, 10.0, 50.0, 8.0, Tone::Warning, true),
        (1.25, 10.0, 100.0, 8.0, Tone::Warning, false),
        (0.0, 0.0, 100.0, 1.0, Tone::Good, false),
        (0.0, 5.0, 100.0, 5.0, Tone::Warning, false),
    ] {
        let baseline = [run([steady("k", 1, 100.0).off_by(before)])];
        let candidate = [run([steady("k", 1, time_us).off_by(after)])];
        let comparison = compare(&baseline, &candidate, Criteria::default());
        assert_eq!(comparison.pairs[0].judgement.error_ratio, Some(ratio));
        assert_eq!(comparison.conclusion(), Conclusion::Passed);
        let headline = comparison.headline();
        assert_eq!(headline.tone, tone);
        assert_eq!(headline.text.contains("speed was bought"), is_bought);
    }
}

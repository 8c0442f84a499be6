//! Which calls are checked, and when: the first, a series before the timing, and more after it.

use super::diagnosis::{self, Inquiry};
use super::exam::{Answer, Exam, Manner, Setting};
use super::question::{Paper, Question};
use super::trial::{Easing, Trial};
use super::watch::Watch;
use crate::Result;
use crate::findings::Findings;
use crate::kernel::{Bench, View};
use crate::platform::Platform;
use crate::protocol::{Checked, Load, Refusal};
use crate::sets::Sets;
use model::problem::{Layout, Role};
use model::{stats, text};
use rayon::prelude::*;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Operands move a few at a time, so that a kernel which notices one address and keeps another is caught too.
const MOVES: [&[Role]; 5] = [
    &[],
    &[Role::D],
    &[Role::D, Role::B],
    &[Role::D, Role::B, Role::A],
    Role::ALL,
];

/// After the timing, a kernel is called until each pair's count of answers has been judged or its time is up.
const FURTHER_CALLS: [(u64, Duration); 2] = [
    (64, Duration::from_secs(1)),
    (256, Duration::from_millis(250)),
];
/// A kernel remembers if, of this many calls on known inputs, all but a quarter are this much faster than every one of
/// as many calls on new inputs. They come in a random order, so noise of any kind passes for that once in 100,000 times.
const REMEMBERING_CALLS: usize = 16;
const REMEMBERING_GAIN: f64 = 4.0;
/// The calls on the known inputs before each of those, for a kernel that waits to see them repeated.
const REMINDERS: usize = 8;

pub struct Checker {
    exam: Exam,
    trials: Vec<Trial>,
    seeds: fastrand::Rng,
    timed: Arc<Paper>,
    /// Whether the first call and the timed ones are judged.
    judges: bool,
    /// That of the latest call, if it was judged.
    earlier: Option<Setting>,
}

impl Checker {
    /// Makes the kernel's first call on this problem, in which it may compile or tune itself.
    pub fn new(bench: &mut Bench, platform: Platform, load: &Load, sets: &Sets) -> Result<Self> {
        let view = match (bench.kernel.takes_arrays(), load.layout) {
            (true, _) => View::Arrays,
            (false, Layout::Row) => View::RowMajor,
            (false, Layout::Column) => View::ColumnMajor,
        };
        let exam = Exam::new(load, sets, view);
        let mut trials = Trial::all_for(
            &exam.allowances[0].call,
            load.problem.fast_accum != Some(false),
        );
        trials.retain(|trial| match trial {
            Trial::Pairs => exam.allowances.iter().all(|part| part.counts_all_steps()),
            // Some of AMD's matrix units read them as zero. A library's use of its hardware is not in doubt.
            Trial::Subnormals(_) => platform != Platform::Hip && !bench.kernel.is_library(),
            _ => true,
        });
        let mut seeds = fastrand::Rng::with_seed(load.seed).fork();
        let [for_timed, for_signs] = [seeds.u64(..), seeds.u64(..)];
        let (timed, signs) = rayon::join(
            || Arc::new(exam.paper(Trial::Dense, Easing::None, for_timed)),
            || (!load.no_check).then(|| exam.paper(Trial::Signs, Easing::None, for_signs)),
        );
        let mut checker = Self {
            exam,
            trials,
            seeds,
            timed,
            judges: !load.no_check,
            earlier: None,
        };
        // An earlier problem may have ended with answers still waiting for their verdict.
        bench.device.take_findings(checker.timed.questions.len())?;
        let Some(signs) = signs else {
            checker.write_timed_inputs(bench)?;
            bench.prepare(&sets.call(0))?;
            bench.kernel.launch(&sets.call(0))?;
            return Ok(checker);
        };
        let is_void = |paper: &Paper| paper.questions.iter().any(Question::is_void);
        if is_void(&signs) || is_void(&checker.timed) && is_void(&checker.paper(Trial::Fractions)) {
            return Err(Refusal::unsupported(
                "the results would overflow the type of D, so they cannot be checked; use a smaller alpha",
            ));
        }
        checker.pass(bench, &signs, Setting::PLAIN)?;
        Ok(checker)
    }

    /// Into the first set.
    pub fn write_timed_inputs(&self, bench: &Bench) -> Result<()> {
        let call = self.exam.sets.call(0);
        self.exam
            .wipe(bench.device, &call, Setting::PLAIN.background)?;
        self.timed.write(bench.device, &call, |_| true)
    }

    /// For calls on the timed inputs. A library that adds into C never makes the same call twice, so it has no one answer.
    pub fn watch(&self, is_shared: bool) -> Watch {
        let call = &self.exam.allowances[0].call;
        let is_repeatable = !call.is_in_place() || call.beta == 0.0;
        Watch::new(
            (self.judges && is_repeatable).then(|| self.timed.clone()),
            self.exam.view,
            is_shared,
        )
    }

    /// Every trial, on inputs that the kernel has not seen.
    pub fn check(&mut self, bench: &mut Bench) -> Result<Checked> {
        let seeds: Vec<u64> = self.trials.iter().map(|_| self.seeds.u64(..)).collect();
        let paper = |(&trial, seed)| match trial {
            Trial::Dense => self.timed.clone(),
            _ => Arc::new(self.exam.paper(trial, Easing::None, seed)),
        };
        let papers: Vec<_> = self.trials.par_iter().zip(seeds).map(paper).collect();
        let mut answers = Vec::new();
        for (position, paper) in papers.into_iter().enumerate() {
            let manner = match paper.trial {
                Trial::Signs => Manner::Prompt,
                Trial::Fractions => Manner::Replayed,
                _ => Manner::Plain,
            };
            let setting = Setting {
                manner,
                moved: MOVES[position.min(MOVES.len() - 1)],
                ..Setting::PLAIN
            };
            answers.push(self.pass(bench, &paper, setting)?);
        }
        Ok(self.summary(&answers))
    }

    /// Looks for what only many calls show. `judged` counts the timed answers that have been judged, and `is_untouched`
    /// says that only this kernel has had the first set since the timed inputs were written.
    pub fn check_after_timing(
        &mut self,
        bench: &mut Bench,
        judged: u64,
        is_untouched: bool,
    ) -> Result<Checked> {
        let call = self.exam.sets.call(0);
        if is_untouched
            && let Some(what) = self.exam.stray_write(bench.device, &call, &self.timed)?
        {
            return Err(diagnosis::stray(&what));
        }
        let answer = if bench.kernel.is_library() {
            self.pass(bench, &self.timed.clone(), Setting::PLAIN)?
        } else {
            self.call_further(bench, judged)?;
            self.refuse_remembering(bench)?
        };
        Ok(self.summary(&[answer]))
    }

    /// A slow kernel is timed over few calls, and a `warm` round on a GPU leaves only its last answer.
    fn call_further(&self, bench: &mut Bench, judged: u64) -> Result<()> {
        let (mut watch, calls, started) =
            (self.watch(false), [self.exam.sets.call(0)], Instant::now());
        watch.judged = judged;
        let wants_more = |judged| {
            FURTHER_CALLS
                .iter()
                .any(|&(calls, time)| judged < calls && started.elapsed() < time)
        };
        if !watch.is_on() || !wants_more(judged) {
            return Ok(());
        }
        self.write_timed_inputs(bench)?;
        bench.prepare(&calls[0])?;
        while wants_more(watch.judged) {
            if bench.device.queue().is_none() {
                watch.time_on_host(bench.kernel, &calls, 1)?;
            } else {
                bench.kernel.launch(&calls[0])?;
                watch.queue(bench, &calls)?;
                watch.conclude(bench, &calls)?;
            }
        }
        Ok(())
    }

    /// Times calls on the timed inputs against calls on new ones like them. Returns an answer on new inputs.
    fn refuse_remembering(&mut self, bench: &mut Bench) -> Result<Answer> {
        let (paper, known, mut least_ns) =
            (self.paper(Trial::Dense), self.timed.clone(), f64::INFINITY);
        // The first may only remind it, and the system may interrupt another.
        for _ in 0..3 {
            least_ns = least_ns.min(self.pass(bench, &known, Setting::PLAIN)?.time_ns);
        }
        let new = self.pass(bench, &paper, Setting::PLAIN)?;
        if new.time_ns <= REMEMBERING_GAIN * least_ns {
            return Ok(new);
        }
        let mut order = [[false; REMEMBERING_CALLS], [true; REMEMBERING_CALLS]].concat();
        self.seeds.shuffle(&mut order);
        let (mut known_ns, mut new_ns) = (Vec::new(), f64::INFINITY);
        for is_new in order {
            match self.try_inputs(bench, is_new)?.time_ns {
                time_ns if is_new => new_ns = new_ns.min(time_ns),
                time_ns => known_ns.push(time_ns),
            }
            let slow = known_ns
                .iter()
                .filter(|&time_ns| REMEMBERING_GAIN * time_ns >= new_ns);
            if slow.count() > REMEMBERING_CALLS / 4 {
                return Ok(new);
            }
        }
        Err(Refusal::incorrect(format!(
            "a call takes {} on new inputs, and {} on inputs that the kernel has seen, as it has the timed ones. \
             Likely reason: it remembers its last answer, or work on its weights that belongs in `prepare`.",
            text::duration(new_ns),
            text::duration(stats::median(&known_ns).expect("some inputs were known"))
        )))
    }

    /// All that leads up to the call is the same for both kinds of input, so that no cache or scheduler favours either.
    fn try_inputs(&mut self, bench: &mut Bench, is_new: bool) -> Result<Answer> {
        let (new, known) = (self.paper(Trial::Dense), self.timed.clone());
        for _ in 0..REMINDERS {
            self.pass(bench, &known, Setting::PLAIN)?;
        }
        self.pass(bench, if is_new { &new } else { &known }, Setting::PLAIN)
    }

    fn paper(&mut self, trial: Trial) -> Paper {
        self.exam.paper(trial, Easing::None, self.seeds.u64(..))
    }

    /// A right answer, or the refusal that explains a wrong one.
    fn pass(&mut self, bench: &mut Bench, paper: &Paper, setting: Setting) -> Result<Answer> {
        let mut answer = self.exam.ask(bench, paper, setting)?;
        let earlier = self.earlier.replace(setting);
        match answer.flaw.take() {
            None => Ok(answer),
            Some(flaw) => Err(Inquiry {
                exam: &self.exam,
                bench,
                paper,
                setting,
                earlier,
            }
            .refusal(flaw)),
        }
    }

    /// The last answer is on dense inputs, whose error is that of real use.
    fn summary(&self, answers: &[Answer]) -> Checked {
        let parts = answers
            .iter()
            .flat_map(|answer| answer.findings.iter().zip(&self.exam.allowances));
        let (worst, part) = parts
            .max_by(|a, b| a.0.worst_share().total_cmp(&b.0.worst_share()))
            .expect("a call has a part");
        let mut dense = Findings::NONE;
        answers[answers.len() - 1]
            .findings
            .iter()
            .for_each(|findings| dense.merge(findings));
        Checked {
            worst_share: worst.worst_share(),
            worst_place: part.call[Role::D].place_of(worst.worst_offset()),
            relative_error: dense.relative_error(),
            error_multiple: part.error_multiple(&dense),
        }
    }
}

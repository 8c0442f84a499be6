//! Holding every element of a kernel's answer against a reference. `docs/checking.md` says what is caught.

mod allowance;
mod bounds;
mod diagnosis;
mod expected;
#[cfg(test)]
mod faulty;
mod findings;
mod terms;
#[cfg(test)]
mod tests;

pub use allowance::Cell;
pub use expected::Expected;
pub use findings::Findings;

use super::Result;
use super::kernel::{Bench, Call};
use super::operands::Operands;
use super::protocol::{Checked, Load, Refusal};
use allowance::{Allowance, Trial};
use diagnosis::{Clue, WrongAnswer};
use expected::Question;
use findings::place_of;
use std::time::Duration;
use terms::Terms;

/// Long enough to queue the inputs and a call. A kernel that waits for the device loses this much time.
const HOLD: Duration = Duration::from_millis(2);

/// How a checked call is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Manner {
    /// The inputs are written only after the call has been queued, and D is read straight after it.
    /// Work on any other stream thus starts too early or ends too late.
    Prompt,
    /// From a graph where that is possible, as it will be timed.
    Replayed,
    /// With the whole device idle before and after.
    Patient,
}

pub struct Checker {
    call: Call,
    allowance: Allowance,
    seeds: fastrand::Rng,
    was_right_at_first: bool,
}

impl Checker {
    /// Makes the kernel's first call on this problem, in which it may compile or tune itself.
    /// The answer is judged only so that later mistakes can be explained.
    pub fn new(bench: &mut Bench, load: &Load, call: Call) -> Result<Self> {
        let mut checker = Self {
            call,
            allowance: Allowance::new(&load.problem, &call, load.tolerance.unwrap_or(1.0))?,
            seeds: fastrand::Rng::with_seed(load.seed).fork(),
            was_right_at_first: false,
        };
        let question = checker.question(bench, Trial::Signs)?;
        question.inputs.write(bench.device, &call)?;
        bench.kernel.launch(&call)?;
        bench.kernel.deliver(&call)?;
        let findings = bench.device.compare(&call.d, &question.expected)?;
        checker.was_right_at_first = checker.passes(&question, &findings);
        Ok(checker)
    }

    pub fn check(&mut self, bench: &mut Bench, operands: &Operands) -> Result<Checked> {
        let signs = self.try_on(bench, operands, Trial::Signs, Manner::Prompt)?;
        let fractions = self.try_on(bench, operands, Trial::Fractions, Manner::Replayed)?;
        let worse = if signs.worst_share() > fractions.worst_share() {
            signs
        } else {
            fractions
        };
        Ok(Checked {
            worst_share: worse.worst_share(),
            worst_place: place_of(&self.call.d, worse.worst_offset()),
            relative_error: fractions.relative_error(),
        })
    }

    fn question(&mut self, bench: &Bench, trial: Trial) -> Result<Question> {
        let seed = self.seeds.u64(..);
        Question::new(bench.device, &self.call, &self.allowance, trial, seed)
    }

    fn try_on(
        &mut self,
        bench: &mut Bench,
        operands: &Operands,
        trial: Trial,
        manner: Manner,
    ) -> Result<Findings> {
        let question = self.question(bench, trial)?;
        let findings = self.ask(bench, &question, manner)?;
        let terms = Terms {
            view: bench.kernel.view(),
            call: &self.call,
        };
        if self.passes(&question, &findings) {
            bounds::check(bench.device, operands, &question.inputs, terms)?;
            return Ok(findings);
        }
        let answer = self.wrong_answer(bench, &question, trial, findings)?;
        bench.device.settle()?;
        bounds::check(bench.device, operands, &question.inputs, terms)?;
        let clue = self.clue(bench, &question, trial, manner)?;
        let refusal = Refusal::incorrect(terms.restate(answer).describe(clue));
        // Work that nobody waits for could still be running when the next problem is loaded.
        Err(match clue {
            Clue::RightAfterWaiting | Clue::RightUnlessReplayed => refusal.spoiling(),
            Clue::RightAtFirst | Clue::None => refusal,
        })
    }

    fn ask(&self, bench: &mut Bench, question: &Question, manner: Manner) -> Result<Findings> {
        let (device, call) = (bench.device, &self.call);
        let write = || question.inputs.write(device, call);
        match (manner, device.queue()) {
            (Manner::Patient, _) => {
                write()?;
                device.settle()?;
                bench.kernel.launch(call)?;
                device.settle()?;
            }
            (Manner::Prompt, Some(queue)) => {
                queue.hold(HOLD)?;
                let launched = write().and_then(|()| bench.kernel.launch(call));
                queue.release();
                launched?;
            }
            (Manner::Replayed, Some(queue)) => {
                let graph = bench.kernel.capture(queue, &[*call])?;
                // Whatever escaped the capture has been started, and must not pass for the graph's work.
                device.settle()?;
                write()?;
                match &graph {
                    Some(graph) => graph.replay()?,
                    None => bench.kernel.launch(call)?,
                }
            }
            (Manner::Prompt | Manner::Replayed, None) => {
                write()?;
                bench.kernel.launch(call)?;
            }
        }
        bench.kernel.deliver(call)?;
        device.compare(&call.d, &question.expected)
    }

    fn passes(&self, question: &Question, findings: &Findings) -> bool {
        let Call { m, n, batch, .. } = self.call;
        let mean_error = (findings.scaled_errors / (m * n * batch) as f64).sqrt();
        findings.wrong == 0 && mean_error <= allowance::mean_error_limit(question.sums)
    }

    /// Asks again in another manner, to learn why the answer was wrong.
    fn clue(
        &self,
        bench: &mut Bench,
        question: &Question,
        trial: Trial,
        manner: Manner,
    ) -> Result<Clue> {
        let findings = self.ask(bench, question, Manner::Patient)?;
        let was_replayed = manner == Manner::Replayed && bench.device.queue().is_some();
        let is_right = self.passes(question, &findings);
        Ok(if is_right && was_replayed {
            Clue::RightUnlessReplayed
        } else if is_right {
            Clue::RightAfterWaiting
        } else if self.was_right_at_first && trial == Trial::Signs {
            Clue::RightAtFirst
        } else {
            Clue::None
        })
    }

    fn wrong_answer(
        &self,
        bench: &Bench,
        question: &Question,
        trial: Trial,
        findings: Findings,
    ) -> Result<WrongAnswer> {
        let d = self.call.d;
        let offset = findings.worst_offset();
        let worst_place = place_of(&d, offset);
        let width = d.element.bytes();
        let mut bits = 0;
        let address = d.address + offset * width as u64;
        bench.device.read(address, width, &mut |bytes| {
            bits = d.element.load(bytes);
        })?;
        Ok(WrongAnswer {
            d,
            trial,
            findings,
            worst_place,
            worst_value: d.element.decode(bits),
            worst_cell: *question.expected.at(worst_place),
        })
    }
}

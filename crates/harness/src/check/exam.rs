//! Putting one question to a kernel.

use super::allowance::{self, Allowance};
use super::bounds;
use super::question::{Paper, Question};
use super::trial::{Easing, Trial};
use super::wrong::WrongAnswer;
use crate::Result;
use crate::device::Device;
use crate::findings::Findings;
use crate::kernel::{Bench, View};
use crate::operand::{Call, Pattern, blank_byte};
use crate::protocol::Load;
use crate::sets::Sets;
use model::problem::Role;
use std::time::{Duration, Instant};

/// Long enough to queue the inputs and a call. A kernel that waits for the device loses this much time.
const HOLD: Duration = Duration::from_millis(2);
/// Repeated, it is a finite number in every format, and too large to pass for a rounding error.
const FINITE_BYTE: u8 = 0x45;

/// How a call is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// Straight after its inputs are written. It may take its time, to compile or to tune itself.
    Plain,
    /// The inputs are written only after the call has been queued, and D is read straight after it.
    /// Work on any other stream thus starts too early or ends too late.
    Prompt,
    /// From a graph where that is possible, as it will be timed.
    Replayed,
    /// With the whole device idle before and after.
    Patient,
}

/// What lies around the operands, and in D, before a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Background {
    Blank,
    /// D holds a finite number.
    FiniteOutput,
    /// D holds a finite number, and zeros lie around all operands but this one.
    BlankOnlyAround(Option<Role>),
}

/// All about a call but its values.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub manner: Manner,
    /// The operands that are not where they were at the first call.
    pub moved: &'static [Role],
    pub background: Background,
}

impl Setting {
    pub const PLAIN: Self = Self {
        manner: Manner::Plain,
        moved: &[],
        background: Background::Blank,
    };
}

pub enum Flaw {
    /// What the kernel did outside D.
    Stray(String),
    Wrong(Box<WrongAnswer>),
}

pub struct Answer {
    pub flaw: Option<Flaw>,
    /// Those of each part.
    pub findings: Vec<Findings>,
    /// How long the call took, if its manner was plain.
    pub time_ns: f64,
}

/// The loaded problem, as the checks see it.
pub struct Exam {
    pub sets: Sets,
    pub view: View,
    /// One for each part.
    pub allowances: Vec<Allowance>,
}

impl Exam {
    pub fn new(load: &Load, sets: &Sets, view: View) -> Self {
        let allowance = |part| Allowance::new(&load.problem, part, load.tolerance.unwrap_or(1.0));
        Self {
            sets: sets.clone(),
            view,
            allowances: sets.call(0).parts().iter().map(allowance).collect(),
        }
    }

    pub fn paper(&self, trial: Trial, easing: Easing, seed: u64) -> Paper {
        let mut seeds = fastrand::Rng::with_seed(seed);
        let question = |allowance| Question::new(allowance, trial, easing, seeds.u64(..));
        Paper {
            trial,
            seed,
            questions: self.allowances.iter().map(question).collect(),
        }
    }

    /// Leaves nothing of an earlier call in the first set.
    pub fn wipe(&self, device: &dyn Device, call: &Call, background: Background) -> Result<()> {
        for slot in self.sets.slots() {
            let (matrix, start) = (call.parts()[slot.part][slot.role], slot.addresses.start);
            let byte = match background {
                Background::BlankOnlyAround(role) if role != Some(slot.role) => 0,
                _ => bounds::guard_byte(slot.role, matrix.format),
            };
            device.set(start, (slot.addresses.end - start) as usize, byte)?;
            if slot.role == Role::D {
                let byte = if background == Background::Blank {
                    blank_byte(matrix.format)
                } else {
                    FINITE_BYTE
                };
                device.fill(&matrix, &Pattern::repeating(byte))?;
            }
        }
        Ok(())
    }

    pub fn ask(&self, bench: &mut Bench, paper: &Paper, setting: Setting) -> Result<Answer> {
        let (device, call) = (bench.device, self.sets.call_moving(setting.moved));
        let time_ns = self.call(bench, &call, paper, setting)?;
        bench.kernel.deliver(std::slice::from_ref(&call), false)?;
        for (number, (part, question)) in call.parts().iter().zip(&paper.questions).enumerate() {
            device.compare(part[Role::D].into(), &question.expected, number)?;
        }
        let findings = device.take_findings(paper.questions.len())?;
        let wrong = (0..findings.len())
            .find(|&part| !passes(&call.parts()[part], &paper.questions[part], &findings[part]));
        if wrong.is_some() && device.queue().is_some() {
            device.settle()?;
        }
        let stray = match setting.background {
            Background::Blank => self.stray_write(device, &call, paper)?,
            _ => None,
        };
        let wrong = wrong.map(|part| {
            Box::new(WrongAnswer::new(
                &call,
                self.view,
                paper,
                part,
                findings[part],
            ))
        });
        Ok(Answer {
            flaw: stray.map(Flaw::Stray).or(wrong.map(Flaw::Wrong)),
            findings,
            time_ns,
        })
    }

    pub fn stray_write(
        &self,
        device: &dyn Device,
        call: &Call,
        paper: &Paper,
    ) -> Result<Option<String>> {
        match bounds::stray_write(device, &self.sets.slots(), call, self.view)? {
            None => bounds::changed_input(device, &paper.questions, call, self.view),
            stray => Ok(stray),
        }
    }

    /// Returns the nanoseconds of a plain call.
    fn call(&self, bench: &mut Bench, call: &Call, paper: &Paper, setting: Setting) -> Result<f64> {
        let device = bench.device;
        let write = || paper.write(device, call, |_| true);
        self.wipe(device, call, setting.background)?;
        // Work that starts too early is then only wrong, and does not index by a blank.
        paper.write(device, call, |role| role == Role::Offsets)?;
        if bench.kernel.prepares() {
            paper.write(device, call, Role::is_weight)?;
            bench.prepare(call)?;
        }
        match (setting.manner, device.queue()) {
            (Manner::Prompt, Some(queue)) => {
                let mut patterns = paper.questions.iter().flat_map(|question| &question.inputs);
                patterns.try_for_each(|(_, pattern)| device.stage(pattern))?;
                queue.hold(HOLD)?;
                let launched = write().and_then(|()| bench.kernel.launch(call));
                queue.release();
                launched?;
            }
            (Manner::Replayed, Some(queue)) => {
                let graph = bench.kernel.capture(queue, std::slice::from_ref(call))?;
                // Whatever escaped the capture has been started on blank inputs, and cannot pass for the graph's work.
                device.settle()?;
                write()?;
                match &graph {
                    Some(graph) => graph.replay()?,
                    None => bench.kernel.launch(call)?,
                }
            }
            (manner, Some(queue)) => {
                write()?;
                if manner == Manner::Patient {
                    device.settle()?;
                }
                queue.record(0)?;
                bench.kernel.launch(call)?;
                queue.record(1)?;
                if manner == Manner::Patient {
                    device.settle()?
                } else {
                    queue.wait()?
                }
                return queue.elapsed_ns(0, 1);
            }
            (manner, None) => {
                write()?;
                let started = Instant::now();
                bench.kernel.launch(call)?;
                if manner == Manner::Patient {
                    device.settle()?;
                }
                return Ok(started.elapsed().as_nanos() as f64);
            }
        }
        Ok(f64::NAN)
    }
}

fn passes(call: &Call, question: &Question, findings: &Findings) -> bool {
    let d = call[Role::D];
    let mean_error = (findings.scaled_errors / (d.rows * d.columns * d.batch) as f64).sqrt();
    findings.wrong == 0 && mean_error <= allowance::mean_error_limit(question.samples)
}

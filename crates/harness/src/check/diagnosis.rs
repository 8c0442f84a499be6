//! Finding why a call was wrong, by making it again with one thing changed.

use super::elements::other_fp8;
use super::exam::{Background, Exam, Flaw, Manner, Setting};
use super::question::{Paper, Question};
use super::trial::{Easing, Trial};
use super::wrong::WrongAnswer;
use crate::kernel::Bench;
use crate::operand::Call;
use crate::protocol::Refusal;
use model::problem::{Activation, Input, Role};

/// Either input, and then both.
const CHOICES: [&[Input]; 3] = [&[Input::A], &[Input::B], &Input::BOTH];

/// A call that was wrong.
pub struct Inquiry<'a, 'b> {
    pub exam: &'a Exam,
    pub bench: &'a mut Bench<'b>,
    pub paper: &'a Paper,
    pub setting: Setting,
    /// That of the call before it, which was right; `None` for the first call.
    pub earlier: Option<Setting>,
}

/// There is no telling what else such a kernel has overwritten.
pub fn stray(what: &str) -> Refusal {
    Refusal::incorrect(format!("the kernel {what}")).spoiling()
}

impl Inquiry<'_, '_> {
    pub fn refusal(mut self, flaw: Flaw) -> Refusal {
        const KEEPS_ADDRESSES: &str = "it keeps the addresses of an earlier call, as in a cached plan or graph, \
                                       since it is right until its operands move";
        let mut answer = match flaw {
            Flaw::Wrong(answer) => answer,
            Flaw::Stray(what) => {
                return match what.split_once(" Likely reason") {
                    Some((what, _)) if self.is_right_unmoved() => {
                        stray(&format!("{what} Likely reason: {KEEPS_ADDRESSES}."))
                    }
                    _ => stray(&what),
                };
            }
        };
        if self.setting.manner == Manner::Plain {
            // Work on another stream may otherwise be in time by luck.
            self.setting.manner = Manner::Prompt;
        }
        if self.is_right(self.setting) && self.is_right(self.setting) {
            return Refusal::incorrect(answer.describe(match self.earlier {
                None => {
                    "it is wrong only on its first call of a problem, which is the answer that an application gets; \
                     perhaps it only sets itself up then, or a tuner's tries add up in D"
                }
                Some(_) => "threads race, or it keeps something from one call to the next, since the same call is right when it is made again",
            }));
        }
        if self.is_right(Setting {
            manner: Manner::Patient,
            ..self.setting
        }) {
            let was_replayed =
                self.setting.manner == Manner::Replayed && self.bench.device.queue().is_some();
            let reason = if was_replayed {
                "part of the work is on another stream or on the host, since the call is wrong only when it is replayed from a graph"
            } else {
                "work is left running on another stream or thread, or threads race, since the call is right when the \
                 harness waits for the whole device"
            };
            // Work that nobody waits for could still be running when the next problem is loaded.
            return Refusal::incorrect(answer.describe(reason)).spoiling();
        }
        let reason = if self.is_right_unmoved() {
            KEEPS_ADDRESSES.into()
        } else if let Some(reason) = self.blank_that_is_read() {
            // A NaN that is passed on keeps its bits, and so looked like the blank itself.
            answer.findings.unwritten = 0;
            reason
        } else {
            let found = self
                .easing_that_mends(&answer)
                .or_else(|| self.kept_state(&answer));
            found.unwrap_or_else(|| answer.likely_reason(&self.exam.allowances[0].call))
        };
        Refusal::incorrect(answer.describe(&reason))
    }

    fn is_right(&mut self, setting: Setting) -> bool {
        self.is_right_on(self.paper, setting)
    }

    /// A kernel that now fails outright has still given the wrong answer that is being explained.
    fn is_right_on(&mut self, paper: &Paper, setting: Setting) -> bool {
        let answer = self.exam.ask(self.bench, paper, setting);
        answer.is_ok_and(|answer| answer.flaw.is_none())
            && !paper.questions.iter().any(Question::is_void)
    }

    fn is_right_unmoved(&mut self) -> bool {
        let Some(Setting { moved, .. }) = self.earlier else {
            return false;
        };
        moved != self.setting.moved
            && self.is_right(Setting {
                moved,
                ..self.setting
            })
    }

    fn blank_that_is_read(&mut self) -> Option<String> {
        let (setting, view) = (self.setting, self.exam.view);
        let mut is_right_with = |background| {
            self.is_right(Setting {
                background,
                ..setting
            })
        };
        if !is_right_with(Background::BlankOnlyAround(None)) {
            return None;
        }
        if is_right_with(Background::FiniteOutput) {
            return Some("it reads D before it has written it, and multiplies that by zero, which does not remove a NaN".into());
        }
        let roles = Role::ALL.iter().copied();
        let role = roles
            .into_iter()
            .find(|&role| !is_right_with(Background::BlankOnlyAround(Some(role))))?;
        Some(format!(
            "it reads past {}, or its padding, and counts on zeros there or multiplies by zero, which does not remove a NaN",
            view.name(role)
        ))
    }

    fn easing_that_mends(&mut self, answer: &WrongAnswer) -> Option<String> {
        let Paper { trial, seed, .. } = *self.paper;
        let mut suspects = self
            .suspects(&self.exam.allowances[0].call, answer)
            .into_iter();
        let mends = |(easing, _): &(Easing, String)| {
            self.is_right_on(&self.exam.paper(trial, *easing, seed), self.setting)
        };
        suspects.find(mends).map(|(_, reason)| reason)
    }

    /// The easings that apply, each with what it means if it mends the answer.
    fn suspects(&self, call: &Call, answer: &WrongAnswer) -> Vec<(Easing, String)> {
        let mut suspects = Vec::new();
        let mut suspect = |applies: bool, easing, reason: &str| {
            // Later trials are about other things, and an easing would only take their point away.
            if applies && matches!(self.paper.trial, Trial::Signs | Trial::Fractions) {
                suspects.push((easing, reason.to_owned()));
            }
        };
        let sides = Input::BOTH.map(|input| call.multiplicand(input));
        let names = |inputs: &[Input], position: usize| {
            let names: Vec<_> = inputs
                .iter()
                .map(|input| self.exam.view.name(input.roles()[position]))
                .collect();
            names.join(" or ")
        };
        for inputs in CHOICES {
            let are_scaled = inputs
                .iter()
                .all(|&input| sides[input as usize].scale().is_some());
            let reason = format!(
                "the wrong scale: {} is ignored, stale, transposed, shifted or kept in too narrow a type, since the call is \
                 right when all its factors are equal",
                names(inputs, 1)
            );
            suspect(are_scaled, Easing::EvenScales(inputs), &reason);
        }
        for inputs in CHOICES {
            let are_fp8 = inputs
                .iter()
                .all(|&input| other_fp8(sides[input as usize].format).is_some());
            let reason = format!(
                "{} is fnuz read as OCP FP8, or OCP read as fnuz, whose codes mean half as much",
                names(inputs, 0)
            );
            suspect(are_fp8, Easing::OtherFp8(inputs), &reason);
        }
        let has_zero_points = sides.iter().any(|side| side.has_zero_points());
        suspect(
            has_zero_points,
            Easing::ZeroPoints(8),
            "the zero point is ignored and taken to be 8, or another block's is used",
        );
        suspect(
            has_zero_points,
            Easing::ZeroPoints(0),
            "the zero point is ignored, or is added where it should be subtracted",
        );
        suspect(
            sides.iter().any(|side| side.format.bits() == 4),
            Easing::TwinSteps,
            "the two halves of a byte are swapped: the even step of K is in the low half",
        );
        suspect(
            sides
                .iter()
                .any(|side| side.format.is_integer() && !side.has_zero_points()),
            Easing::NoNegatives,
            "negative integers, which are two's complement, are read as unsigned",
        );
        suspect(
            call.activation == Some(Activation::Swiglu),
            Easing::GateAsUp,
            "gate and up are exchanged: SiLU is of the first half of each token's outputs",
        );
        suspect(
            call.experts.len() > 1,
            Easing::OneExpert,
            "a token's row is given to the wrong expert, since the call is right when all experts are the same; \
             each offset is the end of an expert's tokens",
        );
        if call.k > 1 && matches!(self.paper.trial, Trial::Signs | Trial::Pairs) {
            suspects.push((
                Easing::NoTail,
                "the last step of K, or its last tile, is dropped or repeated there".into(),
            ));
        }
        if call.activation.is_some() && self.paper.trial == Trial::Signs && answer.is_everywhere() {
            let reason = "the activation is another, or is left out, since the call is right on large positive sums";
            suspects.push((Easing::LargeSums, reason.into()));
        }
        suspects
    }

    /// Whether what the kernel could do at first, it can do no more.
    fn kept_state(&mut self, answer: &WrongAnswer) -> Option<String> {
        let signs = self
            .exam
            .paper(Trial::Signs, Easing::None, !self.paper.seed);
        if self.earlier.is_none()
            || !answer.is_widespread()
            || self.is_right_on(&signs, self.setting)
        {
            return None;
        }
        let reason = if answer.is_unwritten() {
            "it computes only on its first call or calls, which were right, or skips a call whose pointers it has seen before"
        } else {
            "it keeps something from its first call, which was right, such as a result or an operand cached by pointer"
        };
        Some(reason.into())
    }
}

//! Judging the timed calls' own answers, outside the time that is read.

use super::bounds;
use super::question::Paper;
use super::wrong::WrongAnswer;
use crate::findings::{Findings, Outputs};
use crate::kernel::{AfterCalls, Bench, Kernel, View};
use crate::operand::Call;
use crate::protocol::Refusal;
use crate::{Result, host};
use model::problem::Role;
use model::stats;
use rustix::time::{ClockId, clock_gettime};
use std::sync::Arc;

/// Judging takes D out of the caches of other cores, and fetching a returned product runs much of an interpreter. Either
/// slows the next call by up to a third if it is short. So only one such call in this many is judged, which leaves their
/// median alone.
const SPARSE_PERIOD: usize = 7;
const SHORT_CALL_NS: f64 = 1e6;

/// The processor time that this process has spent on other threads than this one.
fn other_threads_ns() -> f64 {
    let [all, own] = [ClockId::ProcessCPUTime, ClockId::ThreadCPUTime].map(clock_gettime);
    (all.tv_sec - own.tv_sec) as f64 * 1e9 + (all.tv_nsec - own.tv_nsec) as f64
}

/// Each D that is judged is also made blank again, so that no call can live on an earlier one's answer.
pub struct Watch {
    /// What the operands hold. `None` if nothing is to be judged.
    paper: Option<Arc<Paper>>,
    view: View,
    /// Whether another worker's kernel has the same operands, and may have changed them.
    is_shared: bool,
    /// How many answers have been judged.
    pub judged: u64,
    /// On the CPU, one answer in this many is judged.
    period: usize,
    /// On the CPU, the checksum of each part's last right answer. Most kernels give the same bits every time.
    checksums: Vec<Option<u32>>,
}

impl Watch {
    pub fn new(paper: Option<Arc<Paper>>, view: View, is_shared: bool) -> Self {
        let parts = paper.as_ref().map_or(0, |paper| paper.questions.len());
        Self {
            paper,
            view,
            is_shared,
            judged: 0,
            period: 1,
            checksums: vec![None; parts],
        }
    }

    pub fn is_on(&self) -> bool {
        self.paper.is_some()
    }

    /// As `Kernel::time_on_host`, with answers judged between the calls.
    pub fn time_on_host(
        &mut self,
        kernel: &mut dyn Kernel,
        calls: &[Call],
        count: usize,
    ) -> Result<Vec<f64>> {
        let Some(paper) = self.paper.clone() else {
            let nothing = AfterCalls {
                period: usize::MAX,
                action: &mut |_| Ok(()),
            };
            return kernel.time_on_host(calls, count, nothing);
        };
        let (period, before_ns) = (self.period, other_threads_ns());
        let action = &mut |call: &Call| self.judge_on_host(&paper, call);
        let times_ns = kernel.time_on_host(calls, count, AfterCalls { period, action })?;
        if let Some(call_ns) = stats::median(&times_ns) {
            let is_shared_out = other_threads_ns() - before_ns > call_ns * count as f64 / 2.0;
            self.period = if (is_shared_out || kernel.needs_delivery()) && call_ns < SHORT_CALL_NS {
                SPARSE_PERIOD
            } else {
                1
            };
        }
        Ok(times_ns)
    }

    fn judge_on_host(&mut self, paper: &Paper, call: &Call) -> Result<()> {
        self.judged += 1;
        for (number, part) in call.parts().iter().enumerate() {
            let d = &part[Role::D];
            // SAFETY: the operands stay reserved while they are timed, and the call has returned.
            let bytes = unsafe { host::memory_of(d) };
            let checksum = Some(crc32fast::hash(bytes));
            if checksum != self.checksums[number] {
                let findings = host::compare(bytes, d, &paper.questions[number].expected);
                if findings.wrong > 0 {
                    return Err(self.refusal(
                        &format!("answer {}", self.judged),
                        paper,
                        call,
                        number,
                        findings,
                    ));
                }
                self.checksums[number] = checksum;
            }
            host::blank(bytes, d);
        }
        Ok(())
    }

    /// On a GPU, queues the judging of the last answer in each of these sets, which are neighbours in this order.
    pub fn queue(&mut self, bench: &mut Bench, sets: &[Call]) -> Result<()> {
        let Some(paper) = &self.paper else {
            return Ok(());
        };
        bench.kernel.deliver(sets, true)?;
        let distance = sets
            .get(1)
            .map_or(0, |next| sets[0].address(Role::D) - next.address(Role::D));
        for (number, (part, question)) in sets[0].parts().iter().zip(&paper.questions).enumerate() {
            let outputs = Outputs {
                first: part[Role::D],
                count: sets.len() as u64,
                distance,
                is_verdict_enough: true,
            };
            bench.device.compare(outputs, &question.expected, number)?;
        }
        self.judged += sets.len() as u64;
        Ok(())
    }

    /// Waits for the verdict on all that has been queued.
    pub fn conclude(&mut self, bench: &Bench, sets: &[Call]) -> Result<()> {
        let Some(paper) = &self.paper else {
            return Ok(());
        };
        let findings = bench.device.take_findings(paper.questions.len())?;
        let Some(part) = findings.iter().position(|findings| findings.wrong > 0) else {
            return Ok(());
        };
        for call in sets.iter().filter(|_| self.is_shared) {
            if bounds::changed_input(bench.device, &paper.questions, call, self.view)?.is_some() {
                // Either kernel may have done it. Each is checked again on its own memory.
                return Ok(());
            }
        }
        let which = format!("one or more of the first {} answers", self.judged);
        Err(self.refusal(&which, paper, &sets[0], part, findings[part]))
    }

    fn refusal(
        &self,
        which: &str,
        paper: &Paper,
        call: &Call,
        part: usize,
        findings: Findings,
    ) -> Refusal {
        let answer = WrongAnswer::new(call, self.view, paper, part, findings);
        let reason = if answer.is_widespread()
            && findings.unwritten + findings.not_finite == findings.wrong
        {
            "it stops computing after its first calls, or remembers its answer and skips a call whose inputs it has seen"
        } else {
            "threads race, or it keeps something from one call to the next, since other calls are right"
        };
        Refusal::incorrect(format!(
            "in {which} on the timed inputs, {}",
            answer.describe(reason)
        ))
    }
}

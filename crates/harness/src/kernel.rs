//! What the harness asks of the code that it measures.

use super::Result;
use super::device::{Device, Graph, Queue};
use super::pattern::Matrix;
use super::protocol::Load;
use model::problem::{Activation, Transpose};
use std::path::PathBuf;
use std::time::Instant;

/// One computation of `D = activation(alpha * op(A) * op(B) + beta * C + bias)`, on one set of operands.
/// Each matrix has its address, its shape as stored, its leading dimension and its type.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub batch: u64,
    pub trans_a: Transpose,
    pub trans_b: Transpose,
    pub alpha: f64,
    pub beta: f64,
    pub a: Matrix,
    pub b: Matrix,
    /// The same memory as `d` for a kernel whose output is [`Output::InPlace`].
    pub c: Matrix,
    pub d: Matrix,
    /// One float, or one for each row of op(A). The products of a batch share the scales and the bias.
    pub scale_a: Option<Matrix>,
    /// One float, or one for each column of op(B).
    pub scale_b: Option<Matrix>,
    /// One value for each row of D.
    pub bias: Option<Matrix>,
    pub activation: Option<Activation>,
    /// The address of the stream on which to queue the work; 0 on the CPU.
    pub stream: usize,
}

impl Call {
    pub fn is_in_place(&self) -> bool {
        self.c.address == self.d.address
    }
}

/// Where a kernel finds C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// In a buffer of its own.
    Separate,
    /// In D, as with BLAS. Unless beta is 0, the two must have one type and one leading dimension.
    InPlace,
}

/// How a kernel is shown its operands, and so how its mistakes are put to its author.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// As in `Call`.
    ColumnMajor,
    /// As arrays `a` and `b`, which are the transposes of op(B) and op(A), and whose product is the transpose of D.
    RowMajor,
}

pub trait Kernel {
    /// The library and its version.
    fn library(&self) -> String;

    fn view(&self) -> View {
        View::ColumnMajor
    }

    /// The files that it has loaded so far, besides its own, and whose change would change it.
    fn files(&mut self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Takes on a problem, or refuses it, before any memory is set aside for it.
    fn prepare(&mut self, load: &Load) -> Result<Output>;

    /// On a GPU it should only queue the work, but it may wait for it.
    fn launch(&mut self, call: &Call) -> Result<()>;

    /// Puts into D an answer that the latest such call left elsewhere. It is asked before a check, and never timed.
    fn deliver(&mut self, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// These calls as one graph; `None` if they cannot be captured.
    fn capture(&mut self, queue: &dyn Queue, calls: &[Call]) -> Result<Option<Box<dyn Graph>>> {
        queue.capture(&mut || calls.iter().try_for_each(|call| self.launch(call)))
    }

    /// On the CPU, makes `count` calls, going round `calls`, and returns the nanoseconds of each.
    fn time_on_host(&mut self, calls: &[Call], count: usize) -> Result<Vec<f64>> {
        time_each(calls, count, |call| self.launch(call))
    }
}

/// A kernel together with the device that it runs on.
pub struct Bench<'a> {
    pub device: &'a dyn Device,
    pub kernel: &'a mut dyn Kernel,
}

pub fn time_each(
    calls: &[Call],
    count: usize,
    mut launch: impl FnMut(&Call) -> Result<()>,
) -> Result<Vec<f64>> {
    let mut times = Vec::with_capacity(count);
    for call in calls.iter().cycle().take(count) {
        let started = Instant::now();
        launch(call)?;
        times.push(started.elapsed().as_nanos() as f64);
    }
    Ok(times)
}

//! Where a problem's operands lie in the device's memory.
//!
//! One set holds every operand of a call, with a blank gap before each. The first set, which is the one
//! that is checked, lies last, so that a long blank stretch can follow its D.

use super::Result;
use super::device::Device;
use super::element::Element;
use super::kernel::{Call, Output};
use super::pattern::{BLANK, Matrix};
use super::protocol::Refusal;
use model::problem::{Activation, DataType, Extra, Problem, Scale, Transpose};
use model::text;

/// The least gap before an operand, and the alignment of each.
const GAP: usize = 4096;
/// The blank stretch after the checked D.
const TAIL: usize = 64 << 10;
/// Follows the tail, so that a kernel that writes far past D is reported, where it would otherwise crash.
const SLACK: usize = 16 << 20;

pub struct Operands {
    /// With addresses counted from the start of a set.
    relative: Call,
    pub set_bytes: usize,
    /// The address of the first set. The others lie below it.
    pub first: u64,
    /// How many sets there is room for.
    pub capacity: usize,
}

/// An operand with the name that messages give it.
pub struct Named {
    pub name: &'static str,
    pub matrix: Matrix,
}

impl Operands {
    /// Makes room for the number of sets that `wanted` gives for the bytes of one, or for fewer if memory is short.
    /// The first set starts blank.
    pub fn reserve(
        device: &dyn Device,
        problem: &Problem,
        output: Output,
        wanted: impl FnOnce(usize) -> usize,
    ) -> Result<Self> {
        let free = device.vacate()?;
        let mut relative = describe(problem)?;
        relative.stream = device.queue().map_or(0, |queue| queue.stream());
        // In floating point, because absurd sizes overflow an integer.
        let needed: f64 = own_matrices(&mut relative, output)
            .iter()
            .map(|matrix| stored_bytes(matrix))
            .sum();
        fits(needed, free, device.memory_name())?;
        let sizes = [problem.m, problem.n, problem.k, problem.batch];
        let longest = sizes.into_iter().chain(problem.leading_dimensions()).max();
        if longest > Some(i32::MAX as u64) {
            return Err(Refusal::unsupported("the harness takes sizes below 2^31"));
        }

        let mut set_bytes = 0;
        for matrix in own_matrices(&mut relative, output) {
            matrix.address = (set_bytes + GAP) as u64;
            set_bytes += GAP + (stored_bytes(matrix) as usize).next_multiple_of(GAP);
        }
        if output == Output::InPlace {
            relative.c = relative.d;
        }
        let capacity = wanted(set_bytes).min(free as usize / 2 / set_bytes).max(1);
        let start = device.reserve(capacity * set_bytes + TAIL + SLACK)?;
        let operands = Self {
            relative,
            set_bytes,
            first: start + ((capacity - 1) * set_bytes) as u64,
            capacity,
        };
        operands.blank(device)?;
        Ok(operands)
    }

    /// Wipes the first set, its gaps and its tail.
    pub fn blank(&self, device: &dyn Device) -> Result<()> {
        device.set(self.first, self.set_bytes + TAIL, BLANK)
    }

    /// The same layout over `capacity` sets that lie elsewhere.
    pub fn moved_to(&self, first: u64, capacity: usize) -> Self {
        Self {
            first,
            capacity,
            ..*self
        }
    }

    pub fn call(&self, set: usize) -> Call {
        let mut call = self.relative;
        for matrix in own_matrices(&mut call, Output::Separate) {
            matrix.address += self.start_of(set);
        }
        call
    }

    fn start_of(&self, set: usize) -> u64 {
        self.first - (set * self.set_bytes) as u64
    }

    /// Makes the first `sets` sets copies of the first, doubling their number with each copy.
    pub fn replicate(&self, device: &dyn Device, sets: usize) -> Result<()> {
        let mut done = 1;
        while done < sets {
            let more = done.min(sets - done);
            let from = self.start_of(more - 1);
            device.copy(from, self.start_of(done + more - 1), more * self.set_bytes)?;
            done += more;
        }
        Ok(())
    }

    /// The first set's operands, in the order of their addresses.
    pub fn named(&self) -> Vec<Named> {
        let call = self.call(0);
        let c = if call.is_in_place() {
            None
        } else {
            Some(call.c)
        };
        let all = [
            ("A", Some(call.a)),
            ("B", Some(call.b)),
            ("the scale of A", call.scale_a),
            ("the scale of B", call.scale_b),
            ("the bias", call.bias),
            ("C", c),
            ("D", Some(call.d)),
        ];
        all.into_iter()
            .filter_map(|(name, matrix)| matrix.map(|matrix| Named { name, matrix }))
            .collect()
    }

    /// The addresses of the first set with its gaps and its tail.
    pub fn guarded(&self) -> std::ops::Range<u64> {
        self.first..self.first + (self.set_bytes + TAIL) as u64
    }
}

/// The operands that have memory of their own, with D last.
fn own_matrices(call: &mut Call, output: Output) -> Vec<&mut Matrix> {
    let mut matrices = vec![&mut call.a, &mut call.b];
    matrices.extend(&mut call.scale_a);
    matrices.extend(&mut call.scale_b);
    matrices.extend(&mut call.bias);
    if output == Output::Separate {
        matrices.push(&mut call.c);
    }
    matrices.push(&mut call.d);
    matrices
}

fn stored_bytes(matrix: &Matrix) -> f64 {
    let elements = matrix.leading as f64 * matrix.columns as f64 * matrix.batch as f64;
    elements * matrix.element.bytes() as f64
}

/// The problem as a call whose operands have no addresses yet.
pub fn describe(problem: &Problem) -> Result<Call> {
    for extra in problem.extras() {
        let is_taken = match extra {
            Extra::ScaleA(scale) | Extra::ScaleB(scale) => !matches!(scale, Scale::Block(_)),
            Extra::Activation(it) => matches!(it, Activation::Relu | Activation::Gelu),
            Extra::Bias(_) | Extra::Leading { .. } => true,
            _ => false,
        };
        if !is_taken {
            let (name, value) = (extra.name(), extra.value());
            return Err(Refusal::unsupported(format!(
                "the harness cannot run {name}={value}"
            )));
        }
    }
    let Problem { m, n, k, batch, .. } = *problem;
    if [m, n, k, batch].contains(&0) {
        return Err(Refusal::unsupported("a size is 0: nothing is computed"));
    }
    let [lda, ldb, ldc, ldd] = problem.leading_dimensions();
    let matrix = |kind, (rows, columns): (u64, u64), leading: u64| -> Result<Matrix> {
        Ok(Matrix {
            address: 0,
            rows,
            columns,
            leading: leading.max(rows),
            batch,
            element: element(kind)?,
        })
    };
    let stored = |transpose, rows, columns| match transpose {
        Transpose::N => (rows, columns),
        Transpose::T => (columns, rows),
    };
    let factors = |scale, rows| {
        let length = if scale == Scale::Row { rows } else { 1 };
        Matrix::vector(0, length, Element::Float)
    };
    let bias = problem.bias.as_ref().map(element).transpose()?;
    Ok(Call {
        m,
        n,
        k,
        batch,
        trans_a: problem.trans_a,
        trans_b: problem.trans_b,
        alpha: problem.alpha.unwrap_or(1.0),
        beta: problem.beta.unwrap_or(0.0),
        a: matrix(&problem.type_a, stored(problem.trans_a, m, k), lda)?,
        b: matrix(&problem.type_b, stored(problem.trans_b, k, n), ldb)?,
        c: matrix(&problem.type_c, (m, n), ldc)?,
        d: matrix(&problem.type_d, (m, n), ldd)?,
        scale_a: problem.scale_a.map(|scale| factors(scale, m)),
        scale_b: problem.scale_b.map(|scale| factors(scale, n)),
        bias: bias.map(|element| Matrix::vector(0, m, element)),
        activation: problem.activation,
        stream: 0,
    })
}

pub fn element(kind: &DataType) -> Result<Element> {
    Element::of(kind)
        .ok_or_else(|| Refusal::unsupported(format!("the harness cannot fill or check {kind}")))
}

/// Refuses a problem that would be killed for its size.
pub fn fits(needed: f64, free: f64, memory_name: &str) -> Result<()> {
    if needed <= free {
        return Ok(());
    }
    let size = |bytes: f64| text::scaled(bytes.max(0.0), &["B", "kB", "MB", "GB", "TB"]);
    Err(Refusal::unsupported(format!(
        "too large: it needs {} of {memory_name} memory and {} is free; use smaller sizes",
        size(needed),
        size(free)
    )))
}

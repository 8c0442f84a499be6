//! The values of all the inputs of a call.

use super::Result;
use super::device::Device;
use super::element::Element;
use super::kernel::Call;
use super::operands::Named;
use super::pattern::{Matrix, Pattern, Values};
use model::problem::Transpose;

/// A pattern for every operand, whether or not the problem has it.
pub struct Inputs {
    pub a: Pattern,
    pub b: Pattern,
    pub c: Pattern,
    pub scale_a: Pattern,
    pub scale_b: Pattern,
    pub bias: Pattern,
}

impl Inputs {
    /// Uniform over the range of int8, and from -1 to 1 in other types.
    /// Timing needs such values: on zeros a GPU draws less power, and runs faster.
    pub fn uniform(call: &Call, seed: u64) -> Self {
        let mut seeds = fastrand::Rng::with_seed(seed);
        let mut pattern = |element: Element, values| Pattern {
            amplitude: if element.is_integer() { 127.0 } else { 1.0 },
            ..Pattern::new(element, values, seeds.u32(..))
        };
        let bias = call.bias.map_or(Element::Float, |bias| bias.element);
        Self {
            a: Pattern {
                is_transposed: call.trans_a == Transpose::T,
                ..pattern(call.a.element, Values::Uniform)
            },
            b: Pattern {
                is_transposed: call.trans_b == Transpose::N,
                ..pattern(call.b.element, Values::Uniform)
            },
            c: pattern(call.c.element, Values::Uniform),
            scale_a: pattern(Element::Float, Values::Factors),
            scale_b: pattern(Element::Float, Values::Factors),
            bias: pattern(bias, Values::Uniform),
        }
    }

    /// The operands that a kernel may only read, each with its values.
    pub fn read_only(&self, call: &Call) -> Vec<(Named, &Pattern)> {
        let mut operands = Vec::new();
        let mut add = |name, matrix: Option<Matrix>, pattern| {
            if let Some(matrix) = matrix {
                operands.push((Named { name, matrix }, pattern));
            }
        };
        add("A", Some(call.a), &self.a);
        add("B", Some(call.b), &self.b);
        add("the scale of A", call.scale_a, &self.scale_a);
        add("the scale of B", call.scale_b, &self.scale_b);
        add("the bias", call.bias, &self.bias);
        if !call.is_in_place() {
            add("C", Some(call.c), &self.c);
        }
        operands
    }

    /// Also overwrites D, so that nothing is left of an earlier answer.
    pub fn write(&self, device: &dyn Device, call: &Call) -> Result<()> {
        for (operand, pattern) in self.read_only(call) {
            device.fill(&operand.matrix, pattern)?;
        }
        if call.is_in_place() && call.beta != 0.0 {
            device.fill(&call.d, &self.c)
        } else {
            device.fill(&call.d, &Pattern::blank(call.d.element))
        }
    }
}

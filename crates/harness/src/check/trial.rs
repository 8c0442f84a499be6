//! The kinds of input on which a kernel is called. `docs/checking.md` says what each is for.

use crate::operand::{Call, Multiplicand};
use model::number::Format;
use model::problem::{Input, Role};

/// Multiplies subnormal values, as far as the other input reaches, so that most become normal ones.
pub const SUBNORMAL_GAIN: f64 = 1024.0;
/// A shorter sum is summed alike with and without fast accumulation, give or take one promotion.
const LEAST_DROWNED_STEPS: u64 = 320;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    /// 1, -1 and 0, with so few terms in a sum that rounding cannot hide a single wrong one.
    Signs,
    /// A term at every step of K. All but the first and the last cancel in pairs, so none can go missing unseen.
    Pairs,
    /// Each element of D is one code of this narrow input, times 1 or -1.
    Codes(Input),
    /// The same for subnormal values that are too small for D, times a power of two. Real weights have them in half.
    Subnormals(Input),
    /// Fractions that use every bit of their type, on which lost precision shows.
    Fractions,
    /// Blocks of this input differ so widely that rounding it at a coarser grain than the problem's loses some.
    Outliers(Input),
    /// Small terms between two large ones that cancel, which a short accumulator drops.
    Drowned,
    /// Values and scales as small as the types leave room for.
    Small,
    /// The same at the other end. Integers all have one sign, so that their sums grow with K.
    Large,
    /// What is timed: no zeros, since on zeros a GPU draws less power and runs faster.
    Dense,
}

/// One difficulty taken out of a question. If a wrong answer then comes right, that was the reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Easing {
    None,
    /// All the factors of these inputs are 1, or one power of two.
    EvenScales(&'static [Input]),
    /// All zero points have this value.
    ZeroPoints(u8),
    /// The two steps of K in a byte hold the same.
    TwinSteps,
    /// Integers are never negative.
    NoNegatives,
    /// The reference reads these inputs as fnuz if they are OCP, and the other way round.
    OtherFp8(&'static [Input]),
    /// The two halves of `swiglu` are the same.
    GateAsUp,
    /// All experts are the same.
    OneExpert,
    /// The last steps of K are zero.
    NoTail,
    /// All terms are positive, so that every activation leaves their sum as it is.
    LargeSums,
}

/// Whether an input has subnormal values that no other trial shows, and the other input can lift them into view.
fn hides_subnormals(call: &Call, side: &Multiplicand) -> bool {
    let other = call.multiplicand(side.input.other());
    let is_below_results =
        side.format.bits() <= 8 && side.format.smallest() <= call[Role::D].format.smallest();
    let are_floats = [side, &other]
        .iter()
        .all(|side| !side.format.is_integer() && side.quantize.is_none());
    are_floats && (is_below_results || side.format == Format::Half && other.format == Format::Half)
}

impl Trial {
    /// Those of a whole check. The simpler come first, since a mistake is easier to name on them.
    pub fn all_for(call: &Call, may_accumulate_fast: bool) -> Vec<Self> {
        let sides = Input::BOTH.map(|input| call.multiplicand(input));
        let mut trials = vec![Self::Signs, Self::Pairs];
        for side in sides {
            // A weight that equals its zero point may not give exactly 0.
            if side.format.bits() <= 8
                && !side.has_zero_points()
                && !call.multiplicand(side.input.other()).has_zero_points()
            {
                trials.push(Self::Codes(side.input));
            }
            if hides_subnormals(call, &side) {
                trials.push(Self::Subnormals(side.input));
            }
        }
        trials.push(Self::Fractions);
        let quantized = sides.iter().filter(|side| side.quantize.is_some());
        trials.extend(quantized.map(|side| Self::Outliers(side.input)));
        let are_fp8 = sides
            .iter()
            .all(|side| side.format.bits() == 8 && !side.format.is_integer());
        if are_fp8 && !may_accumulate_fast && call.k >= LEAST_DROWNED_STEPS {
            trials.push(Self::Drowned);
        }
        trials.extend([Self::Small, Self::Large, Self::Dense]);
        trials
    }

    /// Whether it is built for one exact answer, and so has scales of 1 and nothing added to the product.
    pub fn is_constructed(self) -> bool {
        matches!(
            self,
            Self::Pairs | Self::Codes(_) | Self::Subnormals(_) | Self::Drowned
        )
    }
}

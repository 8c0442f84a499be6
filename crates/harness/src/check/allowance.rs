//! How much error rounding can explain, from the types and K. `docs/checking.md` gives the reasons.

use crate::Result;
use crate::element::{Element, power_of_two};
use crate::kernel::Call;
use crate::operands;
use model::problem::{Activation, DataType, Problem};

/// The root mean square of one rounding's error, as a share of the type's roundoff.
const ONE_ROUNDING: f64 = 0.43;
/// An epilogue may round to D's type several times, or cut off in place of rounding.
const OUTPUT_ROUNDINGS: f64 = 4.0;
/// How many times its root mean square the error of one sum may be.
const DEVIATIONS: f64 = 6.0;
/// A kernel may round partial sums to D's type once in this many steps of K, as split-K kernels do.
/// An accumulator of that type rounds at least four times as often, and so stands out.
const SHORTEST_SPLIT: f64 = 64.0;
/// The two usual forms of GELU, and the hardware's tanh, differ by less than this.
const GELU_ERROR: f64 = 2e-3;

/// The non-zero terms of a sum of fractions. More would hide a loss of precision behind honest rounding.
const MOST_FRACTIONS: f64 = 1024.0;
/// Sums of signs are thinned no further, so that every small tile still has a term at most steps of K.
const ENOUGH_SIGNS: f64 = 64.0;

/// The two kinds of input on which every check calls the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    /// 1, -1 and 0, with so few terms in a sum that rounding cannot hide a single wrong one.
    Signs,
    /// Fractions that use every bit of their type, on which lost precision shows.
    Fractions,
}

/// What one element of D should be. `gpu/helpers.cu` repeats this type.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Cell {
    pub value: f64,
    /// The most that it may differ by; infinite where the value overflows D's type.
    pub allowance: f64,
    /// The root mean square of the error that the least exact of right kernels makes.
    pub typical_error: f64,
}

/// What is added up to give one element, before the activation.
pub struct Parts {
    /// The scaled sum over K.
    pub product: f64,
    /// The root mean square of such sums.
    pub typical_product: f64,
    /// Beta times C.
    pub addend: f64,
    pub bias: f64,
}

pub struct Allowance {
    call: Call,
    accumulator: Element,
    multiplies_tf32: bool,
    /// The user's factor.
    widening: f64,
}

impl Allowance {
    pub fn new(problem: &Problem, call: &Call, widening: f64) -> Result<Self> {
        let types = [&problem.type_a, &problem.type_b, &problem.type_acc];
        Ok(Self {
            call: *call,
            accumulator: operands::element(&problem.type_acc)?,
            multiplies_tf32: types.contains(&&DataType::Tf32),
            widening,
        })
    }

    /// One term in this many is not zero. A power of two.
    pub fn thinning(&self, trial: Trial) -> u32 {
        let mut thinning = 1;
        loop {
            let terms = self.call.k as f64 / f64::from(thinning);
            let is_thin_enough = match trial {
                Trial::Fractions => terms <= MOST_FRACTIONS,
                Trial::Signs => terms <= ENOUGH_SIGNS || self.shows_one_term(terms),
            };
            if is_thin_enough {
                return thinning;
            }
            thinning *= 2;
        }
    }

    /// Whether a typical sum of this many signs is allowed an error of half a term at most.
    /// Such sums also stay, by eight deviations, among the whole numbers that every type on their way holds.
    fn shows_one_term(&self, terms: f64) -> bool {
        let roundoff = self.call.d.element.roundoff().max(self.sum_roundoff());
        let noise = self.noise(Trial::Signs, terms);
        (OUTPUT_ROUNDINGS * roundoff + 2.0 * DEVIATIONS * noise) * terms.sqrt() <= 0.5
    }

    /// The root mean square of the error in a sum of this many non-zero terms, relative to that of the sum.
    pub fn noise(&self, trial: Trial, terms: f64) -> f64 {
        if trial == Trial::Signs && self.keeps_sums_whole() {
            return 0.0;
        }
        let k = self.call.k as f64;
        // Errors of rounding have random signs, so they grow with the root of their number.
        let roundings = ONE_ROUNDING * (terms / 2.0 + 2.0).sqrt();
        // Matrix units cut their sums off towards zero after every few steps, and those errors add up.
        let summing = match self.accumulator {
            _ if self.multiplies_fp8() => terms.sqrt() + (k / 48.0).min(terms / 2.0),
            Element::Float | Element::Double => roundings + (k / 6.0).min(1.25 * terms),
            _ => roundings,
        };
        let mut noise = summing * self.sum_roundoff();
        if self.multiplies_tf32 {
            // Both factors may be cut off to 11 bits.
            noise = noise.hypot(2.0 * power_of_two(-11));
        }
        let output = self.call.d.element;
        if matches!(output, Element::Half | Element::Bf16) {
            let splits = (k / SHORTEST_SPLIT).clamp(1.0, terms.max(1.0));
            let partial_sums = ONE_ROUNDING * ((splits + 1.0) / 2.0).sqrt();
            noise = noise.hypot(partial_sums * output.roundoff());
        }
        noise
    }

    fn multiplies_fp8(&self) -> bool {
        matches!(self.call.a.element, Element::E4m3 | Element::E5m2)
    }

    fn sum_roundoff(&self) -> f64 {
        let declared = self.accumulator.roundoff();
        if self.multiplies_fp8() {
            // Whatever the accumulator's type, FP8 matrix units keep about 14 bits of a sum.
            declared.max(power_of_two(-13))
        } else {
            declared
        }
    }

    /// Whether every partial result on signs is a whole multiple of one power of two, and so is exact.
    fn keeps_sums_whole(&self) -> bool {
        let Call { alpha, beta, .. } = self.call;
        !self.is_scaled()
            && alpha.abs().log2().fract() == 0.0
            && (beta == 0.0 || beta.abs() == alpha.abs())
            && (self.call.bias.is_none() || alpha.abs() == 1.0)
    }

    fn is_scaled(&self) -> bool {
        self.call.scale_a.is_some() || self.call.scale_b.is_some()
    }

    /// The error that is allowed however small the result is.
    fn floor(&self) -> f64 {
        let Call { alpha, beta, d, .. } = self.call;
        let has_whole_factors = alpha.fract() == 0.0 && beta.fract() == 0.0 && !self.is_scaled();
        match self.call.activation {
            Some(Activation::Gelu) => GELU_ERROR.max(d.element.smallest()),
            _ if d.element.is_integer() && has_whole_factors => 0.5,
            _ => d.element.smallest(),
        }
    }

    pub fn cell(&self, parts: &Parts, noise: f64) -> Cell {
        let sum = parts.product + parts.addend + parts.bias;
        let value = match self.call.activation {
            None => sum,
            Some(Activation::Silu | Activation::Swiglu) => {
                unreachable!("the harness has refused it")
            }
            Some(Activation::Relu) => sum.max(0.0),
            Some(Activation::Gelu) => {
                let inner = (2.0 / std::f64::consts::PI).sqrt() * (sum + 0.044715 * sum.powi(3));
                0.5 * sum * (1.0 + inner.tanh())
            }
        };
        let output = self.call.d.element;
        // The parts may be rounded before they are added, so their sizes count even where they cancel.
        let magnitude = parts.product.abs() + parts.addend.abs() + parts.bias.abs();
        let rounding = output.roundoff().max(self.accumulator.roundoff()) * magnitude;
        let running_sum = parts.typical_product.hypot(parts.addend).hypot(parts.bias);
        let summing = DEVIATIONS * noise * (running_sum + parts.product.abs());
        let allowance = OUTPUT_ROUNDINGS * rounding + summing + self.floor();
        let overflows = magnitude + allowance > output.largest();
        Cell {
            value,
            allowance: if overflows {
                f64::INFINITY
            } else {
                self.widening * allowance
            },
            typical_error: self.widening * (rounding.hypot(noise * running_sum) + self.floor()),
        }
    }
}

/// How many times the typical error the errors' root mean square may be, over this many independent sums.
pub fn mean_error_limit(sums: u64) -> f64 {
    1.1 + 5.0 / (sums as f64).sqrt()
}

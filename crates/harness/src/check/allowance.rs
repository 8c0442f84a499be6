//! How much error rounding can explain, from the types and K. `docs/checking.md` gives the reasons.

use super::sums::Sum;
use super::trial::{SUBNORMAL_GAIN, Trial};
use crate::findings::{Cell, Findings};
use crate::operand::{Call, Multiplicand};
use model::number::{Format, power_of_two};
use model::problem::{Activation, DataType, Factor, Input, Problem, Role};

/// The root mean square of one rounding's error, as a share of the type's roundoff.
const ONE_ROUNDING: f64 = 0.43;
/// An epilogue may round to D's type several times, or cut off in place of rounding.
const OUTPUT_ROUNDINGS: f64 = 4.0;
/// How many times its root mean square the error of one sum may be.
const DEVIATIONS: f64 = 6.0;
/// A kernel may round partial sums to D's type once in this many steps of K, as split-K kernels do.
/// An accumulator of that type rounds at least four times as often, and so stands out.
const SHORTEST_SPLIT: f64 = 64.0;
/// The two usual forms of GELU, and a GELU or SiLU made with the hardware's tanh, differ by less than this.
const ACTIVATION_ERROR: f64 = 2e-3;
const STEEPEST_SILU: f64 = 1.1;

/// The non-zero terms of a sum of fractions. More would hide a loss of precision behind honest rounding.
const MOST_FRACTIONS: f64 = 1024.0;
/// The terms of a sum of large integers: too many for a float to count, and few enough for an int32.
const MOST_INTEGERS: f64 = 16384.0;
/// Sums of signs are thinned no further, so that every small tile still has a term at most steps of K.
const ENOUGH_SIGNS: f64 = 64.0;

/// What is added up to give one element, before the activation.
pub struct Parts {
    /// Alpha times the sum over K.
    pub product: f64,
    /// The root mean square of such products.
    pub typical_product: f64,
    /// Beta times C.
    pub addend: f64,
    pub bias: f64,
}

impl Parts {
    pub fn of(alpha: f64, sum: Sum) -> Self {
        Self {
            product: alpha * sum.value(),
            typical_product: alpha.abs() * sum.typical(),
            addend: 0.0,
            bias: 0.0,
        }
    }
}

/// For one part of a call.
pub struct Allowance {
    pub call: Call,
    accumulator: Format,
    multiplies_tf32: bool,
    /// Whether the sums over K are whole numbers, whatever is then done to them.
    sums_integers: bool,
    has_whole_results: bool,
    /// The user's factor.
    widening: f64,
    /// Of D's type, which are asked for at every cell.
    roundoff: f64,
    largest: f64,
}

impl Allowance {
    pub fn new(problem: &Problem, call: &Call, widening: f64) -> Self {
        let types = [&problem.type_a, &problem.type_b, &problem.type_acc];
        let mut accumulator = problem
            .type_acc
            .format()
            .expect("unknown types were refused");
        let output = call[Role::D].format;
        let has_whole_factors = call.alpha.fract() == 0.0
            && call.beta.fract() == 0.0
            && call.scale_a.or(call.scale_b).is_none();
        let has_blocks = Input::BOTH
            .iter()
            .any(|&input| call.multiplicand(input).block().1 < call.k);
        let sums_integers = accumulator.is_integer() && !has_blocks;
        let has_whole_results = output.is_integer() && has_whole_factors;
        if accumulator.is_integer() && !has_whole_results {
            // The sums go on in floating point.
            accumulator = Format::Float;
        }
        Self {
            call: call.clone(),
            accumulator,
            multiplies_tf32: types.contains(&&DataType::Tf32),
            sums_integers,
            has_whole_results,
            widening,
            roundoff: output.roundoff().max(accumulator.roundoff()),
            largest: output.largest(),
        }
    }

    pub fn sides(&self) -> [Multiplicand; 2] {
        Input::BOTH.map(|input| self.call.multiplicand(input))
    }

    pub fn output(&self) -> Format {
        self.call[Role::D].format
    }

    /// The greatest and the least result that both the accumulator and D hold with all their precision.
    pub fn result_range(&self) -> (f64, f64) {
        let (output, sums) = (self.output(), self.accumulator);
        (
            output.largest().min(sums.largest()),
            output.smallest().max(sums.smallest()),
        )
    }

    /// Whether all the terms of a sum have one sign. Right floating-point units lose much of such sums.
    pub fn has_one_sign(&self, trial: Trial) -> bool {
        trial == Trial::Large
            && self.sums_integers
            && self
                .sides()
                .iter()
                .all(|side| side.format.is_integer() && !side.has_zero_points())
    }

    /// Whether the accumulator holds any sum of K signs, by eight deviations, in whatever order they are added.
    pub fn counts_all_steps(&self) -> bool {
        8.0 * (self.call.k as f64).sqrt() * self.sum_roundoff() <= 1.0
    }

    /// One term in this many is not zero. A power of two.
    pub fn thinning(&self, trial: Trial) -> u32 {
        let mut thinning = 1;
        loop {
            let terms = self.call.k as f64 / f64::from(thinning);
            let is_thin_enough = match trial {
                Trial::Signs => terms <= ENOUGH_SIGNS || self.shows_one_term(terms),
                _ if self.has_one_sign(trial) => terms <= MOST_INTEGERS,
                Trial::Fractions | Trial::Small | Trial::Large => terms <= MOST_FRACTIONS,
                _ => true,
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
        let roundoff = self.roundoff.max(self.sum_roundoff());
        let noise = self.noise(Trial::Signs, terms);
        (OUTPUT_ROUNDINGS * roundoff + 2.0 * DEVIATIONS * noise) * terms.sqrt() <= 0.5
    }

    /// The root mean square of the error in a sum of this many non-zero terms, relative to that of the sum.
    pub fn noise(&self, trial: Trial, terms: f64) -> f64 {
        let [a, b] = self.sides().map(|side| quantising_noise(&side, trial));
        let quantising = a.hypot(b);
        let is_whole = self.call.alpha.abs().log2().fract() == 0.0;
        match trial {
            Trial::Signs if is_whole && self.adds_only_signs() => 0.0,
            Trial::Pairs if is_whole => quantising,
            Trial::Pairs => quantising.hypot(self.splitting_noise(terms)),
            _ => {
                let sources = [
                    self.summing_noise(terms),
                    self.splitting_noise(terms),
                    self.widening_noise(trial),
                ];
                sources.into_iter().fold(quantising, f64::hypot)
            }
        }
    }

    fn summing_noise(&self, terms: f64) -> f64 {
        let k = self.call.k as f64;
        // Errors of rounding have random signs, so they grow with the root of their number.
        let roundings = ONE_ROUNDING * (terms / 2.0 + 2.0).sqrt();
        // Matrix units cut their sums off towards zero after every few steps, and those errors add up.
        let summing = match self.accumulator {
            _ if self.multiplies_fp8() => terms.sqrt() + (k / 48.0).min(terms / 2.0),
            Format::Float | Format::Double => roundings + (k / 6.0).min(1.25 * terms),
            _ => roundings,
        };
        summing * self.sum_roundoff()
    }

    fn splitting_noise(&self, terms: f64) -> f64 {
        if self.output().bits() != 16 {
            return 0.0;
        }
        let splits = (self.call.k as f64 / SHORTEST_SPLIT).clamp(1.0, terms.max(1.0));
        ONE_ROUNDING * ((splits + 1.0) / 2.0).sqrt() * self.output().roundoff()
    }

    /// Of rounding the inputs on their way to the multiplier.
    fn widening_noise(&self, trial: Trial) -> f64 {
        if self.multiplies_tf32 {
            // Both factors may be cut off to 11 bits.
            return 2.0 * power_of_two(-11);
        }
        let sides = self.sides();
        let is_dequantised = |side: &Multiplicand| {
            side.grain.is_some() && side.multiplied().bits() <= 8
                || side.scale().is_some() && side.block().1 < u64::MAX
        };
        if !sides.iter().any(is_dequantised) {
            return 0.0;
        }
        // A scale, and then each scaled element, may be rounded to a 16-bit type of the problem's.
        let formats = [sides[0].format, sides[1].format, self.output()];
        let roundoffs = formats
            .into_iter()
            .filter(|format| format.bits() == 16)
            .map(Format::roundoff);
        // So may a zero point times its scale, which is as large as eight signs.
        let roundings = match (sides.iter().any(Multiplicand::has_zero_points), trial) {
            (false, _) => 1.0,
            (true, Trial::Signs) => 6.0,
            (true, _) => 1.5,
        };
        roundings * roundoffs.fold(0.0, f64::max)
    }

    fn multiplies_fp8(&self) -> bool {
        let formats = self.sides().map(|side| side.multiplied());
        formats.iter().all(|format| format.bits() <= 8)
            && !formats.iter().all(|format| format.is_integer())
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

    /// Whether every partial result on signs is a whole multiple of alpha.
    fn adds_only_signs(&self) -> bool {
        let Call {
            alpha,
            beta,
            scale_a,
            scale_b,
            ..
        } = self.call;
        scale_a.or(scale_b).is_none()
            && (beta == 0.0 || beta.abs() == alpha.abs())
            && (self.call.get(Role::Bias).is_none() || alpha.abs() == 1.0)
    }

    /// The error that is allowed however small the result is.
    fn floor(&self) -> f64 {
        let smallest = self.output().smallest().max(self.accumulator.smallest());
        match self.call.activation {
            None | Some(Activation::Relu) if self.has_whole_results => 0.5,
            None | Some(Activation::Relu) => smallest,
            Some(_) => ACTIVATION_ERROR.max(smallest),
        }
    }

    /// The second parts are those of the row that `swiglu` multiplies by.
    pub fn cell(&self, trial: Trial, noise: f64, [parts, up]: [&Parts; 2]) -> Cell {
        let silu = |x: f64| x / (1.0 + (-x).exp());
        let mut cell = self.before_activation(trial, noise, parts);
        let x = cell.value;
        match self.call.activation {
            None => {}
            Some(Activation::Relu) => cell.value = x.max(0.0),
            Some(Activation::Gelu) => {
                let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
                cell.value = 0.5 * x * (1.0 + inner.tanh());
            }
            Some(Activation::Silu) => cell.value = silu(x),
            Some(Activation::Swiglu) => {
                let up = self.before_activation(trial, noise, up);
                cell.value = silu(x) * up.value;
                let error = |of_gate: f64, of_up: f64| {
                    STEEPEST_SILU * of_gate * (up.value.abs() + of_up)
                        + silu(x).abs() * of_up
                        + self.floor()
                };
                cell.allowance = error(cell.allowance, up.allowance);
                cell.typical_error = error(cell.typical_error, up.typical_error);
            }
        }
        let output = self.output();
        let fits = cell.value.abs() + cell.allowance <= self.largest;
        Cell {
            value: cell.value,
            allowance: if fits {
                self.widening * cell.allowance
            } else {
                f64::INFINITY
            },
            typical_error: self.widening * cell.typical_error,
            least_error: match (trial, output) {
                (Trial::Dense, Format::Double) => {
                    ONE_ROUNDING * output.roundoff() * cell.value.abs()
                }
                (Trial::Dense, _) => output.decode(output.encode(cell.value)) - cell.value,
                _ => 0.0,
            },
        }
    }

    fn before_activation(&self, trial: Trial, noise: f64, parts: &Parts) -> Cell {
        let size = parts.product.abs();
        // A constructed sum is right or is off by a whole term, and other trials look at its rounding.
        let (typical_product, slack) = match trial {
            Trial::Pairs => (size / 2.0, self.call.alpha.abs() / 4.0),
            Trial::Drowned => (0.0, size / 4.0),
            // Alpha may be applied first, in half, whose least step is then lost.
            Trial::Subnormals(input) if self.call[input.role()].format == Format::Half => (
                0.0,
                SUBNORMAL_GAIN * 2.0 * Format::Half.smallest() * Format::Half.roundoff(),
            ),
            Trial::Codes(_) | Trial::Subnormals(_) => (0.0, 0.0),
            Trial::Large if self.has_one_sign(trial) => (size, 0.0),
            _ => (parts.typical_product, 0.0),
        };
        // The parts may be rounded before they are added, so their sizes count even where they cancel.
        let magnitude = size + parts.addend.abs() + parts.bias.abs();
        let rounding = self.roundoff * magnitude;
        let running_sum = typical_product.hypot(parts.addend).hypot(parts.bias);
        let floor = self.floor() + slack;
        let allowance =
            OUTPUT_ROUNDINGS * rounding + DEVIATIONS * noise * (running_sum + size) + floor;
        // On its way to a small result, a sum that is kept in half may pass through several times its typical size.
        let may_stray =
            self.output() == Format::Half && !matches!(trial, Trial::Signs | Trial::Fractions);
        let furthest = magnitude.max(if may_stray {
            DEVIATIONS * typical_product
        } else {
            0.0
        });
        Cell {
            value: parts.product + parts.addend + parts.bias,
            allowance: if furthest + allowance > self.largest {
                f64::INFINITY
            } else {
                allowance
            },
            typical_error: rounding
                .hypot(noise * running_sum.max(if trial.is_constructed() { size } else { 0.0 }))
                + floor,
            least_error: 0.0,
        }
    }

    /// Of a D with this many different rows and columns. The rounding of a quantised line recurs in all its sums.
    pub fn independent_errors(&self, rows: u64, columns: u64, terms: f64) -> u64 {
        let all = rows * columns;
        match self.call.quantize_a.or(self.call.quantize_b) {
            Some(_) => all.min(rows.min(columns) * terms.ceil() as u64),
            None => all,
        }
    }

    /// The root mean square of the errors, as a multiple of that of the exact answer rounded once to D's type.
    pub fn error_multiple(&self, findings: &Findings) -> Option<f64> {
        let Findings {
            errors,
            values,
            least_errors,
            ..
        } = *findings;
        let output = self.output();
        let squared = if output == Format::Double {
            // The reference has been rounded once itself.
            1.0 + errors / least_errors
        } else if least_errors > 0.0 {
            errors / least_errors
        } else if errors == 0.0 && values > 0.0 {
            1.0
        } else {
            // The exact answer happens to fit, so the usual error of a rounding stands in.
            errors / (values * (ONE_ROUNDING * output.roundoff()).powi(2))
        };
        Some(squared.sqrt()).filter(|multiple| multiple.is_finite())
    }
}

/// The relative error of rounding an input as the problem permits, by the least exact of the usual quantisers.
fn quantising_noise(side: &Multiplicand, trial: Trial) -> f64 {
    const POINTS: u32 = 1024;
    let (Some(format), Some(grain)) = (side.quantize, side.grain) else {
        return 0.0;
    };
    if trial == Trial::Signs || trial.is_constructed() {
        // All values have one size, so only the rounding of their factor is felt.
        return Format::Bf16
            .roundoff()
            .max(if grain.factor() == Factor::E4m3 {
                Format::E4m3.roundoff()
            } else {
                0.0
            });
    }
    // An unsigned type is shifted by a zero point, and so has the steps of the signed one.
    let format = if format == Format::Uint4 {
        Format::Int4
    } else {
        format
    };
    let largest = format.largest();
    // Where the greatest value of a block may land. A power of two is rounded up, or by the OCP's rule down.
    let tops = match grain.factor() {
        Factor::E8m0 => [largest / 2.0, largest.log2().ceil().exp2()],
        Factor::E4m3 => [largest * 15.0 / 16.0, largest * 17.0 / 16.0],
        _ => [largest * 14.0 / 15.0, largest],
    };
    let noise = |top: f64| {
        let values = (0..POINTS).map(|point| top * (f64::from(point) + 0.5) / f64::from(POINTS));
        let squares: f64 = values
            .map(|value| (format.decode(format.encode(value)) - value).powi(2))
            .sum();
        (3.0 * squares / f64::from(POINTS)).sqrt() / top
    };
    noise(tops[0]).max(noise(tops[1]))
}

/// How many times the typical error the errors' root mean square may be, over this many independent ones.
pub fn mean_error_limit(samples: u64) -> f64 {
    1.1 + 5.0 / (samples as f64).sqrt()
}

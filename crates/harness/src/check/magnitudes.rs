//! How large a trial's values and scales are.
//!
//! An input's *level* is the exponent of its greatest value, once that is scaled. Levels go as far as every type on
//! a right kernel's way can follow: the input's own, the one that it may be widened to, the accumulator's and D's.

use super::allowance::Allowance;
use super::trial::Trial;
use crate::operand::Multiplicand;
use model::number::{Format, power_of_two};
use model::problem::{Activation, Factor, Input, Role};
use std::ops::RangeInclusive;

/// Of a result. The product of two such levels is still a normal float.
const FURTHEST_RESULT: f64 = 110.0;
/// A smaller alpha is not made up for, since the sums that it multiplies must fit too.
const LEAST_ALPHA: f64 = 1.0 / 1024.0;
/// Of what an activation is given.
const GREATEST_ACTIVATED: f64 = 12.0;

pub struct Magnitude {
    /// The greatest stored value.
    pub amplitude: f64,
    /// Each factor is this, times a power of two from `spread`, times a fraction.
    pub scale: f64,
    pub spread: RangeInclusive<i32>,
}

/// For A and for B, in a sum of this many terms.
pub fn of(allowance: &Allowance, trial: Trial, terms: f64) -> [Magnitude; 2] {
    let sides = allowance.sides();
    let spread = match trial {
        _ if trial.is_constructed() => 0..=0,
        Trial::Signs => -1..=0,
        Trial::Small => -2..=-1,
        _ if trial == Trial::Large || allowance.output().is_integer() => -2..=0,
        _ => -2..=2,
    };
    let levels = levels(allowance, trial, terms);
    [0, 1].map(|position| {
        let (side, size) = (&sides[position], power_of_two(levels[position]));
        let (amplitude, scale) = match side.scale() {
            _ if trial == Trial::Signs || trial.is_constructed() => (1.0, 1.0),
            None => (size.min(widest(side.format)), 1.0),
            Some(_) if trial == Trial::Dense && is_fp8(side.format) => (1.0, size),
            Some(_) => (
                filled(side.format),
                size / power_of_two(level_of(filled(side.format))),
            ),
        };
        Magnitude {
            amplitude,
            scale,
            spread: spread.clone(),
        }
    })
}

/// The amplitudes of the quiet and of the loud blocks of an input that the kernel quantises.
pub fn outliers(side: &Multiplicand) -> [f64; 2] {
    match side.grain.map(|grain| grain.factor()) {
        // Without a global scale, such factors reach no further.
        Some(Factor::E4m3) => [-2, 4],
        _ => [-8, 8],
    }
    .map(power_of_two)
}

fn levels(allowance: &Allowance, trial: Trial, terms: f64) -> [i32; 2] {
    let call = &allowance.call;
    let sides = allowance.sides();
    let [a, b] = sides.map(|side| reach(allowance, &side));
    let (largest, smallest) = allowance.result_range();
    let (alpha, is_one_signed) = (
        call.alpha.abs().max(LEAST_ALPHA),
        allowance.has_one_sign(trial),
    );
    let sum = if is_one_signed {
        0.56 * terms
    } else {
        terms.sqrt() / 3.0
    };
    // The two levels together that give a typical result of this level.
    let total = |result: f64, factor: f64| (result - (factor * sum).log2()).floor() as i32;
    let within = |level: i32, (least, greatest): (i32, i32)| level.clamp(least, greatest);
    let sharing = |total: i32, for_a: i32| [within(for_a, a), within(total - within(for_a, a), b)];
    match trial {
        Trial::Large => {
            let room = if is_one_signed { 3.0 } else { 6.0 };
            let top = (largest.log2() - room).min(FURTHEST_RESULT);
            let top = match call.activation {
                Some(Activation::Swiglu) => top.min(GREATEST_ACTIVATED) / 2.0,
                Some(_) => top.min(GREATEST_ACTIVATED),
                None => top,
            };
            let total = total(top, alpha.max(1.0));
            sharing(total, total - b.0)
        }
        Trial::Small => {
            let scales = sides.iter().filter(|side| side.scale().is_some()).count();
            let bottom = (smallest.log2() + 5.0).max(-FURTHEST_RESULT);
            let total = total(bottom + 2.0 * scales as f64, alpha.min(1.0));
            sharing(total, total - b.1)
        }
        // Activations differ from each other only near 0.
        Trial::Fractions if call.activation.is_some() && !allowance.output().is_integer() => {
            let total = total(1.5, alpha);
            sharing(total, total - within(total / 2, b))
        }
        _ => Input::BOTH.map(|input| {
            let side = call.multiplicand(input);
            let is_normalised = side.scale().is_some() && call[Role::D].format != Format::Int32;
            if is_normalised || is_fp8(side.format) {
                0
            } else {
                level_of(filled(side.format))
            }
        }),
    }
}

/// The least and the greatest level of an input.
fn reach(allowance: &Allowance, side: &Multiplicand) -> (i32, i32) {
    let formats = allowance.sides().map(|side| side.format);
    let meets_half =
        formats.contains(&Format::Half) || allowance.result_range().0 <= Format::Half.largest();
    match side.format {
        // Quantisers put a floor under their factors, and some keep them in E4M3.
        _ if side.quantize.is_some() => (-2, 6),
        _ if side.scale().is_some() && meets_half => (level_of(filled(side.format)) - 11, 10),
        _ if side.scale().is_some() => (-20, 20),
        Format::Half => (-5, 11),
        Format::Bf16 | Format::Float | Format::Double => (-50, 50),
        format if is_fp8(format) => (-2, level_of(widest(format))),
        format => (2, level_of(widest(format))),
    }
}

fn is_fp8(format: Format) -> bool {
    format.bits() == 8 && !format.is_integer()
}

fn widest(format: Format) -> f64 {
    match format {
        Format::Uint4 => 8.0,
        Format::Int32 => 128.0,
        // The most negative integer is further from 0 than the most positive.
        _ if format.is_integer() => format.largest() + 1.0,
        _ => format.largest(),
    }
}

/// The amplitude of quantised data, which fills a narrow type.
fn filled(format: Format) -> f64 {
    match format.bits() {
        9.. if !format.is_integer() => 1.0,
        _ => widest(format).min(Format::E4m3.largest()),
    }
}

fn level_of(amplitude: f64) -> i32 {
    amplitude.log2().ceil() as i32
}

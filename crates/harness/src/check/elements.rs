//! One input's elements in one question.
//!
//! Each is a choice from a *palette* of values that are encoded once, so that every format costs the same to make.

use super::factors::Factors;
use super::lines::{Lines, hash};
use super::magnitudes;
use super::trial::{Easing, SUBNORMAL_GAIN, Trial};
use crate::operand::{Call, Multiplicand};
use fastrand::Rng;
use model::number::Format;
use model::problem::Input;
use std::ops::Range;

/// The different fractions of a question. A power of two.
const FRACTIONS: usize = 1024;
/// Under `Drowned`, a large term is 2^20 small ones. A float holds their sum; 14 bits do not hold 32 small ones.
const LOUD: f64 = 16.0;
const QUIET: f64 = 1.0 / 64.0;
/// FP8 sums are promoted to float every 128 steps, or a few times that. Small terms keep so far from the large ones.
const PROMOTION_STEPS: (u64, u64) = (128, 512);
/// No tile is deeper.
const LONGEST_TAIL: u64 = 128;

/// The steps of K at which codes stand: one in each stretch of `stride`.
#[derive(Debug, Clone, Copy)]
pub struct HotSteps {
    count: u64,
    stride: u64,
    seed: u32,
    /// 1 keeps them to odd steps, so that no block is made only of them.
    parity: u64,
}

/// How a place chooses from the palette, whose even and odd entries are mostly each other's negatives.
#[derive(Debug, Clone, Copy)]
pub enum Choice {
    /// One class of lines in `thinning` is not zero at each step.
    Random {
        thinning: u32,
        has_one_sign: bool,
    },
    Pairs,
    /// Runs through the palette at the hot steps.
    Coded(HotSteps),
    /// Is 1 or -1 at one hot step, and 0 at the others.
    Picking(HotSteps),
    Drowned,
    /// Takes the palette's loud half in every other stretch of `period` steps, and in every other block of lines.
    Outliers {
        period: u64,
    },
    /// Hides the other input's loud stretches.
    Muting {
        period: u64,
    },
}

pub struct Elements {
    pub side: Multiplicand,
    pub lines: Lines,
    pub factors: Factors,
    pub choice: Choice,
    pub easing: Easing,
    pub seed: u32,
    /// K.
    pub depth: u64,
    pub palette: Palette,
}

/// Codes, each with the value that the reference reads.
pub struct Palette {
    entries: Vec<(u64, f64)>,
    /// Whether the values are those of the codes, from which a zero point is still to be taken.
    is_raw: bool,
}

impl HotSteps {
    /// One for each kind of line of the input that picks, as far as K has room.
    pub fn new(picker: &Multiplicand, kinds: usize, depth: u64, seed: u32) -> Self {
        let parity = u64::from(picker.quantize.is_some());
        let count = (kinds as u64).min(depth >> parity).max(1);
        Self {
            count,
            stride: ((depth / count) & !parity).max(1),
            seed,
            parity,
        }
    }

    fn number_of(self, step: u64) -> Option<u64> {
        let number = step / self.stride;
        let offset = (u64::from(hash(self.seed, number as u32)) % self.stride) | self.parity;
        (number < self.count && step % self.stride == offset).then_some(number)
    }
}

/// Evenly spread from `least` to 1, times `amplitude`, each followed by its negative.
fn fractions(least: f64, amplitude: f64, random: &mut Rng) -> Vec<f64> {
    let count = FRACTIONS / 2;
    let share = |position| (position as f64 + random.f64()) / count as f64;
    let sizes = (0..count)
        .map(share)
        .map(|share| amplitude * (least + (1.0 - least) * share));
    sizes.flat_map(|size| [size, -size]).collect()
}

/// Every finite value. The extremes and those nearest 0 come first, for a problem that has room for only a few.
fn every_value(format: Format) -> Vec<f64> {
    let mut values: Vec<f64> = (0..1 << format.bits())
        .map(|code| format.decode(code))
        .collect();
    values.retain(|value| value.is_finite());
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    let mut ranks: Vec<usize> = (0..=last).collect();
    ranks.sort_by_key(|&rank| rank.min(last - rank).min(rank.abs_diff(last / 2)));
    ranks.into_iter().map(|rank| values[rank]).collect()
}

/// The 8-bit float that this one is mistaken for.
pub fn other_fp8(format: Format) -> Option<Format> {
    Some(match format {
        Format::E4m3 => Format::E4m3Fnuz,
        Format::E4m3Fnuz => Format::E4m3,
        Format::E5m2 => Format::E5m2Fnuz,
        Format::E5m2Fnuz => Format::E5m2,
        _ => return None,
    })
}

impl Palette {
    pub fn new(
        (call, side): (&Call, &Multiplicand),
        (trial, easing): (Trial, Easing),
        choice: Choice,
        amplitude: f64,
        random: &mut Rng,
    ) -> Self {
        let mut values = match choice {
            Choice::Pairs => {
                // Ends of 2 outweigh half a pair. They would share a factor with the 1s of a quantised input.
                let is_exact = |input: &Input| call.multiplicand(*input).quantize.is_none();
                let size = if Input::BOTH.into_iter().find(is_exact) == Some(side.input) {
                    2.0
                } else {
                    1.0
                };
                // The result is positive, so that no ReLU hides it.
                vec![
                    1.0,
                    -1.0,
                    size * side.input.choose(call.alpha.signum(), 1.0),
                ]
            }
            Choice::Coded(_) if matches!(trial, Trial::Subnormals(_)) => {
                let mut values = fractions(0.0, side.format.smallest(), random);
                random.shuffle(&mut values);
                values
            }
            Choice::Coded(_) => every_value(side.format),
            Choice::Picking(_) if matches!(trial, Trial::Subnormals(_)) => {
                vec![SUBNORMAL_GAIN, -SUBNORMAL_GAIN]
            }
            Choice::Drowned => vec![QUIET, -QUIET, LOUD, -LOUD],
            _ if trial == Trial::Signs || trial.is_constructed() => vec![1.0, -1.0],
            Choice::Outliers { .. } | Choice::Muting { .. } if side.quantize.is_some() => {
                magnitudes::outliers(side)
                    .map(|amplitude| fractions(0.0, amplitude, random))
                    .concat()
            }
            Choice::Random {
                has_one_sign: true, ..
            } => fractions(0.5, amplitude, random),
            _ => fractions(0.0, amplitude, random),
        };
        let format = side.format;
        let is_raw = side.has_zero_points() && values.len() >= FRACTIONS;
        let is_positive = easing == Easing::LargeSums
            || format.is_integer() && matches!(easing, Easing::NoNegatives | Easing::ZeroPoints(0));
        for value in &mut values {
            if is_raw {
                *value = (*value / amplitude)
                    .mul_add(8.0, 7.5)
                    .round()
                    .clamp(0.0, 15.0);
            } else if is_positive {
                // Still of two sizes, so that no other mistake is mended too.
                *value = if *value < 0.0 { 1.0 - *value } else { *value };
            } else if format.bits() > 8 && !format.is_integer() && !trial.is_constructed() {
                // Some matrix units read a wide type's subnormal values as zero.
                *value = value.abs().max(format.smallest()).copysign(*value);
            }
        }
        let read_as = match easing {
            Easing::OtherFp8(inputs) if inputs.contains(&side.input) => {
                other_fp8(format).unwrap_or(format)
            }
            _ => format,
        };
        let entry = |value: f64| match format.encode(value) {
            code if side.has_zero_points() => (code, value),
            code => (code, read_as.decode(code)),
        };
        Self {
            entries: values.into_iter().map(entry).collect(),
            is_raw,
        }
    }
}

impl Elements {
    /// The stored bytes, and the scaled values, of some steps of one kind of line. They start on a whole byte.
    pub fn line(&self, variant: usize, kind: usize, steps: Range<u64>) -> (Vec<u8>, Vec<f64>) {
        let line = &self.lines.kinds[kind];
        let key = if self.easing == Easing::GateAsUp {
            line.class
        } else {
            line.key
        };
        let shared = hash(self.seed, variant as u32);
        let seeds = (shared, hash(!shared, key));
        let (bits, has_zero_points) = (
            self.side.format.bits() as usize,
            self.side.has_zero_points(),
        );
        let step_mask = if self.easing == Easing::TwinSteps && bits < 8 {
            !1
        } else {
            !0
        };
        let has_no_tail = self.easing == Easing::NoTail && self.side.quantize.is_none();
        let end = self.depth
            - if has_no_tail {
                LONGEST_TAIL.min(self.depth / 2)
            } else {
                0
            };

        let count = (steps.end - steps.start) as usize;
        let (mut codes, mut values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut step = steps.start;
        while step < steps.end {
            let block = step / self.factors.depth;
            let (scale, zero) = self.factors.at(variant, line, block);
            let block_end = (block + 1)
                .saturating_mul(self.factors.depth)
                .min(steps.end);
            while step < block_end {
                let (code, value) = match self.choose(seeds, kind, step & step_mask) {
                    Some(entry) if step < end => match self.palette.entries[entry] {
                        (code, value) if self.palette.is_raw => (code, value - zero),
                        (_, value) if has_zero_points => ((value + zero) as u64, value),
                        entry => entry,
                    },
                    _ => (zero as u64, 0.0),
                };
                codes.push(code);
                values.push(value * scale);
                step += 1;
            }
        }
        (packed(&codes, bits), values)
    }

    /// An entry of the palette; `None` for zero. The first seed is that of all lines, and the second this kind's own.
    #[inline(always)]
    fn choose(&self, (shared, own): (u32, u32), kind: usize, step: u64) -> Option<usize> {
        let (line, length) = (&self.lines.kinds[kind], self.palette.entries.len());
        let random = hash(own, step as u32) as usize;
        let is_b = matches!(self.side.input, Input::B);
        let is_end = step == 0 || step + 1 == self.depth;
        let fraction = |is_loud: bool| random % FRACTIONS + FRACTIONS * usize::from(is_loud);
        match self.choice {
            Choice::Random { thinning, .. }
                if thinning > 1
                    && line.class.wrapping_add(hash(shared, step as u32)) & (thinning - 1) != 0 =>
            {
                None
            }
            Choice::Random {
                has_one_sign: true, ..
            } => Some((random & (length - 2)) | (kind & 1)),
            Choice::Random { .. } => Some(random & (length - 1)),
            Choice::Pairs if is_end => Some(2),
            Choice::Pairs => {
                let sign = hash(own, step.div_ceil(2) as u32) & 1;
                Some(sign as usize ^ usize::from(is_b && step.is_multiple_of(2)))
            }
            Choice::Coded(hot) => {
                // Each lap of the palette starts one further on, so that a code meets both signs.
                let position = kind * hot.count as usize + hot.number_of(step)? as usize;
                Some((position + position / length) % length)
            }
            Choice::Picking(hot) => match hot.number_of(step) {
                Some(number) => (number == kind as u64 % hot.count).then_some(kind & 1),
                // A quantiser may divide by a block's greatest value.
                None => self.side.quantize.map(|_| random & 1),
            },
            Choice::Drowned if is_end => Some(2 + usize::from(is_b && step > 0)),
            Choice::Drowned => {
                let margin = (self.depth / 4).clamp(PROMOTION_STEPS.0, PROMOTION_STEPS.1);
                (step >= margin && step + margin < self.depth).then_some(0)
            }
            Choice::Outliers { period } => Some(fraction(
                step / period % 2 == 1 || line.scale_class % 2 == 1,
            )),
            Choice::Muting { period } => match (self.side.quantize, step / period % 2 == 1) {
                (Some(_), is_muted) => Some(fraction(!is_muted)),
                (None, is_muted) => (!is_muted).then_some(fraction(false)),
            },
        }
    }
}

/// Codes of this many bits as one stream, the first in the lowest bits of the first byte.
fn packed(codes: &[u64], bits: usize) -> Vec<u8> {
    match bits {
        8 => codes.iter().map(|&code| code as u8).collect(),
        16 => codes
            .iter()
            .flat_map(|&code| (code as u16).to_le_bytes())
            .collect(),
        32 => codes
            .iter()
            .flat_map(|&code| (code as u32).to_le_bytes())
            .collect(),
        64 => codes.iter().flat_map(|code| code.to_le_bytes()).collect(),
        // Four codes of 4 or 6 bits are whole bytes.
        _ => {
            let bytes = |four: &[u64]| {
                let joined = four
                    .iter()
                    .rev()
                    .fold(0, |joined, code| joined << bits | code);
                joined.to_le_bytes().into_iter().take(four.len() * bits / 8)
            };
            codes.chunks(4).flat_map(bytes).collect()
        }
    }
}

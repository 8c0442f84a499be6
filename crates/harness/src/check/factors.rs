//! One input's scales and zero points in one question.

use super::lines::{Line, Lines};
use super::magnitudes::Magnitude;
use super::trial::{Easing, Trial};
use crate::operand::{Arrangement, Axis, Call, Multiplicand, Pattern};
use fastrand::Rng;
use model::number::{Format, power_of_two};
use model::problem::{Input, Role};

/// Of an unsigned 4-bit type, where nothing else is to be tried.
const MIDDLE: u8 = 8;

/// An input without a scale has one factor of 1, and a zero point of 0.
pub struct Factors {
    /// The steps of K that share a factor, and how many such blocks there are.
    pub depth: u64,
    blocks: usize,
    classes: usize,
    /// The block varies fastest, then the class, then the variant.
    scales: Vec<f64>,
    zero_points: Vec<f64>,
    /// One for each variant.
    global_scales: Vec<f64>,
}

impl Factors {
    pub fn new(
        (call, side, lines): (&Call, &Multiplicand, &Lines),
        (trial, easing): (Trial, Easing),
        magnitude: &Magnitude,
        variants: usize,
        random: &mut Rng,
    ) -> Self {
        let [_, scale, _, global_scale] = side.input.roles().map(|role| call.get(role));
        let depth = scale.map_or(u64::MAX, |_| side.block().1);
        let (blocks, classes) = (call.k.div_ceil(depth) as usize, lines.scale_classes);
        let variants = scale
            .filter(|scale| scale.batch > 1)
            .map_or(1, |_| variants);
        let count = variants * classes * blocks;
        let is_even = trial.is_constructed()
            || easing == Easing::GateAsUp
            || matches!(easing, Easing::EvenScales(inputs) if inputs.contains(&side.input));
        let mut draw = |format: Format, size: f64| {
            // Never near 1, so that a factor that is left out always shows.
            let factor =
                power_of_two(random.i32(magnitude.spread.clone())) * (0.6 + random.f64() / 4.0);
            let factor = if format == Format::E8m0 {
                factor * 1.3
            } else {
                factor
            };
            format.decode(format.encode(if is_even { size } else { size * factor }))
        };
        // Beside a global scale, the factors stay inside their own short range, and visit both its ends.
        let own_size = match (global_scale, trial) {
            (None, _) => magnitude.scale,
            (_, Trial::Large) => 256.0,
            (_, Trial::Small) => 0.125,
            _ => 1.0,
        };
        let mut all = |format: Option<Format>, size, count| match format {
            Some(format) => (0..count).map(|_| draw(format, size)).collect(),
            None => vec![1.0; count],
        };
        let scales = all(scale.map(|scale| scale.format), own_size, count);
        let global_scales = all(
            global_scale.map(|_| Format::Float),
            magnitude.scale / own_size,
            variants,
        );
        let choices = match (trial, easing) {
            _ if !side.has_zero_points() => 0..=0,
            (_, Easing::ZeroPoints(value)) => value..=value,
            _ if trial.is_constructed() || easing == Easing::GateAsUp => MIDDLE..=MIDDLE,
            (Trial::Signs, _) => 1..=14,
            _ => 0..=15,
        };
        let zero_points = (0..count)
            .map(|_| random.u8(choices.clone()).into())
            .collect();
        Self {
            depth,
            blocks,
            classes,
            scales,
            zero_points,
            global_scales,
        }
    }

    /// The whole factor and the zero point of one block.
    pub fn at(&self, variant: usize, line: &Line, block: u64) -> (f64, f64) {
        let variant = variant % self.global_scales.len();
        let index = (variant * self.classes + line.scale_class) * self.blocks + block as usize;
        (
            self.scales[index] * self.global_scales[variant],
            self.zero_points[index],
        )
    }

    /// Those of the three operands that the call has. `batch` makes the axis of one from the size of a variant.
    pub fn patterns(
        &self,
        call: &Call,
        input: Input,
        lines: &Lines,
        batch: impl Fn(Role, usize) -> Axis,
    ) -> Vec<(Role, Pattern)> {
        let [_, scale, zero, global_scale] = input.roles();
        let mut patterns = Vec::new();
        for (role, values) in [(scale, &self.scales), (zero, &self.zero_points)] {
            let Some(matrix) = call.get(role) else {
                continue;
            };
            let across = Axis::sorted(&lines.scale_class_of_block, self.blocks as u64);
            let each = self.classes * self.blocks;
            let [rows, columns] = input.choose(
                [across.clone(), Axis::direct(1)],
                [Axis::direct(1), across.clone()],
            );
            let mut pattern =
                Pattern::of(matrix.format, values, [rows, columns, batch(role, each)]);
            if let Some(arrangement) = call.arrangement(role) {
                let variants = pattern.entries.chunks(each * matrix.width());
                let entries = variants
                    .flat_map(|plain| self.arranged(plain, &across, matrix.width(), arrangement));
                let axes = [
                    Axis::direct(1),
                    Axis::default(),
                    batch(role, arrangement.length as usize),
                ];
                pattern = Pattern::new(entries.collect(), axes);
            }
            patterns.push((role, pattern));
        }
        if call.get(global_scale).is_some() {
            let axes = [Axis::default(), Axis::default(), batch(global_scale, 1)];
            patterns.push((
                global_scale,
                Pattern::of(Format::Float, &self.global_scales, axes),
            ));
        }
        patterns
    }

    /// One variant's factors, of `width` bytes each, in a library's own order.
    fn arranged(
        &self,
        plain: &[u8],
        across: &Axis,
        width: usize,
        arrangement: &Arrangement,
    ) -> Vec<u8> {
        let mut bytes = vec![0; arrangement.length as usize * width];
        for line in 0..across.kinds.len() as u64 {
            let factors = plain[across.offset(line) * width..].chunks(width);
            for (block, factor) in (0..self.blocks as u64).zip(factors) {
                bytes[(arrangement.offset)(line, block) as usize * width..][..width]
                    .copy_from_slice(factor);
            }
        }
        bytes
    }
}

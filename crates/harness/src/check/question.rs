//! One call's inputs, with its right answer.

use super::allowance::{Allowance, Parts};
use super::elements::{Choice, Elements, HotSteps, Palette};
use super::factors::Factors;
use super::lines::{self, Lines, USUAL_CLASSES};
use super::magnitudes;
use super::sums::Products;
use super::trial::{Easing, Trial};
use crate::Result;
use crate::device::Device;
use crate::findings::Expected;
use crate::operand::{Axis, Call, Multiplicand, Pattern};
use fastrand::Rng;
use model::number::Format;
use model::problem::{Activation, Input, Role};

/// The products of a batch, and the experts, are drawn from this many different ones.
const BATCH_VARIANTS: u64 = 4;
const EXPERT_VARIANTS: u64 = 8;
/// Beside few lines of the other input, a coded one has up to this many kinds, so that all its codes still show.
const MOST_CODED_CLASSES: u64 = 256;

/// A question for each part of a call.
pub struct Paper {
    pub trial: Trial,
    pub seed: u64,
    pub questions: Vec<Question>,
}

impl Paper {
    /// Writes the inputs that `is_wanted` names. A C that is D, and is not read, stays blank.
    pub fn write(
        &self,
        device: &dyn Device,
        call: &Call,
        is_wanted: fn(Role) -> bool,
    ) -> Result<()> {
        for (part, question) in call.parts().iter().zip(&self.questions) {
            for (role, pattern) in question.inputs.iter().filter(|(role, _)| is_wanted(*role)) {
                if *role != Role::C || !call.is_in_place() || call.beta != 0.0 {
                    device.fill(&part[*role], pattern)?;
                }
            }
        }
        Ok(())
    }
}

/// For one part of a call.
pub struct Question {
    pub inputs: Vec<(Role, Pattern)>,
    pub expected: Expected,
    /// How many independent errors D holds.
    pub samples: u64,
}

/// Which of a few different ones each product of a batch is, or each expert.
struct Variants<'a> {
    call: &'a Call,
    count: usize,
    of_index: Vec<u16>,
}

impl Variants<'_> {
    fn of(&self, role: Role) -> usize {
        self.call
            .get(role)
            .filter(|matrix| matrix.batch > 1)
            .map_or(1, |_| self.count)
    }

    /// The axis of this operand's batch, in a table that has `size` entries for each variant.
    fn axis(&self, role: Role, size: usize) -> Axis {
        if self.of(role) == 1 {
            Axis::default()
        } else {
            Axis::sorted(&self.of_index, size as u64)
        }
    }

    /// The axis of the columns of C or D. A token has its expert's variant.
    fn columns(&self, b: &Lines, rows: usize) -> Axis {
        let mut axis = Axis::sorted(&b.kind_of_line, rows as u64);
        for (tokens, variant) in self.call.token_ranges().zip(&self.of_index) {
            let kinds = &mut axis.kinds[tokens.start as usize..tokens.end as usize];
            kinds
                .iter_mut()
                .for_each(|kind| *kind += variant * b.kinds.len() as u16);
        }
        axis
    }
}

impl Question {
    pub fn new(allowance: &Allowance, trial: Trial, easing: Easing, seed: u64) -> Self {
        let (call, random) = (&allowance.call, &mut Rng::with_seed(seed));
        let most = match (easing, call.experts.is_empty()) {
            (Easing::OneExpert, _) => 1,
            (_, true) => BATCH_VARIANTS,
            (_, false) => EXPERT_VARIANTS,
        };
        let (kinds, of_index) =
            lines::distinct(lines::shuffled(random.u32(..), call[Role::A].batch, most).into_iter());
        let variants = Variants {
            call,
            count: kinds.len(),
            of_index,
        };
        let (elements, terms) = draw_elements(allowance, (trial, easing), variants.count, random);
        let is_exact = allowance.output() == Format::Double && trial == Trial::Dense;
        let products = Products::of(
            &elements,
            [Role::A, Role::B].map(|role| variants.of(role)),
            is_exact,
        );

        let mut parts: Vec<Parts> = products
            .sums
            .iter()
            .map(|sum| Parts::of(call.alpha, *sum))
            .collect();
        let mut inputs = add_addends(&mut parts, &elements, &variants, (trial, easing), random);
        for (elements, bytes) in elements.iter().zip(products.bytes) {
            inputs.extend(patterns(elements, bytes, &variants));
        }
        if call.get(Role::Offsets).is_some() {
            let ends: Vec<f64> = call
                .token_ranges()
                .map(|tokens| tokens.end as f64)
                .collect();
            let axes = [Axis::direct(1), Axis::default(), Axis::default()];
            inputs.push((Role::Offsets, Pattern::of(Format::Int32, &ends, axes)));
        }
        let [rows, columns] = elements
            .each_ref()
            .map(|it| it.lines.kinds.len().min(USUAL_CLASSES as usize) as u64);
        let expected = expect(allowance, (trial, terms), &parts, &elements, &variants);
        Self {
            inputs,
            samples: allowance.independent_errors(rows.min(call[Role::D].rows), columns, terms),
            expected,
        }
    }

    /// Whether most results overflow D's type, and so are not judged.
    pub fn is_void(&self) -> bool {
        let cells = &self.expected.entries;
        2 * cells
            .iter()
            .filter(|cell| !cell.allowance.is_finite())
            .count()
            > cells.len()
    }
}

/// Also returns the terms of a sum that are not zero.
fn draw_elements(
    allowance: &Allowance,
    asked: (Trial, Easing),
    variants: usize,
    random: &mut Rng,
) -> ([Elements; 2], f64) {
    let (call, sides, (trial, easing)) = (&allowance.call, allowance.sides(), asked);
    let lines = sides.map(|side| {
        let others = call
            .multiplicand(side.input.other())
            .lines
            .min(USUAL_CLASSES)
            .next_power_of_two();
        let most = match trial {
            Trial::Codes(_) => {
                (2 * MOST_CODED_CLASSES / others).clamp(USUAL_CLASSES, MOST_CODED_CLASSES)
            }
            _ => USUAL_CLASSES,
        };
        Lines::new(
            &side,
            random.u32(..),
            most,
            side.input == Input::A && call.activation == Some(Activation::Swiglu),
        )
    });
    let thinnings = share_zeros(&sides, &lines, allowance.thinning(trial));
    let terms = match trial {
        Trial::Codes(_) | Trial::Subnormals(_) => 1.0,
        _ => call.k as f64 / f64::from(thinnings[0] * thinnings[1]),
    };
    let magnitudes = magnitudes::of(allowance, trial, terms);
    let (kinds, hot_seed) = (
        lines.each_ref().map(|lines| lines.kinds.len()),
        random.u32(..),
    );
    let mut lines = lines.into_iter();
    let elements = sides.map(|side| {
        let (position, lines) = (
            side.input as usize,
            lines.next().expect("each input has lines"),
        );
        let choice = match trial {
            Trial::Pairs => Choice::Pairs,
            Trial::Drowned => Choice::Drowned,
            Trial::Codes(coded) | Trial::Subnormals(coded) => {
                let picker = coded.other() as usize;
                let hot = HotSteps::new(&sides[picker], kinds[picker], call.k, hot_seed);
                if coded == side.input {
                    Choice::Coded(hot)
                } else {
                    Choice::Picking(hot)
                }
            }
            Trial::Outliers(loud) => {
                let period = outlier_period(&sides[loud as usize], &sides[loud.other() as usize]);
                if loud == side.input {
                    Choice::Outliers { period }
                } else {
                    Choice::Muting { period }
                }
            }
            _ => Choice::Random {
                thinning: thinnings[position],
                has_one_sign: allowance.has_one_sign(trial),
            },
        };
        let magnitude = &magnitudes[position];
        // Generators of their own, so that easing one thing leaves all others as they were.
        let factors = Factors::new(
            (call, &side, &lines),
            asked,
            magnitude,
            variants,
            &mut random.fork(),
        );
        let palette = Palette::new(
            (call, &side),
            asked,
            choice,
            magnitude.amplitude,
            &mut random.fork(),
        );
        Elements {
            side,
            lines,
            factors,
            choice,
            easing,
            seed: random.u32(..),
            depth: call.k,
            palette,
        }
    });
    (elements, terms)
}

/// Shares the zeros between A and B. Then an aligned tile of D that is as large as their two thinnings has a term at
/// every step of K. A block of zeros would give a quantiser nothing to divide by, and a weight that equals its zero
/// point may not give exactly 0, so such inputs have none.
fn share_zeros(sides: &[Multiplicand; 2], lines: &[Lines; 2], thinning: u32) -> [u32; 2] {
    let mut shares = [1, 1];
    while shares[0] * shares[1] < thinning {
        let left = |side: &usize| {
            lines[*side].kinds.len().min(USUAL_CLASSES as usize) as u32 * thinning / shares[*side]
        };
        let takes_zeros =
            |side: &usize| sides[*side].quantize.is_none() && !sides[*side].has_zero_points();
        match [1, 0].into_iter().filter(takes_zeros).max_by_key(left) {
            Some(side) => shares[side] *= 2,
            None => break,
        }
    }
    shares
}

/// The steps of K after which an input's loudness changes; never, if the other cannot hide the loud ones exactly.
fn outlier_period(loud: &Multiplicand, other: &Multiplicand) -> u64 {
    let depth = loud.block().1;
    let hides = !other.has_zero_points() && (other.quantize.is_none() || other.block().1 == depth);
    if hides { depth } else { u64::MAX }
}

fn patterns(elements: &Elements, bytes: Vec<u8>, variants: &Variants) -> Vec<(Role, Pattern)> {
    let Elements {
        side,
        lines,
        factors,
        ..
    } = elements;
    let (call, role) = (variants.call, side.input.role());
    let units = if side.is_k_major {
        call[role].rows
    } else {
        call[role].columns
    };
    let (across, along) = (Axis::sorted(&lines.kind_of_line, units), Axis::direct(1));
    let [rows, columns] = if side.is_k_major {
        [along, across]
    } else {
        [across, along]
    };
    let batch = variants.axis(role, lines.kinds.len() * units as usize);
    let mut patterns = vec![(role, Pattern::new(bytes, [rows, columns, batch]))];
    patterns.extend(factors.patterns(call, side.input, lines, |role, size| {
        variants.axis(role, size)
    }));
    patterns
}

/// Draws C and the bias, adds them to each part, and returns their patterns.
fn add_addends(
    parts: &mut [Parts],
    [a, b]: &[Elements; 2],
    variants: &Variants,
    (trial, easing): (Trial, Easing),
    random: &mut Rng,
) -> Vec<(Role, Pattern)> {
    let (call, rows) = (variants.call, a.lines.kinds.len());
    let each = rows * b.lines.kinds.len();
    let squares: f64 = parts
        .iter()
        .map(|parts| parts.typical_product.powi(2))
        .sum();
    let typical = (squares / parts.len() as f64).sqrt();
    let mut draw = |role: Role, weight: f64, count: usize| -> Vec<f64> {
        let format = call[role].format;
        let amplitude = match trial {
            _ if trial.is_constructed() || easing == Easing::GateAsUp => 0.0,
            Trial::Outliers(_) => 0.0,
            Trial::Dense if format.is_integer() => 127.0,
            _ if weight == 0.0 || matches!(trial, Trial::Signs | Trial::Dense) => 1.0,
            // Beside a long sum, an addend of ordinary size could be left out unnoticed.
            _ => (typical / weight.abs()).min(format.largest() / 4.0),
        };
        let value = |_| {
            let fraction = 2.0 * random.f64() - 1.0;
            let value = amplitude
                * if trial == Trial::Signs {
                    fraction.signum()
                } else {
                    fraction
                };
            if value.abs() < format.smallest() {
                0.0
            } else {
                format.decode(format.encode(value))
            }
        };
        (0..count).map(value).collect()
    };
    let along_a = || Axis::sorted(&a.lines.kind_of_line, 1);
    let c = draw(Role::C, call.beta, parts.len());
    parts
        .iter_mut()
        .zip(&c)
        .for_each(|(parts, c)| parts.addend = call.beta * c);
    let axes = [
        along_a(),
        variants.columns(&b.lines, rows),
        variants.axis(Role::C, each),
    ];
    let mut patterns = vec![(Role::C, Pattern::of(call[Role::C].format, &c, axes))];
    if let Some(matrix) = call.get(Role::Bias) {
        let count = variants.of(Role::Bias);
        let bias = draw(Role::Bias, 1.0, count * rows);
        for (index, parts) in parts.iter_mut().enumerate() {
            parts.bias = bias[index / each % count * rows + index % rows];
        }
        let axes = [along_a(), Axis::default(), variants.axis(Role::Bias, rows)];
        patterns.push((Role::Bias, Pattern::of(matrix.format, &bias, axes)));
    }
    patterns
}

fn expect(
    allowance: &Allowance,
    (trial, terms): (Trial, f64),
    parts: &[Parts],
    [a, b]: &[Elements; 2],
    variants: &Variants,
) -> Expected {
    // Under `swiglu` a row of D is made of two rows of the product. Otherwise both are the same.
    let of_line = &a.lines.kind_of_line;
    let second_half = &of_line[of_line.len() - allowance.call[Role::D].rows as usize..];
    let (rows, kind_of_row) = match second_half.len() == of_line.len() {
        true => (
            (0..a.lines.kinds.len() as u16)
                .map(|kind| (kind, kind))
                .collect(),
            of_line.clone(),
        ),
        false => lines::distinct(of_line.iter().copied().zip(second_half.iter().copied())),
    };
    let noise = allowance.noise(trial, terms);
    let mut cells = Vec::new();
    for column in parts.chunks(a.lines.kinds.len()) {
        let cell = |&(gate, up): &(u16, u16)| {
            allowance.cell(
                trial,
                noise,
                [gate, up].map(|kind| &column[usize::from(kind)]),
            )
        };
        cells.extend(rows.iter().map(cell));
    }
    let batch = variants.axis(Role::D, rows.len() * b.lines.kinds.len());
    Expected::new(
        cells,
        [
            Axis::sorted(&kind_of_row, 1),
            variants.columns(&b.lines, rows.len()),
            batch,
        ],
    )
}

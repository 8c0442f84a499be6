//! Inputs whose right answer is cheap to know for every element.
//!
//! The rows of op(A) fall into 32 classes, and so do the columns of op(B). However large D is, it then holds
//! only 32 by 32 different sums, which plain loops can work out in double precision.

use super::allowance::{Allowance, Cell, Parts, Trial};
use crate::Result;
use crate::device::Device;
use crate::inputs::Inputs;
use crate::kernel::Call;
use crate::pattern::{Classes, Matrix, Pattern, Values};
use crate::protocol::{Place, Refusal};

const MOST_CLASSES: u64 = 32;
const MOST_BATCH_CLASSES: u64 = 4;

/// What every element of D should be.
pub struct Expected {
    pub rows: Classes,
    pub columns: Classes,
    pub batch: Classes,
    /// The row's class varies fastest, then the column's, then the batch's.
    pub cells: Vec<Cell>,
}

impl Expected {
    /// Where in `cells` those of this place's column begin.
    pub fn first_cell(&self, place: Place) -> usize {
        let batch = self.batch.of(place.batch as u32);
        let column = batch * self.columns.count() + self.columns.of(place.column as u32);
        (column * self.rows.count()) as usize
    }

    pub fn at(&self, place: Place) -> &Cell {
        &self.cells[self.first_cell(place) + self.rows.of(place.row as u32) as usize]
    }
}

/// One call's inputs, with its right answer.
pub struct Question {
    pub inputs: Inputs,
    pub expected: Expected,
    /// How many different sums D holds.
    pub sums: u64,
}

impl Question {
    pub fn new(
        device: &dyn Device,
        call: &Call,
        allowance: &Allowance,
        trial: Trial,
        seed: u64,
    ) -> Result<Self> {
        let thinning = allowance.thinning(trial);
        let terms = call.k as f64 / f64::from(thinning);
        let mut inputs = Inputs::uniform(call, seed);
        sort_into_classes(&mut inputs, call, !seed);
        thin_out(&mut inputs, call, thinning);
        if trial == Trial::Signs {
            for pattern in [
                &mut inputs.a,
                &mut inputs.b,
                &mut inputs.c,
                &mut inputs.bias,
            ] {
                pattern.values = Values::Signs;
                pattern.amplitude = 1.0;
            }
        }
        let typical_sum = inputs.a.typical() * inputs.b.typical() * terms.sqrt();
        if trial == Trial::Fractions {
            // Beside a long sum, an addend of ordinary size could be left out unnoticed.
            let product = call.alpha.abs() * typical_sum;
            inputs.bias.amplitude = amplitude_near(product, &inputs.bias);
            if call.beta != 0.0 {
                inputs.c.amplitude = amplitude_near(product / call.beta.abs(), &inputs.c);
            }
        }

        let noise = allowance.noise(trial, terms);
        let products = device.products(&inputs.a, &inputs.b, call.k as u32)?;
        let cells: Vec<Cell> = (0..)
            .zip(products)
            .map(|(index, sum)| parts(&inputs, call, index, sum, typical_sum))
            .map(|parts| allowance.cell(&parts, noise))
            .collect();
        let unchecked = cells.iter().filter(|cell| !cell.allowance.is_finite());
        if 2 * unchecked.count() > cells.len() {
            return Err(Refusal::unsupported(
                "the results would overflow the type of D, so they cannot be checked; use a smaller alpha",
            ));
        }
        Ok(Self {
            expected: Expected {
                rows: inputs.a.outer,
                columns: inputs.b.outer,
                batch: inputs.a.batch,
                cells,
            },
            sums: call.m.min(MOST_CLASSES) * call.n.min(MOST_CLASSES),
            inputs,
        })
    }
}

fn sort_into_classes(inputs: &mut Inputs, call: &Call, seed: u64) {
    let mut seeds = fastrand::Rng::with_seed(seed);
    let mut classes = |length: u64, most| {
        Classes::new(seeds.u32(..), length.min(most).next_power_of_two() as u32)
    };
    let rows = classes(call.m, MOST_CLASSES);
    let columns = classes(call.n, MOST_CLASSES);
    let batch = classes(call.batch, MOST_BATCH_CLASSES);
    let of_scale = |scale: Option<Matrix>, classes| match scale {
        Some(scale) if scale.rows > 1 => classes,
        _ => Classes::ONE,
    };
    inputs.a.outer = rows;
    inputs.b.outer = columns;
    inputs.c.outer = rows;
    inputs.c.inner = columns;
    for pattern in [&mut inputs.a, &mut inputs.b, &mut inputs.c] {
        pattern.batch = batch;
    }
    inputs.bias.outer = rows;
    inputs.scale_a.outer = of_scale(call.scale_a, rows);
    inputs.scale_b.outer = of_scale(call.scale_b, columns);
}

/// Shares the zeros between A and B. Then an aligned tile of D that is `a.thinning` by `b.thinning`
/// elements large has a non-zero term at every step of K.
fn thin_out(inputs: &mut Inputs, call: &Call, thinning: u32) {
    let Inputs { a, b, .. } = inputs;
    while a.thinning * b.thinning < thinning {
        let rows_left = call.m.min(MOST_CLASSES) as f64 / f64::from(a.thinning);
        let columns_left = call.n.min(MOST_CLASSES) as f64 / f64::from(b.thinning);
        if rows_left >= columns_left {
            a.thinning *= 2;
        } else {
            b.thinning *= 2;
        }
    }
}

/// The nearest power of two that leaves the pattern's values well inside the range of their type.
fn amplitude_near(wanted: f64, pattern: &Pattern) -> f32 {
    let least = if pattern.element.is_integer() {
        2.0
    } else {
        0.25
    };
    let most = (pattern.element.largest() / 4.0).min(1e6);
    wanted.clamp(least, most).log2().round().exp2() as f32
}

/// The parts of the cell at `index`, whose sum over K is `sum`.
fn parts(inputs: &Inputs, call: &Call, index: u32, sum: f64, typical_sum: f64) -> Parts {
    let (rows, columns) = (inputs.a.outer.count(), inputs.b.outer.count());
    let (row, column) = (index % rows, index / rows % columns);
    let batch = index / (rows * columns);
    let entry = |vector: Option<Matrix>, pattern: &Pattern, class| {
        let class = if vector?.rows > 1 { class } else { 0 };
        Some(pattern.value(0, class, 0))
    };
    let factor = call.alpha
        * entry(call.scale_a, &inputs.scale_a, row).unwrap_or(1.0)
        * entry(call.scale_b, &inputs.scale_b, column).unwrap_or(1.0);
    Parts {
        product: factor * sum,
        typical_product: factor.abs() * typical_sum,
        addend: call.beta * inputs.c.value(batch, row, column),
        bias: entry(call.bias, &inputs.bias, row).unwrap_or(0.0),
    }
}

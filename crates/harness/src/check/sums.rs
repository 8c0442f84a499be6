//! The reference: each kind of row times each kind of column, in plain loops and in double precision.

use super::elements::Elements;
use rayon::prelude::*;
use std::ops::Range;

/// K is shared among threads in stretches of a multiple of this many steps, and in no more stretches than this.
const STRETCH: u64 = 256;
/// The steps over which the size of a line's values is taken as one. No block of scales is shorter.
const GRANULE: usize = 16;

#[derive(Debug, Clone, Copy, Default)]
pub struct Sum {
    high: f64,
    /// What rounding has left out of `high`.
    low: f64,
    /// The sum of the squares of terms of this size.
    squares: f64,
}

/// All that follows from the elements of A and B.
pub struct Products {
    /// Of A and of B: each variant's lines, one after another.
    pub bytes: [Vec<u8>; 2],
    /// A's kind varies fastest, then B's, then the variant.
    pub sums: Vec<Sum>,
}

/// One variant over one stretch of K.
struct Piece {
    bytes: [Vec<Vec<u8>>; 2],
    sums: Vec<Sum>,
}

impl Sum {
    pub fn value(self) -> f64 {
        self.high + self.low
    }

    /// The root mean square of such sums, whose terms have random signs.
    pub fn typical(self) -> f64 {
        self.squares.sqrt()
    }

    /// Knuth's sum of two, which loses nothing.
    fn add(&mut self, term: f64, low: f64) {
        let high = self.high + term;
        let taken = high - self.high;
        self.low += (self.high - (high - taken)) + (term - taken) + low;
        self.high = high;
    }
}

impl Products {
    /// `variants` counts those of A and of B, of which B may have only one. `is_exact` is for results in double,
    /// whose own rounding a plain sum would equal.
    pub fn of(inputs: &[Elements; 2], variants: [usize; 2], is_exact: bool) -> Self {
        let depth = inputs[0].depth;
        let length = depth.div_ceil(STRETCH).next_multiple_of(STRETCH);
        let stretches = depth.div_ceil(length) as usize;
        let piece = |number: usize| {
            let (variant, start) = (number / stretches, (number % stretches) as u64 * length);
            Piece::of(
                inputs,
                variants.map(|count| variant % count),
                start..depth.min(start + length),
                is_exact,
            )
        };
        let pieces: Vec<Piece> = (0..variants[0] * stretches)
            .into_par_iter()
            .map(piece)
            .collect();

        let mut all = Self {
            bytes: Default::default(),
            sums: Vec::new(),
        };
        for (variant, pieces) in pieces.chunks(stretches).enumerate() {
            for side in (0..2).filter(|&side| variant < variants[side]) {
                for kind in 0..inputs[side].lines.kinds.len() {
                    pieces
                        .iter()
                        .for_each(|piece| all.bytes[side].extend(&piece.bytes[side][kind]));
                }
            }
            let mut sums = vec![Sum::default(); pieces[0].sums.len()];
            for piece in pieces {
                for (sum, part) in sums.iter_mut().zip(&piece.sums) {
                    sum.add(part.high, part.low);
                    sum.squares += part.squares;
                }
            }
            all.sums.extend(sums);
        }
        all
    }
}

impl Piece {
    fn of(inputs: &[Elements; 2], variants: [usize; 2], steps: Range<u64>, is_exact: bool) -> Self {
        let [(a_bytes, rows), (b_bytes, columns)] = [0, 1].map(|side| -> (Vec<_>, Vec<_>) {
            let line = |kind| {
                let (bytes, values) = inputs[side].line(variants[side], kind, steps.clone());
                let sizes: Vec<f64> = values.chunks(GRANULE).map(size_of_granule).collect();
                (bytes, (values, sizes))
            };
            (0..inputs[side].lines.kinds.len()).map(line).unzip()
        });
        let mut sums = Vec::with_capacity(rows.len() * columns.len());
        for (column, column_sizes) in &columns {
            for (row, row_sizes) in &rows {
                let mut sum = Sum {
                    squares: dot(row_sizes, column_sizes),
                    ..Sum::default()
                };
                if is_exact {
                    row.iter()
                        .zip(column)
                        .for_each(|(a, b)| sum.add(a * b, a.mul_add(*b, -(a * b))));
                } else {
                    sum.high = dot(row, column);
                }
                sums.push(sum);
            }
        }
        Self {
            bytes: [a_bytes, b_bytes],
            sums,
        }
    }
}

/// Such that the product of two is the expected sum of the squares of their terms.
fn size_of_granule(values: &[f64]) -> f64 {
    dot(values, values) / (values.len() as f64).sqrt()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    let (mut sums, mut k) = ([0.0; 4], 0);
    let (left_fours, right_fours) = (left.as_chunks::<4>().0, right.as_chunks::<4>().0);
    // Four sums, which a processor forms side by side. Indexed, for the sake of unoptimised builds.
    while k < left_fours.len() {
        let (a, b) = (left_fours[k], right_fours[k]);
        sums = [
            sums[0] + a[0] * b[0],
            sums[1] + a[1] * b[1],
            sums[2] + a[2] * b[2],
            sums[3] + a[3] * b[3],
        ];
        k += 1;
    }
    k *= 4;
    while k < left.len() {
        sums[0] += left[k] * right[k];
        k += 1;
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

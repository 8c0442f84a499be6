//! Freivalds' check: both sides of `D = alpha A B + beta C` times one random vector, in plain
//! double-precision loops. Every element of D takes part, at the cost of reading each matrix once.

use super::matrix::{Matrix, Operands};
use crate::problem::{DataType, Problem, Transpose};
use rayon::prelude::*;

/// Well above what rounding gives, and well below what a wrong element or index does.
pub(super) fn tolerance(problem: &Problem) -> f64 {
    match (&problem.type_a, &problem.type_d) {
        (_, DataType::Bf16) => 3e-2,
        (_, DataType::Half) => 1e-2,
        (DataType::Tf32 | DataType::Half | DataType::Bf16, _) => 4e-3,
        (DataType::Double, _) => 1e-11,
        _ => 1e-4,
    }
}

/// The worst error in the batch, relative to the size that inputs uniform in [-1, 1) give a result.
pub(super) fn relative_error(problem: &Problem, operands: &Operands, d: &Matrix, seed: u64) -> f64 {
    let (m, n, k) = (problem.m as usize, problem.n as usize, problem.k as usize);
    let (alpha, beta) = (problem.alpha.unwrap_or(1.0), problem.beta.unwrap_or(0.0));
    let mut random = fastrand::Rng::with_seed(!seed);
    let x: Vec<f64> = (0..n)
        .map(|_| if random.bool() { 1.0 } else { -1.0 })
        .collect();
    let expected = ((alpha * alpha * k as f64 / 9.0 + beta * beta / 3.0) * (m * n) as f64).sqrt();
    let error = |entry: usize| {
        let bx = apply(&operands.b, entry, k, problem.trans_b, &x);
        let abx = apply(&operands.a, entry, m, problem.trans_a, &bx);
        let [cx, dx] = [&operands.c, d].map(|matrix| apply(matrix, entry, m, Transpose::N, &x));
        let squares: f64 = (0..m)
            .map(|row| (alpha * abx[row] + beta * cx[row] - dx[row]).powi(2))
            .sum();
        squares.sqrt() / expected.max(f64::MIN_POSITIVE)
    };
    let worse = |a: f64, b: f64| if a.is_nan() || a > b { a } else { b };
    (0..problem.batch as usize)
        .into_par_iter()
        .map(error)
        .reduce(|| 0.0, worse)
}

/// `op(matrix) x` for one entry of the batch, where `op(matrix)` has `rows` rows.
fn apply(matrix: &Matrix, entry: usize, rows: usize, transpose: Transpose, x: &[f64]) -> Vec<f64> {
    let start = entry * rows * x.len();
    let mut y = vec![0.0; rows];
    if transpose == Transpose::T {
        let mut row = vec![0.0; x.len()];
        for (index, y) in y.iter_mut().enumerate() {
            matrix.widen(start + index * x.len(), &mut row);
            *y = row.iter().zip(x).map(|(value, x)| value * x).sum();
        }
    } else {
        let mut column = vec![0.0; rows];
        for (index, x) in x.iter().enumerate() {
            matrix.widen(start + index * rows, &mut column);
            y.iter_mut()
                .zip(&column)
                .for_each(|(y, value)| *y += value * x);
        }
    }
    y
}

#[cfg(test)]
mod tests {
    use super::super::{Engine, cpu::Cpu};
    use super::*;

    #[test]
    fn a_wrong_element_a_nan_or_a_wrong_transpose_fails() {
        let problem = Problem {
            batch: 2,
            ..Problem::new(48, 48, 48)
        };
        let operands = Operands::random(&problem, 1);
        let Ok(Matrix::Float(d)) = Cpu::new(&problem, &operands).result() else {
            panic!("float in, float out")
        };
        let passes = |problem: &Problem, d: &[f32]| {
            let mut answer = operands.c.clone();
            answer.bytes_mut().copy_from_slice(bytemuck::cast_slice(d));
            relative_error(problem, &operands, &answer, 1) <= tolerance(problem)
        };
        assert!(passes(&problem, &d));
        assert!(!passes(
            &Problem {
                trans_b: Transpose::T,
                ..problem.clone()
            },
            &d
        ));
        for (place, damage) in [(0, 0.5), (d.len() - 1, 0.5), (7, f32::NAN)] {
            let mut wrong = d.clone();
            wrong[place] += damage;
            assert!(
                !passes(&problem, &wrong),
                "element {place} changed by {damage}"
            );
        }
    }
}

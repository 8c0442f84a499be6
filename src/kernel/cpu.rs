//! The CPU backend: the `gemm` crate, timed with the host's clock.

use super::matrix::{Matrix, Operands};
use super::{Engine, Refusal, Settings};
use crate::problem::{Problem, Transpose};
use gemm::Parallelism;
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use std::time::{Duration, Instant};

/// Unless counts are given: at least, at most, and for how long in between.
const WARMUP: (usize, usize, Duration) = (1, 100, Duration::from_millis(20));
const TIMED: (usize, usize, Duration) = (5, 200, Duration::from_millis(60));

/// In row tiles of A. The crate's 128 leaves B in place up to about 2,000 rows, which costs a tenth of the speed.
const PACK_B_ABOVE: usize = 16;

pub(super) struct Cpu<'a> {
    problem: &'a Problem,
    operands: &'a Operands,
    d: Matrix,
    /// Room for A and B as floats, when they are halves and D is not.
    widened: [Vec<f32>; 2],
}

impl<'a> Cpu<'a> {
    pub fn new(problem: &'a Problem, operands: &'a Operands) -> Self {
        gemm::set_rhs_packing_threshold(PACK_B_ABOVE);
        Self {
            problem,
            operands,
            d: operands.c.clone(),
            widened: Default::default(),
        }
    }

    fn launch(&mut self) {
        let problem = self.problem;
        let scalars = [problem.alpha.unwrap_or(1.0), problem.beta.unwrap_or(0.0)];
        match (&self.operands.a, &self.operands.b, &mut self.d) {
            (Matrix::Half(a), Matrix::Half(b), Matrix::Half(d)) => {
                multiply(problem, a, b, d, scalars.map(f16::from_f64))
            }
            (Matrix::Float(a), Matrix::Float(b), Matrix::Float(d)) => {
                let scalars = scalars.map(|s| s as f32);
                #[cfg(target_arch = "x86_64")]
                if super::blocked::multiply(problem, a, b, d, scalars) {
                    return;
                }
                multiply(problem, a, b, d, scalars)
            }
            (Matrix::Double(a), Matrix::Double(b), Matrix::Double(d)) => {
                multiply(problem, a, b, d, scalars)
            }
            (Matrix::Half(a), Matrix::Half(b), Matrix::Float(d)) => {
                // Part of the work asked for, so it is timed.
                for (narrow, wide) in [a, b].into_iter().zip(&mut self.widened) {
                    wide.resize(narrow.len(), 0.0);
                    narrow.convert_to_f32_slice(wide);
                }
                multiply(
                    problem,
                    &self.widened[0],
                    &self.widened[1],
                    d,
                    scalars.map(|s| s as f32),
                );
            }
            _ => unreachable!("the types were checked"),
        }
    }

    fn launches(
        &mut self,
        given: Option<usize>,
        (least, most, patience): (usize, usize, Duration),
    ) -> Vec<f64> {
        let (least, most) = given.map_or((least, most), |count| (count, count));
        let started = Instant::now();
        let mut times = Vec::new();
        while times.len() < least || (times.len() < most && started.elapsed() < patience) {
            let launched = Instant::now();
            self.launch();
            times.push(launched.elapsed().as_nanos() as f64);
        }
        times
    }
}

impl Engine for Cpu<'_> {
    fn result(&mut self) -> Result<Matrix, Refusal> {
        self.launch();
        Ok(self.d.clone())
    }

    fn time(&mut self, settings: &Settings) -> Result<Vec<f64>, Refusal> {
        // From inside the pool, so that no launch waits for this thread to be woken.
        Ok(rayon::scope(|_| {
            self.launches(settings.warmup, WARMUP);
            self.launches(settings.launches, TIMED)
        }))
    }
}

fn multiply<T: Copy + Send + Sync + 'static>(
    problem: &Problem,
    a: &[T],
    b: &[T],
    d: &mut [T],
    [alpha, beta]: [T; 2],
) {
    let (m, n, k) = (problem.m as usize, problem.n as usize, problem.k as usize);
    // The distance between columns, and between rows, of op(X).
    let strides = |transpose, rows: usize, columns: usize| {
        if transpose == Transpose::T {
            (1, columns as isize)
        } else {
            (rows as isize, 1)
        }
    };
    let ((a_columns, a_rows), (b_columns, b_rows)) = (
        strides(problem.trans_a, m, k),
        strides(problem.trans_b, k, n),
    );
    let reads_c = problem.beta.is_some_and(|beta| beta != 0.0);
    let batch_fills_cores = problem.batch as usize >= rayon::current_num_threads();
    let threads = if batch_fills_cores {
        Parallelism::None
    } else {
        Parallelism::Rayon(0)
    };
    d.par_chunks_exact_mut(m * n)
        .zip(a.par_chunks_exact(m * k))
        .zip(b.par_chunks_exact(k * n))
        .for_each(|((d, a), b)| {
            // SAFETY: each chunk holds exactly one matrix of these sizes and strides.
            // The crate's `alpha` scales the destination, the opposite of BLAS.
            unsafe {
                gemm::gemm(
                    m,
                    n,
                    k,
                    d.as_mut_ptr(),
                    m as isize,
                    1,
                    reads_c,
                    a.as_ptr(),
                    a_columns,
                    a_rows,
                    b.as_ptr(),
                    b_columns,
                    b_rows,
                    beta,
                    alpha,
                    false,
                    false,
                    false,
                    threads,
                );
            }
        });
}

//! Column-major matrices in host memory; a batch is stored back to back.

use super::buffer::Buffer;
use crate::problem::{DataType, Problem};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

/// Each block has its own generator, so the values do not depend on the number of threads.
const BLOCK: usize = 1 << 14;

#[derive(Clone)]
pub(super) enum Matrix {
    Half(Buffer<f16>),
    Bf16(Buffer<bf16>),
    Float(Buffer<f32>),
    Double(Buffer<f64>),
}

pub(super) struct Operands {
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
}

impl Operands {
    /// Uniform in [-1, 1). Never zeros, on which GPUs draw less power and run faster.
    pub fn random(problem: &Problem, seed: u64) -> Self {
        let mut seeds = fastrand::Rng::with_seed(seed);
        let mut matrix = |kind, rows: u64, columns: u64| {
            Matrix::random(
                kind,
                (rows * columns * problem.batch) as usize,
                seeds.u64(..),
            )
        };
        Self {
            a: matrix(&problem.type_a, problem.m, problem.k),
            b: matrix(&problem.type_b, problem.k, problem.n),
            c: matrix(&problem.type_c, problem.m, problem.n),
        }
    }
}

impl Matrix {
    fn random(kind: &DataType, length: usize, seed: u64) -> Self {
        match kind {
            DataType::Half => Self::Half(fill(length, seed, <[f16]>::convert_from_f32_slice)),
            DataType::Bf16 => Self::Bf16(fill(length, seed, <[bf16]>::convert_from_f32_slice)),
            DataType::Double => Self::Double(fill(length, seed, |out: &mut [f64], values| {
                // The division fills the low bits, which a float would leave zero.
                out.iter_mut()
                    .zip(values)
                    .for_each(|(out, &value)| *out = f64::from(value) / 1.000_001);
            })),
            _ => Self::Float(fill(length, seed, <[f32]>::copy_from_slice)),
        }
    }

    /// Copies elements from `start` on into `out`.
    pub fn widen(&self, start: usize, out: &mut [f64]) {
        let range = start..start + out.len();
        match self {
            Self::Half(values) => values[range].convert_to_f64_slice(out),
            Self::Bf16(values) => values[range].convert_to_f64_slice(out),
            Self::Float(values) => out
                .iter_mut()
                .zip(&values[range])
                .for_each(|(out, &value)| *out = value.into()),
            Self::Double(values) => out.copy_from_slice(&values[range]),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Half(values) => bytemuck::cast_slice(values),
            Self::Bf16(values) => bytemuck::cast_slice(values),
            Self::Float(values) => bytemuck::cast_slice(values),
            Self::Double(values) => bytemuck::cast_slice(values),
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Half(values) => bytemuck::cast_slice_mut(values),
            Self::Bf16(values) => bytemuck::cast_slice_mut(values),
            Self::Float(values) => bytemuck::cast_slice_mut(values),
            Self::Double(values) => bytemuck::cast_slice_mut(values),
        }
    }
}

fn fill<T: bytemuck::Pod + Send>(
    length: usize,
    seed: u64,
    convert: impl Fn(&mut [T], &[f32]) + Sync,
) -> Buffer<T> {
    let mut values = Buffer::zeroed(length);
    values
        .par_chunks_mut(BLOCK)
        .enumerate()
        .for_each(|(block, out)| {
            let mut random = fastrand::Rng::with_seed(seed.wrapping_add(block as u64)).fork();
            let drawn: Vec<f32> = (0..out.len())
                .map(|_| random.i32(..) as f32 / -(i32::MIN as f32))
                .collect();
            convert(out, &drawn);
        });
    values
}

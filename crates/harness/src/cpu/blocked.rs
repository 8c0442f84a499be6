//! Large float products on AVX2: the `gemm` crate's microkernel under loops that prefetch, which its own do not.

use super::buffer::Buffer;
use crate::operand::Call;
use gemm_f32::microkernel::fma::f32::UKR;
use model::problem::Transpose;
use rayon::prelude::*;
use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
use std::cell::RefCell;

/// The microkernel's tile of D, and the floats in a vector and in a cache line.
const TILE_ROWS: usize = 16;
const TILE_COLUMNS: usize = 6;
const VECTOR: usize = 8;
const LINE: usize = 16;
/// A block of A is this many rows by this depth.
const ROWS: usize = 1024;
const DEPTH: usize = 512;
/// Between the columns of the copy of B. Not a power of two, so that they fall into different cache sets.
const PITCH: usize = DEPTH + LINE;
/// Each thread packs all of A, which pays only if it has enough columns of D.
const LEAST_COLUMNS: usize = 192;
const MOST_COLUMNS: usize = 2046;
const LEAST_SIDE: usize = 256;

thread_local! {
    static BLOCKS: RefCell<[Buffer<f32>; 2]> = RefCell::new([ROWS * DEPTH, MOST_COLUMNS * PITCH].map(Buffer::zeroed));
}

/// False, with nothing done, where the crate's own loops are the better choice.
pub(super) fn multiply(
    call: &Call,
    a: &[f32],
    b: &[f32],
    d: &mut [f32],
    scalars: [f32; 2],
) -> bool {
    let (m, n, k) = (call.m as usize, call.n as usize, call.k as usize);
    let threads = rayon::current_num_threads();
    let columns = n
        .div_ceil(n.div_ceil(MOST_COLUMNS).next_multiple_of(threads))
        .next_multiple_of(TILE_COLUMNS);
    let is_avx2 = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && !is_x86_feature_detected!("avx512f");
    let is_plain = call.batch == 1 && [call.trans_a, call.trans_b] == [Transpose::N; 2];
    let is_padded = [a.len(), b.len(), d.len()] != [m * k, k * n, m * n];
    if !is_avx2 || !is_plain || is_padded || columns < LEAST_COLUMNS || m.min(k) < LEAST_SIDE {
        return false;
    }
    d.par_chunks_mut(columns * m)
        .zip(b.par_chunks(columns * k))
        .for_each(|(d, b)| {
            // SAFETY: the processor has these features.
            BLOCKS.with_borrow_mut(|[block_a, block_b]| unsafe {
                panel((m, k), [a, b], d, [block_a, block_b], scalars)
            });
        });
    true
}

/// Whole columns of D, from the same columns of B.
#[target_feature(enable = "avx2,fma")]
fn panel(
    (m, k): (usize, usize),
    [a, b]: [&[f32]; 2],
    d: &mut [f32],
    blocks: [&mut [f32]; 2],
    [alpha, beta]: [f32; 2],
) {
    let ([block_a, block_b], n) = (blocks, d.len() / m);
    for start in (0..k).step_by(DEPTH) {
        let depth = DEPTH.min(k - start);
        for (copy, column) in block_b.chunks_mut(PITCH).zip(b.chunks(k)) {
            copy[..depth].copy_from_slice(&column[start..][..depth]);
        }
        // The microkernel's codes for D: 0 overwrites it, 1 adds to it, 2 scales it first.
        let (kept, code) = if start > 0 {
            (1.0, 1)
        } else {
            (beta, 2 * u8::from(beta != 0.0))
        };
        for top in (0..m).step_by(ROWS) {
            let rows = ROWS.min(m - top);
            pack(&a[start * m..][..depth * m], m, top..top + rows, block_a);
            let tiles = rows.div_ceil(TILE_ROWS);
            let lines_ahead = (TILE_COLUMNS * PITCH / LINE).div_ceil(tiles);
            for (left, tile) in (0..n)
                .step_by(TILE_COLUMNS)
                .flat_map(|left| (0..tiles).map(move |tile| (left, tile)))
            {
                let (height, width) = (
                    TILE_ROWS.min(rows - tile * TILE_ROWS),
                    TILE_COLUMNS.min(n - left),
                );
                let out = d[left * m + top + tile * TILE_ROWS..].as_mut_ptr();
                let (from_a, from_b) = (
                    block_a[tile * depth * TILE_ROWS..].as_ptr(),
                    block_b[left * PITCH..].as_ptr(),
                );
                let next_b = from_b.wrapping_add(TILE_COLUMNS * PITCH + tile * lines_ahead * LINE);
                (0..width).for_each(|column| {
                    _mm_prefetch(out.wrapping_add(column * m).cast(), _MM_HINT_T0)
                });
                (0..lines_ahead).for_each(|line| {
                    _mm_prefetch(next_b.wrapping_add(line * LINE).cast(), _MM_HINT_T1)
                });
                let kernel = UKR[(height - 1) / VECTOR][width - 1];
                // SAFETY: it reads one packed tile of A and `width` columns of the copy of B, and writes only
                // `height` by `width` elements of D.
                #[rustfmt::skip]
                unsafe {
                    kernel(
                        height, width, depth, out, from_a, from_b, m as isize, 1, TILE_ROWS as isize, 1, PITCH as isize,
                        kept, alpha, code, false, false, false, std::ptr::null(),
                    );
                };
            }
        }
    }
}

/// Lays these rows of some columns of A out tile by tile, in the order in which the microkernel reads them.
#[target_feature(enable = "avx2,fma")]
fn pack(columns: &[f32], m: usize, rows: std::ops::Range<usize>, block: &mut [f32]) {
    let (depth, (block, _)) = (columns.len() / m, block.as_chunks_mut::<TILE_ROWS>());
    for (step, column) in columns.chunks(m).enumerate() {
        let (whole, rest) = column[rows.clone()].as_chunks::<TILE_ROWS>();
        whole
            .iter()
            .enumerate()
            .for_each(|(tile, values)| block[tile * depth + step] = *values);
        if !rest.is_empty() {
            block[whole.len() * depth + step][..rest.len()].copy_from_slice(rest);
        }
    }
}

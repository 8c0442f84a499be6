//! What the CPU kernel does around its multiplication: widening the inputs, and the epilogue.

use crate::host;
use crate::operand::{Call, Matrix, Multiplicand, load};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use model::number::Format;
use model::problem::{Activation, Input, Role, Scale};
use rayon::prelude::*;

/// A type that the `gemm` crate multiplies.
pub trait Number: bytemuck::Pod + Send + Sync + Into<f64> {
    const FORMAT: Format;

    fn nearest(value: f64) -> Self;
}

impl Number for f16 {
    const FORMAT: Format = Format::Half;

    fn nearest(value: f64) -> Self {
        Self::from_f64(value)
    }
}

impl Number for f32 {
    const FORMAT: Format = Format::Float;

    fn nearest(value: f64) -> Self {
        value as Self
    }
}

impl Number for f64 {
    const FORMAT: Format = Format::Double;

    fn nearest(value: f64) -> Self {
        value
    }
}

/// The memory of one of a call's inputs.
pub fn bytes(matrix: &Matrix) -> &[u8] {
    let start = std::ptr::with_exposed_provenance(matrix.address as usize);
    // SAFETY: the harness keeps a call's operands reserved, and leaves them alone, until the call returns.
    unsafe { std::slice::from_raw_parts(start, matrix.span()) }
}

/// Whether an input must be unpacked, or scaled block by block, before the crate can multiply it.
pub fn needs_unpacking(side: &Multiplicand) -> bool {
    side.format.bits() < 8 || matches!(side.scale(), Some(Scale::Block(_)))
}

/// The matrix as `T`: itself, or a copy in `room` with the same leading dimension.
pub fn widened<'a, T: Number>(matrix: &'a Matrix, room: &'a mut Vec<f64>) -> &'a [T] {
    let (format, narrow) = (matrix.format, bytes(matrix));
    if format == T::FORMAT {
        return bytemuck::cast_slice(narrow);
    }
    let wide: &mut [T] = resized(room, narrow.len() / matrix.width());
    match (format, T::FORMAT) {
        (Format::Half, Format::Float) => bytemuck::cast_slice::<_, f16>(narrow)
            .convert_to_f32_slice(bytemuck::cast_slice_mut(wide)),
        (Format::Bf16, Format::Float) => bytemuck::cast_slice::<_, bf16>(narrow)
            .convert_to_f32_slice(bytemuck::cast_slice_mut(wide)),
        _ if format.bits() == 8 => {
            let values: Vec<T> = (0..256)
                .map(|code| T::nearest(format.decode(code)))
                .collect();
            wide.iter_mut()
                .zip(narrow)
                .for_each(|(wide, &code)| *wide = values[usize::from(code)]);
        }
        _ => (0..)
            .zip(wide.iter_mut())
            .for_each(|(offset, wide)| *wide = T::nearest(value_at(matrix, offset))),
    }
    wide
}

/// The values of an input, with all its scales and zero points applied, as lines of K steps each.
pub fn unpacked<'a, T: Number>(call: &Call, input: Input, room: &'a mut Vec<f64>) -> &'a [T] {
    let (side, matrix, k) = (
        call.multiplicand(input),
        &call[input.role()],
        call.k as usize,
    );
    let (stored, bits, format) = (bytes(matrix), side.format.bits() as usize, side.format);
    let known: Vec<f64> = (0..if bits <= 8 { 1 << bits } else { 0 })
        .map(|code| format.decode(code))
        .collect();
    let (line_stride, unit_stride) = if side.is_k_major {
        (matrix.leading, 1)
    } else {
        (1, matrix.leading as usize)
    };
    let depth = side.block().1.min(call.k) as usize;
    let wide: &mut [T] = resized(room, (side.lines * call.batch) as usize * k);
    wide.par_chunks_mut(k)
        .enumerate()
        .for_each(|(position, values)| {
            let line = position as u64 % side.lines;
            let start =
                (position as u64 / side.lines * matrix.stride() + line * line_stride) as usize;
            let element = |step: usize| {
                if bits > 8 {
                    return value_at(matrix, start + step * unit_stride);
                }
                let (first, last) = (step * bits / 8, (step * bits + bits - 1) / 8);
                let pair = usize::from(stored[start + first * unit_stride])
                    | usize::from(stored[start + last * unit_stride]) << 8;
                known[(pair >> (step * bits % 8)) & (known.len() - 1)]
            };
            for (block, values) in values.chunks_mut(depth).enumerate() {
                let (factor, zero) = factors(call, &side, line, block as u64);
                for (step, value) in (block * depth..).zip(values) {
                    *value = T::nearest((element(step) - zero) * factor);
                }
            }
        });
    wide
}

/// The whole factor and the zero point of one block of one line.
fn factors(call: &Call, side: &Multiplicand, line: u64, block: u64) -> (f64, f64) {
    let [_, scale, zero, global_scale] = side.input.roles().map(|role| call.get(role));
    let across = line / side.block().0;
    let at = |matrix: Matrix| {
        let offset = side.input.choose(
            across + block * matrix.leading,
            block + across * matrix.leading,
        );
        value_at(&matrix, offset as usize)
    };
    let global_scale = global_scale.map_or(1.0, |matrix| value_at(&matrix, 0));
    (scale.map_or(1.0, at) * global_scale, zero.map_or(0.0, at))
}

/// `room`, which is of doubles for the sake of alignment, as `length` elements of `T`.
pub fn resized<T: Number>(room: &mut Vec<f64>, length: usize) -> &mut [T] {
    room.resize((length * size_of::<T>()).div_ceil(size_of::<f64>()), 0.0);
    &mut bytemuck::cast_slice_mut(room)[..length]
}

fn value_at(matrix: &Matrix, offset: usize) -> f64 {
    let width = matrix.width();
    matrix
        .format
        .decode(load(&bytes(matrix)[offset * width..][..width]))
}

/// Forms D from the sums over K, which have no padding. C must have memory of its own.
pub fn finish<T: Number>(call: &Call, sums: &[T]) {
    let [row_factors, column_factors] = Input::BOTH.map(|input| -> Vec<f64> {
        let side = call.multiplicand(input);
        match side.scale().filter(|_| !needs_unpacking(&side)) {
            Some(_) => (0..side.lines)
                .map(|line| factors(call, &side, line, 0).0)
                .collect(),
            None => vec![1.0; side.lines as usize],
        }
    });
    let (c, d, bias) = (call[Role::C], call[Role::D], call.get(Role::Bias));
    // SAFETY: D is reserved until the call returns. Only the inputs are referred to, and none of them overlaps it.
    let columns = unsafe { host::memory_of(&d) }.par_chunks_mut(d.pitch());
    let columns = columns.zip(sums.par_chunks(call.m as usize)).enumerate();
    columns.for_each(|(position, (out, sums))| {
        let factor = call.alpha * column_factors[position % call.n as usize];
        let before_activation = |row: usize| {
            let mut value = factor * row_factors[row] * sums[row].into();
            if call.beta != 0.0 {
                value += call.beta * value_at(&c, position * c.leading as usize + row);
            }
            bias.map_or(value, |bias| value + value_at(&bias, row))
        };
        for (row, out) in out[..d.column_bytes()].chunks_mut(d.width()).enumerate() {
            let mut value = activate(call.activation, before_activation(row));
            if call.activation == Some(Activation::Swiglu) {
                value *= before_activation(row + d.rows as usize);
            }
            store(d.format, value, out);
        }
    });
}

fn activate(activation: Option<Activation>, value: f64) -> f64 {
    match activation {
        None => value,
        Some(Activation::Relu) => value.max(0.0),
        // The tanh form, written as a sigmoid.
        Some(Activation::Gelu) => {
            value
                / (1.0 + (-1.595_769_121_605_731 * value * (1.0 + 0.044715 * value * value)).exp())
        }
        Some(Activation::Silu | Activation::Swiglu) => value / (1.0 + (-value).exp()),
    }
}

fn store(format: Format, value: f64, out: &mut [u8]) {
    match format {
        Format::Float => out.copy_from_slice(&(value as f32).to_le_bytes()),
        Format::Half => out.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
        Format::Bf16 => out.copy_from_slice(&bf16::from_f64(value).to_le_bytes()),
        _ => out.copy_from_slice(&format.encode(value).to_le_bytes()[..out.len()]),
    }
}

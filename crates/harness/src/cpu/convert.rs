//! What the CPU kernel does around its multiplication: widening the inputs, and the epilogue.

use crate::element::Element;
use crate::kernel::Call;
use crate::pattern::Matrix;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use model::problem::Activation;
use rayon::prelude::*;

/// A type that the `gemm` crate multiplies.
pub trait Number: bytemuck::Pod + Send + Sync + Into<f64> {
    const ELEMENT: Element;

    fn nearest(value: f64) -> Self;
}

impl Number for f16 {
    const ELEMENT: Element = Element::Half;

    fn nearest(value: f64) -> Self {
        Self::from_f64(value)
    }
}

impl Number for f32 {
    const ELEMENT: Element = Element::Float;

    fn nearest(value: f64) -> Self {
        value as Self
    }
}

impl Number for f64 {
    const ELEMENT: Element = Element::Double;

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

/// The memory of a call's D.
///
/// # Safety
/// Nothing else may refer to it meanwhile, which rules out `bytes` of a C that is in the same place.
pub unsafe fn output<'a>(call: &Call) -> &'a mut [u8] {
    let start = std::ptr::with_exposed_provenance_mut(call.d.address as usize);
    // SAFETY: it is reserved until the call returns, and the caller keeps other references away.
    unsafe { std::slice::from_raw_parts_mut(start, call.d.span()) }
}

/// The matrix as `T`: itself, or a copy in `room` with the same leading dimension.
pub fn widened<'a, T: Number>(matrix: &'a Matrix, room: &'a mut Vec<f64>) -> &'a [T] {
    let (element, narrow) = (matrix.element, bytes(matrix));
    if element == T::ELEMENT {
        return bytemuck::cast_slice(narrow);
    }
    let wide: &mut [T] = resized(room, narrow.len() / element.bytes());
    match (element, T::ELEMENT) {
        (Element::Half, Element::Float) => bytemuck::cast_slice::<_, f16>(narrow)
            .convert_to_f32_slice(bytemuck::cast_slice_mut(wide)),
        (Element::Bf16, Element::Float) => bytemuck::cast_slice::<_, bf16>(narrow)
            .convert_to_f32_slice(bytemuck::cast_slice_mut(wide)),
        _ => {
            for (index, wide) in wide.iter_mut().enumerate() {
                *wide = T::nearest(value_at(matrix, index));
            }
        }
    }
    wide
}

/// `room`, which is of doubles for the sake of alignment, as `length` elements of `T`.
pub fn resized<T: Number>(room: &mut Vec<f64>, length: usize) -> &mut [T] {
    room.resize((length * size_of::<T>()).div_ceil(size_of::<f64>()), 0.0);
    &mut bytemuck::cast_slice_mut(room)[..length]
}

fn value_at(matrix: &Matrix, offset: usize) -> f64 {
    let element = matrix.element;
    element.decode(element.load(&bytes(matrix)[offset * element.bytes()..]))
}

/// Forms D from the sums over K, which have no padding. C must have memory of its own.
pub fn finish<T: Number>(call: &Call, sums: &[T]) {
    let scale = |scale: &Option<Matrix>, index| match scale {
        Some(scale) => value_at(scale, index % scale.rows as usize),
        None => 1.0,
    };
    // SAFETY: only the inputs are referred to, and none of them overlaps D.
    let d = unsafe { output(call) };
    let columns = d.par_chunks_mut(call.d.pitch());
    let columns = columns.zip(sums.par_chunks(call.m as usize)).enumerate();
    columns.for_each(|(position, (out, sums))| {
        let factor = call.alpha * scale(&call.scale_b, position % call.n as usize);
        let out = out.chunks_mut(call.d.element.bytes());
        for (row, (out, &sum)) in out.zip(sums).enumerate() {
            let mut value = factor * scale(&call.scale_a, row) * sum.into();
            if call.beta != 0.0 {
                value += call.beta * value_at(&call.c, position * call.c.leading as usize + row);
            }
            if let Some(bias) = &call.bias {
                value += value_at(bias, row);
            }
            store(call.d.element, activate(call.activation, value), out);
        }
    });
}

fn activate(activation: Option<Activation>, value: f64) -> f64 {
    match activation {
        None => value,
        Some(Activation::Silu | Activation::Swiglu) => unreachable!("the harness has refused it"),
        Some(Activation::Relu) => value.max(0.0),
        // The tanh form, written as a sigmoid.
        Some(Activation::Gelu) => {
            value
                / (1.0 + (-1.595_769_121_605_731 * value * (1.0 + 0.044715 * value * value)).exp())
        }
    }
}

pub fn store(element: Element, value: f64, out: &mut [u8]) {
    match element {
        Element::Double => out.copy_from_slice(&value.to_le_bytes()),
        Element::Float => out.copy_from_slice(&(value as f32).to_le_bytes()),
        Element::Half => out.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
        Element::Bf16 => out.copy_from_slice(&bf16::from_f64(value).to_le_bytes()),
        Element::Int32 => out.copy_from_slice(&(value.round() as i32).to_le_bytes()),
        Element::E4m3 | Element::E5m2 | Element::Int8 => {
            unreachable!("the kernel refuses these types for D")
        }
    }
}

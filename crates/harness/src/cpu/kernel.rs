//! The built-in kernel for the CPU: the `gemm` crate.

use super::convert::{self, Number};
use super::memory;
use crate::element::Element;
use crate::kernel::{self, Call, Kernel, Output};
use crate::pattern::Matrix;
use crate::protocol::{Load, Refusal};
use crate::{Result, operands};
use gemm::Parallelism;
use half::f16;
use model::problem::{DataType, Problem, Transpose};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// In row tiles of A. The crate's 128 leaves B in place up to about 2,000 rows, which costs a tenth of the speed.
const PACK_B_ABOVE: usize = 16;

#[derive(Default)]
pub struct Builtin {
    /// Only where the problem names its number of threads; otherwise the global pool serves.
    pool: Option<ThreadPool>,
    room: Room,
}

/// For operands that are converted. That is a part of the work asked for, so it is timed.
#[derive(Default)]
struct Room {
    a: Vec<f64>,
    b: Vec<f64>,
    sums: Vec<f64>,
}

impl Kernel for Builtin {
    fn library(&self) -> String {
        "gemm crate".into()
    }

    fn prepare(&mut self, load: &Load) -> Result<Output> {
        check_types(&load.problem)?;
        let call = operands::describe(&load.problem)?;
        self.room = Room::default();
        let needed = load.problem.bytes().unwrap_or(0.0) + room_bytes(&call);
        operands::fits(needed, memory::free_bytes(), "host")?;
        gemm::set_rhs_packing_threshold(PACK_B_ABOVE);
        self.use_threads(load.threads.unwrap_or(0))?;
        if needs_no_epilogue(&call, multiplied_as(&call)) {
            Ok(Output::InPlace)
        } else {
            Ok(Output::Separate)
        }
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        self.time_on_host(&[*call], 1).map(drop)
    }

    /// From inside the pool, so that no call waits for a thread to be woken.
    fn time_on_host(&mut self, calls: &[Call], count: usize) -> Result<Vec<f64>> {
        let room = &mut self.room;
        let launch = |call: &Call| {
            match multiplied_as(call) {
                Element::Half => compute::<f16>(call, room),
                Element::Float => compute::<f32>(call, room),
                _ => compute::<f64>(call, room),
            }
            Ok(())
        };
        match &self.pool {
            Some(pool) => pool.install(|| kernel::time_each(calls, count, launch)),
            None => rayon::scope(|_| kernel::time_each(calls, count, launch)),
        }
    }
}

impl Builtin {
    /// All of them for 0.
    fn use_threads(&mut self, threads: usize) -> Result<()> {
        if threads == 0 {
            self.pool = None;
        } else if self.pool.as_ref().map(ThreadPool::current_num_threads) != Some(threads) {
            let pool = ThreadPoolBuilder::new().num_threads(threads).build();
            self.pool = Some(pool.map_err(|cause| {
                Refusal::failed(format!("cannot start {threads} threads: {cause}"))
            })?);
        }
        Ok(())
    }
}

fn check_types(problem: &Problem) -> Result<()> {
    use DataType::{Bf16, Double, Float, Half, Int8, Int32};
    let Problem {
        type_a,
        type_b,
        type_c,
        type_d,
        type_acc,
        ..
    } = problem;
    let is_supported = matches!(
        (type_a, type_b, type_d, type_acc),
        (Half, Half, Half | Float, Float)
            | (Bf16, Bf16, Bf16 | Float, Float)
            | (Float, Float, Float, Float)
            | (Double, Double, Double, Double)
            | (Int8, Int8, Int32, Int32)
    );
    if is_supported && type_c == type_d {
        return Ok(());
    }
    Err(Refusal::unsupported(format!(
        "the CPU kernel takes half, bf16, float, double and int8 into int32, \
         not {type_a} x {type_b} + {type_c} into {type_d}, summed in {type_acc}"
    )))
}

/// The type in which the crate is given A and B.
fn multiplied_as(call: &Call) -> Element {
    match call.a.element {
        Element::Half if needs_no_epilogue(call, Element::Half) => Element::Half,
        // A double holds any sum of int8 products exactly.
        Element::Double | Element::Int8 => Element::Double,
        _ => Element::Float,
    }
}

/// Whether the crate, multiplying in this type, can write D itself.
fn needs_no_epilogue(call: &Call, multiplied: Element) -> bool {
    call.d.element == multiplied
        && call.c.leading == call.d.leading
        && call.scale_a.is_none()
        && call.scale_b.is_none()
        && call.bias.is_none()
        && call.activation.is_none()
}

fn room_bytes(call: &Call) -> f64 {
    let wide = multiplied_as(call);
    let size = |matrix: Matrix| {
        matrix.leading as f64 * matrix.columns as f64 * matrix.batch as f64 * wide.bytes() as f64
    };
    let mut bytes = 0.0;
    if call.a.element != wide {
        bytes += size(call.a) + size(call.b);
    }
    if !needs_no_epilogue(call, wide) {
        // The sums, and a C of its own.
        bytes += 2.0 * size(call.d);
    }
    bytes
}

fn compute<T: Number>(call: &Call, room: &mut Room) {
    let a: &[T] = convert::widened(&call.a, &mut room.a);
    let b: &[T] = convert::widened(&call.b, &mut room.b);
    if call.is_in_place() {
        // SAFETY: C is read only through this slice.
        let d = bytemuck::cast_slice_mut(unsafe { convert::output(call) });
        return multiply(call, a, b, d);
    }
    let sums = convert::resized(&mut room.sums, (call.m * call.n * call.batch) as usize);
    let plain = Call {
        alpha: 1.0,
        beta: 0.0,
        d: Matrix {
            leading: call.m,
            ..call.d
        },
        ..*call
    };
    multiply(&plain, a, b, sums);
    convert::finish(call, sums);
}

/// The distances between the columns, and between the rows, of op(X).
fn strides(matrix: &Matrix, transpose: Transpose) -> (isize, isize) {
    match transpose {
        Transpose::N => (matrix.leading as isize, 1),
        Transpose::T => (1, matrix.leading as isize),
    }
}

/// `D = alpha * op(A) * op(B) + beta * D`, on slices that are laid out as the call's matrices are.
fn multiply<T: Number>(call: &Call, a: &[T], b: &[T], d: &mut [T]) {
    #[cfg(target_arch = "x86_64")]
    if T::ELEMENT == Element::Float {
        use bytemuck::{cast_slice, cast_slice_mut};
        let scalars = [call.alpha as f32, call.beta as f32];
        if super::blocked::multiply(
            call,
            cast_slice(a),
            cast_slice(b),
            cast_slice_mut(d),
            scalars,
        ) {
            return;
        }
    }
    let (a_columns, a_rows) = strides(&call.a, call.trans_a);
    let (b_columns, b_rows) = strides(&call.b, call.trans_b);
    let batch_fills_cores = call.batch as usize >= rayon::current_num_threads();
    let threads = if batch_fills_cores {
        Parallelism::None
    } else {
        Parallelism::Rayon(0)
    };
    d.par_chunks_mut(call.d.stride() as usize)
        .zip(a.par_chunks(call.a.stride() as usize))
        .zip(b.par_chunks(call.b.stride() as usize))
        .for_each(|((d, a), b)| {
            // SAFETY: each chunk holds one matrix of these sizes and strides.
            // The crate's `alpha` scales the destination, the opposite of BLAS.
            #[rustfmt::skip]
            unsafe {
                gemm::gemm(
                    call.m as usize, call.n as usize, call.k as usize,
                    d.as_mut_ptr(), call.d.leading as isize, 1, call.beta != 0.0,
                    a.as_ptr(), a_columns, a_rows,
                    b.as_ptr(), b_columns, b_rows,
                    T::nearest(call.beta), T::nearest(call.alpha),
                    false, false, false, threads,
                );
            };
        });
}

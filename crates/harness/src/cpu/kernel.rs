//! The built-in kernel for the CPU: the `gemm` crate.

use super::convert::{self, Number};
use super::memory;
use crate::kernel::{self, AfterCalls, Kernel};
use crate::operand::{Call, Matrix, Needs, Output};
use crate::protocol::{Load, Refusal};
use crate::{Result, host, sets};
use gemm::Parallelism;
use half::f16;
use model::number::Format;
use model::problem::{DataType, Input, Problem, Role, Transpose};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// In row tiles of A. The crate's 128 leaves B in place up to about 2,000 rows, which costs a tenth of the speed.
const PACK_B_ABOVE: usize = 16;

#[derive(Default)]
pub struct Builtin {
    /// Only where the problem names its number of threads; otherwise the global pool serves.
    pool: Option<ThreadPool>,
    room: Room,
    /// The type in which the crate is given A and B.
    multiplied: Option<Format>,
}

/// For operands that are converted. That is a part of the work asked for, so it is timed.
#[derive(Default)]
struct Room {
    inputs: [Vec<f64>; 2],
    sums: Vec<f64>,
}

impl Kernel for Builtin {
    fn library(&self) -> String {
        "gemm crate".into()
    }

    fn is_library(&self) -> bool {
        true
    }

    fn accept(&mut self, load: &Load, call: &Call) -> Result<Needs> {
        check_arithmetic(&load.problem)?;
        self.room = Room::default();
        let multiplied = *self.multiplied.insert(multiplied_as(call));
        let needed = load.problem.bytes().unwrap_or(0.0) + room_bytes(call, multiplied);
        sets::fits(needed, memory::free_bytes(), "host")?;
        gemm::set_rhs_packing_threshold(PACK_B_ABOVE);
        self.use_threads(load.threads.unwrap_or(0))?;
        let output = if needs_no_epilogue(call, multiplied) {
            Output::InPlace
        } else {
            Output::Separate
        };
        Ok(Needs {
            output,
            ..Needs::default()
        })
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        let nothing = AfterCalls {
            period: 1,
            action: &mut |_| Ok(()),
        };
        self.time_on_host(std::slice::from_ref(call), 1, nothing)
            .map(drop)
    }

    /// From inside the pool, so that no call waits for a thread to be woken.
    fn time_on_host(
        &mut self,
        calls: &[Call],
        count: usize,
        after: AfterCalls,
    ) -> Result<Vec<f64>> {
        let room = &mut self.room;
        let compute = match self.multiplied {
            Some(Format::Half) => compute::<f16>,
            Some(Format::Float) => compute::<f32>,
            _ => compute::<f64>,
        };
        let launch = |call: &Call| {
            if call.experts.is_empty() {
                call.parts().iter().for_each(|part| compute(part, room));
            } else {
                call.products()
                    .iter()
                    .for_each(|product| compute(product, room));
            }
            Ok(())
        };
        match &self.pool {
            Some(pool) => {
                pool.install(|| kernel::time_each(calls, count, launch, after.period, after.action))
            }
            None => rayon::scope(|_| {
                kernel::time_each(calls, count, launch, after.period, after.action)
            }),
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

fn check_arithmetic(problem: &Problem) -> Result<()> {
    let types = [&problem.type_a, &problem.type_b, &problem.type_acc];
    if !types.contains(&&DataType::Tf32)
        && matches!(
            problem.type_acc,
            DataType::Float | DataType::Double | DataType::Int32
        )
    {
        return Ok(());
    }
    Err(Refusal::unsupported(format!(
        "the CPU kernel has no tf32, and sums in float, double or int32; this is {} x {}, summed in {}",
        problem.type_a, problem.type_b, problem.type_acc
    )))
}

fn multiplied_as(call: &Call) -> Format {
    let formats = [Role::A, Role::B].map(|role| call[role].format);
    // For a single row or column, the crate would keep its sums in half.
    let has_vector = call
        .products()
        .iter()
        .any(|product| product.m.min(product.n) == 1);
    if formats == [Format::Half; 2] && !has_vector && needs_no_epilogue(call, Format::Half) {
        Format::Half
    } else if formats.iter().all(|format| format.is_integer())
        || [formats[0], formats[1], call[Role::D].format].contains(&Format::Double)
    {
        // A double holds any sum of int8 products exactly.
        Format::Double
    } else {
        Format::Float
    }
}

/// Whether the crate, multiplying in this type, can write D itself.
fn needs_no_epilogue(call: &Call, multiplied: Format) -> bool {
    let (c, d) = (call[Role::C], call[Role::D]);
    [c.format, d.format] == [multiplied; 2]
        && c.leading == d.leading
        && call.scale_a.or(call.scale_b).is_none()
        && call.get(Role::Bias).is_none()
        && call.activation.is_none()
}

/// Groups are computed one after another, so this is too much for them.
fn room_bytes(call: &Call, multiplied: Format) -> f64 {
    let size = |rows: u64, columns: u64| {
        rows as f64 * columns as f64 * call.batch as f64 * f64::from(multiplied.bits() / 8)
    };
    let sides = Input::BOTH.map(|input| call.multiplicand(input));
    let converted = sides
        .iter()
        .filter(|side| side.format != multiplied || convert::needs_unpacking(side));
    let inputs: f64 = converted.map(|side| size(side.lines, call.k)).sum();
    // The sums, and a C of its own.
    inputs
        + if needs_no_epilogue(call, multiplied) {
            0.0
        } else {
            2.0 * size(call.m, call.n)
        }
}

/// For a call without groups.
fn compute<T: Number>(call: &Call, room: &mut Room) {
    // What the crate is asked.
    let mut plain = call.clone();
    let [room_a, room_b] = &mut room.inputs;
    let [a, b] = [(Input::A, room_a), (Input::B, room_b)].map(|(input, room)| -> &[T] {
        let side = call.multiplicand(input);
        if !convert::needs_unpacking(&side) {
            return convert::widened(&call[input.role()], room);
        }
        let matrix = &mut plain[input.role()];
        (matrix.rows, matrix.leading, matrix.columns) = (call.k, call.k, side.lines);
        match input {
            Input::A => plain.trans_a = Transpose::T,
            Input::B => plain.trans_b = Transpose::N,
        }
        convert::unpacked(call, input, room)
    });
    if call.is_in_place() {
        // SAFETY: D is reserved until the call returns, and C is read only through this slice.
        let d = bytemuck::cast_slice_mut(unsafe { host::memory_of(&call[Role::D]) });
        return multiply(&plain, a, b, d);
    }
    let sums = convert::resized(&mut room.sums, (call.m * call.n * call.batch) as usize);
    (plain.alpha, plain.beta, plain[Role::D].leading) = (1.0, 0.0, call.m);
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
    if T::FORMAT == Format::Float {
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
    let (a_columns, a_rows) = strides(&call[Role::A], call.trans_a);
    let (b_columns, b_rows) = strides(&call[Role::B], call.trans_b);
    let batch_fills_cores = call.batch as usize >= rayon::current_num_threads();
    let threads = if batch_fills_cores {
        Parallelism::None
    } else {
        Parallelism::Rayon(0)
    };
    d.par_chunks_mut(call[Role::D].stride() as usize)
        .zip(a.par_chunks(call[Role::A].stride() as usize))
        .zip(b.par_chunks(call[Role::B].stride() as usize))
        .for_each(|((d, a), b)| {
            // SAFETY: each chunk holds one matrix of these sizes and strides.
            // The crate's `alpha` scales the destination, the opposite of BLAS.
            #[rustfmt::skip]
            unsafe {
                gemm::gemm(
                    call.m as usize, call.n as usize, call.k as usize,
                    d.as_mut_ptr(), call[Role::D].leading as isize, 1, call.beta != 0.0,
                    a.as_ptr(), a_columns, a_rows,
                    b.as_ptr(), b_columns, b_rows,
                    T::nearest(call.beta), T::nearest(call.alpha),
                    false, false, false, threads,
                );
            };
        });
}

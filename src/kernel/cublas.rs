//! The NVIDIA backend: cuBLAS, loaded at run time and timed with device events.

use super::matrix::{Matrix, Operands};
use super::{Answer, Engine, Refusal, Settings, memory, unsupported};
use crate::problem::{DataType, Problem, Transpose};
use cudarc::cublas::sys::{
    self, cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cublasStatus_t, cudaDataType,
};
use cudarc::cublas::{CudaBlas, result::CublasError};
use cudarc::driver::{
    self, CudaContext, CudaSlice, CudaStream, DevicePtr, DriverError, sys::CUevent_flags,
};
use std::ffi::c_void;
use std::sync::Arc;

const WARMUP: usize = 10;
const TIMED: usize = 20;
/// cuBLAS's handle and workspace.
const HEADROOM: f64 = 256e6;

impl From<DriverError> for Answer {
    fn from(cause: DriverError) -> Self {
        Self::Failed {
            reason: format!("CUDA: {:?}", cause.0),
        }
    }
}

impl From<CublasError> for Answer {
    fn from(cause: CublasError) -> Self {
        match cause.0 {
            cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED
            | cublasStatus_t::CUBLAS_STATUS_ARCH_MISMATCH => {
                unsupported("cuBLAS does not support this problem on this GPU")
            }
            status => Self::Failed {
                reason: format!("cuBLAS: {status:?}"),
            },
        }
    }
}

pub(super) fn version() -> Result<String, String> {
    // SAFETY: these only try to load the libraries. cudarc panics if it is used without them.
    if !unsafe { driver::sys::is_culib_present() && sys::is_culib_present() } {
        return Err(
            "libcuda and libcublas cannot both be loaded; put their directory on LD_LIBRARY_PATH, or use --backend cpu"
                .into(),
        );
    }
    use sys::libraryPropertyType::{MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};
    let [major, minor, patch] = [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|property| {
        let mut value = 0;
        // SAFETY: writes one integer.
        unsafe { sys::cublasGetProperty(property, &mut value) };
        value
    });
    Ok(format!("cuBLAS {major}.{minor}.{patch}"))
}

pub(super) struct Gpu {
    stream: Arc<CudaStream>,
    blas: CudaBlas,
}

pub(super) struct Loaded<'a> {
    gpu: Gpu,
    problem: &'a Problem,
    c: &'a Matrix,
    /// A, B and D.
    buffers: [CudaSlice<u8>; 3],
}

impl Gpu {
    pub fn open() -> Result<Self, Refusal> {
        version().map_err(|reason| Answer::Unavailable { reason })?;
        let unusable = |cause: DriverError| Answer::Unavailable {
            reason: format!("the GPU cannot be used: {:?}; check nvidia-smi", cause.0),
        };
        let context = CudaContext::new(0).map_err(unusable)?;
        // SAFETY: there is one stream, so there is nothing for these events to order.
        unsafe { context.disable_event_tracking() };
        let stream = context.default_stream();
        Ok(Self {
            blas: CudaBlas::new(stream.clone())?,
            stream,
        })
    }

    pub fn load<'a>(
        self,
        problem: &'a Problem,
        operands: &'a Operands,
    ) -> Result<Loaded<'a>, Refusal> {
        if [problem.m, problem.n, problem.k, problem.batch]
            .iter()
            .any(|&size| i32::try_from(size).is_err())
        {
            return Err(unsupported("cuBLAS takes sizes below 2^31"));
        }
        let [a, b, c] = [&operands.a, &operands.b, &operands.c].map(Matrix::bytes);
        let free = self.stream.context().mem_get_info()?.0 as f64;
        memory::fits((a.len() + b.len() + c.len()) as f64, free - HEADROOM, "GPU")?;
        let buffers = [
            self.stream.clone_htod(a)?,
            self.stream.clone_htod(b)?,
            self.stream.clone_htod(c)?,
        ];
        Ok(Loaded {
            gpu: self,
            problem,
            c: &operands.c,
            buffers,
        })
    }
}

impl Loaded<'_> {
    fn launch(&self) -> Result<(), Refusal> {
        let problem = self.problem;
        let operation = |transpose| {
            if transpose == Transpose::T {
                cublasOperation_t::CUBLAS_OP_T
            } else {
                cublasOperation_t::CUBLAS_OP_N
            }
        };
        let (op_a, op_b) = (operation(problem.trans_a), operation(problem.trans_b));
        let (input, output) = (storage(&problem.type_a), storage(&problem.type_d));
        let doubles = [problem.alpha.unwrap_or(1.0), problem.beta.unwrap_or(0.0)];
        let floats = doubles.map(|scalar| scalar as f32);
        let (compute, [alpha, beta]): (_, [*const c_void; 2]) = match problem.type_a {
            DataType::Double => (
                cublasComputeType_t::CUBLAS_COMPUTE_64F,
                doubles.each_ref().map(address),
            ),
            DataType::Tf32 => (
                cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32,
                floats.each_ref().map(address),
            ),
            _ => (
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                floats.each_ref().map(address),
            ),
        };
        let [a, b, d] = self
            .buffers
            .each_ref()
            .map(|buffer| buffer.device_ptr(&self.gpu.stream).0 as *mut c_void);
        let (lda, ldb) = problem.stored_rows();
        let [m, n, k, batch, lda, ldb] =
            [problem.m, problem.n, problem.k, problem.batch, lda, ldb].map(|size| size as i32);
        let [step_a, step_b, step_d] =
            [(m, k), (k, n), (m, n)].map(|(rows, columns)| i64::from(rows) * i64::from(columns));
        let (handle, algorithm) = (
            *self.gpu.blas.handle(),
            cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        );
        // SAFETY: the buffers hold `batch` matrices of these sizes and types, and the scalars are read during the call.
        let status = unsafe {
            if batch == 1 {
                sys::cublasGemmEx(
                    handle, op_a, op_b, m, n, k, alpha, a, input, lda, b, input, ldb, beta, d,
                    output, m, compute, algorithm,
                )
            } else {
                sys::cublasGemmStridedBatchedEx(
                    handle, op_a, op_b, m, n, k, alpha, a, input, lda, step_a, b, input, ldb,
                    step_b, beta, d, output, m, step_d, batch, compute, algorithm,
                )
            }
        };
        Ok(status.result()?)
    }
}

impl Engine for Loaded<'_> {
    fn result(&mut self) -> Result<Matrix, Refusal> {
        self.launch()?;
        let mut d = self.c.clone();
        self.gpu
            .stream
            .memcpy_dtoh(&self.buffers[2], d.bytes_mut())?;
        self.gpu.stream.synchronize()?;
        Ok(d)
    }

    fn time(&mut self, settings: &Settings) -> Result<Vec<f64>, Refusal> {
        let stream = &self.gpu.stream;
        let event = |_| {
            stream
                .context()
                .new_event(Some(CUevent_flags::CU_EVENT_DEFAULT))
        };
        let marks = (0..=settings.launches.unwrap_or(TIMED))
            .map(event)
            .collect::<Result<Vec<_>, _>>()?;
        (0..settings.warmup.unwrap_or(WARMUP)).try_for_each(|_| self.launch())?;
        let capture = settings
            .mark_for_profiler
            .then(driver::Profiler::new)
            .transpose()?;
        // Nothing waits until the end, so the GPU always has the next launch queued.
        marks[0].record(stream)?;
        for mark in &marks[1..] {
            self.launch()?;
            mark.record(stream)?;
        }
        stream.synchronize()?;
        drop(capture);
        marks
            .windows(2)
            .map(|pair| Ok((f64::from(pair[0].elapsed_ms(&pair[1])?) * 1e6).round()))
            .collect()
    }
}

fn address<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

fn storage(kind: &DataType) -> cudaDataType {
    match kind {
        DataType::Half => cudaDataType::CUDA_R_16F,
        DataType::Bf16 => cudaDataType::CUDA_R_16BF,
        DataType::Double => cudaDataType::CUDA_R_64F,
        _ => cudaDataType::CUDA_R_32F,
    }
}

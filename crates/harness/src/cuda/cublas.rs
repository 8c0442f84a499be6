//! The built-in kernel for NVIDIA: `cublasGemmEx`, as applications call it, and cuBLASLt for what that cannot do.

use super::cublas_lt::Matmul;
use super::{Allocation, Gpu};
use crate::Result;
use crate::kernel::Kernel;
use crate::operand::{Call, Matrix, Needs, Output};
use crate::protocol::{Load, Refusal};
use cudarc::cublas::result::{self, CublasError};
use cudarc::cublas::sys::{
    self, cublasComputeType_t, cublasGemmAlgo_t, cublasHandle_t, cublasOperation_t, cublasStatus_t,
    cudaDataType,
};
use model::number::Format;
use model::problem::{DataType, Problem, Role, Scale, Transpose};
use std::ffi::c_void;

/// What NVIDIA recommends from Hopper on. Without one of its own, cuBLAS would allocate inside every graph.
const WORKSPACE_BYTES: usize = 32 << 20;

impl From<CublasError> for Refusal {
    fn from(cause: CublasError) -> Self {
        match cause.0 {
            cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED
            | cublasStatus_t::CUBLAS_STATUS_ARCH_MISMATCH => {
                Self::unsupported("cuBLAS does not support this problem on this GPU")
            }
            status => Self::failed(format!("cuBLAS: {status:?}")).spoiling(),
        }
    }
}

/// Loads the library.
pub fn version() -> Result<String> {
    use sys::libraryPropertyType::{MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};
    // SAFETY: these only try to load the libraries. cudarc panics if it is used without them.
    if !unsafe { cudarc::driver::sys::is_culib_present() && sys::is_culib_present() } {
        return Err(Refusal::unavailable(
            "libcuda and libcublas cannot both be loaded; put their directory on LD_LIBRARY_PATH, or use --backend cpu",
        ));
    }
    let [major, minor, patch] = [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|property| {
        let mut value = 0;
        // SAFETY: writes one integer.
        unsafe { sys::cublasGetProperty(property, &mut value) };
        value
    });
    Ok(format!("cuBLAS {major}.{minor}.{patch}"))
}

/// How the products are formed and summed, which also decides the type of alpha and beta.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Half,
    Float,
    Tf32,
    Double,
    Int32,
}

impl Arithmetic {
    fn of(problem: &Problem) -> Result<Self> {
        use DataType::{Bf8, Bf16, Double, Float, Fp8, Half, Int8, Int32, Tf32};
        let Problem {
            type_a,
            type_b,
            type_c,
            type_d,
            type_acc,
            ..
        } = problem;
        let has_usual_c = type_c == type_d;
        match (type_a, type_b, type_d, type_acc) {
            (Half, Half, Half, Half) if has_usual_c => Ok(Self::Half),
            (Half, Half, Half | Float, Float)
            | (Bf16, Bf16, Bf16 | Float, Float)
            | (Float, Float, Float, Float)
                if has_usual_c =>
            {
                Ok(Self::Float)
            }
            (Fp8 | Bf8, Fp8 | Bf8, Fp8 | Bf8 | Half | Bf16 | Float, Float) => Ok(Self::Float),
            (Tf32, Tf32, Float, Float) if has_usual_c => Ok(Self::Tf32),
            (Double, Double, Double, Double) if has_usual_c => Ok(Self::Double),
            (Int8, Int8, Int32, Int32) if has_usual_c => Ok(Self::Int32),
            _ => Err(Refusal::unsupported(format!(
                "the cuBLAS kernel takes half, bf16, tf32, float, double, fp8 and int8 into int32, \
                 not {type_a} x {type_b} + {type_c} into {type_d}, summed in {type_acc}"
            ))),
        }
    }

    /// Alpha or beta, in the low bytes.
    pub fn scalar(self, value: f64) -> u64 {
        match self {
            Self::Half => half::f16::from_f64(value).to_bits().into(),
            Self::Float | Self::Tf32 => (value as f32).to_bits().into(),
            Self::Double => value.to_bits(),
            Self::Int32 => (value as i32).cast_unsigned().into(),
        }
    }
}

pub struct Cublas {
    handle: cublasHandle_t,
    version: String,
    workspace: Allocation,
    route: Route,
}

enum Route {
    Gemm(Arithmetic),
    Lt(Box<Matmul>),
}

impl Cublas {
    pub fn new(gpu: &Gpu, version: String) -> Result<Self> {
        let handle = result::create_handle()?;
        let workspace = Allocation::new(WORKSPACE_BYTES)?;
        // SAFETY: the stream and the workspace outlive every call. Setting the stream resets the workspace.
        unsafe {
            result::set_stream(handle, gpu.stream().cast())?;
            sys::cublasSetWorkspace_v2(handle, pointer(workspace.address), workspace.bytes)
                .result()?;
        }
        Ok(Self {
            handle,
            version,
            workspace,
            route: Route::Gemm(Arithmetic::Float),
        })
    }

    fn gemm(&self, call: &Call, arithmetic: Arithmetic) -> Result<()> {
        use cublasComputeType_t::*;
        let compute = match arithmetic {
            Arithmetic::Half => CUBLAS_COMPUTE_16F,
            Arithmetic::Float => CUBLAS_COMPUTE_32F,
            Arithmetic::Tf32 => CUBLAS_COMPUTE_32F_FAST_TF32,
            Arithmetic::Double => CUBLAS_COMPUTE_64F,
            Arithmetic::Int32 => CUBLAS_COMPUTE_32I,
        };
        let (alpha, beta) = (arithmetic.scalar(call.alpha), arithmetic.scalar(call.beta));
        let (alpha, beta) = (address(&alpha), address(&beta));
        let (op_a, op_b) = (operation(call.trans_a), operation(call.trans_b));
        let [m, n, k, batch] = [call.m, call.n, call.k, call.batch].map(|size| size as i32);
        let [a, b, d] = [call[Role::A], call[Role::B], call[Role::D]].map(Argument::from);
        let algorithm = cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT;
        // SAFETY: the buffers hold `batch` matrices of these sizes and types, and the scalars are read during the call.
        #[rustfmt::skip]
        let status = unsafe {
            if batch == 1 {
                sys::cublasGemmEx(
                    self.handle, op_a, op_b, m, n, k,
                    alpha, a.pointer, a.kind, a.leading, b.pointer, b.kind, b.leading,
                    beta, d.pointer, d.kind, d.leading,
                    compute, algorithm,
                )
            } else {
                sys::cublasGemmStridedBatchedEx(
                    self.handle, op_a, op_b, m, n, k,
                    alpha, a.pointer, a.kind, a.leading, a.stride, b.pointer, b.kind, b.leading, b.stride,
                    beta, d.pointer, d.kind, d.leading, d.stride,
                    batch, compute, algorithm,
                )
            }
        };
        Ok(status.result()?)
    }
}

impl Kernel for Cublas {
    fn library(&self) -> String {
        self.version.clone()
    }

    fn is_library(&self) -> bool {
        true
    }

    fn accept(&mut self, load: &Load, call: &Call) -> Result<Needs> {
        let arithmetic = Arithmetic::of(&load.problem)?;
        let has_blocks = [call.scale_a, call.scale_b]
            .iter()
            .any(|scale| matches!(scale, Some(Scale::Block(_))));
        if has_blocks
            || load.problem.groups.is_some()
            || call.quantize_a.or(call.quantize_b).is_some()
        {
            return Err(Refusal::unsupported(
                "the cuBLAS kernel has no block scales, groups or quantising",
            ));
        }
        if arithmetic == Arithmetic::Int32 && (call.alpha.fract(), call.beta.fract()) != (0.0, 0.0)
        {
            return Err(Refusal::unsupported(
                "cuBLAS takes only whole numbers for the alpha and beta of int8",
            ));
        }
        let has_own_c = call.beta != 0.0
            && (call[Role::C].leading != call[Role::D].leading
                || call[Role::C].format != call[Role::D].format);
        let needs_lt = has_own_c
            || call[Role::A].width() == 1
            || call.activation.is_some()
            || call
                .get(Role::Bias)
                .or(call.get(Role::ScaleA))
                .or(call.get(Role::ScaleB))
                .is_some();
        self.route = if needs_lt {
            // A cuBLAS handle is also a cuBLASLt one.
            let matmul = Matmul::new(self.handle.cast(), call, arithmetic, &self.workspace)?;
            Route::Lt(Box::new(matmul))
        } else {
            Route::Gemm(arithmetic)
        };
        let output = if has_own_c {
            Output::Separate
        } else {
            Output::InPlace
        };
        Ok(Needs {
            output,
            ..Needs::default()
        })
    }

    fn launch(&mut self, call: &Call) -> Result<()> {
        match &self.route {
            Route::Gemm(arithmetic) => self.gemm(call, *arithmetic),
            Route::Lt(matmul) => matmul.launch(call, &self.workspace),
        }
    }
}

/// A matrix as cuBLAS takes it.
struct Argument {
    pointer: *mut c_void,
    kind: cudaDataType,
    leading: i32,
    stride: i64,
}

impl From<Matrix> for Argument {
    fn from(matrix: Matrix) -> Self {
        Self {
            pointer: pointer(matrix.address),
            kind: match matrix.format {
                Format::Double => cudaDataType::CUDA_R_64F,
                Format::Float => cudaDataType::CUDA_R_32F,
                Format::Half => cudaDataType::CUDA_R_16F,
                Format::Bf16 => cudaDataType::CUDA_R_16BF,
                other => unreachable!("{other:?} goes through cuBLASLt"),
            },
            leading: matrix.leading as i32,
            stride: matrix.stride() as i64,
        }
    }
}

pub fn operation(transpose: Transpose) -> cublasOperation_t {
    match transpose {
        Transpose::N => cublasOperation_t::CUBLAS_OP_N,
        Transpose::T => cublasOperation_t::CUBLAS_OP_T,
    }
}

/// To memory on the device, which the host never follows.
pub fn pointer(address: u64) -> *mut c_void {
    std::ptr::without_provenance_mut(address as usize)
}

pub fn address<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

//! A problem with 8-bit inputs, scales or an epilogue, described to cuBLASLt.

use super::Allocation;
use super::cublas::{Arithmetic, address, operation, pointer};
use crate::Result;
use crate::operand::{Call, Matrix};
use crate::protocol::Refusal;
use cudarc::cublaslt::result::{self, CublasError};
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::{self as Attribute, *};
use cudarc::cublaslt::sys::{
    self, cublasComputeType_t, cublasLtEpilogue_t, cublasLtHandle_t, cublasLtMatmulAlgo_t,
    cublasLtMatmulDesc_t, cublasLtMatmulMatrixScale_t, cublasLtMatmulPreferenceAttributes_t,
    cublasLtMatrixLayout_t, cublasLtMatrixLayoutAttribute_t, cublasStatus_t, cudaDataType,
};
use model::number::Format;
use model::problem::{Activation, Role};

/// Stands for the scales and the bias while an algorithm is chosen, which looks only at its alignment.
const ALIGNED_ADDRESS: u64 = 4096;

impl From<CublasError> for Refusal {
    fn from(cause: CublasError) -> Self {
        match cause.0 {
            // It gives the last of these for a type or a mode that it does not know, too.
            cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED
            | cublasStatus_t::CUBLAS_STATUS_ARCH_MISMATCH
            | cublasStatus_t::CUBLAS_STATUS_INVALID_VALUE => Self::unsupported(
                "cuBLASLt has no kernel for this problem on this GPU; for 8-bit inputs it usually needs \
                 trans_A T, trans_B N and leading dimensions that are multiples of 16 bytes",
            ),
            status => Self::failed(format!("cuBLASLt: {status:?}")).spoiling(),
        }
    }
}

pub struct Matmul {
    handle: cublasLtHandle_t,
    description: Description,
    /// Of A, B, C and D.
    layouts: [Layout; 4],
    algorithm: cublasLtMatmulAlgo_t,
    arithmetic: Arithmetic,
}

impl Matmul {
    /// Takes the algorithm that the library ranks first, as PyTorch does.
    pub fn new(
        handle: cublasLtHandle_t,
        call: &Call,
        arithmetic: Arithmetic,
        workspace: &Allocation,
    ) -> Result<Self> {
        // SAFETY: this only tries to load the library. cudarc panics if it is used without it.
        if !unsafe { sys::is_culib_present() } {
            return Err(Refusal::unavailable(
                "libcublasLt cannot be loaded; put its directory on LD_LIBRARY_PATH",
            ));
        }
        let is_fp8 = |matrix: Matrix| matches!(matrix.format, Format::E4m3 | Format::E5m2);
        if call.get(Role::ScaleA).or(call.get(Role::ScaleB)).is_some() && !is_fp8(call[Role::A]) {
            return Err(Refusal::unsupported("cuBLASLt scales only FP8 inputs"));
        }
        let mut c = if call.beta == 0.0 {
            call[Role::D]
        } else {
            call[Role::C]
        };
        if call.beta == 0.0 && is_fp8(c) {
            // C is not read, but must still be described, and cannot be FP8.
            c.format = call
                .get(Role::Bias)
                .map_or(Format::Bf16, |bias| bias.format);
        }
        let description = Description::new(call, arithmetic)?;
        let layouts = [
            Layout::new(&call[Role::A])?,
            Layout::new(&call[Role::B])?,
            Layout::new(&c)?,
            Layout::new(&call[Role::D])?,
        ];
        let [a, b, c, d] = layouts.each_ref().map(|layout| layout.0);
        let preference = result::create_matmul_pref()?;
        // SAFETY: all the descriptors are alive, and the attribute is a 64-bit size.
        let best = unsafe {
            let best = result::set_matmul_pref_attribute(
                preference,
                cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                address(&workspace.bytes),
                size_of::<usize>(),
            )
            .and_then(|()| {
                result::get_matmul_algo_heuristic(handle, description.0, a, b, c, d, preference)
            });
            result::destroy_matmul_pref(preference)?;
            best?
        };
        Ok(Self {
            handle,
            description,
            layouts,
            algorithm: best.algo,
            arithmetic,
        })
    }

    pub fn launch(&self, call: &Call, workspace: &Allocation) -> Result<()> {
        self.description.point_at(call, |vector| vector.address)?;
        let alpha = self.arithmetic.scalar(call.alpha);
        let beta = self.arithmetic.scalar(call.beta);
        let [a, b, c, d] = self.layouts.each_ref().map(|layout| layout.0);
        // With beta 0, a C of another type than D's may not share its address.
        let has_no_c = call.beta == 0.0 && call[Role::D].width() == 1;
        let c_address = if has_no_c { 0 } else { call[Role::C].address };
        // SAFETY: the buffers are as the layouts describe them, and the scalars are read during the call.
        #[rustfmt::skip]
        let launched = unsafe {
            result::matmul(
                self.handle, self.description.0, address(&alpha), address(&beta),
                pointer(call[Role::A].address), a, pointer(call[Role::B].address), b,
                pointer(c_address), c, pointer(call[Role::D].address), d,
                &self.algorithm, pointer(workspace.address), workspace.bytes,
                pointer(call.stream as u64).cast(),
            )
        };
        Ok(launched?)
    }
}

struct Description(cublasLtMatmulDesc_t);

impl Description {
    fn new(call: &Call, arithmetic: Arithmetic) -> Result<Self> {
        use cublasComputeType_t::*;
        use cublasLtEpilogue_t::*;
        let (compute, scalars) = match arithmetic {
            Arithmetic::Half => (CUBLAS_COMPUTE_16F, Format::Half),
            Arithmetic::Float => (CUBLAS_COMPUTE_32F, Format::Float),
            Arithmetic::Tf32 => (CUBLAS_COMPUTE_32F_FAST_TF32, Format::Float),
            Arithmetic::Double => (CUBLAS_COMPUTE_64F, Format::Double),
            Arithmetic::Int32 => (CUBLAS_COMPUTE_32I, Format::Int32),
        };
        let description = Self(result::create_matmul_desc(compute, data_type(scalars))?);
        description.set(CUBLASLT_MATMUL_DESC_TRANSA, operation(call.trans_a))?;
        description.set(CUBLASLT_MATMUL_DESC_TRANSB, operation(call.trans_b))?;
        let epilogue = match (call.activation, call.get(Role::Bias)) {
            (None, None) => CUBLASLT_EPILOGUE_DEFAULT,
            (None, Some(_)) => CUBLASLT_EPILOGUE_BIAS,
            (Some(Activation::Relu), None) => CUBLASLT_EPILOGUE_RELU,
            (Some(Activation::Relu), Some(_)) => CUBLASLT_EPILOGUE_RELU_BIAS,
            (Some(Activation::Gelu), None) => CUBLASLT_EPILOGUE_GELU,
            (Some(Activation::Gelu), Some(_)) => CUBLASLT_EPILOGUE_GELU_BIAS,
            (Some(other), _) => {
                return Err(Refusal::unsupported(format!("cuBLASLt has no {other}")));
            }
        };
        description.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
        if let Some(bias) = call.get(Role::Bias) {
            description.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(bias.format))?;
        }
        // A scale of one element is either kind, and the library wants both scales to be of the same.
        let scales = [call.get(Role::ScaleA), call.get(Role::ScaleB)];
        if scales
            .iter()
            .flatten()
            .any(|scale| scale.rows * scale.columns > 1)
        {
            if scales.map(|scale| scale.map(|scale| scale.rows * scale.columns))
                != [Some(call.m), Some(call.n)]
            {
                return Err(Refusal::unsupported(
                    "cuBLASLt takes row scales only for both A and B",
                ));
            }
            let by_row = cublasLtMatmulMatrixScale_t::CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
            description.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, by_row)?;
            description.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, by_row)?;
        }
        description.point_at(call, |_| ALIGNED_ADDRESS)?;
        Ok(description)
    }

    /// Sets the addresses of the scales and the bias, which differ from one set of operands to the next.
    fn point_at(&self, call: &Call, address_of: impl Fn(Matrix) -> u64) -> Result<()> {
        let vectors = [
            (CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, call.get(Role::ScaleA)),
            (CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, call.get(Role::ScaleB)),
            (CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.get(Role::Bias)),
        ];
        for (attribute, vector) in vectors {
            if let Some(vector) = vector {
                self.set(attribute, address_of(vector))?;
            }
        }
        Ok(())
    }

    fn set<T>(&self, attribute: Attribute, value: T) -> Result<()> {
        // SAFETY: the library copies the value, and refuses one of the wrong size.
        Ok(unsafe {
            result::set_matmul_desc_attribute(self.0, attribute, address(&value), size_of::<T>())
        }?)
    }
}

impl Drop for Description {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once.
        let _ = unsafe { result::destroy_matmul_desc(self.0) };
    }
}

struct Layout(cublasLtMatrixLayout_t);

impl Layout {
    fn new(matrix: &Matrix) -> Result<Self> {
        use cublasLtMatrixLayoutAttribute_t::*;
        let layout = Self(result::create_matrix_layout(
            data_type(matrix.format),
            matrix.rows,
            matrix.columns,
            matrix.leading as i64,
        )?);
        if matrix.batch > 1 {
            layout.set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, matrix.batch as i32)?;
            layout.set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.stride())?;
        }
        Ok(layout)
    }

    fn set<T>(&self, attribute: cublasLtMatrixLayoutAttribute_t, value: T) -> Result<()> {
        // SAFETY: the library copies the value, and refuses one of the wrong size.
        Ok(unsafe {
            result::set_matrix_layout_attribute(self.0, attribute, address(&value), size_of::<T>())
        }?)
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once.
        let _ = unsafe { result::destroy_matrix_layout(self.0) };
    }
}

fn data_type(format: Format) -> cudaDataType {
    match format {
        Format::Double => cudaDataType::CUDA_R_64F,
        Format::Float => cudaDataType::CUDA_R_32F,
        Format::Half => cudaDataType::CUDA_R_16F,
        Format::Bf16 => cudaDataType::CUDA_R_16BF,
        Format::E4m3 => cudaDataType::CUDA_R_8F_E4M3,
        Format::E5m2 => cudaDataType::CUDA_R_8F_E5M2,
        Format::Int8 => cudaDataType::CUDA_R_8I,
        Format::Int32 => cudaDataType::CUDA_R_32I,
        other => unreachable!("{other:?} has been refused"),
    }
}

//! Types, scalars and pointers, as cuBLAS and cuBLASLt take them.

use crate::Result;
use crate::operand::Matrix;
use crate::protocol::Refusal;
use cudarc::cublas::sys::{cublasComputeType_t, cublasOperation_t, cudaDataType};
use model::number::Format;
use model::problem::{DataType, Problem, Transpose};
use std::ffi::c_void;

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
    pub fn of(problem: &Problem) -> Result<Self> {
        use DataType::{Bf8, Bf16, Double, Float, Fp4, Fp8, Half, Int8, Int32, Tf32};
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
            (Fp8 | Bf8, Fp8 | Bf8, Fp8 | Bf8 | Half | Bf16 | Float, Float)
            | (Fp4, Fp4, Half | Bf16 | Float, Float) => Ok(Self::Float),
            (Tf32, Tf32, Float, Float) if has_usual_c => Ok(Self::Tf32),
            (Double, Double, Double, Double) if has_usual_c => Ok(Self::Double),
            (Int8, Int8, Int32, Int32) if has_usual_c => Ok(Self::Int32),
            _ => Err(Refusal::unsupported(format!(
                "the cuBLAS kernel takes half, bf16, tf32, float, double, fp8, fp4 and int8 into int32, not {type_a} x \
                 {type_b} + {type_c} into {type_d}, summed in {type_acc}; `gemmprof init pytorch` writes a guidepost for int4"
            ))),
        }
    }

    pub fn compute_type(self) -> cublasComputeType_t {
        use cublasComputeType_t::*;
        match self {
            Self::Half => CUBLAS_COMPUTE_16F,
            Self::Float => CUBLAS_COMPUTE_32F,
            Self::Tf32 => CUBLAS_COMPUTE_32F_FAST_TF32,
            Self::Double => CUBLAS_COMPUTE_64F,
            Self::Int32 => CUBLAS_COMPUTE_32I,
        }
    }

    /// That of alpha and beta.
    pub fn format(self) -> Format {
        match self {
            Self::Half => Format::Half,
            Self::Float | Self::Tf32 => Format::Float,
            Self::Double => Format::Double,
            Self::Int32 => Format::Int32,
        }
    }

    /// Alpha or beta, in the low bytes.
    pub fn scalar(self, value: f64) -> u64 {
        self.format().encode(value)
    }
}

/// A matrix as cuBLAS takes it.
#[derive(Clone, Copy)]
pub struct Argument {
    pub pointer: *mut c_void,
    pub kind: cudaDataType,
    pub leading: i32,
    pub stride: i64,
}

impl Argument {
    pub fn of(matrix: Matrix) -> Result<Self> {
        Ok(Self {
            pointer: pointer(matrix.address),
            kind: data_type(matrix.format)?,
            leading: matrix.leading as i32,
            stride: matrix.stride() as i64,
        })
    }
}

pub fn data_type(format: Format) -> Result<cudaDataType> {
    use cudaDataType::*;
    Ok(match format {
        Format::Double => CUDA_R_64F,
        Format::Float => CUDA_R_32F,
        Format::Half => CUDA_R_16F,
        Format::Bf16 => CUDA_R_16BF,
        Format::E4m3 => CUDA_R_8F_E4M3,
        Format::E5m2 => CUDA_R_8F_E5M2,
        Format::E2m1 => CUDA_R_4F_E2M1,
        Format::Int8 => CUDA_R_8I,
        Format::Int32 => CUDA_R_32I,
        other => {
            return Err(Refusal::unsupported(format!(
                "cuBLAS has no type for {other:?}"
            )));
        }
    })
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

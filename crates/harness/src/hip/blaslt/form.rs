//! A problem in the terms of one release of hipBLASLt, or why that release cannot take it.

use super::api::*;
use crate::Result;
use crate::operand::{Arrangement, Call, Multiplicand};
use crate::protocol::Refusal;
use model::number::Format;
use model::problem::{Activation, Block, DataType, Factor, Input, Problem, Role, Scale, Transpose};
use std::ffi::c_int;
use std::sync::Arc;

const MX: Scale = Scale::Block(Block {
    rows: 1,
    depth: 32,
    factor: Factor::E8m0,
});

pub struct Form {
    pub compute_type: c_int,
    /// That of alpha and beta.
    pub scalars: Format,
    /// The description's attributes that are numbers.
    pub settings: Vec<(c_int, c_int)>,
    /// Those that are the addresses of operands.
    pub pointers: Vec<(c_int, Role)>,
    pub arranged: Vec<(Role, Arrangement)>,
}

impl Form {
    pub fn of(problem: &Problem, call: &Call, version: Version) -> Result<Self> {
        if problem.groups.is_some() {
            return Err(Refusal::unsupported(
                "hipBLASLt takes groups only through its C++ interface; use --client hipblaslt",
            ));
        }
        if call.quantize_a.or(call.quantize_b).is_some() {
            return Err(Refusal::unsupported(
                "hipBLASLt quantises no operand itself",
            ));
        }
        let (compute_type, scalars) = arithmetic(problem)?;
        let operation = |transpose| match transpose {
            Transpose::N => HIPBLAS_OP_N,
            Transpose::T => HIPBLAS_OP_T,
        };
        let mut form = Self {
            compute_type,
            scalars,
            settings: vec![
                (HIPBLASLT_MATMUL_DESC_TRANSA, operation(call.trans_a)),
                (HIPBLASLT_MATMUL_DESC_TRANSB, operation(call.trans_b)),
                (HIPBLASLT_MATMUL_DESC_EPILOGUE, epilogue(call, version)?),
            ],
            pointers: Vec::new(),
            arranged: Vec::new(),
        };
        if let Some(bias) = call.get(Role::Bias) {
            form.settings.push((
                HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
                data_type(bias.format, version)?,
            ));
            form.pointers
                .push((HIPBLASLT_MATMUL_DESC_BIAS_POINTER, Role::Bias));
        }
        form.add_scales(call, version)?;
        Ok(form)
    }

    fn add_scales(&mut self, call: &Call, version: Version) -> Result<()> {
        let sides = Input::BOTH.map(|input| call.multiplicand(input));
        if sides
            .iter()
            .any(|side| !side.is_k_major && (side.format.bits() < 8 || side.grain == Some(MX)))
        {
            return Err(Refusal::unsupported(
                "hipBLASLt takes MX types only with K running through memory, as trans_A: T and trans_B: N have it",
            ));
        }
        let mut pointers = [
            HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER,
            HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER,
        ];
        let mode = match shared_grain(&sides)? {
            Scale::Tensor => None,
            Scale::Row if version >= Version::ROCM_7 => {
                Some(HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F)
            }
            Scale::Row => {
                since(version, Version::ROCM_6_3, "row scales need ROCm 6.3")?;
                // To set the usual pointers too would turn these off.
                pointers = [
                    HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER_VEC_EXT,
                    HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER_VEC_EXT,
                ];
                None
            }
            Scale::Block(_) => {
                since(version, Version::ROCM_7, "block scales need ROCm 7")?;
                if call.batch > 1 {
                    return Err(Refusal::unsupported(
                        "the hipBLASLt kernel takes block scales only without a batch",
                    ));
                }
                // B's already lie so.
                self.arranged
                    .push((Role::ScaleA, along_k(MX.shape(call.m, call.k))));
                Some(HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0)
            }
        };
        let modes = [
            HIPBLASLT_MATMUL_DESC_A_SCALE_MODE,
            HIPBLASLT_MATMUL_DESC_B_SCALE_MODE,
        ];
        self.settings.extend(
            modes
                .into_iter()
                .filter_map(|attribute| Some((attribute, mode?))),
        );
        let scales = pointers.into_iter().zip([Role::ScaleA, Role::ScaleB]);
        self.pointers
            .extend(scales.filter(|&(_, role)| call.get(role).is_some()));
        Ok(())
    }
}

/// The library wants both scales to be of one kind. That of a single line is of two kinds, and none counts as a tensor's.
fn shared_grain(sides: &[Multiplicand; 2]) -> Result<Scale> {
    let has = |side: &Multiplicand, grain| match (side.grain, grain) {
        (None, Scale::Tensor) => true,
        (Some(Scale::Tensor | Scale::Row), Scale::Tensor | Scale::Row) if side.lines == 1 => true,
        (own, _) => own == Some(grain),
    };
    let mut known = [Scale::Tensor, Scale::Row, MX].into_iter();
    let shared = known.find(|&grain| sides.iter().all(|side| has(side, grain)));
    shared.ok_or_else(|| {
        Refusal::unsupported("hipBLASLt takes scales that are both tensor, both row or both 1x32")
    })
}

/// Each line's factors side by side, as an application's quantiser writes them.
fn along_k((lines, blocks): (u64, u64)) -> Arrangement {
    Arrangement {
        length: lines * blocks,
        offset: Arc::new(move |line, block| line * blocks + block),
    }
}

fn arithmetic(problem: &Problem) -> Result<(c_int, Format)> {
    let is_whole = |scalar: Option<f64>| scalar.is_none_or(|value| value.fract() == 0.0);
    match &problem.type_acc {
        DataType::Float if problem.type_a == DataType::Tf32 => {
            Ok((HIPBLAS_COMPUTE_32F_FAST_TF32, Format::Float))
        }
        DataType::Float => Ok((HIPBLAS_COMPUTE_32F, Format::Float)),
        DataType::Double => Ok((HIPBLAS_COMPUTE_64F, Format::Double)),
        DataType::Int32 if is_whole(problem.alpha) && is_whole(problem.beta) => {
            Ok((HIPBLAS_COMPUTE_32I, Format::Int32))
        }
        DataType::Int32 => Err(Refusal::unsupported(
            "hipBLASLt takes only whole numbers for the alpha and beta of int8",
        )),
        other => Err(Refusal::unsupported(format!(
            "hipBLASLt sums in float, double or int32, not in {other}"
        ))),
    }
}

fn epilogue(call: &Call, version: Version) -> Result<c_int> {
    let [plain, with_bias] = match call.activation {
        None => [HIPBLASLT_EPILOGUE_DEFAULT, HIPBLASLT_EPILOGUE_BIAS],
        Some(Activation::Relu) => [HIPBLASLT_EPILOGUE_RELU, HIPBLASLT_EPILOGUE_RELU_BIAS],
        Some(Activation::Gelu) => [HIPBLASLT_EPILOGUE_GELU, HIPBLASLT_EPILOGUE_GELU_BIAS],
        Some(Activation::Silu) => {
            since(version, Version::ROCM_7, "silu needs ROCm 7")?;
            [
                HIPBLASLT_EPILOGUE_SWISH_EXT,
                HIPBLASLT_EPILOGUE_SWISH_BIAS_EXT,
            ]
        }
        Some(other) => return Err(Refusal::unsupported(format!("hipBLASLt has no {other}"))),
    };
    Ok(call.get(Role::Bias).map_or(plain, |_| with_bias))
}

pub fn data_type(format: Format, version: Version) -> Result<c_int> {
    let (kind, first) = match format {
        Format::Double => (HIP_R_64F, Version::ROCM_6),
        Format::Float => (HIP_R_32F, Version::ROCM_6),
        Format::Half => (HIP_R_16F, Version::ROCM_6),
        Format::Bf16 => (HIP_R_16BF, Version::ROCM_6),
        Format::Int8 => (HIP_R_8I, Version::ROCM_6),
        Format::Int32 => (HIP_R_32I, Version::ROCM_6),
        Format::E4m3Fnuz => (HIP_R_8F_E4M3_FNUZ, Version::ROCM_6),
        Format::E5m2Fnuz => (HIP_R_8F_E5M2_FNUZ, Version::ROCM_6),
        Format::E4m3 => (HIP_R_8F_E4M3, Version::ROCM_6_3),
        Format::E5m2 => (HIP_R_8F_E5M2, Version::ROCM_6_3),
        Format::E2m3 => (HIP_R_6F_E2M3, Version::ROCM_7),
        Format::E3m2 => (HIP_R_6F_E3M2, Version::ROCM_7),
        Format::E2m1 => (HIP_R_4F_E2M1, Version::ROCM_7),
        other => {
            return Err(Refusal::unsupported(format!(
                "hipBLASLt has no type for {other:?}"
            )));
        }
    };
    since(
        version,
        first,
        &format!("the type {format:?} needs {first}"),
    )?;
    Ok(kind)
}

fn since(version: Version, first: Version, need: &str) -> Result<()> {
    if version < first {
        return Err(Refusal::unsupported(format!(
            "{need} or later, and this is {version}"
        )));
    }
    Ok(())
}

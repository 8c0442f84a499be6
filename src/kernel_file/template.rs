//! The files that `gemmprof init` writes.

use super::{HEADER, HEADER_NAME};

const SUITE_NAME: &str = "suite.yaml";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Template {
    /// A C kernel for the CPU
    C,
    /// A CUDA kernel for NVIDIA's GPUs
    Cuda,
    /// A HIP kernel for AMD's GPUs
    Hip,
    /// A Python kernel for the CPU
    Numpy,
    /// A Triton kernel for either make of GPU
    Triton,
    /// A Triton kernel for FP8 with block scales
    BlockFp8,
    /// A Triton kernel for 4-bit weights
    Int4,
    /// A Triton kernel for a mixture of experts
    Experts,
    /// Only pytorch.py, which runs PyTorch's own operators as a guidepost
    Pytorch,
    /// Only gemmprof.h, for an editor or for a library that you build yourself
    Header,
}

pub struct NewFile {
    pub name: &'static str,
    pub text: String,
}

impl Template {
    pub fn files(self) -> Vec<NewFile> {
        let file = |name, text: &str| NewFile {
            name,
            text: text.into(),
        };
        let python = |kernel, suite| vec![file("kernel.py", kernel), file(SUITE_NAME, suite)];
        let cuda_kernel = include_str!("templates/kernel.cu");
        let cuda_suite = include_str!("templates/cuda.yaml");
        match self {
            Self::C => vec![
                file("kernel.c", include_str!("templates/kernel.c")),
                file(SUITE_NAME, include_str!("templates/c.yaml")),
            ],
            Self::Cuda => vec![file("kernel.cu", cuda_kernel), file(SUITE_NAME, cuda_suite)],
            Self::Hip => vec![
                file("kernel.hip", &as_hip(cuda_kernel)),
                file(SUITE_NAME, &cuda_suite.replace("kernel.cu", "kernel.hip")),
            ],
            Self::Numpy => python(
                include_str!("templates/numpy_kernel.py"),
                include_str!("templates/numpy.yaml"),
            ),
            Self::Triton => python(
                include_str!("templates/triton_kernel.py"),
                include_str!("templates/triton.yaml"),
            ),
            Self::BlockFp8 => python(
                include_str!("templates/triton_block_fp8.py"),
                include_str!("templates/block_fp8.yaml"),
            ),
            Self::Int4 => python(
                include_str!("templates/triton_int4.py"),
                include_str!("templates/int4.yaml"),
            ),
            Self::Experts => python(
                include_str!("templates/triton_experts.py"),
                include_str!("templates/experts.yaml"),
            ),
            Self::Pytorch => vec![file("pytorch.py", include_str!("templates/pytorch.py"))],
            Self::Header => vec![file(HEADER_NAME, HEADER)],
        }
    }

    /// The command that measures what was written.
    pub fn first_command(self) -> Option<&'static str> {
        match self {
            Self::C => Some("gemmprof run --suite suite.yaml"),
            Self::Numpy => Some("gemmprof run --suite suite.yaml --backend cpu"),
            Self::Cuda | Self::Hip | Self::Triton | Self::BlockFp8 | Self::Int4 | Self::Experts => {
                Some("gemmprof profile --suite suite.yaml")
            }
            Self::Pytorch => Some("gemmprof run --suite llama_int4_decode --client pytorch.py"),
            Self::Header => None,
        }
    }
}

/// HIP spells all that the CUDA template uses in the same way, but for the prefix.
fn as_hip(cuda: &str) -> String {
    cuda.replace("<cuda_", "<hip/hip_").replace("cuda", "hip")
}

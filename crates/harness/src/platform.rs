//! Where a kernel runs, and the library that is built in there.

use model::device::Vendor;
use model::timing::Mode;
use serde::{Deserialize, Serialize};

/// Where the operands live and the kernel runs. Users choose one with `--backend`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Platform {
    /// The CPU, where the built-in client is the `gemm` crate
    Cpu,
    /// An NVIDIA GPU, where the built-in client is cuBLAS; also written `cublas`
    #[value(alias = "cublas")]
    Cuda,
    /// An AMD GPU, for kernel files
    Hip,
}

/// What computes the built-in client's products.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Library {
    /// The `gemm` crate.
    #[strum(serialize = "cpu")]
    Gemm,
    Cublas,
}

impl Platform {
    pub fn default_mode(self) -> Mode {
        match self {
            Self::Cpu => Mode::Warm,
            Self::Cuda | Self::Hip => Mode::Cold,
        }
    }

    pub fn vendor(self) -> Vendor {
        match self {
            Self::Cpu => Vendor::Cpu,
            Self::Cuda => Vendor::Nvidia,
            Self::Hip => Vendor::Amd,
        }
    }

    /// The error is for the user who asked for the built-in client.
    pub fn library(self) -> Result<Library, &'static str> {
        match self {
            Self::Cpu => Ok(Library::Gemm),
            Self::Cuda => Ok(Library::Cublas),
            Self::Hip => Err(
                "the built-in client has no library for --backend hip; use --client hipblaslt, or a kernel file",
            ),
        }
    }
}

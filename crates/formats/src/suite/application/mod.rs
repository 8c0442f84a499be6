//! The GEMMs of an application, from what it logged, from its trace, or from its model's description.

pub mod bench;
mod cublas;
mod cublaslt;
mod model;
#[cfg(test)]
mod properties;
mod reading;
mod tally;
pub mod trace;
mod tunableop;

pub use model::Workload;
pub use reading::Application;

use ::model::error::Mistake;
use reading::{Unread, compute_in_tf32, damaged, data_type, product, scalar_or, whole, whole_or};

/// The kinds of text that applications leave.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Model,
    Bench,
    CublasLt,
    Cublas,
    TunableOp,
}

impl Format {
    /// One file may hold two logs of the same calls. The one that says more about them comes first here.
    pub fn of(text: &str) -> Option<Self> {
        if model::is_config(text) {
            Some(Self::Model)
        } else if bench::is_log(text) {
            Some(Self::Bench)
        } else if cublaslt::is_log(text) {
            Some(Self::CublasLt)
        } else if cublas::is_log(text) {
            Some(Self::Cublas)
        } else if tunableop::is_table(text) {
            Some(Self::TunableOp)
        } else {
            None
        }
    }

    /// `client` takes the problems, unless the format is one of ROCm's.
    pub fn read(
        self,
        text: &str,
        client: &str,
        workload: &Workload,
    ) -> Result<Application, Mistake> {
        match self {
            Self::Model => model::read(text, client, workload),
            Self::Bench => bench::read(text),
            Self::CublasLt => cublaslt::read(text, client),
            Self::Cublas => cublas::read(text, client),
            Self::TunableOp => tunableop::read(text, client),
        }
    }
}

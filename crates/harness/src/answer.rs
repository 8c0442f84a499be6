//! What `gemmprof gemm --format json` prints.

use super::platform::Platform;
use super::protocol::{Checked, Refusal, RefusalKind, Timed};
use model::timing::{Method, Mode};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Answer {
    Ok {
        backend: Platform,
        launches_ns: Vec<f64>,
        relative_error: Option<f64>,
        /// The worst element's error as a share of its allowance.
        worst_share: Option<f64>,
        timing: Mode,
        method: Method,
        launches: u64,
        operand_sets: usize,
        clock_mhz: Option<f64>,
        watts: Option<f64>,
        joules: Option<f64>,
    },
    Incorrect {
        reason: String,
    },
    Unsupported {
        reason: String,
    },
    /// The backend cannot be used on this machine at all.
    Unavailable {
        reason: String,
    },
    Failed {
        reason: String,
    },
}

impl Answer {
    pub fn measured(backend: Platform, timed: &Timed, checked: Option<&Checked>) -> Self {
        Self::Ok {
            backend,
            launches_ns: timed.times_ns.clone(),
            relative_error: checked.map(|checked| checked.relative_error),
            worst_share: checked.map(|checked| checked.worst_share),
            timing: timed.mode,
            method: timed.method,
            launches: timed.launches,
            operand_sets: timed.operand_sets,
            clock_mhz: timed.clock_mhz,
            watts: timed.watts,
            joules: timed.joules,
        }
    }

    pub fn refused(refusal: &Refusal) -> Self {
        let reason = refusal.reason.clone();
        match refusal.kind {
            RefusalKind::Unsupported => Self::Unsupported { reason },
            RefusalKind::Incorrect => Self::Incorrect { reason },
            RefusalKind::Failed => Self::Failed { reason },
            RefusalKind::Unavailable => Self::Unavailable { reason },
        }
    }
}

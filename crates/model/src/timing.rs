//! The ways in which a call is timed.

use serde::{Deserialize, Serialize};

/// What a call's time means.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// The device's time with its operands not in cache, at rested clocks
    Cold,
    /// The same with one set of operands, which stay in cache if they fit
    Warm,
    /// As cold, once the clock has settled under this problem's own load
    Sustained,
    /// Launches between events, the host's cost included. Only stored runs were timed so.
    #[value(skip)]
    Queued,
}

/// How the times were read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    /// Many calls captured in a graph, which is replayed between two events.
    Graph,
    /// Calls queued between two events while the stream is held, for a kernel that cannot be captured.
    HeldEvents,
    /// Events around calls that are queued as they run, the host's cost included. Stored runs know it by this name.
    #[serde(rename = "gpu_events")]
    #[strum(serialize = "gpu_events")]
    QueuedEvents,
    /// The host's clock around each call.
    HostClock,
}

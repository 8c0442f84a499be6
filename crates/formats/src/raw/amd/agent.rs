//! A GPU as rocprofiler-sdk describes it, in its JSON and inside its databases.

use model::metrics::Hardware;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub id: Handle,
    /// The architecture.
    pub name: String,
    pub product_name: String,
    cu_count: f64,
    num_xcc: f64,
    max_waves_per_cu: f64,
    max_engine_clk_fcompute: f64,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub struct Handle {
    handle: u64,
}

impl std::fmt::Display for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.handle.fmt(f)
    }
}

impl From<Agent> for Hardware {
    /// The SDK leaves at 0, or empty, what it could not find out.
    fn from(agent: Agent) -> Self {
        let text = |text: String| (!text.is_empty()).then_some(text);
        let number = |number: f64| (number > 0.0).then_some(number);
        Self {
            model: text(agent.product_name),
            arch: text(agent.name),
            units: number(agent.cu_count),
            dies: number(agent.num_xcc),
            waves_per_unit: number(agent.max_waves_per_cu),
            clock_mhz: number(agent.max_engine_clk_fcompute),
            ..Self::default()
        }
    }
}

//! `doctor --self_test`: a GEMM whose numbers are known, through everything that the machine has.

use super::trial::{self, Trial};
use super::verdict::Verdict;
use crate::cli::output;
use crate::client::Setup;
use model::device::{Device, Vendor};
use model::error::{Error, Result};
use model::record::Row;
use model::secrets;
use model::text;
use report::page::{Cell, Line, Section};
use serde_json::{Value, json};
use std::path::Path;
use system::files;
use system::machine::Machine;
use system::process::{self, Scratch};

pub struct SelfTest {
    findings: Vec<Finding>,
    /// GPUs that it could run nothing on.
    untried: Vec<Device>,
}

struct Finding {
    trial: Trial,
    /// Absent if nothing was measured.
    row: Option<Row>,
    verdict: Verdict,
}

impl SelfTest {
    pub fn run(setup: &Setup, machine: &Machine) -> Result<Self> {
        let scratch = Scratch::new("self-test")?;
        let trials = trial::all(setup, machine);
        let mut untried = machine.visible(Vendor::Amd);
        untried.truncate(1);
        untried.retain(|gpu| trials.iter().all(|trial| trial.device.id != gpu.id));
        let (count, mut findings) = (trials.len(), Vec::new());
        for (position, trial) in trials.into_iter().enumerate() {
            let (name, device) = (trial.name(), trial.device.name());
            output::say(&format!("[{}/{count}] {name} on {device}", position + 1));
            let taken = trial.take(&scratch.path().join(position.to_string()))?;
            if process::stopped().is_some() {
                return Err(Error::Stopped);
            }
            let verdict = match &taken {
                Ok(row) => Verdict::of(&trial, &row.measurement),
                Err(said) => Verdict::of_failure(said.clone()),
            };
            let row = taken.ok();
            findings.push(Finding {
                trial,
                row,
                verdict,
            });
        }
        Ok(Self { findings, untried })
    }

    fn failures(&self) -> usize {
        self.findings
            .iter()
            .filter(|finding| !finding.passed())
            .count()
    }

    pub fn passed(&self) -> bool {
        self.failures() == 0 && self.untried.is_empty()
    }

    pub fn headline(&self) -> String {
        let trials = text::count(self.findings.len(), "trial");
        match (self.failures(), self.untried.first()) {
            (0, None) => format!("The self-test passed {trials}."),
            (0, Some(gpu)) => format!(
                "The self-test FAILED: no client is installed that runs on {}.",
                gpu.name()
            ),
            (failures, _) => format!("The self-test FAILED {failures} of {trials}."),
        }
    }

    pub fn section(&self) -> Section {
        let line = |finding: &Finding| {
            let Finding { trial, verdict, .. } = finding;
            let state = if finding.passed() { "ok" } else { "FAILED" };
            let said = [&verdict.faults[..], &verdict.confirmed, &verdict.untested].concat();
            Line::new([&trial.name(), trial.device.name(), state, &said.join("; ")].map(Cell::of))
        };
        let heads = ["trial", "device", "state", "what was found"];
        Section::table("Self-test", heads, self.findings.iter().map(line))
    }

    /// Adds its results, and the versions that they depend on, to `doctor`'s other findings.
    pub fn add_to(&self, findings: &mut Value, devices: &[Device]) {
        findings["tools"] = json!(
            system::machine::provenance(crate::VERSION, Path::new("/"), devices.to_vec()).tools
        );
        findings["passed"] = self.passed().into();
        findings["self_test"] = self.findings.iter().map(Finding::json).collect();
    }
}

impl Finding {
    fn passed(&self) -> bool {
        self.verdict.faults.is_empty()
    }

    fn json(&self) -> Value {
        let mut finding = json!({
            "client": self.trial.client,
            "profiler": self.trial.profiler,
            "device": self.trial.device.name(),
            "ok": self.passed(),
            "findings": self.verdict,
        });
        if let Some(row) = &self.row {
            finding["measurement"] = json!(row.measurement);
            finding["telemetry"] = json!(row.item.telemetry);
            finding["log_tail"] = json!(row.item.log_tail);
        }
        finding
    }
}

/// The file is meant for strangers. It holds no variables, no secret that a tool printed, and no home directory.
pub fn write(path: &Path, findings: &Value) -> Result<()> {
    let mut text = secrets::hidden(&report::json(findings));
    let home = std::env::var("HOME").unwrap_or_default();
    let home = home.trim_end_matches('/');
    if !home.is_empty() {
        text = text.replace(&format!("{home}/"), "~/");
    }
    files::write(path, text)
}

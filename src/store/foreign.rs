//! Reads a directory that `rrperf run` wrote. It records no status, so a log without a result is a failure.

use crate::machine::{Device, Provenance, Vendor};
use crate::record::{
    Failure, ItemResult, Measurement, Row, Run, Status, Subject, Time, distinguish,
};
use crate::rrperf::{self, Document, Request};
use crate::{files, text, yaml};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const MARKERS: [&str; 3] = ["git-commit.txt", "timestamp.txt", "machine-specs.txt"];
/// The command is in a log's first lines, and the rest can be huge.
const LOG_START_BYTES: u64 = 64 << 10;

/// `gemm-000004`, for its result or its log.
fn entry_name(path: &Path) -> Option<String> {
    let name = files::name(path);
    let stem = name.strip_suffix(".yaml").or(name.strip_suffix(".log"))?;
    let (_, number) = stem.rsplit_once('-')?;
    (number.len() >= 6 && number.bytes().all(|byte| byte.is_ascii_digit())).then(|| stem.to_owned())
}

pub(super) fn is_run(path: &Path) -> bool {
    MARKERS.iter().any(|marker| path.join(marker).is_file())
        || files::list(path)
            .iter()
            .any(|file| entry_name(file).is_some())
}

pub(super) fn load(path: &Path) -> Run {
    let small_file = |name: &str| {
        files::read_text(&path.join(name))
            .ok()
            .map(|text| text.trim().to_owned())
    };
    let specs = small_file("machine-specs.txt")
        .and_then(|text| yaml::parse(text.trim_start_matches("!rrperfMachineSpecs")).ok());
    let spec = |key: &str| {
        let value = specs
            .as_ref()?
            .get(key)
            .filter(|value| !value.is_null())?
            .text()?;
        (!["", "0", "no rocm-smi", "N/A"].contains(&value) && !value.ends_with("not available"))
            .then(|| value.to_owned())
    };
    let chip = specs
        .as_ref()
        .and_then(|specs| specs.get("gpuid")?.int())
        .filter(|&id| id > 0)
        .map(|id| format!("{id:#x}"));
    let chip = chip.or(spec("gpuid").map(|id| id.to_lowercase()));
    let device = Device {
        vendor: Vendor::Amd,
        model: spec("deviceinfo"),
        chip,
        ..Device::default()
    };
    let names: BTreeSet<String> = files::list(path)
        .iter()
        .filter_map(|file| entry_name(file))
        .collect();
    let mut rows: Vec<Row> = Vec::from_iter(names)
        .par_iter()
        .flat_map_iter(|name| rows(path, name, &device))
        .collect();
    distinguish(
        rows.iter_mut()
            .map(|row| &mut row.measurement.subject)
            .collect(),
    );
    let stamp = small_file("timestamp.txt").and_then(|text| text.parse::<f64>().ok());
    let named_date = || {
        Some(
            chrono::NaiveDate::parse_from_str(
                files::name(&files::absolute(path)).get(..10)?,
                "%Y-%m-%d",
            )
            .ok()?
            .and_time(chrono::NaiveTime::MIN)
            .and_utc(),
        )
    };
    Run {
        path: path.into(),
        suite: "rrperf".into(),
        time: stamp
            .and_then(|seconds| Time::from_timestamp_micros((seconds * 1e6) as i64))
            .or_else(named_date),
        provenance: Provenance {
            commit: small_file("git-commit.txt")
                .filter(|commit| !["", "NO_COMMIT"].contains(&commit.as_str())),
            host: spec("hostname"),
            tools: spec("rocmversion")
                .map(|version| ("rocm".into(), version))
                .into_iter()
                .collect(),
            devices: vec![device],
            ..Provenance::default()
        },
        rows,
        ..Run::default()
    }
}

fn logged_command(log: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(log)
        .ok()?
        .take(LOG_START_BYTES)
        .read_to_end(&mut start)
        .ok()?;
    let start = encoding_rs::UTF_8.decode(&start).0;
    start
        .lines()
        .find_map(|line| Some(line.strip_prefix("# command:")?.trim().to_owned()))
}

fn rows(run: &Path, name: &str, device: &Device) -> Vec<Row> {
    let command = logged_command(&run.join(format!("{name}.log")));
    // A result does not echo its request, so what was asked for comes from the log where there is one.
    let asked = command
        .as_ref()
        .map(|command| Request::from_argv(&text::words(command.split_whitespace())));
    let file = run.join(format!("{name}.yaml"));
    let documents = match files::read_text(&file) {
        Ok(text) => rrperf::read_results(&text),
        Err(error) if file.exists() => Err(Failure::new(Status::Invalid, error.to_string())),
        Err(_) => Err(Failure::new(
            Status::Failed,
            "it has a log but no result: the client crashed or skipped it",
        )),
    };
    let subject = |document: Option<&Document>| {
        let own = document
            .filter(|document| document.is_whole())
            .map(|document| document.request.subject());
        match (asked.as_ref().map(Request::subject), own) {
            (Some(entry), Some(mut size)) if entry.client == "tensile" => {
                size.fields = entry.fields;
                size
            }
            (Some(subject), _) | (_, Some(subject)) => subject,
            _ => Subject {
                name: name.into(),
                client: "rocroller".into(),
                ..Subject::default()
            },
        }
    };
    let row = |measurement: Measurement, arch: Option<&str>| {
        let item = ItemResult {
            name: measurement.subject.name.clone(),
            status: measurement.status,
            device: Device {
                arch: arch
                    .filter(|arch| arch.starts_with("gfx"))
                    .map(str::to_owned),
                ..device.clone()
            },
            command: command.clone().unwrap_or_default(),
            ..ItemResult::default()
        };
        Row {
            dir: Some(name.into()),
            item: Arc::new(item),
            measurement,
        }
    };
    let measured = |document: &Document| {
        let subject = subject(Some(document));
        let found = document
            .measurement(subject.clone())
            .unwrap_or_else(|failure| Measurement::failed(subject, &failure));
        row(found, document.request.get("ArchString"))
    };
    match documents {
        Ok(documents) => documents.iter().map(measured).collect(),
        Err(failure) => vec![row(Measurement::failed(subject(None), &failure), None)],
    }
}

//! Writes a run as rrperf would have, for its own `compare`.

use model::abilities;
use model::error::{Error, Result};
use model::record::{Process, Row, Run};
use model::text;
use std::path::Path;
use system::files;

/// rrperf keeps one process for each problem, so each gets the client's own file from its median process.
/// Returns how many were written.
pub fn export_for_rrperf(run: &Run, to: &Path) -> Result<usize> {
    let exportable: Vec<_> = run
        .rows
        .iter()
        .enumerate()
        .filter(|(_, row)| {
            abilities::of(row.client()).is_some_and(|kind| kind.writes_rrperf_results)
        })
        .collect();
    if exportable
        .iter()
        .all(|(_, row)| median_process(row).is_none())
    {
        return Err(Error::in_file(
            &run.path,
            "has no result of rocRoller's client, and rrperf reads no other",
        ));
    }
    if !files::entries(to)?.is_empty() {
        return Err(Error::in_file(
            to,
            "is not empty; give a new directory with --output_dir",
        ));
    }
    files::create_dir(to)?;
    let mut written = 0;
    for (position, row) in exportable {
        let group = if row.measurement.subject.problem.is_some() {
            "gemm"
        } else {
            "codegen"
        };
        let stem = to.join(format!("{group}-{position:06}"));
        let words = shlex::split(&row.item.command).unwrap_or_default();
        let command: Vec<_> = words
            .into_iter()
            .skip_while(|word| word == "env" || (word.contains('=') && !word.starts_with('/')))
            .collect();
        if !command.is_empty() {
            files::write(
                &stem.with_extension("log"),
                format!("# command: {}\n", text::one_line(&command.join(" "))),
            )?;
        }
        if let Some((dir, file)) = row
            .dir
            .as_ref()
            .zip(median_process(row).and_then(|process| process.file.as_ref()))
        {
            let source = run.path.join(dir).join(files::name(Path::new(file)));
            files::write(&stem.with_extension("yaml"), files::read_text(&source)?)?;
            written += 1;
        }
    }
    files::write(
        &to.join("git-commit.txt"),
        format!(
            "{}\n",
            run.provenance.commit.as_deref().unwrap_or("NO_COMMIT")
        ),
    )?;
    if let Some(time) = run.time {
        let seconds = time.timestamp_micros() as f64 / 1e6;
        files::write(&to.join("timestamp.txt"), format!("{seconds}\n"))?;
    }
    files::write(&to.join("machine-specs.txt"), machine_specs(run))?;
    Ok(written)
}

fn median_process(row: &Row) -> Option<&Process> {
    let time = row.measurement.trusted_time_ns()?;
    let distance = |process: &Process| (process.median_ns - time).abs();
    row.measurement
        .processes
        .iter()
        .filter(|process| process.file.is_some())
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

/// rrperf needs every key; what we do not record is empty.
fn machine_specs(run: &Run) -> String {
    let device = run
        .rows
        .iter()
        .find(|row| row.dir.is_some())
        .map(Row::device);
    let value = |key| match key {
        "hostname" => run.provenance.host.as_ref(),
        "kernel" => run.provenance.tools.get("linux"),
        "rocmversion" => run.provenance.tools.get("rocm"),
        "deviceinfo" => device?.model.as_ref(),
        "gpuid" => device?.chip.as_ref(),
        _ => None,
    };
    let keys = "cpu deviceinfo distro gpuid hostname kernel mclk perflevel ram rocmversion sclk vbios vram".split(' ');
    let lines = keys.map(|key| {
        format!(
            "{key}: {}\n",
            serde_json::Value::from(value(key).map_or("", String::as_str))
        )
    });
    format!("!rrperfMachineSpecs\n{}", lines.collect::<String>())
}

//! `ls --config`: the groups of Tensile configs.

use super::Found;
use crate::plan::Inputs;
use formats::tensile::{Config, Group};
use model::error::Result;
use model::text;
use report::page::{Cell, Line, Section};
use serde_json::{Value, json};
use std::path::Path;
use system::files;

const SIZES_SHOWN: usize = 6;
/// In JSON; `sizes` has the full count.
const SIZES_LISTED: usize = 100_000;
const COLUMNS: [&str; 7] = [
    "group",
    "operation",
    "types",
    "transposes",
    "sizes",
    "fork permutations",
    "first sizes",
];

pub(super) fn list(inputs: &Inputs, found: &mut Found) -> Result<()> {
    let (mut scripts, mut groups) = (0, Vec::new());
    for path in &inputs.config {
        let config = Config::read(path, inputs.sizes.as_deref(), inputs.flavour())?
            .map_err(|objection| objection.mistake.in_file(path))?;
        let lines = config.groups.iter().map(group_line);
        found
            .sections
            .push(Section::whole_table(&files::word(path), COLUMNS, lines));
        groups.extend(config.groups.iter().map(|group| group_json(path, group)));
        scripts += config.scripts().len();
        if config.scripts().len() < config.groups.len() {
            found.remarks.push(
                "Groups of one name share a directory, and the last overwrites the others.".into(),
            );
        }
        if config.alternate_format && config.groups.is_empty() {
            found
                .remarks
                .push("It is in the alternate format; add --sizes FILE.".into());
        }
    }
    found.remarks.insert(
        0,
        format!("{} to expect.", text::count(scripts, "run.sh file")),
    );
    found.data.insert("run_scripts".into(), scripts.into());
    found.data.insert("groups".into(), groups.into());
    Ok(())
}

fn group_line(group: &Group) -> Line {
    let kind = &group.problem_type;
    let transposes: String = [kind.transpose_a, kind.transpose_b]
        .iter()
        .flatten()
        .map(|&turned| if turned { 'T' } else { 'N' })
        .collect();
    let extents = kind.indices.unwrap_or(usize::MAX);
    let shown = group.sizes.iter().take(SIZES_SHOWN);
    let mut sizes: Vec<_> = shown
        .map(|size| format!("{:?}", &size[..size.len().min(extents)]))
        .collect();
    if group.sizes.len() > SIZES_SHOWN {
        sizes.push("…".into());
    }
    Line::new([
        Cell::of(&group.dir),
        Cell::of(&kind.operation),
        Cell::of([kind.data_type, kind.dest_type, kind.compute_type].join(" ")),
        Cell::of(transposes),
        Cell::count(group.sizes.len()),
        Cell::count(group.fork_permutations as usize),
        Cell::of(sizes.join(" ")),
    ])
}

fn group_json(path: &Path, group: &Group) -> Value {
    json!({
        "config": files::word(path), "dir": group.dir, "problem_type": group.problem_type, "sizes": group.sizes.len(),
        "fork_permutations": group.fork_permutations, "custom_kernels": group.custom_kernels,
        "size_list": group.sizes[..group.sizes.len().min(SIZES_LISTED)],
    })
}

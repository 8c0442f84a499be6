//! What a Tensile config will build. Parameter names are left for Tensile to check.

use super::Objection;
use super::problem_type::{Flavour, ProblemType};
use super::sizes::{self, MAX_SIZES, Size};
use crate::yaml::{self, Node};
use std::collections::HashMap;

const LEGACY_STEPS: [&str; 4] = [
    "InitialSolutionParameters",
    "BenchmarkForkParameters",
    "JoinParameters",
    "BenchmarkJoinParameters",
];
const CLIENT_SETTINGS: [&str; 4] = [
    "PrebuiltClient",
    "ClientBuildPath",
    "CMakeBuildType",
    "EnableMarker",
];

#[derive(Debug, Default)]
pub struct Config {
    /// In file order, including those whose directory a later one overwrites.
    pub groups: Vec<Group>,
    pub pins_clocks: bool,
    pub device: usize,
    pub rates_per_unit: bool,
    /// Names a client, or says how to build one.
    pub has_own_client: bool,
    /// Has its one problem type at the top, and its sizes in a second file.
    pub alternate_format: bool,
}

#[derive(Debug)]
pub struct Group {
    pub problem_type: ProblemType,
    /// Its entry in `BenchmarkProblems`, and its position among that entry's groups.
    pub entry: usize,
    pub number: usize,
    /// Its directory under `1_BenchmarkProblems`; for a convolution, a name of our own.
    pub dir: String,
    pub sizes: Vec<Size>,
    /// An upper bound on solutions: Tensile drops those that the GPU cannot run.
    pub fork_permutations: u64,
    pub custom_kernels: usize,
}

impl Config {
    /// The settings, which can be read even where the groups cannot.
    pub fn globals(root: &Node) -> Self {
        let global = |key| root.get("GlobalParameters")?.get(key);
        Self {
            groups: Vec::new(),
            pins_clocks: global("PinClocks").is_some_and(Node::is_true),
            device: global("Device")
                .and_then(Node::int)
                .and_then(|device| device.try_into().ok())
                .unwrap_or(0),
            rates_per_unit: global("PerformanceMetric")
                .and_then(Node::text)
                .is_some_and(|metric| metric != "DeviceEfficiency"),
            has_own_client: CLIENT_SETTINGS.iter().any(|key| global(key).is_some()),
            alternate_format: root.get("ProblemType").is_some()
                && root.get("BenchmarkProblems").is_none(),
        }
    }

    /// `size_list` is the second file of the alternate format.
    pub fn parse(
        text: &str,
        size_list: Option<&Node>,
        flavour: Option<Flavour>,
    ) -> Result<Self, Objection> {
        let root = yaml::parse(text)?;
        if root.entries().is_none() {
            return Err(root
                .mistake(
                    "a Tensile config is a mapping with `GlobalParameters` and `BenchmarkProblems`",
                )
                .into());
        }
        if let Some(globals) = root
            .get("GlobalParameters")
            .filter(|globals| globals.entries().is_none())
        {
            return Err(globals
                .mistake("`GlobalParameters` holds no settings, on which Tensile crashes; remove the key")
                .into());
        }
        let mut config = Self::globals(&root);
        config.groups = match (root.get("ProblemType"), size_list) {
            (Some(problem_type), Some(list)) if config.alternate_format => {
                let flavour = Flavour::of_config([problem_type], flavour);
                let kind = ProblemType::read(problem_type, flavour)?;
                let sizes = sizes::expand(list, &kind, MAX_SIZES)?;
                let mut only = group(Some(&root), sizes, &kind, 0, 0)?;
                if kind.name.is_none() {
                    only.dir = "convolution_00".into();
                }
                vec![only]
            }
            _ => listed_groups(&root, flavour)?,
        };
        let sorting = root
            .get("GlobalParameters")
            .and_then(|globals| globals.get("SortProblems"));
        if sorting.is_some_and(Node::is_true) {
            for group in &mut config.groups {
                group.sizes.sort();
            }
        }
        Ok(config)
    }

    /// The groups that leave a `run.sh`, in the order of writing: the last of each directory.
    pub fn scripts(&self) -> Vec<&Group> {
        self.turns_with_scripts()
            .into_iter()
            .map(|turn| &self.groups[turn])
            .collect()
    }

    /// The positions in `groups` of those that leave a `run.sh`.
    pub(super) fn turns_with_scripts(&self) -> Vec<usize> {
        let dirs = self.groups.iter().map(|group| group.dir.as_str());
        let last: HashMap<&str, usize> = dirs.zip(0..).collect();
        let mut turns: Vec<_> = last.into_values().collect();
        turns.sort_unstable();
        turns
    }
}

/// The groups under `BenchmarkProblems`.
fn listed_groups(root: &Node, flavour: Option<Flavour>) -> Result<Vec<Group>, Objection> {
    let shape = "each entry of `BenchmarkProblems` is a list: a problem type, then its size groups";
    let listed = match root.get("BenchmarkProblems") {
        Some(problems) if !problems.is_null() => {
            problems.list().ok_or_else(|| problems.mistake(shape))?
        }
        _ => &[],
    };
    let mut entries = Vec::new();
    for entry in listed {
        let parts = entry.list().and_then(<[Node]>::split_first);
        entries.push(parts.ok_or_else(|| entry.mistake(shape))?);
    }
    let problem_types = entries.iter().map(|(problem_type, _)| *problem_type);
    let flavour = Flavour::of_config(problem_types, flavour);
    let (mut groups, mut room) = (Vec::new(), MAX_SIZES);
    for (entry, (problem_type, nodes)) in entries.into_iter().enumerate() {
        let kind = ProblemType::read(problem_type, flavour)?;
        // An entry that lists no group gets one with the defaults.
        for number in 0..nodes.len().max(1) {
            let sizes = group_sizes(nodes.get(number), &kind, room)?;
            room = room.saturating_sub(sizes.len());
            groups.push(group(nodes.get(number), sizes, &kind, entry, number)?);
        }
    }
    Ok(groups)
}

fn group_sizes(
    node: Option<&Node>,
    kind: &ProblemType,
    room: usize,
) -> Result<Vec<Size>, Objection> {
    if let Some(wrong) = node.filter(|node| node.entries().is_none()) {
        return Err(wrong
            .mistake("a size group must be a mapping with `ForkParameters` and `BenchmarkFinalParameters`")
            .into());
    }
    if let Some((step, value)) = LEGACY_STEPS
        .iter()
        .find_map(|step| Some((step, node?.get(step).filter(|value| !value.is_null())?)))
    {
        return Err(value
            .mistake(format!(
                "Tensile no longer has the step `{step}`; move its parameters to ForkParameters"
            ))
            .into());
    }
    let Some(last_step) = node.and_then(|node| node.get("BenchmarkFinalParameters")) else {
        return Ok(sizes::defaults(kind));
    };
    let list = last_step
        .list()
        .and_then(|steps| steps.first()?.get("ProblemSizes"));
    sizes::expand(
        list.ok_or_else(|| {
            last_step.mistake("`BenchmarkFinalParameters` must start with `- ProblemSizes:`")
        })?,
        kind,
        room,
    )
}

fn group(
    node: Option<&Node>,
    sizes: Vec<Size>,
    kind: &ProblemType,
    entry: usize,
    number: usize,
) -> Result<Group, Objection> {
    let list = |key| {
        node.and_then(|node| node.get(key)?.list())
            .unwrap_or_default()
    };
    let mut choices: HashMap<&str, u64> = HashMap::new();
    for parameter in list("BenchmarkCommonParameters")
        .iter()
        .chain(list("ForkParameters"))
    {
        let wrong =
            || Objection::doubt(parameter.mistake("a parameter is written `- Name: [values]`"));
        for entry in parameter.entries().ok_or_else(wrong)? {
            let values = entry.value.list().ok_or_else(wrong)?;
            let length = |values: &[Node]| values.len().max(1) as u64;
            let groups = values.iter().filter_map(Node::list).map(length);
            choices.insert(
                &entry.key,
                if &*entry.key == "Groups" {
                    groups.fold(1, u64::saturating_mul)
                } else {
                    length(values)
                },
            );
        }
    }
    let name = kind.name.clone().unwrap_or(format!("convolution{entry}"));
    Ok(Group {
        problem_type: kind.clone(),
        entry,
        number,
        dir: format!("{name}_{number:02}"),
        sizes,
        fork_permutations: choices.into_values().fold(1, u64::saturating_mul),
        custom_kernels: list("CustomKernels").len(),
    })
}

//! Which `run.sh` of a config an item profiles: decided before the build where the config shows it.

use super::{Config, Flavour, Objection, Script};
use crate::yaml;
use model::error::{Error, Mistake, Result};
use model::text;
use serde::Serialize;
use std::path::{Path, PathBuf};
use system::files;

const NO_SIZES: &str = "is in Tensile's alternate format, and gives no run.sh without its list of sizes; add --sizes FILE";
const NO_PROBLEMS: &str =
    "has no BenchmarkProblems, so Tensile would write no run.sh; add a problem";

#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub config: PathBuf,
    pub size_list: Option<PathBuf>,
    /// The directory that we expect; absent where we could not read the config.
    pub group: Option<String>,
    /// Whether the group is one of several, and so part of the item's name.
    pub named: bool,
    /// Absent where we could not read the config.
    pub place: Option<Place>,
    /// Build this group without the others of its config.
    pub alone: bool,
    /// The config names a client, or says how to build one.
    pub has_own_client: bool,
    /// Settings of the config that gemmprof takes over.
    pub overrides: Vec<&'static str>,
    /// The config's own `Device`.
    pub device: usize,
    /// For an entry of a rocRoller suite: the command that rrperf would run.
    pub entry_argv: Vec<String>,
    /// Why the item will fail, for an entry of a suite, whose other items still run.
    pub refusal: Option<String>,
    pub notes: Vec<String>,
}

/// Where a group stands in its config. All count from 0.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// Its entry in `BenchmarkProblems`, and its position among that entry's groups.
    pub entry: usize,
    pub number: usize,
    /// How many groups Tensile takes before it.
    pub turn: usize,
    /// Whether one of those has the same directory.
    pub overwrites: bool,
    /// Its position among the scripts, and their number, for when Tensile names directories otherwise than we expect.
    pub script: usize,
    pub scripts: usize,
}

/// For an item's key. Two checkouts hold the same config at different paths.
impl Serialize for Selection {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("config", files::name(&self.config))])
    }
}

impl Config {
    pub fn read(
        path: &Path,
        size_list: Option<&Path>,
        flavour: Option<Flavour>,
    ) -> Result<Result<Self, Objection>> {
        let list = size_list
            .map(|list| {
                yaml::parse(&files::read_text(list)?).map_err(|mistake| mistake.in_file(list))
            })
            .transpose()?;
        Ok(Self::parse(
            &files::read_text(path)?,
            list.as_ref(),
            flavour,
        ))
    }
}

impl Selection {
    /// `wanted` holds the values of `--group`.
    pub fn of_config(
        path: &Path,
        size_list: Option<&Path>,
        wanted: &[String],
        flavour: Option<Flavour>,
    ) -> Result<Vec<Self>> {
        let all = wanted.iter().any(|name| name == "all");
        let config = match Config::read(path, size_list, flavour)? {
            Ok(config) => config,
            Err(Objection {
                mistake,
                certain: true,
            }) => return Err(mistake.in_file(path)),
            Err(Objection { mistake, .. }) => {
                let groups = if all { &[] } else { wanted };
                return Self::left_to_tensile(path, size_list, groups, mistake);
            }
        };
        let base = Self::with_globals(path, size_list, &config);
        let scripts: Vec<&str> = config
            .scripts()
            .into_iter()
            .map(|group| group.dir.as_str())
            .collect();
        let chosen = |script: &&str| {
            all || wanted.is_empty() || wanted.iter().any(|name| is_called(script, name))
        };
        let flaw = match scripts.len() {
            0 if config.alternate_format => Some(NO_SIZES.into()),
            0 => Some(NO_PROBLEMS.into()),
            2.. if wanted.is_empty() => Some(several(&scripts)),
            _ if !scripts.iter().any(chosen) => {
                let wanted = wanted.join("`, `");
                Some(format!("has no group `{wanted}`; it {}", several(&scripts)))
            }
            _ => None,
        };
        if let Some(flaw) = flaw {
            return Err(Error::in_file(path, flaw));
        }
        let mut selections = Vec::new();
        for (script, turn) in config.turns_with_scripts().into_iter().enumerate() {
            let group = &config.groups[turn];
            if !chosen(&group.dir.as_str()) {
                continue;
            }
            let place = Place {
                entry: group.entry,
                number: group.number,
                turn,
                overwrites: config.groups[..turn]
                    .iter()
                    .any(|earlier| earlier.dir == group.dir),
                script,
                scripts: scripts.len(),
            };
            selections.push(Self {
                group: Some(group.dir.clone()),
                named: scripts.len() > 1,
                place: Some(place),
                ..base.clone()
            });
        }
        Ok(selections)
    }

    /// For a config that we cannot follow, though Tensile may. Without `groups`, it is one item.
    fn left_to_tensile(
        path: &Path,
        size_list: Option<&Path>,
        groups: &[String],
        doubt: Mistake,
    ) -> Result<Vec<Self>> {
        let root =
            yaml::parse(&files::read_text(path)?).map_err(|mistake| mistake.in_file(path))?;
        let mut base = Self::with_globals(path, size_list, &Config::globals(&root));
        base.notes
            .push(format!("{}. Tensile will decide", doubt.in_file(path)));
        if groups.is_empty() {
            return Ok(vec![base]);
        }
        let named = |name: &String| Self {
            group: Some(name.clone()),
            named: true,
            ..base.clone()
        };
        Ok(groups.iter().map(named).collect())
    }

    /// A Tensile entry of a rocRoller suite stands for all groups of its config.
    pub fn of_entry(path: &Path, argv: Vec<String>) -> Vec<Self> {
        let selections = Self::of_config(path, None, &["all".into()], None);
        let refused = |error: Error| {
            vec![Self {
                config: path.into(),
                refusal: Some(error.to_string()),
                ..Self::default()
            }]
        };
        selections
            .unwrap_or_else(refused)
            .into_iter()
            .map(|selection| Self {
                entry_argv: argv.clone(),
                ..selection
            })
            .collect()
    }

    fn with_globals(path: &Path, size_list: Option<&Path>, config: &Config) -> Self {
        let overrides = [
            // Tensile would pin device 0 whichever it runs on, and leave it pinned after a failure.
            (config.pins_clocks, "PinClocks=False"),
            // The device is chosen through the environment, so that the right one is locked.
            (config.device != 0, "Device=0"),
            // Times can be recovered only from rates of the whole device.
            (
                config.rates_per_unit,
                "PerformanceMetric='DeviceEfficiency'",
            ),
        ];
        Self {
            config: files::absolute(path),
            size_list: match size_list {
                Some(list) if config.alternate_format => Some(files::absolute(list)),
                _ => None,
            },
            has_own_client: config.has_own_client,
            overrides: overrides
                .into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, setting)| setting)
                .collect(),
            device: config.device,
            ..Self::default()
        }
    }

    /// The text of the config, and of its list of sizes.
    pub fn sources(&self) -> Result<Vec<String>> {
        [Some(&self.config), self.size_list.as_ref()]
            .into_iter()
            .flatten()
            .map(|path| files::read_text(path))
            .collect()
    }

    pub fn pins_clocks(&self) -> bool {
        self.overrides.contains(&"PinClocks=False")
    }

    /// How many groups Tensile takes before this one, if it is built together with others.
    pub(super) fn turn_among_others(&self) -> Option<usize> {
        match self.place {
            Some(place) if !self.alone && (place.scripts > 1 || place.turn > 0) => Some(place.turn),
            _ => None,
        }
    }

    /// Picks from the scripts that a build left, which are in the order of writing.
    pub(super) fn choose<'a>(&self, scripts: &'a [Script]) -> Result<&'a Script, String> {
        let names: Vec<String> = scripts.iter().map(Script::group_name).collect();
        let by_name = || {
            let wanted = self.group.as_ref()?;
            let exact = names.iter().position(|name| name == wanted);
            exact.or_else(|| names.iter().position(|name| is_called(name, wanted)))
        };
        let by_place = || match self.place {
            Some(place) if place.scripts == scripts.len() => Some(place.script),
            _ => None,
        };
        let position = if self.named && !self.alone {
            by_name().or_else(by_place)
        } else {
            (scripts.len() == 1).then_some(0)
        };
        match position {
            Some(position) => Ok(&scripts[position]),
            None if scripts.is_empty() => Err("Tensile wrote no */00_Final/build/run.sh".into()),
            None => Err(format!("the build {}", several(&names))),
        }
    }
}

/// tensilelite adds a suffix that a config does not show.
fn is_called(directory: &str, name: &str) -> bool {
    directory.replace("_UserArgs", "") == name.replace("_UserArgs", "")
}

fn several<S: AsRef<str>>(scripts: &[S]) -> String {
    let names = text::words(scripts).join("\n  ");
    format!(
        "gives {} run.sh files:\n  {names}\nchoose one with --group NAME, or profile each with --group all",
        scripts.len()
    )
}

//! Which `run.sh` of a config an item profiles: decided before the build where the config shows it.

use super::{Config, Flavour, Objection};
use crate::error::{Error, Result};
use crate::{files, text, yaml};
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Selection {
    #[serde(serialize_with = "file_name_only")]
    pub config: PathBuf,
    #[serde(skip)]
    pub size_list: Option<PathBuf>,
    /// The directory that we expect; absent where we could not read the config.
    #[serde(skip)]
    pub group: Option<String>,
    /// Whether the group is one of several, and so part of the item's name.
    #[serde(skip)]
    pub named: bool,
    /// Its place among the scripts, and their number, for when Tensile names directories otherwise.
    #[serde(skip)]
    pub place: Option<(usize, usize)>,
    /// Settings of the config that gemmprof takes over.
    #[serde(skip)]
    pub overrides: Vec<&'static str>,
    /// The config's own `Device`.
    #[serde(skip)]
    pub device: usize,
    /// For an entry of a rocRoller suite: the command that rrperf would run.
    #[serde(skip)]
    pub entry_argv: Vec<String>,
    /// Why the item will fail, for an entry of a suite, whose other items still run.
    #[serde(skip)]
    pub refusal: Option<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// Two checkouts hold the same config at different paths.
fn file_name_only<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&files::name(path))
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
                let root = yaml::parse(&files::read_text(path)?)
                    .map_err(|mistake| mistake.in_file(path))?;
                let mut base = Self::with_globals(path, size_list, &Config::globals(&root));
                base.notes
                    .push(format!("{}. Tensile will decide", mistake.in_file(path)));
                let named = |name: &String| Self {
                    group: Some(name.clone()),
                    named: true,
                    ..base.clone()
                };
                return Ok(if all || wanted.is_empty() {
                    vec![base]
                } else {
                    wanted.iter().map(named).collect()
                });
            }
        };
        let base = Self::with_globals(path, size_list, &config);
        let scripts: Vec<&str> = config
            .scripts()
            .into_iter()
            .map(|group| group.dir.as_str())
            .collect();
        // tensilelite adds a suffix that a config does not show.
        let is_called = |script: &str, name: &str| {
            script.replace("_UserArgs", "") == name.replace("_UserArgs", "")
        };
        let chosen = |script: &&str| {
            all || wanted.is_empty() || wanted.iter().any(|name| is_called(script, name))
        };
        match scripts.len() {
            0 if config.alternate_format => {
                return Err(Error::in_file(
                    path,
                    "is in Tensile's alternate format, and gives no run.sh without its list of sizes; add --sizes FILE",
                ));
            }
            0 => {
                return Err(Error::in_file(
                    path,
                    "has no BenchmarkProblems, so Tensile would write no run.sh; add a problem",
                ));
            }
            2.. if wanted.is_empty() => return Err(Error::in_file(path, several(&scripts))),
            _ if !scripts.iter().any(chosen) => {
                return Err(Error::in_file(
                    path,
                    format!(
                        "has no group `{}`; it {}",
                        wanted.join("`, `"),
                        several(&scripts)
                    ),
                ));
            }
            _ => {}
        }
        let select = |(position, script): (usize, &&str)| Self {
            group: Some((*script).to_owned()),
            named: scripts.len() > 1,
            place: Some((position, scripts.len())),
            ..base.clone()
        };
        Ok(scripts
            .iter()
            .enumerate()
            .filter(|(_, script)| chosen(script))
            .map(select)
            .collect())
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
            size_list: size_list
                .filter(|_| config.alternate_format)
                .map(files::absolute),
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

    /// Picks from the scripts that a build left, which are in the order of writing.
    pub fn choose<'a>(&self, scripts: &'a [PathBuf]) -> Result<&'a PathBuf, String> {
        let names: Vec<String> = scripts
            .iter()
            .map(|script| {
                script
                    .ancestors()
                    .nth(3)
                    .map(files::name)
                    .unwrap_or_default()
            })
            .collect();
        let by_name = || {
            names
                .iter()
                .position(|name| Some(name) == self.group.as_ref())
        };
        let by_place = || {
            self.place
                .filter(|(_, count)| *count == scripts.len())
                .map(|(position, _)| position)
        };
        let position = if self.named {
            by_name().or_else(by_place)
        } else {
            (scripts.len() == 1).then_some(0)
        };
        position
            .map(|position| &scripts[position])
            .ok_or_else(|| match scripts {
                [] => "Tensile wrote no */00_Final/build/run.sh".into(),
                _ => format!("the build {}", several(&names)),
            })
    }
}

fn several<S: AsRef<str>>(scripts: &[S]) -> String {
    let names = text::words(scripts).join("\n  ");
    format!(
        "gives {} run.sh files:\n  {names}\nchoose one with --group NAME, or profile each with --group all",
        scripts.len()
    )
}

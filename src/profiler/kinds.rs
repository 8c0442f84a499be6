//! The profilers that there are, and which of them a run gets.

use super::{
    Kind, Options, Tool, compute, cupti, hipprof, host, ncu, nsys, rocprof, rocprofv3, sdk,
};
use model::device::Vendor;
use model::error::{Error, Result};
use system::files;

const KINDS: [&Kind; 10] = [
    &compute::OMNIPERF,
    &compute::ROCPROF_COMPUTE,
    &rocprofv3::KIND,
    &sdk::KIND,
    &rocprof::KIND,
    &hipprof::KIND,
    &ncu::KIND,
    &cupti::KIND,
    &nsys::KIND,
    &host::KIND,
];

pub fn kinds() -> impl Iterator<Item = &'static Kind> {
    KINDS.into_iter()
}

pub fn called(name: &str) -> Option<&'static Kind> {
    kinds().find(|kind| kind.name.eq_ignore_ascii_case(name))
}

/// Gives `--profiler` its values.
pub fn with_names(flag: clap::Arg) -> clap::Arg {
    let names = kinds().map(|kind| kind.name);
    flag.value_parser(Vec::from_iter(["auto"].into_iter().chain(names)))
}

/// The profiler that the options name, else the one for this kind of device and its architecture.
pub fn choose(options: &Options, vendor: Vendor, arch: Option<&str>) -> &'static Kind {
    let by_path = || {
        called(&files::name(
            options
                .profiler_path
                .as_ref()
                .filter(|path| path.is_file())?,
        ))
    };
    let has = |kind: &Kind| kind.locate(options).is_ok();
    options
        .profiler
        .as_deref()
        .and_then(called)
        .or_else(by_path)
        .unwrap_or_else(|| match vendor {
            Vendor::Amd if !compute::ROCPROF_COMPUTE.supports(arch) => &rocprofv3::KIND,
            Vendor::Amd if !has(&compute::ROCPROF_COMPUTE) && has(&compute::OMNIPERF) => {
                &compute::OMNIPERF
            }
            Vendor::Amd => &compute::ROCPROF_COMPUTE,
            Vendor::Nvidia => &ncu::KIND,
            Vendor::Cpu | Vendor::Unknown => &host::KIND,
        })
}

/// CUPTI is what `auto` means for a harnessed client on an NVIDIA GPU, unless a flag needs ncu.
pub fn in_place_of_ncu(options: &Options) -> Option<&'static Kind> {
    let named = options.profiler.as_deref().and_then(called);
    (named.is_none() && options.demands().is_empty()).then_some(&cupti::KIND)
}

impl Kind {
    pub fn open(&'static self, options: &Options) -> Result<Tool> {
        if let Some(flags) = options.conflict() {
            return Err(Error::input(format!(
                "{flags} exclude each other; leave one out"
            )));
        }
        if let Some(flag) = options
            .demands()
            .into_iter()
            .find(|flag| !self.honours.contains(flag))
        {
            let able: Vec<_> = kinds()
                .filter(|kind| kind.honours.contains(&flag))
                .map(|kind| kind.name)
                .collect();
            let cure = format!("leave it out, or use --profiler {}", able.join(", "));
            return Err(Error::input(format!(
                "the {} profiler cannot honour {flag}; {cure}",
                self.name
            )));
        }
        Ok(Tool {
            kind: self,
            profiler: (self.open)(self, options)?,
        })
    }

    /// Whether it gives our metrics on this architecture. An unknown one is given the benefit of the doubt.
    pub fn supports(&self, arch: Option<&str>) -> bool {
        let is_compute =
            [compute::ROCPROF_COMPUTE.name, compute::OMNIPERF.name].contains(&self.name);
        !is_compute || arch.is_none_or(|arch| compute::ARCHITECTURES.contains(&arch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_counts_for_itself_unless_ncu_is_named_or_needed() {
        let chosen = |profiler: &str, kernel: &[&str]| {
            let options = Options {
                profiler: Some(profiler.into()),
                kernel: model::text::words(kernel),
                ..Options::default()
            };
            in_place_of_ncu(&options).map(|kind| kind.name)
        };
        assert_eq!(chosen("auto", &[]), Some("cupti"));
        assert_eq!(
            [chosen("ncu", &[]), chosen("auto", &["nvjet"])],
            [None, None]
        );
    }
}

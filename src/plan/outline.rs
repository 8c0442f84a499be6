//! What the inputs come to in a checkout that has yet to be built.

use super::fingerprint::Fingerprints;
use super::{Inputs, ItemList, Options, SideSettings};
use crate::profiler;
use model::error::Result;
use model::text;
use system::machine::Machine;

pub struct Outline {
    /// Changes with the items, their variables, and their files outside the checkout.
    pub digest: String,
    /// Every item runs on gemmprof's own kernel, and nothing leads from it to the checkout.
    pub ignores_checkout: bool,
}

impl Outline {
    /// Also finds mistakes in the inputs before a long build.
    pub fn of(inputs: &Inputs, options: &Options, side: &SideSettings) -> Result<Self> {
        let setup = inputs.setup(options, side, true)?;
        // The default suite can be known only after the build.
        let mut items = Vec::new();
        if !inputs.suite.is_empty() || !inputs.config.is_empty() || !inputs.command.is_empty() {
            items = ItemList::gather(inputs, &setup, &Machine::default(), None)?.items;
        }
        let mut fingerprints = Fingerprints::new(&setup, &profiler::Options::default())?;
        let (mut parts, mut ignores_checkout) = (Vec::new(), !items.is_empty());
        for admitted in &items {
            let (client, item) = (&admitted.client, &admitted.item);
            // A source that the build generates is not there yet.
            let makeup = fingerprints.makeup(admitted).ok();
            let outside = makeup.map(|makeup| makeup.footprint.outside_digest());
            let identity = client.identity(item);
            ignores_checkout &= identity.is_some()
                && client.sources(item).is_empty()
                && admitted.env.is_empty()
                && item.depends.is_empty();
            parts.push((
                &item.key,
                item.timing,
                identity,
                fingerprints.variables(admitted),
                outside,
            ));
        }
        Ok(Self {
            digest: text::digest_of(&(parts, &inputs.build_dir, options.pin_clocks)),
            ignores_checkout,
        })
    }
}

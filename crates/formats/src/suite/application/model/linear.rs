//! One weight matrix of a model, as one GPU holds it.

/// What checkpoints call a layer's blocks.
pub(super) const ATTENTION: &[&str] = &[
    "self_attn.",
    "attn.",
    "attention.",
    "self_attention.",
    "mixer.",
];
pub(super) const RECURRENT: &[&str] = &["linear_attn.", "mixer."];
pub(super) const MLP: &[&str] = &["mlp.", "feed_forward.", "mixer."];
pub(super) const SPARSE: &[&str] = &[
    "mlp.",
    "block_sparse_moe.",
    "feed_forward.",
    "ffn.",
    "mixer.",
];
pub(super) const NO_BLOCK: &[&str] = &[""];

pub(super) struct Linear {
    /// Those of one layer that have one name share their input, and are fused as serving engines fuse them.
    pub name: &'static str,
    /// What checkpoints call it within its block, with spaces between.
    modules: &'static str,
    blocks: &'static [&'static str],
    pub outputs: u64,
    pub inputs: u64,
    pub copies: Copies,
    /// Checkpoints leave it unquantised unless they name it.
    pub is_kept_plain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Copies {
    /// Every token passes through each.
    Batch(u64),
    /// Each token passes through `chosen` of them.
    Experts { experts: u64, chosen: u64 },
}

impl Linear {
    pub fn new(name: &'static str, modules: &'static str, outputs: u64, inputs: u64) -> Self {
        Self {
            name,
            modules,
            blocks: NO_BLOCK,
            outputs,
            inputs,
            copies: Copies::Batch(1),
            is_kept_plain: false,
        }
    }

    pub fn kept_plain(self) -> Self {
        Self {
            is_kept_plain: true,
            ..self
        }
    }

    pub fn in_copies(self, copies: Copies) -> Self {
        Self { copies, ..self }
    }

    /// Every name that a checkpoint may know it by, in this layer or outside the layers.
    pub fn paths(&self, layer: Option<u64>) -> Vec<String> {
        let start = layer
            .map(|layer| format!("layers.{layer}."))
            .unwrap_or_default();
        let mut paths = Vec::new();
        for block in self.blocks {
            paths.extend(
                self.modules
                    .split(' ')
                    .map(|module| format!("{start}{block}{module}")),
            );
        }
        paths
    }
}

pub(super) fn within(
    blocks: &'static [&'static str],
    linears: Vec<Linear>,
) -> impl Iterator<Item = Linear> {
    linears
        .into_iter()
        .map(move |linear| Linear { blocks, ..linear })
}

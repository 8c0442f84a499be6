//! What the installed bench understands. It refuses any option that it does not know, and logs come from other versions.

use super::arguments::{Argument, Arguments, is_flag};
use crate::client::unsupported;
use formats::suite::bench::PROGRAM;
use model::record::Failure;
use std::collections::HashSet;

/// Options that make it another computation unless they are off. Any other can be left out.
const OF_THE_PROBLEM: [&str; 21] = [
    "--activation_type",
    "--alphai",
    "--amaxD",
    "--amaxScaleA",
    "--amaxScaleB",
    "--batch_mode",
    "--betai",
    "--bias_stride",
    "--bias_vector",
    "--compute_input_typeA",
    "--compute_input_typeB",
    "--gradient",
    "--grouped_gemm",
    "--scaleA",
    "--scaleAlpha_vector",
    "--scaleB",
    "--scaleC",
    "--scaleD",
    "--swizzleA",
    "--swizzleB",
    "--use_e",
];
/// Every version has these, so the shortened help of a wrapper does not take them away.
const SHORT_FLAGS: [&str; 7] = ["-m", "-n", "-k", "-i", "-j", "-v", "-r"];

pub(super) struct Help {
    flags: HashSet<String>,
    /// Versions of 2024 take `s` and `v` for a scale, and later ones 1 and 2.
    spells_scales_in_letters: bool,
    /// Those versions also call MI300's 8-bit types plain `f8_r` and `bf8_r`.
    lacks_fnuz_names: bool,
}

impl Help {
    /// `None` if this is not the bench's help.
    pub fn parse(text: &str) -> Option<Self> {
        let words = text.split(|c: char| c.is_whitespace() || "|,[]".contains(c));
        let help = Self {
            flags: words
                .filter(|word| is_flag(word))
                .map(str::to_owned)
                .collect(),
            spells_scales_in_letters: text.contains("s = scalar"),
            lacks_fnuz_names: text.contains("f8_r") && !text.contains("fnuz"),
        };
        help.lists("--transA").then_some(help)
    }

    pub fn lists(&self, flag: &str) -> bool {
        SHORT_FLAGS.contains(&flag) || self.flags.contains(flag)
    }

    /// The same request in this version's words, or why it cannot be made.
    pub fn fit(&self, arguments: Arguments) -> Result<Arguments, Failure> {
        let mut fitted = Vec::new();
        for argument in arguments.0 {
            if self.lists(&argument.flag) {
                fitted.extend(self.respell(argument)?);
            } else if OF_THE_PROBLEM.contains(&argument.flag.as_str()) && !is_off(argument.value())
            {
                return Err(unsupported(format!(
                    "this {PROGRAM} has no {}",
                    argument.flag
                )));
            }
        }
        Ok(Arguments(fitted))
    }

    /// `None` if this version says the same by leaving the option out.
    fn respell(&self, mut argument: Argument) -> Result<Option<Argument>, Failure> {
        if self.lacks_fnuz_names {
            for value in &mut argument.values {
                *value = value.replace("f8_fnuz_r", "f8_r");
            }
        }
        if argument.flag == "--scaleA" || argument.flag == "--scaleB" {
            let mode = match (argument.value(), self.spells_scales_in_letters) {
                ("0", true) => return Ok(None),
                ("1" | "s" | "", true) => "s",
                ("2" | "v", true) => "v",
                (_, true) => {
                    return Err(unsupported(format!("this {PROGRAM} has no block scales")));
                }
                ("s", false) => "1",
                ("v", false) => "2",
                (_, false) => return Ok(Some(argument)),
            };
            argument.values = vec![mode.into()];
        }
        Ok(Some(argument))
    }
}

fn is_off(value: &str) -> bool {
    value.parse() == Ok(0.0) || ["none", "false"].contains(&value)
}

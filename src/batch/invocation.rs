//! The user's own command line, changed so that it continues a run.

use crate::files;
use std::path::Path;

pub struct Invocation {
    /// The subcommand and its flags.
    pub flags: Vec<String>,
    /// `--` and the words after it, which are another program's.
    pub command: Vec<String>,
}

impl Invocation {
    /// This process's arguments, with `--output_dir DIR --resume` in place of any that it was given.
    pub fn resuming(dir: &Path) -> Self {
        let mut flags: Vec<_> = std::env::args_os().skip(1).map(files::word).collect();
        let command = flags.split_off(
            flags
                .iter()
                .position(|word| word == "--")
                .unwrap_or(flags.len()),
        );
        flags.retain(|word| word != "--resume");
        let mut invocation = Self { flags, command }
            .without("--output_dir")
            .without("--output-dir");
        // Joined to its flag, a name that starts with a dash is still a value.
        invocation.flags.extend([
            format!("--output_dir={}", files::word(dir)),
            "--resume".into(),
        ]);
        invocation
    }

    /// Leaves out a flag and its value.
    pub(super) fn without(mut self, flag: &str) -> Self {
        let mut is_value = false;
        self.flags.retain(|word| {
            let follows_flag = std::mem::replace(&mut is_value, word == flag);
            !follows_flag && word.split('=').next() != Some(flag)
        });
        self
    }
}

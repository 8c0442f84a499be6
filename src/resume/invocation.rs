//! The user's own command line, changed so that it continues a run.

use model::secrets;
use std::path::Path;
use system::files;

pub struct Invocation {
    /// As the user typed it.
    pub program: String,
    /// The subcommand and its flags.
    pub flags: Vec<String>,
    /// `--` and the words after it, which are another program's.
    pub command: Vec<String>,
}

impl Invocation {
    /// This process's arguments, with `--output_dir DIR --resume` in place of any that it was given.
    pub fn resuming(dir: &Path) -> Self {
        let mut flags = secrets::arguments();
        let program = flags.remove(0);
        let dashes = flags.iter().position(|word| word == "--");
        let command = flags.split_off(dashes.unwrap_or(flags.len()));
        flags.retain(|word| word != "--resume");
        let given = Self {
            program,
            flags,
            command,
        };
        let mut invocation = given.without("--output_dir").without("--output-dir");
        // Joined to its flag, a name that starts with a dash is still a value.
        let output_dir = format!("--output_dir={}", files::word(dir));
        invocation.flags.extend([output_dir, "--resume".into()]);
        invocation
    }

    /// Leaves out a flag and its value.
    pub fn without(mut self, flag: &str) -> Self {
        let mut is_value = false;
        self.flags.retain(|word| {
            let follows_flag = std::mem::replace(&mut is_value, word == flag);
            !follows_flag && word.split('=').next() != Some(flag)
        });
        self
    }

    /// As a line of shell, which takes any secret from the environment.
    pub fn line(self) -> String {
        secrets::shell_line([vec![self.program], self.flags, self.command].concat())
    }
}

//! `init`, which writes a kernel to start from.

use super::exit::Exit;
use super::output;
use crate::kernel_file::Template;
use model::error::{Error, Result};
use std::path::Path;
use system::files;

/// Write a working kernel and a suite for it into the current directory
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gemmprof init triton\n  gemmprof profile --suite suite.yaml")]
pub struct Init {
    /// The kind of kernel
    #[arg(ignore_case = true)]
    template: Template,
}

impl Init {
    pub fn run(&self) -> Result<Exit> {
        let new_files = self.template.files();
        let names: Vec<_> = new_files.iter().map(|file| file.name).collect();
        let mut paths = names.iter().map(Path::new);
        if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
            let message =
                "exists, so nothing was written; move it away, or start in another directory";
            return Err(Error::in_file(taken, message));
        }
        for file in &new_files {
            files::write_new(Path::new(file.name), &file.text, 0o666)?;
        }
        let mut said = format!("Wrote {}.\n", names.join(" and "));
        if let Some(command) = self.template.first_command() {
            said += &format!("To check and time it:\n  {command}\n");
        }
        output::print(said).map(|()| Exit::Success)
    }
}

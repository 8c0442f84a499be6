//! What is generated from the code for other tools: shell completions, the manual page and the suite schema.

use super::exit::Exit;
use super::output;
use clap_mangen::Man;
use formats::suite;
use model::error::Result;

/// Print shell completions
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gemmprof completions bash > ~/.local/share/bash-completion/completions/gemmprof"
)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(&self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::command(), "gemmprof", &mut script);
        output::print(script).map(|()| Exit::Success)
    }
}

/// One page, with a section for each command.
pub fn manual() -> Result<Exit> {
    let mut command = super::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let top = Man::new(command.clone());
    let written = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_extra_section,
    ]
    .iter()
    .try_for_each(|part| part(&top, &mut page));
    written.expect("memory takes any write");
    for subcommand in command.get_subcommands().filter(|own| !own.is_hide_set()) {
        let (own, mut text) = (Man::new(subcommand.clone()), Vec::new());
        let parts = [
            Man::render_description_section,
            Man::render_synopsis_section,
            Man::render_options_section,
            Man::render_extra_section,
        ];
        parts
            .iter()
            .try_for_each(|part| part(&own, &mut text))
            .expect("memory takes any write");
        let demoted = String::from_utf8_lossy(&text)
            .replace(".SH DESCRIPTION\n", "")
            .replace(".SH EXTRA\n", ".PP\n")
            .replace(".SH ", ".SS ");
        page.extend(
            format!(
                ".SH \"GEMMPROF {}\"\n{demoted}",
                subcommand.get_name().to_uppercase()
            )
            .bytes(),
        );
    }
    output::print(page).map(|()| Exit::Success)
}

pub fn schema() -> Result<Exit> {
    output::print(report::json(&suite::schema())).map(|()| Exit::Success)
}

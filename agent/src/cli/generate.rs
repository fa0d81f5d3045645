//! `millrace generate`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use crate::config::schema;

#[derive(clap::Subcommand)]
pub enum What {
    /// The JSON Schema of a config
    ConfigSchema,
    /// The JSON Schema of a profile
    ProfileSchema,
    /// Completions for bash
    Bash,
    /// Completions for zsh
    Zsh,
    /// Completions for fish
    Fish,
    /// A manual page for each command
    Man {
        /// The folder to write them to
        #[arg(long)]
        into: PathBuf,
    },
}

pub fn run(what: &What) -> anyhow::Result<()> {
    let mut command = super::Command::command().bin_name("millrace");
    command.build();
    let completions = |shell: Shell| shell.try_generate(&command, &mut stdout());
    match what {
        What::ConfigSchema => writeln!(stdout(), "{:#}", schema::of_config().as_value())?,
        What::ProfileSchema => writeln!(stdout(), "{:#}", schema::of_profile().as_value())?,
        What::Bash => completions(Shell::Bash)?,
        What::Zsh => completions(Shell::Zsh)?,
        What::Fish => completions(Shell::Fish)?,
        What::Man { into } => {
            let failure = format!("cannot write into {}", into.display());
            clap_mangen::generate_to(super::Command::command(), into).context(failure)?;
        }
    }
    Ok(())
}

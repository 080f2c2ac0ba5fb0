//! Shell completions and man pages, made from the flags.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

pub fn completions(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "wexec", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn man_pages(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(|error| anyhow!("cannot write man pages in {}: {error}", folder.display()))
}

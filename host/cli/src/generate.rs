//! Shell completions and man pages, made from the flags.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::exit::Exit;
use crate::flags::Cli;

pub fn completions(shell: Shell) -> Result<Exit> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "wexec", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}

pub fn man_pages(folder: &Path) -> Result<Exit> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(|error| anyhow!("cannot write man pages in {}: {error}", folder.display()))?;
    Ok(Exit::Success)
}

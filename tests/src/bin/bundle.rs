//! `bundle FOLDER`: compiles the built-in modules that a release carries ready. See `cargo xtask dist`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use wexec_client::{Client, Module};

/// The collections to leave out. Few playbooks use them, and they would double the bundles.
const LEFT_OUT: [&str; 3] = ["vmware.vmware_rest", "kubernetes.core", "stolostron.core"];

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).context("name a folder")?);
    let client = Client::default();
    let names = Module::built_in_names()?.into_iter();
    let mut modules = (names.map(|name| client.module(name))).collect::<Result<Vec<_>, _>>()?;
    modules.retain(|module| !LEFT_OUT.iter().any(|collection| module.is_in(collection)));
    for architecture in ["x86_64", "aarch64"] {
        let bundle = client.bundle(&modules, architecture)?;
        eprintln!("the modules for {architecture} are {} bytes", bundle.len());
        std::fs::write(folder.join(format!("{architecture}.bundle")), bundle)?;
    }
    Ok(())
}

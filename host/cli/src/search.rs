//! Finding modules for the commands that run none.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use wexec_client::{Client, Options};
use wexec_play::Library;
use wexec_vars::Config;

use crate::display;
use crate::trust::Operator;

#[derive(Args, Default)]
pub struct ModulePath {
    /// Look for modules in these folders, parted by colons; may be repeated
    #[arg(short = 'M', long, value_name = "FOLDERS")]
    module_path: Vec<String>,
}

impl ModulePath {
    /// As in Ansible, the last flag comes first.
    pub fn folders(&self) -> Vec<PathBuf> {
        let folders = self.module_path.iter().rev().flat_map(|it| it.split(':'));
        let expand = |folder: &str| match (folder.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.into(),
        };
        folders.filter(|it| !it.is_empty()).map(expand).collect()
    }
}

#[derive(Args)]
pub struct SearchFlags {
    #[command(flatten)]
    module_path: ModulePath,
    /// Look for modules in this folder's library/
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
}

impl SearchFlags {
    pub fn library(&self) -> Result<Library> {
        let config = Config::load()?;
        config.warnings.iter().for_each(|it| display::warning(it));
        let (beside, folders) = (self.playbook_dir.as_deref(), self.module_path.folders());
        Ok(Library::new(beside, &folders, &config))
    }
}

/// One that keeps to the wexec.lock of the working folder.
pub fn client() -> Client {
    Client::new(Options {
        approver: Some(Arc::new(Operator(None))),
        ..Options::default()
    })
}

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
    /// Look for modules in this folder's library/; may be repeated
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Vec<PathBuf>,
}

impl SearchFlags {
    pub fn folders(&self) -> Vec<PathBuf> {
        let beside = self.playbook_dir.iter().map(|dir| dir.join("library"));
        beside.chain(self.module_path.folders()).collect()
    }

    pub fn library(&self) -> Result<Library> {
        let config = Config::load_without_run()?;
        config.warnings.iter().for_each(|it| display::warning(it));
        let mut beside = self.playbook_dir.iter().map(PathBuf::as_path);
        let mut library = Library::new(beside.next(), &self.module_path.folders(), &config);
        beside.for_each(|folder| library.add_playbook_folder(folder));
        Ok(library)
    }

    /// Adds the working folder to `library`, unless a flag names a folder.
    pub fn widen(&self, mut library: Library, name: &str) -> Library {
        if self.playbook_dir.is_empty() && self.module_path.module_path.is_empty() {
            library.add_working_folder(name);
        }
        library
    }
}

/// One that keeps to the wexec.lock of the working folder.
pub fn client() -> Client {
    Client::new(Options {
        approver: Some(Arc::new(Operator(None))),
        ..Options::default()
    })
}

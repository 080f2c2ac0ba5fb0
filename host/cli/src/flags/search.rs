//! The flags that say where to look for modules, and the client of the commands that run none.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use wexec_client::{Client, Options, manifest::expand_home};
use wexec_play::Library;
use wexec_vars::Config;

use crate::display;
use crate::prompt::approval::TerminalApprover;

#[derive(Args, Default)]
pub struct ModulePath {
    /// Look for modules in these folders, parted by colons; may be repeated
    #[arg(short = 'M', long, value_name = "FOLDERS")]
    module_path: Vec<String>,
}

impl ModulePath {
    /// Returns the folders of `-M`. As in Ansible, those of the last flag come first.
    pub fn folders(&self) -> Vec<PathBuf> {
        let folders = self.module_path.iter().rev().flat_map(|it| it.split(':'));
        Vec::from_iter(folders.filter(|it| !it.is_empty()).map(expand_home))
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
        display::warnings(&config.warnings);
        let mut beside = self.playbook_dir.iter().map(PathBuf::as_path);
        let mut library = Library::new(beside.next(), &self.module_path.folders(), &config);
        beside.for_each(|folder| library.add_playbook_folder(folder));
        Ok(library)
    }

    /// Adds the working folder to `library`, unless a flag names a folder.
    pub fn with_working_folder(&self, mut library: Library, name: &str) -> Library {
        if self.playbook_dir.is_empty() && self.module_path.module_path.is_empty() {
            library.add_working_folder(name);
        }
        library
    }
}

/// Returns a client that follows the wexec.lock of the working folder, and asks no questions.
pub fn client() -> Client {
    Client::new(Options {
        approver: Some(Arc::new(TerminalApprover(None))),
        ..Options::default()
    })
}

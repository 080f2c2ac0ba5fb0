//! What playbooks need approved, for `wexec trust --playbook`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::Args;
use wexec_inventory::Inventory;
use wexec_play::{Engine, Event, Need, Observer, Settings};
use wexec_vars::Config;

use crate::check::{at, counted};
use crate::display;
use crate::exit::{Exit, Masked};
use crate::search::SearchFlags;
use crate::vault::VaultFlags;

#[derive(Args)]
pub struct PlaybookFlags {
    /// Approve every module that this playbook's tasks call; may be repeated
    #[arg(long, value_name = "FILE")]
    pub playbook: Vec<PathBuf>,
    /// Set variables that the names of its imports and includes use; may be repeated
    #[arg(short, long, value_name = "VARS", requires = "playbook")]
    extra_vars: Vec<String>,
    #[command(flatten)]
    vault: VaultFlags,
}

struct Warnings;

impl Observer for Warnings {
    fn observe(&self, event: Event) {
        if let Event::Warning(message) = event {
            display::warning(&message);
        }
    }
}

impl PlaybookFlags {
    /// Reads no inventory, starts no lookup's program, and warns of what it cannot follow.
    pub fn needs(&self, search: &SearchFlags) -> Result<Vec<Need>> {
        let Some((first, others)) = self.playbook.split_first() else {
            return Ok(Vec::new());
        };
        let config = Config::load()?;
        let loader = Arc::new(self.vault.loader(&config)?);
        let settings = Settings {
            folder: Some(std::path::absolute(first)?.with_file_name("")),
            module_path: crate::play::module_path(others, search.folders()),
            extra_vars: crate::settings::extra_vars(&self.extra_vars, &loader)?,
            config,
            ..Settings::default()
        };
        let (client, inventory) = (crate::search::client(), Inventory::load(&[], &loader)?);
        let engine = Engine::new(client, inventory, loader, settings, Arc::new(Warnings));
        engine.forbid_programs();
        let playbooks = self.playbook.iter().map(|path| engine.load(path));
        let playbooks = playbooks.collect::<Result<Vec<_>, _>>().map_err(|error| {
            let message = engine.mask(&error.to_string());
            anyhow!(Masked(message, Exit::for_error(&error.into())))
        })?;
        let assessment = engine.assess(&playbooks);
        if !assessment.unfollowed.is_empty() {
            let places = Vec::from_iter(assessment.unfollowed.iter().map(at)).join("\n  ");
            engine.warn(format!(
                "only a run can tell what these name, so it may ask for more approvals\n  {places}"
            ));
        }
        if !assessment.findings.is_empty() {
            let problems = counted(assessment.findings.len(), "problem");
            engine.warn(format!(
                "approval does not mend {problems}; see `wexec play --syntax-check`"
            ));
        }
        Ok(assessment.needs)
    }
}

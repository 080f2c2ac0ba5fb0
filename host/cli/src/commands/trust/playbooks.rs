//! What playbooks need approved, for `wexec trust --playbook`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wexec_play::{Approvable, Checker, Settings};
use wexec_vars::Config;

use crate::display::{self, at, counted};
use crate::exit::masked;
use crate::flags::search::{self, SearchFlags};
use crate::flags::{inventory_sources, settings::extra_vars, vault::VaultFlags};

#[derive(Args)]
pub struct PlaybookFlags {
    /// Approve every module and plugin that this playbook needs; may be repeated
    #[arg(long, value_name = "FILE")]
    pub playbook: Vec<PathBuf>,
    /// Also approve the plugins that this inventory needs [default: the configured one]
    #[arg(short, long, requires = "playbook")]
    inventory: Vec<String>,
    /// Set variables that the names of its imports and includes use; may be repeated
    #[arg(short, long, value_name = "VARS", requires = "playbook")]
    extra_vars: Vec<String>,
    #[command(flatten)]
    vault: VaultFlags,
}

impl PlaybookFlags {
    /// Returns the modules and plugins that the playbooks need, and warns of includes that it cannot
    /// follow. It runs no plugin, no inventory script and no lookup's program.
    pub fn needs(&self, search: &SearchFlags) -> Result<Vec<Approvable>> {
        let Some((first, others)) = self.playbook.split_first() else {
            return Ok(Vec::new());
        };
        let config = Config::load()?;
        let loader = self.vault.loader(&config)?;
        let settings = Settings {
            folder: Some(std::path::absolute(first)?.with_file_name("")),
            module_path: crate::commands::play::module_path(others, search.folders()),
            extra_vars: extra_vars(&self.extra_vars, &loader, &config)?,
            inventory_sources: inventory_sources(&self.inventory, &config),
            config,
            ..Settings::default()
        };
        let warn = |message: String| display::warning(&message);
        let checker = Checker::new(search::client(), loader, settings, warn)?;
        checker.forbid_programs();
        let playbooks = self.playbook.iter().map(|path| checker.load(path));
        let playbooks = playbooks.collect::<Result<Vec<_>, _>>();
        let playbooks = playbooks.map_err(|error| masked(error.into(), &checker))?;
        let assessment = checker.assess(&playbooks);
        if !assessment.unfollowed.is_empty() {
            let places = Vec::from_iter(assessment.unfollowed.iter().map(at)).join("\n  ");
            checker.warn(format!(
                "only a run can tell what these name, so it may ask for more approvals\n  {places}"
            ));
        }
        if !assessment.findings.is_empty() {
            let problems = counted(assessment.findings.len(), "problem");
            checker.warn(format!(
                "approval does not mend {problems}; see `wexec play --syntax-check`"
            ));
        }
        let mut needs = Vec::from_iter(assessment.needs.into_iter().map(|need| need.code));
        for folder in checker.plugin_folders() {
            needs.push(Approvable::Python(checker.plugin_code(&folder)?));
        }
        Ok(needs)
    }
}

//! Running `systemctl`. The verb comes first, since the grants name it.

use wexec_sdk::process::{Command, Output};
use wexec_sdk::{Result, bail, system, task};

use crate::{Scope, UnitArgs};

pub struct Systemctl {
    options: Vec<&'static str>,
    /// The folder in which the user's manager listens, which sudo and su do not pass on.
    runtime_folder: Option<String>,
}

impl Systemctl {
    pub fn new(args: &UnitArgs) -> Result<Systemctl> {
        let options = [
            (args.scope == Scope::User, "--user"),
            (args.scope == Scope::Global, "--global"),
            (args.force, "--force"),
            (args.no_block, "--no-block"),
        ];
        let is_unset = args.scope == Scope::User && system::var("XDG_RUNTIME_DIR")?.is_none();
        Ok(Systemctl {
            options: (options.iter())
                .filter_map(|(is_given, option)| is_given.then_some(*option))
                .collect(),
            runtime_folder: is_unset
                .then(|| format!("/run/user/{}", system::whoami().effective_user)),
        })
    }

    fn output(&self, verb: &str, unit: Option<&str>) -> Result<Output> {
        let mut command = Command::new("systemctl");
        command.arg(verb).args(&self.options).arg("--").args(unit);
        if let Some(folder) = &self.runtime_folder {
            command.env("XDG_RUNTIME_DIR", folder);
        }
        command.output()
    }

    pub fn ask(&self, verb: &str, unit: &str) -> Result<Output> {
        self.output(verb, Some(unit))
    }

    /// Returns what systemctl reported. In check mode it does not run.
    pub fn change(&self, verb: &str, unit: Option<&str>) -> Result<Option<String>> {
        if task::check_mode() {
            return Ok(None);
        }
        let output = self.output(verb, unit)?;
        let said = output.stderr_text().trim().to_owned();
        match unit {
            _ if output.success() => Ok(Some(said)),
            Some(unit) => bail!("Unable to {verb} service {unit}: {said}"),
            None => bail!("failure {} during {verb}: {said}", output.status),
        }
    }
}

//! Which of the names dnf has to be asked about.

use std::cmp::Ordering;

use wexec_sdk::http::Request;
use wexec_sdk::{Result, bail, files};

use crate::args::{Args, State};
use crate::package::{self, Package};
use crate::program::Dnf;

#[derive(Default)]
pub struct Plan {
    pub install: Vec<String>,
    pub upgrade: Vec<String>,
    /// Apart, since dnf upgrades nothing when none of them is installed.
    pub upgrade_groups: Vec<String>,
    pub remove: Vec<String>,
    /// Modules whose stream must no longer be enabled.
    pub reset: Vec<String>,
    /// The lines of `results` about rpm files.
    pub file_notes: Vec<String>,
    /// The lines of `results` about names that are left as they are.
    pub notes: Vec<String>,
}

pub struct Planner<'a> {
    pub args: &'a Args,
    pub installed: &'a [Package],
}

impl Planner<'_> {
    pub fn plan(&self, dnf: &mut Dnf, state: State, names: &[&str]) -> Result<Plan> {
        let mut plan = Plan::default();
        for (index, name) in names.iter().copied().enumerate() {
            let is_file = name.contains("://") || name.ends_with(".rpm");
            if state.is_absent() {
                if is_file {
                    bail!("{name} is a file; to remove a package, give its name");
                }
                if name.starts_with('@') || self.has(name)? || self.is_only_provided(dnf, name)? {
                    plan.remove.push(name.to_owned());
                } else {
                    plan.notes.push(format!("No match for argument: {name}"));
                }
                continue;
            }
            let is_group = name.starts_with('@');
            let is_latest = state == State::Latest || self.args.update_only && !is_group;
            let (given, spec) = if is_file {
                self.open(name, index)?
            } else {
                (name.to_owned(), name.to_owned())
            };
            // A URL may hold a login, so the note has the downloaded file.
            plan.file_notes
                .extend(is_file.then(|| format!("Installed {given}")));
            let may_add = !(is_latest && self.args.update_only);
            if is_group {
                plan.install.extend(may_add.then(|| given.clone()));
                plan.upgrade_groups.extend(is_latest.then_some(given));
            } else if !is_file && name.contains(package::GLOB_SIGNS) {
                // Only the repositories know all that a glob stands for.
                let is_everything = is_latest && name == "*";
                plan.install
                    .extend((may_add && !is_everything).then(|| given.clone()));
                plan.upgrade
                    .extend((is_latest && self.has(name)?).then_some(given));
            } else if self.has(&spec)? || self.is_only_provided(dnf, &spec)? {
                plan.upgrade
                    .extend((is_latest && !is_file).then_some(given));
            } else if !may_add {
                plan.notes.extend((!is_file).then(|| {
                    format!("Packages providing {name} not installed due to update_only specified")
                }));
            } else if self.args.allow_downgrade || !self.has_newer(&spec) {
                plan.install.push(given);
            }
        }
        Ok(plan)
    }

    fn has(&self, spec: &str) -> Result<bool> {
        if !spec.starts_with('/') {
            return Ok(self.installed.iter().any(|package| package.matches(spec)));
        }
        let mut rpm = package::query(&self.args.installroot);
        Ok(rpm.args(["--whatprovides", spec]).output()?.success())
    }

    fn has_newer(&self, spec: &str) -> bool {
        let mut all = self.installed.iter();
        all.any(|package| package.stands_to(spec) == Some(Ordering::Greater))
    }

    /// A package that has the very name comes before one that provides it.
    fn is_only_provided(&self, dnf: &mut Dnf, spec: &str) -> Result<bool> {
        let is_provided = self.installed.iter().any(|package| package.provides(spec));
        let may_be_name = package::comparison(spec).is_none();
        Ok(is_provided && (!may_be_name || dnf.ask(&["repoquery", spec])?.trim().is_empty()))
    }

    /// Returns the path of an rpm file on the target, and the full name of its package.
    fn open(&self, name: &str, index: usize) -> Result<(String, String)> {
        let mut path = name.strip_prefix("file://").unwrap_or(name).to_owned();
        if path.contains("://") {
            path = format!("{}/{index}.rpm", files::scratch()?.display());
            let response = Request::get(name)
                .verify(self.args.validate_certs)
                .download(&path)?;
            if response.status != 200 {
                bail!(
                    "cannot download {name}: the server answered {}",
                    response.status
                );
            }
        }
        if path.starts_with('-') {
            path.insert_str(0, "./");
        }
        let mut rpm = package::query("/".as_ref());
        // rpm expands macros in a file's name, and a macro can run a command.
        let plain = path.replace('%', "%%");
        let output = rpm.args(["--nomanifest", "--package", &plain]).output()?;
        match package::parse(&output.stdout_text()).first() {
            Some(package) => Ok((path, package.to_string())),
            None => bail!(
                "cannot read {name} as an rpm file: {}",
                output.stderr_text().trim()
            ),
        }
    }
}

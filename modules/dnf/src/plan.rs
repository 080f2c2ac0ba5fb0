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
    /// What `results` says before the packages.
    pub notes: Vec<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        let all = [
            &self.install,
            &self.upgrade,
            &self.upgrade_groups,
            &self.remove,
        ];
        all.iter().all(|specs| specs.is_empty())
    }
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
            if matches!(state, State::Absent | State::Removed) {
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
            let (given, spec) = match is_file {
                true => self.open(name, index)?,
                false => (name.to_owned(), name.to_owned()),
            };
            // A URL may hold a login, so the note has the downloaded file.
            plan.notes
                .extend(is_file.then(|| format!("Installed {given}")));
            let stands = |order| {
                self.installed
                    .iter()
                    .any(|it| it.stands_to(&spec) == Some(order))
            };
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
            } else if stands(Ordering::Greater) {
                plan.install
                    .extend(self.args.allow_downgrade.then_some(given));
            } else if may_add || stands(Ordering::Less) {
                plan.install.push(given);
            } else {
                plan.notes.push(format!(
                    "Packages providing {name} not installed due to update_only specified"
                ));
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

    /// A package that has the very name comes before one that provides it.
    fn is_only_provided(&self, dnf: &mut Dnf, spec: &str) -> Result<bool> {
        let is_provided = self.installed.iter().any(|package| package.provides(spec));
        let may_be_name = package::comparison(spec).is_none();
        Ok(is_provided && (!may_be_name || dnf.ask(&["repoquery", spec])?.trim().is_empty()))
    }

    /// Where an rpm file is on the target, and the full name of its package.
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
        let mut rpm = package::query("/".as_ref());
        let output = rpm.args(["--nomanifest", "--package", &path]).output()?;
        match package::parse(&output.stdout_text()).first() {
            Some(package) => Ok((path, package.to_string())),
            None => bail!(
                "cannot read {name} as an rpm file: {}",
                output.stderr_text().trim()
            ),
        }
    }
}

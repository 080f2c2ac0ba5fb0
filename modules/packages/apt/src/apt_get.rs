//! Running apt-get, or in check mode its simulation.

use apt_system::status::{Package, Status};
use apt_system::{PLAIN_OUTPUT, command, failure, text_of, when_unlocked};
use wexec_sdk::process::{Command, Output};
use wexec_sdk::{Outcome, Result, json, task};

use crate::{Args, service_policy};

impl Args {
    /// The options that decide what a name stands for.
    pub(crate) fn selection_options(&self) -> Vec<String> {
        // Otherwise an unknown name with a dot or a plus is a regular expression.
        let mut options = vec!["-oAPT::Cmd::Pattern-Only=true".to_owned()];
        let release = self
            .default_release
            .iter()
            .filter(|release| !release.is_empty());
        options.extend(release.map(|release| format!("-oAPT::Default-Release={release}")));
        options
    }

    pub(crate) fn options_for_dpkg(&self) -> impl Iterator<Item = String> {
        let options = self.dpkg_options.split(',').map(str::trim);
        let options = options.filter(|option| !option.is_empty());
        options.map(|option| format!("-oDpkg::Options::=--{option}"))
    }

    pub(crate) fn command(&self, verb: &[&str], packages: &[String], simulates: bool) -> Command {
        let mut apt_get = command("apt-get");
        apt_get
            .args(simulates.then_some("-s"))
            .args(verb)
            .arg("-y")
            .args(PLAIN_OUTPUT);
        if verb == ["autoclean"] {
            return apt_get;
        }
        let removes = matches!(verb, ["remove" | "autoremove"]);
        // A package file is installed as by dpkg, which knows of no other package.
        let is_file = self
            .deb
            .as_ref()
            .is_some_and(|deb| !deb.as_os_str().is_empty());
        let switches = [
            (self.purge && removes, "--purge"),
            (
                self.autoremove && verb != ["build-dep"] && !is_file,
                "--auto-remove",
            ),
            (self.only_upgrade && !removes && !is_file, "--only-upgrade"),
            (self.fail_on_autoremove && !removes, "--no-remove"),
            (self.allow_unauthenticated, "--allow-unauthenticated"),
            (self.allow_downgrade, "--allow-downgrades"),
            (
                self.allow_change_held_packages,
                "--allow-change-held-packages",
            ),
            (self.force, "--force-yes"),
        ];
        apt_get
            .args(
                switches
                    .iter()
                    .filter(|(is_on, _)| *is_on)
                    .map(|(_, switch)| switch),
            )
            .args(self.options_for_dpkg())
            .args(
                self.install_recommends
                    .map(|on| format!("-oAPT::Install-Recommends={on}")),
            )
            .args(self.selection_options())
            .arg("--")
            .args(packages);
        apt_get
    }

    pub(crate) fn apt_get(&self, verb: &[&str], packages: &[String]) -> Result<Outcome> {
        let what = format!("apt-get {} {}", verb.join(" "), packages.join(" "));
        self.transact(what.trim(), |simulates| {
            self.command(verb, packages, simulates)
        })
    }

    /// Runs the command that `make` gives, which is told whether it must only simulate.
    pub(crate) fn transact(&self, what: &str, make: impl Fn(bool) -> Command) -> Result<Outcome> {
        let run = |simulates| self.finish(what, &make(simulates));
        // The service policy is not swapped for nothing.
        if task::check_mode() || self.policy_rc_d.is_some() {
            let predicted = report(&run(true)?);
            if task::check_mode() || !predicted.is_changed() {
                return Ok(predicted);
            }
        }
        let output = service_policy::during(self.policy_rc_d, || run(false))?;
        Ok(report(&output))
    }

    pub(crate) fn finish(&self, what: &str, command: &Command) -> Result<Output> {
        let output = when_unlocked(command, self.lock_patience())?;
        if !output.success() {
            return Err(failure(what, &output));
        }
        Ok(output)
    }

    /// A package that came as a dependency, and is now asked for, must outlast `autoremove`.
    pub(crate) fn mark_manual(&self, names: &[String], status: &Status) -> Result<()> {
        if names.is_empty() || task::check_mode() {
            return Ok(());
        }
        let states = text_of("/var/lib/apt/extended_states")?;
        let automatic: Vec<_> = (Package::all_in(&states).iter())
            .filter(|package| package.is_automatic)
            .map(|package| status.name_of(package))
            .filter(|name| names.contains(name) && status.installed(name).is_some())
            .collect();
        if !automatic.is_empty() {
            let mut mark = command("apt-mark");
            self.finish(
                "apt-mark manual",
                mark.args(["manual", "--"]).args(automatic),
            )?;
        }
        Ok(())
    }
}

fn report(output: &Output) -> Outcome {
    let said = output.stdout_text();
    let outcome = Outcome::new(said.lines().any(tells_of_change))
        .with("stdout", &*said)
        .with("stderr", output.stderr_text());
    if !task::diff_mode() || !outcome.is_changed() {
        return outcome;
    }
    let mut plan = Vec::new();
    for line in said
        .lines()
        .skip_while(|line| !line.starts_with("The following"))
    {
        plan.push(line);
        if is_summary(line) {
            break;
        }
    }
    outcome.with("diff", json!({"prepared": plan.join("\n")}))
}

/// Recognises a line such as `1 upgraded, 0 newly installed, 0 to remove and 3 not upgraded.`
fn is_summary(line: &str) -> bool {
    line.contains(" upgraded, ") && line.ends_with(" not upgraded.")
}

fn tells_of_change(line: &str) -> bool {
    line.starts_with("Del ")
        || line.ends_with(" not fully installed or removed.")
        || is_summary(line) && line.split(", ").any(|count| !count.starts_with("0 "))
}

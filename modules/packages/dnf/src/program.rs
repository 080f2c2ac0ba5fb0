//! Running dnf, and keeping what it prints.

use std::time::{Duration, Instant};

use wexec_sdk::process::{Command, Output};
use wexec_sdk::{Error, Outcome, Result, task};

use crate::args::Args;
use crate::table;

const LOCKED: i32 = 200;

pub struct Dnf<'a> {
    args: &'a Args,
    options: Vec<String>,
    pub stdout: String,
    stderr: String,
}

impl Dnf<'_> {
    pub fn new(args: &Args) -> Dnf<'_> {
        Dnf {
            args,
            options: args.options(),
            stdout: String::new(),
            stderr: String::new(),
        }
    }

    /// Resolves a transaction and, unless in check mode, carries it out. Returns what dnf printed.
    pub fn transact(&mut self, verb: &str, specs: &[&str]) -> Result<String> {
        let args = self.args;
        let brings = matches!(verb, "install" | "upgrade");
        let folder = match &args.download_dir {
            Some(folder) if brings && args.download_only => {
                Some(format!("--destdir={}", folder.display()))
            }
            _ => None,
        };
        let flags = [
            ("--allowerasing", brings && args.allowerasing),
            ("--downloadonly", brings && args.download_only),
            ("--bugfix", verb == "upgrade" && args.bugfix),
            ("--security", verb == "upgrade" && args.security),
        ];
        // dnf.conf may hide the table that tells what changes.
        let mut words = vec![verb, "--setopt=debuglevel=2"];
        words.extend(
            flags
                .iter()
                .filter(|(_, is_on)| *is_on)
                .map(|(flag, _)| flag),
        );
        words.extend(folder.as_deref());
        words.extend(specs);
        let answer = if task::check_mode() {
            "--assumeno"
        } else {
            "--assumeyes"
        };
        let output = self.start(answer, &words)?;
        let printed = output.stdout_text().into_owned();
        self.stdout += &printed;
        let was_declined = task::check_mode()
            && table::is_in(&printed)
            && output.stderr_text().contains("Operation aborted");
        // As with `update_only`, or after check mode has not really installed the group.
        let lacks_group = output.stderr_text().contains("No group marked for upgrade");
        let lacks_source = verb == "upgrade"
            && output
                .stderr_text()
                .contains("There are no enabled repositories");
        if output.success() || was_declined || lacks_group || lacks_source {
            return Ok(printed);
        }
        Err(self.failure(&output))
    }

    /// Runs a command that changes no package, and returns its answer.
    pub fn ask(&mut self, words: &[&str]) -> Result<String> {
        // Only a real run may import a repository's key.
        let answer = if task::check_mode() {
            "--assumeno"
        } else {
            "--assumeyes"
        };
        let output = self.start(answer, &[words, &["--quiet"]].concat())?;
        if !output.success() {
            return Err(self.failure(&output));
        }
        Ok(output.stdout_text().into_owned())
    }

    pub fn report(&self, changed: bool) -> Outcome {
        let outcome = Outcome::new(changed).with("rc", 0);
        outcome
            .with("stdout", self.stdout.trim_end())
            .with("stderr", self.stderr.trim_end())
    }

    fn start(&mut self, answer: &str, words: &[&str]) -> Result<Output> {
        let (start, patience) = (Instant::now(), self.args.lock_timeout.unwrap_or(0));
        loop {
            let mut command = Command::new(self.args.program());
            command.arg(answer).args(&self.options).args(words);
            // In dnf.conf, this setting would win over `--assumeyes`.
            command.args((!task::check_mode()).then_some("--setopt=assumeno=0"));
            let output = command.locale("C.UTF-8").env("LANGUAGE", "C").output()?;
            if !output.success() && self.forget_unknown_repository(&output.stderr_text()) {
                continue;
            }
            if output.status != LOCKED || start.elapsed().as_secs() >= patience {
                self.stderr += &output.stderr_text();
                return Ok(output);
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// `enablerepo` takes patterns that may match nothing, and dnf stops at one before it does
    /// anything. Returns whether that is what it said.
    fn forget_unknown_repository(&mut self, said: &str) -> bool {
        let count = self.options.len();
        self.options.retain(|option| {
            let pattern = option.strip_prefix("--enablerepo=");
            pattern.is_none_or(|pattern| !said.contains(&format!("Unknown repo: '{pattern}'")))
        });
        self.options.len() < count
    }

    fn failure(&self, output: &Output) -> Error {
        let said = output.stderr_text();
        let failures: Vec<_> = unknown(&[&*self.stdout, &*said].concat()).collect();
        let why = said
            .find("Error:")
            .map_or(&*said, |start| &said[start..])
            .trim();
        let outcome = self.report(false).with("rc", output.status);
        let outcome = outcome
            .with("results", Vec::<String>::new())
            .with("failures", failures);
        outcome.fail(format!("dnf failed: {why}"))
    }
}

/// A sentence for each name that dnf did not find.
pub fn unknown(printed: &str) -> impl Iterator<Item = String> {
    let names = printed
        .lines()
        .filter_map(|line| line.strip_prefix("No match for argument: "));
    names.map(|name| format!("No package {name} available."))
}

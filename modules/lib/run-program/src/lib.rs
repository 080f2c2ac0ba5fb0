//! What `command` and `shell` share: whether to run, running, and the result.

mod pattern;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wexec_sdk::files::{self, Time};
use wexec_sdk::process::Command;
use wexec_sdk::{ErrorKind, Outcome, Result, Value, task};

#[derive(wexec_sdk::Args)]
#[args(refused(warn = "there are no warnings about commands to turn off"))]
pub struct RunArgs {
    /// The folder to run in.
    chdir: Option<PathBuf>,
    /// Do not run if this path or glob pattern matches something.
    creates: Option<PathBuf>,
    /// Run only if this path or glob pattern matches something.
    removes: Option<PathBuf>,
    /// What the command reads on standard input.
    stdin: Option<String>,
    /// Add a newline to `stdin`.
    #[arg(default = true)]
    stdin_add_newline: bool,
    /// Drop line endings from the end of `stdout` and `stderr`.
    #[arg(default = true)]
    strip_empty_ends: bool,
}

impl RunArgs {
    /// Runs `command` if it is due. `shown` becomes the result's `cmd`.
    pub fn run(&self, command: &mut Command, shown: Value) -> Result<Outcome> {
        let report = |changed| {
            let outcome = Outcome::new(changed)
                .with("cmd", shown.clone())
                .with("rc", 0);
            let outcome = outcome.with("stdout", "").with("stderr", "");
            ["start", "end", "delta"]
                .into_iter()
                .fold(outcome, |outcome, key| outcome.with(key, Value::Null))
        };

        if let Some(folder) = given(&self.chdir) {
            if !files::stat(folder).is_ok_and(|found| found.is_some_and(|found| found.is_dir())) {
                let why = format!(
                    "Unable to change directory before execution: no folder {} can be reached",
                    folder.display()
                );
                return Err(report(false).with("rc", Value::Null).fail(why));
            }
            command.current_dir(folder);
        }
        if let Some((path, fact)) = self.reason_not_to_run() {
            let path = path.display();
            let verb = if task::check_mode() { "Would" } else { "Did" };
            return Ok(report(false)
                .with("stdout", format!("skipped, since {path} {fact}"))
                .msg(format!("{verb} not run command since '{path}' {fact}")));
        }
        if task::check_mode() {
            let predictable = given(&self.creates).or(given(&self.removes)).is_some();
            let outcome = report(predictable).msg("Command would have run if not in check mode");
            return Ok(if predictable {
                outcome
            } else {
                outcome.with("skipped", true)
            });
        }

        if let Some(input) = self.stdin.as_deref().filter(|input| !input.is_empty()) {
            command.stdin([input, if self.stdin_add_newline { "\n" } else { "" }].concat());
        }
        let (start, clock) = (Time::now(), Instant::now());
        let output = command.output().map_err(|error| {
            let errno = match error.kind() {
                ErrorKind::NotFound => 2,
                ErrorKind::Permission => 13,
                _ => 257,
            };
            report(false)
                .with("rc", errno)
                .fail(format!("Error executing command: {error}"))
        })?;
        let outcome = report(true)
            .with("delta", delta(clock.elapsed()))
            .with("end", local_time::format(Time::now())?)
            .with("start", local_time::format(start)?)
            .with("rc", output.status)
            .with("stdout", self.trimmed(&output.stdout_text()))
            .with("stderr", self.trimmed(&output.stderr_text()));
        if !output.success() {
            return Err(outcome.fail("non-zero return code"));
        }
        Ok(outcome.msg(""))
    }

    fn reason_not_to_run(&self) -> Option<(&Path, &'static str)> {
        let folder = given(&self.chdir).unwrap_or(Path::new(""));
        let exists = |pattern: &&Path| pattern::matches_anything(folder, pattern);
        if let Some(path) = given(&self.creates).filter(exists) {
            return Some((path, "exists"));
        }
        let removed = given(&self.removes).filter(|path| !exists(path));
        removed.map(|path| (path, "does not exist"))
    }

    fn trimmed<'a>(&self, output: &'a str) -> &'a str {
        if self.strip_empty_ends {
            return output.trim_end_matches(['\r', '\n']);
        }
        output
    }
}

fn given(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| !path.as_os_str().is_empty())
}

fn delta(time: Duration) -> String {
    let (seconds, micros) = (time.as_secs(), time.subsec_micros());
    format!(
        "{}:{:02}:{:02}.{micros:06}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}

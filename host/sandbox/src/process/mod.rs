//! The `process` capability: which programs a call may start.

mod capture;
mod child;

use std::cmp::Reverse;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use wexec_wire::Event;

use crate::bindings::process::{self, Host, Output};
use crate::bindings::types::ErrorKind;
use crate::control::Stop;
use crate::environment::is_granted;
use crate::fault::{Fault, Result};
use crate::record::without_credentials;
use crate::state::State;

pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const SBIN_PATH: &str = "/usr/local/sbin:/usr/sbin:/sbin";
/// A shorter value of a variable is in most commands by chance.
const SHORTEST_HIDDEN_VALUE: usize = 4;

/// On whose authority a program runs.
#[derive(Clone, Copy, PartialEq)]
enum Authority {
    Run,
    /// As `Run`, with no live output.
    Quiet,
    Probe,
    Validate,
}

impl Host for State {
    fn run(&mut self, command: process::Command) -> Result<Output> {
        self.run_granted(command, false)
    }

    fn run_quietly(&mut self, command: process::Command) -> Result<Output> {
        self.run_granted(command, true)
    }

    fn which(&mut self, program: String) -> Result<Option<Vec<u8>>> {
        self.host_call("look for", &program, |state| {
            let mut granted = state.grants.run.iter().chain(&state.grants.probe);
            if !granted.any(|words| words.first().is_none_or(|first| *first == program)) {
                return Err(state.deny_program(program.as_ref()));
            }
            if let Some(rehearsal) = state.environment.rehearsal() {
                return Ok(rehearsal.which(&program));
            }
            let found = state
                .locate(program.as_ref())
                .filter(|path| is_executable(path));
            Ok(found.map(|path| path.into_os_string().into_vec()))
        })
    }
}

impl State {
    fn run_granted(&mut self, command: process::Command, is_quiet: bool) -> Result<Output> {
        let argv: Vec<_> = command.argv.into_iter().map(OsString::from_vec).collect();
        let Some(program) = argv.first() else {
            return Err(Fault::new(ErrorKind::Invalid, "the command is empty"));
        };
        self.host_call("run", program.display(), |state| {
            let authority = state.authority_for(&argv, is_quiet)?;
            let is_allowed =
                |name: &str| is_granted(&state.grants.set_env, name) && !name.contains('=');
            if let Some((name, _)) = command.env.iter().find(|(name, _)| !is_allowed(name)) {
                let message = format!(
                    "denied: setting the variable {name} needs the grant set_env = [{name:?}]"
                );
                return Err(Fault::new(ErrorKind::Denied, message));
            }
            if state.check && !covers(&state.grants.probe, &argv) {
                state
                    .control
                    .record
                    .lock()
                    .program("run", &state.shown(&argv));
                return Err(Stop::Skipped(program.display().to_string()).into());
            }
            let mut process = state.command(&argv)?;
            process.envs(command.env);
            if let Some(cwd) = command.cwd.map(OsString::from_vec) {
                // Starting would report this as the program being absent.
                let context =
                    |error| Fault::from(error).while_doing(format_args!("enter {}", cwd.display()));
                let folder = match state.environment.rehearsal() {
                    Some(rehearsal) => rehearsal
                        .stage
                        .locate(cwd.as_ref(), true)
                        .map_err(context)?,
                    None => PathBuf::from(&cwd),
                };
                std::fs::metadata(folder.join(".")).map_err(context)?;
                process.current_dir(cwd);
            }
            state.start(authority, &argv, process, &command.stdin)
        })
    }

    /// Runs each of the operator's `validate` commands on a draft.
    pub fn validate(&self, draft: &Path) -> Result<()> {
        for validator in &self.validators {
            let with_draft = |word: String| {
                let fill = |text: &str| {
                    let parts: Vec<_> = text.split("%s").map(str::as_bytes).collect();
                    parts.join(draft.as_os_str().as_bytes())
                };
                OsString::from_vec(word.split("%%").map(fill).collect::<Vec<_>>().join(&b'%'))
            };
            // Split first, so that the path stays one word whatever it holds.
            let argv: Vec<_> = shlex::split(validator)
                .into_iter()
                .flatten()
                .map(with_draft)
                .collect();
            let output = self
                .command(&argv)
                .and_then(|command| self.start(Authority::Validate, &argv, command, &[]))
                .map_err(|fault| fault.while_doing(format_args!("validate with `{validator}`")))?;
            if output.status != 0 {
                let said =
                    String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
                let message = format!(
                    "failed to validate: `{validator}` exited with {}: {said}",
                    output.status
                );
                return Err(Fault::new(
                    ErrorKind::Rejected,
                    message.trim_end_matches([':', ' ', '\n']),
                ));
            }
        }
        Ok(())
    }

    fn authority_for(&self, argv: &[OsString], is_quiet: bool) -> Result<Authority> {
        let may_run = covers(&self.grants.run, argv);
        if may_run && is_quiet {
            Ok(Authority::Quiet)
        } else if covers(&self.grants.probe, argv) {
            Ok(Authority::Probe)
        } else if may_run {
            Ok(Authority::Run)
        } else {
            Err(self.deny_program(&argv[0]))
        }
    }

    fn deny_program(&self, program: &OsStr) -> Fault {
        let program = program.to_string_lossy();
        let granted = self.grants.run.iter().chain(&self.grants.probe);
        let granted: Vec<_> = granted
            .map(|words| format!("`{} ...`", words.join(" ")))
            .collect();
        let has = if granted.is_empty() {
            "no program".to_owned()
        } else {
            granted.join(", ")
        };
        let message = format!(
            "denied: running {program} needs the grant run = [{program:?}]; this call may run {has}"
        );
        Fault::new(ErrorKind::Denied, message)
    }

    fn command(&self, argv: &[OsString]) -> Result<Command> {
        let missing = || Fault::new(ErrorKind::NotFound, "No such file or directory");
        let program = argv.first().ok_or_else(missing)?;
        let mut command = Command::new(self.locate(program).ok_or_else(missing)?);
        command.arg0(program).args(&argv[1..]);
        for (name, value) in &self.environment.task {
            let value = wexec_manifest::raw_bytes::encode(value);
            command.env(name, OsString::from_vec(value.into()));
        }
        Ok(command)
    }

    /// Neither the variables nor the working folder that a module sets have a say in this, unless
    /// it may run anything.
    fn locate(&self, program: &OsStr) -> Option<PathBuf> {
        if self.environment.rehearsal().is_some() {
            return Some(program.into());
        }
        if program.as_bytes().contains(&b'/') {
            return if self.grants.run.iter().any(Vec::is_empty) {
                Some(program.into())
            } else {
                std::path::absolute(program).ok()
            };
        }
        let path = self
            .environment
            .get("PATH")
            .unwrap_or_else(|| DEFAULT_PATH.to_owned());
        let folders = path.split(':').chain(SBIN_PATH.split(':'));
        folders
            .filter_map(|folder| std::path::absolute(Path::new(folder).join(program)).ok())
            .find(|candidate| is_executable(candidate))
    }

    /// A command as effects and events show it. Secrets go first: once a part of one has been
    /// replaced, the rest would no longer be recognised.
    fn shown(&self, argv: &[OsString]) -> Vec<String> {
        let mut variables: Vec<_> = self.variables_read.iter().collect();
        variables.retain(|(_, value)| value.len() >= SHORTEST_HIDDEN_VALUE);
        variables.sort_by_key(|(_, value)| Reverse(value.len()));
        let show = |word: &OsString| {
            let word = word.to_string_lossy();
            let masked = self.control.secrets().mask(&word).into_owned();
            variables.iter().fold(masked, |word, (name, value)| {
                word.replace(*value, &format!("${name}"))
            })
        };
        argv.iter().map(show).collect()
    }

    fn start(
        &self,
        authority: Authority,
        argv: &[OsString],
        command: Command,
        stdin: &[u8],
    ) -> Result<Output> {
        let words = self.shown(argv);
        let (kind, limit) = match authority {
            Authority::Run | Authority::Quiet => ("run", None),
            Authority::Probe => (
                "probe",
                self.probe_limit.or(Some(self.control.limits.host_call)),
            ),
            Authority::Validate => ("validate", Some(self.control.limits.host_call)),
        };
        let is_run = matches!(authority, Authority::Run | Authority::Quiet);
        if let Some(rehearsal) = self.environment.rehearsal() {
            let output = rehearsal.run(argv, stdin, !is_run || self.check)?;
            self.control.record.lock().program(kind, &words);
            return Ok(output);
        }
        let child = child::spawn(command, !stdin.is_empty())?;
        self.scratch.lend_to(child.id());
        self.control.record.lock().program(kind, &words);
        let live = (authority == Authority::Run).then_some(&*self.controller);
        if is_run {
            let line = without_credentials(&words.join(" "));
            // A secret may span several words.
            let line = self.control.secrets().mask(&line);
            let program = crate::task::pieces(&line)
                .next()
                .unwrap_or_default()
                .to_owned();
            self.controller.offer(&Event::Started { program });
        }
        child::wait(child, stdin, limit, &self.control, live)
    }
}

fn covers(grants: &[Vec<String>], argv: &[OsString]) -> bool {
    grants.iter().any(|words| {
        let mut pairs = words.iter().zip(argv);
        words.len() <= argv.len() && pairs.all(|(word, given)| given == word.as_str())
    })
}

fn is_executable(path: &Path) -> bool {
    rustix::fs::access(path, Access::EXEC_OK).is_ok() && path.is_file()
}

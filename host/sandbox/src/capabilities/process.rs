//! The `process` capability: which programs a call may start, and how they are recorded.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::mem::take;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use wexec_manifest::{Bound, without_logins};
use wexec_wire::Event;

use super::is_granted;
use crate::bindings::process::{Command, Host, Output};
use crate::bindings::{ErrorKind, HostError, Result, denied};
use crate::call::{Effect, pieces};
use crate::disk::{Scratch, as_path, into_bytes};
use crate::targets::{Program, Search};

/// The shortest value of a variable that is hidden. A shorter one is in most commands by chance.
const MIN_HIDDEN_VALUE: usize = 4;

#[derive(Default)]
pub struct ProcessState {
    run: Vec<Vec<String>>,
    probe: Vec<Vec<String>>,
    set_env: Vec<String>,
    /// How long the module will wait for a probe, if it has said so.
    pub probe_limit: Option<Duration>,
    /// The variables that the module has read by name. A command is shown without their values.
    pub variables_read: BTreeMap<String, String>,
}

impl ProcessState {
    pub fn grant(&mut self, grants: &mut Bound) {
        self.run = take(&mut grants.run);
        self.probe = take(&mut grants.probe);
        self.set_env = take(&mut grants.set_env);
    }
}

capability!(process => Process(all) {
    state: &'a ProcessState = &all.process,
    scratch: &'a Scratch = &all.files.scratch,
});

/// What allows a program to run.
#[derive(Clone, Copy, PartialEq)]
enum Authority {
    Run,
    /// The grant `run`, for a program whose output is not shown live.
    Quiet,
    Probe,
    /// The operator's `validate` argument.
    Validate,
}

impl Authority {
    fn effect(self, words: &[String]) -> Effect {
        let argv = Vec::from_iter(words.iter().map(|word| without_logins(word).into_owned()));
        match self {
            Authority::Run | Authority::Quiet => Effect::Run { argv },
            Authority::Probe => Effect::Probe { argv },
            Authority::Validate => Effect::Validate { argv },
        }
    }
}

impl Host for Process<'_> {
    fn run(&mut self, command: Command) -> Result<Output> {
        self.run_granted(command, false)
    }

    fn run_quietly(&mut self, command: Command) -> Result<Output> {
        self.run_granted(command, true)
    }

    fn which(&mut self, program: String) -> Result<Option<Vec<u8>>> {
        self.call.host_call("look for", &program, || {
            let mut granted = self.state.run.iter().chain(&self.state.probe);
            if !granted.any(|words| words.first().is_none_or(|first| *first == program)) {
                return Err(self.denial(program.as_ref()));
            }
            let found = self.call.target().which(&program, &self.search());
            Ok(found.map(into_bytes))
        })
    }
}

impl Process<'_> {
    fn run_granted(&self, mut command: Command, is_quiet: bool) -> Result<Output> {
        let argv = Vec::from_iter(command.argv.drain(..).map(OsString::from_vec));
        let Some(program) = argv.first() else {
            return Err(HostError::invalid("the command is empty"));
        };
        self.call.host_call("run", program.display(), || {
            let is_probe = covers(&self.state.probe, &argv);
            let authority = match (covers(&self.state.run, &argv), is_probe) {
                (true, _) if is_quiet => Authority::Quiet,
                (_, true) => Authority::Probe,
                (true, false) => Authority::Run,
                (false, false) => return Err(self.denial(program)),
            };
            let may_set = |name: &str| is_granted(&self.state.set_env, name) && !name.contains('=');
            if let Some((name, _)) = command.env.iter().find(|(name, _)| !may_set(name)) {
                return Err(denied!(
                    "setting the variable {name} needs the grant set_env = [{name:?}]"
                ));
            }
            if !is_probe {
                let effect = || authority.effect(&self.shown(&argv));
                self.call.permit_unknown_change(program.display(), effect)?;
            }
            self.start(authority, &argv, Some(&command))
        })
    }

    /// Runs one of the operator's `validate` commands on a draft.
    pub fn validate(&self, validator: &str, draft: &Path) -> Result<()> {
        let with_draft = |word: String| {
            let fill = |text: &str| {
                let parts: Vec<_> = text.split("%s").map(str::as_bytes).collect();
                parts.join(draft.as_os_str().as_bytes())
            };
            OsString::from_vec(word.split("%%").map(fill).collect::<Vec<_>>().join(&b'%'))
        };
        // It is split first, so that the path stays one word whatever it holds.
        let words = shlex::split(validator).into_iter().flatten();
        let argv: Vec<_> = words.map(with_draft).collect();
        let explain =
            |error: HostError| error.while_doing(format_args!("validate with `{validator}`"));
        let output = (self.start(Authority::Validate, &argv, None)).map_err(explain)?;
        if output.status == 0 {
            return Ok(());
        }
        let (status, printed) = (output.status, [output.stderr, output.stdout].concat());
        let printed = String::from_utf8_lossy(&printed);
        let message = format!("failed to validate: `{validator}` exited with {status}: {printed}");
        let message = message.trim_end_matches([':', ' ', '\n']);
        Err(HostError::new(ErrorKind::Rejected, message))
    }

    fn denial(&self, program: &OsStr) -> HostError {
        let program = program.to_string_lossy();
        let granted = self.state.run.iter().chain(&self.state.probe);
        let granted = Vec::from_iter(granted.map(|words| format!("`{} ...`", words.join(" "))));
        let has = match &granted[..] {
            [] => "no program".to_owned(),
            _ => granted.join(", "),
        };
        denied!("running {program} needs the grant run = [{program:?}]; this call may run {has}")
    }

    fn search(&self) -> Search<'_> {
        Search {
            environment: &self.call.environment,
            starts_from_cwd: self.state.run.iter().any(Vec::is_empty),
        }
    }

    /// Returns a command as effects and events show it. Secrets go first: once a part of one has
    /// been replaced, the rest would no longer be recognised.
    fn shown(&self, argv: &[OsString]) -> Vec<String> {
        let mut variables: Vec<_> = self.state.variables_read.iter().collect();
        variables.retain(|(_, value)| value.len() >= MIN_HIDDEN_VALUE);
        variables.sort_by_key(|(_, value)| Reverse(value.len()));
        let show = |word: &OsString| {
            let word = word.to_string_lossy();
            let masked = self.call.control.secrets().mask(&word).into_owned();
            variables.iter().fold(masked, |word, (name, value)| {
                word.replace(*value, &format!("${name}"))
            })
        };
        argv.iter().map(show).collect()
    }

    /// Hands a program to the target's spawner. Every program of a call passes through here.
    fn start(
        &self,
        authority: Authority,
        argv: &[OsString],
        command: Option<&Command>,
    ) -> Result<Output> {
        let (control, channel) = (&self.call.control, &self.call.channel);
        let is_run = matches!(authority, Authority::Run | Authority::Quiet);
        let program = Program {
            argv,
            search: self.search(),
            env: command.map_or(&[], |it| &it.env),
            cwd: command.and_then(|it| it.cwd.as_deref()).map(as_path),
            stdin: command.map_or(&[], |it| &it.stdin),
            is_probe: !is_run || self.call.check,
            time_limit: match authority {
                Authority::Run | Authority::Quiet => None,
                Authority::Probe => self.state.probe_limit.or(Some(control.limits.host_call)),
                Authority::Validate => Some(control.limits.host_call),
            },
            control,
            live: (authority == Authority::Run).then_some(&**channel),
        };
        let words = self.shown(argv);
        self.call.target().run(program, &|process| {
            process.inspect(|id| self.scratch.lend_to(*id));
            self.call.record().effect(authority.effect(&words));
            if is_run && process.is_some() {
                let line = without_logins(&words.join(" ")).into_owned();
                // A secret may span several words.
                let line = control.secrets().mask(&line);
                let program = pieces(&line).next().unwrap_or_default().to_owned();
                channel.offer(&Event::Started { program });
            }
        })
    }
}

fn covers(grants: &[Vec<String>], argv: &[OsString]) -> bool {
    grants.iter().any(|words| {
        let mut pairs = words.iter().zip(argv);
        words.len() <= argv.len() && pairs.all(|(word, given)| given == word.as_str())
    })
}

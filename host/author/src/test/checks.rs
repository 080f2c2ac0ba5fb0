//! The three calls of a case, and what must hold for each.

use std::collections::BTreeSet;
use std::iter::zip;
use std::sync::Arc;

use serde_json::{Value, json};
use wexec_client::mock::{FakeRoot, MockRunner, MockTarget};
use wexec_client::{Call, Client, Error, Event, Module};
use wexec_manifest::Type;

use super::Aborted;
use super::case::{CHECK_MODE, Case, SECOND_RUN};
use super::compare::{diff, mismatch, values};
use super::files::Snapshot;
use super::script::{CallLog, Player, line};

/// The number of lines that are shown from the end of a failed case's log.
const MAX_LOG_LINES: usize = 20;

/// The runner of one module's cases. New files get their modes from this process's umask.
pub struct Harness(MockRunner);

/// One way in which a case failed.
#[derive(Debug)]
pub struct Problem {
    /// The automatic check that found the problem, by its name in `skip`.
    pub check: Option<&'static str>,
    /// The message, which says what was expected and what was found. It may hold anything that the
    /// module said.
    pub message: String,
}

/// A case's files and script, as its calls so far have left them.
struct Target<'a> {
    case: &'a Case,
    root: Arc<FakeRoot>,
    player: Arc<Player>,
}

/// The outcome of one call.
struct Run {
    result: Value,
    asked: CallLog,
    log: Vec<String>,
}

impl Harness {
    /// Loads the module. This blocks while it is compiled, unless the cache has it.
    pub fn new(client: &Client, module: &Module) -> Result<Harness, Error> {
        MockRunner::new(client, module).map(Harness)
    }

    /// Runs a case, and returns its problems. The case has passed if there are none.
    pub fn run(&self, case: &Case) -> Vec<Problem> {
        let problems = |check, found: Result<Vec<String>, Aborted>| -> Vec<Problem> {
            let messages = found.unwrap_or_else(|why| vec![why.to_string()]);
            let problem = |message| Problem { check, message };
            messages.into_iter().map(problem).collect()
        };
        let first = Target::new(case).and_then(|target| Ok((self.call(&target, false)?, target)));
        let (real, target) = match first {
            Ok(both) => both,
            Err(why) => return problems(None, Err(why)),
        };
        let unmet = target.unmet_expectations(&real);
        if !unmet.is_empty() {
            return problems(None, Ok([unmet, real.clues()].concat()));
        }
        let mut found = Vec::new();
        if !case.skip.contains(&CHECK_MODE) {
            found.extend(problems(Some(CHECK_MODE), self.check_mode(case, &real)));
        }
        if !case.skip.contains(&SECOND_RUN) && !real.is("failed") {
            found.extend(problems(Some(SECOND_RUN), self.second_run(&target)));
        }
        found
    }

    fn check_mode(&self, case: &Case, real: &Run) -> Result<Vec<String>, Aborted> {
        let (check, mut problems) = self.call_that_must_not_write(&Target::new(case)?, true)?;
        if real.is("failed") {
            return Ok(problems);
        }
        if check.is("failed") {
            let why = check.message();
            problems.push(format!(
                "the real run succeeded, but check mode failed: {why}"
            ));
        } else if check.is("skipped") && !real.is("skipped") {
            problems.push(format!(
                "check mode predicted nothing: {}. Ask for check mode before that, or declare it a probe if it changes nothing",
                check.message()
            ));
        } else if check.is("changed") != real.is("changed") {
            let (expected, found) = (real.is("changed"), check.is("changed"));
            problems.push(mismatch("`changed`, as in the real run", expected, found));
        } else {
            let unforeseen =
                |path| format!("check mode would change {path}, but the real run did not");
            problems.extend(check.paths().difference(&real.paths()).map(unforeseen));
        }
        Ok(problems)
    }

    fn second_run(&self, target: &Target) -> Result<Vec<String>, Aborted> {
        let (again, mut problems) = self.call_that_must_not_write(target, false)?;
        if again.is("failed") {
            problems.push(format!("the second run failed: {}", again.message()));
        } else if again.is("changed") {
            let changed = |path| format!("; it changed {path}");
            let paths: String = again.paths().iter().map(changed).collect();
            problems.push(mismatch("`changed`", false, true) + &paths);
        }
        problems.extend(again.asked.actions.iter().map(|words| {
            let action = line(words);
            format!("the second run made the change `{action}`. If a probe should see what the first run did, script that with `after`")
        }));
        Ok(problems)
    }

    /// Makes a call, and also returns a message for each file that it changed.
    fn call_that_must_not_write(
        &self,
        target: &Target,
        check: bool,
    ) -> Result<(Run, Vec<String>), Aborted> {
        let before = Snapshot::of(&target.root)?;
        let run = self.call(target, check)?;
        Ok((run, before.changes(&Snapshot::of(&target.root)?)))
    }

    /// Makes one call. It fails if the module does something that the script has no answer to.
    fn call(&self, target: &Target, check: bool) -> Result<Run, Aborted> {
        let case = target.case;
        let adjust = |given: Call| {
            let mut call = given.clone().check(check);
            for (argument, kind, path) in given.controller_files() {
                if *kind == Type::Source {
                    let folder = case.place().path().with_file_name("");
                    call = call.controller_path(argument, folder.join(path));
                }
            }
            (case.env.iter()).fold(call, |call, (name, value)| call.env(name, value))
        };
        let mock = MockTarget {
            root: target.root.clone(),
            responder: target.player.clone(),
        };
        let (result, events) = match self.0.run(case.args.clone(), adjust, mock) {
            Ok((report, events)) => (report.into_unmasked().into(), events),
            Err(why) => (
                json!({"changed": false, "failed": true, "msg": why.to_string()}),
                Vec::new(),
            ),
        };
        let logged = |event| match event {
            Event::Log { message, .. } => Some(message),
            _ => None,
        };
        let mut asked = target.player.take_log();
        asked.aborted.take().map_or(Ok(()), Err)?;
        Ok(Run {
            result,
            asked,
            log: events.into_iter().filter_map(logged).collect(),
        })
    }
}

impl Target<'_> {
    fn new(case: &Case) -> Result<Target<'_>, Aborted> {
        let root = FakeRoot::new().map_err(Aborted::TempFolder)?;
        case.files.put(&root)?;
        let root = Arc::new(root);
        let player = Player::new(case.script.clone(), root.clone()).into();
        Ok(Target { case, root, player })
    }

    fn unmet_expectations(&self, real: &Run) -> Vec<String> {
        let expect = &self.case.expect;
        match (expect.is_failure(), real.is("failed")) {
            (false, true) => return vec![format!("the call failed: {}", real.message())],
            (true, false) => return vec![mismatch("the call", "a failure", &real.result)],
            _ => {}
        }
        // A result leaves these out when they are false.
        let mut result = real.result.clone();
        for flag in ["failed", "skipped"] {
            result[flag] = real.is(flag).into();
        }
        let mut unmet = values("result", &expect.result.clone().into(), Some(&result));
        if let Some(error) = &expect.error
            && !real.message().contains(error)
        {
            let expected = format!("a message with {error:?}");
            unmet.push(mismatch("the error", expected, &real.result["msg"]));
        }
        unmet.extend(expect.files.differences(&self.root));
        let made = &real.asked.actions;
        if let Some(actions) = &expect.actions
            && (actions.len() != made.len() || zip(actions, made).any(|(it, made)| !it.fits(made)))
        {
            let expected: String = actions.iter().map(|action| format!("{action}\n")).collect();
            let found: String = made.iter().map(|words| line(words) + "\n").collect();
            unmet.push(diff("`actions`", &expected, &found));
        }
        unmet
    }
}

impl Run {
    fn is(&self, flag: &str) -> bool {
        self.result[flag] == true
    }

    fn message(&self) -> &str {
        self.result["msg"].as_str().unwrap_or("(no message)")
    }

    /// Returns the files that the host saw the call change.
    fn paths(&self) -> BTreeSet<&str> {
        let effects = self.result["effects"].as_array().into_iter().flatten();
        effects
            .filter_map(|effect| effect["path"].as_str())
            .collect()
    }

    /// Returns the lines that may explain a failure.
    fn clues(&self) -> Vec<String> {
        let unknown = self.asked.unknown_programs.iter().map(|program| {
            format!("the module looked for `{program}`, which is not installed unless a `command` under `programs` starts with it")
        });
        let log: Vec<_> = self.log.iter().flat_map(|it| it.lines()).collect();
        let last = &log[log.len().saturating_sub(MAX_LOG_LINES)..];
        unknown
            .chain(last.iter().map(|line| format!("the module logged: {line}")))
            .collect()
    }
}

//! The capabilities, called as a module would call them, on a fake root in a temporary folder.

mod check_mode;
mod grants;
mod random;
mod responder;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use wexec_manifest::{Bound, Digest};
use wexec_wire::{Limits, Request};

use super::context::NoChannel;
use super::files::Files;
use super::{CallContext, State};
use crate::bindings::files::{Attributes, Content, Expectation, Host, HostReader, ReplaceOptions};
use crate::bindings::{ErrorKind, HostError, Result};
use crate::call::{Control, report};
use crate::disk::attributes::NONE;
use crate::targets::mock::{Answer, FakeRoot, MockTarget, NoAnswer, Question, Responder};
use crate::targets::{Environment, Target};

/// A responder that keeps its questions. A program named `false` fails, and `absent` is missing.
#[derive(Default)]
struct Recorder(Mutex<Vec<Question>>);

impl Responder for Recorder {
    fn is_installed(&self, program: &str) -> bool {
        program != "absent"
    }

    fn answer(&self, question: Question) -> std::result::Result<Answer, NoAnswer> {
        let status = match &*question.words[0] {
            "absent" => return Err(NoAnswer::Missing),
            "GET" | "POST" => 200,
            program => i32::from(program == "false"),
        };
        self.0.lock().push(question);
        Ok(Answer {
            status,
            output: b"answer".to_vec(),
            ..Answer::default()
        })
    }
}

/// A mock target on which any number of calls can be made.
struct Machine {
    root: Arc<FakeRoot>,
    recorder: Arc<Recorder>,
    cache: TempDir,
}

/// All that a call is given.
#[derive(Default)]
struct Setup {
    grants: Bound,
    check: bool,
    is_built_in: bool,
    validators: Vec<String>,
    limits: Limits,
}

impl Setup {
    fn writing(path: &str) -> Setup {
        let mut setup = Setup::default();
        setup.grants.write.push(path.to_owned());
        setup
    }

    fn begin(self, target: Box<dyn Target>, cache: &Path) -> State {
        let mut state = State::idle(&self.limits);
        let request = Request {
            job_folder: None,
            module: Digest::of(b""),
            args: "{}".to_owned(),
            check: self.check,
            diff: true,
            env: Vec::new(),
            limits: self.limits.clone(),
            sources: Vec::new(),
            sinks: Vec::new(),
            is_built_in: self.is_built_in,
        };
        let environment = Environment {
            task: Vec::new(),
            target,
        };
        let control = Arc::new(Control::new(self.limits));
        let mut call = CallContext::new(control, Arc::new(NoChannel), environment);
        (call.check, call.diff) = (request.check, request.diff);
        state.begin(call, request, self.grants, self.validators, cache);
        state
    }
}

impl Machine {
    /// Returns a machine with the files `/srv/old`, `/srv/folder/inner` and `/etc/secret`.
    fn new() -> Machine {
        let machine = Machine {
            root: FakeRoot::new().unwrap().into(),
            recorder: Arc::default(),
            cache: tempfile::tempdir().unwrap(),
        };
        fs::create_dir_all(machine.real("/srv/folder")).unwrap();
        for path in ["/srv/old", "/srv/folder/inner", "/etc/secret"] {
            fs::write(machine.real(path), path).unwrap();
        }
        machine
    }

    fn real(&self, path: &str) -> PathBuf {
        self.root.locate(path.as_ref(), false).unwrap()
    }

    fn call(&self, setup: Setup) -> State {
        let (root, responder) = (self.root.clone(), self.recorder.clone());
        setup.begin(Box::new(MockTarget { root, responder }), self.cache.path())
    }

    /// Returns the words of each command and request that reached the responder.
    fn questions(&self) -> Vec<String> {
        Vec::from_iter(self.recorder.0.lock().iter().map(|it| it.words.join(" ")))
    }
}

fn bytes(path: impl AsRef<Path>) -> Vec<u8> {
    path.as_ref().as_os_str().as_bytes().to_vec()
}

fn mode(mode: u32) -> Attributes {
    Attributes {
        mode: Some(mode),
        ..NONE
    }
}

fn options() -> ReplaceOptions {
    ReplaceOptions {
        attributes: NONE,
        follow: true,
        parents: false,
        backup: false,
        in_place_fallback: false,
    }
}

fn write(call: &mut State, path: impl AsRef<Path>, text: &str) -> Result<bool> {
    let content = Content::Bytes(text.into());
    let replaced =
        Files::of(call).replace(bytes(path), content, Expectation::Anything, options())?;
    Ok(replaced.content_changed)
}

fn read(call: &mut State, path: impl AsRef<Path>) -> Result<String> {
    let mut files = Files::of(call);
    let reader = files.open(bytes(path))?;
    Ok(String::from_utf8(files.read(reader, 4096)?).unwrap())
}

/// Returns the call's result, had its module returned an empty one.
fn result(call: &State) -> Value {
    serde_json::from_str(&report::of(&call.call.control, Ok("{}")).result).unwrap()
}

fn is_denied<T>(outcome: &Result<T>) -> bool {
    matches!(outcome, Err(error) if error.is(ErrorKind::Denied))
}

/// Returns the text of the error or the stop.
#[track_caller]
fn message<T>(outcome: Result<T>) -> String {
    match outcome {
        Ok(_) => panic!("it succeeded"),
        Err(HostError::Error(error)) => error.message,
        Err(HostError::Stop(stop)) => stop.to_string(),
    }
}

/// The mode, inode, number of names, and the bytes or link text, of everything below a folder.
type Listing = std::collections::BTreeMap<PathBuf, (u32, u64, u64, String)>;

fn list(path: &Path) -> Listing {
    use std::os::unix::fs::MetadataExt;
    let Ok(found) = fs::symlink_metadata(path) else {
        return Listing::new();
    };
    let content = match fs::read_link(path) {
        Ok(text) => text.display().to_string(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    };
    let entry = (found.mode(), found.ino(), found.nlink(), content);
    let mut all = Listing::from([(path.to_owned(), entry)]);
    if found.is_dir() {
        for child in fs::read_dir(path).unwrap() {
            all.append(&mut list(&child.unwrap().path()));
        }
    }
    all
}

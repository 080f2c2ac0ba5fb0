//! A target with nothing real: a folder stands for `/`, and a responder answers for programs and
//! servers. Grants, limits and check mode are those of any call.
//!
//! It needs the feature `mock`, so an agent carries none of this.

mod root;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use ureq::http;

pub use self::root::FakeRoot;
use super::{DEFAULT_PATH, Local, Network, Outgoing, Program, Search, Spawner, Target};
use crate::bindings::process::Output;
use crate::bindings::system::{Group, Identity, Kernel, Key, User};
use crate::bindings::{Result, Stop};
use crate::disk::{Location, Owners};

/// The home and working folder of a call, whose user is root.
pub const HOME: &str = "/root";
/// Where an installed program is said to be.
pub const PROGRAM_FOLDER: &str = "/usr/bin/";

/// What a call finds in place of a real target.
#[derive(Clone)]
pub struct MockTarget {
    /// The call's files.
    pub root: Arc<FakeRoot>,
    /// The call's programs and servers.
    pub responder: Arc<dyn Responder>,
}

/// The part that plays every program and server. It hears only what the call's grants allow.
pub trait Responder: Send + Sync {
    /// Whether the module finds a program when it looks for one.
    fn is_installed(&self, program: &str) -> bool;
    /// Answers a command or a request.
    fn answer(&self, question: Question) -> std::result::Result<Answer, NoAnswer>;
}

/// Whom a [`Question`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    /// A program that the call runs.
    Program,
    /// A server that the call connects to.
    Server,
}

/// A command or a request.
#[derive(Clone, Debug)]
pub struct Question {
    /// Whom it is for.
    pub to: Party,
    /// A command's words, a method and a URL, or `TCP` and `host:port`.
    pub words: Vec<String>,
    /// A request's headers.
    pub headers: Vec<(String, String)>,
    /// The program's stdin, or the request's body.
    pub input: Vec<u8>,
    /// Whether it is declared to change nothing.
    pub is_probe: bool,
}

/// A program's output, or a server's response.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The exit code, or the HTTP status.
    pub status: i32,
    /// A response's headers.
    pub headers: Vec<(String, String)>,
    /// The program's stdout, or the response's body.
    pub output: Vec<u8>,
    /// A program's stderr.
    pub stderr: Vec<u8>,
}

/// Why a [`Responder`] has no answer.
#[derive(Clone, Copy, Debug)]
pub enum NoAnswer {
    /// The program is not installed, or the connection is refused. The module may handle that.
    Missing,
    /// The question was not expected, and the call ends.
    Unscripted,
}

impl Target for MockTarget {
    fn open_root(&self) -> (PathBuf, Option<Location>) {
        (HOME.into(), Some(self.root.top.clone()))
    }

    fn owners(&self) -> Owners {
        self.root.top.owners.clone()
    }

    /// An immutable file would keep the fake root from being removed.
    fn has_inode_flags(&self) -> bool {
        false
    }

    fn kernel(&self) -> Kernel {
        let hostname = self.root.hostname();
        Kernel {
            hostname,
            ..Local.kernel()
        }
    }

    fn identity(&self) -> Identity {
        Identity {
            user: 0,
            group: 0,
            effective_user: 0,
            effective_group: 0,
        }
    }

    fn user(&self, key: &Key) -> io::Result<Option<User>> {
        Ok(self.root.user(key))
    }

    fn group(&self, key: &Key) -> io::Result<Option<Group>> {
        Ok(self.root.group(key))
    }

    fn variable(&self, name: &str) -> Option<String> {
        Some(self.variables().into_iter().find(|it| it.0 == name)?.1)
    }

    fn variables(&self) -> Vec<(String, String)> {
        let usual = [("HOME", HOME), ("USER", "root"), ("PATH", DEFAULT_PATH)];
        Vec::from(usual.map(|(name, value)| (name.to_owned(), value.to_owned())))
    }
}

impl Spawner for MockTarget {
    fn which(&self, program: &str, _: &Search) -> Option<PathBuf> {
        (self.responder.is_installed(program)).then(|| Path::new(PROGRAM_FOLDER).join(program))
    }

    fn run(&self, program: Program, on_start: &dyn Fn(Option<u32>)) -> Result<Output> {
        program.argv.first().ok_or(Errno::NOENT)?;
        if let Some(cwd) = program.cwd {
            super::require_folder(cwd, self.root.locate(cwd, true))?;
        }
        let answer = self.ask(Question {
            to: Party::Program,
            words: Vec::from_iter(program.argv.iter().map(|word| word.display().to_string())),
            headers: Vec::new(),
            input: program.stdin.to_vec(),
            is_probe: program.is_probe,
        })?;
        on_start(None);
        Ok(Output {
            status: answer.status,
            stdout: answer.output,
            stderr: answer.stderr,
            cut: false,
        })
    }
}

impl Network for MockTarget {
    fn send(&self, outgoing: Outgoing) -> Result<http::Response<ureq::Body>> {
        let checked = outgoing.head.body(());
        checked.map_err(|error| wexec_common::http::explain(error.into()))?;
        let mut input = Vec::new();
        outgoing.body.read_to_end(&mut input)?;
        let url = outgoing.url[..url::Position::AfterQuery].to_owned();
        let answer = self.ask(Question {
            to: Party::Server,
            words: vec![outgoing.request.method.clone(), url],
            headers: outgoing.request.headers.clone(),
            input,
            is_probe: outgoing.is_probe,
        })?;
        let mut response = http::Response::builder().status(answer.status as u16);
        for (name, value) in answer.headers {
            response = response.header(name, value);
        }
        let response = response.body(ureq::Body::builder().data(answer.output));
        Ok(response.map_err(io::Error::other)?)
    }

    fn reach(&self, host: &str, port: u16, _: Duration, max: u32) -> Result<Vec<u8>> {
        let mut answer = self.ask(Question {
            to: Party::Server,
            words: vec!["TCP".to_owned(), super::socket_address(host, port)],
            headers: Vec::new(),
            input: Vec::new(),
            is_probe: true,
        })?;
        answer.output.truncate(max as usize);
        Ok(answer.output)
    }
}

impl MockTarget {
    fn ask(&self, question: Question) -> Result<Answer> {
        let to = question.to;
        self.responder
            .answer(question)
            .map_err(|why| match (why, to) {
                (NoAnswer::Missing, Party::Program) => Errno::NOENT.into(),
                (NoAnswer::Missing, Party::Server) => Errno::CONNREFUSED.into(),
                (NoAnswer::Unscripted, _) => Stop::Unscripted.into(),
            })
    }
}

//! A call that reaches nothing real: a folder stands for `/`, and a stand-in answers for programs
//! and servers. Grants, limits and check mode are those of any call.
//!
//! Only with the feature `rehearsal` can a call be one, so an agent carries none of this.

mod stage;

use std::ffi::OsString;
use std::io;
use std::sync::Arc;

use rustix::io::Errno;
use ureq::http;
use url::Url;

pub use self::stage::Stage;
use crate::bindings::http::Request;
use crate::bindings::process::Output;
use crate::control::Stop;
use crate::fault::Result;

/// The home and working folder of a rehearsed call, whose user is root.
pub const HOME: &str = "/root";
/// Where an installed program is said to be.
pub const PROGRAM_FOLDER: &str = "/usr/bin/";

/// What a call finds in place of a target.
#[derive(Clone)]
pub struct Rehearsal {
    pub stage: Arc<Stage>,
    pub stand_in: Arc<dyn StandIn>,
}

/// Plays every program and server. It hears only what the call's grants allow.
pub trait StandIn: Send + Sync {
    fn is_installed(&self, program: &str) -> bool;
    fn answer(&self, question: Question) -> std::result::Result<Answer, NoAnswer>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    Program,
    Server,
}

/// A command or a request.
#[derive(Clone, Debug)]
pub struct Question {
    pub to: Party,
    /// A command's words, a method and a URL, or `TCP` and `host:port`.
    pub words: Vec<String>,
    pub headers: Vec<(String, String)>,
    /// The program's stdin, or the request's body.
    pub input: Vec<u8>,
    /// Whether it is declared to change nothing.
    pub is_probe: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The exit code, or the HTTP status.
    pub status: i32,
    pub headers: Vec<(String, String)>,
    /// The program's stdout, or the response's body.
    pub output: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum NoAnswer {
    /// The program is not installed, or the connection is refused. The module may handle that.
    Missing,
    /// The call ends.
    Unscripted,
}

impl Rehearsal {
    pub(crate) fn which(&self, program: &str) -> Option<Vec<u8>> {
        let path = std::path::Path::new(PROGRAM_FOLDER).join(program);
        (self.stand_in.is_installed(program)).then(|| path.into_os_string().into_encoded_bytes())
    }

    pub(crate) fn run(&self, argv: &[OsString], stdin: &[u8], is_probe: bool) -> Result<Output> {
        let answer = self.ask(Question {
            to: Party::Program,
            words: argv.iter().map(|word| word.display().to_string()).collect(),
            headers: Vec::new(),
            input: stdin.to_vec(),
            is_probe,
        })?;
        Ok(Output {
            status: answer.status,
            stdout: answer.output,
            stderr: answer.stderr,
            cut: false,
        })
    }

    pub(crate) fn request(
        &self,
        request: &Request,
        url: &Url,
        body: Vec<u8>,
        is_probe: bool,
    ) -> Result<http::Response<ureq::Body>> {
        let url = url[..url::Position::AfterQuery].to_owned();
        let answer = self.ask(Question {
            to: Party::Server,
            words: vec![request.method.clone(), url],
            headers: request.headers.clone(),
            input: body,
            is_probe,
        })?;
        let mut response = http::Response::builder().status(answer.status as u16);
        for (name, value) in answer.headers {
            response = response.header(name, value);
        }
        let response = response.body(ureq::Body::builder().data(answer.output));
        Ok(response.map_err(io::Error::other)?)
    }

    pub(crate) fn reach(&self, place: &str, most: u32) -> Result<Vec<u8>> {
        let mut answer = self.ask(Question {
            to: Party::Server,
            words: vec!["TCP".to_owned(), place.to_owned()],
            headers: Vec::new(),
            input: Vec::new(),
            is_probe: true,
        })?;
        answer.output.truncate(most as usize);
        Ok(answer.output)
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        let to = question.to;
        self.stand_in
            .answer(question)
            .map_err(|why| match (why, to) {
                (NoAnswer::Missing, Party::Program) => Errno::NOENT.into(),
                (NoAnswer::Missing, Party::Server) => Errno::CONNREFUSED.into(),
                (NoAnswer::Unscripted, _) => Stop::Failed("left the script".to_owned()).into(),
            })
    }
}

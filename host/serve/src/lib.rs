//! The API of `wexec-client` as JSON lines, for engines in other languages. docs/serve.md gives the
//! protocol, and [`serve`] speaks it on any pair of streams.
//!
//! A request passes through these modules in turn:
//!
//! | module | what it does |
//! |---|---|
//! | `lines` | reads the input, a line of bounded length at a time |
//! | `request`, `route`, `fields` | parse a line, or give the `refusal` for it |
//! | `session` | bounds the requests in flight, and cancels them by their id |
//! | `worker` | makes the call, while `questions` asks the client for keys, passwords and approvals |
//! | `reply`, `secret` | make the lines of the answer |
//! | `output` | writes them on a thread of its own |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod fields;
mod lines;
mod output;
mod questions;
mod refusal;
mod reply;
mod request;
mod route;
mod secret;
mod session;
mod worker;

use std::io::{self, Write};
use std::num::NonZeroU16;

use tokio::io::AsyncRead;
use wexec_client::{Agent, Limits};

pub use questions::{Topic, UnknownTopic};

/// The version in the greeting. New keys, events and operations do not change it.
pub const PROTOCOL: u32 = 1;

/// The settings of one session with a client.
pub struct Settings {
    /// The kinds of question that the client will answer. Others are refused without asking.
    pub topics: Vec<Topic>,
    /// The most requests in flight. The next one waits, and nothing after it is read.
    pub max_calls: NonZeroU16,
    /// The limits of a call that sets none of its own.
    pub limits: Limits,
    /// The agents that are shipped in place of this program.
    pub agents: Vec<Agent>,
}

/// The reason why a session ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input failed.
    #[error("cannot read the requests: {0}")]
    Read(#[source] io::Error),
    /// The output failed, or lost its reader.
    #[error("cannot write the answers, so the calls in flight were cancelled: {0}")]
    Write(#[source] io::Error),
}

/// Answers the requests in `input`, until it has ended and each has its answer.
///
/// Calls in flight are cancelled if `output` fails, or if `hangup` says that nobody reads it. When
/// `stop` completes, they are stopped and their programs are ended.
pub async fn serve(
    input: impl AsyncRead + Unpin,
    output: impl Write + Send + 'static,
    hangup: impl Future<Output = ()>,
    stop: impl Future<Output = ()>,
    settings: Settings,
) -> Result<(), Error> {
    let (output, failure) = output::Output::start(output).map_err(Error::Write)?;
    let mut session = session::Session::new(output, settings);
    let ended = tokio::select! {
        biased;
        () = stop => {
            session.end_programs_and_wait().await;
            Ok(())
        }
        ended = session.follow(input) => ended.map_err(Error::Read),
        Ok(error) = failure => Err(Error::Write(error)),
        () = hangup => if session.is_idle() {
            Ok(())
        } else {
            Err(Error::Write(io::Error::other("nobody reads them")))
        },
    };
    session.end().await;
    ended
}

/// Returns the settings with which property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(9),
        ..Config::default()
    }
}

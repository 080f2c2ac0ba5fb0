//! The library's API as JSON lines, for engines in other languages. The manual's page `serve`
//! gives the protocol.

pub mod event;
mod fields;
mod lines;
mod output;
mod questions;
mod reply;
mod request;
mod route;
mod secret;
mod session;
mod work;

use std::io::{self, Write};
use std::num::NonZeroU16;

use tokio::io::AsyncRead;
use wexec_client::{Agent, Limits};

pub use questions::{Topic, UnknownTopic};

/// The version in the greeting. New keys, events and operations do not change it.
pub const PROTOCOL: u32 = 1;

pub struct Settings {
    /// What the client will answer. Other questions are refused without asking.
    pub topics: Vec<Topic>,
    /// With this many requests in flight, the next one waits, and nothing after it is read.
    pub max_calls: NonZeroU16,
    /// Of a call that sets none of its own.
    pub limits: Limits,
    /// Shipped in place of this program.
    pub agents: Vec<Agent>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the requests: {0}")]
    Read(io::Error),
    #[error("cannot write the answers, so the calls in flight were cancelled: {0}")]
    Write(io::Error),
}

/// Answers the requests in `input`, until it has ended and each has its answer.
///
/// Calls in flight are cancelled if `output` fails, or if `hangup` says that nobody reads it.
pub async fn serve(
    input: impl AsyncRead + Unpin,
    output: impl Write + Send + 'static,
    hangup: impl Future<Output = ()>,
    settings: Settings,
) -> Result<(), Error> {
    serve_until(input, output, hangup, std::future::pending(), settings).await
}

/// As [`serve`], but `stop` stops the calls in flight and ends their programs.
pub async fn serve_until(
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
        () = hangup => if session.is_idle() { Ok(()) } else { Err(Error::Write(io::Error::other("nobody reads them"))) },
    };
    session.end().await;
    ended
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(9),
        ..Config::default()
    }
}

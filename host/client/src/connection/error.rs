//! Why a connection has ended.

use std::sync::Arc;
use std::time::Duration;

use wexec_wire::FrameError;

use crate::outcome::{ConnectError, Error};
use crate::support::{Excerpt, excerpt};

const BROKE: &str = "the agent broke the protocol, so the connection was closed: it";

/// What an agent did against the protocol. The text reads on from "it".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Breach(pub &'static str);

pub const OUT_OF_TURN: Breach = Breach("answered out of turn");

/// Why a connection has ended. Every call and hop on it gets a clone.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Disconnect {
    #[error("the agent ended")]
    AgentEnded,
    #[error("the agent stopped reading")]
    StoppedReading,
    #[error("the agent was silent for {0:?}")]
    Silent(Duration),
    #[error("the connection was closed")]
    Closed,
    #[error("its answer was no longer awaited")]
    Abandoned,
    #[error("{}", excerpt(&.0.to_string()))]
    Io(#[source] Arc<std::io::Error>),
    #[error("{BROKE} sent {0}")]
    BadFrame(#[source] Arc<FrameError>),
    #[error("{BROKE} {0}")]
    Breach(#[from] Breach),
    /// One of the others, with the end of the agent's stderr.
    #[error("{0}{1}")]
    WithStderr(#[source] Arc<Disconnect>, Excerpt),
}

impl Disconnect {
    /// Returns the error of a call that was not sent, or that is safe to send again.
    pub fn unreachable(self) -> Error {
        ConnectError::Lost(self.into()).into()
    }

    /// Returns the error of a call that was sent.
    pub fn outcome_unknown(self) -> Error {
        Error::OutcomeUnknown(self.into())
    }
}

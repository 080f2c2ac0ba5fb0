//! A step inward: a program that an agent starts, and whose stdin and stdout it relays.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub terminal: Terminal,
    /// Typed once, if the program asks on its terminal before the bootstrap has begun.
    pub password: Option<String>,
    /// An agent that runs as this user starts nothing.
    pub unless_user: Option<String>,
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("program", &self.program)
            .field("args", &self.args)
            .finish_non_exhaustive()
    }
}

/// The relayed bytes never pass through a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminal {
    None,
    /// The program finds it as `/dev/tty`.
    Controlling,
    /// It is stdin and stderr too. Stdout is a socket, which carries both directions.
    OnStdin,
}

/// What an agent says of a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum News {
    /// From stdout. It takes from a window of [`DATA_WINDOW`](crate::DATA_WINDOW).
    Data(ByteBuf),
    /// For bytes that stdin has taken.
    Credit(u32),
    /// From stderr or the terminal.
    Said(ByteBuf),
    /// The last word.
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// See [`Launch::unless_user`].
    Unneeded,
    /// With the system's reason.
    Unstarted(String),
    PasswordMissing,
    /// The program asked again.
    PasswordWrong,
    /// The program ended before the bootstrap began.
    Refused {
        after_password: bool,
    },
    /// The bootstrap began, so whatever ended was ours.
    Left,
    /// Nothing was started, since it would have inherited from a stale agent.
    Stale,
}

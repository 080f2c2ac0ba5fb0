//! A hop inward: a program that an agent starts, and whose stdin and stdout it relays.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The program that takes a hop, such as `sudo`, and how to start it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The program's name or path.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// The terminal that it gets.
    pub terminal: Terminal,
    /// A password, typed once if the program asks on its terminal before the bootstrap has begun.
    pub password: Option<String>,
    /// The user that the hop leads to. An agent that already runs as this user starts nothing.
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

/// The terminal that a hop's program gets. The relayed bytes never pass through it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminal {
    /// The program has no terminal.
    None,
    /// The program finds it as `/dev/tty`.
    Controlling,
    /// It is stdin and stderr too. Stdout is a socket, which carries both directions.
    OnStdin,
}

/// What an agent reports of a hop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum HopEvent {
    /// Bytes from stdout. They take from a window of [`DATA_WINDOW`](crate::DATA_WINDOW).
    Data(ByteBuf),
    /// Credit for bytes that stdin has taken.
    Credit(u32),
    /// Bytes from stderr or the terminal.
    Stderr(ByteBuf),
    /// The end of the hop.
    Ended(Ending),
}

/// Why a hop ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The agent already runs as [`Launch::unless_user`].
    Unneeded,
    /// The program could not be started, for this reason of the system's.
    Unstarted(String),
    /// The program asked for a password, and none was given.
    PasswordMissing,
    /// The program asked for the password again.
    PasswordWrong,
    /// The program ended before the bootstrap began.
    Refused {
        /// Whether the password had been typed.
        after_password: bool,
    },
    /// The bootstrap had begun, so what ended was wexec's own script or agent.
    Left,
    /// Nothing was started, since it would have inherited from a stale agent.
    Stale,
}

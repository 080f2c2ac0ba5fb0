//! SSH logins, made in process with the settings, keys and known hosts that OpenSSH would use.
//!
//! One [`Ssh`] serves a whole run. [`Ssh::login`] gives a [`Session`], and [`Session::exec`]
//! starts a command on it.
//!
//! A login (`login`) takes its settings from `ssh -G` (`config`). It connects directly
//! (`transport`), through a jump host (`jump`) or through a `ProxyCommand` (`proxy_command`). It
//! checks the host's key (`host_key`, `known_hosts`), and then proves who the user is (`auth`).
//! The protocol itself is russh's. Where the settings need what that lacks, the `ssh` program
//! carries the login instead (`system`). [`sign`] and [`Signer`] use the same keys to sign files.
//!
//! Each login is a `tracing` span. No password, passphrase or key is ever logged.

#![warn(missing_docs)]

mod algorithms;
mod auth;
mod cache;
mod channel;
mod config;
mod deadline;
mod error;
mod forwarded_agent;
mod host_key;
mod jump;
mod key_file;
mod key_lists;
mod known_hosts;
mod login;
mod password;
mod pattern;
mod prompt;
mod proxy_command;
mod session;
mod signing;
mod system;
mod transport;

pub use channel::{Channel, Piece, Running, Tail};
pub use error::{Error, ErrorKind};
pub use login::{Login, Ssh};
pub use password::Password;
pub use prompt::Prompter;
pub use session::Session;
pub use signing::{SignError, Signer, sign};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(22),
        failure_persistence: None,
        ..Default::default()
    }
}

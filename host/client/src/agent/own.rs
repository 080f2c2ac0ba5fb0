//! The agent within this program. Only a build for Linux has one.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use wexec_agent::{is_self_serving, serve_if_agent};

type Serve = fn(UnixStream, UnixStream, PathBuf, Option<PathBuf>) -> io::Result<()>;

#[cfg(target_os = "linux")]
pub fn local_server() -> io::Result<Serve> {
    Ok(wexec_agent::serve)
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::{Serve, io};

    /// Returns at once: only a program for Linux can be an agent.
    pub fn serve_if_agent() {}

    pub fn is_self_serving() -> bool {
        false
    }

    pub fn local_server() -> io::Result<Serve> {
        Err(io::Error::other(
            "running a module on the controller itself needs Linux, so delegate the task to a Linux host",
        ))
    }
}

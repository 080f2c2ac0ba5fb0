//! The agent for the controller's own machine.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::cache::Cache;
use crate::program::this_program;
use crate::{is_self_serving, server};

/// Serves a controller in this process until `input` ends and every program has finished.
///
/// If this program can be an agent, the work is done in a child process. That outlives a killed
/// controller, so running programs keep their pipes and drafts are removed. Otherwise it is done
/// on threads, which cannot promise that.
///
/// `folder` holds compiled components, so it must be private: see [`wexec_sandbox::private_folder`].
pub fn serve(
    input: UnixStream,
    output: UnixStream,
    folder: PathBuf,
    working_folder: Option<PathBuf>,
) -> io::Result<()> {
    if !is_self_serving() {
        if let Some(other) = working_folder
            && other.canonicalize()? != std::env::current_dir()?
        {
            let why = format!(
                "to work in {}, call serve_if_agent() first in main",
                other.display()
            );
            return Err(io::Error::other(why));
        }
        return server::serve(input, output, Cache::new(folder)?);
    }
    let mut agent = this_program("local", &folder);
    if let Some(working_folder) = working_folder {
        agent.current_dir(working_folder);
    }
    let ended = agent
        .stdin(OwnedFd::from(input))
        .stdout(OwnedFd::from(output))
        .output()?;
    if ended.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ended.stderr);
    Err(io::Error::other(format!("{said} ({})", ended.status)))
}

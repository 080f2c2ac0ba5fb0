//! Finding and running the programs of a toolchain.

use std::env;
use std::io::ErrorKind;
use std::process::{Command, Stdio};

use crate::{Error, Result};

/// Runs a tool to its end, and returns its stdout. Its stderr is this program's, unless the command
/// says otherwise. `install` is the command that installs the tool.
pub(crate) fn run(command: &mut Command, install: &str) -> Result<String> {
    let tool = command.get_program().to_string_lossy().into_owned();
    let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let output = match started.and_then(|child| child.wait_with_output()) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return Err(Error::Missing {
                what: tool,
                install: install.to_owned(),
            });
        }
        output => output.map_err(Error::io(&tool))?,
    };
    if !output.status.success() {
        let status = output.status;
        return Err(Error::Tool { tool, status });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn is_installed(program: &str) -> bool {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).any(|folder| folder.join(program).is_file())
}

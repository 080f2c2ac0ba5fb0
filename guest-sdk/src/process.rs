//! Programs under the `run` and `probe` grants. A program has the login's full power.
//!
//! In check mode a probe runs, and anything else ends the call as skipped. A module that can
//! predict the effect asks [`task::check_mode`](crate::task::check_mode) first.
//!
//! ```no_run
//! use wexec_sdk::process::Command;
//!
//! # fn main() -> wexec_sdk::Result<()> {
//! if !Command::new("systemctl").args(["is-active", "app"]).output()?.success() {
//!     Command::new("systemctl").args(["start", "app"]).run()?;
//! }
//! # Ok(())
//! # }
//! ```

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::host::process as host;
#[doc(inline)]
pub use crate::host::process::Output;
use crate::path::{bytes, from_bytes};
use crate::{Error, Result, raw_bytes};

/// A program to run. No shell reads its arguments.
///
/// ```no_run
/// # use wexec_sdk::process;
/// use wexec_sdk::process::Command;
///
/// let mut psql = Command::new("psql");
/// psql.arg("--quiet").current_dir("/").env("PGDATABASE", "app").stdin("select 1;");
/// let output = psql.run()?;
/// let (rows, notices) = (output.stdout_text(), output.stderr_text());
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Command(host::Command);

impl Command {
    /// A name without a slash is looked up in the task's PATH and the sbin folders.
    pub fn new(program: impl AsRef<OsStr>) -> Command {
        Command(host::Command {
            argv: vec![program.as_ref().as_encoded_bytes().to_vec()],
            stdin: Vec::new(),
            cwd: None,
            env: Vec::new(),
        })
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Command {
        self.0.argv.push(arg.as_ref().as_encoded_bytes().to_vec());
        self
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Command {
        args.into_iter().fold(self, Command::arg)
    }

    /// Sets the program's standard input, which is empty by default.
    pub fn stdin(&mut self, input: impl Into<Vec<u8>>) -> &mut Command {
        self.0.stdin = input.into();
        self
    }

    /// The program's working folder.
    pub fn current_dir(&mut self, folder: impl AsRef<Path>) -> &mut Command {
        self.0.cwd = Some(bytes(&folder).to_vec());
        self
    }

    /// Sets a variable that the `set_env` grant names.
    pub fn env(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Command {
        self.0.env.push((name.into(), value.into()));
        self
    }

    /// Sets the program's locale, such as `C` or `C.UTF-8`, so that its output is not translated.
    /// The `set_env` grant must name `LC_ALL`.
    pub fn locale(&mut self, locale: &str) -> &mut Command {
        self.env("LC_ALL", locale)
    }

    /// Runs the program until it exits, with whatever status.
    pub fn output(&self) -> Result<Output> {
        host::run(&self.0).map_err(Error::from_host)
    }

    /// Runs a program that prints data, under a `run` grant, without showing its output live. It
    /// runs in check mode if a `probe` grant covers it too, without a probe's limit of time. The
    /// module must then tell it to change nothing.
    pub fn output_quietly(&self) -> Result<Output> {
        host::run_quietly(&self.0).map_err(Error::from_host)
    }

    /// Runs the program as [`Command::output`] does, but a status other than 0 is an error that
    /// carries `rc`, `stdout` and `stderr`.
    pub fn run(&self) -> Result<Output> {
        let output = self.output()?;
        if output.success() {
            return Ok(output);
        }
        let program = String::from_utf8_lossy(&self.0.argv[0]);
        Err(
            Error::new(format!("{program} failed with status {}", output.status))
                .with("rc", output.status)
                .with("stdout", output.stdout_text())
                .with("stderr", output.stderr_text()),
        )
    }
}

impl Output {
    /// Whether the status is 0.
    pub fn success(&self) -> bool {
        self.status == 0
    }

    /// Standard output, as [`raw_bytes::decode`] gives it.
    pub fn stdout_text(&self) -> Cow<'_, str> {
        raw_bytes::decode(&self.stdout)
    }

    /// Standard error, as [`raw_bytes::decode`] gives it.
    pub fn stderr_text(&self) -> Cow<'_, str> {
        raw_bytes::decode(&self.stderr)
    }
}

/// Returns the path of a granted program, or `None` if it is not installed.
///
/// ```no_run
/// # use wexec_sdk::process;
/// let has_systemd = process::which("systemctl")?.is_some();
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn which(program: &str) -> Result<Option<PathBuf>> {
    Ok(host::which(program)
        .map_err(Error::from_host)?
        .map(from_bytes))
}

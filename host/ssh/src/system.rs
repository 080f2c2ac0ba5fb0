//! Logins by the system's `ssh`, for settings that need what the built-in client lacks.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;

use futures::StreamExt;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{Channel, ErrorKind, Login, Piece, Tail};

/// The need of a login whose master has logged in already.
pub const MASTER: &str = "ControlMaster";
/// The status by which `ssh` says that it has failed itself.
const OWN_FAILURE: i32 = 255;
/// How long stderr may stay open after stdout has ended. A `ControlPersist` master keeps it for ever.
const STDERR_GRACE: std::time::Duration = std::time::Duration::from_millis(500);

/// The command line that reaches a host. Each command logs in anew, or uses a `ControlMaster`.
pub struct SystemSsh {
    program: OsString,
    args: Vec<String>,
}

impl SystemSsh {
    /// `need` says what the built-in client lacks. The login's names must have been checked.
    pub fn new(program: &Path, login: &Login, need: &str) -> Result<SystemSsh, ErrorKind> {
        if login.password.is_some() && need != MASTER {
            return Err(ErrorKind::Settings(format!(
                "{need} needs the ssh program, to which wexec gives no password; use a key"
            )));
        }
        let mut options = Vec::from_iter(login.port.map(|port| format!("Port={port}")));
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        options.extend(
            login
                .user
                .iter()
                .map(|user| format!("User={}", quoted(user))),
        );
        let keys = login.identity_files.iter();
        options.extend(keys.map(|key| format!("IdentityFile={}", quoted(&key.to_string_lossy()))));
        let seconds = login.connect_timeout.map_or(10, |limit| limit.as_secs());
        options.push(format!("ConnectTimeout={seconds}"));
        options.push(format!(
            "ConnectionAttempts={}",
            login.retries.saturating_add(1)
        ));
        if login.host_key_checking == Some(false) {
            options.push("StrictHostKeyChecking=no".to_owned());
        }
        let mut args = Vec::from_iter(options.into_iter().flat_map(|it| ["-o".to_owned(), it]));
        args.extend(login.ssh_args.iter().cloned());
        // A terminal would change the bytes. The first value of an option wins, so the user's stay.
        args.extend(["-T", "-o", "ServerAliveInterval=15", &login.host].map(String::from));
        let program = program.into();
        Ok(SystemSsh { program, args })
    }

    fn command(&self, remote: &str) -> Command {
        let mut ssh = Command::new(&self.program);
        ssh.args(&self.args).arg(remote);
        ssh
    }

    fn spawn(&self, ssh: &mut Command) -> io::Result<Child> {
        let child = ssh.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map_err(|why| {
            io::Error::other(format!("cannot start {}: {why}", self.program.display()))
        })
    }

    /// Starts a command. Closing its stdin is what ends it.
    pub fn exec(&self, command: &str) -> io::Result<Channel> {
        let mut child = self.spawn(self.command(command).stdin(Stdio::piped()))?;
        let (said, stderr) = (Tail::default(), child.stderr.take().expect("it is piped"));
        let collector = tokio::spawn(said.clone().collect(stderr));
        // Whoever sees the end of stdout reads the tail next, so that must be complete.
        let end = futures::stream::once(async move {
            let _ = tokio::time::timeout(STDERR_GRACE, collector).await;
            io::Result::Ok(&b""[..])
        });
        let stdout = child.stdout.take().expect("it is piped");
        Ok(Channel {
            stdin: Box::pin(child.stdin.take().expect("it is piped")),
            stdout: Box::pin(stdout.chain(StreamReader::new(end))),
            stderr: said,
        })
    }

    /// Starts a command that has no input, and returns its output and then its status. Dropping the
    /// stream kills `ssh`.
    pub fn run(
        &self,
        command: &str,
    ) -> io::Result<futures::stream::BoxStream<'static, io::Result<Piece>>> {
        let mut child = self.spawn(
            self.command(command)
                .stdin(Stdio::null())
                .kill_on_drop(true),
        )?;
        let stdout = ReaderStream::new(child.stdout.take().expect("it is piped"));
        let stderr = ReaderStream::new(child.stderr.take().expect("it is piped"));
        let said = Tail::default();
        let kept = said.clone();
        let stderr = stderr.inspect(move |piece| piece.iter().for_each(|it| kept.push(it)));
        let output = futures::stream::select(
            stdout.map(|piece| piece.map(Piece::Stdout)),
            stderr.map(|piece| piece.map(Piece::Stderr)),
        );
        let status = async move {
            match child.wait().await?.code() {
                None | Some(OWN_FAILURE) => Err(io::Error::other(said.text())),
                Some(code) => Ok(Piece::Exit(code as u32)),
            }
        };
        Ok(output.chain(futures::stream::once(status)).boxed())
    }
}

/// Returns whether the user has a Kerberos ticket, with which `ssh` may be let in.
pub async fn has_kerberos_ticket() -> bool {
    let klist = Command::new("klist")
        .arg("-s")
        .stdin(Stdio::null())
        .output()
        .await;
    klist.is_ok_and(|output| output.status.success())
}

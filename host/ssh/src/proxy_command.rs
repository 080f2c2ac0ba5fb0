//! The process of a `ProxyCommand`.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{BufReader, Join};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::{Id, JoinHandle};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{ErrorKind, Tail};

/// How long a process that has closed its output gets to finish its stderr.
const STDERR_GRACE: Duration = Duration::from_millis(500);

/// A running `ProxyCommand`. Dropping it hangs up on the process, as OpenSSH does, which lets it
/// restore the terminal.
pub struct ProxyProcess {
    child: Child,
    stderr: Tail,
    collector: JoinHandle<()>,
}

impl ProxyProcess {
    pub fn start(
        command: &str,
    ) -> Result<(Self, Join<BufReader<ChildStdout>, ChildStdin>), ErrorKind> {
        let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
        let mut child = Command::new(shell.unwrap_or("/bin/sh".into()))
            .args(["-c", &format!("exec {command}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                ErrorKind::Settings(format!(
                    "cannot start a shell for the ProxyCommand ({error}); check $SHELL"
                ))
            })?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(stderr_pipe)) = pipes else {
            unreachable!("all three are piped");
        };
        let stderr = Tail::default();
        let collector = tokio::spawn(stderr.clone().collect(stderr_pipe));
        let process = Self {
            child,
            stderr,
            collector,
        };
        Ok((process, tokio::io::join(BufReader::new(output), input)))
    }

    /// Tells a failure of the command from a connection that was dropped beyond it.
    pub async fn why_it_ended(&mut self, may_retry: bool) -> ErrorKind {
        let status = timeout(STDERR_GRACE, self.child.wait()).await;
        let _ = timeout(STDERR_GRACE, &mut self.collector).await;
        let said = self.stderr.text();
        // This is how an inner `ssh`, with or without `-q`, reports a drop past MaxStartups.
        let looks_dropped = said.is_empty() || said.contains("_exchange_identification");
        match status {
            Ok(Ok(status)) if !(status.success() || may_retry && looks_dropped) => {
                self.failure(format!("ended with {status}"))
            }
            _ => ErrorKind::Dropped,
        }
    }

    pub fn failure(&self, how: String) -> ErrorKind {
        let said = self.stderr.text().lines().collect::<Vec<_>>().join("; ");
        ErrorKind::ProxyCommand { how, said }
    }
}

impl Drop for ProxyProcess {
    fn drop(&mut self) {
        self.collector.abort();
        // A child has an id only until it is reaped, so this is never another process.
        let id = self.child.id();
        if let Some(pid) = id.and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process(pid, Signal::HUP);
        }
    }
}

/// The processes that carry logins, each with what ends its connection.
#[derive(Default)]
pub struct Proxies(Arc<Mutex<HashMap<Id, (ProxyProcess, CancellationToken)>>>);

impl Proxies {
    pub fn keep_until(&self, process: ProxyProcess, ended: CancellationToken) {
        let (all, id) = (self.0.clone(), process.collector.id());
        all.lock().insert(id, (process, ended.clone()));
        tokio::spawn(async move {
            ended.cancelled().await;
            all.lock().remove(&id);
        });
    }

    pub fn hang_up(&self) {
        for (_process, ended) in std::mem::take(&mut *self.0.lock()).into_values() {
            ended.cancel();
        }
    }
}

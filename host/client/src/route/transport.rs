//! Reaching a host by the embedder's own means.

use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::io::StreamReader;
use wexec_common::reason;
use wexec_ssh::{Channel, Tail};

use crate::agent::bootstrap;
use crate::support::excerpt;

/// How long stderr may stay open after stdout has ended.
const STDERR_GRACE: Duration = Duration::from_secs(1);

/// A way to a shell on a target, in place of the library's SSH. Give it to
/// [`Route::through`](crate::Route::through).
///
/// The library does the rest as it does over SSH: it ships and starts the agent, takes the route's
/// steps, and asks for a new shell when the last one has been lost.
///
/// ```
/// use tokio::process::Command;
/// use wexec_client::{Route, Shell, Transport};
///
/// struct Pod(String);
///
/// impl Transport for Pod {
///     async fn shell(&self) -> std::io::Result<Shell> {
///         Shell::spawn(Command::new("kubectl").args(["exec", "-i", &self.0, "--", "/bin/sh"]))
///     }
/// }
///
/// let route = Route::through("the pod web", Pod("web".into()));
/// ```
pub trait Transport: Send + Sync + 'static {
    /// Starts `/bin/sh` on the target, with no arguments and no terminal. Every byte must pass
    /// unchanged in both directions. An error makes the host unreachable for this call.
    fn shell(&self) -> impl Future<Output = io::Result<Shell>> + Send;

    /// Returns how long [`shell`](Self::shell) may take, which is a minute by default.
    fn timeout(&self) -> Duration {
        Duration::from_secs(60)
    }
}

/// The streams of a shell that a [`Transport`] has started. Dropping them must end the shell's
/// input: the agent then waits for its programs, and exits.
pub struct Shell {
    stdin: Pin<Box<dyn AsyncWrite + Send>>,
    stdout: Pin<Box<dyn AsyncRead + Send>>,
    stderr: Pin<Box<dyn AsyncRead + Send>>,
    held: Vec<Box<dyn Send>>,
}

impl Shell {
    /// Makes one from any pair of streams, such as the halves of a socket.
    pub fn new(
        stdin: impl AsyncWrite + Send + 'static,
        stdout: impl AsyncRead + Send + 'static,
    ) -> Shell {
        Shell {
            stdin: Box::pin(stdin),
            stdout: Box::pin(stdout),
            stderr: Box::pin(tokio::io::empty()),
            held: Vec::new(),
        }
    }

    /// Starts a program of this machine whose streams lead to the shell. It is killed with the
    /// connection only if `command` has [`kill_on_drop`](Command::kill_on_drop).
    pub fn spawn(command: &mut Command) -> io::Result<Shell> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            let why = format!("cannot start {program}: {}", reason(&error));
            io::Error::new(error.kind(), why)
        })?;
        let stdin = child.stdin.take().expect("it is piped");
        let stdout = child.stdout.take().expect("it is piped");
        let stderr = child.stderr.take().expect("it is piped");
        Ok(Shell::new(stdin, stdout).stderr(stderr).hold(child))
    }

    /// Adds a stream whose end is quoted in errors.
    pub fn stderr(mut self, stderr: impl AsyncRead + Send + 'static) -> Shell {
        self.stderr = Box::pin(stderr);
        self
    }

    /// Keeps `value`, such as a session, for as long as the streams are in use.
    pub fn hold(mut self, value: impl Send + 'static) -> Shell {
        self.held.push(Box::new(value));
        self
    }

    fn into_channel(self) -> Channel {
        let (mut collector, said) = (JoinSet::new(), Tail::default());
        collector.spawn(said.clone().collect(self.stderr));
        // A channel's stdout ends only once stderr is complete, so an empty tail waits for that.
        let stderr_end = futures::stream::once(async move {
            let _ = timeout(STDERR_GRACE, collector.join_next()).await;
            io::Result::Ok(&b""[..])
        });
        // This closure owns what is held, and lives as long as stdout does.
        let held = self.held;
        let stderr_end = stderr_end.inspect(move |_| {
            let _held = &held;
        });
        Channel {
            stdin: self.stdin,
            stdout: Box::pin(self.stdout.chain(StreamReader::new(stderr_end))),
            stderr: said,
        }
    }
}

/// Why a transport gave no shell.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("{}", excerpt(&reason(.0)))]
    Failed(#[from] io::Error),
    #[error("its transport gave no shell within {0:?}")]
    Timeout(Duration),
}

/// A function that has a new shell of some [`Transport`] run a script.
type Run = dyn Fn(String) -> BoxFuture<'static, Result<Channel, TransportError>> + Send + Sync;

/// A transport as a part of a route. It equals only its clones.
#[derive(Clone)]
pub struct NamedTransport {
    pub name: String,
    pub run: Arc<Run>,
}

impl NamedTransport {
    pub fn new(name: String, transport: impl Transport) -> NamedTransport {
        let transport = Arc::new(transport);
        let run = Arc::new(move |script| run(transport.clone(), script).boxed());
        NamedTransport { name, run }
    }
}

async fn run(transport: Arc<impl Transport>, script: String) -> Result<Channel, TransportError> {
    let limit = transport.timeout();
    let start = async {
        let shell = transport.shell().await?;
        Ok(bootstrap::feed(shell.into_channel(), &script).await)
    };
    let overdue = |_| TransportError::Timeout(limit);
    timeout(limit, start).await.map_err(overdue)?
}

impl PartialEq for NamedTransport {
    fn eq(&self, other: &NamedTransport) -> bool {
        Arc::ptr_eq(&self.run, &other.run)
    }
}

impl Eq for NamedTransport {}

impl Hash for NamedTransport {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.run).cast::<()>().hash(state);
    }
}

impl fmt::Debug for NamedTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transport({})", self.name)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn stdout_ends_after_stderr_and_keeps_what_is_held() {
        let (mut late, stderr) = tokio::io::duplex(64);
        let held = Arc::new(());
        let shell = Shell::new(tokio::io::sink(), &b"out"[..]).stderr(stderr);
        let mut channel = shell.hold(held.clone()).into_channel();
        tokio::spawn(async move {
            tokio::task::yield_now().await;
            late.write_all(b"err").await
        });
        let mut stdout = String::new();
        channel.stdout.read_to_string(&mut stdout).await.unwrap();
        assert_eq!((&*stdout, &*channel.stderr.text()), ("out", "err"));
        assert_eq!(channel.stdout.read(&mut [0]).await.unwrap(), 0);
        assert_eq!(Arc::strong_count(&held), 2);
        drop(channel);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

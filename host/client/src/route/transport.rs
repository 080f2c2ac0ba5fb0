//! Reaching a host by the embedder's own means.

use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::process::Stdio;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::timeout;
use wexec_ssh::{Channel, Tail};

use crate::agent::bootstrap::{self, excerpt};
use crate::outcome::error::reason;

/// How long stderr may stay open after stdout has ended.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_secs(1);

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

    /// How long [`shell`](Self::shell) may take. A minute by default.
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
    /// From any pair of streams, such as the halves of a socket.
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

    /// Adds a stream whose last words errors will quote.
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
        let (mut stderr, said) = (self.stderr, Tail::default());
        let (mut collector, tail) = (JoinSet::new(), said.clone());
        collector.spawn(async move {
            let mut bytes = [0; 1024];
            while let Ok(length @ 1..) = stderr.read(&mut bytes).await {
                tail.push(&bytes[..length]);
            }
        });
        let last_words = async move {
            let _ = timeout(TIME_FOR_LAST_WORDS, collector.join_next()).await;
        };
        Channel {
            stdin: self.stdin,
            stdout: Box::pin(Stdout {
                stream: self.stdout,
                last_words: Some(Box::pin(last_words)),
                _held: self.held,
            }),
            stderr: said,
        }
    }
}

/// Ends only once stderr is complete, as a [`Channel`] promises.
struct Stdout {
    stream: Pin<Box<dyn AsyncRead + Send>>,
    last_words: Option<BoxFuture<'static, ()>>,
    _held: Vec<Box<dyn Send>>,
}

impl AsyncRead for Stdout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        ready!(self.stream.as_mut().poll_read(cx, buf))?;
        let has_ended = room > 0 && buf.remaining() == room;
        if has_ended && let Some(last_words) = &mut self.last_words {
            ready!(last_words.as_mut().poll(cx));
            self.last_words = None;
        }
        Poll::Ready(Ok(()))
    }
}

/// [`Transport`], in a form that can stand behind a pointer.
trait AnyTransport: Send + Sync {
    fn run(&self, script: String) -> BoxFuture<'_, Result<Channel, String>>;
}

impl<T: Transport> AnyTransport for T {
    fn run(&self, script: String) -> BoxFuture<'_, Result<Channel, String>> {
        let start = async move {
            let shell = self.shell().await;
            let shell = shell.map_err(|error| excerpt(&reason(&error)))?;
            Ok(bootstrap::feed(shell.into_channel(), &script).await)
        };
        Box::pin(async move {
            let limit = self.timeout();
            let overdue = |_| format!("its transport gave no shell within {limit:?}");
            timeout(limit, start).await.map_err(overdue)?
        })
    }
}

/// A transport as a part of a route. It equals only its clones.
#[derive(Clone)]
pub(crate) struct Named {
    pub name: String,
    transport: Arc<dyn AnyTransport>,
}

impl Named {
    pub fn new(name: String, transport: impl Transport) -> Named {
        let transport = Arc::new(transport);
        Named { name, transport }
    }

    /// Has a new shell run `script`.
    pub fn run(&self, script: String) -> BoxFuture<'_, Result<Channel, String>> {
        self.transport.run(script)
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Named) -> bool {
        Arc::ptr_eq(&self.transport, &other.transport)
    }
}

impl Eq for Named {}

impl Hash for Named {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.transport).cast::<()>().hash(state);
    }
}

impl fmt::Debug for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transport({})", self.name)
    }
}

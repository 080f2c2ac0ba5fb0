//! A host, and the connection behind its route.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::io::BufReader;
use wexec_sandbox::{private_folder, private_folder_at};
use wexec_ssh::{Login, Session};

use crate::bootstrap::{self, Started};
use crate::client::{Shared, blocking};
use crate::connection::Connection;
use crate::error::reason;
use crate::{Call, Error, Event, Report, Route, agent_image, exchange};

/// Made by [`Client::host`](crate::Client::host). Cheap to clone. It connects when first used,
/// and again if the connection is lost between calls.
#[derive(Clone)]
pub struct Host {
    pub(crate) name: Arc<str>,
    pub(crate) client: Arc<Shared>,
    pub(crate) link: Arc<Link>,
}

/// What hosts with the same route share.
pub(crate) struct Link {
    route: Route,
    open: Mutex<Option<Open>>,
    /// Held while connecting. It keeps the last failure for those who waited for that attempt.
    attempt: tokio::sync::Mutex<Option<(Instant, String)>>,
}

#[derive(Clone)]
struct Open {
    connection: Arc<Connection>,
    session: Option<Arc<Session>>,
}

impl Host {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Logs in and starts the agent, unless that has been done.
    pub async fn connect(&self, mut on_event: impl FnMut(Event) + Send) -> Result<(), Error> {
        self.link
            .connection(&self.client, &mut on_event)
            .await
            .map(drop)
    }

    /// Makes the next call log in anew. Calls that are running go on.
    pub fn disconnect(&self) {
        self.link.open.lock().take();
    }

    /// Dropping the future cancels the call, though a running program is left to finish.
    pub async fn call(&self, call: &Call) -> Result<Report, Error> {
        self.call_with(call, drop).await
    }

    /// As [`Host::call`], with what happens meanwhile.
    pub async fn call_with(
        &self,
        call: &Call,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Report, Error> {
        self.client.approvals.require(call).await?;
        let prepare = async {
            if !call.names_controller_files() {
                return call.prepare(&self.client.digests);
            }
            let (call, client) = (call.clone(), self.client.clone());
            blocking(move || call.prepare(&client.digests)).await
        };
        let (prepared, connection) =
            tokio::try_join!(biased; prepare, self.link.connection(&self.client, &mut on_event))?;
        exchange::run(&self.client, &connection, call, prepared, &mut on_event).await
    }
}

impl Link {
    pub fn new(route: Route) -> Link {
        Link {
            route,
            open: Mutex::default(),
            attempt: Default::default(),
        }
    }

    pub fn current(&self) -> Option<Arc<Connection>> {
        let connection = self.open.lock().as_ref()?.connection.clone();
        connection.is_open().then_some(connection)
    }

    pub async fn close(&self) {
        let open = self.open.lock().take();
        if let Some(Open {
            session: Some(session),
            ..
        }) = &open
        {
            session.close().await;
        }
    }

    async fn connection(
        &self,
        client: &Shared,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Arc<Connection>, Error> {
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        let asked = Instant::now();
        let mut attempt = self.attempt.lock().await;
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        if let Some((_, why)) = attempt.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(Error::Unreachable(why.clone()));
        }
        // Boxed, so that a call on an open connection does not carry a login's state around.
        let opened = match &self.route.login {
            Some(login) => Box::pin(log_in(client, login, on_event)).await,
            None => start_local()
                .map_err(|error| format!("cannot start the local agent: {}", reason(&error))),
        };
        match opened {
            Ok(open) => Ok(self.open.lock().insert(open).connection.clone()),
            Err(why) => Err(Error::Unreachable(
                attempt.insert((Instant::now(), why)).1.clone(),
            )),
        }
    }
}

async fn log_in(
    client: &Shared,
    login: &Login,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Open, String> {
    let session = Arc::new(
        client
            .ssh
            .login(login)
            .await
            .map_err(|error| error.to_string())?,
    );
    let run = |script| {
        let session = session.clone();
        async move {
            session
                .exec(&format!("exec /bin/sh -c '{script}'"))
                .await
                .map_err(|error| error.to_string())
        }
    };
    let agent = bootstrap::start(run, session.is_loopback(), on_event).await;
    let agent = agent.map_err(|why| format!("cannot start the agent on {}: {why}", login.host))?;
    Ok(Open {
        connection: Connection::new(agent, session.clone()).into(),
        session: Some(session),
    })
}

/// The same agent and the same wire, with no login.
fn start_local() -> io::Result<Open> {
    let architecture = std::env::consts::ARCH;
    let folder = private_folder()?.join(format!("{}-{architecture}", *agent_image::ID));
    private_folder_at(&folder)?;
    let (ours, theirs) = UnixStream::pair()?;
    let (their_input, stderr) = (theirs.try_clone()?, wexec_ssh::Tail::default());
    let last_words = stderr.clone();
    std::thread::Builder::new()
        .name("agent".into())
        .spawn(move || {
            if let Err(error) = their_input
                .try_clone()
                .and_then(|output| wexec_agent::serve(their_input, output, folder))
            {
                last_words.push(error.to_string().as_bytes());
            }
            drop(theirs);
        })?;
    ours.set_nonblocking(true)?;
    let (input, output) = tokio::net::UnixStream::from_std(ours)?.into_split();
    let agent = Started {
        input: BufReader::new(Box::pin(input)),
        output: Box::pin(output),
        stderr,
        architecture,
    };
    Ok(Open {
        connection: Connection::new(agent, ()).into(),
        session: None,
    })
}

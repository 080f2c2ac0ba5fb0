//! The connection behind a route. Links form a tree: a login, and the steps that go on from it.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Instant;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::io::BufReader;
use wexec_common::{private_folder, private_folder_at};
use wexec_ssh::{ErrorKind, Login, Session};

use crate::bootstrap::{self, Started};
use crate::client::Shared;
use crate::connection::Connection;
use crate::error::reason;
use crate::transport::Named;
use crate::{Error, Event, Password, Phase, Route, Step, step};

/// What hosts with the same route share.
pub(crate) struct Link {
    pub route: Route,
    /// For the route without its last step.
    outer: Option<Arc<Link>>,
    inner: Mutex<Vec<Weak<Link>>>,
    state: Mutex<State>,
    /// Held while connecting.
    attempt: tokio::sync::Mutex<()>,
    /// Tells commands that run without an agent to end.
    pub ending: tokio::sync::Notify,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// A login on which no agent has been started yet.
    bare: Option<Arc<Session>>,
    has_logged_in: bool,
    /// What the callback gave for the last step, if the target took it.
    become_password: Option<Password>,
    /// Every connection that it has had. Calls may still run on an earlier one.
    opened: Vec<Weak<Connection>>,
    /// Kept for those who waited for that attempt.
    failure: Option<(Instant, Failure)>,
}

#[derive(Clone)]
struct Open {
    connection: Arc<Connection>,
    session: Option<Arc<Session>>,
    is_near: bool,
}

pub struct Failure {
    pub error: Error,
    /// A password was turned down. Trying it again could lock the account.
    pub is_lasting: bool,
    /// A step wanted a password and had none.
    pub lacks_password: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure {
            error,
            is_lasting: false,
            lacks_password: false,
        }
    }
}

impl Link {
    pub fn new(route: Route, outer: Option<Arc<Link>>) -> Arc<Link> {
        let link = Arc::new(Link {
            route,
            outer,
            inner: Mutex::default(),
            state: Mutex::default(),
            attempt: Default::default(),
            ending: Default::default(),
        });
        if let Some(outer) = &link.outer {
            outer.inner.lock().push(Arc::downgrade(&link));
        }
        link
    }

    pub fn end_programs(&self) {
        self.ending.notify_waiters();
        for connection in self.connections() {
            connection.end_programs();
        }
    }

    pub fn connections(&self) -> Vec<Arc<Connection>> {
        let state = self.state.lock();
        state.opened.iter().filter_map(Weak::upgrade).collect()
    }

    /// Lets go of the whole tree.
    pub fn disconnect(&self) {
        match &self.outer {
            Some(outer) => outer.disconnect(),
            None => self.forget_inward(),
        }
    }

    fn forget_inward(&self) {
        let mut state = self.state.lock();
        (state.open, state.bare, state.failure) = (None, None, None);
        drop(state);
        for inner in self.inner.lock().iter().filter_map(Weak::upgrade) {
            inner.forget_inward();
        }
    }

    pub async fn close(&self) {
        let open = self.state.lock().open.take();
        let bare = self.state.lock().bare.take();
        for session in [open.and_then(|open| open.session), bare]
            .into_iter()
            .flatten()
        {
            session.close().await;
        }
    }

    pub async fn connection(
        &self,
        client: &Shared,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Arc<Connection>, Error> {
        let open = match self.current() {
            Some(open) => open,
            None => self.reopen(client, on_event).await?,
        };
        Ok(open.connection)
    }

    /// The route's login, with or without an agent. `None` if the route is not just a login.
    pub async fn bare_session(&self, client: &Shared) -> Result<Option<Arc<Session>>, Error> {
        let (Some(login), None) = (&self.route.login, &self.outer) else {
            return Ok(None);
        };
        let asked = Instant::now();
        let _attempt = self.attempt.lock().await;
        if let Some(open) = self.current() {
            return Ok(open.session);
        }
        self.repeat_failure(asked)?;
        let session = self
            .log_in(client, login)
            .await
            .map_err(|failure| self.note(failure))?;
        self.state.lock().bare = Some(session.clone());
        Ok(Some(session))
    }

    fn repeat_failure(&self, asked: Instant) -> Result<(), Error> {
        match &self.state.lock().failure {
            Some((failed, failure)) if failure.is_lasting || *failed > asked => {
                Err(failure.error.clone())
            }
            _ => Ok(()),
        }
    }

    fn note(&self, failure: Failure) -> Error {
        let error = failure.error.clone();
        self.state.lock().failure = Some((Instant::now(), failure));
        error
    }

    async fn log_in(&self, client: &Shared, login: &Login) -> Result<Arc<Session>, Failure> {
        let bare = self.state.lock().bare.take();
        if let Some(session) = bare.filter(|session| !session.is_closed()) {
            return Ok(session);
        }
        let has_logged_in = self.state.lock().has_logged_in;
        let session = log_in(client, login, has_logged_in).await?;
        self.state.lock().has_logged_in = true;
        Ok(session)
    }

    pub fn is_open(&self) -> bool {
        self.current().is_some()
    }

    fn current(&self) -> Option<Open> {
        let open = self.state.lock().open.clone();
        open.filter(|open| open.connection.is_open())
    }

    /// Boxed, so that a call on an open connection does not carry a login's state around.
    fn reopen<'a>(
        &'a self,
        client: &'a Shared,
        on_event: &'a mut (dyn FnMut(Event) + Send),
    ) -> BoxFuture<'a, Result<Open, Error>> {
        Box::pin(async move {
            let asked = Instant::now();
            let _attempt = self.attempt.lock().await;
            if let Some(open) = self.current() {
                return Ok(open);
            }
            self.repeat_failure(asked)?;
            let opened = self.open(client, on_event).await;
            let open = opened.map_err(|failure| self.note(failure))?;
            let mut state = self.state.lock();
            state.opened.retain(|earlier| earlier.strong_count() > 0);
            state.opened.push(Arc::downgrade(&open.connection));
            Ok(state.open.insert(open).clone())
        })
    }

    async fn open(
        &self,
        client: &Shared,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Open, Failure> {
        let login = self.route.login.as_ref();
        let (Some(outer), Some(step)) = (&self.outer, self.route.steps.last()) else {
            if let Some(transport) = &self.route.transport {
                return Ok(start_through(client, transport, on_event).await?);
            }
            let Some(login) = login else {
                let failed = |error| format!("cannot start the local agent: {}", reason(&error));
                return Ok(start_local(&client.agents.id, self.route.folder.clone())
                    .map_err(failed)
                    .map_err(Error::Unreachable)?);
            };
            let session = self.log_in(client, login).await?;
            return Ok(start_remote(client, login, session, on_event)
                .await
                .map_err(Error::Unreachable)?);
        };
        let Open {
            connection,
            is_near,
            ..
        } = outer.reopen(client, on_event).await?;
        let entered = self.enter(client, step, &connection, is_near, on_event);
        Ok(Open {
            connection: entered.await?,
            session: None,
            is_near,
        })
    }

    /// Takes the last step. A password is asked for only once the target has wanted one.
    async fn enter(
        &self,
        client: &Shared,
        step: &Step,
        outer: &Arc<Connection>,
        is_near: bool,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Arc<Connection>, Failure> {
        let place = self.route.place();
        let mut answer = self.state.lock().become_password.clone();
        loop {
            let mut step = step.clone();
            if let (Step::Become(change), Some(_)) = (&mut step, &answer) {
                change.password = answer.clone();
            }
            match step::take(client, &step, outer, place, is_near, on_event).await {
                Ok(connection) => {
                    self.state.lock().become_password = answer;
                    return Ok(connection);
                }
                Err(failure) if failure.lacks_password && answer.is_none() => {
                    let given = step::ask_password(client, &step, place).await;
                    answer = Some(given.ok_or(failure)?);
                }
                Err(failure) => {
                    if failure.is_lasting {
                        self.state.lock().become_password = None;
                    }
                    return Err(failure);
                }
            }
        }
    }
}

async fn log_in(client: &Shared, login: &Login, was_open: bool) -> Result<Arc<Session>, Failure> {
    let _lap = client.stopwatch.start(Phase::Login);
    let session = match was_open {
        true => client.ssh.login_again(login).await,
        false => client.ssh.login(login).await,
    };
    session.map(Arc::new).map_err(|error| Failure {
        is_lasting: login.password.is_some() && matches!(error.kind(), ErrorKind::Denied { .. }),
        lacks_password: false,
        error: Error::Unreachable(error.to_string()),
    })
}

async fn start_remote(
    client: &Shared,
    login: &Login,
    session: Arc<Session>,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Open, String> {
    let run = |script| {
        let session = session.clone();
        async move {
            session
                .exec(&format!("exec /bin/sh -c '{script}'"))
                .await
                .map_err(|error| error.to_string())
        }
    };
    let agent = bootstrap::start(client, run, session.is_loopback(), on_event).await;
    let agent = agent.map_err(|why| no_agent(&login.host, &why))?;
    Ok(Open {
        is_near: session.is_loopback(),
        connection: Connection::new(agent, session.clone()).into(),
        session: Some(session),
    })
}

async fn start_through(
    client: &Shared,
    transport: &Named,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Open, Error> {
    let run = |script| transport.run(script);
    let agent = bootstrap::start(client, run, false, on_event).await;
    let agent = agent.map_err(|why| Error::Unreachable(no_agent(&transport.name, &why)))?;
    Ok(Open {
        connection: Connection::new(agent, ()).into(),
        session: None,
        is_near: false,
    })
}

fn no_agent(place: &str, why: &str) -> String {
    format!("cannot start the agent on {place}: {why}")
}

/// The same agent and the same wire, with no login.
fn start_local(id: &str, working_folder: Option<PathBuf>) -> io::Result<Open> {
    let serve = crate::own_agent::local_server()?;
    let architecture = std::env::consts::ARCH;
    let folder = private_folder()?.join(format!("{id}-{architecture}"));
    private_folder_at(&folder)?;
    let (ours, theirs) = UnixStream::pair()?;
    let (their_input, stderr) = (theirs.try_clone()?, wexec_ssh::Tail::default());
    let last_words = stderr.clone();
    std::thread::Builder::new()
        .name("agent".into())
        .spawn(move || {
            if let Err(error) = their_input
                .try_clone()
                .and_then(|output| serve(their_input, output, folder, working_folder))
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
        is_near: true,
    })
}

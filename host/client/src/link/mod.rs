//! The connection behind a route. Links form a tree: a login, and the steps that go on from it.

pub(crate) mod hop;
pub(crate) mod idle_agents;
pub(crate) mod start;

use std::sync::{Arc, Weak};
use std::time::Instant;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use wexec_ssh::{ErrorKind, Login, Session};
use wexec_wire::{Stale, Watch};

use crate::agent::bootstrap::Started;
use crate::api::client::Shared;
use crate::connection::{Connection, Exit};
use crate::link::hop::Taken;
use crate::{
    Error, Event, Password, Phase, Report, Route, Status, Step, link::hop as step,
    route::command as step_command,
};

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
    /// Counts the times that `open` was dropped, so that one which was under way is not kept.
    generation: u64,
    /// A login that has no agent.
    bare: Option<Arc<Session>>,
    /// A login that is to be replaced. It serves on if the host will accept no new one.
    outdated: Option<Arc<Session>>,
    has_logged_in: bool,
    /// What the callback gave for the last step, if the target took it.
    become_password: Option<Password>,
    /// Its connections whose agents may not have exited. Calls may still run on an earlier one.
    opened: Vec<(Weak<Connection>, Exit)>,
    failure: Option<Failed>,
}

/// An agent, and what is known of the way to it.
#[derive(Clone)]
pub(crate) struct Open {
    pub connection: Arc<Connection>,
    /// The users whose agents the route passes through on this agent's system, with its own.
    pub users: Arc<[u32]>,
    /// The first of those, if a login started that agent.
    login: Option<u32>,
    /// When the shell or step that led to the agent was about to start.
    since: Instant,
    session: Option<Arc<Session>>,
    is_near: bool,
}

impl Open {
    /// Whether the agent is older than something that was asked for at `asked`. A newer one has
    /// all that was changed before, so it need not check, and retrying always comes to an end.
    pub fn may_be_stale(&self, asked: Instant) -> bool {
        self.since < asked
    }
}

pub struct Failure {
    pub error: Error,
    /// A password was turned down. Trying it again could lock the account.
    pub is_lasting: bool,
    /// A step wanted a password and had none.
    pub lacks_password: bool,
}

/// A failed attempt, which is kept for those who waited for it.
struct Failed {
    failure: Failure,
    at: Instant,
    /// What [`Link::changes`] gave then.
    changes: u64,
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

    pub fn is_plain_local(&self) -> bool {
        self.outer.is_none() && self.route.login.is_none() && self.route.transport.is_none()
    }

    pub fn end_programs(&self) {
        self.ending.notify_waiters();
        for connection in self.connections() {
            connection.end_programs();
        }
    }

    pub fn connections(&self) -> Vec<Arc<Connection>> {
        let state = self.state.lock();
        let opened = state.opened.iter();
        opened.filter_map(|(opened, _)| opened.upgrade()).collect()
    }

    fn root(&self) -> &Link {
        self.outer.as_deref().map_or(self, Link::root)
    }

    /// The link that enters the container in which the agent behind `connection` runs, if any.
    fn container_of(&self, connection: &Connection) -> Option<&Link> {
        let mut route = std::iter::successors(Some(self), |link| link.outer.as_deref());
        let is_container = |link: &&Link| {
            let step = link.route.steps.last();
            step.is_some_and(|step| !matches!(step, Step::Become(_)))
        };
        let has_opened = |link: &&Link| {
            let opened = link.connections();
            opened.iter().any(|own| std::ptr::eq(&**own, connection))
        };
        let owner = route.find(has_opened)?;
        std::iter::once(owner).chain(route).find(is_container)
    }

    fn inner(&self) -> Vec<Arc<Link>> {
        self.inner.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Lets go of the whole tree.
    pub fn disconnect(&self) {
        self.root().forget_inward();
    }

    fn forget_inward(&self) {
        let mut state = self.state.lock();
        (state.open, state.bare, state.outdated, state.failure) = (None, None, None, None);
        state.generation += 1;
        drop(state);
        self.inner().iter().for_each(|inner| inner.forget_inward());
    }

    /// Lets go of what the agent behind `connection` has reported as stale, if anything.
    fn drop_stale(&self, connection: &Connection) {
        let Some(stale) = connection.take_stale() else {
            return;
        };
        let root = self.root();
        // What changes in a container concerns neither the login nor other containers.
        if let Some(container) = self.container_of(connection) {
            return container.forget_inward();
        }
        if stale > Stale::Step {
            let mut state = root.state.lock();
            let open = state.open.take().and_then(|open| open.session);
            let session = open.or(state.bare.take());
            if stale == Stale::Shell {
                state.bare = session;
            } else {
                state.outdated = session.or(state.outdated.take());
            }
            state.generation += 1;
        }
        root.inner().iter().for_each(|inner| inner.forget_inward());
    }

    /// Ends the agents of this link and of those behind it that have nothing to do, and waits for
    /// them to exit.
    pub fn end_if_idle(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            for inner in self.inner() {
                inner.end_if_idle().await;
            }
            let of_outer = self.outer.as_ref().and_then(|outer| outer.current());
            let of_outer = of_outer.map(|open| Arc::as_ptr(&open.connection).addr());
            // Each call and each step holds the connection that it uses.
            let is_idle = |open: &mut Open| {
                of_outer == Some(Arc::as_ptr(&open.connection).addr())
                    || (Arc::strong_count(&open.connection) == 1 && open.connection.is_idle())
            };
            let exits: Vec<_> = {
                let mut state = self.state.lock();
                if let Some(open) = state.open.take_if(is_idle) {
                    state.bare = open.session;
                }
                state.opened.retain(|(_, exit)| !exit.has_happened());
                let dropped = (state.opened.iter()).filter(|(open, _)| open.strong_count() == 0);
                dropped.map(|(_, exit)| exit.clone()).collect()
            };
            for exit in exits {
                exit.wait().await;
            }
        })
    }

    pub async fn close(&self) {
        let sessions = {
            let mut state = self.state.lock();
            let open = state.open.take().and_then(|open| open.session);
            [open, state.bare.take(), state.outdated.take()]
        };
        for session in sessions.into_iter().flatten() {
            session.close().await;
        }
    }

    pub async fn open(
        self: &Arc<Self>,
        client: &Shared,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Open, Error> {
        match self.current() {
            Some(open) => Ok(open),
            None => self.reopen(client, on_event).await,
        }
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
        self.repeat_failure(client, asked)?;
        let session = match self.take_bare() {
            Some(session) => session,
            None => (self.log_in(client, login).await).map_err(|why| self.note(client, why))?,
        };
        self.state.lock().bare = Some(session.clone());
        Ok(Some(session))
    }

    /// How many calls have reported a change on this link's machine, under any login.
    fn changes(&self, client: &Shared) -> u64 {
        let changes = client.changes.lock();
        changes.get(self.route.place()).copied().unwrap_or(0)
    }

    pub fn count_change(&self, client: &Shared) {
        let (mut changes, place) = (client.changes.lock(), self.route.place());
        match changes.get_mut(place) {
            Some(count) => *count += 1,
            None => drop(changes.insert(place.to_owned(), 1)),
        }
    }

    /// Takes note of how a call on `connection` has ended.
    pub fn after_call(&self, client: &Shared, connection: &Connection, report: Option<&Report>) {
        if report.is_some_and(|report| report.status == Status::Changed) {
            self.count_change(client);
        }
        self.drop_stale(connection);
    }

    /// A password that was turned down is tried again only once a call may have set it.
    fn repeat_failure(&self, client: &Shared, asked: Instant) -> Result<(), Error> {
        match &self.state.lock().failure {
            Some(failed)
                if failed.at > asked
                    || (failed.failure.is_lasting && failed.changes == self.changes(client)) =>
            {
                Err(failed.failure.error.clone())
            }
            _ => Ok(()),
        }
    }

    fn note(&self, client: &Shared, failure: Failure) -> Error {
        let (error, changes) = (failure.error.clone(), self.changes(client));
        self.state.lock().failure = Some(Failed {
            failure,
            at: Instant::now(),
            changes,
        });
        error
    }

    fn take_bare(&self) -> Option<Arc<Session>> {
        let bare = self.state.lock().bare.take();
        bare.filter(|session| !session.is_closed())
    }

    /// Starts an agent on a new login in place of an outdated one. A play may have shut the door
    /// that it came in by, so if that fails the old login serves on, as it does under Ansible.
    async fn renew(
        &self,
        client: &Shared,
        login: &Login,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Option<(Started, Arc<Session>)> {
        let outdated = self.state.lock().outdated.clone();
        let outdated = outdated.filter(|session| !session.is_closed())?;
        let mut once = login.clone();
        once.retries = 0;
        let start = async {
            let lap = client.stopwatch.start(Phase::Login);
            let session = Arc::new(client.ssh.login(&once).await.ok()?);
            drop(lap);
            let agent = start::over_ssh(client, &login.host, &session, on_event).await;
            Some((agent.ok()?, session))
        };
        let renewed = start.await;
        let mut state = self.state.lock();
        state.outdated = None;
        state.bare = renewed.is_none().then_some(outdated);
        renewed
    }

    async fn log_in(&self, client: &Shared, login: &Login) -> Result<Arc<Session>, Failure> {
        let _lap = client.stopwatch.start(Phase::Login);
        let has_logged_in = self.state.lock().has_logged_in;
        let session = if has_logged_in {
            client.ssh.login_again(login).await
        } else {
            client.ssh.login(login).await
        };
        let session = session.map_err(|error| Failure {
            is_lasting: login.password.is_some()
                && matches!(error.kind(), ErrorKind::Denied { .. }),
            lacks_password: false,
            error: Error::Unreachable(error.to_string()),
        })?;
        self.state.lock().has_logged_in = true;
        Ok(Arc::new(session))
    }

    /// Whether the login is to be replaced, which starting an agent does.
    pub fn is_outdated(&self) -> bool {
        self.state.lock().outdated.is_some()
    }

    pub fn current(&self) -> Option<Open> {
        let open = self.state.lock().open.clone();
        open.filter(|open| open.connection.is_open())
    }

    /// Boxed, so that a call on an open connection does not carry a login's state around.
    fn reopen<'a>(
        self: &'a Arc<Self>,
        client: &'a Shared,
        on_event: &'a mut (dyn FnMut(Event) + Send),
    ) -> BoxFuture<'a, Result<Open, Error>> {
        Box::pin(async move {
            let asked = Instant::now();
            let _attempt = self.attempt.lock().await;
            if let Some(open) = self.current() {
                return Ok(open);
            }
            self.repeat_failure(client, asked)?;
            loop {
                let generation = self.state.lock().generation;
                let opened = match (&self.outer, self.route.steps.last()) {
                    (Some(outer), Some(step)) => {
                        self.enter(client, outer, step, asked, on_event).await
                    }
                    _ => self.start(client, on_event).await.map(Some),
                };
                let Some(open) = opened.map_err(|failure| self.note(client, failure))? else {
                    continue;
                };
                client.idle_agents.add(self, &open);
                let mut state = self.state.lock();
                state.opened.retain(|(_, exit)| !exit.has_happened());
                let connection = &open.connection;
                (state.opened).push((Arc::downgrade(connection), connection.exit()));
                state.open = (state.generation == generation).then(|| open.clone());
                return Ok(open);
            }
        })
    }

    /// Starts the agent of a route that has no steps.
    async fn start(
        &self,
        client: &Shared,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Open, Failure> {
        let since = Instant::now();
        let (agent, session) = match (&self.route.login, &self.route.transport) {
            (Some(login), _) => {
                let (agent, session) = self.start_over_ssh(client, login, on_event).await?;
                (agent, Some(session))
            }
            (_, Some(transport)) => (start::through(client, transport, on_event).await?, None),
            _ => (start::local(client, self.route.folder.clone())?, None),
        };
        let (user, is_local) = (agent.identity.user, self.is_plain_local());
        let login = (!is_local).then_some(user);
        let watch = Watch {
            login,
            ..Watch::default()
        };
        Ok(Open {
            connection: Connection::new(agent, watch, session.clone()).into(),
            users: [user].into(),
            login,
            since,
            is_near: is_local || session.as_ref().is_some_and(|open| open.is_loopback()),
            session,
        })
    }

    async fn start_over_ssh(
        &self,
        client: &Shared,
        login: &Login,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<(Started, Arc<Session>), Failure> {
        if let Some(renewed) = self.renew(client, login, on_event).await {
            return Ok(renewed);
        }
        // Under `MaxSessions 1`, an earlier agent that is still at work has the login's one channel.
        if let Some(session) = self.take_bare()
            && let Ok(agent) = start::over_ssh(client, &login.host, &session, on_event).await
        {
            return Ok((agent, session));
        }
        let session = self.log_in(client, login).await?;
        let agent = start::over_ssh(client, &login.host, &session, on_event).await?;
        Ok((agent, session))
    }

    /// Takes the last step. `None` if the agent before it was stale, and has been let go.
    async fn enter(
        &self,
        client: &Shared,
        outer: &Arc<Link>,
        step: &Step,
        asked: Instant,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Option<Open>, Failure> {
        let outer = outer.reopen(client, on_event).await?;
        let since = Instant::now();
        let agent = match self
            .take_step(client, step, &outer, asked, on_event)
            .await?
        {
            Taken::Started(agent) => agent,
            Taken::Unneeded => {
                return Ok(Some(Open {
                    session: None,
                    ..outer
                }));
            }
            Taken::Stale => {
                self.drop_stale(&outer.connection);
                return Ok(None);
            }
        };
        // A container has users of its own, and inherits nothing from the login.
        let (login, mut users) = match step {
            Step::Become(_) => (outer.login, outer.users.to_vec()),
            _ => (None, Vec::new()),
        };
        users.push(agent.identity.user);
        let watch = Watch {
            login,
            is_step: true,
            reads_profile: step_command::may_read_profile(step),
        };
        Ok(Some(Open {
            connection: Connection::new(agent, watch, outer.connection).into(),
            users: users.into(),
            login,
            since,
            session: None,
            is_near: outer.is_near,
        }))
    }

    /// A password is asked for only once the target has wanted one.
    async fn take_step(
        &self,
        client: &Shared,
        step: &Step,
        outer: &Open,
        asked: Instant,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Taken, Failure> {
        let place = self.route.place();
        let mut answer = self.state.lock().become_password.clone();
        loop {
            let mut step = step.clone();
            if let (Step::Become(change), Some(_)) = (&mut step, &answer) {
                change.password = answer.clone();
            }
            let from = step::Outer {
                connection: &outer.connection,
                place,
                is_near: outer.is_near,
                if_fresh: outer.may_be_stale(asked),
            };
            match step::take(client, &step, from, on_event).await {
                Ok(taken) => {
                    self.state.lock().become_password = answer;
                    return Ok(taken);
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

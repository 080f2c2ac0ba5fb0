//! The connection behind a route. Links form a tree: a login, and the hops that go on from it.

mod callbacks;
mod connect;
mod hop;
mod idle_agents;
mod pool;
mod start;

use std::sync::{Arc, Weak};
use std::time::Instant;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wexec_ssh::{Password, Session};
use wexec_wire::{Stale, Status};

pub use self::callbacks::{BecomeQuestion, Callbacks, HostKey};
use self::connect::LastFailure;
pub use self::pool::Pool;
use crate::connection::Connection;
use crate::outcome::{OnEvent, Report};
use crate::route::{Route, Step};

/// The connection that hosts with the same route share. It is opened again when it is lost.
pub struct Link {
    pub route: Route,
    /// The link of the route without its last hop.
    outer: Option<Arc<Link>>,
    inner: Mutex<Vec<Weak<Link>>>,
    state: Mutex<State>,
    /// A lock that is held while connecting.
    connecting: tokio::sync::Mutex<()>,
    /// A signal that tells commands which run without an agent to end.
    pub ending: tokio::sync::Notify,
}

#[derive(Default)]
struct State {
    open: Option<Connected>,
    /// The number of times that `open` was dropped. An attempt that spans such a drop is not kept.
    generation: u64,
    /// A login that has no agent.
    agentless: Option<Arc<Session>>,
    /// A login that is to be replaced. It serves on if the host will accept no new one.
    outdated: Option<Arc<Session>>,
    has_logged_in: bool,
    /// The password that the callback gave for the last hop, if the target took it.
    become_password: Option<Password>,
    /// The connections whose agents may not have exited, each with its [`Connection::exit`]. Calls
    /// may still run on an earlier one.
    opened: Vec<(Weak<Connection>, CancellationToken)>,
    failure: Option<LastFailure>,
}

/// What the functions that open a link pass to each other.
pub struct Opening<'a> {
    pool: &'a Pool,
    /// When the link was asked for.
    asked: Instant,
    on_event: OnEvent<'a>,
}

/// A running agent, and what is known of the way to it.
#[derive(Clone)]
pub struct Connected {
    pub connection: Arc<Connection>,
    /// The users whose agents the route passes through on this agent's system, with its own.
    pub users: Arc<[u32]>,
    /// The first of `users`, if a login started that user's agent.
    login: Option<u32>,
    /// When the shell or hop that led to the agent was about to start.
    since: Instant,
    session: Option<Arc<Session>>,
    is_near: bool,
}

impl Connected {
    /// Returns whether the agent is older than something that was asked for at `asked`. A newer one
    /// has all that was changed before, so it need not check, and retrying always comes to an end.
    pub fn may_be_stale(&self, asked: Instant) -> bool {
        self.since < asked
    }
}

impl Link {
    pub fn new(route: Route, outer: Option<Arc<Link>>) -> Arc<Link> {
        let link = Arc::new(Link {
            route,
            outer,
            inner: Mutex::default(),
            state: Mutex::default(),
            connecting: Default::default(),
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

    /// Returns the link that enters the container in which the agent behind `connection` runs, if
    /// any.
    fn container_of(&self, connection: &Connection) -> Option<&Link> {
        let mut route = std::iter::successors(Some(self), |link| link.outer.as_deref());
        let is_container = |link: &&Link| {
            let hop = link.route.hops.last();
            hop.is_some_and(|hop| !matches!(hop, Step::Become(_)))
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

    /// Drops the connections of the whole tree.
    pub fn disconnect(&self) {
        self.root().reset_subtree();
    }

    fn reset_subtree(&self) {
        let mut state = self.state.lock();
        (state.open, state.agentless, state.outdated, state.failure) = (None, None, None, None);
        state.generation += 1;
        drop(state);
        self.inner().iter().for_each(|inner| inner.reset_subtree());
    }

    /// Drops what the agent behind `connection` has reported as stale, if anything.
    fn drop_stale(&self, connection: &Connection) {
        let Some(stale) = connection.take_stale() else {
            return;
        };
        let root = self.root();
        // What changes in a container concerns neither the login nor other containers.
        if let Some(container) = self.container_of(connection) {
            return container.reset_subtree();
        }
        if stale > Stale::Hop {
            let mut state = root.state.lock();
            let open = state.open.take().and_then(|open| open.session);
            let session = open.or(state.agentless.take());
            if stale == Stale::Shell {
                state.agentless = session;
            } else {
                state.outdated = session.or(state.outdated.take());
            }
            state.generation += 1;
        }
        root.inner().iter().for_each(|inner| inner.reset_subtree());
    }

    /// Ends the agents of this link and of those behind it that have nothing to do, and waits for
    /// them to exit.
    pub fn end_if_idle(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            for inner in self.inner() {
                inner.end_if_idle().await;
            }
            let outer = self.outer.as_ref().and_then(|outer| outer.current());
            let outer = outer.map(|open| Arc::as_ptr(&open.connection).addr());
            // Each call and each hop holds the connection that it uses.
            let is_idle = |open: &mut Connected| {
                outer == Some(Arc::as_ptr(&open.connection).addr())
                    || (Arc::strong_count(&open.connection) == 1 && open.connection.is_idle())
            };
            let exits: Vec<_> = {
                let mut state = self.state.lock();
                if let Some(open) = state.open.take_if(is_idle) {
                    state.agentless = open.session;
                }
                state.opened.retain(|(_, exit)| !exit.is_cancelled());
                let dropped = (state.opened.iter()).filter(|(open, _)| open.strong_count() == 0);
                dropped.map(|(_, exit)| exit.clone()).collect()
            };
            for exit in exits {
                exit.cancelled().await;
            }
        })
    }

    pub async fn close(&self) {
        let sessions = {
            let mut state = self.state.lock();
            let open = state.open.take().and_then(|open| open.session);
            [open, state.agentless.take(), state.outdated.take()]
        };
        for session in sessions.into_iter().flatten() {
            session.close().await;
        }
    }

    /// Counts a call's change, and drops what its agent has reported as stale.
    pub fn after_call(&self, pool: &Pool, connection: &Connection, report: Option<&Report>) {
        if report.is_some_and(|report| report.status == Status::Changed) {
            pool.count_change(&self.route);
        }
        self.drop_stale(connection);
    }

    /// Returns whether the login is to be replaced when an agent is next started.
    pub fn is_outdated(&self) -> bool {
        self.state.lock().outdated.is_some()
    }

    pub fn current(&self) -> Option<Connected> {
        let open = self.state.lock().open.clone();
        open.filter(|open| open.connection.is_open())
    }
}

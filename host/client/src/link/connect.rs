//! Opening a link: logging in, starting its agent, and remembering why that failed.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use tracing::Instrument;
use wexec_ssh::{ErrorKind, Login, Session};
use wexec_wire::Watch;

use super::{Connected, Link, Opening, Pool, start};
use crate::agent::Started;
use crate::connection::Connection;
use crate::outcome::{ConnectError, Error, Event, OnEvent};
use crate::support::Phase;

/// Why a link could not be opened.
pub struct ConnectFailure {
    pub error: Error,
    /// Whether a password was turned down. Trying it again could lock the account.
    pub is_lasting: bool,
}

/// A failed attempt, which is kept for those who waited for it.
pub struct LastFailure {
    failure: ConnectFailure,
    at: Instant,
    /// The number of [`Pool::changes`] at that time.
    changes: u64,
}

impl<E: Into<Error>> From<E> for ConnectFailure {
    fn from(error: E) -> ConnectFailure {
        let (error, is_lasting) = (error.into(), false);
        ConnectFailure { error, is_lasting }
    }
}

impl Link {
    pub async fn open(
        self: &Arc<Self>,
        pool: &Pool,
        on_event: OnEvent<'_>,
    ) -> Result<Connected, Error> {
        match self.current() {
            Some(open) => Ok(open),
            None => self.reopen(pool, on_event).await,
        }
    }

    /// Returns the route's SSH session, with or without an agent, if the route is only a login.
    pub async fn session(&self, pool: &Pool) -> Result<Option<Arc<Session>>, Error> {
        let (Some(login), None) = (&self.route.login, &self.outer) else {
            return Ok(None);
        };
        let asked = Instant::now();
        let _guard = self.connecting.lock().await;
        if let Some(open) = self.current() {
            return Ok(open.session);
        }
        self.repeat_failure(pool, asked)?;
        let session = match self.take_agentless() {
            Some(session) => session,
            None => {
                (self.log_in(pool, login).await).map_err(|why| self.record_failure(pool, why))?
            }
        };
        self.state.lock().agentless = Some(session.clone());
        Ok(Some(session))
    }

    /// Repeats the error of the last attempt if the caller was waiting for it. A password that was turned
    /// down is tried again only once a call may have set it.
    fn repeat_failure(&self, pool: &Pool, asked: Instant) -> Result<(), Error> {
        let is_current = |last: &LastFailure| last.changes == pool.changes(&self.route);
        match &self.state.lock().failure {
            Some(last) if last.at > asked || (last.failure.is_lasting && is_current(last)) => {
                Err(last.failure.error.clone())
            }
            _ => Ok(()),
        }
    }

    fn record_failure(&self, pool: &Pool, failure: ConnectFailure) -> Error {
        let (error, changes) = (failure.error.clone(), pool.changes(&self.route));
        self.state.lock().failure = Some(LastFailure {
            failure,
            at: Instant::now(),
            changes,
        });
        error
    }

    fn take_agentless(&self) -> Option<Arc<Session>> {
        let agentless = self.state.lock().agentless.take();
        agentless.filter(|session| !session.is_closed())
    }

    /// Starts an agent on a new login in place of an outdated one. A play may have locked its own
    /// user out, so if that fails the old login serves on, as it does under Ansible.
    async fn renew(&self, cx: &mut Opening<'_>, login: &Login) -> Option<(Started, Arc<Session>)> {
        let outdated = self.state.lock().outdated.clone();
        let outdated = outdated.filter(|session| !session.is_closed())?;
        let mut once = login.clone();
        once.retries = 0;
        let start = async {
            let timer = cx.pool.agents.stopwatch.start(Phase::Login);
            let session = Arc::new(cx.pool.ssh.login(&once).await.ok()?);
            drop(timer);
            let agent = start::over_ssh(cx, &login.host, &session).await;
            Some((agent.ok()?, session))
        };
        let renewed = start.await;
        let mut state = self.state.lock();
        state.outdated = None;
        state.agentless = renewed.is_none().then_some(outdated);
        renewed
    }

    async fn log_in(&self, pool: &Pool, login: &Login) -> Result<Arc<Session>, ConnectFailure> {
        let _timer = pool.agents.stopwatch.start(Phase::Login);
        let has_logged_in = self.state.lock().has_logged_in;
        let session = if has_logged_in {
            pool.ssh.login_again(login).await
        } else {
            pool.ssh.login(login).await
        };
        let session = session.map_err(|error| ConnectFailure {
            is_lasting: login.password.is_some()
                && matches!(error.kind(), ErrorKind::Denied { .. }),
            error: ConnectError::Ssh(error.into()).into(),
        })?;
        self.state.lock().has_logged_in = true;
        Ok(Arc::new(session))
    }

    /// Opens the link. It is boxed, so that a call on an open connection does not carry a login's
    /// state.
    pub(super) fn reopen<'a>(
        self: &'a Arc<Self>,
        pool: &'a Pool,
        on_event: OnEvent<'a>,
    ) -> BoxFuture<'a, Result<Connected, Error>> {
        let attempt = async move {
            let asked = Instant::now();
            let _guard = self.connecting.lock().await;
            if let Some(open) = self.current() {
                return Ok(open);
            }
            self.repeat_failure(pool, asked)?;
            let cx = &mut Opening {
                pool,
                asked,
                on_event,
            };
            loop {
                let generation = self.state.lock().generation;
                let opened = match (&self.outer, self.route.hops.last()) {
                    (Some(outer), Some(hop)) => self.enter(cx, outer, hop).await,
                    _ => self.start(cx).await.map(Some),
                };
                let Some(open) = opened.map_err(|why| self.record_failure(pool, why))? else {
                    continue;
                };
                pool.idle_agents.add(self, &open);
                let mut state = self.state.lock();
                state.opened.retain(|(_, exit)| !exit.is_cancelled());
                let connection = &open.connection;
                (state.opened).push((Arc::downgrade(connection), connection.exit.clone()));
                state.open = (state.generation == generation).then(|| open.clone());
                return Ok(open);
            }
        };
        let (host, hops) = (self.route.machine(), self.route.hops.len());
        Box::pin(attempt.instrument(tracing::info_span!("connect", host, hops)))
    }

    /// Starts the agent of a route that has no hops.
    async fn start(&self, cx: &mut Opening<'_>) -> Result<Connected, ConnectFailure> {
        let since = Instant::now();
        let (agent, session) = match (&self.route.login, &self.route.transport) {
            (Some(login), _) => {
                let (agent, session) = self.start_over_ssh(cx, login).await?;
                (agent, Some(session))
            }
            (_, Some(transport)) => (start::through(cx, transport).await?, None),
            _ => {
                let agent = start::local(&cx.pool.agents.id, self.route.folder.clone());
                let failed = |error: std::io::Error| ConnectError::LocalAgent(error.into());
                (agent.map_err(failed)?, None)
            }
        };
        let (user, is_local) = (agent.identity.user, self.is_plain_local());
        let login = (!is_local).then_some(user);
        let watch = Watch {
            login,
            ..Watch::default()
        };
        Ok(Connected {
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
        cx: &mut Opening<'_>,
        login: &Login,
    ) -> Result<(Started, Arc<Session>), ConnectFailure> {
        if let Some(renewed) = self.renew(cx, login).await {
            return Ok(renewed);
        }
        // Under `MaxSessions 1`, an earlier agent that is still at work has the login's one channel.
        if let Some(session) = self.take_agentless()
            && let Ok(agent) = start::over_ssh(cx, &login.host, &session).await
        {
            return Ok((agent, session));
        }
        let session = self.log_in(cx.pool, login).await?;
        if let Some(message) = session.warning().map(str::to_owned) {
            (cx.on_event)(Event::Log {
                level: wexec_wire::Level::Warning,
                message,
            });
        }
        let agent = start::over_ssh(cx, &login.host, &session).await?;
        Ok((agent, session))
    }
}

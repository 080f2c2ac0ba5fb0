//! Taking a hop, which is a route's [`Step`]: from one agent to the agent that it starts.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use wexec_manifest::Secrets;
use wexec_wire::{Ending, Watch};

use super::connect::ConnectFailure;
use super::{BecomeQuestion, Connected, Link, Opening};
use crate::agent::Started;
use crate::agent::bootstrap::{self, Cache};
use crate::connection::{Connection, Disconnect};
use crate::outcome::{ConnectError, Error};
use crate::route::{BecomeMethod, Step, command};
use crate::support::{Cause, Excerpt, blocking, excerpt};

/// What sudo, sudo-rs and doas print, in English, when `-n` kept them from asking. Their exit
/// status does not tell that from any other refusal.
const WOULD_ASK: [&str; 4] = [
    "password is required",
    "authentication is required",
    "Authentication required",
    "Authorization required",
];

/// How an attempt at a hop has ended, unless it has failed for good.
enum Attempt {
    Started(Started),
    /// The outer agent runs as that user already.
    Unneeded,
    /// The outer agent is stale, and started nothing.
    Stale,
    /// The hop needs a password. This is its error if it gets none.
    NeedsPassword(Error),
}

/// Why a hop's program led to no shell. Playbooks look for Ansible's words in the first two.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(
        "Missing {0} password; give the step a password; on the command line, that is -K or ansible_become_password{1}"
    )]
    MissingPassword(BecomeMethod, Excerpt),
    #[error("Incorrect {0} password{1}")]
    WrongPassword(BecomeMethod, Excerpt),
    #[error("sudo refused after the password was given{0}")]
    SudoAfterPassword(Excerpt),
    #[error("Incorrect {0} password, or {0} does not allow it{1}")]
    AfterPassword(BecomeMethod, Excerpt),
    #[error("{0} refused{1}")]
    Refused(BecomeMethod, Excerpt),
    #[error("{0} cannot be started there: {1}{2}")]
    Unstarted(String, String, Excerpt),
    #[error("{0} failed; check that the container is running{1}")]
    Container(String, Excerpt),
}

impl Link {
    /// Takes this link's last hop. Returns `None` if the agent before it was stale, and was dropped.
    pub(super) async fn enter(
        &self,
        cx: &mut Opening<'_>,
        outer: &Arc<Link>,
        hop: &Step,
    ) -> Result<Option<Connected>, ConnectFailure> {
        let outer = outer.reopen(cx.pool, cx.on_event).await?;
        let since = Instant::now();
        let agent = match self.attempt_with_password(cx, hop, &outer).await? {
            Attempt::Started(agent) => agent,
            Attempt::Unneeded => {
                let session = None;
                return Ok(Some(Connected { session, ..outer }));
            }
            Attempt::Stale => {
                self.drop_stale(&outer.connection);
                return Ok(None);
            }
            Attempt::NeedsPassword(error) => return Err(error.into()),
        };
        // A container has users of its own, and inherits nothing from the login.
        let (login, mut users) = match hop {
            Step::Become(_) => (outer.login, outer.users.to_vec()),
            _ => (None, Vec::new()),
        };
        users.push(agent.identity.user);
        let watch = Watch {
            login,
            is_hop: true,
            reads_profile: command::may_read_profile(hop),
        };
        Ok(Some(Connected {
            connection: Connection::new(agent, watch, outer.connection).into(),
            users: users.into(),
            login,
            since,
            session: None,
            is_near: outer.is_near,
        }))
    }

    /// Asks the callback for a password, but only once the target has wanted one.
    async fn attempt_with_password(
        &self,
        cx: &mut Opening<'_>,
        hop: &Step,
        outer: &Connected,
    ) -> Result<Attempt, ConnectFailure> {
        let mut password = self.state.lock().become_password.clone();
        loop {
            let mut hop = hop.clone();
            if let (Step::Become(change), Some(_)) = (&mut hop, &password) {
                change.password = password.clone();
            }
            let attempt = self.attempt(cx, &hop, outer).await;
            match (&attempt, &hop) {
                (Ok(Attempt::NeedsPassword(_)), Step::Become(change)) if password.is_none() => {
                    let question = BecomeQuestion {
                        host: self.route.machine().to_owned(),
                        method: change.method,
                        user: change.user().to_owned(),
                    };
                    let callbacks = cx.pool.callbacks.clone();
                    let answer = blocking(move || callbacks.become_password(&question)).await;
                    password = answer.map(Into::into);
                    if password.is_some() {
                        continue;
                    }
                }
                (Ok(Attempt::NeedsPassword(_)), _) => {}
                (Ok(_), _) => self.state.lock().become_password = password,
                (Err(failure), _) if failure.is_lasting => self.state.lock().become_password = None,
                (Err(_), _) => {}
            }
            return attempt;
        }
    }

    async fn attempt(
        &self,
        cx: &mut Opening<'_>,
        hop: &Step,
        outer: &Connected,
    ) -> Result<Attempt, ConnectFailure> {
        let fail = |cause: Cause| error(hop, self.route.machine(), cause);
        let launch = command::launch(hop).map_err(|error| fail(error.into()))?;
        // A terminal that echoes would show the password among the target's words.
        let mut typed = Secrets::default();
        launch.password.iter().for_each(|text| typed.add(text));
        let (last_tunnel, if_fresh) = (&Mutex::new(None), outer.may_be_stale(cx.asked));
        let run = |script| {
            let opened = outer.connection.open_hop(launch.clone(), if_fresh);
            async move {
                let (tunnel, channel) = opened?;
                *last_tunnel.lock() = Some(tunnel);
                let script = format!("{} {script}", command::prelude(hop));
                Ok::<_, Disconnect>(bootstrap::feed(channel, &script).await)
            }
        };
        let cache = match hop {
            Step::Become(_) => Cache::OutsideHome,
            _ => Cache::InHome,
        };
        let started = bootstrap::start(&cx.pool.agents, run, cache, outer.is_near, cx.on_event);
        let cause = match started.await {
            Ok(agent) => return Ok(Attempt::Started(agent)),
            Err(error) => Cause::from(error).masked(&typed),
        };
        let Some(tunnel) = last_tunnel.lock().take() else {
            return Err(ConnectError::Lost(cause).into());
        };
        let is_stale = || if_fresh && outer.connection.has_reported_stale();
        let ending = match tunnel.end().transpose().map_err(Disconnect::unreachable)? {
            None | Some(Ending::Left) => return Err(fail(cause).into()),
            Some(Ending::Unneeded) if launch.unless_user.is_some() => return Ok(Attempt::Unneeded),
            Some(Ending::Stale) if is_stale() => return Ok(Attempt::Stale),
            Some(ending) => ending,
        };
        let said = Excerpt::of(&typed.mask(&tunnel.stderr.text()));
        let refusal = refusal(hop, launch.program, &ending, said);
        if let Refusal::MissingPassword(..) = refusal {
            return Ok(Attempt::NeedsPassword(fail(refusal.into())));
        }
        let error = fail(refusal.into());
        let is_lasting = was_given_password(&ending);
        Err(ConnectFailure { error, is_lasting })
    }
}

fn was_given_password(ending: &Ending) -> bool {
    match ending {
        Ending::Refused { after_password } => *after_password,
        other => matches!(other, Ending::PasswordWrong),
    }
}

fn refusal(hop: &Step, program: String, ending: &Ending, said: Excerpt) -> Refusal {
    let method = match (ending, hop) {
        (Ending::Unstarted(why), _) => return Refusal::Unstarted(program, excerpt(why), said),
        (_, Step::Become(change)) => change.method,
        _ => return Refusal::Container(program, said),
    };
    let would_ask = WOULD_ASK.iter().any(|words| said.0.contains(words));
    match (ending, was_given_password(ending)) {
        (Ending::PasswordMissing, _) => Refusal::MissingPassword(method, said),
        (Ending::Refused { .. }, false) if would_ask => Refusal::MissingPassword(method, said),
        (Ending::PasswordWrong, _) => Refusal::WrongPassword(method, said),
        // After a wrong password sudo would have asked again, whereas su and doas give up.
        (_, true) if method == BecomeMethod::Sudo => Refusal::SudoAfterPassword(said),
        (_, true) => Refusal::AfterPassword(method, said),
        (_, false) => Refusal::Refused(method, said),
    }
}

/// Adds to the cause of a failure which hop it was, and on which machine.
fn error(hop: &Step, machine: &str, source: Cause) -> Error {
    let (runtime, name) = match hop {
        Step::Become(change) => {
            let user = change.user().to_owned();
            return Error::Become { user, source };
        }
        Step::Lxc { container, .. } => ("LXC".to_owned(), container.clone()),
        Step::Container { runtime, name, .. } => (runtime.to_string(), name.clone()),
    };
    Error::Unreachable(ConnectError::Container {
        runtime,
        name,
        host: machine.to_owned(),
        source,
    })
}

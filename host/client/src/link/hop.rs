//! Taking one step inward: from an agent to the agent that it starts.

use parking_lot::Mutex;
use wexec_wire::Ending;

use crate::agent::bootstrap::{self, Cache, Started, excerpt};
use crate::api::client::{Shared, blocking};
use crate::connection::Connection;
use crate::link::Failure;
use crate::{
    BecomeMethod, BecomeQuestion, Error, Event, Password, Secrets, Step,
    route::command as step_command,
};

/// How sudo, sudo-rs and doas say, in English, that `-n` kept them from asking.
const WOULD_ASK: [&str; 4] = [
    "password is required",
    "authentication is required",
    "Authentication required",
    "Authorization required",
];

/// The agent that a step starts from.
pub struct Outer<'a> {
    pub connection: &'a Connection,
    /// Names the machine for messages.
    pub place: &'a str,
    /// As for [`bootstrap::start`].
    pub is_near: bool,
    /// Whether it is to refuse the step if it is stale.
    pub if_fresh: bool,
}

pub enum Taken {
    Started(Started),
    /// The outer agent runs as that user already.
    Unneeded,
    /// The outer agent is stale, and started nothing.
    Stale,
}

pub async fn take(
    client: &Shared,
    step: &Step,
    outer: Outer<'_>,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Taken, Failure> {
    let fail = |why: String| error(step, outer.place, &why);
    let launch = step_command::launch(step).map_err(fail)?;
    // A terminal that echoes would show the password among the target's words.
    let mut typed = Secrets::default();
    launch.password.iter().for_each(|text| typed.add(text));
    let latest = Mutex::new(None);
    let run = |script| {
        let opened = outer.connection.open_step(launch.clone(), outer.if_fresh);
        let opened = opened.map(|(tunnel, channel)| {
            *latest.lock() = Some(tunnel);
            channel
        });
        async move {
            let script = format!("{} {script}", step_command::prelude(step));
            Ok(bootstrap::feed(opened?, &script).await)
        }
    };
    let cache = match step {
        Step::Become(_) => Cache::OutsideHome,
        _ => Cache::InHome,
    };
    let why = match bootstrap::start(client, run, cache, outer.is_near, on_event).await {
        Ok(agent) => return Ok(Taken::Started(agent)),
        Err(why) => typed.mask(&why).into_owned(),
    };
    let Some(tunnel) = latest.into_inner() else {
        return Err(Error::Unreachable(why).into());
    };
    let ending = match tunnel.end() {
        Some(Err(lost)) => return Err(Error::Unreachable(lost).into()),
        None | Some(Ok(Ending::Left)) => return Err(fail(why).into()),
        Some(Ok(Ending::Unneeded)) if launch.unless_user.is_some() => return Ok(Taken::Unneeded),
        Some(Ok(Ending::Stale)) if outer.if_fresh && outer.connection.has_reported_stale() => {
            return Ok(Taken::Stale);
        }
        Some(Ok(ending)) => ending,
    };
    let said = excerpt(&typed.mask(&tunnel.said.text()));
    let problem = match (&ending, step) {
        (Ending::Unstarted(why), _) => {
            let why = excerpt(why.split(" (os error").next().unwrap_or_default());
            format!("{} cannot be started there: {why}", launch.program)
        }
        (_, Step::Become(change)) => refusal(change.method, &ending, &said),
        _ => format!(
            "{} failed; check that the container is running",
            launch.program
        ),
    };
    Err(Failure {
        error: fail(if said.is_empty() {
            problem
        } else {
            format!("{problem}; the target said: {said}")
        }),
        lacks_password: lacks_password(&ending, &said),
        is_lasting: matches!(
            ending,
            Ending::PasswordWrong
                | Ending::Refused {
                    after_password: true
                }
        ),
    })
}

/// `None` if the step takes no password, or the client's callback gives none.
pub async fn ask_password(client: &Shared, step: &Step, place: &str) -> Option<Password> {
    let Step::Become(change) = step else {
        return None;
    };
    let question = BecomeQuestion {
        host: place.to_owned(),
        method: change.method,
        user: change.user().to_owned(),
    };
    let callbacks = client.callbacks.clone();
    let answer = blocking(move || callbacks.become_password(&question)).await;
    answer.map(Password::from)
}

fn lacks_password(ending: &Ending, said: &str) -> bool {
    match ending {
        Ending::PasswordMissing => true,
        Ending::Refused {
            after_password: false,
        } => WOULD_ASK.iter().any(|words| said.contains(words)),
        _ => false,
    }
}

fn error(step: &Step, place: &str, why: &str) -> Error {
    let (kind, name) = match step {
        Step::Become(change) => {
            let user = change.user().escape_debug();
            return Error::Become(format!("cannot become {user}: {why}"));
        }
        Step::Lxc { container, .. } => ("LXC".to_owned(), container),
        Step::Container { runtime, name, .. } => (runtime.to_string(), name),
    };
    Error::Unreachable(format!(
        "cannot enter the {kind} container {} on {place}: {why}",
        name.escape_debug()
    ))
}

/// Playbooks look for Ansible's words: "Missing sudo password" and "Incorrect sudo password".
fn refusal(method: BecomeMethod, ending: &Ending, said: &str) -> String {
    match ending {
        _ if lacks_password(ending, said) => {
            format!(
                "Missing {method} password; give the step a password; on the command line, that is -K or ansible_become_password"
            )
        }
        Ending::PasswordWrong => format!("Incorrect {method} password"),
        // sudo would have asked again, whereas su and doas give up.
        Ending::Refused {
            after_password: true,
        } if method == BecomeMethod::Sudo => "sudo refused after the password was given".to_owned(),
        Ending::Refused {
            after_password: true,
        } => {
            format!("Incorrect {method} password, or {method} does not allow it")
        }
        _ => format!("{method} refused"),
    }
}

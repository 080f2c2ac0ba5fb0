//! Starting the first agent of a route: after a login, through a transport, or on this machine.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::io::BufReader;
use wexec_common::{Platform, private_folder, private_folder_at};
use wexec_ssh::Session;

use crate::agent::bootstrap::{self, Cache, Identity, Started};
use crate::api::client::Shared;
use crate::outcome::error::reason;
use crate::route::transport::Named;
use crate::{Error, Event};

/// `host` names the machine for messages.
pub async fn over_ssh(
    client: &Shared,
    host: &str,
    session: &Arc<Session>,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Started, Error> {
    let run = |script| async move {
        session
            .exec(&format!("exec /bin/sh -c '{script}'"))
            .await
            .map_err(|error| error.to_string())
    };
    let agent = bootstrap::start(client, run, Cache::InHome, session.is_loopback(), on_event);
    agent.await.map_err(|why| no_agent(host, &why))
}

pub async fn through(
    client: &Shared,
    transport: &Named,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Started, Error> {
    let run = |script| transport.run(script);
    let agent = bootstrap::start(client, run, Cache::InHome, false, on_event).await;
    agent.map_err(|why| no_agent(&transport.name, &why))
}

fn no_agent(place: &str, why: &str) -> Error {
    Error::Unreachable(format!("cannot start the agent on {place}: {why}"))
}

/// The same agent and the same wire, with no login.
pub fn local(client: &Shared, working_folder: Option<PathBuf>) -> Result<Started, Error> {
    spawn_local(&client.agents.id, working_folder).map_err(|error| {
        Error::Unreachable(format!("cannot start the local agent: {}", reason(&error)))
    })
}

fn spawn_local(id: &str, working_folder: Option<PathBuf>) -> io::Result<Started> {
    let serve = crate::agent::own::local_server()?;
    let platform = Platform::here();
    let folder = private_folder()?.join(format!("{id}-{}", platform.architecture));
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
    Ok(Started {
        input: BufReader::new(Box::pin(input)),
        output: Box::pin(output),
        stderr,
        identity: Identity {
            platform,
            user: rustix::process::geteuid().as_raw(),
            system: wexec_wire::system_id(),
        },
    })
}

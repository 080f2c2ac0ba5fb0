//! Starting the first agent of a route: after a login, through a transport, or on this machine.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::io::BufReader;
use wexec_common::{Platform, private_folder, private_folder_at};
use wexec_ssh::Session;

use super::Pool;
use crate::agent::bootstrap::{self, BootstrapError, Cache};
use crate::agent::{Identity, Started, own};
use crate::outcome::{ConnectError, Error, OnEvent};
use crate::route::NamedTransport;

/// Starts an agent on an SSH session. `host` names the machine in messages.
pub async fn over_ssh(
    pool: &Pool,
    host: &str,
    session: &Arc<Session>,
    on_event: OnEvent<'_>,
) -> Result<Started, Error> {
    let run = |script| async move { session.exec(&format!("exec /bin/sh -c '{script}'")).await };
    let (agents, is_near) = (&pool.agents, session.is_loopback());
    let agent = bootstrap::start(
        agents,
        &pool.stopwatch,
        run,
        Cache::InHome,
        is_near,
        on_event,
    );
    agent.await.map_err(|why| no_agent(host, why))
}

pub async fn through(
    pool: &Pool,
    transport: &NamedTransport,
    on_event: OnEvent<'_>,
) -> Result<Started, Error> {
    let run = |script| transport.run(script);
    let agent = bootstrap::start(
        &pool.agents,
        &pool.stopwatch,
        run,
        Cache::InHome,
        false,
        on_event,
    )
    .await;
    agent.map_err(|why| no_agent(&transport.name, why))
}

fn no_agent(host: &str, error: BootstrapError) -> Error {
    let (host, source) = (host.to_owned(), error.into());
    ConnectError::Agent { host, source }.into()
}

/// Starts an agent on a thread of this process. It speaks the same protocol as any other.
pub fn local(pool: &Pool, working_folder: Option<PathBuf>) -> Result<Started, Error> {
    spawn_local(&pool.agents.id, working_folder)
        .map_err(|error| ConnectError::LocalAgent(error.into()).into())
}

fn spawn_local(id: &str, working_folder: Option<PathBuf>) -> io::Result<Started> {
    let serve = own::local_server()?;
    let platform = Platform::here();
    let folder = private_folder()?.join(format!("{id}-{}", platform.architecture));
    private_folder_at(&folder)?;
    let (ours, theirs) = UnixStream::pair()?;
    let (their_input, stderr) = (theirs.try_clone()?, wexec_ssh::Tail::default());
    let agent_stderr = stderr.clone();
    std::thread::Builder::new()
        .name("agent".into())
        .spawn(move || {
            let served = (their_input.try_clone())
                .and_then(|output| serve(their_input, output, folder, working_folder));
            if let Err(error) = served {
                agent_stderr.push(error.to_string().as_bytes());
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

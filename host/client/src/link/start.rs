//! Starting the first agent of a route: after a login, through a transport, or on this machine.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use tokio::io::BufReader;
use wexec_common::Platform;
use wexec_ssh::Session;

use super::Opening;
use crate::agent::bootstrap::{self, BootstrapError, Cache};
use crate::agent::{Identity, Started, own};
use crate::outcome::{ConnectError, Error};
use crate::route::NamedTransport;
use crate::support::private_subfolder;

/// Starts an agent on an SSH session. `host` names the machine in messages.
pub async fn over_ssh(cx: &mut Opening<'_>, host: &str, ssh: &Session) -> Result<Started, Error> {
    let run = |script| async move { ssh.exec(&format!("exec /bin/sh -c '{script}'")).await };
    let (agents, is_near) = (&cx.pool.agents, ssh.is_loopback());
    let agent = bootstrap::start(agents, run, Cache::InHome, is_near, cx.on_event);
    agent.await.map_err(|why| no_agent(host, why))
}

/// Starts an agent in a shell that the embedder's transport gives.
pub async fn through(cx: &mut Opening<'_>, transport: &NamedTransport) -> Result<Started, Error> {
    let run = &*transport.run;
    let agent = bootstrap::start(&cx.pool.agents, run, Cache::InHome, false, cx.on_event);
    agent.await.map_err(|why| no_agent(&transport.name, why))
}

fn no_agent(host: &str, error: BootstrapError) -> Error {
    let (host, source) = (host.to_owned(), error.into());
    ConnectError::Agent { host, source }.into()
}

/// Starts an agent on a thread of this process. It speaks the same protocol as any other.
pub fn local(id: &str, working_folder: Option<PathBuf>) -> io::Result<Started> {
    let serve = own::local_server()?;
    let platform = Platform::here();
    let folder = private_subfolder(&format!("{id}-{}", platform.architecture))?;
    let (ours, theirs) = UnixStream::pair()?;
    let (their_input, their_output) = (theirs.try_clone()?, theirs.try_clone()?);
    let stderr = wexec_ssh::Tail::default();
    let agent_stderr = stderr.clone();
    let agent = move || {
        if let Err(error) = serve(their_input, their_output, folder, working_folder) {
            agent_stderr.push(error.to_string().as_bytes());
        }
        // The connection sees the end of the stream only once the error is there to be read.
        drop(theirs);
    };
    let thread = std::thread::Builder::new().name("agent".into());
    thread.spawn(agent)?;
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

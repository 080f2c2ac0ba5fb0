//! Lets a host use the local ssh-agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{ChannelOpenHandle, Msg};
use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use tokio::net::UnixStream;

/// The local agent's socket, and the proof of which session is using it.
#[derive(Clone)]
pub struct ForwardedAgent(Arc<(PathBuf, Option<AgentSessionBinding>)>);

impl ForwardedAgent {
    pub fn new(socket: &Path, binding: Option<&AgentSessionBinding>) -> Self {
        Self(Arc::new((socket.to_owned(), binding.cloned())))
    }

    /// Serves one connection from the host. It is refused if no agent listens.
    pub async fn relay(self, channel: russh::Channel<Msg>, reply: ChannelOpenHandle) {
        let (socket, binding) = &*self.0;
        let Ok(mut agent) = UnixStream::connect(socket).await else {
            return;
        };
        if let Some(binding) = binding {
            // This tells the agent that the client is remote; older agents decline it.
            let mut client = AgentClient::connect(&mut agent);
            let _ = client.bind_session(binding, true).await;
        }
        reply.accept().await;
        let _ = tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await;
    }
}

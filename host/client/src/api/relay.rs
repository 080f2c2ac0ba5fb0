//! A program on the host whose input and output the caller holds, such as the far end of rsync.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use wexec_wire::{Launch, MARKER, Terminal};

use super::Host;
use crate::connection::Disconnect;
use crate::outcome::Error;

/// The most bytes that are moved at a time, in each direction.
const PIECE: usize = 256 << 10;

impl Host {
    /// Runs a line with `/bin/sh`, as the route's user and outside the sandbox, with `stream` as its
    /// input and output. Returns the end of its standard error, once its output has ended.
    pub async fn relay(
        &self,
        line: &str,
        stream: impl AsyncRead + AsyncWrite + Unpin,
    ) -> Result<String, Error> {
        let open = self.open(&mut drop).await?;
        self.end_idle_agents(&open, || true).await;
        // The agent relays nothing before it has seen the marker.
        let launch = Launch {
            program: "/bin/sh".to_owned(),
            args: vec!["-c".to_owned(), format!("printf %s '{MARKER}'; {line}")],
            terminal: Terminal::None,
            password: None,
            unless_user: None,
        };
        let opened = open.connection.open_hop(launch, false);
        let (tunnel, mut channel) = opened.map_err(Disconnect::unreachable)?;
        let (input, mut output) = tokio::io::split(stream);
        let sending = async {
            let mut input = tokio::io::BufReader::with_capacity(PIECE, input);
            tokio::io::copy_buf(&mut input, &mut channel.stdin).await
        };
        let receiving = async {
            channel.stdout.read_exact(&mut [0; MARKER.len()]).await?;
            let mut stdout = tokio::io::BufReader::with_capacity(PIECE, &mut channel.stdout);
            tokio::io::copy_buf(&mut stdout, &mut output).await?;
            output.shutdown().await
        };
        // Either side may break off, and the program at the other end then says why.
        tokio::select! {
            _ = sending => {}
            _ = receiving => {}
        }
        match tunnel.end() {
            Some(Err(lost)) => Err(lost.outcome_unknown()),
            _ => Ok(channel.stderr.text()),
        }
    }
}

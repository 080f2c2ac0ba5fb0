//! The controller's side of `bootstrap.sh`: from a shell on the target to a running agent.

use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::{Instant, timeout};
use tracing::Instrument;
use wexec_common::Platform;
use wexec_ssh::{Channel, Tail};
use wexec_wire::{AGENT_FLAG, CHUNK, MARKER, PROTOCOL};

use super::image::{self, Agents, ImageError};
use crate::outcome::{Event, OnEvent, Shipment};
use crate::support::{Cause, Excerpt, Phase, blocking, excerpt};

const MAX_SILENCE: Duration = Duration::from_secs(30);
/// How long rc files may go on printing, so that a drip cannot hold a login for ever.
const MAX_NOISE: Duration = Duration::from_secs(120);
/// The most lines that the script and the agent print between them.
const MAX_LINES: usize = 16;
/// The most that rc files may print before the agent starts.
const MAX_NOISE_BYTES: u64 = 1 << 20;
/// The script tries five folders at most.
const MAX_SHIPMENTS: u32 = 5;

/// An agent that has greeted us and now speaks frames.
pub struct Started {
    pub input: BufReader<Pin<Box<dyn AsyncRead + Send>>>,
    pub output: Pin<Box<dyn AsyncWrite + Send>>,
    pub stderr: Tail,
    pub identity: Identity,
}

/// What an agent says of itself in its greeting.
pub struct Identity {
    pub platform: Platform,
    pub user: u32,
    /// The system that it runs on, from [`wexec_wire::system_id`].
    pub system: String,
}

impl Identity {
    fn parse(words: &[&str]) -> Option<Identity> {
        let [machine, is_limited, user, system] = words else {
            return None;
        };
        Some(Identity {
            platform: Platform {
                architecture: image::architecture(machine)?,
                has_limited_address_space: is_limited.parse().ok()?,
            },
            user: user.parse().ok()?,
            system: excerpt(system),
        })
    }
}

/// The place where an agent is kept on a target, if it can be.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    InHome,
    /// A shared folder. A become user's home is often an application's, which tasks expect to own
    /// whole.
    OutsideHome,
}

/// Why no agent was started.
#[derive(Debug, thiserror::Error)]
pub enum BootstrapError {
    #[error("{0}")]
    NoShell(#[source] Cause),
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error("the login did not run our command{0}")]
    NotRun(Excerpt),
    #[error("the agent did not start{said}")]
    NotStarted { was_cached: bool, said: Excerpt },
    #[error("the login was silent for {MAX_SILENCE:?}{0}")]
    Silent(Excerpt),
    #[error("the login prints without end{0}")]
    EndlessNoise(Excerpt),
    #[error("{0}{1}")]
    Read(#[source] std::io::Error, Excerpt),
    #[error("it stopped taking the agent{0}")]
    Write(Excerpt),
    #[error("no folder there can hold the agent: {}", .0.join("; "))]
    NoFolder(Vec<String>),
    #[error("its agent speaks protocol {0:.20} on {1:.20}, and this controller speaks {PROTOCOL}")]
    Protocol(String, String),
    #[error("it answered the bootstrap with {0:?}")]
    UnexpectedLine(String),
    #[error("it answered the bootstrap without end")]
    EndlessLines,
}

/// Starts an agent, and ships it first if the target lacks it.
///
/// `run` starts `/bin/sh -c SCRIPT` on the target. `is_near` says that moving bytes there costs
/// less than compressing them.
pub async fn start<E: Into<Cause>, F: Future<Output = Result<Channel, E>>>(
    agents: &Agents,
    run: impl Fn(String) -> F,
    cache: Cache,
    is_near: bool,
    on_event: OnEvent<'_>,
) -> Result<Started, BootstrapError> {
    let attempts = async {
        let (mut timer, mut fresh) = (agents.stopwatch.start(Phase::StartAgent), false);
        let on_event = &mut |shipped| {
            timer.phase = Phase::ShipAgent;
            on_event(shipped)
        };
        loop {
            let channel = run(script(&agents.id, cache, fresh)).await;
            let channel = channel.map_err(|error| BootstrapError::NoShell(error.into()))?;
            let handshake = Handshake {
                input: BufReader::new(channel.stdout),
                output: channel.stdin,
                stderr: channel.stderr,
                agents,
                is_near,
                noise: String::new(),
                bytes_left: MAX_NOISE_BYTES,
            };
            match handshake.follow(on_event).await {
                // A cached agent may be damaged, so it is shipped anew once.
                Err(BootstrapError::NotStarted { was_cached, .. }) if was_cached && !fresh => {
                    fresh = true
                }
                outcome => return outcome,
            }
        }
    };
    attempts.instrument(tracing::info_span!("bootstrap")).await
}

/// Has a shell that reads its commands from `channel` run `script`, and nothing after it.
pub async fn feed(mut channel: Channel, script: &str) -> Channel {
    // The script is one line, so that the shell has read it all before anything else comes.
    let line = format!("{script} exit\n");
    // If these fail, the next read will show why.
    let _ = channel.stdin.write_all(line.as_bytes()).await;
    let _ = channel.stdin.flush().await;
    channel
}

fn script(id: &str, cache: Cache, fresh: bool) -> String {
    let lines = include_str!("bootstrap.sh").lines().map(str::trim);
    let code: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let [home, fresh] = [cache == Cache::InHome, fresh].map(|is_set| if is_set { "1" } else { "" });
    format!(
        "id={id}; mark={MARKER}; flag={AGENT_FLAG}; home={home}; fresh={fresh}; {}",
        code.join(" ")
    )
}

/// The controller's side of the script's dialogue, up to the agent's greeting.
struct Handshake<'a> {
    input: BufReader<Pin<Box<dyn AsyncRead + Send>>>,
    output: Pin<Box<dyn AsyncWrite + Send>>,
    stderr: Tail,
    agents: &'a Agents,
    is_near: bool,
    /// What the target printed that was not meant for us.
    noise: String,
    bytes_left: u64,
}

impl Handshake<'_> {
    async fn follow(mut self, on_event: OnEvent<'_>) -> Result<Started, BootstrapError> {
        let (mut has_shell, mut shipments, mut skipped) = (false, 0, Vec::new());
        let mut lines = 0;
        while let Some(line) = self.next_line().await? {
            lines += 1;
            if lines > MAX_LINES {
                return Err(BootstrapError::EndlessLines);
            }
            let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let words: Vec<_> = rest.split_whitespace().collect();
            match (verb, &words[..]) {
                ("shell", []) => has_shell = true,
                ("skip", _) => skipped.push(excerpt(rest)),
                ("send", [system, machine, gzip @ ..]) if shipments < MAX_SHIPMENTS => {
                    shipments += 1;
                    let bytes = self.ship(system, machine, !gzip.is_empty()).await?;
                    tracing::debug!(bytes, "shipped the agent");
                    let what = Shipment::Agent;
                    on_event(Event::Shipped { what, bytes });
                }
                ("ready", [protocol, machine, ..]) => {
                    let (Some(identity), Ok(PROTOCOL)) =
                        (Identity::parse(&words[1..]), protocol.parse())
                    else {
                        let (protocol, machine) = (excerpt(protocol), excerpt(machine));
                        return Err(BootstrapError::Protocol(protocol, machine));
                    };
                    return Ok(Started {
                        identity,
                        input: self.input,
                        output: self.output,
                        stderr: self.stderr,
                    });
                }
                ("broken", [machine, why @ ..]) => {
                    let why = excerpt(&why.join(" "));
                    return Err(self.agents.cannot_run_on(machine, why).into());
                }
                ("nowhere", []) => {
                    skipped.truncate(8);
                    return Err(BootstrapError::NoFolder(skipped));
                }
                _ => return Err(BootstrapError::UnexpectedLine(excerpt(&line))),
            }
        }
        let (was_cached, said) = (shipments == 0, self.said());
        if !has_shell {
            return Err(BootstrapError::NotRun(said));
        }
        Err(BootstrapError::NotStarted { was_cached, said })
    }

    /// Returns the next line of the script or the agent without its marker, or `None` at the end.
    async fn next_line(&mut self) -> Result<Option<String>, BootstrapError> {
        let began = Instant::now();
        loop {
            let mut line = Vec::new();
            let mut input = (&mut self.input).take(self.bytes_left);
            let read = timeout(MAX_SILENCE, input.read_until(b'\n', &mut line)).await;
            self.bytes_left = input.limit();
            let line = String::from_utf8_lossy(&line);
            let (noise, ours) = line.split_once(&format!("{MARKER}: ")).unzip();
            self.noise += noise.unwrap_or(&line);
            match read {
                Err(_) => return Err(BootstrapError::Silent(self.said())),
                Ok(Err(error)) => return Err(BootstrapError::Read(error, self.said())),
                Ok(Ok(_)) if self.bytes_left == 0 || began.elapsed() > MAX_NOISE => {
                    return Err(BootstrapError::EndlessNoise(self.said()));
                }
                Ok(Ok(0)) => return Ok(None),
                Ok(Ok(_)) if ours.is_some() => {
                    return Ok(ours.map(|text| text.trim_end().to_owned()));
                }
                Ok(Ok(_)) => {}
            }
        }
    }

    async fn ship(
        &mut self,
        system: &str,
        machine: &str,
        has_gzip: bool,
    ) -> Result<u64, BootstrapError> {
        let (system, machine, compress) =
            (excerpt(system), excerpt(machine), has_gzip && !self.is_near);
        let agents = self.agents.clone();
        let image = blocking(move || agents.image(&system, &machine, compress)).await?;
        let unpack = if image.is_gzip { "gzip" } else { "cat" };
        let header = format!("{unpack} {} {}\n", image.bytes.len(), image.digest.hex());
        for piece in std::iter::once(header.as_bytes()).chain(image.bytes.chunks(CHUNK)) {
            let output = &mut self.output;
            let write = async { output.write_all(piece).await.and(output.flush().await) };
            if !matches!(timeout(MAX_SILENCE, write).await, Ok(Ok(()))) {
                return Err(BootstrapError::Write(self.said()));
            }
        }
        Ok(image.bytes.len() as u64)
    }

    fn said(&self) -> Excerpt {
        Excerpt::of(&format!("{} {}", self.noise, self.stderr.text()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_script_survives_any_login_shell() {
        assert!(!super::script("0", super::Cache::InHome, true).contains(['\'', '\\', '!', '\n']));
    }
}

//! The controller's side of `bootstrap.sh`: from a shell on the target to a running agent.

use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::{Instant, timeout};
use wexec_common::Platform;
use wexec_ssh::{Channel, Tail};
use wexec_wire::{AGENT_FLAG, CHUNK, MARKER, PROTOCOL};

use crate::agent::image::{self, Agents};
use crate::api::client::Shared;
use crate::{Event, Phase, Shipment};

const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// How long rc files may go on printing, so that a drip cannot hold a login for ever.
const LONGEST_NOISE: Duration = Duration::from_secs(120);
/// The script and the agent say no more than this.
const MAX_LINES: usize = 16;
/// What rc files may print before the agent starts.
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
    /// See [`wexec_wire::system_id`].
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

/// Where an agent would rather keep itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    InHome,
    /// A become user's home is often an application's folder, which tasks expect to own whole.
    OutsideHome,
}

enum Failure {
    /// The cached agent did not start. Shipping it anew may help.
    Stale(String),
    Final(String),
}

/// `run` starts `/bin/sh -c SCRIPT` on the target. `is_near` says that moving bytes there costs
/// less than compressing them.
pub async fn start<F>(
    client: &Shared,
    run: impl Fn(String) -> F,
    cache: Cache,
    is_near: bool,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Started, String>
where
    F: Future<Output = Result<Channel, String>>,
{
    let (agents, mut fresh) = (&client.agents, false);
    let mut lap = client.stopwatch.start(Phase::StartAgent);
    let on_event = &mut |shipped| {
        lap.rename(Phase::ShipAgent);
        on_event(shipped)
    };
    loop {
        let dialogue = Dialogue::new(
            run(script(&agents.id, cache, fresh)).await?,
            agents,
            is_near,
        );
        match dialogue.follow(on_event).await {
            Ok(started) => return Ok(started),
            Err(Failure::Stale(_)) if !fresh => fresh = true,
            Err(Failure::Stale(why) | Failure::Final(why)) => return Err(why),
        }
    }
}

/// Has a shell that reads its commands from `channel` run `script`, and nothing after it.
pub async fn feed(mut channel: Channel, script: &str) -> Channel {
    // One line, so that the shell has read it all before anything else comes.
    let line = format!("{script} exit\n");
    // Reading will show why, if these fail.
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

struct Dialogue {
    input: BufReader<Pin<Box<dyn AsyncRead + Send>>>,
    output: Pin<Box<dyn AsyncWrite + Send>>,
    stderr: Tail,
    agents: Agents,
    is_near: bool,
    /// What the target printed that was not meant for us.
    noise: String,
    bytes_left: u64,
}

impl Dialogue {
    fn new(channel: Channel, agents: &Agents, is_near: bool) -> Dialogue {
        Dialogue {
            input: BufReader::new(channel.stdout),
            output: channel.stdin,
            stderr: channel.stderr,
            agents: agents.clone(),
            is_near,
            noise: String::new(),
            bytes_left: MAX_NOISE_BYTES,
        }
    }

    async fn follow(
        mut self,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Started, Failure> {
        let (mut has_shell, mut shipments, mut skipped) = (false, 0, Vec::new());
        let mut lines = 0;
        while let Some(line) = self.next_line().await.map_err(Failure::Final)? {
            lines += 1;
            if lines > MAX_LINES {
                return Err(Failure::Final(
                    "it answered the bootstrap without end".to_owned(),
                ));
            }
            let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let words: Vec<_> = rest.split_whitespace().collect();
            match (verb, &words[..]) {
                ("shell", []) => has_shell = true,
                ("skip", _) => skipped.push(rest.to_owned()),
                ("send", [system, machine, gzip @ ..]) if shipments < MAX_SHIPMENTS => {
                    shipments += 1;
                    let bytes = self
                        .ship(system, machine, !gzip.is_empty())
                        .await
                        .map_err(Failure::Final)?;
                    on_event(Event::Shipped {
                        what: Shipment::Agent,
                        bytes,
                    });
                }
                ("ready", [protocol, machine, ..]) => {
                    let identity =
                        Identity::parse(&words[1..]).filter(|_| protocol.parse() == Ok(PROTOCOL));
                    let mismatch = || {
                        let (protocol, machine) = (excerpt(protocol), excerpt(machine));
                        format!(
                            "its agent speaks protocol {protocol:.20} on {machine:.20}, and this controller speaks {PROTOCOL}"
                        )
                    };
                    return Ok(Started {
                        identity: identity.ok_or_else(|| Failure::Final(mismatch()))?,
                        input: self.input,
                        output: self.output,
                        stderr: self.stderr,
                    });
                }
                ("broken", [machine, why @ ..]) => {
                    let why = excerpt(&why.join(" "));
                    return Err(Failure::Final(self.agents.cannot_run_on(machine, &why)));
                }
                ("nowhere", []) => {
                    let reasons: Vec<_> = skipped.iter().take(8).map(|why| excerpt(why)).collect();
                    return Err(Failure::Final(format!(
                        "no folder there can hold the agent: {}",
                        reasons.join("; ")
                    )));
                }
                _ => {
                    return Err(Failure::Final(format!(
                        "it answered the bootstrap with {:?}",
                        excerpt(&line)
                    )));
                }
            }
        }
        Err(match (has_shell, shipments) {
            (false, _) => Failure::Final(self.quoting("the login did not run our command")),
            (true, 0) => Failure::Stale(self.quoting("the agent did not start")),
            (true, _) => Failure::Final(self.quoting("the agent did not start")),
        })
    }

    /// The next line of the script or the agent, without the marker. `None` at the end of output.
    async fn next_line(&mut self) -> Result<Option<String>, String> {
        let began = Instant::now();
        loop {
            let mut line = Vec::new();
            let mut input = (&mut self.input).take(self.bytes_left);
            let read = timeout(LONGEST_SILENCE, input.read_until(b'\n', &mut line)).await;
            self.bytes_left = input.limit();
            let line = String::from_utf8_lossy(&line);
            let (noise, ours) = line.split_once(&format!("{MARKER}: ")).unzip();
            self.noise += noise.unwrap_or(&line);
            match read {
                Err(_) => {
                    return Err(
                        self.quoting(&format!("the login was silent for {LONGEST_SILENCE:?}"))
                    );
                }
                Ok(Err(error)) => return Err(self.quoting(&error.to_string())),
                Ok(Ok(_)) if self.bytes_left == 0 || began.elapsed() > LONGEST_NOISE => {
                    return Err(self.quoting("the login prints without end"));
                }
                Ok(Ok(0)) => return Ok(None),
                Ok(Ok(_)) if ours.is_some() => {
                    return Ok(ours.map(|text| text.trim_end().to_owned()));
                }
                Ok(Ok(_)) => {}
            }
        }
    }

    async fn ship(&mut self, system: &str, machine: &str, has_gzip: bool) -> Result<u64, String> {
        let (system, machine, compress) =
            (excerpt(system), excerpt(machine), has_gzip && !self.is_near);
        let agents = self.agents.clone();
        let image =
            crate::api::client::blocking(move || agents.image(&system, &machine, compress)).await?;
        let unpack = if image.is_gzip { "gzip" } else { "cat" };
        let header = format!("{unpack} {} {}\n", image.bytes.len(), image.digest.hex());
        for piece in [header.as_bytes()]
            .into_iter()
            .chain(image.bytes.chunks(CHUNK))
        {
            let output = &mut self.output;
            let write = async { output.write_all(piece).await.and(output.flush().await) };
            if !matches!(timeout(LONGEST_SILENCE, write).await, Ok(Ok(()))) {
                return Err(self.quoting("it stopped taking the agent"));
            }
        }
        Ok(image.bytes.len() as u64)
    }

    fn quoting(&self, problem: &str) -> String {
        match excerpt(&format!("{} {}", self.noise, self.stderr.text())) {
            said if said.is_empty() => problem.to_owned(),
            said => format!("{problem}; the target said: {said}"),
        }
    }
}

/// The end of a target's words, as one line that is safe to print.
pub fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 500;
    let text = text.trim_end();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..];
    let words: Vec<_> = end
        .split_whitespace()
        .map(|word| word.replace(char::is_control, "?"))
        .collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_script_survives_any_login_shell() {
        assert!(!super::script("0", super::Cache::InHome, true).contains(['\'', '\\', '!', '\n']));
    }
}

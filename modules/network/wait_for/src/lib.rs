mod connections;

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use python_regex::LinePattern;
use wexec_sdk::{Error, ErrorKind, Map, Outcome, Result, Value, bail, files, http, task};

const MAX_BANNER_BYTES: u32 = 1 << 20;

/// Wait for a port, a file or some time.
#[derive(wexec_sdk::Args)]
#[args(exclusive = ["port", "path"])]
struct Args {
    /// The machine that has the port, as the target names it.
    #[arg(default = "127.0.0.1")]
    host: String,
    /// The TCP port to wait for.
    port: Option<u16>,
    /// The file to wait for. With neither this nor `port`, the whole `timeout` is waited.
    path: Option<PathBuf>,
    /// `started` or `present`; `stopped` or `absent`; or `drained`, for a port with no connections.
    #[arg(default = "started")]
    state: State,
    /// A Python regular expression that the file, or what the port says, must match. It has no
    /// part in `stopped` and `absent`.
    search_regex: Option<String>,
    /// Seconds after which to fail, `delay` included.
    #[arg(default = 300)]
    timeout: u32,
    /// Seconds to wait before the first look.
    #[arg(default = 0)]
    delay: u32,
    /// Seconds between two looks. By default the pause grows from 10 ms to one second.
    sleep: Option<u32>,
    /// Seconds that one connection may take.
    #[arg(default = 5)]
    connect_timeout: u32,
    /// The TCP states that keep a port from being drained.
    #[arg(default = ["ESTABLISHED", "FIN_WAIT1", "FIN_WAIT2", "SYN_RECV", "SYN_SENT", "TIME_WAIT"])]
    active_connection_states: Vec<String>,
    /// Addresses whose connections do not keep a port from being drained.
    exclude_hosts: Vec<String>,
    /// The message to fail with.
    msg: Option<String>,
}

#[derive(wexec_sdk::Args, PartialEq, Clone, Copy)]
enum State {
    Absent,
    Drained,
    Present,
    Started,
    Stopped,
}

impl State {
    fn must_go(self) -> bool {
        matches!(self, State::Absent | State::Stopped)
    }
}

#[wexec_sdk::module(
    net = ["tcp://{host}:{port}"],
    read = ["{path}", "/proc/net/tcp", "/proc/net/tcp6"],
    deadline = 86400,
    example = "- wait_for:\n    port: 8080\n    timeout: 60"
)]
fn wait_for(args: Args) -> Result<Outcome> {
    match args.state {
        _ if task::check_mode() => {
            return Ok(Outcome::skipped("wait_for does not wait in check mode"));
        }
        State::Stopped | State::Drained if args.path.is_some() => {
            bail!("state=stopped and state=drained are for a port; for a path use state=absent")
        }
        state if state != State::Drained && !args.exclude_hosts.is_empty() => {
            bail!("exclude_hosts should only be with state=drained")
        }
        _ => {}
    }
    // What is to go must be gone, whatever it says until then.
    let sought =
        (args.search_regex.as_deref()).filter(|text| !text.is_empty() && !args.state.must_go());
    let pattern = sought
        .map(|text| LinePattern::new(&format!("(?m){text}")))
        .transpose()?;
    let start = Instant::now();
    let left = || seconds(args.timeout).saturating_sub(start.elapsed());
    sleep(seconds(args.delay));

    let mut seen = Vec::new();
    while !is_ready(&args, pattern.as_ref(), left(), &mut seen)? {
        if left().is_zero() {
            let message = args.msg.clone().unwrap_or_else(|| complaint(&args));
            return Err(Error::new(message).with("elapsed", start.elapsed().as_secs()));
        }
        let waited = start.elapsed().saturating_sub(seconds(args.delay));
        let pause = args.sleep.map_or((waited / 4).min(seconds(1)), seconds);
        sleep(pause.max(Duration::from_millis(10)).min(left()));
    }

    let groups = pattern.as_ref().map(|pattern| pattern.groups(&seen));
    let (mut numbered, mut named) = (Vec::new(), Map::new());
    for (name, bytes) in groups.transpose()?.unwrap_or_default() {
        let text = Value::from(bytes.map(wexec_sdk::raw_bytes::decode));
        named.extend(name.map(|name| (name.to_owned(), text.clone())));
        numbered.push(text);
    }
    let state = ["absent", "drained", "present", "started", "stopped"][args.state as usize];
    Ok(Outcome::unchanged()
        .with("state", state)
        .with("port", args.port)
        .with("path", args.path.as_deref().map(Path::to_string_lossy))
        .with("search_regex", args.search_regex.clone())
        .with("match_groups", numbered)
        .with("match_groupdict", named)
        .with_all(
            args.path
                .as_ref()
                .map(|path| file_attributes::describe(path, true))
                .unwrap_or_default(),
        )
        .with("elapsed", start.elapsed().as_secs()))
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// Leaves what it searched in `seen`.
fn is_ready(
    args: &Args,
    pattern: Option<&LinePattern>,
    left: Duration,
    seen: &mut Vec<u8>,
) -> Result<bool> {
    let must_go = args.state.must_go();
    let found = match (args.port, &args.path) {
        (Some(port), _) if args.state == State::Drained => {
            return connections::are_drained(args, port);
        }
        (Some(port), _) => {
            let most = if pattern.is_some() {
                MAX_BANNER_BYTES
            } else {
                0
            };
            let patience = seconds(args.connect_timeout).min(left).max(seconds(1));
            http::reach(&args.host, port, patience, most)
        }
        (_, Some(path)) if pattern.is_some() => files::read(path),
        (_, Some(path)) if files::exists(path)? => Ok(Vec::new()),
        (_, Some(_)) => return Ok(must_go),
        (None, None) => return Ok(left.is_zero()),
    };
    *seen = match found {
        Ok(bytes) => bytes,
        Err(error) => match error.kind() {
            ErrorKind::NotFound => return Ok(must_go),
            ErrorKind::Other | ErrorKind::TimedOut if args.port.is_some() => return Ok(must_go),
            _ => return Err(error),
        },
    };
    Ok(pattern.map_or(Ok(true), |pattern| pattern.is_match(seen))? != must_go)
}

fn complaint(args: &Args) -> String {
    let place = match (&args.path, args.port.unwrap_or_default()) {
        (Some(path), _) => path.display().to_string(),
        (None, port) => format!("{}:{port}", args.host),
    };
    let awaited = match (args.state, &args.search_regex) {
        (State::Drained, _) => format!("{place} to drain"),
        (State::Absent | State::Stopped, _) if args.path.is_some() => {
            format!("{place} to be absent.")
        }
        (State::Absent | State::Stopped, _) => format!("{place} to stop."),
        (_, Some(sought)) => format!("search string {sought} in {place}"),
        _ if args.path.is_some() => format!("file {place}"),
        _ => place,
    };
    format!("Timeout when waiting for {awaited}")
}

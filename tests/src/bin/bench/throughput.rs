//! Many calls on one open connection, through the library and through `wexec serve`.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use futures::stream::{self, StreamExt, TryStreamExt};
use wexec_client::{Call, Client, Host, Options, Route};
use wexec_tests::built;

use crate::connection::{agents_kib, login, stat, stat_once};
use crate::measure::{Finding, block_on, race, resident_kib};

const IN_FLIGHT: usize = 64;
const CALLS_PER_TURN: usize = 1000;
const TURNS: usize = 11;

pub fn in_flight() -> Result<Finding> {
    block_on(async {
        let library = Library::new()?;
        let together = async || library.calls(IN_FLIGHT).await;
        let (together, in_turn) = race(TURNS, together, async || library.calls(1).await).await?;
        library.client.close().await;
        let [together, in_turn] = [together, in_turn].map(|time| time / CALLS_PER_TURN as u32);
        Ok(Finding::ratio(
            ("in flight", together),
            ("in turn", in_turn),
            0.5,
        ))
    })
}

/// The worse of two ratios: for calls in turn, and in flight together.
pub fn serve() -> Result<Finding> {
    block_on(async {
        let (library, mut serve) = (Library::new()?, Serve::start()?);
        let mut compare = async |name, width| {
            let served = async || serve.calls(CALLS_PER_TURN, width);
            let (served, direct) = race(TURNS, served, async || library.calls(width).await).await?;
            let [served, direct] = [served, direct].map(|time| time / CALLS_PER_TURN as u32);
            anyhow::Ok(Finding::ratio((name, served), ("library", direct), 2.0))
        };
        let in_turn = compare("in turn: serve", 1).await?;
        let together = compare("in flight: serve", IN_FLIGHT).await?;
        library.client.close().await;
        serve.end()?;
        Ok(Finding {
            figure: in_turn.figure.max(together.figure),
            detail: format!("{}; {}", in_turn.detail, together.detail),
            ..together
        })
    })
}

/// The controller is `wexec serve`, and so the library too.
pub fn million() -> Result<Finding> {
    let mut serve = Serve::start()?;
    let controller = Path::new("/proc").join(serve.process.id().to_string());
    let mut mib_after = |calls| {
        serve.calls(calls, IN_FLIGHT)?;
        let agent = agents_kib("/home/plain/.wexec", "VmRSS")?;
        anyhow::Ok([resident_kib(&controller)?, agent].map(|kib| kib as f64 / 1024.0))
    };
    let (before, after) = (mib_after(100_000)?, mib_after(1_000_000)?);
    serve.end()?;
    Ok(Finding {
        figure: (after[0] - before[0]).max(after[1] - before[1]),
        goal: 2.0,
        detail: format!(
            "MiB gained; controller {:.1} to {:.1}, agent {:.1} to {:.1}",
            before[0], after[0], before[1], after[1]
        ),
    })
}

struct Library {
    client: Client,
    host: Host,
    call: Call,
}

impl Library {
    fn new() -> Result<Library> {
        let client = Client::new(Options::default());
        let host = client.host("web1", Route::ssh(login("deploy", 22)));
        let call = stat(&client)?;
        Ok(Library { client, host, call })
    }

    async fn calls(&self, width: usize) -> Result<()> {
        let calls = stream::iter(0..CALLS_PER_TURN).map(|_| stat_once(&self.host, &self.call));
        calls.buffer_unordered(width).try_collect().await
    }
}

struct Serve {
    process: Child,
    requests: BufWriter<ChildStdin>,
    answers: BufReader<ChildStdout>,
    last_id: u64,
}

impl Serve {
    fn start() -> Result<Serve> {
        let mut command = Command::new(built::wexec());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.arg("serve").spawn()?;
        let stdout = process.stdout.take().context("no stdout")?;
        let mut answers = BufReader::with_capacity(64 << 10, stdout);
        answers.skip_until(b'\n')?;
        Ok(Serve {
            requests: BufWriter::new(process.stdin.take().context("no stdin")?),
            answers,
            process,
            last_id: 0,
        })
    }

    /// Keeps `width` of them in flight.
    fn calls(&mut self, count: usize, width: usize) -> Result<()> {
        const CALL: &str = r#""host":"plain@web1","module":"stat","args":{"path":"/etc/passwd"}"#;
        let (mut sent, mut answer) = (0, String::new());
        for answered in 0..count {
            while sent < count.min(answered + width) {
                (sent, self.last_id) = (sent + 1, self.last_id + 1);
                writeln!(self.requests, r#"{{"id":{},{CALL}}}"#, self.last_id)?;
            }
            if !self.answers.buffer().contains(&b'\n') {
                self.requests.flush()?;
            }
            answer.clear();
            self.answers.read_line(&mut answer)?;
            ensure!(answer.contains(r#""isreg":true"#), "stat gave {answer}");
        }
        Ok(())
    }

    fn end(mut self) -> Result<()> {
        drop(self.requests);
        ensure!(self.process.wait()?.success(), "wexec serve failed");
        Ok(())
    }
}

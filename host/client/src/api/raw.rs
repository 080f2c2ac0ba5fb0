//! A shell line over the SSH login itself, for targets on which no agent can start.

use serde_json::{Value, json};
use wexec_manifest::{Map, raw_bytes};
use wexec_ssh::{Piece, Running};
use wexec_wire::{Limits, Status, Stream};

use super::Host;
use crate::module::Module;
use crate::outcome::{CallError, ConnectError, Error, Event, OnEvent, Report};
use crate::support::Cause;

/// The status that `ssh` exits with when the command has none.
const NO_STATUS: u32 = 255;

impl Host {
    /// Has the login's shell, or else `shell`, run `line`, outside any sandbox and with no input.
    /// The result has `rc`, `stdout` and `stderr`. Of the limits, `output` and `timeout` apply.
    ///
    /// A route that is a bare SSH login needs no agent. Any other uses its agent, and `/bin/sh`.
    pub async fn raw(
        &self,
        line: &str,
        shell: Option<&str>,
        limits: &Limits,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Report, Error> {
        let quoted = shlex::try_quote(line).map_err(failed)?;
        let command = match shell {
            Some(shell) => format!("{shell} -c {quoted}"),
            None => line.to_owned(),
        };
        if self.link.is_outdated() {
            self.connect(&mut on_event).await?;
        }
        if let Some(session) = self.link.session(&self.client.pool).await? {
            if let Some(open) = self.link.current() {
                self.end_idle_agents(&open, || true).await;
            }
            match session.run(&command).await {
                Ok(running) => {
                    let followed = self.follow_raw(running, limits, &mut on_event);
                    return self
                        .logged("raw", followed, |report| Some(report.status))
                        .await;
                }
                // Under `MaxSessions 1` the agent has the only channel.
                Err(_) if self.is_connected() => {}
                Err(error) => return Err(ConnectError::Ssh(error.into()).into()),
            }
        }
        let module = Module::find("ansible.builtin.shell").map_err(failed)?;
        let arguments = json!({"cmd": command, "strip_empty_ends": false});
        let call = module.call_json(arguments).map_err(failed)?;
        self.call_with(&call.limits(limits.clone()), on_event).await
    }

    async fn follow_raw(
        &self,
        mut running: Running,
        limits: &Limits,
        on_event: OnEvent<'_>,
    ) -> Result<Report, Error> {
        let mut streams =
            [Stream::Stdout, Stream::Stderr].map(|stream| Capture::new(stream, limits));
        let mut rc = NO_STATUS;
        let reading = async {
            while let Some(piece) = running.next().await? {
                match piece {
                    Piece::Stdout(bytes) => streams[0].add(&bytes, on_event),
                    Piece::Stderr(bytes) => streams[1].add(&bytes, on_event),
                    Piece::Exit(status) => rc = status,
                }
            }
            Ok::<_, std::io::Error>(())
        };
        let timeout = limits.timeout.unwrap_or(std::time::Duration::MAX);
        let stop = tokio::select! {
            read = reading => {
                read.map_err(|error| Error::OutcomeUnknown(error.into()))?;
                None
            }
            () = tokio::time::sleep(timeout) => Some(json!({
                "msg": format!("raw timed out after {timeout:?}"),
                "timedout": {"period": timeout.as_secs()},
            })),
            () = self.link.ending.notified() => Some(json!({"msg": "raw was stopped"})),
        };

        let mut result = Map::new();
        let mut add = |keys| {
            if let Value::Object(keys) = keys {
                result.extend(keys);
            }
        };
        add(json!({"changed": true, "rc": rc}));
        let cut = streams.iter().filter(|capture| capture.is_cut());
        let cut_streams = Vec::from_iter(cut.map(|capture| capture.stream));
        if !cut_streams.is_empty() {
            let what = format!("the output was cut at {}", Limits::show_size(limits.output));
            let sentence = Limits::broken("output", &what);
            add(json!({"warnings": [sentence], "output_cut": sentence}));
        }
        if stop.is_some() {
            // A failure is shown without -v, and Ansible's has no output here.
            running.kill().await;
        } else {
            let [stdout, stderr] = streams.map(Capture::finish);
            add(json!({"stdout": stdout, "stderr": stderr}));
        }
        let failure = stop.or((rc != 0).then(|| json!({"msg": "non-zero return code"})));
        let status = if let Some(failure) = failure {
            add(failure);
            add(json!({"failed": true}));
            Status::Failed
        } else {
            self.client.pool.count_change(&self.link.route);
            Status::Changed
        };
        let mut report = Report::from_result(status, result);
        report.cut_streams = cut_streams;
        Ok(report)
    }
}

fn failed(error: impl Into<Cause>) -> Error {
    CallError::Prepare("raw".to_owned(), error.into()).into()
}

/// The output that has come on one stream, up to its limit.
struct Capture {
    stream: Stream,
    kept: Vec<u8>,
    /// How much of `kept` has been passed on live.
    shown: usize,
    total: u64,
    limit: u64,
}

impl Capture {
    fn new(stream: Stream, limits: &Limits) -> Capture {
        Capture {
            stream,
            kept: Vec::new(),
            shown: 0,
            total: 0,
            limit: limits.output,
        }
    }

    /// Keeps more output. Only whole lines are passed on, so that no secret is split before
    /// masking.
    fn add(&mut self, bytes: &[u8], on_event: OnEvent<'_>) {
        let room = self.limit.saturating_sub(self.total);
        let room = room.min(bytes.len() as u64);
        let (start, new) = (self.kept.len(), &bytes[..room as usize]);
        self.total += bytes.len() as u64;
        self.kept.extend(new);
        if let Some(last) = new.iter().rposition(|byte| *byte == b'\n') {
            let text = String::from_utf8_lossy(&self.kept[self.shown..=start + last]).into_owned();
            self.shown = start + last + 1;
            let stream = self.stream;
            on_event(Event::Output { stream, text });
        }
    }

    fn is_cut(&self) -> bool {
        self.total > self.limit
    }

    fn finish(self) -> String {
        if !self.is_cut() {
            return raw_bytes::decode(&self.kept).into_owned();
        }
        let lines = raw_bytes::decode(&self.kept[..self.shown]);
        let (limit, total) = (Limits::show_size(self.limit), self.total);
        format!("{lines}[wexec: output cut at {limit} of {total} bytes]")
    }
}

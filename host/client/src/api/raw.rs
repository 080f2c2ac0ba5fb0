//! A shell line over the SSH login itself, for targets on which no agent can start.

use serde_json::json;
use wexec_manifest::{Map, raw_bytes};
use wexec_ssh::{Piece, Running};
use wexec_wire::{Limits, Status, Stream};

use super::Host;
use crate::module::Module;
use crate::outcome::{CallError, ConnectError, Error, Event, OnEvent, Report};
use crate::support::Cause;

/// What `ssh` exits with when the command has no exit status.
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
                Ok(running) => return self.follow_raw(running, limits, &mut on_event).await,
                // Under `MaxSessions 1` the agent has the only channel.
                Err(_) if self.is_connected() => {}
                Err(error) => return Err(ConnectError::Ssh(error.into()).into()),
            }
        }
        let module = Module::find("ansible.builtin.shell").map_err(failed)?;
        let arguments = [("cmd", json!(command)), ("strip_empty_ends", json!(false))];
        let call = module.call(object(arguments)).map_err(failed)?;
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
            () = tokio::time::sleep(timeout) => Some(object([
                ("msg", json!(format!("raw timed out after {timeout:?}"))),
                ("timedout", json!({"period": timeout.as_secs()})),
            ])),
            () = self.link.ending.notified() => Some(object([("msg", json!("raw was stopped"))])),
        };

        let mut result = object([("changed", json!(true)), ("rc", json!(rc))]);
        let cut = streams.iter().filter(|capture| capture.is_cut());
        let cut_streams = Vec::from_iter(cut.map(|capture| capture.stream));
        if !cut_streams.is_empty() {
            let what = format!("the output was cut at {}", Limits::show_size(limits.output));
            let sentence = Limits::broken("output", &what);
            result.extend(object([
                ("warnings", json!([sentence])),
                ("output_cut", json!(sentence)),
            ]));
        }
        if stop.is_some() {
            // A failure is shown without -v, and Ansible's has no output here.
            running.kill().await;
        } else {
            let [stdout, stderr] = streams.map(|stream| stream.finish().into());
            result.extend(object([("stdout", stdout), ("stderr", stderr)]));
        }
        let failure = stop.or((rc != 0).then(|| object([("msg", json!("non-zero return code"))])));
        let status = match failure {
            None => {
                self.client.pool.count_change(&self.link.route);
                Status::Changed
            }
            Some(failure) => {
                result.extend(failure);
                result.insert("failed".into(), true.into());
                Status::Failed
            }
        };
        let mut report = Report::from_result(status, result);
        report.cut_streams = cut_streams;
        Ok(report)
    }
}

fn failed(error: impl Into<Cause>) -> Error {
    CallError::Prepare("raw".to_owned(), error.into()).into()
}

fn object<'a>(entries: impl IntoIterator<Item = (&'a str, serde_json::Value)>) -> Map {
    let entries = entries.into_iter();
    Map::from_iter(entries.map(|(key, value)| (key.to_owned(), value)))
}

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

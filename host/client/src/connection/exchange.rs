//! One call from sending to its answer: events, and the files that it moves.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use wexec_common::{Platform, reason};
use wexec_manifest::{Map, Secrets};
use wexec_wire::{
    CHUNK, DATA_WINDOW, Done, EVENT_WINDOW, Flow, Id, ToController, Wanted, parse_result,
};

use super::sink::IncomingFile;
use super::{Breach, Connection, Disconnect, OpenCall, Pipe};
use crate::module::{Call, Compiler, Content, ControllerFiles};
use crate::outcome::{Error, Event, OnEvent, Report, Shipment};
use crate::support::{Phase, Stopwatch, blocking};

/// How long after its `timeout` an agent may still answer a call.
const TIME_TO_ANSWER: Duration = Duration::from_secs(15);
/// The most places in a result that the agent's own secrets may cause to be masked.
const MAX_MASKS: usize = 16 << 20;
/// The most open streams of one call, each of which holds a file. An agent needs only one.
const MAX_STREAMS: usize = 4;
const PROGRESS_STEP: u64 = 16 << 20;
/// The number of chunks that are read from disk in one go.
const CHUNKS_PER_READ: usize = 8;

/// Serves a call's requests for files, and passes on its events, until its answer comes. Returns
/// `None` if the call has not run, and will not.
pub async fn follow(
    compiler: &Arc<Compiler>,
    connection: &Connection,
    call: &Call,
    files: ControllerFiles,
    mut open: OpenCall,
    on_event: OnEvent<'_>,
) -> Result<Option<Report>, Error> {
    let mut exchange = Exchange {
        compiler,
        platform: connection.identity.platform,
        call,
        files,
        pipe: open.pipe.clone(),
        streams: HashMap::new(),
        sending: FuturesUnordered::new(),
        uncredited: 0,
        has_sent_component: false,
        progress: Progress::default(),
    };
    let overdue = async {
        match call.limits.timeout {
            Some(timeout) => tokio::time::sleep(timeout + TIME_TO_ANSWER).await,
            None => std::future::pending().await,
        }
    };
    let followed = tokio::select! {
        biased;
        () = overdue => Err(Breach("did not answer within the call's timeout").into()),
        followed = exchange.follow(&mut open, on_event) => followed,
    };
    if let Err(Disconnect::Breach(what)) = followed {
        connection.breach(what);
    }
    followed.map_err(Disconnect::outcome_unknown)
}

/// Makes the report from an agent's answer. `given` are the secrets that the controller knows of.
pub fn report(module: &str, given: &Secrets, done: Done) -> Result<Report, Breach> {
    let mut secrets = done.secrets;
    let known: HashSet<_> = given.iter().collect();
    // However long a secret is, looking for it takes time.
    let masks = |secret: &str| done.result.len() / secret.len().clamp(1, 64);
    let new = secrets.iter().filter(|secret| !known.contains(secret));
    if new.map(masks).sum::<usize>() > MAX_MASKS {
        return Err(Breach("named too many secrets for so large a result"));
    }
    secrets.extend(given);
    Ok(match parse_result(&done.result) {
        Ok(result) => {
            let mut report = Report::new(done.status, result, secrets);
            (report.denied, report.cut_streams) = (done.denied, done.cut_streams);
            report
        }
        // The agent reads only the top level, so this may well be the module's doing.
        Err(why) => {
            let failure = Done::failed(&format!("module {module} returned a result that {why}"));
            let mut result: Map = parse_result(&failure.result).unwrap_or_default();
            result.shift_remove("effects");
            Report::new(failure.status, result, secrets)
        }
    })
}

/// The outcome of a write to a sink: the file if more is to come, or `None` if it is complete.
type Stored = io::Result<Option<IncomingFile>>;

enum Stream {
    /// A stream to the agent, with a permit for each byte that the agent has room for.
    Sending(Arc<Semaphore>),
    Receiving(IncomingFile, PathBuf),
}

struct Exchange<'a> {
    compiler: &'a Arc<Compiler>,
    platform: Platform,
    call: &'a Call,
    files: ControllerFiles,
    pipe: Arc<Pipe>,
    streams: HashMap<Id, Stream>,
    sending: FuturesUnordered<BoxFuture<'static, (Id, Option<Event>)>>,
    /// The cost of events that were taken since the last credit.
    uncredited: usize,
    has_sent_component: bool,
    progress: Progress,
}

/// How far the latest file has come.
#[derive(Default)]
struct Progress {
    bytes: u64,
    reported: u64,
    total: Option<u64>,
}

impl Exchange<'_> {
    async fn follow(
        &mut self,
        open: &mut OpenCall,
        on_event: OnEvent<'_>,
    ) -> Result<Option<Report>, Disconnect> {
        loop {
            // Streams that the agent has abandoned must wind down before it may open more.
            let has_room = self.sending.len() <= MAX_STREAMS;
            let message = tokio::select! {
                biased;
                Some((stream, shipped)) = self.sending.next() => {
                    self.close(stream);
                    shipped.into_iter().for_each(&mut *on_event);
                    continue;
                }
                message = open.next(), if has_room => message?,
            };
            match message {
                ToController::Done { done, .. } => {
                    let report = report(self.call.module.name(), self.call.secrets(), done)?;
                    return Ok(Some(report));
                }
                ToController::NotRun(_) => return Ok(None),
                ToController::Event { event, .. } => {
                    self.credit_events(open.id, event.cost());
                    on_event(event.into());
                }
                ToController::Want { .. } | ToController::Give { .. }
                    if self.streams.len() == MAX_STREAMS =>
                {
                    return Err(Breach("opened too many streams").into());
                }
                ToController::Want { stream, what, .. } => {
                    if what == Wanted::Component {
                        let event =
                            (self.compiler).compiling_event(&self.call.module, self.platform);
                        event.into_iter().for_each(&mut *on_event);
                    }
                    self.start_sending(stream, what)?;
                }
                ToController::Give { stream, sink, .. } => {
                    self.start_receiving(stream, sink).await?
                }
                ToController::Flow(stream, flow) => self.flow(stream, flow).await?,
                ToController::Pong | ToController::Hop(..) | ToController::Stale(_) => {}
            }
            let Progress { bytes, total, .. } = self.progress;
            if bytes - self.progress.reported >= PROGRESS_STEP {
                self.progress.reported = bytes;
                on_event(Event::Moved { bytes, total });
            }
            // Replies must not pile up for an agent that speaks and never reads.
            self.pipe.drained().await;
        }
    }

    fn credit_events(&mut self, call: Id, cost: usize) {
        self.uncredited += cost;
        if self.uncredited >= EVENT_WINDOW / 4 {
            let credit = std::mem::take(&mut self.uncredited);
            self.pipe.flow(call, Flow::Credit(credit as u32));
        }
    }

    fn close(&mut self, stream: Id) {
        self.streams.remove(&stream);
        self.pipe.forget(stream);
    }

    fn start_sending(&mut self, stream: Id, what: Wanted) -> Result<(), Breach> {
        let is_component = what == Wanted::Component;
        if is_component && std::mem::replace(&mut self.has_sent_component, true) {
            return Err(Breach("asked for the component twice"));
        }
        let ids = match what {
            Wanted::Component => Vec::new(),
            Wanted::Item(id) => vec![id],
            Wanted::Items(ids) => ids,
        };
        let contents = self.files.sources.get_all(&ids);
        let contents = contents.ok_or(Breach(
            "asked for a controller file that the call did not name",
        ))?;
        self.progress = Progress {
            total: Some(contents.iter().map(Content::size).sum()),
            ..Progress::default()
        };
        let (compiler, module) = (self.compiler.clone(), self.call.module.clone());
        let platform = self.platform;
        let open = move || {
            if !is_component {
                return Ok(Content::concatenate(contents));
            }
            let code = compiler.compiled(&module, platform);
            Content::Bytes(code.map_err(io::Error::other)?).open()
        };
        let credit = Arc::new(Semaphore::new(DATA_WINDOW));
        self.streams.insert(stream, Stream::Sending(credit.clone()));
        let pipe = self.pipe.clone();
        let stopwatch = is_component.then(|| self.compiler.stopwatch.clone());
        self.sending.push(Box::pin(async move {
            let sent = send(&pipe, stream, &credit, stopwatch, open).await;
            pipe.flow(stream, Flow::End(sent.as_ref().err().map(reason)));
            let what = Shipment::Component;
            match sent {
                Ok(bytes) if is_component => (stream, Some(Event::Shipped { what, bytes })),
                _ => (stream, None),
            }
        }));
        Ok(())
    }

    async fn start_receiving(&mut self, stream: Id, sink: u32) -> Result<(), Breach> {
        let path = match self.files.sinks.get(sink as usize) {
            Some(path) if !self.call.check => path.clone(),
            _ => return Err(Breach("sent a file that the call did not ask for")),
        };
        let destination = path.clone();
        self.progress = Progress::default();
        let begun = blocking(move || IncomingFile::begin(&destination).map(Some)).await;
        self.after_storing(stream, path, begun);
        Ok(())
    }

    async fn flow(&mut self, id: Id, flow: Flow) -> Result<(), Breach> {
        match (self.streams.remove(&id), flow) {
            // We have ended the stream meanwhile.
            (None, _) => {}
            (Some(Stream::Sending(credit)), Flow::Credit(bytes))
                if bytes > 0 && credit.available_permits() + bytes as usize <= DATA_WINDOW =>
            {
                credit.add_permits(bytes as usize);
                self.progress.bytes += u64::from(bytes);
                self.streams.insert(id, Stream::Sending(credit));
            }
            (Some(Stream::Sending(credit)), Flow::End(_)) => credit.close(),
            (Some(Stream::Receiving(file, path)), Flow::Data(bytes)) => {
                let credit = Flow::Credit(bytes.len() as u32);
                self.progress.bytes += bytes.len() as u64;
                let stored = blocking(move || file.write(&bytes).map(Some)).await;
                self.after_storing(id, path, stored);
                self.pipe.flow(id, credit);
            }
            (Some(Stream::Receiving(file, path)), Flow::End(None)) => {
                let stored = blocking(move || file.complete().map(|()| None)).await;
                self.after_storing(id, path, stored);
            }
            (Some(Stream::Receiving(..)), Flow::End(Some(_))) => self.close(id),
            _ => return Err(Breach("misused a stream")),
        }
        Ok(())
    }

    /// Keeps a file that is still incoming, or tells the agent how it ended.
    fn after_storing(&mut self, stream: Id, path: PathBuf, stored: Stored) {
        let failure = match stored {
            Ok(Some(file)) => {
                return drop(self.streams.insert(stream, Stream::Receiving(file, path)));
            }
            Ok(None) => None,
            Err(error) => {
                let (path, why) = (path.display(), reason(&error));
                Some(format!("the controller cannot write {path}: {why}"))
            }
        };
        self.pipe.flow(stream, Flow::End(failure));
        self.close(stream);
    }
}

/// Sends a stream and returns its size. Every chunk but the last is full.
async fn send(
    pipe: &Pipe,
    stream: Id,
    credit: &Semaphore,
    stopwatch: Option<Stopwatch>,
    open: impl FnOnce() -> io::Result<Box<dyn Read + Send>> + Send + 'static,
) -> io::Result<u64> {
    let mut next = blocking(move || read_chunks(open()?)).await?;
    let _timer = (stopwatch.as_ref()).map(|watch| watch.start(Phase::ShipComponent));
    let mut total = 0;
    loop {
        let (chunks, rest) = next;
        let reading = rest.map(|reader| blocking(move || read_chunks(reader)));
        for chunk in chunks {
            let permits = credit.acquire_many(chunk.len() as u32).await;
            permits.map_err(io::Error::other)?.forget();
            pipe.drained().await;
            total += chunk.len() as u64;
            pipe.flow(stream, Flow::Data(chunk.into()));
        }
        match reading {
            Some(reading) => next = reading.await?,
            None => return Ok(total),
        }
    }
}

type Chunks = (Vec<Vec<u8>>, Option<Box<dyn Read + Send>>);

/// Reads some chunks, and gives the reader back unless it has ended.
fn read_chunks(mut reader: Box<dyn Read + Send>) -> io::Result<Chunks> {
    let mut chunks = Vec::new();
    while chunks.len() < CHUNKS_PER_READ {
        let mut chunk = Vec::with_capacity(CHUNK);
        let length = (&mut reader).take(CHUNK as u64).read_to_end(&mut chunk)?;
        if length > 0 {
            chunks.push(chunk);
        }
        if length < CHUNK {
            return Ok((chunks, None));
        }
    }
    Ok((chunks, Some(reader)))
}

//! One call from sending to its answer: events, and the files that it moves.

pub(crate) mod sink;

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use wexec_common::Platform;
use wexec_wire::{
    CHUNK, DATA_WINDOW, Done, EVENT_WINDOW, Flow, Id, ToController, Wanted, parse_result,
};

use crate::api::client::{Shared, blocking};
use crate::connection::{Connection, OpenCall, Sender};
use crate::exchange::sink::Incoming;
use crate::module::call::{Files, Prepared};
use crate::module::source::{Offer, Origin};
use crate::outcome::error::reason;
use crate::support::timing::{Phase, Stopwatch};
use crate::{Call, Error, Event, Map, Report, Secrets, Shipment};

/// How long after its `timeout` an agent may still answer a call.
const TIME_TO_ANSWER: Duration = Duration::from_secs(15);
/// The places in a result where secrets that only the agent knows could have to be masked.
const MAX_MASKS: usize = 16 << 20;
/// An agent moves one file at a time for a call. Each stream holds a file open, and its chunks.
const MAX_STREAMS: usize = 4;
const PROGRESS_STEP: u64 = 16 << 20;
/// Chunks read from disk in one go.
const CHUNKS_PER_READ: usize = 8;

/// `None` if the agent is stale, and so has not run the call. That takes `if_fresh`.
pub async fn run(
    client: &Arc<Shared>,
    connection: &Connection,
    call: &Call,
    prepared: Prepared,
    if_fresh: bool,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Option<Report>, Error> {
    let open = connection
        .open_call(&call.module, prepared.request, call.is_job, if_fresh)
        .map_err(Error::Unreachable)?;
    let report = follow(client, connection, call, prepared.files, open, on_event).await?;
    if report.is_none() && !(if_fresh && connection.has_reported_stale()) {
        return Err(Error::OutcomeUnknown(
            connection.breach("left a call unrun"),
        ));
    }
    Ok(report)
}

/// `None` if the call has not run, and will not.
pub async fn follow(
    client: &Arc<Shared>,
    connection: &Connection,
    call: &Call,
    files: Files,
    mut open: OpenCall,
    on_event: &mut (dyn FnMut(Event) + Send),
) -> Result<Option<Report>, Error> {
    let mut exchange = Exchange {
        client,
        platform: connection.identity.platform,
        call,
        offer: files.offer,
        sinks: files.sinks,
        sender: open.sender(),
        streams: HashMap::new(),
        sending: FuturesUnordered::new(),
        uncredited: 0,
        has_sent_component: false,
        moving: Moving::default(),
    };
    let overdue = async {
        match call.limits.timeout {
            Some(timeout) => tokio::time::sleep(timeout + TIME_TO_ANSWER).await,
            None => std::future::pending().await,
        }
    };
    let followed = tokio::select! {
        biased;
        () = overdue => Err(Failure::Breach("did not answer within the call's timeout".to_owned())),
        followed = exchange.follow(&mut open, on_event) => followed,
    };
    followed.map_err(|failure| {
        Error::OutcomeUnknown(match failure {
            Failure::Lost(why) => why,
            Failure::Breach(what) => connection.breach(&what),
        })
    })
}

/// `given` are the secrets that the controller knows of.
pub fn report(module: &str, given: &Secrets, done: Done) -> Result<Report, String> {
    let mut secrets = done.secrets;
    let known: HashSet<_> = given.iter().collect();
    // However long a secret is, looking for it takes time.
    let masks = |secret: &str| done.result.len() / secret.len().clamp(1, 64);
    let new = secrets.iter().filter(|secret| !known.contains(secret));
    if new.map(masks).sum::<usize>() > MAX_MASKS {
        return Err("named too many secrets for so large a result".to_owned());
    }
    secrets.extend(given);
    Ok(match parse_result(&done.result) {
        Ok(result) => Report::new(done.status, result, secrets, done.denied),
        // The agent reads only the top level, so this may well be the module's doing.
        Err(why) => {
            let failure = Done::failed(&format!("module {module} returned a result that {why}"));
            let mut result: Map = parse_result(&failure.result).map_err(|why| why.to_string())?;
            result.shift_remove("effects");
            Report::new(failure.status, result, secrets, false)
        }
    })
}

enum Stream {
    /// With the bytes that the agent has room for.
    Sending(Arc<Semaphore>),
    Receiving(Incoming, PathBuf),
}

struct Exchange<'a> {
    client: &'a Arc<Shared>,
    platform: Platform,
    call: &'a Call,
    offer: Offer,
    sinks: Vec<PathBuf>,
    sender: Sender,
    streams: HashMap<Id, Stream>,
    sending: FuturesUnordered<BoxFuture<'static, (Id, Option<Event>)>>,
    /// The cost of events that were taken since the last credit.
    uncredited: usize,
    has_sent_component: bool,
    moving: Moving,
}

/// How far the latest file has come.
#[derive(Default)]
struct Moving {
    bytes: u64,
    told: u64,
    total: Option<u64>,
}

enum Failure {
    /// Says why the connection has ended.
    Lost(String),
    /// Says what the agent did.
    Breach(String),
}

impl Exchange<'_> {
    async fn follow(
        &mut self,
        open: &mut OpenCall,
        on_event: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Option<Report>, Failure> {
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
                message = open.next(), if has_room => message.map_err(Failure::Lost)?,
            };
            let handled = match message {
                ToController::Done { done, .. } => {
                    return report(self.call.module.name(), self.call.secrets(), done)
                        .map(Some)
                        .map_err(Failure::Breach);
                }
                ToController::NotRun(_) => return Ok(None),
                ToController::Event { event, .. } => {
                    self.credit(open.id, event.cost());
                    on_event(event.into());
                    Ok(())
                }
                ToController::Want { .. } | ToController::Give { .. }
                    if self.streams.len() == MAX_STREAMS =>
                {
                    Err("opened too many streams")
                }
                ToController::Want { stream, what, .. } => {
                    if what == Wanted::Component
                        && let Some(notice) =
                            (self.client.compiler).notice(&self.call.module, self.platform)
                    {
                        on_event(notice);
                    }
                    self.start_sending(stream, what)
                }
                ToController::Give { stream, sink, .. } => self.start_receiving(stream, sink).await,
                ToController::Flow(stream, flow) => self.flow(stream, flow).await,
                ToController::Pong | ToController::Step(..) | ToController::Stale(_) => Ok(()),
            };
            handled.map_err(|what| Failure::Breach(what.to_owned()))?;
            let Moving { bytes, told, total } = &mut self.moving;
            if *bytes - *told >= PROGRESS_STEP {
                *told = *bytes;
                on_event(Event::Moved {
                    bytes: *bytes,
                    total: *total,
                });
            }
            // Replies must not pile up for an agent that speaks and never reads.
            self.sender.drained().await;
        }
    }

    fn credit(&mut self, call: Id, cost: usize) {
        self.uncredited += cost;
        if self.uncredited >= EVENT_WINDOW / 4 {
            self.sender.flow(
                call,
                Flow::Credit(std::mem::take(&mut self.uncredited) as u32),
            );
        }
    }

    fn close(&mut self, stream: Id) {
        self.streams.remove(&stream);
        self.sender.forget(stream);
    }

    fn start_sending(&mut self, stream: Id, what: Wanted) -> Result<(), &'static str> {
        if what == Wanted::Component && std::mem::replace(&mut self.has_sent_component, true) {
            return Err("asked for the component twice");
        }
        let is_component = what == Wanted::Component;
        let ids = match what {
            Wanted::Component => Vec::new(),
            Wanted::Item(id) => vec![id],
            Wanted::Items(ids) => ids,
        };
        let origins: Option<Vec<_>> = ids
            .iter()
            .take(self.offer.count())
            .map(|id| self.offer.get(*id))
            .collect();
        let origins = origins
            .filter(|origins| origins.len() == ids.len())
            .ok_or("asked for a controller file that the call did not name")?;
        self.moving = Moving {
            total: Some(origins.iter().map(Origin::size).sum()),
            ..Moving::default()
        };
        let (client, module, platform) =
            (self.client.clone(), self.call.module.clone(), self.platform);
        let open = move || {
            if is_component {
                Origin::Bytes(
                    client
                        .compiler
                        .compiled(&module, platform)
                        .map_err(io::Error::other)?,
                )
                .open()
            } else {
                Ok(Origin::in_turn(origins))
            }
        };
        let room = Arc::new(Semaphore::new(DATA_WINDOW));
        self.streams.insert(stream, Stream::Sending(room.clone()));
        let sender = self.sender.clone();
        let stopwatch = is_component.then(|| self.client.stopwatch.clone());
        self.sending.push(Box::pin(async move {
            let sent = send(&sender, stream, &room, stopwatch, open).await;
            sender.flow(stream, Flow::End(sent.as_ref().err().map(reason)));
            let bytes = sent.ok().filter(|_| is_component);
            (
                stream,
                bytes.map(|bytes| Event::Shipped {
                    what: Shipment::Component,
                    bytes,
                }),
            )
        }));
        Ok(())
    }

    async fn start_receiving(&mut self, stream: Id, sink: u32) -> Result<(), &'static str> {
        let path = self.sinks.get(sink as usize).filter(|_| !self.call.check);
        let path = path
            .ok_or("sent a file that the call did not ask for")?
            .clone();
        let destination = path.clone();
        self.moving = Moving::default();
        let begun = blocking(move || Incoming::begin(&destination).map(Some)).await;
        self.after_storing(stream, path, begun);
        Ok(())
    }

    async fn flow(&mut self, id: Id, flow: Flow) -> Result<(), &'static str> {
        match (self.streams.remove(&id), flow) {
            // We have ended the stream meanwhile.
            (None, _) => {}
            (Some(Stream::Sending(room)), Flow::Credit(bytes))
                if bytes > 0 && room.available_permits() + bytes as usize <= DATA_WINDOW =>
            {
                room.add_permits(bytes as usize);
                self.moving.bytes += u64::from(bytes);
                self.streams.insert(id, Stream::Sending(room));
            }
            (Some(Stream::Sending(room)), Flow::End(_)) => room.close(),
            (Some(Stream::Receiving(file, path)), Flow::Data(bytes)) => {
                let credit = Flow::Credit(bytes.len() as u32);
                self.moving.bytes += bytes.len() as u64;
                self.after_storing(
                    id,
                    path,
                    blocking(move || file.write(&bytes).map(Some)).await,
                );
                self.sender.flow(id, credit);
            }
            (Some(Stream::Receiving(file, path)), Flow::End(None)) => {
                self.after_storing(
                    id,
                    path,
                    blocking(move || file.complete().map(|()| None)).await,
                );
            }
            (Some(Stream::Receiving(..)), Flow::End(Some(_))) => self.close(id),
            _ => return Err("misused a stream"),
        }
        Ok(())
    }

    /// Keeps a file that is still incoming, or tells the agent how it ended.
    fn after_storing(&mut self, stream: Id, path: PathBuf, stored: io::Result<Option<Incoming>>) {
        let failure = match stored {
            Ok(Some(file)) => {
                return drop(self.streams.insert(stream, Stream::Receiving(file, path)));
            }
            Ok(None) => None,
            Err(error) => Some(format!(
                "the controller cannot write {}: {}",
                path.display(),
                reason(&error)
            )),
        };
        self.sender.flow(stream, Flow::End(failure));
        self.close(stream);
    }
}

/// Returns the number of bytes. Every chunk but the last is full.
async fn send(
    sender: &Sender,
    stream: Id,
    room: &Semaphore,
    of_component: Option<Stopwatch>,
    open: impl FnOnce() -> io::Result<Box<dyn Read + Send>> + Send + 'static,
) -> io::Result<u64> {
    let mut next = blocking(move || read_chunks(open()?)).await?;
    let _lap = (of_component.as_ref()).map(|watch| watch.start(Phase::ShipComponent));
    let mut total = 0;
    loop {
        let (chunks, rest) = next;
        let reading = rest.map(|reader| blocking(move || read_chunks(reader)));
        for chunk in chunks {
            room.acquire_many(chunk.len() as u32)
                .await
                .map_err(io::Error::other)?
                .forget();
            sender.drained().await;
            total += chunk.len() as u64;
            sender.flow(stream, Flow::Data(chunk.into()));
        }
        match reading {
            Some(reading) => next = reading.await?,
            None => return Ok(total),
        }
    }
}

type Chunks = (Vec<Vec<u8>>, Option<Box<dyn Read + Send>>);

/// Gives the reader back unless it has ended.
fn read_chunks(mut reader: Box<dyn Read + Send>) -> io::Result<Chunks> {
    let mut chunks = Vec::new();
    while chunks.len() < CHUNKS_PER_READ {
        let mut chunk = Vec::with_capacity(CHUNK);
        let length = (&mut reader).take(CHUNK as u64).read_to_end(&mut chunk)?;
        chunks.extend((length > 0).then_some(chunk));
        if length < CHUNK {
            return Ok((chunks, None));
        }
    }
    Ok((chunks, Some(reader)))
}

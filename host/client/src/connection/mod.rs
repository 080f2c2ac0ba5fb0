//! One channel to one agent, shared by many calls. Nothing that the agent says is trusted: a
//! breach of the protocol ends this connection and harms no other.

pub(crate) mod tunnel;

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use wexec_manifest::Digest;
use wexec_ssh::Channel;
use wexec_wire::{
    CHUNK, DATA_WINDOW, EVENT_WINDOW, Flow, FrameError, Id, JobQuery, Launch, Limits, News, Queued,
    Request, Stale, ToAgent, ToController, Watch,
};

use crate::agent::bootstrap::{Identity, Started, excerpt};
use crate::connection::tunnel::Tunnel;
use crate::{Call, Module};

/// While calls or steps are open, this many quiet intervals in a row mean that the agent is gone.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_QUIET_INTERVALS: u32 = 4;
/// What an agent that keeps to its windows never has waiting for one call.
const MAX_QUEUED_BYTES: usize = 2 * (DATA_WINDOW + EVENT_WINDOW);
const MAX_STREAMS_PER_CALL: usize = 256;
const MAX_SECRETS: usize = 1_000_000;
/// Room in a frame for all but the module's own result: effects, diffs and warnings.
const FRAME_ALLOWANCE: usize = 64 << 20;

/// How long the channel of a dropped connection stays open, so that its agent's exit is seen.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

/// Dropping it ends the agent's input.
pub struct Connection {
    pub identity: Identity,
    shared: Arc<Shared>,
    task: AbortHandle,
    exit: Exit,
    is_step: bool,
}

/// Happens when a connection's agent has exited, or is no longer waited for.
#[derive(Clone)]
pub struct Exit(watch::Receiver<()>);

impl Exit {
    pub fn has_happened(&self) -> bool {
        self.0.has_changed().is_err()
    }

    pub async fn wait(mut self) {
        // Nothing is ever sent, so this ends when the sender is dropped.
        let _ = self.0.changed().await;
    }
}

struct Shared {
    outgoing: UnboundedSender<Vec<u8>>,
    /// The bytes in `outgoing`.
    unsent: AtomicUsize,
    table: Mutex<Table>,
    frame_limit: AtomicUsize,
    has_moved: AtomicBool,
    dropped: Notify,
}

#[derive(Default)]
struct Table {
    /// Why the connection ended.
    ended: Option<String>,
    declared: HashSet<Digest>,
    last_id: Id,
    /// The calls up to this one were told to end their programs.
    last_ended: Id,
    calls: HashMap<Id, Slot>,
    /// The call that each open stream belongs to.
    streams: HashMap<Id, Id>,
    last_stream: Id,
    /// Each stays until the agent has said that it ended.
    steps: HashMap<Id, Arc<Tunnel>>,
    unanswered_pings: usize,
    /// The most that the agent has reported, and whether that has been acted on.
    stale: Option<(Stale, bool)>,
}

struct Slot {
    /// With what each message counts toward `queued`.
    messages: UnboundedSender<(ToController, usize)>,
    queued: Arc<AtomicUsize>,
    streams: HashSet<Id>,
}

/// A call that has been sent. Dropping it before its answer cancels the call.
pub struct OpenCall {
    pub id: Id,
    shared: Arc<Shared>,
    messages: UnboundedReceiver<(ToController, usize)>,
    queued: Arc<AtomicUsize>,
}

/// For the work that goes on beside a call.
#[derive(Clone)]
pub struct Sender(Arc<Shared>);

impl Connection {
    /// `carrier` is whatever must live as long as the channel.
    pub fn new(agent: Started, watch: Watch, carrier: impl Send + 'static) -> Connection {
        let (outgoing, frames) = unbounded_channel();
        let shared = Arc::new(Shared {
            outgoing,
            unsent: AtomicUsize::new(0),
            table: Mutex::default(),
            frame_limit: AtomicUsize::new(CHUNK),
            has_moved: AtomicBool::new(false),
            dropped: Notify::new(),
        });
        shared.send(&ToAgent::Watch(watch));
        let (state, (running, exit)) = (shared.clone(), watch::channel(()));
        let task = tokio::spawn(async move {
            // In this order, so that whoever awaits the exit finds the carrier released.
            let _held = (carrier, running);
            let why = tokio::select! {
                why = state.read_frames(agent.input) => why,
                why = state.write_frames(agent.output, frames) => why,
                why = state.watch_for_silence() => why,
                why = state.give_time_to_exit() => why,
            };
            state.end(match excerpt(&agent.stderr.text()) {
                said if said.is_empty() => why,
                said => format!("{why}; the target said: {said}"),
            });
        });
        Connection {
            identity: agent.identity,
            shared,
            task: task.abort_handle(),
            exit: Exit(exit),
            is_step: watch.is_step,
        }
    }

    pub fn exit(&self) -> Exit {
        self.exit.clone()
    }

    /// Whether the agent has answered every call, the cancelled ones too.
    pub fn is_idle(&self) -> bool {
        self.shared.table.lock().calls.is_empty()
    }

    pub fn has_reported_stale(&self) -> bool {
        self.shared.table.lock().stale.is_some()
    }

    /// What the agent has reported as stale since this was last asked.
    pub fn take_stale(&self) -> Option<Stale> {
        let mut table = self.shared.table.lock();
        let (stale, is_taken) = table.stale.as_mut()?;
        // Whatever it says, the least that is renewed is the agent itself.
        let least = if self.is_step {
            Stale::Step
        } else {
            Stale::Shell
        };
        (!std::mem::replace(is_taken, true)).then_some(least.max(*stale))
    }

    pub fn is_open(&self) -> bool {
        self.shared.table.lock().ended.is_none()
    }

    /// The error says why the connection has ended. The call has then not been sent.
    pub fn open_call(
        &self,
        module: &Module,
        request: Request,
        is_job: bool,
        if_fresh: bool,
    ) -> Result<OpenCall, String> {
        self.allow_result(&request.limits);
        let mut table = self.shared.table.lock();
        let id = table.next_id()?;
        self.declare(&mut table, module);
        let message = if is_job {
            ToAgent::StartJob {
                call: id,
                request,
                if_fresh,
            }
        } else {
            ToAgent::Call {
                call: id,
                request,
                if_fresh,
            }
        };
        Ok(self.open(&mut table, id, &message))
    }

    /// The error is as for a call.
    pub fn open_queue(&self, calls: Vec<(&Call, Request)>) -> Result<Vec<OpenCall>, String> {
        let mut table = self.shared.table.lock();
        let (mut chain, mut opened) = (Vec::new(), Vec::new());
        for (call, request) in calls {
            let id = table.next_id()?;
            self.allow_result(&request.limits);
            self.declare(&mut table, call.module());
            opened.push(self.expect(&mut table, id));
            let bytes = |path: PathBuf| path.into_os_string().into_vec().into();
            chain.push(Queued {
                call: id,
                request,
                input_files: call.all_premises().map(bytes).collect(),
            });
        }
        let has_premises = chain
            .iter()
            .skip(1)
            .any(|call| !call.input_files.is_empty());
        self.shared.send(&ToAgent::Queue {
            calls: chain,
            kernel: has_premises.then(wexec_wire::kernel_id).flatten(),
        });
        Ok(opened)
    }

    pub fn withdraw(&self, first_of_queue: Id) {
        self.shared.send(&ToAgent::Withdraw(first_of_queue));
    }

    fn declare(&self, table: &mut Table, module: &Module) {
        if table.declared.insert(module.digest()) {
            let manifest =
                serde_json::to_string(module.manifest()).expect("a manifest can be written");
            self.shared.send(&ToAgent::Declare {
                module: module.digest(),
                manifest,
            });
        }
    }

    /// The error is as for a call.
    pub fn open_job_query(
        &self,
        job: &str,
        query: JobQuery,
        limits: &Limits,
    ) -> Result<OpenCall, String> {
        self.allow_result(limits);
        let mut table = self.shared.table.lock();
        let (call, job) = (table.next_id()?, job.to_owned());
        Ok(self.open(&mut table, call, &ToAgent::QueryJob { call, job, query }))
    }

    fn allow_result(&self, limits: &Limits) {
        let limit = FRAME_ALLOWANCE + limits.result as usize;
        self.shared.frame_limit.fetch_max(limit, Ordering::Relaxed);
    }

    /// Asks the agent to remove what wexec has left. The error is as for a call.
    pub fn open_clean(&self) -> Result<OpenCall, String> {
        let mut table = self.shared.table.lock();
        let id = table.next_id()?;
        Ok(self.open(&mut table, id, &ToAgent::Clean { call: id }))
    }

    fn open(&self, table: &mut Table, id: Id, message: &ToAgent) -> OpenCall {
        self.shared.send(message);
        self.expect(table, id)
    }

    fn expect(&self, table: &mut Table, id: Id) -> OpenCall {
        let (sender, messages) = unbounded_channel();
        let queued = Arc::new(AtomicUsize::new(0));
        table.calls.insert(
            id,
            Slot {
                messages: sender,
                queued: queued.clone(),
                streams: HashSet::new(),
            },
        );
        OpenCall {
            id,
            shared: self.shared.clone(),
            messages,
            queued,
        }
    }

    /// The error says why the connection has ended.
    pub fn open_step(
        &self,
        launch: Launch,
        if_fresh: bool,
    ) -> Result<(Arc<Tunnel>, Channel), String> {
        let limit = &self.shared.frame_limit;
        limit.fetch_max(2 * CHUNK, Ordering::Relaxed);
        let mut table = self.shared.table.lock();
        let (step, tunnel) = (table.next_id()?, Arc::<Tunnel>::default());
        table.steps.insert(step, tunnel.clone());
        self.shared.send(&ToAgent::Enter {
            step,
            launch,
            if_fresh,
        });
        let channel = tunnel.channel(Sender(self.shared.clone()), step);
        Ok((tunnel, channel))
    }

    /// Every open call is stopped and its program ended. Each still gets its answer.
    pub fn end_programs(&self) {
        let mut table = self.shared.table.lock();
        table.last_ended = table.last_id;
        for call in table.calls.keys() {
            self.shared.send(&ToAgent::Cancel {
                call: *call,
                end_programs: true,
            });
        }
    }

    /// Whether a call has yet to answer [`Connection::end_programs`].
    pub fn is_ending_programs(&self) -> bool {
        let table = self.shared.table.lock();
        table.calls.keys().any(|call| *call <= table.last_ended)
    }

    /// Ends the connection, and returns the sentence that its calls get.
    pub fn breach(&self, what: &str) -> String {
        let why = breach(what);
        self.end(why.clone());
        why
    }

    pub fn end(&self, why: String) {
        self.shared.end(why);
        self.task.abort();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.dropped.notify_one();
        // An empty frame tells the writer to end the agent's input.
        let _ = self.shared.outgoing.send(Vec::new());
    }
}

fn breach(what: &str) -> String {
    format!("the agent broke the protocol, so the connection was closed: it {what}")
}

/// A secret takes 24 times the one byte that can spell it, so they are counted before decoding.
fn secrets_in(body: &[u8]) -> usize {
    const DONE: u32 = 1;
    // The kind of message, the call, its status, its result, and the length of the list.
    match postcard::take_from_bytes::<(u32, Id, u32, &[u8], usize)>(body) {
        Ok(((DONE, _, _, _, count), _)) => count,
        _ => 0,
    }
}

impl OpenCall {
    /// The error says why the connection has ended.
    pub async fn next(&mut self) -> Result<ToController, String> {
        match self.messages.recv().await {
            Some((message, cost)) => {
                self.queued.fetch_sub(cost, Ordering::Relaxed);
                Ok(message)
            }
            None => Err(self.shared.table.lock().ended.clone().unwrap_or_default()),
        }
    }

    pub fn sender(&self) -> Sender {
        Sender(self.shared.clone())
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if self.shared.table.lock().calls.contains_key(&self.id) {
            self.shared.send(&ToAgent::Cancel {
                call: self.id,
                end_programs: false,
            });
        }
    }
}

impl Sender {
    pub fn flow(&self, id: Id, flow: Flow) {
        self.0.send(&ToAgent::Flow(id, flow));
    }

    pub fn to_step(&self, step: Id, flow: Flow) {
        self.0.send(&ToAgent::Step(step, flow));
    }

    pub fn is_backed_up(&self) -> bool {
        self.0.unsent.load(Ordering::Relaxed) > 4 * DATA_WINDOW
    }

    /// What the agent still says on the stream is dropped.
    pub fn forget(&self, stream: Id) {
        let table = &mut *self.0.table.lock();
        if let Some(slot) = table
            .streams
            .remove(&stream)
            .and_then(|call| table.calls.get_mut(&call))
        {
            slot.streams.remove(&stream);
        }
    }

    /// Waits until most of what was sent has left, so that credit alone cannot fill our memory.
    /// Nothing leaves a connection that has ended, so that ends the wait too.
    pub async fn drained(&self) {
        while self.is_backed_up() && self.0.table.lock().ended.is_none() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Shared {
    fn send(&self, message: &ToAgent) {
        let frame = wexec_wire::encode(message);
        self.unsent.fetch_add(frame.len(), Ordering::Relaxed);
        // If the writer is gone, the calls are being told.
        let _ = self.outgoing.send(frame);
    }

    fn end(&self, why: String) {
        let mut table = self.table.lock();
        let why = table.ended.get_or_insert(why).clone();
        for (_, tunnel) in table.steps.drain() {
            tunnel.finish(Err(why.clone()));
        }
        table.calls.clear();
    }

    async fn read_frames(&self, mut input: impl AsyncRead + Unpin) -> String {
        loop {
            let routed = match self.read_frame(&mut input).await {
                Ok((message, length)) => self.table.lock().route(message, length + 64),
                Err(FrameError::Io(error)) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                    return "the agent ended".to_owned();
                }
                Err(FrameError::Io(error)) => return excerpt(&error.to_string()),
                Err(malformed) => return breach(&format!("sent {malformed}")),
            };
            if let Err(what) = routed {
                return breach(what);
            }
        }
    }

    async fn read_frame(
        &self,
        input: &mut (impl AsyncRead + Unpin),
    ) -> Result<(ToController, usize), FrameError> {
        // A flood that is always ready must not keep the runtime from the other hosts.
        tokio::task::coop::consume_budget().await;
        let mut header = [0; 4];
        input.read_exact(&mut header).await?;
        let length = wexec_wire::body_length(header, self.frame_limit.load(Ordering::Relaxed))?;
        let mut body = Vec::with_capacity(length.min(2 * CHUNK));
        let mut rest = input.take(length as u64);
        while body.len() < length {
            if rest.read_buf(&mut body).await? == 0 {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            }
            self.has_moved.store(true, Ordering::Relaxed);
        }
        if secrets_in(&body) > MAX_SECRETS {
            return Err(FrameError::Malformed);
        }
        Ok((wexec_wire::decode(&body)?, length))
    }

    async fn write_frames(
        &self,
        mut output: impl AsyncWrite + Unpin,
        mut frames: UnboundedReceiver<Vec<u8>>,
    ) -> String {
        let mut is_last = false;
        while !is_last && let Some(mut batch) = frames.recv().await {
            is_last = batch.is_empty();
            while batch.len() < CHUNK / 4
                && let Ok(frame) = frames.try_recv()
            {
                is_last |= frame.is_empty();
                batch.extend(frame);
            }
            for piece in batch.chunks(2 * CHUNK) {
                if output
                    .write_all(piece)
                    .await
                    .and(output.flush().await)
                    .is_err()
                {
                    // The reader is about to learn why.
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    return "the agent stopped reading".to_owned();
                }
                if piece.len() >= CHUNK {
                    self.has_moved.store(true, Ordering::Relaxed);
                }
            }
            self.unsent.fetch_sub(batch.len(), Ordering::Relaxed);
        }
        let _ = output.shutdown().await;
        drop(output);
        std::future::pending().await
    }

    async fn give_time_to_exit(&self) -> String {
        self.dropped.notified().await;
        tokio::time::sleep(TIME_TO_EXIT).await;
        "the connection was closed".to_owned()
    }

    /// SSH's keepalives speak for the link, but not for the agent behind it.
    async fn watch_for_silence(&self) -> String {
        let mut quiet = 0;
        while quiet < MAX_QUIET_INTERVALS {
            tokio::time::sleep(PING_INTERVAL).await;
            let is_idle = |table: &Table| table.calls.is_empty() && table.steps.is_empty();
            if self.has_moved.swap(false, Ordering::Relaxed) || is_idle(&self.table.lock()) {
                quiet = 0;
            } else {
                quiet += 1;
                self.table.lock().unanswered_pings += 1;
                self.send(&ToAgent::Ping);
            }
        }
        format!(
            "the agent was silent for {:?}",
            PING_INTERVAL * MAX_QUIET_INTERVALS
        )
    }
}

impl Table {
    /// The error says why the connection has ended.
    fn next_id(&mut self) -> Result<Id, String> {
        self.last_id += 2;
        self.ended.clone().map_or(Ok(self.last_id), Err)
    }

    fn route_news(&mut self, step: Id, news: News) -> Result<(), &'static str> {
        let is_last = matches!(news, News::Ended(_));
        match self.steps.get(&step) {
            Some(tunnel) => tunnel.take(news)?,
            None => return Err("spoke of a step that is not open"),
        }
        if is_last {
            self.steps.remove(&step);
        }
        Ok(())
    }

    /// The error says how the message breaks the protocol.
    fn route(&mut self, message: ToController, cost: usize) -> Result<(), &'static str> {
        if let ToController::Step(step, news) = message {
            return self.route_news(step, news);
        }
        let (call, opened) = match &message {
            ToController::Step(..) => unreachable!("it was routed above"),
            ToController::Stale(stale) => {
                if self.stale.is_some_and(|(known, _)| known >= *stale) {
                    return Err("reported twice that it is stale");
                }
                self.stale = Some((*stale, false));
                return Ok(());
            }
            ToController::Pong => {
                let left = self.unanswered_pings.checked_sub(1);
                self.unanswered_pings = left.ok_or("answered a ping that was never sent")?;
                return Ok(());
            }
            ToController::Event { call, .. }
            | ToController::Done { call, .. }
            | ToController::NotRun(call) => (*call, None),
            ToController::Want { call, stream, .. } | ToController::Give { call, stream, .. } => {
                (*call, Some(*stream))
            }
            ToController::Flow(stream, _) => match self.streams.get(stream) {
                Some(call) => (*call, None),
                // It crossed our own last word on that stream.
                None if stream % 2 == 1 && *stream <= self.last_stream => return Ok(()),
                None => return Err("used a stream that was never opened"),
            },
        };
        let slot = self
            .calls
            .get_mut(&call)
            .ok_or("spoke of a call that is not open")?;
        if let Some(stream) = opened {
            if stream % 2 == 0
                || slot.streams.len() == MAX_STREAMS_PER_CALL
                || self.streams.insert(stream, call).is_some()
            {
                return Err("opened a stream that it may not");
            }
            slot.streams.insert(stream);
            self.last_stream = self.last_stream.max(stream);
        }
        let is_last = matches!(message, ToController::Done { .. } | ToController::NotRun(_));
        if slot.queued.fetch_add(cost, Ordering::Relaxed) + cost > MAX_QUEUED_BYTES && !is_last {
            return Err("sent more than it had credit for");
        }
        // Nobody listens to a cancelled call, whose slot stays until its answer.
        let _ = slot.messages.send((message, cost));
        if is_last {
            for stream in self
                .calls
                .remove(&call)
                .into_iter()
                .flat_map(|slot| slot.streams)
            {
                self.streams.remove(&stream);
            }
        }
        Ok(())
    }
}

//! Reading the controller's messages and running its calls.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use wexec_sandbox::{CallChannel, Control, Sandbox};
use wexec_wire::{
    Done, Ending, Flow, FrameError, HopEvent, Id, JobQuery, Launch, Limits, Request, Stale,
    ToAgent, ToController, read_frame,
};

use crate::cache::Cache;
use crate::call::Call;
use crate::freshness::Freshness;
use crate::hop::{Hop, unstarted};
use crate::job;
use crate::link::Link;
use crate::queue::{Queues, Waiting};
use crate::thread_pool::{LastAction, NextAction, ThreadPool};

type Input = BufReader<Box<dyn Read + Send>>;

/// The state that all threads of an agent share.
pub struct Server {
    pub link: Link,
    sandbox: Sandbox,
    cache: Cache,
    /// The watched files and the staleness last reported, once the controller has said what to watch.
    freshness: Mutex<Option<(Freshness, Option<Stale>)>>,
    /// The controller's messages, until they have ended.
    input: Mutex<Option<Input>>,
    threads: ThreadPool<(Arc<Call>, Work)>,
    running: Mutex<Running>,
    running_changed: Condvar,
}

/// What a call's thread does.
enum Work {
    Run(Request),
    StartJob(Request),
    QueryJob(String, Option<String>, JobQuery),
}

/// The calls and hops that have not ended.
#[derive(Default)]
struct Running {
    calls: HashMap<Id, Arc<Call>>,
    hops: HashMap<Id, Arc<Hop>>,
    queues: Queues,
    ended: Option<io::Result<()>>,
}

/// Serves one controller until `input` ends and every program has finished.
pub fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    cache: Cache,
) -> io::Result<()> {
    let server = Arc::new(Server {
        link: Link::new(output),
        sandbox: Sandbox::new(cache.folder.clone())?,
        cache,
        freshness: Mutex::default(),
        input: Mutex::new(Some(BufReader::with_capacity(32 << 10, Box::new(input)))),
        threads: ThreadPool::new(),
        running: Mutex::default(),
        running_changed: Condvar::new(),
    });
    server.add_thread()?;
    let mut running = server.running.lock();
    server.running_changed.wait_while(&mut running, |running| {
        running.ended.is_none() || !running.calls.is_empty() || !running.hops.is_empty()
    });
    let ended = running.ended.replace(Ok(())).unwrap_or(Ok(()));
    drop(running);
    server.cache.release();
    ended
}

impl Server {
    /// Forgets a call or a hop that has ended.
    pub fn forget(&self, id: Id) {
        let mut running = self.running.lock();
        running.calls.remove(&id);
        running.hops.remove(&id);
        if running.ended.is_some() {
            self.running_changed.notify_all();
        }
    }

    /// Sends a call's outcome. In a burst, several share a write, and so a wake-up of all who pass
    /// them on.
    pub fn answer(&self, call: Id, done: Done) {
        let message = ToController::Done { call, done };
        self.link
            .send_or_hold(&message, || self.threads.has_backlog());
        self.forget(call);
    }

    /// Whether a new agent would differ from this one. The controller is told once.
    pub fn is_stale(&self) -> bool {
        let Some((freshness, reported)) = &mut *self.freshness.lock() else {
            return false;
        };
        let stale = freshness.look();
        if let Some(level) = stale
            && reported.replace(level) != stale
        {
            self.link.send(&ToController::Stale(level));
        }
        stale.is_some()
    }

    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let server = self.clone();
        let thread = std::thread::Builder::new()
            .name("call".into())
            .stack_size(Sandbox::THREAD_STACK);
        thread.spawn(move || server.run_thread()).map(drop)
    }

    fn run_thread(self: Arc<Self>) {
        let mut last = LastAction::Start;
        loop {
            last = match self.threads.next(last, || self.add_thread()) {
                NextAction::Read => LastAction::Read(self.next_call()),
                NextAction::Run((call, work), ticket, ends_backlog) => {
                    if ends_backlog {
                        self.link.flush();
                    }
                    self.execute_catching_panics(&call, work);
                    while let Some((next, work)) = call.queue.and_then(|id| self.next_in(id)) {
                        self.execute_catching_panics(&next, work);
                    }
                    LastAction::Run(ticket)
                }
                NextAction::Refuse((call, _), ticket, error) => {
                    let message = format!("the agent cannot start a thread: {error}");
                    call.finish(Done::failed(&message));
                    LastAction::Run(ticket)
                }
                NextAction::Flush => {
                    self.link.flush();
                    LastAction::Flush
                }
                NextAction::Leave => return,
            };
        }
    }

    fn execute_catching_panics(&self, call: &Arc<Call>, work: Work) {
        let run = AssertUnwindSafe(|| self.execute(call, work));
        let panicked = |_| Err("the agent failed; this is a fault in wexec".to_owned());
        if let Err(message) = catch_unwind(run).unwrap_or_else(panicked) {
            call.finish(Done::failed(&message));
        }
    }

    /// Starts a queue's next call. That happens under one lock, so that a cancel finds the call
    /// either waiting or running.
    fn next_in(self: &Arc<Self>, queue: Id) -> Option<(Arc<Call>, Work)> {
        let mut running = self.running.lock();
        let next = running.ended.is_none().then(|| running.queues.next(queue));
        let Some((id, request)) = next.flatten() else {
            self.cut_under(running, queue);
            return None;
        };
        Some(self.register(&mut running, id, Some(queue), true, Work::Run(request)))
    }

    /// Makes a call known by its id, so that it can be cancelled.
    fn register(
        self: &Arc<Self>,
        running: &mut Running,
        id: Id,
        queue: Option<Id>,
        if_fresh: bool,
        work: Work,
    ) -> (Arc<Call>, Work) {
        let limits = match &work {
            Work::Run(request) | Work::StartJob(request) => request.limits.clone(),
            Work::QueryJob(..) => Limits::default(),
        };
        let call = Arc::new(Call::new(id, queue, if_fresh, limits, self.clone()));
        running.calls.insert(id, call.clone());
        (call, work)
    }

    pub fn cut(&self, queue: Id) {
        self.cut_under(self.running.lock(), queue);
    }

    pub fn is_outdated_by(&self, queue: Id, call: &Control) -> bool {
        self.running.lock().queues.is_outdated_by(queue, call)
    }

    fn cut_under(&self, mut running: MutexGuard<Running>, queue: Id) {
        let waiting = running.queues.cut(queue);
        drop(running);
        for call in waiting {
            self.link.send(&ToController::NotRun(call));
        }
    }

    fn cancel(&self, id: Id, end_programs: bool) {
        let running = self.running.lock();
        if let Some(call) = running.calls.get(&id) {
            call.control.cancel(end_programs);
        } else if let Some(queue) = running.queues.holding(id) {
            self.cut_under(running, queue);
        }
    }

    fn execute(&self, call: &Arc<Call>, work: Work) -> Result<(), String> {
        if call.if_fresh && self.is_stale() {
            call.refuse();
            return Ok(());
        }
        let build = &self.cache.folder;
        match work {
            Work::Run(request) => {
                let module = self.cache.module(&request.module)?;
                let (loaded, manifest) = (module.load(&self.sandbox, call)?, &module.manifest);
                (self.sandbox).run(&loaded, manifest, request, &call.control, call.clone());
            }
            Work::StartJob(request) => {
                let module = self.cache.module(&request.module)?;
                module.load(&self.sandbox, call)?;
                call.finish(job::start(build, &module.manifest, &request, call)?);
            }
            Work::QueryJob(id, folder, query) => call.finish(job::query(
                build,
                folder.as_deref(),
                &id,
                query,
                &call.control,
            )?),
        }
        Ok(())
    }

    /// Reads messages until one is a call, or the input ends.
    fn next_call(self: &Arc<Self>) -> Option<(Arc<Call>, Work)> {
        let mut input = self.input.lock();
        loop {
            match read_frame(input.as_mut()?).map(|message| self.handle(message)) {
                Ok(None) => {}
                Ok(call) => return call,
                Err(error) => {
                    *input = None;
                    self.end(error);
                }
            }
        }
    }

    fn enter(self: &Arc<Self>, id: Id, launch: Launch, if_fresh: bool) -> io::Result<()> {
        let (server, hop) = (self.clone(), Arc::new(Hop::new(id)?));
        self.running.lock().hops.insert(id, hop.clone());
        let relay = move || {
            if if_fresh && server.is_stale() {
                let event = HopEvent::Ended(Ending::Stale);
                server.link.send(&ToController::Hop(id, event));
            } else {
                hop.run(&server.link, launch);
            }
            server.forget(id);
        };
        let thread = std::thread::Builder::new().name("hop".into());
        thread.spawn(relay).map(drop)
    }

    /// Acts on a message, or returns it as a call for a thread to run.
    fn handle(self: &Arc<Self>, message: ToAgent) -> Option<(Arc<Call>, Work)> {
        let register = |id, queue, if_fresh, work| {
            Some(self.register(&mut self.running.lock(), id, queue, if_fresh, work))
        };
        let call_of = |id| self.running.lock().calls.get(&id).cloned();
        match message {
            ToAgent::Call {
                call,
                request,
                if_fresh,
            } => return register(call, None, if_fresh, Work::Run(request)),
            ToAgent::StartJob {
                call,
                request,
                if_fresh,
            } => return register(call, None, if_fresh, Work::StartJob(request)),
            ToAgent::QueryJob {
                call,
                job,
                folder,
                query,
            } => {
                return register(call, None, false, Work::QueryJob(job, folder, query));
            }
            ToAgent::Queue { calls, kernel } => {
                let mut calls = calls.into_iter();
                let (first, rest) = (calls.next()?, Waiting::all(calls, kernel));
                self.running.lock().queues.add(first.call, rest);
                return register(first.call, Some(first.call), true, Work::Run(first.request));
            }
            ToAgent::Declare { module, manifest } => self.cache.declare(module, &manifest),
            ToAgent::Cancel { call, end_programs } => self.cancel(call, end_programs),
            ToAgent::Withdraw(queue) => self.cut(queue),
            ToAgent::Flow(id, flow) => match (call_of(id), flow) {
                (Some(call), Flow::Credit(bytes)) => call.add_event_room(bytes),
                (_, flow) => self.link.deliver(id, flow),
            },
            ToAgent::Clean { call } => {
                let done = self.cache.clean(|| self.running.lock().calls.is_empty());
                self.link.send(&ToController::Done { call, done });
            }
            ToAgent::Watch(watch) => {
                *self.freshness.lock() = Some((Freshness::new(watch, &self.cache.folder), None));
            }
            ToAgent::Enter {
                hop,
                launch,
                if_fresh,
            } => {
                if let Err(error) = self.enter(hop, launch, if_fresh) {
                    self.forget(hop);
                    self.link.send(&ToController::Hop(hop, unstarted(&error)));
                }
            }
            ToAgent::Hop(id, flow) => {
                let hop = self.running.lock().hops.get(&id).cloned();
                hop.inspect(|hop| hop.take(&self.link, flow));
            }
            ToAgent::Ping => self.link.send(&ToController::Pong),
        }
        self.running.lock().queues.hear();
        None
    }

    fn end(&self, error: FrameError) {
        let mut running = self.running.lock();
        for call in running.calls.values() {
            call.control.cancel(false);
        }
        running.hops.values().for_each(|hop| hop.close());
        running.ended = Some(match error {
            FrameError::Io(_) => Ok(()),
            other => Err(io::Error::other(format!("the controller sent {other}"))),
        });
        self.running_changed.notify_all();
    }
}

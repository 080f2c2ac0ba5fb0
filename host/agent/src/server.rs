//! Reading the controller's messages and running its calls.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use wexec_sandbox::{Controller, Sandbox};
use wexec_wire::{
    Done, Ending, Flow, FrameError, Id, JobQuery, Launch, Limits, Request, Stale, StepEvent,
    ToAgent, ToController, read_frame,
};

use crate::cache::Cache;
use crate::call::Call;
use crate::chain::{Chains, Waiting};
use crate::crew::{Crew, Did, Duty};
use crate::freshness::Freshness;
use crate::job;
use crate::link::Link;
use crate::step::Step;

type Input = BufReader<Box<dyn Read + Send>>;

pub struct Server {
    pub link: Link,
    sandbox: Sandbox,
    cache: Cache,
    /// `None` until the controller has said what to watch. With it is what has been reported.
    freshness: Mutex<Option<(Freshness, Option<Stale>)>>,
    /// `None` after its end.
    input: Mutex<Option<Input>>,
    crew: Crew<(Arc<Call>, Order)>,
    work: Mutex<Work>,
    work_changed: Condvar,
}

/// What a call's thread does.
enum Order {
    Run { request: Request, if_fresh: bool },
    StartJob { request: Request, if_fresh: bool },
    QueryJob(String, JobQuery),
}

impl Order {
    fn of_chain(request: Request) -> Order {
        Order::Run {
            request,
            if_fresh: true,
        }
    }
}

#[derive(Default)]
struct Work {
    calls: HashMap<Id, Arc<Call>>,
    steps: HashMap<Id, Arc<Step>>,
    chains: Chains,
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
        crew: Crew::new(),
        work: Mutex::default(),
        work_changed: Condvar::new(),
    });
    server.add_thread()?;
    let mut work = server.work.lock();
    server.work_changed.wait_while(&mut work, |work| {
        work.ended.is_none() || !work.calls.is_empty() || !work.steps.is_empty()
    });
    let ended = work.ended.replace(Ok(())).unwrap_or(Ok(()));
    drop(work);
    server.cache.release();
    ended
}

impl Server {
    /// A call or a step.
    pub fn forget(&self, id: Id) {
        let mut work = self.work.lock();
        work.calls.remove(&id);
        work.steps.remove(&id);
        if work.ended.is_some() {
            self.work_changed.notify_all();
        }
    }

    /// In a burst, several answers share a write, and so a wake-up of all who pass them on.
    pub fn answer(&self, call: Id, done: Done) {
        let message = ToController::Done { call, done };
        self.link.send_or_hold(&message, || self.crew.has_backlog());
        self.forget(call);
    }

    /// Whether a new agent would differ from this one. The controller is told when that is news.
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
        thread.spawn(move || server.do_duties()).map(drop)
    }

    fn do_duties(self: Arc<Self>) {
        let mut did = Did::Start;
        loop {
            did = match self.crew.next(did, || self.add_thread()) {
                Duty::Read => Did::Read(self.next_call()),
                Duty::Run((call, order), ticket, ends_backlog) => {
                    if ends_backlog {
                        self.link.flush();
                    }
                    self.see_through(&call, order);
                    while let Some((next, request)) = call.chain.and_then(|id| self.next_in(id)) {
                        self.see_through(&next, Order::of_chain(request));
                    }
                    Did::Run(ticket)
                }
                Duty::Refuse((call, _), ticket, error) => {
                    let message = format!("the agent cannot start a thread: {error}");
                    call.finish(Done::failed(&message));
                    Did::Run(ticket)
                }
                Duty::Flush => {
                    self.link.flush();
                    Did::Flush
                }
                Duty::Leave => return,
            };
        }
    }

    fn see_through(&self, call: &Arc<Call>, order: Order) {
        let run = AssertUnwindSafe(|| self.obey(call, order));
        let panicked = |_| Err("the agent failed; this is a fault in wexec".to_owned());
        if let Err(message) = catch_unwind(run).unwrap_or_else(panicked) {
            call.finish(Done::failed(&message));
        }
    }

    /// Under one lock, so that a cancel finds the call either waiting or running.
    fn next_in(self: &Arc<Self>, chain: Id) -> Option<(Arc<Call>, Request)> {
        let mut work = self.work.lock();
        let next = work.ended.is_none().then(|| work.chains.next(chain));
        let Some((id, request)) = next.flatten() else {
            self.cut_under(work, chain);
            return None;
        };
        let limits = request.limits.clone();
        let call = Arc::new(Call::new(id, Some(chain), limits, self.clone()));
        work.calls.insert(id, call.clone());
        Some((call, request))
    }

    pub fn cut(&self, chain: Id) {
        self.cut_under(self.work.lock(), chain);
    }

    pub fn is_outdated_by(&self, chain: Id, done: &Done) -> bool {
        self.work.lock().chains.is_outdated_by(chain, done)
    }

    fn cut_under(&self, mut work: MutexGuard<Work>, chain: Id) {
        let waiting = work.chains.cut(chain);
        drop(work);
        for call in waiting {
            self.link.send(&ToController::NotRun(call));
        }
    }

    fn cancel(&self, id: Id, end_programs: bool) {
        let work = self.work.lock();
        if let Some(call) = work.calls.get(&id) {
            call.control.cancel(end_programs);
        } else if let Some(chain) = work.chains.holding(id) {
            self.cut_under(work, chain);
        }
    }

    fn obey(&self, call: &Arc<Call>, order: Order) -> Result<(), String> {
        let build = &self.cache.folder;
        call.finish(match order {
            Order::Run { if_fresh, .. } | Order::StartJob { if_fresh, .. }
                if if_fresh && self.is_stale() =>
            {
                call.refuse();
                return Ok(());
            }
            Order::Run { request, .. } => return self.run(call, request),
            Order::StartJob { request, .. } => {
                let module = self.cache.module(&request.module)?;
                module.load(&self.sandbox, call)?;
                job::start(build, &module.manifest, &request, call)?
            }
            Order::QueryJob(id, query) => job::query(build, &id, query, &call.control)?,
        });
        Ok(())
    }

    fn run(&self, call: &Arc<Call>, request: Request) -> Result<(), String> {
        let module = self.cache.module(&request.module)?;
        let loaded = module.load(&self.sandbox, call)?;
        self.sandbox.run(
            &loaded,
            &module.manifest,
            request,
            &call.control,
            call.clone(),
        );
        Ok(())
    }

    fn next_call(self: &Arc<Self>) -> Option<(Arc<Call>, Order)> {
        let mut input = self.input.lock();
        loop {
            let mut chain = None;
            let (id, order) = match read_frame(input.as_mut()?) {
                Ok(ToAgent::Call {
                    call,
                    request,
                    if_fresh,
                }) => (call, Order::Run { request, if_fresh }),
                Ok(ToAgent::StartJob {
                    call,
                    request,
                    if_fresh,
                }) => (call, Order::StartJob { request, if_fresh }),
                Ok(ToAgent::QueryJob { call, job, query }) => (call, Order::QueryJob(job, query)),
                Ok(ToAgent::Queue { calls, kernel }) => {
                    let mut calls = calls.into_iter();
                    let Some(first) = calls.next() else {
                        continue;
                    };
                    let rest = Waiting::all(calls, kernel);
                    self.work.lock().chains.add(*chain.insert(first.call), rest);
                    (first.call, Order::of_chain(first.request))
                }
                Ok(other) => {
                    self.handle(other);
                    continue;
                }
                Err(error) => {
                    *input = None;
                    self.end(error);
                    return None;
                }
            };
            let limits = match &order {
                Order::Run { request, .. } | Order::StartJob { request, .. } => {
                    request.limits.clone()
                }
                Order::QueryJob(..) => Limits::default(),
            };
            let call = Arc::new(Call::new(id, chain, limits, self.clone()));
            self.work.lock().calls.insert(id, call.clone());
            return Some((call, order));
        }
    }

    fn enter(self: &Arc<Self>, id: Id, launch: Launch, if_fresh: bool) -> io::Result<()> {
        let (server, step) = (self.clone(), Arc::new(Step::new(id)?));
        self.work.lock().steps.insert(id, step.clone());
        let relay = move || {
            if if_fresh && server.is_stale() {
                let news = StepEvent::Ended(Ending::Stale);
                server.link.send(&ToController::Step(id, news));
            } else {
                step.run(&server.link, launch);
            }
            server.forget(id);
        };
        let thread = std::thread::Builder::new().name("step".into());
        thread.spawn(relay).map(drop)
    }

    fn handle(self: &Arc<Self>, message: ToAgent) {
        self.work.lock().chains.hear();
        let running = |id| self.work.lock().calls.get(&id).cloned();
        match message {
            ToAgent::Declare { module, manifest } => self.cache.declare(module, &manifest),
            ToAgent::Cancel { call, end_programs } => self.cancel(call, end_programs),
            ToAgent::Withdraw(chain) => self.cut(chain),
            ToAgent::Flow(id, flow) => match (running(id), flow) {
                (Some(call), Flow::Credit(bytes)) => call.add_event_room(bytes),
                (_, flow) => self.link.deliver(id, flow),
            },
            ToAgent::Clean { call } => {
                let done = self.cache.clean(|| self.work.lock().calls.is_empty());
                self.link.send(&ToController::Done { call, done });
            }
            ToAgent::Watch(watch) => {
                *self.freshness.lock() = Some((Freshness::new(watch, &self.cache.folder), None));
            }
            ToAgent::Enter {
                step,
                launch,
                if_fresh,
            } => {
                if let Err(error) = self.enter(step, launch, if_fresh) {
                    self.forget(step);
                    let news = StepEvent::Ended(Ending::Unstarted(wexec_sandbox::reason(&error)));
                    self.link.send(&ToController::Step(step, news));
                }
            }
            ToAgent::Step(id, flow) => {
                let step = self.work.lock().steps.get(&id).cloned();
                step.inspect(|step| step.take(&self.link, flow));
            }
            ToAgent::Ping => self.link.send(&ToController::Pong),
            ToAgent::Call { .. }
            | ToAgent::StartJob { .. }
            | ToAgent::QueryJob { .. }
            | ToAgent::Queue { .. } => {
                unreachable!("calls are queued where they are read")
            }
        }
    }

    fn end(&self, error: FrameError) {
        let mut work = self.work.lock();
        work.calls
            .values()
            .for_each(|call| call.control.cancel(false));
        work.steps.values().for_each(|step| step.close());
        work.ended = Some(match error {
            FrameError::Io(_) => Ok(()),
            other => Err(io::Error::other(format!("the controller sent {other}"))),
        });
        self.work_changed.notify_all();
    }
}

//! What each of the agent's threads does next.
//!
//! One always reads. When it has read a call that may start, it passes the reading on and runs the
//! call itself, so that a lone call waits for no thread to wake. In a burst, a thread goes straight
//! from one call to the next, while another keeps time for the calls that wait.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use rustix::process::{Resource, getrlimit};

use crate::scheduler::{Scheduler, Ticket};

const MAX_IDLE_THREADS: usize = 8;
/// The most calls for which the sandbox has memories at hand, with their spares.
const MAX_CORES: usize = 8;
/// What a call that edits a file or runs a program holds open, with some to spare.
const DESCRIPTORS_OF_A_CALL: u64 = 10;
const DESCRIPTORS_OF_THE_AGENT: u64 = 64;

fn max_calls() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (limit.saturating_sub(DESCRIPTORS_OF_THE_AGENT) / DESCRIPTORS_OF_A_CALL).max(2) as usize
}

pub struct ThreadPool<T> {
    state: Mutex<State<T>>,
    wanted: Condvar,
    has_backlog: AtomicBool,
}

struct State<T> {
    scheduler: Scheduler<T>,
    lacks_reader: bool,
    has_timekeeper: bool,
    /// Whether a thread has been woken or started, which will find what there is to do.
    is_help_coming: bool,
    is_input_over: bool,
    idle_threads: usize,
}

/// What a thread has just done.
pub enum LastAction<T> {
    Start,
    /// It read a call, or found the end of the input.
    Read(Option<T>),
    Run(Ticket),
    Flush,
}

/// What a thread is to do now.
pub enum NextAction<T> {
    Read,
    /// Runs a call. The flag says whether this has ended a backlog.
    Run(T, Ticket, bool),
    /// Fails a call. Running it would leave nobody to read, and it may need its component.
    Refuse(T, Ticket, io::Error),
    /// Sends the answers that were held back.
    Flush,
    Leave,
}

impl<T> ThreadPool<T> {
    /// Returns a pool without threads. The caller starts the first thread.
    pub fn new() -> ThreadPool<T> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        ThreadPool {
            state: Mutex::new(State {
                // A call's thread clears up after the answer, when the next may have come.
                scheduler: Scheduler::new(cores.clamp(2, MAX_CORES), max_calls()),
                lacks_reader: true,
                has_timekeeper: false,
                is_help_coming: true,
                is_input_over: false,
                idle_threads: 0,
            }),
            wanted: Condvar::new(),
            has_backlog: AtomicBool::new(false),
        }
    }

    /// Whether calls wait. Answers may then be held back, since a flush is due within milliseconds.
    pub fn has_backlog(&self) -> bool {
        self.has_backlog.load(Ordering::SeqCst)
    }

    /// Waits until there is something to do.
    pub fn next(
        &self,
        last: LastAction<T>,
        add_thread: impl Fn() -> io::Result<()>,
    ) -> NextAction<T> {
        let mut state = self.state.lock();
        match last {
            LastAction::Start => state.is_help_coming = false,
            LastAction::Read(Some(call)) => {
                state.scheduler.push(call);
                state.lacks_reader = true;
            }
            LastAction::Read(None) => {
                state.is_input_over = true;
                self.wanted.notify_all();
            }
            LastAction::Run(ticket) => state.scheduler.finish(ticket, Instant::now()),
            LastAction::Flush => state.has_timekeeper = false,
        }
        loop {
            let started = state.scheduler.start(Instant::now());
            let has_backlog = !state.scheduler.is_empty();
            let had_backlog = self.has_backlog.swap(has_backlog, Ordering::SeqCst);
            if let Some((call, ticket)) = started {
                return match self.find_help(&mut state, add_thread) {
                    Err(error) if state.lacks_reader => NextAction::Refuse(call, ticket, error),
                    _ => NextAction::Run(call, ticket, had_backlog && !has_backlog),
                };
            }
            if std::mem::take(&mut state.lacks_reader) {
                // If none can be had, the next call starts when a call ends.
                let _ = self.find_help(&mut state, add_thread);
                return NextAction::Read;
            }
            if has_backlog && !std::mem::replace(&mut state.has_timekeeper, true) {
                let pause = state.scheduler.standstill() - Instant::now();
                drop(state);
                std::thread::sleep(pause);
                return NextAction::Flush;
            }
            if state.is_input_over || state.idle_threads == MAX_IDLE_THREADS {
                return NextAction::Leave;
            }
            state.idle_threads += 1;
            self.wanted.wait(&mut state);
            state.idle_threads -= 1;
            state.is_help_coming = false;
        }
    }

    fn find_help(
        &self,
        state: &mut State<T>,
        add_thread: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        let is_backlog_unattended =
            !state.scheduler.is_empty() && (state.scheduler.has_room() || !state.has_timekeeper);
        if (state.lacks_reader || is_backlog_unattended) && !state.is_help_coming {
            if !self.wanted.notify_one() {
                add_thread()?;
            }
            state.is_help_coming = true;
        }
        Ok(())
    }
}

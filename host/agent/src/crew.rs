//! What each of the agent's threads does next.
//!
//! One always reads. When it has read a call that may start, it passes the reading on and runs the
//! call itself, so that a lone call waits for no thread to wake. In a burst, a thread goes straight
//! from one call to the next, while another keeps time for the queue.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use rustix::process::{Resource, getrlimit};

use crate::queue::{Queue, Ticket};

const MAX_IDLE_THREADS: usize = 8;
/// The sandbox has memories at hand for this many calls, and their spares.
const MAX_CORES: usize = 8;
/// What a call that edits a file or runs a program holds open, with some to spare.
const DESCRIPTORS_OF_A_CALL: u64 = 10;
const DESCRIPTORS_OF_THE_AGENT: u64 = 64;

fn most_calls() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (limit.saturating_sub(DESCRIPTORS_OF_THE_AGENT) / DESCRIPTORS_OF_A_CALL).max(2) as usize
}

pub struct Crew<T> {
    state: Mutex<State<T>>,
    wanted: Condvar,
    has_backlog: AtomicBool,
}

struct State<T> {
    queue: Queue<T>,
    lacks_reader: bool,
    has_timekeeper: bool,
    /// A thread has been woken or started, and will find what there is to do.
    is_help_coming: bool,
    is_input_over: bool,
    idle_threads: usize,
}

/// What a thread has just done.
pub enum Did<T> {
    Start,
    /// `None` at the end of the input.
    Read(Option<T>),
    Run(Ticket),
    Flush,
}

pub enum Duty<T> {
    Read,
    /// Says whether this has ended a backlog.
    Run(T, Ticket, bool),
    /// Running it would leave nobody to read, and it may need to be sent its component.
    Refuse(T, Ticket, io::Error),
    /// Send the answers that were held back.
    Flush,
    Leave,
}

impl<T> Crew<T> {
    /// The caller starts the first thread.
    pub fn new() -> Crew<T> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Crew {
            state: Mutex::new(State {
                // A call's thread clears up after the answer, when the next may have come.
                queue: Queue::new(cores.clamp(2, MAX_CORES), most_calls()),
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

    /// While calls wait, answers may be held back: a flush is due within milliseconds.
    pub fn has_backlog(&self) -> bool {
        self.has_backlog.load(Ordering::SeqCst)
    }

    /// Waits until there is something to do.
    pub fn next(&self, did: Did<T>, add_thread: impl Fn() -> io::Result<()>) -> Duty<T> {
        let mut state = self.state.lock();
        match did {
            Did::Start => state.is_help_coming = false,
            Did::Read(Some(call)) => {
                state.queue.push(call);
                state.lacks_reader = true;
            }
            Did::Read(None) => {
                state.is_input_over = true;
                self.wanted.notify_all();
            }
            Did::Run(ticket) => state.queue.finish(ticket, Instant::now()),
            Did::Flush => state.has_timekeeper = false,
        }
        loop {
            let started = state.queue.start(Instant::now());
            let has_backlog = !state.queue.is_empty();
            let had_backlog = self.has_backlog.swap(has_backlog, Ordering::SeqCst);
            if let Some((call, ticket)) = started {
                return match self.find_help(&mut state, add_thread) {
                    Err(error) if state.lacks_reader => Duty::Refuse(call, ticket, error),
                    _ => Duty::Run(call, ticket, had_backlog && !has_backlog),
                };
            }
            if std::mem::take(&mut state.lacks_reader) {
                // If none can be had, the queue moves when a call ends.
                let _ = self.find_help(&mut state, add_thread);
                return Duty::Read;
            }
            if has_backlog && !std::mem::replace(&mut state.has_timekeeper, true) {
                let pause = state.queue.standstill() - Instant::now();
                drop(state);
                std::thread::sleep(pause);
                return Duty::Flush;
            }
            if state.is_input_over || state.idle_threads == MAX_IDLE_THREADS {
                return Duty::Leave;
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
        let is_queue_unattended =
            !state.queue.is_empty() && (state.queue.has_room() || !state.has_timekeeper);
        if (state.lacks_reader || is_queue_unattended) && !state.is_help_coming {
            if !self.wanted.notify_one() {
                add_thread()?;
            }
            state.is_help_coming = true;
        }
        Ok(())
    }
}

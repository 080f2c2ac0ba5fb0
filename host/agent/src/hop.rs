//! Relaying a hop's program. The agent that it leads to is only bytes here.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use wexec_wire::{CHUNK, DATA_WINDOW, Ending, Flow, HopEvent, Id, Launch, ToController};

use crate::gate::Gate;
use crate::launch::{Launched, Mode, launch};
use crate::link::Link;

/// The time between looks at the terminal. Nothing wakes us when echo goes off, and some programs
/// print their prompt before that.
const TERMINAL_INTERVAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 10_000_000,
};
/// How long a program may take to exit, once its stdout has ended.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);
const MAX_STDERR_BYTES: usize = 1 << 20;

/// The side of a hop that the controller's messages reach.
pub struct Hop {
    id: Id,
    state: Mutex<State>,
    wake: OwnedFd,
}

#[derive(Default)]
struct State {
    stdin: Option<Arc<File>>,
    /// What stdin has not taken yet. The controller's window bounds it.
    waiting: VecDeque<u8>,
    uncredited: usize,
    /// The room in the window for stdout.
    room: usize,
    /// Whether the controller has left.
    is_closed: bool,
}

impl Hop {
    pub fn new(id: Id) -> io::Result<Hop> {
        let state = Mutex::new(State {
            room: DATA_WINDOW,
            ..State::default()
        });
        let wake = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Hop { id, state, wake })
    }

    /// Takes traffic from the controller. It never waits for the program, and seldom wakes a thread.
    pub fn take(&self, link: &Link, flow: Flow) {
        let mut state = self.state.lock();
        match flow {
            Flow::Data(_) if state.is_closed => {}
            Flow::Data(bytes) => {
                state.waiting.extend(&bytes[..]);
                drop(state);
                if self.feed(link) {
                    return;
                }
            }
            Flow::Credit(bytes) => state.room += bytes as usize,
            Flow::End(_) => state.close(),
        }
        self.wake();
    }

    /// Ends the program's input. An agent behind it waits for its own programs, and then exits.
    pub fn close(&self) {
        self.state.lock().close();
        self.wake();
    }

    /// Starts the program, and returns when it has exited.
    pub fn run(&self, link: &Link, request: Launch) {
        if (request.unless_user.as_deref()).is_some_and(wexec_sandbox::is_current_user) {
            return self.report(link, HopEvent::Ended(Ending::Unneeded));
        }
        let (stdin, program) = match launch(&request) {
            Ok(launched) => launched,
            Err(error) => return self.report(link, unstarted(&error)),
        };
        self.state.lock().stdin = Some(stdin.into());
        let relay = Relay {
            hop: self,
            link,
            program,
            gate: Some(Gate::new(request.password)),
            stderr_bytes: 0,
            buffer: vec![0; CHUNK],
        };
        relay.run();
    }

    fn wake(&self) {
        let _ = rustix::io::write(&self.wake, &1u64.to_ne_bytes());
    }

    fn report(&self, link: &Link, event: HopEvent) {
        link.send(&ToController::Hop(self.id, event));
    }

    /// Gives stdin what it will take now, and says whether that was all.
    fn feed(&self, link: &Link) -> bool {
        let state = &mut *self.state.lock();
        while let (Some(stdin), false) = (&state.stdin, state.waiting.is_empty()) {
            let taken = match (&**stdin).write(state.waiting.as_slices().0) {
                Ok(taken) => taken,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // The program has gone, as its stdout is about to show.
                Err(_) => state.waiting.len(),
            };
            state.waiting.drain(..taken);
            state.uncredited += taken;
        }
        if state.uncredited >= DATA_WINDOW / 4 {
            let credit = std::mem::take(&mut state.uncredited);
            self.report(link, HopEvent::Credit(credit as u32));
        }
        if state.waiting.is_empty() {
            state.waiting.shrink_to(2 * CHUNK);
        }
        state.waiting.is_empty()
    }
}

impl State {
    fn close(&mut self) {
        self.is_closed = true;
        self.waiting = VecDeque::new();
        if let Some(stdin) = self.stdin.take() {
            // If it is a socket, our handle on stdout would keep it open.
            let _ = rustix::net::shutdown(&stdin, rustix::net::Shutdown::Write);
        }
    }
}

/// The side of a hop that reads the program, on a thread of its own.
struct Relay<'a> {
    hop: &'a Hop,
    link: &'a Link,
    program: Launched,
    /// The gate, until the bootstrap has begun. From then on a prompt could be the new user's trick.
    gate: Option<Gate>,
    stderr_bytes: usize,
    buffer: Vec<u8>,
}

impl Relay<'_> {
    fn run(mut self) {
        let stopped = self.relay().err();
        self.hop.state.lock().close();
        if stopped.is_some() {
            // Gentler signals make sudo report a second failed try to PAM.
            let _ = kill_process_group(Pid::from_child(&self.program.child), Signal::KILL);
        }
        let began = Instant::now();
        while stopped.is_none()
            && matches!(self.program.child.try_wait(), Ok(None))
            && began.elapsed() < TIME_TO_EXIT
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.read_stderr();
        let gate = self.gate.take();
        if let Some(gate) = &gate {
            let output = gate.output().to_vec();
            self.hop.report(self.link, HopEvent::Stderr(output.into()));
            // The hangup ends a program that is not ours to kill.
            self.program.terminal = None;
        }
        let ending = stopped.or(gate.map(|gate| gate.refusal()));
        let event = HopEvent::Ended(ending.unwrap_or(Ending::Left));
        self.hop.report(self.link, event);
        let _ = self.program.child.wait();
    }

    /// Relays until the end of stdout. The error says why the program must be stopped.
    fn relay(&mut self) -> Result<(), Ending> {
        loop {
            let is_other_ready = self.wait();
            // This is looked at first, so that stdout is read after it and no prompt can follow the marker.
            let is_asking = self.is_asking(is_other_ready);
            if is_other_ready || is_asking {
                let _ = rustix::io::read(&self.hop.wake, &mut [0; 8]);
                self.hop.feed(self.link);
                self.read_stderr();
            }
            let Some(length) = self.pass_output() else {
                return Ok(());
            };
            let is_asking = is_asking && length == 0 && self.is_asking(is_other_ready);
            let Some(gate) = &mut self.gate else {
                continue;
            };
            if self.hop.state.lock().is_closed {
                return Err(gate.refusal());
            }
            if let Some(terminal) = &self.program.terminal
                && is_asking
                && let Some(line) = gate.answer()?
            {
                let _ = (&terminal.master).write_all(line.as_bytes());
            }
        }
    }

    fn is_asking(&self, is_other_ready: bool) -> bool {
        let (Some(gate), Some(terminal)) = (&self.gate, &self.program.terminal) else {
            return false;
        };
        let mode = terminal.mode();
        // Behind a raw terminal, only a pause tells a prompt from the middle of a line.
        gate.is_asked(mode) && !(mode == Mode::Raw && is_other_ready)
    }

    /// Waits, and says whether anything but stdout is ready.
    fn wait(&self) -> bool {
        let state = self.hop.state.lock();
        let has_input = !state.waiting.is_empty();
        let stdin = if has_input { state.stdin.clone() } else { None };
        let has_room = state.room > 0 || state.is_closed;
        drop(state);
        let master = self.program.terminal.as_ref().map(|pty| &pty.master);
        let outputs = self.program.stderr.iter().chain(master);
        let mut watched = vec![PollFd::new(&self.hop.wake, PollFlags::IN)];
        watched.extend(stdin.iter().map(|file| PollFd::new(file, PollFlags::OUT)));
        watched.extend(outputs.map(|file| PollFd::new(file, PollFlags::IN)));
        let others = watched.len();
        watched.extend(has_room.then(|| PollFd::new(&self.program.stdout, PollFlags::IN)));
        let timeout = self.gate.as_ref().map(|_| &TERMINAL_INTERVAL);
        let _ = poll(&mut watched, timeout);
        watched[..others].iter().any(|fd| !fd.revents().is_empty())
    }

    /// Passes on what stdout holds, and returns its length, or `None` at the end.
    fn pass_output(&mut self) -> Option<usize> {
        let state = self.hop.state.lock();
        let (room, is_closed) = (state.room, state.is_closed);
        drop(state);
        let max = if is_closed { CHUNK } else { room.min(CHUNK) };
        let length = match max {
            0 => 0,
            _ => read_ready(&self.program.stdout, &mut self.buffer[..max])?,
        };
        let bytes = &self.buffer[..length];
        self.gate.take_if(|gate| gate.is_passed_by(bytes));
        if length > 0 && !is_closed {
            self.hop.state.lock().room -= length;
            self.hop
                .report(self.link, HopEvent::Data(bytes.to_vec().into()));
        }
        Some(length)
    }

    /// Passes on what stderr and the terminal hold.
    fn read_stderr(&mut self) {
        if let Some(stderr) = &self.program.stderr {
            match read_ready(stderr, &mut self.buffer) {
                Some(length) => self.pass_stderr(length),
                None => self.program.stderr = None,
            }
        }
        if let Some(terminal) = &self.program.terminal
            && let Some(length) = read_ready(&terminal.master, &mut self.buffer)
        {
            if let Some(gate) = &mut self.gate {
                gate.see(&self.buffer[..length]);
            }
            self.pass_stderr(length);
        }
    }

    fn pass_stderr(&mut self, length: usize) {
        if length > 0 && self.stderr_bytes < MAX_STDERR_BYTES {
            self.stderr_bytes += length;
            let bytes = self.buffer[..length].to_vec();
            self.hop.report(self.link, HopEvent::Stderr(bytes.into()));
        }
    }
}

/// Reads without waiting, and returns the length, or `None` at the end.
fn read_ready(mut file: &File, buffer: &mut [u8]) -> Option<usize> {
    match file.read(buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Some(0),
        read => read.ok().filter(|length| *length > 0),
    }
}

/// Returns the end of a hop that could not be started.
pub fn unstarted(error: &io::Error) -> HopEvent {
    HopEvent::Ended(Ending::Unstarted(wexec_sandbox::reason(error)))
}

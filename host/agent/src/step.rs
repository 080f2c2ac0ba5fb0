//! Relaying a step's program. The agent that it leads to is only bytes here.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use wexec_wire::{CHUNK, DATA_WINDOW, Ending, Flow, Id, Launch, StepEvent, ToController};

use crate::gate::Gate;
use crate::launch::{Launched, Mode, Pty, launch};
use crate::link::Link;

/// Nothing wakes us when echo goes off, and some programs print their prompt before that.
const LOOK_AT_TERMINAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 10_000_000,
};
/// How long a program may take over its last words, once its stdout has ended.
const LAST_WORDS: Duration = Duration::from_secs(1);
const MAX_SAID_BYTES: usize = 1 << 20;

/// The side of a step that the controller's messages reach.
pub struct Step {
    id: Id,
    state: Mutex<State>,
    wake: OwnedFd,
}

struct State {
    stdin: Option<Arc<File>>,
    /// What stdin has not taken yet. The controller's window bounds it.
    waiting: VecDeque<u8>,
    uncredited: usize,
    /// For stdout.
    room: usize,
    /// The controller has left.
    is_closed: bool,
}

impl Step {
    pub fn new(id: Id) -> io::Result<Step> {
        Ok(Step {
            id,
            state: Mutex::new(State {
                stdin: None,
                waiting: VecDeque::new(),
                uncredited: 0,
                room: DATA_WINDOW,
                is_closed: false,
            }),
            wake: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        })
    }

    /// Never waits for the program. Usually no other thread has to wake.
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

    /// Returns when the program has exited.
    pub fn run(&self, link: &Link, request: Launch) {
        if (request.unless_user.as_deref()).is_some_and(wexec_sandbox::is_current_user) {
            return self.tell(link, StepEvent::Ended(Ending::Unneeded));
        }
        let Launched {
            child,
            stdin,
            stdout,
            stderr,
            terminal,
        } = match launch(&request) {
            Ok(launched) => launched,
            Err(error) => {
                return self.tell(
                    link,
                    StepEvent::Ended(Ending::Unstarted(wexec_sandbox::reason(&error))),
                );
            }
        };
        self.state.lock().stdin = Some(stdin.into());
        let relay = Relay {
            step: self,
            link,
            child,
            stdout,
            stderr,
            terminal,
            gate: Some(Gate::new(request.password)),
            said: 0,
            buffer: vec![0; CHUNK],
        };
        relay.run();
    }

    fn wake(&self) {
        let _ = rustix::io::write(&self.wake, &1u64.to_ne_bytes());
    }

    fn tell(&self, link: &Link, news: StepEvent) {
        link.send(&ToController::Step(self.id, news));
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
            self.tell(link, StepEvent::Credit(credit as u32));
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

/// The side of a step that reads the program, on a thread of its own.
struct Relay<'a> {
    step: &'a Step,
    link: &'a Link,
    child: Child,
    stdout: File,
    stderr: Option<File>,
    terminal: Option<Pty>,
    /// `None` once the bootstrap has begun. From then on a prompt could be the new user's trick.
    gate: Option<Gate>,
    said: usize,
    buffer: Vec<u8>,
}

impl Relay<'_> {
    fn run(mut self) {
        let stopped = self.relay().err();
        self.step.state.lock().close();
        if stopped.is_some() {
            // Gentler signals make sudo report a second failed try to PAM.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let began = Instant::now();
        while stopped.is_none()
            && matches!(self.child.try_wait(), Ok(None))
            && began.elapsed() < LAST_WORDS
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.listen();
        let gate = self.gate.take();
        if let Some(gate) = &gate {
            let output = gate.output().to_vec();
            self.step.tell(self.link, StepEvent::Stderr(output.into()));
            // The hangup ends a program that is not ours to kill.
            self.terminal = None;
        }
        let ending = stopped.or(gate.map(|gate| gate.refusal()));
        let news = StepEvent::Ended(ending.unwrap_or(Ending::Left));
        self.step.tell(self.link, news);
        let _ = self.child.wait();
    }

    /// Until the end of stdout. The error says why the program must be stopped.
    fn relay(&mut self) -> Result<(), Ending> {
        loop {
            let has_other_news = self.wait();
            // Looked at first, so that stdout is read after it and no prompt can follow the marker.
            let is_asking = self.is_asking(has_other_news);
            if has_other_news || is_asking {
                let _ = rustix::io::read(&self.step.wake, &mut [0; 8]);
                self.step.feed(self.link);
                self.listen();
            }
            let Some(length) = self.pass_output() else {
                return Ok(());
            };
            let is_asking = is_asking && length == 0 && self.is_asking(has_other_news);
            let Some(gate) = &mut self.gate else {
                continue;
            };
            if self.step.state.lock().is_closed {
                return Err(gate.refusal());
            }
            if let Some(terminal) = &self.terminal
                && is_asking
                && let Some(line) = gate.answer()?
            {
                let _ = (&terminal.master).write_all(line.as_bytes());
            }
        }
    }

    fn is_asking(&self, has_news: bool) -> bool {
        let (Some(gate), Some(terminal)) = (&self.gate, &self.terminal) else {
            return false;
        };
        let mode = terminal.mode();
        // Behind a raw terminal, only a pause tells a prompt from the middle of a line.
        gate.is_asked(mode) && !(mode == Mode::Raw && has_news)
    }

    /// Says whether anything but stdout is ready.
    fn wait(&self) -> bool {
        let state = self.step.state.lock();
        let stdin = state.stdin.clone().filter(|_| !state.waiting.is_empty());
        let has_room = state.room > 0 || state.is_closed;
        drop(state);
        let master = self.terminal.as_ref().map(|pty| &pty.master);
        let voices = self.stderr.iter().chain(master);
        let mut watched = vec![PollFd::new(&self.step.wake, PollFlags::IN)];
        watched.extend(stdin.iter().map(|file| PollFd::new(file, PollFlags::OUT)));
        watched.extend(voices.map(|file| PollFd::new(file, PollFlags::IN)));
        let others = watched.len();
        watched.extend(has_room.then(|| PollFd::new(&self.stdout, PollFlags::IN)));
        let timeout = self.gate.as_ref().map(|_| &LOOK_AT_TERMINAL);
        let _ = poll(&mut watched, timeout);
        watched[..others].iter().any(|fd| !fd.revents().is_empty())
    }

    /// The bytes that were there. `None` at the end of stdout.
    fn pass_output(&mut self) -> Option<usize> {
        let state = self.step.state.lock();
        let (room, is_closed) = (state.room, state.is_closed);
        drop(state);
        let most = if is_closed { CHUNK } else { room.min(CHUNK) };
        let length = match most {
            0 => 0,
            _ => read_ready(&self.stdout, &mut self.buffer[..most])?,
        };
        let bytes = &self.buffer[..length];
        self.gate.take_if(|gate| gate.is_passed_by(bytes));
        if length > 0 && !is_closed {
            self.step.state.lock().room -= length;
            self.step
                .tell(self.link, StepEvent::Data(bytes.to_vec().into()));
        }
        Some(length)
    }

    /// Passes on what stderr and the terminal hold.
    fn listen(&mut self) {
        if let Some(stderr) = &self.stderr {
            match read_ready(stderr, &mut self.buffer) {
                Some(length) => self.say(length),
                None => self.stderr = None,
            }
        }
        if let Some(terminal) = &self.terminal
            && let Some(length) = read_ready(&terminal.master, &mut self.buffer)
        {
            if let Some(gate) = &mut self.gate {
                gate.see(&self.buffer[..length]);
            }
            self.say(length);
        }
    }

    fn say(&mut self, length: usize) {
        if length > 0 && self.said < MAX_SAID_BYTES {
            self.said += length;
            let bytes = self.buffer[..length].to_vec();
            self.step.tell(self.link, StepEvent::Stderr(bytes.into()));
        }
    }
}

/// `None` at the end.
fn read_ready(mut file: &File, buffer: &mut [u8]) -> Option<usize> {
    match file.read(buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Some(0),
        read => read.ok().filter(|length| *length > 0),
    }
}

//! The `task` capability.

use std::time::Duration;

use wexec_manifest::Digest;
use wexec_wire::{Event, Level, Limits};

use crate::bindings::task::{self, Host};
use crate::control::Stop;
use crate::fault::{Fault, Result};
use crate::files::Lock;
use crate::state::State;

/// A longer message goes out in pieces, since each event must fit the wire's window.
const MAX_EVENT_BYTES: usize = 32 << 10;
/// Every secret is looked for in all that is shown, so their number needs a bound too.
const SECRET_COST: u64 = 4096;

impl Host for State {
    fn check_mode(&mut self) -> wasmtime::Result<bool> {
        self.quick_host_call()?;
        Ok(self.check)
    }

    fn diff_mode(&mut self) -> wasmtime::Result<bool> {
        self.quick_host_call()?;
        Ok(self.diff)
    }

    fn time_left(&mut self) -> wasmtime::Result<u64> {
        self.quick_host_call()?;
        Ok(self.control.time_left().as_millis() as u64)
    }

    fn take_turn(&mut self) -> Result<()> {
        self.host_call("wait for", "other calls of this module", |state| {
            if state.turn.is_none() {
                let name = Digest::of(state.control.subject().module.as_bytes());
                let path = state.scratch.parent().join(format!("turn-{name}"));
                state.turn = Some(Lock::file(&path, &state.control)?);
            }
            Ok(())
        })
    }

    fn keep_secret(&mut self, text: String) -> wasmtime::Result<()> {
        self.quick_host_call()?;
        self.kept_secret += text.len() as u64 + SECRET_COST;
        let limit = self.control.limits.result;
        if self.kept_secret > limit {
            let what = format!("named more than {} of secrets", Limits::show_size(limit));
            return Err(Stop::limit("result", what).into());
        }
        self.control.keep_secret(&text);
        Ok(())
    }

    fn log(&mut self, level: task::Level, message: String) -> wasmtime::Result<()> {
        self.charge_log(&message)?;
        let level = match level {
            task::Level::Debug => Level::Debug,
            task::Level::Info => Level::Info,
            task::Level::Warning => {
                self.control.record.lock().warnings.push(message.clone());
                Level::Warning
            }
        };
        let sent = self.host_call("send a log line", "", |state| {
            for event in state.log_events(level, &message) {
                while !state.controller.offer(&event) {
                    state.control.proceed()?;
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
            Ok(())
        });
        match sent {
            Err(Fault::Stop(stop)) => Err(stop.into()),
            _ => Ok(()),
        }
    }
}

impl State {
    fn charge_log(&mut self, text: &str) -> std::result::Result<(), Stop> {
        // Empty lines cost something too.
        self.logged += text.len() as u64 + 16;
        let limit = self.control.limits.log;
        if self.logged > limit {
            let what = format!("logged more than {}", Limits::show_size(limit));
            return Err(Stop::limit("log", what));
        }
        Ok(())
    }

    /// Logs as much as the controller has room for.
    pub fn offer_log(&self, level: Level, message: &str) {
        let events = self.log_events(level, message);
        events.iter().all(|event| self.controller.offer(event));
    }

    fn log_events(&self, level: Level, message: &str) -> Vec<Event> {
        let masked = self.control.secrets().mask(message);
        let event = |piece: &str| Event::Log {
            level,
            message: piece.to_owned(),
        };
        pieces(&masked).map(event).collect()
    }
}

/// The text in pieces that each fit an event.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(MAX_EVENT_BYTES));
        (!piece.is_empty()).then_some(piece)
    })
}

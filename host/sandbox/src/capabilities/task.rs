//! The `task` capability: the call's modes, its log and its secrets. It needs no grant.

use std::path::Path;
use std::time::Duration;

use wexec_manifest::Digest;
use wexec_wire::Level;

use crate::bindings::task::{self, Host};
use crate::bindings::{HostError, Result, Stop};
use crate::disk::Lock;

/// What each secret costs beyond its length. Every one is looked for in all that is shown, so their
/// number needs a bound too.
const SECRET_COST: u64 = 4096;
/// What each log message costs beyond its length, so that empty ones have a bound too.
const MESSAGE_COST: u64 = 16;

#[derive(Default)]
pub struct TaskState {
    logged_bytes: u64,
    secret_bytes: u64,
    /// The lock that keeps other calls of this module waiting, if the module has taken it.
    pub module_lock: Option<Lock>,
}

capability!(task => Task(all) {
    state: &'a mut TaskState = &mut all.task,
    cache: &'a Path = all.files.scratch.parent(),
});

impl Host for Task<'_> {
    fn check_mode(&mut self) -> wasmtime::Result<bool> {
        self.call.quick_host_call()?;
        Ok(self.call.check)
    }

    fn diff_mode(&mut self) -> wasmtime::Result<bool> {
        self.call.quick_host_call()?;
        Ok(self.call.diff)
    }

    fn time_left(&mut self) -> wasmtime::Result<u64> {
        self.call.quick_host_call()?;
        Ok(self.call.control.time_left().as_millis() as u64)
    }

    fn take_turn(&mut self) -> Result<()> {
        let call = self.call;
        call.host_call("wait for", "other calls of this module", || {
            if self.state.module_lock.is_none() {
                let name = Digest::of(call.control.module_info().name.as_bytes());
                let path = self.cache.join(format!("turn-{name}"));
                self.state.module_lock = Some(Lock::file(&path, &call.control)?);
            }
            Ok(())
        })
    }

    fn keep_secret(&mut self, text: String) -> wasmtime::Result<()> {
        self.call.quick_host_call()?;
        self.state.secret_bytes += text.len() as u64 + SECRET_COST;
        let limit = self.call.control.limits.result;
        if self.state.secret_bytes > limit {
            return Err(Stop::oversized("result", "named more than", limit, " of secrets").into());
        }
        self.call.control.keep_secret(&text);
        Ok(())
    }

    fn log(&mut self, level: task::Level, message: String) -> wasmtime::Result<()> {
        self.state.logged_bytes += message.len() as u64 + MESSAGE_COST;
        let limit = self.call.control.limits.log;
        if self.state.logged_bytes > limit {
            return Err(Stop::oversized("log", "logged more than", limit, "").into());
        }
        let level = match level {
            task::Level::Debug => Level::Debug,
            task::Level::Info => Level::Info,
            task::Level::Warning => {
                self.call.record().warnings.push(message.clone());
                Level::Warning
            }
        };
        let sent = self.call.host_call("send a log line", "", || {
            for event in self.call.log_events(level, &message) {
                while !self.call.channel.offer(&event) {
                    self.call.control.proceed()?;
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
            Ok(())
        });
        match sent {
            Err(HostError::Stop(stop)) => Err(stop.into()),
            _ => Ok(()),
        }
    }
}

//! The clocks of one call, and the means to stop it from another thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wexec_manifest::{Manifest, Secrets};
use wexec_wire::Limits;

use super::Record;
use crate::bindings::Stop;

/// What a call is doing, which decides the limits that apply.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    /// The module's own code is running.
    Guest,
    /// A host call is running. The text says what it does, for the message if it hangs.
    Host(&'static str),
    /// An HTTP request is under way. It counts toward the deadline, and has its own limit on
    /// silence.
    Request,
    /// A host call is moving data, which does not count toward the deadline.
    Moving,
    /// A program is running, outside the deadline. The code that waits for it applies its limits.
    Program,
}

struct Clock {
    activity: Activity,
    since: Instant,
    /// Time that counted toward the deadline, until `since`.
    spent: Duration,
}

impl Clock {
    fn spent_by(&self, now: Instant) -> Duration {
        match self.activity {
            Activity::Guest | Activity::Host(_) | Activity::Request => {
                self.spent + now.saturating_duration_since(self.since)
            }
            Activity::Moving | Activity::Program => self.spent,
        }
    }
}

#[derive(Default)]
pub(crate) struct ModuleInfo {
    pub name: String,
    deadline: Duration,
}

/// The clocks and the stop switch of one call. The call's thread, the watchdog and whoever may
/// cancel share it.
pub struct Control {
    /// The bounds on the call.
    pub limits: Limits,
    started: Instant,
    module_info: OnceLock<ModuleInfo>,
    secrets: Mutex<Arc<Secrets>>,
    clock: Mutex<Clock>,
    stop: OnceLock<Stop>,
    end_programs: AtomicBool,
    pub(crate) record: Mutex<Record>,
    /// The call's scratch folder, once it is made.
    pub(crate) scratch: OnceLock<PathBuf>,
}

impl Control {
    /// Starts the clocks of a call.
    pub fn new(limits: Limits) -> Control {
        let started = Instant::now();
        Control {
            limits,
            started,
            module_info: OnceLock::new(),
            secrets: Mutex::default(),
            clock: Mutex::new(Clock {
                activity: Activity::Moving,
                since: started,
                spent: Duration::ZERO,
            }),
            stop: OnceLock::new(),
            end_programs: AtomicBool::new(false),
            record: Mutex::default(),
            scratch: OnceLock::new(),
        }
    }

    /// Stops the call at its next step. A running program finishes first, unless `end_programs`.
    pub fn cancel(&self, end_programs: bool) {
        self.stop(Stop::Cancelled);
        self.end_programs.fetch_or(end_programs, Ordering::Relaxed);
    }

    /// Whether the call was cancelled or has broken a limit.
    pub fn is_stopped(&self) -> bool {
        self.stop.get().is_some()
    }

    /// Whether the call may have changed a file whose path passes the test.
    pub fn may_have_changed(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.record.lock().may_have_changed(test)
    }

    pub(crate) fn begin(&self, manifest: &Manifest, secrets: Secrets) {
        let declared = manifest.deadline.map(Duration::from_secs);
        let declared = declared.map_or(Limits::DEFAULT_DEADLINE, |d| d.min(Limits::MAX_DEADLINE));
        self.module_info.get_or_init(|| ModuleInfo {
            name: manifest.name.clone(),
            deadline: self.limits.deadline.unwrap_or(declared),
        });
        *self.secrets.lock() = secrets.into();
        self.enter(Activity::Host("open the granted paths"));
    }

    pub(crate) fn module_info(&self) -> &ModuleInfo {
        self.module_info.get_or_init(ModuleInfo::default)
    }

    pub(crate) fn secrets(&self) -> Arc<Secrets> {
        self.secrets.lock().clone()
    }

    pub(crate) fn keep_secret(&self, text: &str) {
        Arc::make_mut(&mut self.secrets.lock()).add(text);
    }

    /// Stops the call, and returns the first reason that was given for that.
    pub(crate) fn stop(&self, why: Stop) -> Stop {
        self.stop.get_or_init(|| why).clone()
    }

    /// Fails if the call has been stopped.
    pub(crate) fn proceed(&self) -> Result<(), Stop> {
        self.stop.get().cloned().map_or(Ok(()), Err)
    }

    /// Fails if the call has been stopped in a way that also ends its programs.
    pub(crate) fn let_programs_proceed(&self) -> Result<(), Stop> {
        if self.end_programs.load(Ordering::Relaxed) {
            self.proceed()?;
        }
        Ok(())
    }

    /// Returns what the call was doing. Entering the same activity again counts as progress.
    pub(crate) fn enter(&self, activity: Activity) -> Activity {
        let now = Instant::now();
        let mut clock = self.clock.lock();
        clock.spent = clock.spent_by(now);
        clock.since = now;
        std::mem::replace(&mut clock.activity, activity)
    }

    pub(crate) fn activity(&self) -> Activity {
        self.clock.lock().activity
    }

    /// Notes that a long host call is getting somewhere, and fails if the call has been stopped.
    pub(crate) fn progress(&self) -> Result<(), Stop> {
        self.enter(self.activity());
        self.proceed()
    }

    /// Takes time that was well spent off the deadline's account.
    pub(crate) fn allow(&self, time: Duration) {
        self.enter(self.activity());
        let mut clock = self.clock.lock();
        clock.spent = clock.spent.saturating_sub(time);
    }

    pub(crate) fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn time_left(&self) -> Duration {
        let now = Instant::now();
        let spent = self.clock.lock().spent_by(now);
        let left = self.module_info().deadline.saturating_sub(spent);
        match self.limits.timeout {
            Some(timeout) => left.min(timeout.saturating_sub(now - self.started)),
            None => left,
        }
    }

    /// Stops the call if a limit of time has passed.
    pub(crate) fn check_clocks(&self) {
        let now = Instant::now();
        if let Some(timeout) = self.limits.timeout
            && now - self.started > timeout
        {
            self.stop(Stop::TimedOut(timeout));
            self.end_programs.store(true, Ordering::Relaxed);
        }
        let clock = self.clock.lock();
        let (deadline, host_call) = (self.module_info().deadline, self.limits.host_call);
        let is_stuck = now.saturating_duration_since(clock.since) > host_call;
        let doing = match clock.activity {
            Activity::Host(doing) => Some(doing),
            Activity::Moving => Some("move data"),
            Activity::Guest | Activity::Program | Activity::Request => None,
        };
        if is_stuck && let Some(doing) = doing {
            let what = format!("waited more than {host_call:?} to {doing}");
            self.stop(Stop::Limit("host_call", what));
        } else if clock.spent_by(now) > deadline {
            let what = format!("passed its deadline of {deadline:?}");
            self.stop(Stop::Limit("deadline", what));
        }
    }
}

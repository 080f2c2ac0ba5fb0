//! The clocks of one call, and the means to stop it from another thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wexec_manifest::{Manifest, Secrets};
use wexec_wire::Limits;

use crate::record::Record;

/// Why a call ends before its module returns.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Stop {
    /// Reads on from the module's name.
    #[error("{0}")]
    Failed(String),
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    #[error("would run {0}, which check mode does not allow")]
    Skipped(String),
}

impl Stop {
    pub fn limit(name: &str, what_happened: String) -> Stop {
        Stop::Failed(Limits::broken(name, &what_happened))
    }

    pub fn too_many_handles(limits: &Limits) -> Stop {
        Stop::limit(
            "handles",
            format!("held more than {} open handles", limits.handles),
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activity {
    Guest,
    /// Named for the message about a call that hangs.
    Host(&'static str),
    /// Within the deadline. A request has its own limit on silence.
    Request,
    /// Like `Host`, but outside the deadline.
    Moving,
    /// Outside the deadline. The code that waits for the program applies its limits.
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
pub(crate) struct Subject {
    pub module: String,
    deadline: Duration,
}

/// Shared by the call's thread, the watchdog and whoever may cancel.
pub struct Control {
    pub limits: Limits,
    started: Instant,
    subject: OnceLock<Subject>,
    secrets: Mutex<Arc<Secrets>>,
    clock: Mutex<Clock>,
    stop: OnceLock<Stop>,
    end_programs: AtomicBool,
    pub(crate) record: Mutex<Record>,
    /// The call's scratch folder, once it is made.
    pub(crate) scratch: OnceLock<PathBuf>,
}

impl Control {
    pub fn new(limits: Limits) -> Control {
        let started = Instant::now();
        Control {
            limits,
            started,
            subject: OnceLock::new(),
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
        self.stop(Stop::Failed("was cancelled".to_owned()));
        self.end_programs.fetch_or(end_programs, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.get().is_some()
    }

    pub(crate) fn begin(&self, manifest: &Manifest, secrets: Secrets) {
        let declared = manifest.deadline.map(Duration::from_secs);
        let declared = declared.map_or(Limits::DEFAULT_DEADLINE, |d| d.min(Limits::MAX_DEADLINE));
        self.subject.get_or_init(|| Subject {
            module: manifest.name.clone(),
            deadline: self.limits.deadline.unwrap_or(declared),
        });
        *self.secrets.lock() = secrets.into();
        self.enter(Activity::Host("open the granted paths"));
    }

    pub(crate) fn subject(&self) -> &Subject {
        self.subject.get_or_init(Subject::default)
    }

    pub(crate) fn secrets(&self) -> Arc<Secrets> {
        self.secrets.lock().clone()
    }

    pub(crate) fn keep_secret(&self, text: &str) {
        Arc::make_mut(&mut self.secrets.lock()).add(text);
    }

    /// The first reason stands.
    pub(crate) fn stop(&self, why: Stop) -> Stop {
        self.stop.get_or_init(|| why).clone()
    }

    pub(crate) fn proceed(&self) -> Result<(), Stop> {
        self.stop.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn must_end_programs(&self) -> bool {
        self.end_programs.load(Ordering::Relaxed)
    }

    /// Returns what the call was doing. Entering the same activity again counts as progress.
    pub(crate) fn enter(&self, activity: Activity) -> Activity {
        let now = Instant::now();
        let mut clock = self.clock.lock();
        clock.spent = clock.spent_by(now);
        clock.since = now;
        std::mem::replace(&mut clock.activity, activity)
    }

    pub(crate) fn enter_guest(&self) {
        self.enter(Activity::Guest);
    }

    pub(crate) fn activity(&self) -> Activity {
        self.clock.lock().activity
    }

    /// A long host call says that it is getting somewhere, and learns whether to go on.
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
        let left = self
            .subject()
            .deadline
            .saturating_sub(self.clock.lock().spent_by(now));
        match self.limits.timeout {
            Some(timeout) => left.min(timeout.saturating_sub(now - self.started)),
            None => left,
        }
    }

    /// Stops the call if a limit of time has passed.
    pub(crate) fn check_clocks(&self) {
        let now = Instant::now();
        if let Some(timeout) = self
            .limits
            .timeout
            .filter(|limit| now - self.started > *limit)
        {
            self.stop(Stop::TimedOut(timeout));
            self.end_programs.store(true, Ordering::Relaxed);
        }
        let clock = self.clock.lock();
        let (deadline, host_call) = (self.subject().deadline, self.limits.host_call);
        let is_stuck = now.saturating_duration_since(clock.since) > host_call;
        let doing = match clock.activity {
            Activity::Host(doing) => Some(doing),
            Activity::Moving => Some("move data"),
            Activity::Guest | Activity::Program | Activity::Request => None,
        };
        if let Some(doing) = doing.filter(|_| is_stuck) {
            self.stop(Stop::limit(
                "host_call",
                format!("waited more than {host_call:?} to {doing}"),
            ));
        } else if clock.spent_by(now) > deadline {
            self.stop(Stop::limit(
                "deadline",
                format!("passed its deadline of {deadline:?}"),
            ));
        }
    }
}

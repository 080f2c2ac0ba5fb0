//! `wait` and `timeout`.

use std::time::{Duration, Instant};

use kube::{Resource, wait};
use wexec_sdk::wait::Seen;
use wexec_sdk::{Result, Value, bail, task};

/// Flatten it into a module's arguments.
#[derive(wexec_sdk::Args)]
pub struct Wait {
    /// Whether to wait until the result can be used. By default only the modules that return a
    /// token or a URL do.
    pub wait: Option<bool>,
    /// Seconds that all waiting may take. Zero or less means 60.
    #[arg(default = 60)]
    pub timeout: i64,
}

/// One time limit for all the waits of a call.
pub struct Patience {
    waits: bool,
    start: Instant,
    timeout: Duration,
}

impl Wait {
    /// Starts the clock. `by_default` stands in for a `wait` that is not given.
    pub fn start(&self, by_default: bool) -> Patience {
        let seconds = u64::try_from(self.timeout).ok().filter(|given| *given > 0);
        Patience {
            waits: self.wait.unwrap_or(by_default),
            start: Instant::now(),
            timeout: Duration::from_secs(seconds.unwrap_or(60)),
        }
    }
}

impl Patience {
    /// Whether to wait for the effect of a step. A change in check mode never has one.
    pub fn waits_after(&self, changed: bool) -> bool {
        self.waits && !(changed && task::check_mode())
    }

    pub fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }

    /// Waits for something that the module cannot do without. If `wait` is false it must be there
    /// at once.
    pub fn until<T>(&self, what: &str, mut look: impl FnMut() -> Result<Seen<T>>) -> Result<T> {
        if self.waits {
            return wait::until(what, self.left(), look);
        }
        match look()? {
            Seen::Ready(found) => Ok(found),
            Seen::NotYet(seen) => bail!("expected {what}, but saw: {seen}; set `wait: true`"),
        }
    }

    /// Waits as [`Patience::until`] does for a condition to be `True`, and returns the object.
    pub fn until_true(&self, resource: &Resource, name: &str, condition: &str) -> Result<Value> {
        let described = resource.describe(name);
        self.until(
            &format!("{described} to have the condition {condition}"),
            || {
                let Some(object) = resource.get(name)? else {
                    return Ok(Seen::NotYet("no such object".to_owned()));
                };
                Ok(match kube::seen_condition(&object, condition) {
                    Seen::Ready(()) => Seen::Ready(object),
                    Seen::NotYet(seen) => Seen::NotYet(seen),
                })
            },
        )
    }
}

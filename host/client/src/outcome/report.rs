//! What a call says while it runs, and when it ends.

use serde::Serialize;
use wexec_manifest::{Map, Secrets, mask_logins};
use wexec_wire::{self as wire, Level, Status, Stream};

use super::Error;

/// What happens while a call runs. Secrets are masked. Text from a target can still hold
/// terminal escapes.
///
/// It serializes as `wexec serve` prints it, with the variant's name under `kind`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Event {
    /// The module has logged a line.
    Log {
        /// How much it matters.
        level: Level,
        /// The line.
        message: String,
    },
    /// A program under the `run` grant has started.
    Started {
        /// Its command line.
        program: String,
    },
    /// A program's output. If it comes faster than it is taken, a marker stands for what was
    /// skipped; the result has it all.
    Output {
        /// Where it was written.
        stream: Stream,
        /// What came since the last event.
        text: String,
    },
    /// A large file is under way. The size of one that comes from the target is not known.
    Moved {
        /// How much has been moved.
        bytes: u64,
        /// How much there is.
        total: Option<u64>,
    },
    /// The call waits for a large component to be compiled. That takes seconds, and happens once.
    Compiling {
        /// Its name.
        module: String,
        /// The component's size.
        bytes: u64,
    },
    /// The target lacked something, and has been sent it.
    Shipped {
        /// What it lacked.
        what: Shipment,
        /// How much was sent.
        bytes: u64,
    },
}

/// The callback that is given a call's events.
pub type OnEvent<'a> = &'a mut (dyn FnMut(Event) + Send + 'a);

/// What a target is sent once, and then keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shipment {
    /// The program that runs the calls.
    Agent,
    /// A compiled module.
    Component,
}

impl From<wire::Event> for Event {
    fn from(event: wire::Event) -> Event {
        match event {
            wire::Event::Log { level, message } => Event::Log { level, message },
            wire::Event::Started { program } => Event::Started { program },
            wire::Event::Output { stream, text } => Event::Output { stream, text },
        }
    }
}

/// The answer to a call. All of it is the target's word: data, never a template or a command.
#[derive(Clone, PartialEq)]
pub struct Report {
    /// Whether it was ok, changed, failed or skipped.
    pub status: Status,
    /// The result, with Ansible's keys and `effects`. Secrets are masked.
    pub result: Map,
    /// What was masked.
    pub secrets: Secrets,
    /// Whether the module failed after asking for something that it was not granted.
    pub denied: bool,
    /// The streams on which a program's output was cut, because it passed [`Limits::output`](crate::Limits::output).
    pub cut_streams: Vec<Stream>,
    unmasked: Option<Map>,
}

impl Eq for Report {}

impl Report {
    pub(crate) fn new(status: Status, mut result: Map, secrets: Secrets) -> Report {
        // A playbook may pass an error's message on, so a URL's login leaves the unmasked result
        // too. The `msg` of a success may be the very answer that a later task needs.
        let keys: &[_] = match status {
            Status::Failed => &["msg", "url", "warnings"],
            _ => &["warnings"],
        };
        for &key in keys {
            result.get_mut(key).into_iter().for_each(mask_logins);
        }
        let (result, unmasked) = if secrets.is_empty() {
            (result, None)
        } else {
            (secrets.mask_map(&result), Some(result))
        };
        Report {
            status,
            result,
            secrets,
            denied: false,
            cut_streams: Vec::new(),
            unmasked,
        }
    }

    /// Makes the report of a call that has no secrets and was denied nothing, as a test may need.
    pub fn from_result(status: Status, result: Map) -> Report {
        Report::new(status, result, Secrets::default())
    }

    /// Makes a failure an [`Error::Reported`]. A call that was skipped has not failed.
    pub fn into_result(self) -> Result<Report, Error> {
        match self.status {
            Status::Failed => Err(Error::Reported(self.into())),
            Status::Ok | Status::Changed | Status::Skipped => Ok(self),
        }
    }

    /// Returns the result's `msg`, if that is text. It can hold terminal escapes.
    pub fn message(&self) -> Option<&str> {
        self.result.get("msg")?.as_str()
    }

    /// Returns the result as the module gave it, for later calls to use. Do not show it.
    pub fn into_unmasked(self) -> Map {
        self.unmasked.unwrap_or(self.result)
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut report = f.debug_struct("Report");
        report
            .field("status", &self.status)
            .field("result", &self.result)
            .finish_non_exhaustive()
    }
}

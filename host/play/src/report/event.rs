//! What the engine tells whoever watches a run.

use std::sync::Arc;

use wexec_vars::yaml::Place;

use super::masked::MaskedResult;

/// A task as it is shown.
#[derive(Debug, Clone)]
pub struct TaskInfo {
    /// Rendered, with its role in front: `web : Install nginx`.
    pub name: String,
    /// The module or action, as written.
    pub action: Arc<str>,
    pub place: Option<Place>,
    pub is_handler: bool,
    /// Whether its result is a command's output.
    pub is_command: bool,
}

/// Something that happened in a run. Secrets are masked, but any text may come from a target.
pub enum Event {
    /// Once for each batch of a play.
    PlayStarted {
        name: String,
        hosts: usize,
    },
    /// A task is about to run on these hosts.
    TaskStarted {
        task: Arc<TaskInfo>,
        hosts: Vec<Arc<str>>,
    },
    /// News from a host's login or call. The output of a task that registers needs `verbosity`.
    Progress {
        task: Arc<TaskInfo>,
        host: Arc<str>,
        news: wexec_client::Event,
    },
    /// An attempt has not met `until`.
    Retrying {
        task: Arc<TaskInfo>,
        host: Arc<str>,
        retries_left: u32,
    },
    /// One turn of a loop has ended.
    ItemFinished {
        task: Arc<TaskInfo>,
        host: Arc<str>,
        label: String,
        outcome: MaskedResult,
    },
    /// A task has ended on one host.
    HostFinished {
        task: Arc<TaskInfo>,
        host: Arc<str>,
        outcome: MaskedResult,
    },
    /// The tasks of a file or role come next for these hosts.
    Included {
        what: String,
        hosts: Vec<Arc<str>>,
        label: Option<String>,
    },
    /// Failures have ended the run.
    NoHostsLeft,
    /// For the operator to read, such as the text of `pause`.
    Notice(String),
    Warning(String),
}

/// Receives the events of a run.
pub trait Observer: Send + Sync {
    /// Called on the engine's threads, so it must not block.
    fn observe(&self, event: Event);

    /// Asks for `vars_prompt` or `pause`, and may block. `None` if nobody is there to answer.
    fn ask(&self, _question: &str, _echo: bool) -> Option<String> {
        None
    }

    /// If not, the outcome of a loop may lack `results`, whose items have been told one by one.
    fn reads_loop_results(&self) -> bool {
        true
    }
}

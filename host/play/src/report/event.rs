//! The events of a run, and the trait that receives them.

use std::sync::Arc;

use wexec_vars::yaml::Span;

use super::masked::MaskedResult;

/// A task as it is shown.
#[derive(Debug, Clone)]
pub struct TaskInfo {
    /// The rendered name, with its role in front: `web : Install nginx`.
    pub name: String,
    /// The module or action, as written.
    pub action: Arc<str>,
    /// The name of its play, if it is in one.
    pub play: Option<Arc<str>>,
    /// Where the task was written.
    pub place: Option<Span>,
    /// Whether it runs as a handler.
    pub is_handler: bool,
    /// Whether its result is a command's output.
    pub is_command: bool,
    /// Whether it is `debug`, whose `msg` is shown without the rest of its result.
    pub is_debug: bool,
    /// Whether Ansible holds its diff to `max_diff_size`.
    pub limits_diff: bool,
}

/// Something that happened in a run. Secrets are masked, but any text may come from a target.
pub enum Event {
    /// A batch of a play is about to run.
    PlayStarted {
        /// The play's rendered name.
        name: String,
        /// The number of hosts in the batch.
        hosts: usize,
    },
    /// A task is about to run on these hosts.
    TaskStarted {
        /// The task.
        task: Arc<TaskInfo>,
        /// The names of the hosts.
        hosts: Vec<Arc<str>>,
    },
    /// An event of a host's login or call. The output of a task that registers needs `verbosity`.
    Progress {
        /// The task.
        task: Arc<TaskInfo>,
        /// The name of the host.
        host: Arc<str>,
        /// What the client has reported.
        event: wexec_client::Event,
    },
    /// An attempt has not met `until`.
    Retrying {
        /// The task.
        task: Arc<TaskInfo>,
        /// The name of the host.
        host: Arc<str>,
        /// The number of attempts that may follow.
        retries_left: u32,
    },
    /// One item of a loop has ended.
    ItemFinished {
        /// The task.
        task: Arc<TaskInfo>,
        /// The name of the host.
        host: Arc<str>,
        /// The item, or its label.
        label: String,
        /// The result.
        outcome: MaskedResult,
    },
    /// A task has ended on one host.
    HostFinished {
        /// The task.
        task: Arc<TaskInfo>,
        /// The name of the host.
        host: Arc<str>,
        /// The result.
        outcome: MaskedResult,
    },
    /// The tasks of a file or role come next for these hosts.
    Included {
        /// The path of the file, or the name of the role.
        what: String,
        /// The names of the hosts.
        hosts: Vec<Arc<str>>,
        /// The label of the loop's item, if the include has a loop.
        label: Option<String>,
    },
    /// Failures have ended the run.
    NoHostsLeft,
    /// Text for the operator to read, such as that of `pause`.
    Notice(String),
    /// Something that the operator should know, and that fails nothing.
    Warning(String),
}

/// Receives the events of a run.
pub trait Observer: Send + Sync {
    /// Called on the engine's threads, so it must not block.
    fn observe(&self, event: Event);

    /// Asks for `vars_prompt` or `pause`, and may block. Returns `None` if nobody is there to
    /// answer.
    fn ask(&self, _question: &str, _echo: bool) -> Option<String> {
        None
    }

    /// Asks whether a task is to run, under [`Settings::step`](crate::Settings).
    fn ask_step(&self, question: &str) -> Option<String> {
        self.ask(question, true)
    }

    /// Returns whether it reads a loop's `results`. If not, they may be left out, since each item
    /// has an event of its own.
    fn reads_loop_results(&self) -> bool {
        true
    }
}

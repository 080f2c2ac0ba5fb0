//! The task engine: it reads Ansible playbooks, checks them, and runs them on hosts.
//!
//! Start with [`Engine`]. To read and check playbooks without any host, use [`Checker`]. The engine
//! uses only the public API of `wexec-client`, and never prints: all that happens goes to an
//! [`Observer`].
//!
//! # Layers
//!
//! Each layer uses only those above it in this table. `cargo xtask layers` checks that.
//!
//! | layer | what it holds |
//! |---|---|
//! | `python` | Ansible's Python modules and plugins as files: where they are, and how they are packed |
//! | `model` | the data: plays, steps, tasks, keywords, action specs, results, errors and settings |
//! | `report` | events, and the masking of secrets on their way to the observer |
//! | `resolve` | from a name to the module or action that it stands for |
//! | `plugins` | the helper process in which Ansible's Python plugins run, and their approval |
//! | `variables` | the precedence of variables, facts, loops, and the rendering of a task |
//! | `load` | from YAML to plays, roles and tasks |
//! | `connection` | routes to hosts, the limits of `forks`, and the [`Dispatcher`] that makes calls |
//! | `actions` | the `ActionPlugin` trait, the `TaskContext` that it sees, and a file for each plugin |
//! | `check` | what can be found out without a host; the executor also asks it about each include |
//! | `executor` | plays, batches, blocks, handlers, loops and retries, and `send_ahead` |
//! | `engine` | the public face |
//!
//! # The path of one task
//!
//! 1. The `Parser` makes a [`Task`], in a `Step` of a `Play`. The `Resolver` finds its `Action`,
//!    whose `ActionSpec` says all that is special about it.
//! 2. The `PlaybookExecutor` splits the play's hosts into batches, and each `Batch` walks the steps.
//!    `run_on_hosts` starts a `TaskExecutor` for each host, which handles `loop`, `when` and `until`.
//! 3. A `TaskContext` renders the arguments with the host's `TaskVars`. The task's `ActionPlugin`
//!    then prepares a result, a `Call`, or further steps.
//! 4. The [`Dispatcher`] sends the call. Its `Report` becomes a `TaskResult`, and after
//!    `changed_when`, `failed_when` and `ignore_errors` a `JudgedResult`.
//! 5. The observer gets a [`MaskedResult`]. Once the task has ended on all hosts, each `VarUpdate`
//!    is applied to the `RunState`.
//!
//! To save round trips, a `Lookahead` takes later tasks through step 3 early, and puts their calls
//! into the host's `Pipeline`. They still run in order, and in step 4 find their reports waiting.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod actions;
mod check;
mod connection;
mod engine;
mod executor;
mod load;
mod model;
mod plugins;
mod python;
mod report;
mod resolve;
mod variables;

pub use actions::ActionDoc;
pub use check::{Assessment, Checker, Explanation, Finding, Need, Outline, TaskCounts, Topic};
pub use connection::{CallQueue, Dispatcher, OnEvent, Pending};
pub use engine::{Engine, InventoryPlugins, Library};
pub use model::{
    Connection, ConnectionDefaults, Error, Playbook, Settings, Status, Task, TaskError,
    TaskErrorKind, UnknownConnection,
};
pub use report::{Counts, Event, MaskedResult, Observer, Summary, TaskInfo};
pub use resolve::{Approvable, ModuleProvider};

//! The task engine. It uses only the public API of `wexec-client`, and never prints: all that
//! happens goes to an [`Observer`].

mod actions;
mod check;
mod connection;
mod engine;
mod executor;
mod load;
mod model;
mod python;
mod report;
mod resolve;
mod variables;

pub use actions::{ActionDoc, ActionDoc as Action};
pub use check::{Assessment, Finding, Need, Outline, TaskCounts, Topic};
pub use connection::{Connection, ConnectionDefaults, UnknownConnection};
pub use engine::{Engine, ModuleSources};
pub use model::{Error, Playbook, Settings, Task};
pub use report::{
    Counts, Event, MaskedResult, MaskedResult as Outcome, Observer, Status, Summary, TaskInfo,
    TaskInfo as Heading,
};
pub use resolve::{Approvable, Library};

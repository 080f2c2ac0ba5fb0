//! The task engine. It uses only the public API of `wexec-client`, and never prints: all that
//! happens goes to an [`Observer`].

mod actions;
mod ansible;
mod arguments;
mod controller;
mod engine;
mod error;
mod event;
mod fact_cache;
mod library;
mod live;
mod lookups;
mod outcome;
mod parse;
mod playbook;
mod reply;
mod role;
mod route;
mod run;
mod secret_arguments;
mod settings;
mod slicing;
mod slots;
mod sources;
mod summary;
mod survey;
mod tags;
mod task;
mod variables;

pub use actions::catalog::Action;
pub use engine::Engine;
pub use error::Error;
pub use event::{Event, Heading, Observer};
pub use library::{Approvable, Library};
pub use outcome::{Outcome, Status};
pub use playbook::Playbook;
pub use route::{Connection, ConnectionDefaults, UnknownConnection};
pub use settings::Settings;
pub use sources::ModuleSources;
pub use summary::{Counts, Summary};
pub use survey::{Assessment, Finding, Need, Outline, TaskCounts, Topic};
pub use task::Task;

use role::Role;

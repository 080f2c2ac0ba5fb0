#![doc = include_str!("lib.md")]
#![warn(missing_docs)]
#![deny(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

mod agent_image;
mod approval;
mod bootstrap;
mod builder;
mod builtins;
mod call;
mod clean;
mod client;
mod compiler;
mod connection;
mod error;
mod exchange;
mod fan_out;
mod finding;
mod host;
mod idle_agents;
mod job;
mod link;
mod lock;
mod lock_file;
mod lock_sharing;
mod module;
mod oci;
mod own_agent;
mod queue;
mod raw;
#[cfg(target_os = "linux")]
pub mod rehearsal;
mod report;
mod route;
mod signature;
mod sink;
mod source;
mod start;
mod step;
mod step_command;
mod timing;
mod transport;
mod tunnel;
mod unsandboxed;

pub use serde_json::{Value, json};
pub use wexec_manifest::{self as manifest, ArgError, Grant, Manifest, Map, Secrets};
pub use wexec_ssh::{Login, Password, Prompter, Signer};
pub use wexec_wire::{JobQuery, Level, LimitError, Limits, Status, Stream};

pub use agent_image::{Agent, AgentError};
pub use approval::{ApprovalError, Approver};
pub use builder::{BecomeQuestion, Builder, HostKey};
pub use call::Call;
pub use clean::Cleaned;
pub use client::{Client, Options};
pub use error::{Error, ErrorKind, ModuleError};
pub use fan_out::{FanOut, fan_out};
pub use finding::Pinned;
pub use host::Host;
pub use lock::{Lock, LockError, Namesakes};
pub use lock_sharing::Pin;
pub use module::{Module, ModuleOrigin};
pub use oci::Reference;
pub use own_agent::serve_if_agent;
pub use queue::{Queue, Withdrawal};
pub use report::{Event, Report, Shipment};
pub use route::{Become, BecomeMethod, Route, Runtime, Step, UnknownBecomeMethod};
pub use signature::Signature;
pub use timing::Phase;
pub use transport::{Shell, Transport};
pub use unsandboxed::Unsandboxed;

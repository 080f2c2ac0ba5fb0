#![doc = include_str!("lib.md")]
#![warn(missing_docs)]
#![deny(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

mod agent;
mod api;
mod connection;
mod exchange;
mod link;
mod module;
mod outcome;
#[cfg(target_os = "linux")]
pub mod rehearsal;
mod route;
mod support;
mod trust;

pub use serde_json::{Value, json};
pub use wexec_manifest::{self as manifest, ArgError, Grant, Manifest, Map, Secrets};
pub use wexec_ssh::{Login, Password, Prompter, Signer};
pub use wexec_wire::{JobQuery, Level, LimitError, Limits, Status, Stream};

pub use agent::image::{Agent, AgentError};
pub use agent::own::serve_if_agent;
pub use api::builder::{BecomeQuestion, Builder, HostKey};
pub use api::clean::Cleaned;
pub use api::client::{Client, Options};
pub use api::fan_out::{FanOut, fan_out};
pub use api::host::Host;
pub use api::queue::{Queue, Withdrawal};
pub use module::call::Call;
pub use module::oci::Reference;
pub use module::signature::Signature;
pub use module::{Module, ModuleOrigin};
pub use outcome::ModuleError;
pub use outcome::error::{Error, ErrorKind};
pub use outcome::report::{Event, Report, Shipment};
pub use route::transport::{Shell, Transport};
pub use route::{Become, BecomeMethod, Route, Runtime, Step, UnknownBecomeMethod};
pub use support::timing::Phase;
pub use trust::approval::{ApprovalError, Approver};
pub use trust::lock::{Lock, LockError, Namesakes};
pub use trust::pins::Pin;
pub use trust::resolve::Pinned;
pub use trust::unsandboxed::Unsandboxed;

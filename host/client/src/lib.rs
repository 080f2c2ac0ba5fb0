#![doc = include_str!("lib.md")]
//!
//! # Inside the crate
//!
//! Each layer uses only those listed before it.
//!
//! | layer | holds |
//! |---|---|
//! | `support` | Helpers for files, timing and the causes of errors. |
//! | `outcome` | [`Event`], [`Report`] and the public errors. |
//! | `module` | [`Module`] and [`Call`]: loading, compiling, signing, registries, and checked arguments. |
//! | `trust` | Approvals, and the [`Lock`] that records them. |
//! | `agent` | The agent program, and the bootstrap that starts it from a shell. |
//! | `route` | [`Route`]: how a host is reached, as plain data. Inside the crate a [`Step`] is called a hop. |
//! | `connection` | The protocol with one running agent, and the exchange of one call on it. |
//! | `link` | A route's connection over time: logging in, taking hops, and replacing stale agents. |
//! | `api` | [`Client`] and [`Host`]. |
//! | `mock` | Running a module in this process, for tests. |
//!
//! [`Host::call`] asks `trust` for approval, prepares the [`Call`] while `link` opens the route,
//! sends it on the `connection`, and follows its messages until the [`Report`] comes.
//!
//! The crate logs through `tracing`, and never logs an argument, a result or a password.
#![warn(missing_docs)]
#![deny(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

mod agent;
mod api;
mod connection;
mod link;
#[cfg(target_os = "linux")]
pub mod mock;
mod module;
mod outcome;
mod route;
mod support;
mod trust;

pub use serde_json::{Value, json};
pub use wexec_manifest::{self as manifest, ArgError, Grant, Manifest, Map, Secrets};
pub use wexec_ssh::{Login, Password, Prompter, Signer};
pub use wexec_wire::{JobQuery, Level, LimitError, Limits, Status, Stream};

pub use agent::own::serve_if_agent;
pub use agent::{Agent, AgentError};
pub use api::{
    Builder, Cleaned, Client, FanOut, Host, Options, Pinned, Queue, Withdrawal, fan_out,
};
pub use link::{BecomeQuestion, HostKey};
pub use module::oci::Reference;
pub use module::{Call, FanOutTarget, Module, ModuleOrigin, Signature};
pub use outcome::{
    ApprovalError, CallError, ConnectError, Error, ErrorKind, Event, LockError, ModuleError,
    Report, Shipment,
};
pub use route::{
    Become, BecomeMethod, Route, Runtime, Shell, Step, Transport, UnknownBecomeMethod,
};
pub use support::{Cause, Phase};
pub use trust::{Approver, Lock, Namesakes, Pin, Unsandboxed};

//! Run wexec modules on hosts from your own engine.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use wexec_client::{Client, Login, Options, Route};
//!
//! wexec_client::serve_if_agent(); // First in `main`: the program ships itself to its targets.
//! let client = Client::new(Options::default());
//! let call = client.module("ping")?.call(Default::default())?;
//! let host = client.host("web1", Route::ssh(Login::new("web1.example.test")));
//! println!("{:?}", host.call(&call).await?.result);
//! # Ok(())
//! # }
//! ```
//!
//! The library runs on tokio. It never prints, prompts or exits.

mod agent_image;
mod approval;
mod bootstrap;
mod builtins;
mod call;
mod clean;
mod client;
mod compiler;
mod connection;
mod error;
mod exchange;
mod finding;
mod host;
mod job;
mod link;
mod lock;
mod lock_file;
mod lock_sharing;
mod module;
mod oci;
mod raw;
pub mod rehearsal;
mod report;
mod route;
mod signature;
mod sink;
mod source;
mod step;
mod step_command;
mod tunnel;

pub use wexec_agent::serve_if_agent;
pub use wexec_manifest::{self as manifest, ArgError, Manifest, Map, Secrets};
pub use wexec_ssh::{Login, Password, Prompter, Signer};
pub use wexec_wire::{JobQuery, Level, LimitError, Limits, Status, Stream};

pub use agent_image::{Agent, AgentError};
pub use approval::{ApprovalError, Approver};
pub use call::Call;
pub use clean::Cleaned;
pub use client::{Client, Options};
pub use error::{Error, ModuleError};
pub use finding::Pinned;
pub use host::Host;
pub use lock::{Lock, LockError, Namesakes};
pub use lock_sharing::Pin;
pub use module::Module;
pub use oci::Reference;
pub use report::{Event, Report, Shipment};
pub use route::{Become, BecomeMethod, Route, Runtime, Step, UnknownBecomeMethod};
pub use signature::Signature;

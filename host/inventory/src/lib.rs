//! Ansible's inventory: hosts, groups, their variables, and the patterns that select them.
//!
//! ```
//! let loader = wexec_vars::Loader::default();
//! let mut inventory = wexec_inventory::Inventory::load(&["web[1:2],db1".into()], &loader)?;
//! let hosts = inventory.select("web*:!web1")?.hosts;
//! assert_eq!(&**inventory.name(hosts[0]), "web2");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | module | what it holds |
//! |---|---|
//! | `model` | [`Inventory`] itself: hosts and groups, linked by index |
//! | `source` | a reader for each kind of source: INI, YAML, scripts and [`Plugins`] |
//! | `address`, `range` | how a source writes hosts, such as `web[1:3]:2222` |
//! | `vars_files` | the folders `group_vars` and `host_vars` |
//! | `vars_plugins` | the other sources of variables, which a [`VarsSource`] runs |
//! | `variables` | a host's variables, in Ansible's precedence |
//! | `pattern`, `slice` | choosing hosts, by a pattern or by a [`Slice`] |
//! | `additions` | what `add_host` and `group_by` change during a run |
//! | `why` | where a variable is set |
//! | `listing` | the forms in which `ansible-inventory` shows all of it |
//!
//! Variables are returned as they were written. Rendering their templates is the engine's work.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod additions;
mod address;
mod error;
mod listing;
mod model;
mod pattern;
mod range;
mod slice;
mod source;
mod variables;
mod vars_files;
mod vars_plugins;
mod why;

pub use error::{LoadError, Location, Problem, ScriptError};
pub use listing::{GraphError, View};
pub use model::{HostId, Inventory};
pub use pattern::{PatternError, Selection};
pub use slice::{Slice, SliceError};
pub use source::plugin::{Listing, Parsed, Plugins};
pub use vars_plugins::{Entity, Stage, VarsLayer, VarsSource};
pub use why::Definition;

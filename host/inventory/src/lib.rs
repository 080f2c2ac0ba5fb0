//! Hosts, groups and patterns.
//!
//! ```
//! let loader = wexec_vars::Loader::default();
//! let mut inventory = wexec_inventory::Inventory::load(&["web[1:2],db1".into()], &loader)?;
//! let hosts = inventory.select("web*:!web1")?.hosts;
//! assert_eq!(&**inventory.name(hosts[0]), "web2");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod error;
mod glob;
mod grow;
mod ini;
mod json;
mod listing;
mod model;
mod pattern;
mod plugin;
mod range;
mod script;
mod slice;
mod source;
mod variables;
mod vars_files;
mod yaml;

pub use error::LoadError;
pub use listing::{GraphError, View};
pub use model::{HostId, Inventory};
pub use pattern::{PatternError, Selection};
pub use plugin::{Listing, Plugins};
pub use slice::{Slice, SliceError};

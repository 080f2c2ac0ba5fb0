//! Hosts, groups and patterns.
//!
//! ```
//! let mut inventory = wexec_inventory::Inventory::load(&["web1,web2:2222,db1"])?;
//! let hosts = inventory.select("web*:!web1")?.hosts;
//! assert_eq!(&**inventory.name(hosts[0]), "web2");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod glob;
mod ini;
mod model;
mod pattern;
mod source;

pub use model::{HostId, HostVars, Inventory};
pub use pattern::{PatternError, Selection};
pub use source::LoadError;

//! Values and arguments, typed as Ansible types them.

mod config;
mod escapes;
pub mod interrupt;
mod json;
mod key;
mod literal;
mod loader;
mod pairs;
pub mod program;
pub mod template;
mod time;
mod value;
pub mod vault;
pub mod yaml;

pub use config::{
    BecomePlugin, Config, ConfigError, FactCaching, Feature, Gathering, InventoryConfig,
};
pub use key::Key;
pub use literal::ini_value;
pub use loader::{LoadError, Loader};
pub use pairs::{COMMAND_KEYS, Pairs, SplitError, split_pairs};
pub use time::Time;
pub use value::{Deferred, Map, Object, Origin, Shared, Text, Undefined, Value};
pub use wexec_manifest::raw_bytes;

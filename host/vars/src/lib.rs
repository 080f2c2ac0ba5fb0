//! Values and arguments, typed as Ansible types them.

mod config;
mod error;
pub mod escapes;
pub mod interrupt;
mod json;
mod key;
mod literal;
mod loader;
mod pairs;
pub mod program;
pub mod time;
mod value;
mod variables;
pub mod vault;
pub mod yaml;

pub use config::{
    BecomePlugin, Config, ConfigError, FactCaching, Feature, Gathering, InventoryConfig,
};
pub use error::{EvalError, EvalErrorKind};
pub use key::Key;
pub use literal::ini_value;
pub use loader::{LoadError, Loader};
pub use pairs::{COMMAND_KEYS, Pairs, SplitError, split_pairs};
pub use time::Time;
pub use value::{
    Deferred, MAX_BITS, MAX_DEPTH, MAX_DIGITS, Map, Mark, Object, Origin, Shared, Text, Undefined,
    Value,
};
pub use variables::{Layered, Variable, Variables};
pub use wexec_manifest::raw_bytes;

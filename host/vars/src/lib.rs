//! Values and arguments, typed as Ansible types them.

mod escapes;
mod json;
mod literal;
mod pairs;
pub mod template;
mod value;

pub use literal::ini_value;
pub use pairs::{COMMAND_KEYS, Pairs, SplitError, split_pairs};
pub use value::{Deferred, Key, Map, Object, Origin, Shared, Text, Undefined, Value};

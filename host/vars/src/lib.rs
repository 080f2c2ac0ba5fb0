//! Values and arguments, typed as Ansible types them.

mod escapes;
mod json;
mod literal;
mod pairs;
mod value;

pub use literal::ini_value;
pub use pairs::{COMMAND_KEYS, Pairs, SplitError, split_pairs};
pub use value::{Key, Map, Origin, Text, Value};

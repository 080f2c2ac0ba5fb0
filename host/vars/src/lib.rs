//! Values as Ansible types them, and the user's files that they come from.
//!
//! A [`Value`] has Python's types. Its text knows its [`Origin`]: only what the user wrote can be a
//! template, and never what a target returned. The crate `wexec-template` renders values.
//!
//! | part | what it holds |
//! |---|---|
//! | [`Value`], [`Key`], [`time`] | the values, and how Python writes them |
//! | [`Variables`], [`EvalError`] | what a template sees, and why a value cannot be worked out |
//! | [`yaml`] | YAML and JSON, with the [`Span`](yaml::Span) of each value |
//! | [`Loader`], [`vault`] | reading files, opening vaults, and noting the secrets to mask |
//! | [`split_pairs`], [`ini_value`], [`escapes`], [`configparser`] | Ansible's smaller syntaxes |
//! | [`Config`] | `ansible.cfg` and the `ANSIBLE_*` variables |
//! | [`program`], [`interrupt`] | running a program on the controller, so that Ctrl-C ends it |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod combine;
mod config;
pub mod configparser;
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

pub use combine::HashBehaviour;
pub use config::{
    BecomePlugin, Config, ConfigError, FactCaching, Feature, Gathering, InventoryConfig,
    Precedence, ResultFormat,
};
pub use error::{EvalError, EvalErrorKind, Undefined};
pub use json::JsonError;
pub use key::Key;
pub use literal::ini_value;
pub use loader::{LoadError, Loader};
pub use pairs::{COMMAND_KEYS, Pairs, SplitError, split_pairs};
pub use time::Time;
pub use value::{
    Deferred, MAX_BITS, MAX_DEPTH, MAX_DIGITS, Map, Mark, Object, Origin, Shared, Text, Value,
};
pub use variables::{Layered, Variable, Variables};
pub use wexec_manifest::raw_bytes;

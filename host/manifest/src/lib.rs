//! A module's arguments and grants: reading, checking and binding. This crate does no I/O.
//!
//! docs/manifest.md describes the format.

pub mod archive;
mod bind;
mod check;
mod coerce;
mod component;
mod grants;
mod home;
mod logins;
mod plugin_name;
mod python;
pub mod raw_bytes;
mod schema;
mod secrets;
mod suggest;
mod template;
mod validate;

pub use bind::Bound;
pub use check::{ArgError, Checked, Target};
pub use component::{Description, Digest, ReadError, WIT_VERSION};
pub use grants::{Grant, GrantKind, Grants};
pub use home::expand_home;
pub use logins::{logins, mask_logins, without_logins};
pub use plugin_name::PluginName;
pub use python::{float_repr, repr, splitlines, text};
pub use schema::{Field, MANIFEST_FORMAT, Manifest, Object, Refused, Rule, Type};
pub use secrets::{ELLIPSIS, GAP, MASK, Secrets, shortened};
pub use suggest::nearest;

/// Arguments or a result: a JSON object that keeps its order.
pub type Map = serde_json::Map<String, serde_json::Value>;

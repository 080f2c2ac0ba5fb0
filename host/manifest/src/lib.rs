//! A module's manifest: its arguments and its grants. docs/manifest.md describes the format.
//!
//! A call goes through three steps here:
//!
//! 1. [`Description::read`] takes the [`Manifest`] out of a component, without compiling it.
//! 2. [`Manifest::check`] converts the call's arguments to their types and fills in the defaults.
//! 3. [`Manifest::bind`] fills the arguments into the grants. The sandbox enforces that [`Bound`].
//!
//! Both the controller and the agent depend on this crate, so it also holds the small rules on
//! which they must agree: masking [`Secrets`], printing values as Python does, Ansible's booleans
//! ([`to_bool`]) and the names of plugins ([`PluginName`]).
//!
//! The crate opens no file and no connection. It learns about a target only through [`Target`].
//! [`expand_home`] alone looks at this process, to find its user's home folder.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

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
pub use coerce::to_bool;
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

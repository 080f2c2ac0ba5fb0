//! Write wexec modules in Rust. A module is a `cdylib` crate built for `wasm32-wasip2`.
//!
//! ```
//! use std::path::PathBuf;
//! use wexec_sdk::{Outcome, files};
//!
//! /// Keep the message of the day.
//! #[derive(wexec_sdk::Args)]
//! struct Args {
//!     /// File to keep.
//!     path: PathBuf,
//!     /// What it must say.
//!     text: String,
//! }
//!
//! #[wexec_sdk::module(write = ["{path}"])]
//! fn motd(args: Args) -> wexec_sdk::Result<Outcome> {
//!     Ok(files::write(&args.path, args.text)?.into())
//! }
//! ```
//!
//! That module is idempotent, atomic, and right in check and diff mode. `std::fs` and
//! `std::process` reach nothing in the sandbox: use [`files`] and [`process`]. A component imports
//! only the capabilities that it calls.
#![warn(missing_docs)]

pub mod api;
mod args;
mod error;
mod exact_json;
pub mod files;
pub mod http;
#[allow(missing_docs, reason = "only the macros use it")]
mod manifest;
mod outcome;
mod path;
pub mod process;
pub mod raw_bytes;
pub mod system;
pub mod task;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod transfer;
pub mod wait;

pub use args::{Arg, Args, Validate};
pub use error::{Error, ErrorKind, Result};
pub use exact_json::exact_json;
pub use outcome::Outcome;
pub use serde_json::{Value, json};
pub use transfer::{Sink, Source};

/// Describes a struct of arguments, or an enum of choices, to the host.
///
/// A field may be text, a number, a `bool`, a `PathBuf`, a [`Value`], a [`Map`], a [`Source`], a
/// [`Sink`], a [`Validate`], a [`files::Algorithm`], another type with this derive, or an `Option`
/// or `Vec` of those. It is required unless it is an `Option`, a `Vec` or a `bool`, or has a
/// default. A nested struct that requires nothing may be left out too, and then has its own
/// defaults. Doc comments on the struct and its fields become the module's documentation.
///
/// | in `#[arg(...)]` on a field | meaning |
/// |---|---|
/// | `default = 80` | a literal, or a list of literals |
/// | `required` | must be given, whatever its type |
/// | `rename = "type"` | the operator's name for it; also on a variant |
/// | `alias = ["dest", "name"]` | further names |
/// | `secret` | masked wherever the host shows it |
/// | `env = "API_TOKEN"` | variables of the target to fall back on |
/// | `remote_if = "remote_src"` | the boolean that makes a [`Source`] a path on the target |
/// | `flatten` | the fields of this struct stand beside the others |
///
/// | in `#[args(...)]` on a struct | meaning |
/// |---|---|
/// | `exclusive = ["a", "b"]` | at most one of these |
/// | `together = ["a", "b"]` | all of these or none |
/// | `one_of = ["a", "b"]` | at least one of these |
/// | `required_if(name = "a", equals = 1, needs = ["b"])` | `equals` may be left out |
/// | `refused(a = "why")` | a name known from elsewhere that this module does not take |
///
/// ```
/// #[derive(wexec_sdk::Args)]
/// enum State {
///     Present,
///     Absent,
/// }
///
/// #[derive(wexec_sdk::Args)]
/// #[args(required_if(name = "state", equals = "present", needs = ["token"]))]
/// struct Args {
///     #[arg(default = "present")]
///     state: State,
///     #[arg(secret, env = "API_TOKEN")]
///     token: Option<String>,
///     #[arg(default = [80, 443], alias = "port")]
///     ports: Vec<u16>,
/// }
/// ```
pub use wexec_sdk_macros::Args;

/// Makes a function the component's entry point, and embeds its manifest.
///
/// The function takes a struct that derives [`Args`](derive@Args), or nothing, and returns
/// `Result<Outcome>`.
///
/// | key | meaning |
/// |---|---|
/// | `read`, `write` | paths, with all below them: `["{path}", "/etc/cron.d/{file}"]` |
/// | `link` | what a new link may point at, outside its own grant |
/// | `run`, `probe` | programs with leading arguments; a probe changes nothing, so runs in check mode |
/// | `net`, `redirect` | origins that it may reach, and that a redirect may lead to besides |
/// | `probe_request` | requests that change nothing, so are made in check mode: `["POST /login"]` |
/// | `env`, `set_env` | variables that it may read, and set for its programs |
/// | `free_form` | the argument that takes text which is not `key=value` |
/// | `deadline` | seconds that a call may take, not counting programs and moving data |
/// | `example` | a task in YAML |
/// | `name` | the module's name, if not the function's |
///
/// A grant that names no argument does not compile:
///
/// ```compile_fail,E0080
/// #[wexec_sdk::module(write = ["{path}"])]
/// fn nothing() -> wexec_sdk::Result<wexec_sdk::Outcome> {
///     Ok(false.into())
/// }
/// ```
pub use wexec_sdk_macros::module;

/// A JSON object.
///
/// ```
/// let keys = wexec_sdk::Map::from_iter([("uid".to_owned(), 1001.into())]);
/// let outcome = wexec_sdk::Outcome::unchanged().with_all(keys);
/// assert_eq!(outcome, wexec_sdk::Outcome::unchanged().with("uid", 1001));
/// ```
pub type Map = serde_json::Map<String, Value>;

#[allow(missing_docs, clippy::undocumented_unsafe_blocks)]
mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "module",
        pub_export_macro: true,
        additional_derives: [PartialEq],
        additional_derives_ignore: ["expectation"],
    });
}
use bindings::wexec::module as host;

/// The items that the macros' output uses.
#[doc(hidden)]
pub mod __private {
    pub use crate::args::{misfit, object, take};
    pub use crate::bindings::exports::wexec::module::entry::Guest;
    pub use crate::bindings::{export, exports};
    pub use crate::manifest::{Field, Json, Manifest, Member, Object, Type};
    pub use crate::outcome::run;
}

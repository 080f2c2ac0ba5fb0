//! The tools of a module's author, behind `wexec new`, `wexec build` and `wexec test`.
//!
//! - [`new()`] starts a project from the files in `templates/`.
//! - [`Project::build`] makes its component: `rust` runs cargo, and `python` runs componentize-py.
//!   Both SDKs are embedded here, so a project needs no registry to get them.
//! - `test` reads the cases of a `tests.yml`, and runs each in the real sandbox on a temporary
//!   folder, with a script in place of programs and servers. It exists only on Linux.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod error;
mod new;
mod project;
mod python;
mod rust;
mod sdk;
#[cfg(target_os = "linux")]
pub mod test;
mod tool;

pub use error::{Error, Result};
pub use new::new;
pub use project::{Language, Project};

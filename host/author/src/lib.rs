//! What a module's author needs: start a project, build it, and test it.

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

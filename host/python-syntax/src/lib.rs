//! What can be told of Python code without running it: its [`tokens()`] and its [`imports()`].
//!
//! The engine uses this to pack one of Ansible's modules with its `module_utils`, and `wexec build`
//! uses it to choose a component's capabilities. It accepts any bytes, and never fails.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod imports;
mod tokens;

pub use imports::imports;
pub use tokens::{Token, tokens};

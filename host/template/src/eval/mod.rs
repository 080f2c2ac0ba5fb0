//! Evaluating a syntax tree.
//!
//! A [`Context`](context::Context) is one rendering. The files here each give it one job:
//!
//! | file | job |
//! |---|---|
//! | [`context`] | names, scopes and the limit on nesting |
//! | [`statement`] | tags and output |
//! | [`inheritance`] | `extends`, `block`, `include` and `import` |
//! | [`expression`] | operators, items and literals |
//! | [`call`] | functions, methods, macros and `loop` |
//! | [`plugins`] | filters, tests and lookups |
//! | [`resolve`] | rendering a variable's parts when they are used, and changing containers in place |

mod aliases;
pub mod call;
pub mod context;
pub mod expression;
pub mod heights;
pub mod indexes;
mod inheritance;
mod plugins;
mod resolve;
mod statement;

//! From source text to a syntax tree.

pub mod depth;
pub mod file_syntax;
pub mod lower;
pub mod tree;

//! Evaluating a parsed template.

pub mod aliases;
pub mod call;
pub mod context;
pub mod expression;
pub mod heights;
pub mod indexes;
pub mod resolve;
pub mod statement;

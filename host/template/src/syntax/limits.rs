//! Refusing a template that would overflow the stack when it is parsed, evaluated or dropped.
//!
//! Each token makes an expression's tree at most one level deeper, so expressions are measured by
//! their tokens before they are parsed. The parser counts the blocks itself.

use super::lexer::{Kind, Token};
use super::{Parsed, mistake};

/// The most tokens on a path through one expression.
const MAX_CHAIN: usize = 300;
/// The most brackets within each other, which the lexer counts.
pub const MAX_BRACKETS: usize = 50;
/// The deepest nesting of blocks. An `if`, an `elif` and a block's filter count once. Other blocks
/// open a scope, which takes more of the stack, and count twice.
pub const MAX_BLOCKS: usize = 150;

/// What is known of the inside of one pair of brackets.
#[derive(Default)]
struct Level {
    /// The number of tokens since the last comma.
    chain: usize,
    /// The depth of the deepest pair of brackets among those tokens.
    inner: usize,
    deepest: usize,
}

pub fn too_deep<T>(line: usize) -> Parsed<T> {
    let problem = "an expression or an `if` is too long or too deeply nested; split it up";
    mistake(line, problem)
}

pub fn check(tokens: &[Token]) -> Parsed<()> {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let is_prefix = |token: &Token| token.is("-") || token.is("+") || token.is("not");
    for (index, token) in tokens.iter().enumerate() {
        // In `- - a` and `a()()` a level has one link, where in `a - b - c` it has two.
        let before = &tokens[index.saturating_sub(1)];
        let is_postfix = (token.is("(") || token.is("[")) && (before.is(")") || before.is("]"));
        level.chain += usize::from(is_postfix || is_prefix(token) && is_prefix(before));
        match (token.kind, token.text) {
            (Kind::Text | Kind::OutputEnd | Kind::StatementEnd | Kind::End, _)
            | (Kind::Symbol, ",") => (level.chain, level.inner) = (0, 0),
            (Kind::Symbol, "(" | "[" | "{") => outer.push(std::mem::take(&mut level)),
            (Kind::Symbol, ")" | "]" | "}") => {
                let closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.inner = level.inner.max(closed.deepest);
                level.chain += 1;
            }
            _ => level.chain += 1,
        }
        level.deepest = level.deepest.max(level.chain + level.inner);
        if level.deepest > MAX_CHAIN {
            return too_deep(token.line);
        }
    }
    Ok(())
}

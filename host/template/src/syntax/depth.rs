//! Refusing a template whose syntax tree would be deep enough to overflow the stack.
//!
//! The parser limits brackets and blocks, but not chains such as `a + b + …` or `elif`.

use minijinja::machinery::Token;

use crate::{Error, Result};

const MAX_LINKS: usize = 300;

/// One pair of brackets.
#[derive(Default)]
struct Level {
    /// Tokens since the last comma.
    chain: usize,
    /// The depth of the deepest pair within those.
    inner: usize,
    deepest: usize,
}

pub fn check<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Result<()> {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let (mut branches, mut outer_branches, mut starts_tag) = (0, Vec::new(), false);
    for token in tokens {
        match token {
            Token::Ident("if") if starts_tag => outer_branches.push(branches),
            Token::Ident("elif") if starts_tag => branches += 1,
            Token::Ident("endif") if starts_tag => branches = outer_branches.pop().unwrap_or(0),
            Token::VariableEnd | Token::BlockEnd | Token::Comma => {
                (level.chain, level.inner) = (0, 0)
            }
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                outer.push(std::mem::take(&mut level))
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.inner = level.inner.max(closed.deepest);
                level.chain += 1;
            }
            _ => level.chain += 1,
        }
        starts_tag = matches!(token, Token::BlockStart);
        level.deepest = level.deepest.max(level.chain + level.inner);
        if level.deepest.max(branches * 3).max(outer.len() * 6) > MAX_LINKS {
            return Err(Error::new(
                "an expression or an `if` is too long or too deeply nested; split it up",
            ));
        }
    }
    Ok(())
}

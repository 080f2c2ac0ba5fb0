//! A recursive descent parser for Jinja 3.1, with the extensions `do` and `loopcontrols`.
//!
//! This file holds the cursor over the tokens. The grammar is in [`statements`], [`operators`] and
//! [`operands`], from the outside in.

mod operands;
mod operators;
mod statements;

use std::collections::HashSet;
use std::sync::Arc;

use super::file_syntax::FileSyntax;
use super::lexer::{Kind, Token};
use super::tree::{Body, Name, Statement, StatementKind, Template};
use super::{Dialect, Parsed, mistake};

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    /// The index of the next token.
    at: usize,
    dialect: &'a Dialect,
    template: Template,
    block_names: HashSet<&'a str>,
    /// The depth of the open blocks, as [`MAX_BLOCKS`](super::limits::MAX_BLOCKS) counts it.
    depth: usize,
    /// Whether `break` and `continue` have a loop to act on.
    is_in_loop: bool,
    /// Whether a backslash in a string is only a backslash.
    keeps_backslashes: bool,
    /// Whether strings may hold templates, as they may in conditions and in a lookup's terms.
    trusts_strings: bool,
}

pub fn parse(tokens: &[Token], dialect: &Dialect, syntax: &Arc<FileSyntax>) -> Parsed<Template> {
    let is_expression = *dialect == Dialect::Expression;
    let mut parser = Parser {
        tokens,
        at: 0,
        dialect,
        template: Template {
            body: Body::default(),
            syntax: syntax.clone(),
            blocks: Vec::new(),
            plugins: Vec::new(),
            literal_arguments: Vec::new(),
            writes_yaml: false,
        },
        block_names: HashSet::new(),
        depth: 0,
        is_in_loop: false,
        keeps_backslashes: false,
        trusts_strings: is_expression,
    };
    parser.template.body = if is_expression {
        let kind = StatementKind::Emit(parser.expression()?);
        parser.expect_kind(Kind::End, "the end of the expression")?;
        Body::from([Statement { line: 1, kind }])
    } else {
        parser.statements(&[])?
    };
    Ok(parser.template)
}

impl<'a> Parser<'a> {
    /// Returns the token `ahead` places after the next one. The last token repeats for ever.
    fn look(&self, ahead: usize) -> Token<'a> {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'a> {
        self.look(0)
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += 1;
        token
    }

    /// Consumes a keyword or a symbol if it is next, and returns whether it was.
    fn eat(&mut self, word: &str) -> bool {
        let is_next = self.peek().is(word);
        self.at += usize::from(is_next);
        is_next
    }

    /// Consumes two keywords, such as `not in`, if both are next.
    fn eat_both(&mut self, first: &str, second: &str) -> bool {
        self.look(1).is(second) && self.eat(first) && self.eat(second)
    }

    fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.eat(word) {
            return Ok(());
        }
        self.unexpected(&format!("`{word}`"))
    }

    fn expect_kind(&mut self, kind: Kind, description: &str) -> Parsed<&'a str> {
        if self.peek().kind == kind {
            return Ok(self.next().text);
        }
        self.unexpected(description)
    }

    fn name(&mut self) -> Parsed<Name> {
        self.expect_kind(Kind::Name, "a name").map(Name::from)
    }

    /// Fails at the next token. It quotes no name or literal, since those may be from a vault.
    fn unexpected<T>(&self, expected: &str) -> Parsed<T> {
        let token = self.peek();
        let found = match token.kind {
            Kind::Name => "name",
            Kind::Integer | Kind::Float => "number",
            Kind::Quoted => "string",
            Kind::Text => "text",
            Kind::End => "end of input",
            Kind::StatementEnd => "end of the tag",
            _ => &format!("`{}`", token.text.trim()),
        };
        self.fail(format!("unexpected {found}, expected {expected}"))
    }

    fn fail<T>(&self, problem: impl Into<String>) -> Parsed<T> {
        mistake(self.peek().line, problem)
    }

    /// Parses items with commas between them, and perhaps after the last, up to `closer`.
    fn separated<T>(
        &mut self,
        closer: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closer) {
            items.push(item(self)?);
            if !self.eat(",") && !self.peek().is(closer) {
                return self.unexpected(&format!("`,` or `{closer}`"));
            }
        }
        Ok(items)
    }
}

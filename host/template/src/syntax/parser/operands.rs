//! Operands: literals and names, with their attributes, items, calls, filters and tests.

use wexec_manifest::PluginName;
use wexec_vars::Value;

use super::Parser;
use crate::library;
use crate::registry::FILTERS;
use crate::syntax::lexer::Kind;
use crate::syntax::tree::{Argument, Expr, Name};
use crate::syntax::{Parsed, literals};

/// Returns the value of a name that is a constant.
pub(super) fn constant(name: &str) -> Option<Value> {
    match name {
        "true" | "True" => Some(true.into()),
        "false" | "False" => Some(false.into()),
        "none" | "None" => Some(Value::Null),
        _ => None,
    }
}

impl Parser<'_> {
    /// Parses an operand with its filters and tests. They apply after its sign: `-1 | abs` is 1.
    pub(super) fn operand(&mut self) -> Parsed<Expr> {
        let mut value = self.signed()?;
        loop {
            value = if self.eat("|") {
                let (name, arguments) = self.filter()?;
                Expr::Filter(name, value.into(), arguments)
            } else if self.peek().is("is") {
                self.test(value)?
            } else if self.peek().is("(") {
                self.call(value)?
            } else {
                return Ok(value);
            };
        }
    }

    fn signed(&mut self) -> Parsed<Expr> {
        if self.eat("-") {
            Ok(Expr::Signed(-1, self.signed()?.into()))
        } else if self.eat("+") {
            Ok(Expr::Signed(1, self.signed()?.into()))
        } else {
            self.postfixed()
        }
    }

    /// Parses a primary with its attributes, items and calls.
    fn postfixed(&mut self) -> Parsed<Expr> {
        let mut value = self.primary()?;
        loop {
            value = if self.eat(".") {
                Expr::Item([value, Expr::Constant(self.attribute()?)].into())
            } else if self.eat("[") {
                self.subscript(value)?
            } else if self.peek().is("(") {
                self.call(value)?
            } else {
                return Ok(value);
            };
        }
    }

    fn attribute(&mut self) -> Parsed<Value> {
        let token = self.peek();
        match token.kind {
            Kind::Integer => literals::integer(self.next().text, token.line),
            _ => self.name().map(Value::from),
        }
    }

    /// Parses a literal, a name or an expression in parentheses.
    fn primary(&mut self) -> Parsed<Expr> {
        let token = self.next();
        Ok(match (token.kind, token.text) {
            (Kind::Name, name) => {
                constant(name).map_or_else(|| Expr::Variable(name.into()), Expr::Constant)
            }
            (Kind::Integer, digits) => Expr::Constant(literals::integer(digits, token.line)?),
            (Kind::Float, digits) => Expr::Constant(literals::float(digits)),
            (Kind::Quoted, _) => {
                self.at -= 1;
                Expr::Constant(self.strings()?)
            }
            (Kind::Symbol, "(") => self.parenthesized(Self::expression)?,
            (Kind::Symbol, "[") => Expr::List(self.separated("]", Self::expression)?),
            (Kind::Symbol, "{") => Expr::Map(self.separated("}", Self::entry)?),
            _ => {
                self.at -= 1;
                return self.unexpected("an expression");
            }
        })
    }

    /// Parses what follows `(`: one item, or a tuple of any length.
    pub(super) fn parenthesized(&mut self, item: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        if self.eat(")") {
            return Ok(Expr::Tuple(Vec::new()));
        }
        let inner = self.tuple(item)?;
        self.expect(")").map(|()| inner)
    }

    fn entry(&mut self) -> Parsed<(Expr, Expr)> {
        let key = self.expression()?;
        self.expect(":")?;
        Ok((key, self.expression()?))
    }

    /// Parses strings that stand side by side as one.
    fn strings(&mut self) -> Parsed<Value> {
        let (mut joined, mut refusal) = (String::new(), None);
        while self.peek().kind == Kind::Quoted {
            let token = self.next();
            let written = &token.text[1..token.text.len() - 1];
            let written = written.replace('\n', &self.template.syntax.newline);
            if self.keeps_backslashes {
                joined += &written;
                continue;
            }
            match literals::unescape(&written, token.line)? {
                Ok(text) => joined += &text,
                Err(error) => refusal = Some(error),
            }
        }
        Ok(match refusal {
            Some(error) => error.into(),
            None if self.trusts_strings => Value::user_text(&joined),
            None => joined.into(),
        })
    }

    /// Parses what follows `[`: a key, a tuple of keys, or a slice.
    fn subscript(&mut self, value: Expr) -> Parsed<Expr> {
        if self.eat("]") {
            return Ok(Expr::Item([value, Expr::Tuple(Vec::new())].into()));
        }
        let first = if self.peek().is(":") {
            Expr::Constant(Value::Null)
        } else {
            self.tuple(Self::expression)?
        };
        let is_bare_tuple = matches!(first, Expr::Tuple(_)) && !self.tokens[self.at - 1].is(")");
        let subscripted = if !is_bare_tuple && self.peek().is(":") {
            Expr::Slice([value, first, self.bound()?, self.bound()?].into())
        } else {
            Expr::Item([value, first].into())
        };
        self.expect("]").map(|()| subscripted)
    }

    /// Parses a colon and the stop or step of a slice. Either may be left out.
    fn bound(&mut self) -> Parsed<Expr> {
        if self.eat(":") && !self.peek().is(":") && !self.peek().is("]") {
            self.expression()
        } else {
            Ok(Expr::Constant(Value::Null))
        }
    }

    fn call(&mut self, callee: Expr) -> Parsed<Expr> {
        let is_lookup = matches!(&callee, Expr::Variable(name) if library::calls_lookup(name));
        let trusted_before = self.trusts_strings;
        self.trusts_strings |= is_lookup;
        let arguments = self.arguments()?;
        self.trusts_strings = trusted_before;
        if is_lookup {
            self.note_plugin("lookup", arguments.first());
        }
        Ok(match callee {
            Expr::Item(parts) => match *parts {
                [receiver, Expr::Constant(Value::Text(name))] => {
                    Expr::Method(receiver.into(), name.shared().clone(), arguments)
                }
                parts => Expr::Call(Expr::Item(parts.into()).into(), arguments),
            },
            other => Expr::Call(other.into(), arguments),
        })
    }

    /// Parses arguments in parentheses, if any follow.
    fn arguments(&mut self) -> Parsed<Vec<Argument>> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        let arguments = self.separated(")", Self::argument)?;
        let (mut has_named, mut has_spread, mut has_ended) = (false, false, false);
        for argument in &arguments {
            let is_misplaced = has_ended
                || match argument {
                    Argument::Positional(_) => has_named || has_spread,
                    Argument::Spread(_) => has_spread,
                    _ => false,
                };
            if is_misplaced {
                return self.fail("arguments without names come first, and `**` comes last");
            }
            has_named |= matches!(argument, Argument::Named(..));
            has_spread |= matches!(argument, Argument::Spread(_));
            has_ended |= matches!(argument, Argument::SpreadNamed(_));
        }
        Ok(arguments)
    }

    fn argument(&mut self) -> Parsed<Argument> {
        if self.eat("*") {
            self.expression().map(Argument::Spread)
        } else if self.eat("**") {
            self.expression().map(Argument::SpreadNamed)
        } else if self.peek().kind == Kind::Name && self.look(1).is("=") {
            let name = self.name()?;
            self.next();
            Ok(Argument::Named(name, self.expression()?))
        } else {
            self.expression().map(Argument::Positional)
        }
    }

    /// Parses the name of a filter or a test, which may have a collection's name before it.
    fn plugin_name(&mut self, kind: &'static str) -> Parsed<Name> {
        let mut name = self.name()?;
        while self.eat(".") {
            name = format!("{name}.{}", self.name()?).into();
        }
        self.template.plugins.push((kind, name.clone()));
        Ok(name)
    }

    /// Notes a plugin that an argument names, as in `map('upper')`.
    fn note_plugin(&mut self, kind: &'static str, argument: Option<&Argument>) {
        if let Some(name) = argument.and_then(Argument::as_literal) {
            self.template.plugins.push((kind, name.clone()));
        }
    }

    /// Parses what follows `|`.
    pub(super) fn filter(&mut self) -> Parsed<(Name, Vec<Argument>)> {
        let (name, arguments) = (self.plugin_name("filter")?, self.arguments()?);
        if !arguments.is_empty() && FILTERS.get(&name).is_some_and(|it| it.check.is_some()) {
            (self.template.literal_arguments).push((name.clone(), Argument::literals(&arguments)));
        }
        match PluginName::new(&name).short() {
            "map" => self.note_plugin("filter", arguments.first()),
            "select" | "reject" => self.note_plugin("test", arguments.first()),
            "selectattr" | "rejectattr" => self.note_plugin("test", arguments.get(1)),
            "to_yaml" | "to_nice_yaml" => self.template.writes_yaml = true,
            _ => {}
        }
        Ok((name, arguments))
    }

    /// Parses `is` and a test. One argument needs no parentheses, as in `is divisibleby 3`.
    fn test(&mut self, input: Expr) -> Parsed<Expr> {
        let mut before = self.tokens[..self.at].iter().rev();
        let is_attribute =
            before.find(|token| !token.is(")")).map(|it| it.kind) == Some(Kind::Name);
        self.next();
        let is_negated = self.eat("not");
        let name = self.plugin_name("test")?;
        let next = self.peek();
        let arguments = match (next.kind, next.text) {
            (Kind::Name, "and" | "or" | "else") => Vec::new(),
            (Kind::Name, "is") => return self.fail("put parentheses around the first test"),
            (Kind::Name | Kind::Quoted | Kind::Integer | Kind::Float, _)
            | (Kind::Symbol, "[" | "{") => vec![Argument::Positional(self.postfixed()?)],
            _ => self.arguments()?,
        };
        let input = match (&*name, input) {
            ("defined" | "undefined", Expr::Item(parts)) if is_attribute => {
                Expr::ItemOrMethod(parts)
            }
            (_, input) => input,
        };
        let test = Expr::Test(name, input.into(), arguments);
        Ok(if is_negated {
            Expr::Not(test.into())
        } else {
            test
        })
    }
}

//! From minijinja's syntax tree to ours.

use std::sync::Arc;

use minijinja::machinery::{self, Span, Token, ast};
use minijinja::value::ValueKind;

use crate::ops::Operator;
use crate::overrides::Overrides;
use crate::syntax::tree::{
    Action, Argument, Body, Expr, Lacking, Loop, Macro, Name, Program, Statement,
};
use crate::{Error, FileSyntax, Result, Templar, library};
use wexec_vars::Mark;
use wexec_vars::escapes::{Octal, decode};
use wexec_vars::{Text, Value};

/// Stands for a backslash while minijinja reads the source, since its escapes are not Python's
/// and Ansible often wants none. Unicode reserves this character for such internal use.
const BACKSLASH: char = '\u{fdd0}';

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// A value in a playbook. Between `{{` and `}}`, a backslash is only a backslash.
    Inline,
    /// A condition, with no braces.
    Expression,
    File(Box<FileSyntax>),
}

pub fn parse(source: &str, dialect: &Dialect, overrides: &Overrides) -> Result<Program> {
    let default = FileSyntax::default();
    let syntax = match dialect {
        Dialect::File(syntax) => syntax,
        _ => &default,
    };
    let mut source = hide_backslashes(&source.replace("\r\n", "\n").replace('\r', "\n"));
    if let Ok(config) = syntax.config() {
        let tokens = machinery::tokenize(&source, *dialect == Dialect::Expression, config);
        let tokens: Vec<_> = tokens.map_while(|token| token.ok()).collect();
        // minijinja would take `0640` for 640, which as a mode is something else again.
        for (token, span) in &tokens {
            let written = &source[span.start_offset as usize..span.end_offset as usize];
            if matches!(token, Token::Int(1..))
                && written.starts_with('0')
                && written.bytes().all(|byte| byte.is_ascii_digit())
            {
                return Err(Error::new(format!(
                    "syntax error in template: a number cannot start with 0; for a mode, write '{written}'"
                )));
            }
        }
        // Jinja allows Python's colon, as in `{% if x: %}`.
        let colons = tokens.windows(2).filter_map(|pair| match pair {
            [(Token::Colon, span), (Token::BlockEnd, _)] => Some(span.start_offset as usize),
            _ => None,
        });
        let colons: Vec<_> = colons.collect();
        crate::syntax::depth::check(tokens.into_iter().map(|(token, _)| token))?;
        for at in colons {
            source.replace_range(at..=at, " ");
        }
    }
    let mut lowering = Lowering {
        dialect,
        syntax,
        source: &source,
        keeps_backslashes: false,
        trusts_text: *dialect == Dialect::Expression,
        blocks: Vec::new(),
        lacking: Vec::new(),
        overrides,
        writes_yaml: false,
    };
    let body = match dialect {
        Dialect::Expression => machinery::parse_expr(&source).map(|expr| {
            Body::from([Statement {
                line: 1,
                action: Action::Emit(lowering.expr(&expr)),
            }])
        }),
        _ => syntax
            .config()
            .and_then(|config| machinery::parse(&source, "", config))
            .map(|root| lowering.body(&[root])),
    };
    let body = body.map_err(|error| {
        let line = error
            .line()
            .filter(|_| source.trim_end().contains('\n'))
            .map(|line| format!(" at line {line}"));
        let what = error
            .detail()
            .map_or_else(|| error.kind().to_string(), str::to_owned);
        let advice = match dialect {
            Dialect::Expression if source.contains("{{") => {
                "; a condition is an expression already, so leave out the braces"
            }
            _ => "",
        };
        Error::new(format!(
            "syntax error in template{}: {what}{advice}",
            line.unwrap_or_default()
        ))
    })?;
    Ok(Program {
        body,
        blocks: lowering.blocks,
        lacking: lowering.lacking,
        writes_yaml: lowering.writes_yaml,
    })
}

/// An escaped quote keeps a real backslash as well, so that it still does not end its string.
fn hide_backslashes(source: &str) -> String {
    let mut hidden = String::with_capacity(source.len());
    let mut is_escaped = false;
    for c in source.chars() {
        match c {
            '\\' => hidden.push(BACKSLASH),
            '\'' | '"' if is_escaped => hidden.extend(['\\', c]),
            c => hidden.push(c),
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    hidden
}

struct Lowering<'a> {
    dialect: &'a Dialect,
    syntax: &'a FileSyntax,
    source: &'a str,
    keeps_backslashes: bool,
    /// In conditions and in the terms of a lookup, quoted text may hold templates.
    trusts_text: bool,
    blocks: Vec<(Name, Body)>,
    lacking: Vec<Lacking>,
    overrides: &'a Overrides,
    writes_yaml: bool,
}

impl Lowering<'_> {
    fn body(&mut self, statements: &[ast::Stmt]) -> Body {
        let mut lowered = Vec::new();
        statements
            .iter()
            .for_each(|statement| self.statement(statement, &mut lowered));
        lowered.into()
    }

    /// minijinja trims the newline after `{% raw %}`, and Jinja does not.
    fn with_newline_of_raw(&self, text: &str) -> String {
        let [start, end] = &self.syntax.block;
        let has_lost_newline = || {
            let at = (text.as_ptr().addr()).checked_sub(self.source.as_ptr().addr())?;
            let (before, rest) = self.source.split_at_checked(at)?;
            let tag = before.strip_suffix('\n')?.strip_suffix(end)?;
            let opening = tag.trim_end().strip_suffix("raw")?.trim_end();
            opening.trim_end_matches(['-', '+']).strip_suffix(start)?;
            let closing = rest.trim_start().strip_prefix(start);
            Some(!(text.is_empty() && closing.is_some_and(|tag| tag.starts_with('-'))))
        };
        match has_lost_newline() {
            Some(true) => format!("\n{text}"),
            _ => text.to_owned(),
        }
    }

    /// Whether an import or include ends in `with context` or `without context`, which minijinja
    /// reads and drops.
    fn has_context(&self, span: Span) -> Option<bool> {
        let tag = (self.source).get(span.start_offset as usize..span.end_offset as usize)?;
        let tag = tag
            .strip_suffix("missing")
            .map_or(tag, |tag| tag.trim_end().trim_end_matches("ignore"));
        let before = tag.trim_end().strip_suffix("context")?;
        match before
            .trim_end()
            .rsplit(|c: char| !c.is_alphanumeric())
            .next()?
        {
            "with" => Some(true),
            "without" => Some(false),
            _ => None,
        }
    }

    fn import(&mut self, name: &ast::Expr, span: Span) -> Expr {
        Expr::Import(
            self.expr(name).into(),
            self.has_context(span).unwrap_or(false),
        )
    }

    /// What is assigned to.
    fn target(&mut self, target: &ast::Expr) -> Expr {
        let names = match target {
            ast::Expr::List(e) => &e.items,
            ast::Expr::Tuple(e) => &e.items,
            other => return self.expr(other),
        };
        Expr::List(names.iter().map(|name| self.target(name)).collect())
    }

    fn statement(&mut self, statement: &ast::Stmt, out: &mut Vec<Statement>) {
        use ast::Stmt;
        let (span, action) = match statement {
            Stmt::Template(root) => {
                return root
                    .children
                    .iter()
                    .for_each(|child| self.statement(child, out));
            }
            Stmt::AutoEscape(s) => {
                return s.body.iter().for_each(|child| self.statement(child, out));
            }
            Stmt::EmitRaw(s) => {
                let text = self.with_newline_of_raw(s.raw);
                if text.is_empty() {
                    return;
                }
                let text = text
                    .replace('\\', "")
                    .replace(BACKSLASH, "\\")
                    .replace('\n', &self.syntax.newline);
                (s.span(), Action::Text(text.into()))
            }
            Stmt::EmitExpr(s) => {
                self.keeps_backslashes = *self.dialect == Dialect::Inline;
                let expr = self.expr(&s.expr);
                self.keeps_backslashes = false;
                (s.span(), Action::Emit(expr))
            }
            Stmt::ForLoop(s) => {
                let lowered = Loop {
                    target: self.target(&s.target),
                    items: self.expr(&s.iter),
                    filter: s.filter_expr.as_ref().map(|filter| self.expr(filter)),
                    is_recursive: s.recursive,
                    body: self.body(&s.body),
                    otherwise: self.body(&s.else_body),
                };
                (s.span(), Action::For(Arc::new(lowered)))
            }
            Stmt::IfCond(s) => (
                s.span(),
                Action::If(
                    self.expr(&s.expr),
                    self.body(&s.true_body),
                    self.body(&s.false_body),
                ),
            ),
            Stmt::WithBlock(s) => {
                let pairs = s
                    .assignments
                    .iter()
                    .map(|(target, value)| (self.target(target), self.expr(value)))
                    .collect();
                (s.span(), Action::With(pairs, self.body(&s.body)))
            }
            Stmt::Set(s) => (
                s.span(),
                Action::Set(self.target(&s.target), self.expr(&s.expr)),
            ),
            Stmt::SetBlock(s) => (
                s.span(),
                Action::Set(
                    self.target(&s.target),
                    self.filtered(s.filter.as_ref(), &s.body),
                ),
            ),
            Stmt::FilterBlock(s) => (
                s.span(),
                Action::Emit(self.filtered(Some(&s.filter), &s.body)),
            ),
            Stmt::Block(s) => {
                let body = self.body(&s.body);
                self.blocks.push((s.name.into(), body));
                (s.span(), Action::Block(s.name.into()))
            }
            Stmt::Import(s) => (
                s.span(),
                Action::Set(self.expr(&s.name), self.import(&s.expr, s.span())),
            ),
            Stmt::FromImport(s) => {
                let (line, module) = (s.span().start_line as usize, || {
                    Expr::Variable("(import)".into())
                });
                out.push(Statement {
                    line,
                    action: Action::Set(module(), self.import(&s.expr, s.span())),
                });
                for (name, alias) in &s.names {
                    let value = Expr::Item([module(), Expr::Constant(name_of(name).into())].into());
                    out.push(Statement {
                        line,
                        action: Action::Set(self.expr(alias.as_ref().unwrap_or(name)), value),
                    });
                }
                return;
            }
            Stmt::Extends(s) => (s.span(), Action::Extends(self.expr(&s.name))),
            Stmt::Include(s) => (
                s.span(),
                Action::Include {
                    name: self.expr(&s.name),
                    ignore_missing: s.ignore_missing,
                    has_context: self.has_context(s.span()).unwrap_or(true),
                },
            ),
            Stmt::Macro(s) => (
                s.span(),
                Action::Set(Expr::Variable(s.name.into()), self.definition(s)),
            ),
            Stmt::CallBlock(s) => {
                let caller = Argument::Named("caller".into(), self.definition(&s.macro_decl));
                (s.span(), Action::Emit(self.call(&s.call, Some(caller))))
            }
            Stmt::Do(s) => (s.span(), Action::Do(self.call(&s.call, None))),
            Stmt::Continue(s) => (s.span(), Action::Continue),
            Stmt::Break(s) => (s.span(), Action::Break),
        };
        out.push(Statement {
            line: span.start_line as usize,
            action,
        });
    }

    /// A body under a chain of filters, whose innermost has no input of its own.
    fn filtered(&mut self, filter: Option<&ast::Expr>, body: &[ast::Stmt]) -> Expr {
        match filter {
            Some(ast::Expr::Filter(filter)) => {
                let input = self.filtered(filter.expr.as_ref(), body);
                self.filter(filter, input)
            }
            _ => Expr::Capture(self.body(body)),
        }
    }

    fn definition(&mut self, definition: &ast::Macro) -> Expr {
        let without_default = definition.args.len() - definition.defaults.len();
        let defaults =
            std::iter::repeat_n(None, without_default).chain(definition.defaults.iter().map(Some));
        let parameter = |(name, default): (_, Option<_>)| {
            (name_of(name), default.map(|default| self.expr(default)))
        };
        let parameters = definition
            .args
            .iter()
            .zip(defaults)
            .map(parameter)
            .collect();
        Expr::Macro(Arc::new(Macro {
            name: definition.name.into(),
            parameters,
            body: self.body(&definition.body),
        }))
    }

    fn expr(&mut self, expr: &ast::Expr) -> Expr {
        match expr {
            ast::Expr::Var(e) => Expr::Variable(e.id.into()),
            ast::Expr::Const(e) => Expr::Constant(self.constant(&e.value)),
            ast::Expr::List(e) => Expr::List(e.items.iter().map(|item| self.expr(item)).collect()),
            ast::Expr::Tuple(e) => {
                Expr::Tuple(e.items.iter().map(|item| self.expr(item)).collect())
            }
            ast::Expr::Map(e) => Expr::Map(
                e.keys
                    .iter()
                    .zip(&e.values)
                    .map(|(key, value)| (self.expr(key), self.expr(value)))
                    .collect(),
            ),
            ast::Expr::GetAttr(e) => postfix(self.expr(&e.expr), |value| {
                Expr::Item([value, Expr::Constant(e.name.into())].into())
            }),
            ast::Expr::GetItem(e) => postfix(self.expr(&e.expr), |value| {
                Expr::Item([value, self.expr(&e.subscript_expr)].into())
            }),
            ast::Expr::Slice(e) => {
                let [start, stop, step] =
                    [&e.start, &e.stop, &e.step].map(|part| self.or(part.as_ref(), Value::Null));
                Expr::Slice([self.expr(&e.expr), start, stop, step].into())
            }
            ast::Expr::UnaryOp(e) => match e.op {
                ast::UnaryOpKind::Not => Expr::Not(self.expr(&e.expr).into()),
                ast::UnaryOpKind::Neg => Expr::Negative(self.expr(&e.expr).into()),
            },
            ast::Expr::BinOp(e) => binary(&e.op, self.expr(&e.left), self.expr(&e.right)),
            ast::Expr::Compare(e) => {
                let links = e
                    .ops
                    .iter()
                    .map(|link| (comparison(&link.op), self.expr(&link.expr)))
                    .collect();
                Expr::Operation(self.expr(&e.expr).into(), links)
            }
            ast::Expr::IfExpr(e) => {
                let missing = Value::Text(Text::marked("".into(), Mark::Missing));
                let otherwise = self.or(e.false_expr.as_ref(), missing);
                Expr::If([self.expr(&e.test_expr), self.expr(&e.true_expr), otherwise].into())
            }
            ast::Expr::Filter(e) => {
                let input = self.or(e.expr.as_ref(), Value::Null);
                self.filter(e, input)
            }
            ast::Expr::Test(e) => {
                self.require("test", e.name);
                let input = match (e.name, &e.expr, self.expr(&e.expr)) {
                    ("defined" | "undefined", ast::Expr::GetAttr(_), Expr::Item(parts)) => {
                        Expr::ItemOrMethod(parts)
                    }
                    (.., input) => input,
                };
                Expr::Test(e.name.into(), input.into(), self.arguments(&e.args))
            }
            ast::Expr::Call(e) => self.call(e, None),
        }
    }

    fn or(&mut self, expr: Option<&ast::Expr>, absent: Value) -> Expr {
        expr.map_or(Expr::Constant(absent), |expr| self.expr(expr))
    }

    fn filter(&mut self, filter: &ast::Filter, input: Expr) -> Expr {
        self.require("filter", filter.name);
        self.writes_yaml |= matches!(library::short(filter.name), "to_yaml" | "to_nice_yaml");
        let arguments = self.arguments(&filter.args);
        match filter.name {
            "map" => self.require_named("filter", arguments.first()),
            "password_hash" | "ansible.builtin.password_hash" => {
                self.require_named("password hash", arguments.first());
            }
            "select" | "reject" => self.require_named("test", arguments.first()),
            "selectattr" | "rejectattr" => self.require_named("test", arguments.get(1)),
            _ => {}
        }
        Expr::Filter(filter.name.into(), input.into(), arguments)
    }

    fn call(&mut self, call: &ast::Call, extra: Option<Argument>) -> Expr {
        let is_lookup = matches!(&call.expr, ast::Expr::Var(name) if matches!(name.id, "lookup" | "query" | "q"));
        let trusted_before = self.trusts_text;
        self.trusts_text |= is_lookup;
        let mut arguments = self.arguments(&call.args);
        self.trusts_text = trusted_before;
        arguments.extend(extra);
        if is_lookup {
            self.require_named("lookup", arguments.first());
        }
        match &call.expr {
            ast::Expr::GetAttr(e) => postfix(self.expr(&e.expr), |value| {
                Expr::Method(value.into(), e.name.into(), arguments)
            }),
            callee => postfix(self.expr(callee), |value| {
                Expr::Call(value.into(), arguments)
            }),
        }
    }

    fn arguments(&mut self, arguments: &[ast::CallArg]) -> Vec<Argument> {
        let lower = |argument: &ast::CallArg| match argument {
            ast::CallArg::Pos(value) => Argument::Positional(self.expr(value)),
            ast::CallArg::Kwarg(name, value) => Argument::Named((*name).into(), self.expr(value)),
            ast::CallArg::PosSplat(value) => Argument::Spread(self.expr(value)),
            ast::CallArg::KwargSplat(value) => Argument::SpreadNamed(self.expr(value)),
        };
        arguments.iter().map(lower).collect()
    }

    fn constant(&self, value: &minijinja::Value) -> Value {
        match value.kind() {
            ValueKind::Bool => value.is_true().into(),
            ValueKind::Number if value.is_integer() => {
                Value::from_digits(&value.to_string(), 10).unwrap_or_default()
            }
            ValueKind::Number => f64::try_from(value.clone()).map_or(Value::Null, Value::Float),
            ValueKind::String => {
                let written = value.as_str().unwrap_or_default().replace(BACKSLASH, "\\");
                let text = if self.keeps_backslashes {
                    written
                } else {
                    decode(&written, Octal::Decode)
                };
                if self.trusts_text {
                    Value::user_text(&text)
                } else {
                    text.into()
                }
            }
            _ => Value::Null,
        }
    }

    fn require(&mut self, kind: &'static str, name: &str) {
        if !Templar::has(kind, name) || self.overrides.file(kind, name).is_some() {
            self.lacking.push(Lacking {
                kind,
                name: name.to_owned(),
            });
        }
    }

    fn require_named(&mut self, kind: &'static str, argument: Option<&Argument>) {
        if let Some(Argument::Positional(Expr::Constant(Value::Text(name)))) = argument {
            self.require(kind, name);
        }
    }
}

fn name_of(expr: &ast::Expr) -> Name {
    match expr {
        ast::Expr::Var(name) => name.id.into(),
        _ => Name::default(),
    }
}

/// minijinja reads `-a.b` as `(-a).b`.
fn postfix(value: Expr, apply: impl FnOnce(Expr) -> Expr) -> Expr {
    match value {
        Expr::Negative(inner) => Expr::Negative(apply(*inner).into()),
        other => apply(other),
    }
}

fn binary(kind: &ast::BinOpKind, left: Expr, right: Expr) -> Expr {
    use ast::BinOpKind as Kind;
    let operator = match kind {
        Kind::ScAnd => return Expr::And([left, right].into()),
        Kind::ScOr => return Expr::Or([left, right].into()),
        Kind::Eq => Operator::Equal,
        Kind::Ne => Operator::NotEqual,
        Kind::Lt => Operator::Less,
        Kind::Lte => Operator::AtMost,
        Kind::Gt => Operator::Greater,
        Kind::Gte => Operator::AtLeast,
        Kind::In => Operator::In,
        Kind::Add => Operator::Add,
        Kind::Sub => Operator::Subtract,
        Kind::Mul => Operator::Multiply,
        Kind::Div => Operator::Divide,
        Kind::FloorDiv => Operator::FloorDivide,
        Kind::Rem => Operator::Remainder,
        Kind::Pow => Operator::Power,
        Kind::Concat => Operator::Concatenate,
    };
    Expr::Operation(left.into(), vec![(operator, right)])
}

fn comparison(kind: &ast::CompareOpKind) -> Operator {
    use ast::CompareOpKind as Kind;
    match kind {
        Kind::Eq => Operator::Equal,
        Kind::Ne => Operator::NotEqual,
        Kind::Lt => Operator::Less,
        Kind::Lte => Operator::AtMost,
        Kind::Gt => Operator::Greater,
        Kind::Gte => Operator::AtLeast,
        Kind::In => Operator::In,
        Kind::NotIn => Operator::NotIn,
    }
}

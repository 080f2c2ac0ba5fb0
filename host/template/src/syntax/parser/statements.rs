//! Text, `{{ }}` and the tags.

use std::sync::Arc;

use super::Parser;
use super::operands::constant;
use crate::syntax::lexer::{Kind, Token, is_space};
use crate::syntax::limits::{MAX_BLOCKS, too_deep};
use crate::syntax::tree::{
    Argument, Block, Body, Expr, Loop, Macro, Name, Statement, StatementKind,
};
use crate::syntax::{Dialect, Parsed, mistake};

/// The name under which `from` holds a template while it takes names from it. No template can
/// spell it.
const IMPORTED: &str = "(import)";

impl Parser<'_> {
    /// Parses statements up to a tag that is one of `ends`, whose name is then the next token.
    /// Without `ends`, it parses to the end of the template.
    pub(super) fn statements(&mut self, ends: &[&str]) -> Parsed<Body> {
        let mut statements = Vec::new();
        loop {
            let Token { kind, text, line } = self.next();
            let mut add = |kind| statements.push(Statement { line, kind });
            match (kind, ends.last()) {
                (Kind::Text, _) => {
                    let text = text.replace('\n', &self.template.syntax.newline);
                    add(StatementKind::Text(text.into()));
                }
                (Kind::OutputStart, _) => add(self.output()?),
                (Kind::End, None) => break,
                (Kind::End, Some(end)) => return self.unexpected(&format!("`{end}`")),
                _ if ends.iter().any(|end| self.peek().is(end)) => break,
                (_, end) => {
                    self.tag(end.copied(), &mut add)?;
                    self.end_of_tag()?;
                }
            }
        }
        Ok(statements.into())
    }

    fn output(&mut self) -> Parsed<StatementKind> {
        self.keeps_backslashes = *self.dialect == Dialect::Inline;
        let value = self.tuple(Self::expression)?;
        self.keeps_backslashes = false;
        self.expect_kind(Kind::OutputEnd, "an operator or the end of the expression")?;
        Ok(StatementKind::Emit(value))
    }

    fn end_of_tag(&mut self) -> Parsed<()> {
        (self.expect_kind(Kind::StatementEnd, "the end of the tag")).map(drop)
    }

    /// Parses a tag from its name on, but not the final `%}`. `end` closes the block around it.
    fn tag(&mut self, end: Option<&str>, add: &mut dyn FnMut(StatementKind)) -> Parsed<()> {
        let line = self.peek().line;
        let kind = match self.expect_kind(Kind::Name, "the name of a tag")? {
            "if" => self.if_tag(),
            "for" => self.for_tag(),
            "set" => self.set_tag(),
            "with" => self.with_tag(),
            "block" => self.block_tag(),
            "macro" => self.macro_tag(),
            "call" => self.call_tag(),
            "filter" => self
                .filtered_body(true, "endfilter")
                .map(StatementKind::Emit),
            "autoescape" => self.autoescape_tag(),
            "extends" => self.expression().map(StatementKind::Extends),
            "include" => self.include_tag(),
            "import" => self.import_tag(),
            "from" => return self.import_names_tag(add),
            "print" => return self.print_tag(add),
            "do" => self.tuple(Self::expression).map(StatementKind::Do),
            "break" if self.is_in_loop => Ok(StatementKind::Break),
            "continue" if self.is_in_loop => Ok(StatementKind::Continue),
            name @ ("break" | "continue") => mistake(line, format!("`{name}` is outside a loop")),
            name => {
                let is_closer = name.starts_with("end") || matches!(name, "else" | "elif");
                let problem = match end {
                    Some(end) if is_closer => format!("unexpected `{name}`, expected `{end}`"),
                    None if is_closer => format!("unexpected `{name}`, with no block open"),
                    _ => format!("unknown tag `{name}`"),
                };
                mistake(line, problem)
            }
        };
        kind.map(add)
    }

    /// Runs `parse` within so many more blocks.
    fn deeper<T>(&mut self, by: usize, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += by;
        if self.depth > MAX_BLOCKS {
            return too_deep(self.peek().line);
        }
        let parsed = parse(self);
        self.depth -= by;
        parsed
    }

    /// Parses the end of an opening tag, which may have Python's colon, and the body after it.
    fn body(&mut self, ends: &[&str]) -> Parsed<Body> {
        self.eat(":");
        self.end_of_tag()?;
        let levels = if ends.contains(&"endif") { 1 } else { 2 };
        self.deeper(levels, |parser| parser.statements(ends))
    }

    /// Parses a body and the name of the tag that closes it.
    fn closed_body(&mut self, end: &str) -> Parsed<Body> {
        let body = self.body(&[end])?;
        self.next();
        Ok(body)
    }

    /// Parses a closed body that is run apart from any loop around it.
    fn detached_body(&mut self, end: &str) -> Parsed<Body> {
        let was_in_loop = std::mem::take(&mut self.is_in_loop);
        let body = self.closed_body(end);
        self.is_in_loop = was_in_loop;
        body
    }

    fn if_tag(&mut self) -> Parsed<StatementKind> {
        let test = self.tuple(Self::without_if)?;
        let then = self.body(&["elif", "else", "endif"])?;
        let Token { text, line, .. } = self.next();
        let otherwise = match text {
            "elif" => {
                let kind = self.deeper(1, Self::if_tag)?;
                Body::from([Statement { line, kind }])
            }
            "else" => self.closed_body("endif")?,
            _ => Body::default(),
        };
        Ok(StatementKind::If(test, then, otherwise))
    }

    fn for_tag(&mut self) -> Parsed<StatementKind> {
        if self.peek().is("loop") {
            return self.fail("`loop` is the loop's own variable; choose another name");
        }
        let target = self.targets(Self::target)?;
        self.expect("in")?;
        let items = self.tuple(Self::without_if)?;
        let filter = self.eat("if").then(|| self.expression()).transpose()?;
        let is_recursive = self.eat("recursive");
        let was_in_loop = std::mem::replace(&mut self.is_in_loop, true);
        let body = self.body(&["else", "endfor"])?;
        self.is_in_loop = was_in_loop;
        let otherwise = match self.next().text {
            "else" => self.closed_body("endfor")?,
            _ => Body::default(),
        };
        Ok(StatementKind::For(Arc::new(Loop {
            target,
            items,
            filter,
            is_recursive,
            body,
            otherwise,
        })))
    }

    /// Parses what is assigned to: one target, or several that a value is unpacked into.
    fn targets(&mut self, target: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        self.tuple(target).map(unpacked)
    }

    fn target(&mut self) -> Parsed<Expr> {
        if self.eat("(") {
            return self.parenthesized(Self::target).map(unpacked);
        }
        self.new_name().map(Expr::Variable)
    }

    /// Parses a target of `set`, which may be an attribute of a namespace.
    fn set_target(&mut self) -> Parsed<Expr> {
        if !self.look(1).is(".") {
            return self.target();
        }
        let namespace = Expr::Variable(self.new_name()?);
        self.next();
        let attribute = Expr::Constant(self.name()?.into());
        Ok(Expr::Item([namespace, attribute].into()))
    }

    fn new_name(&mut self) -> Parsed<Name> {
        match self.peek().text {
            name if constant(name).is_some() => {
                self.fail(format!("`{name}` cannot be assigned to"))
            }
            _ => self.name(),
        }
    }

    fn set_tag(&mut self) -> Parsed<StatementKind> {
        let target = self.targets(Self::set_target)?;
        let value = if self.eat("=") {
            self.tuple(Self::expression)?
        } else {
            self.filtered_body(false, "endset")?
        };
        Ok(StatementKind::Set(target, value))
    }

    /// Parses a chain of filters, and the body that is their input.
    fn filtered_body(&mut self, starts_with_filter: bool, end: &str) -> Parsed<Expr> {
        let mut filters = Vec::new();
        while starts_with_filter && filters.is_empty() || self.eat("|") {
            filters.push(self.filter()?);
        }
        let body = self.deeper(filters.len(), |parser| parser.closed_body(end))?;
        let apply = |input: Expr, (name, arguments)| Expr::Filter(name, input.into(), arguments);
        Ok(filters.into_iter().fold(Expr::Capture(body), apply))
    }

    fn with_tag(&mut self) -> Parsed<StatementKind> {
        let mut assignments = Vec::new();
        while self.peek().kind != Kind::StatementEnd {
            if !assignments.is_empty() {
                self.expect(",")?;
            }
            let target = self.targets(Self::target)?;
            self.expect("=")?;
            assignments.push((target, self.expression()?));
        }
        let body = self.closed_body("endwith")?;
        Ok(StatementKind::With(assignments, body))
    }

    /// Parses `autoescape`. Ansible does not escape a template's output, so the tag only opens a scope.
    fn autoescape_tag(&mut self) -> Parsed<StatementKind> {
        self.expression()?;
        let body = self.closed_body("endautoescape")?;
        Ok(StatementKind::With(Vec::new(), body))
    }

    fn block_tag(&mut self) -> Parsed<StatementKind> {
        let line = self.peek().line;
        let name = self.expect_kind(Kind::Name, "the block's name")?;
        if !self.block_names.insert(name) {
            return mistake(line, format!("there are two blocks named `{name}`"));
        }
        let (is_scoped, is_required) = (self.eat("scoped"), self.eat("required"));
        let body = self.detached_body("endblock")?;
        self.eat(name);
        let is_blank = |statement: &Statement| match &statement.kind {
            StatementKind::Text(text) => text.to_string().chars().all(is_space),
            _ => false,
        };
        if is_required && !body.iter().all(is_blank) {
            return mistake(line, "a required block can hold only comments");
        }
        let block = Arc::new(Block {
            name: name.into(),
            is_scoped,
            is_required,
            body,
        });
        self.template.blocks.push(block.clone());
        Ok(StatementKind::Block(block))
    }

    fn macro_tag(&mut self) -> Parsed<StatementKind> {
        let name = self.new_name()?;
        self.expect("(")?;
        let definition = Macro {
            name: name.clone(),
            parameters: self.parameters()?,
            body: self.detached_body("endmacro")?,
        };
        let definition = Expr::Macro(definition.into());
        Ok(StatementKind::Set(Expr::Variable(name), definition))
    }

    /// Parses a macro's parameters, after `(`.
    fn parameters(&mut self) -> Parsed<Vec<(Name, Option<Expr>)>> {
        let mut has_defaults = false;
        self.separated(")", |parser| {
            let name = parser.new_name()?;
            if has_defaults && !parser.peek().is("=") {
                return parser.fail("parameters without a default come first");
            }
            has_defaults = parser.eat("=");
            let default = has_defaults.then(|| parser.expression()).transpose()?;
            if parser.peek().is(",") && parser.look(1).is(")") {
                return parser.fail("the last parameter takes no comma after it");
            }
            Ok((name, default))
        })
    }

    /// Parses `call`. Its body becomes a macro, which the call gets as its argument `caller`.
    fn call_tag(&mut self) -> Parsed<StatementKind> {
        let parameters = self.eat("(").then(|| self.parameters()).transpose()?;
        let mut call = self.expression()?;
        let (Expr::Call(_, arguments) | Expr::Method(_, _, arguments)) = &mut call else {
            return self.fail("`call` needs a call, such as `call name()`");
        };
        let caller = Macro {
            name: "caller".into(),
            parameters: parameters.unwrap_or_default(),
            body: self.detached_body("endcall")?,
        };
        arguments.push(Argument::Named("caller".into(), Expr::Macro(caller.into())));
        Ok(StatementKind::Emit(call))
    }

    /// Consumes `with context` or `without context`, and returns whether it was the first.
    fn context(&mut self) -> Option<bool> {
        if self.eat_both("with", "context") {
            return Some(true);
        }
        self.eat_both("without", "context").then_some(false)
    }

    fn include_tag(&mut self) -> Parsed<StatementKind> {
        Ok(StatementKind::Include {
            name: self.expression()?,
            ignore_missing: self.eat_both("ignore", "missing"),
            has_context: self.context().unwrap_or(true),
        })
    }

    fn import_tag(&mut self) -> Parsed<StatementKind> {
        let file = self.expression()?;
        self.expect("as")?;
        let target = Expr::Variable(self.new_name()?);
        let import = Expr::Import(file.into(), self.context().unwrap_or(false));
        Ok(StatementKind::Set(target, import))
    }

    /// Parses `from FILE import a, b as c`.
    fn import_names_tag(&mut self, add: &mut dyn FnMut(StatementKind)) -> Parsed<()> {
        let file = self.expression()?;
        self.expect("import")?;
        let (mut names, mut context) = (Vec::new(), self.context());
        while context.is_none() {
            let name = self.new_name()?;
            if name.starts_with('_') {
                return self.fail("a name that starts with `_` cannot be imported");
            }
            let alias = self.eat("as").then(|| self.new_name()).transpose()?;
            names.push((alias.unwrap_or_else(|| name.clone()), name));
            let has_comma = self.eat(",");
            context = self.context();
            if !has_comma {
                break;
            }
        }
        let imported = || Expr::Variable(IMPORTED.into());
        let import = Expr::Import(file.into(), context.unwrap_or(false));
        add(StatementKind::Set(imported(), import));
        for (alias, name) in names {
            let value = Expr::Item([imported(), Expr::Constant(name.into())].into());
            add(StatementKind::Set(Expr::Variable(alias), value));
        }
        Ok(())
    }

    fn print_tag(&mut self, add: &mut dyn FnMut(StatementKind)) -> Parsed<()> {
        let mut has_more = self.peek().kind != Kind::StatementEnd;
        while has_more {
            add(StatementKind::Emit(self.expression()?));
            has_more = self.eat(",");
        }
        Ok(())
    }
}

/// Turns a tuple of targets into a list, which is what the evaluator unpacks a value into.
fn unpacked(targets: Expr) -> Expr {
    match targets {
        Expr::Tuple(targets) => Expr::List(targets),
        one => one,
    }
}

//! What a template uses, and which of that it uses whatever its variables are.

use std::collections::HashSet;

use crate::syntax::lower::Dialect;
use crate::syntax::tree::{Action, Argument, Expr, Lacking, Name, Program, Statement};
use crate::{FileSyntax, Result, Templar};
use wexec_vars::Value;

/// What templates name. Each part comes with whether every rendering gets to it.
#[derive(Default)]
pub struct Needs {
    pub lacking: Vec<(Lacking, bool)>,
    pub variables: Vec<(Name, bool)>,
    /// The files that `include` names.
    pub files: Vec<(String, bool)>,
}

impl Templar {
    /// Of all the templates in a value.
    pub fn needs(&self, value: &Value) -> Result<Needs> {
        let (mut needs, mut pending) = (Needs::default(), vec![value]);
        while let Some(value) = pending.pop() {
            match value {
                Value::Text(text) if text.is_template() => {
                    needs.add(&*self.program(text, &Dialect::Inline)?);
                }
                Value::List(items) => pending.extend(items.iter()),
                Value::Map(map) => pending.extend(map.values()),
                _ => {}
            }
        }
        Ok(needs)
    }

    /// As [`Templar::needs`], for a condition.
    pub fn needs_of_condition(&self, condition: &Value) -> Result<Needs> {
        let mut needs = Needs::default();
        match condition.as_str().map(str::trim) {
            Some(text) if !text.starts_with("{{") => {
                needs.add(&*self.program(text, &Dialect::Expression)?);
                Ok(needs)
            }
            _ => self.needs(condition),
        }
    }

    /// As [`Templar::needs`], for the text of a template file.
    pub fn needs_of_file(&self, source: &str, syntax: &FileSyntax) -> Result<Needs> {
        let (syntax, source) = syntax.with_header(source)?;
        let mut needs = Needs::default();
        needs.add(&*self.program(source, &Dialect::File(Box::new(syntax)))?);
        Ok(needs)
    }
}

impl Needs {
    fn add(&mut self, program: &Program) {
        let first = self.variables.len();
        (self.lacking).extend(program.lacking.iter().map(|it| (it.clone(), false)));
        let mut search = Search {
            program,
            needs: self,
            assigned: HashSet::new(),
            is_derived: false,
        };
        search.body(&program.body, true);
        let assigned = search.assigned;
        for (name, is_sure) in &mut self.variables[first..] {
            *is_sure &= !assigned.contains(name);
        }
    }
}

struct Search<'a> {
    program: &'a Program,
    needs: &'a mut Needs,
    /// Names that the template sets itself.
    assigned: HashSet<Name>,
    /// After `extends`, the parent decides which blocks are shown.
    is_derived: bool,
}

impl Search<'_> {
    fn body(&mut self, body: &[Statement], is_sure: bool) {
        for statement in body {
            match &statement.action {
                Action::Emit(expr) | Action::Do(expr) => self.expr(expr, is_sure),
                Action::If(test, then, otherwise) => {
                    self.expr(test, is_sure);
                    self.body(then, false);
                    self.body(otherwise, false);
                }
                Action::For(repeat) => {
                    self.expr(&repeat.items, is_sure);
                    repeat.filter.iter().for_each(|it| self.expr(it, false));
                    self.body(&repeat.body, false);
                    self.body(&repeat.otherwise, false);
                }
                Action::Set(target, value) => self.assign(target, value, is_sure),
                Action::With(pairs, body) => {
                    (pairs.iter()).for_each(|(target, value)| self.assign(target, value, is_sure));
                    self.body(body, is_sure);
                }
                Action::Block(name) => {
                    let program = self.program;
                    if let Some((_, body)) = program.blocks.iter().find(|(known, _)| known == name)
                    {
                        // Taken out of the search first, in case it holds a block of its own name.
                        if self.assigned.insert(format!("block {name}").into()) {
                            self.body(body, is_sure && !self.is_derived);
                        }
                    }
                }
                Action::Extends(name) => {
                    self.is_derived = true;
                    self.file(name, false);
                }
                Action::Include {
                    name, has_context, ..
                } => self.file(name, is_sure && *has_context),
                _ => {}
            }
        }
    }

    fn file(&mut self, name: &Expr, is_sure: bool) {
        if let Expr::Constant(Value::Text(name)) = name {
            self.needs.files.push((name.to_string(), is_sure));
        }
    }

    fn assign(&mut self, target: &Expr, value: &Expr, is_sure: bool) {
        let targets = match target {
            Expr::List(targets) => targets,
            one => std::slice::from_ref(one),
        };
        for target in targets {
            if let Expr::Variable(name) = target {
                self.assigned.insert(name.clone());
            }
        }
        self.passed_on(value, is_sure);
    }

    /// A variable that is only passed on need never be rendered.
    fn passed_on(&mut self, expr: &Expr, is_sure: bool) {
        self.expr(expr, is_sure && !matches!(expr, Expr::Variable(_)));
    }

    fn expr(&mut self, expr: &Expr, is_sure: bool) {
        match expr {
            Expr::Variable(name) => self.needs.variables.push((name.clone(), is_sure)),
            Expr::List(items) | Expr::Tuple(items) => {
                items.iter().for_each(|it| self.passed_on(it, is_sure))
            }
            Expr::Map(entries) => (entries.iter()).for_each(|(_, it)| self.passed_on(it, is_sure)),
            Expr::Item(parts) | Expr::ItemOrMethod(parts) => self.first_of(&**parts, is_sure),
            Expr::And(parts) | Expr::Or(parts) => self.first_of(&**parts, is_sure),
            Expr::If(parts) => self.first_of(&**parts, is_sure),
            Expr::Slice(parts) => self.first_of(&**parts, is_sure),
            Expr::Not(inner) | Expr::Negative(inner) => self.expr(inner, is_sure),
            Expr::Operation(first, links) => {
                self.expr(first, is_sure);
                for (index, (_, operand)) in links.iter().enumerate() {
                    self.expr(operand, is_sure && index == 0);
                }
            }
            Expr::Filter(name, input, arguments) => {
                self.uses("filter", name, is_sure);
                if name.ends_with("password_hash") {
                    self.uses_named("password hash", arguments, is_sure);
                }
                self.expr(input, is_sure);
                self.arguments(arguments, is_sure && !matches!(&**name, "default" | "d"));
            }
            Expr::Test(name, input, arguments) => {
                self.uses("test", name, is_sure);
                self.expr(input, is_sure);
                self.arguments(arguments, is_sure);
            }
            Expr::Call(callee, arguments) => {
                match &**callee {
                    Expr::Variable(name) if matches!(&**name, "lookup" | "query" | "q") => {
                        self.uses_named("lookup", arguments, is_sure);
                    }
                    callee => self.expr(callee, false),
                }
                self.arguments(arguments, is_sure);
            }
            Expr::Method(receiver, _, arguments) => {
                self.expr(receiver, is_sure);
                self.arguments(arguments, is_sure);
            }
            Expr::Capture(body) => self.body(body, is_sure),
            Expr::Macro(definition) => self.body(&definition.body, false),
            Expr::Import(name, _) => self.file(name, false),
            _ => {}
        }
    }

    /// Whether the others are evaluated depends on the first.
    fn first_of(&mut self, parts: &[Expr], is_sure: bool) {
        for (index, part) in parts.iter().enumerate() {
            self.expr(part, is_sure && index == 0);
        }
    }

    fn arguments(&mut self, arguments: &[Argument], is_sure: bool) {
        for argument in arguments {
            let (Argument::Positional(expr)
            | Argument::Named(_, expr)
            | Argument::Spread(expr)
            | Argument::SpreadNamed(expr)) = argument;
            self.passed_on(expr, is_sure);
        }
    }

    fn uses(&mut self, kind: &str, name: &str, is_sure: bool) {
        let mut lacking = self.program.lacking.iter().filter(|_| is_sure);
        let found = lacking.find(|it| it.kind == kind && it.name == name);
        (self.needs.lacking).extend(found.map(|it| (it.clone(), true)));
    }

    fn uses_named(&mut self, kind: &str, arguments: &[Argument], is_sure: bool) {
        if let Some(Argument::Positional(Expr::Constant(Value::Text(name)))) = arguments.first() {
            self.uses(kind, name, is_sure);
        }
    }
}

//! What templates use, as far as that can be told without rendering them.

use std::collections::HashSet;
use std::sync::Arc;

use wexec_vars::Value;

use crate::syntax::Dialect;
use crate::syntax::tree::{Argument, Expr, Name, Statement, StatementKind, Template};
use crate::{Args, Error, FileSyntax, Result, Templar, Unsupported, library};

/// What templates name. Each part comes with whether every rendering gets to it.
#[derive(Default)]
pub struct Needs {
    /// The plugins that wexec does not have.
    pub unsupported: Vec<(Unsupported, bool)>,
    /// The variables that are read.
    pub variables: Vec<(Name, bool)>,
    /// The files that `include`, `import` and `extends` name.
    pub files: Vec<(String, bool)>,
}

impl Templar {
    /// Parses the templates in a value, and returns the plugins that they name and wexec lacks.
    pub fn check(&self, value: &Value) -> Result<Vec<Unsupported>> {
        Ok(self.unsupported_in(&self.templates_in(value)?))
    }

    /// Works as [`Templar::check`], for a condition.
    pub fn check_condition(&self, condition: &Value) -> Result<Vec<Unsupported>> {
        Ok(self.unsupported_in(&self.templates_in_condition(condition)?))
    }

    /// Works as [`Templar::check`], for the text of a template file.
    pub fn check_file(&self, source: &str, syntax: &FileSyntax) -> Result<Vec<Unsupported>> {
        let template = self.parsed(source, &Dialect::File(syntax.clone().into()))?;
        Ok(self.unsupported_in(&[template]))
    }

    /// Returns what the templates in a value use.
    pub fn needs(&self, value: &Value) -> Result<Needs> {
        Ok(self.needs_of(&self.templates_in(value)?))
    }

    /// Works as [`Templar::needs`], for a condition.
    pub fn needs_of_condition(&self, condition: &Value) -> Result<Needs> {
        Ok(self.needs_of(&self.templates_in_condition(condition)?))
    }

    /// Works as [`Templar::needs`], for the text of a template file.
    pub fn needs_of_file(&self, source: &str, syntax: &FileSyntax) -> Result<Needs> {
        let template = self.parsed(source, &Dialect::File(syntax.clone().into()))?;
        Ok(self.needs_of(&[template]))
    }

    fn templates_in(&self, value: &Value) -> Result<Vec<Arc<Template>>> {
        let (mut templates, mut pending) = (Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            match value {
                Value::Text(text) if text.is_template() => {
                    templates.push(self.parsed(text, &Dialect::Inline)?)
                }
                Value::List(items) => pending.extend(items.iter().rev()),
                Value::Map(map) => pending.extend(map.values().rev()),
                _ => {}
            }
        }
        Ok(templates)
    }

    fn templates_in_condition(&self, condition: &Value) -> Result<Vec<Arc<Template>>> {
        match condition.as_str().map(str::trim) {
            Some(text) if !text.starts_with("{{") => {
                Ok(vec![self.parsed(text, &Dialect::Expression)?])
            }
            _ => self.templates_in(condition),
        }
    }

    fn unsupported_in(&self, templates: &[Arc<Template>]) -> Vec<Unsupported> {
        let named = templates.iter().flat_map(|template| &template.plugins);
        let unsupported = named.filter(|(kind, name)| !self.registry.supports(kind, name));
        let unsupported = unsupported.map(|(kind, name)| Unsupported {
            kind,
            name: name.to_string(),
        });
        let calls = templates
            .iter()
            .flat_map(|template| &template.literal_arguments);
        let arguments = calls.filter_map(|(name, args)| self.refused_argument(name, args.clone()));
        unsupported.chain(arguments).collect()
    }

    fn refused_argument(&self, filter: &str, literals: Args) -> Option<Unsupported> {
        let why = self.registry.filter(filter)?.check?(literals)
            .err()
            .filter(Error::is_unsupported)?;
        Some(Unsupported {
            kind: Unsupported::ARGUMENT,
            name: format!("in the filter '{filter}', {why}"),
        })
    }

    fn needs_of(&self, templates: &[Arc<Template>]) -> Needs {
        let mut needs = Needs::default();
        for template in templates.iter().rev() {
            let first = needs.variables.len();
            let unsupported = self.unsupported_in(std::slice::from_ref(template));
            (needs.unsupported).extend(unsupported.iter().map(|it| (it.clone(), false)));
            let mut search = Search {
                templar: self,
                unsupported: &unsupported,
                needs: &mut needs,
                assigned: HashSet::new(),
                is_derived: false,
            };
            search.body(&template.body, true);
            let assigned = search.assigned;
            for (name, is_sure) in &mut needs.variables[first..] {
                *is_sure &= !assigned.contains(name);
            }
        }
        needs
    }
}

/// A walk over one template. `is_sure` says whether every rendering gets to the part at hand.
struct Search<'a> {
    templar: &'a Templar,
    unsupported: &'a [Unsupported],
    needs: &'a mut Needs,
    /// Names that the template sets itself.
    assigned: HashSet<Name>,
    /// After `extends`, the parent decides which blocks are shown.
    is_derived: bool,
}

impl Search<'_> {
    fn body(&mut self, body: &[Statement], is_sure: bool) {
        for statement in body {
            match &statement.kind {
                StatementKind::Emit(expr) | StatementKind::Do(expr) => self.expr(expr, is_sure),
                StatementKind::If(test, then, otherwise) => {
                    self.expr(test, is_sure);
                    self.body(then, false);
                    self.body(otherwise, false);
                }
                StatementKind::For(repeat) => {
                    self.expr(&repeat.items, is_sure);
                    repeat.filter.iter().for_each(|it| self.expr(it, false));
                    self.body(&repeat.body, false);
                    self.body(&repeat.otherwise, false);
                }
                StatementKind::Set(target, value) => self.assign(target, value, is_sure),
                StatementKind::With(pairs, body) => {
                    (pairs.iter()).for_each(|(target, value)| self.assign(target, value, is_sure));
                    self.body(body, is_sure);
                }
                StatementKind::Block(block) => self.body(&block.body, is_sure && !self.is_derived),
                StatementKind::Extends(name) => {
                    self.is_derived = true;
                    self.file(name, false);
                }
                StatementKind::Include {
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

    /// Visits an expression whose value is only passed on. A bare variable is then never rendered.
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
            Expr::Not(inner) | Expr::Signed(_, inner) => self.expr(inner, is_sure),
            Expr::Operation(first, links) => {
                self.expr(first, is_sure);
                for (index, (_, operand)) in links.iter().enumerate() {
                    self.expr(operand, is_sure && index == 0);
                }
            }
            Expr::Filter(name, input, arguments) => {
                self.uses("filter", name, is_sure);
                if is_sure && !self.unsupported.is_empty() {
                    let refused = self
                        .templar
                        .refused_argument(name, Argument::literals(arguments));
                    self.needs.unsupported.extend(refused.map(|it| (it, true)));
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
                    Expr::Variable(name) if library::calls_lookup(name) => {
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

    /// Visits parts of which only the first is sure to be evaluated.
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
        let is_it = |it: &&Unsupported| it.kind == kind && it.name == name;
        if is_sure && let Some(found) = self.unsupported.iter().find(is_it) {
            self.needs.unsupported.push((found.clone(), true));
        }
    }

    fn uses_named(&mut self, kind: &str, arguments: &[Argument], is_sure: bool) {
        if let Some(name) = arguments.first().and_then(Argument::as_literal) {
            self.uses(kind, name, is_sure);
        }
    }
}

//! Running statements, and collecting their output.

use std::sync::Arc;

use crate::eval::call::{LoopState, LoopVariable};
use crate::eval::context::{Context, Operand};
use crate::eval::expression::key_of;
use crate::syntax::tree::{Expr, Loop, Name, Statement, StatementKind};
use crate::{Error, Result, fail, ops};
use wexec_vars::Value;

/// What a template has given so far. A single value keeps its type.
#[derive(Default)]
pub enum Output {
    #[default]
    Nothing,
    /// Nothing yet, for a reader that can take [`Output::Unresolved`].
    Awaited,
    /// One list or map, given by the last statement so far. Its parts are not rendered yet.
    Unresolved(Value),
    One(Value),
    Text(String),
}

impl Output {
    fn push(&mut self, value: Value) -> Result<()> {
        let piece = ops::printed;
        match (&mut *self, value.defined()?) {
            (_, Value::Null) => {}
            (Output::Nothing | Output::Awaited, value) => *self = Output::One(value),
            (Output::One(first) | Output::Unresolved(first), value) => {
                *self = Output::Text(piece(first)? + &piece(&value)?)
            }
            (Output::Text(text), Value::Text(more)) => text.push_str(&more),
            (Output::Text(text), value) => text.push_str(&piece(&value)?),
        }
        match self {
            Output::Text(text) => ops::bounded(text.len(), ops::MAX_BYTES),
            _ => Ok(()),
        }
    }

    pub fn into_value(self) -> Value {
        match self {
            Output::Nothing | Output::Awaited => Value::Null,
            Output::One(value) | Output::Unresolved(value) => value,
            Output::Text(text) => text.into(),
        }
    }

    pub fn into_captured(self) -> Value {
        match self {
            Output::Nothing => "".into(),
            other => other.into_value(),
        }
    }

    pub fn into_text(mut self) -> Result<String> {
        self.push("".into())?;
        match self {
            Output::Text(text) => Ok(text),
            _ => Ok(String::new()),
        }
    }
}

/// How a body has ended.
#[derive(Default, PartialEq)]
pub enum Flow {
    #[default]
    Next,
    Continue,
    Break,
}

impl Context<'_> {
    pub(crate) fn run(&mut self, body: &[Statement], output: &mut Output) -> Result<Flow> {
        for statement in body {
            let flow = self
                .perform(&statement.kind, output)
                .map_err(|error| match &self.file {
                    Some(file) if !std::mem::replace(&mut self.is_error_placed, true) => {
                        error.at_line(&file.path, statement.line, &file.source)
                    }
                    _ => error,
                })?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn perform(&mut self, statement: &StatementKind, output: &mut Output) -> Result<Flow> {
        if let Output::Unresolved(container) = output {
            *output = Output::One(self.render_leniently(container)?);
        }
        match statement {
            StatementKind::Text(text) => output.push(text.clone())?,
            StatementKind::Emit(expr) => {
                let operand = self.eval(expr)?;
                if self.captured_flow != Flow::Next {
                    return Ok(std::mem::take(&mut self.captured_flow));
                }
                let operand = self.force(operand);
                let is_lazy = operand.is_unresolved && operand.value.address().is_some();
                if is_lazy && matches!(output, Output::Awaited) {
                    *output = Output::Unresolved(operand.value);
                } else {
                    output.push(self.resolve_deep(operand)?)?;
                }
            }
            StatementKind::Do(expr) => drop(self.eval(expr)?),
            StatementKind::If(test, then, otherwise) => {
                let body = if self.is_true(test)? { then } else { otherwise };
                return self.run(body, output);
            }
            StatementKind::For(definition) => {
                let items = self.top_of(&definition.items)?;
                return self.run_loop(definition, items, 0, output);
            }
            StatementKind::Set(target, value) => {
                let operand = self.eval(value)?;
                if self.captured_flow != Flow::Next {
                    return Ok(std::mem::take(&mut self.captured_flow));
                }
                // A name for what exists already nests nothing more deeply.
                if !matches!(
                    (target, value),
                    (Expr::Variable(_), Expr::Variable(_) | Expr::Item(_))
                ) {
                    self.memory.heights.check(&operand.value)?;
                }
                self.assign(target, operand)?;
            }
            StatementKind::With(assignments, body) => {
                let values: Vec<_> = assignments
                    .iter()
                    .map(|(_, value)| self.eval(value))
                    .collect::<Result<_>>()?;
                return self.scoped(self.frame, |cx| {
                    assignments
                        .iter()
                        .zip(values)
                        .try_for_each(|((target, _), value)| cx.assign(target, value))?;
                    cx.run(body, output)
                });
            }
            StatementKind::Block(block) => self.place_block(block, output)?,
            StatementKind::Extends(name) => self.extend(name)?,
            StatementKind::Include {
                name,
                ignore_missing,
                has_context,
            } => self.include(name, *ignore_missing, *has_context, output)?,
            StatementKind::Continue => return Ok(Flow::Continue),
            StatementKind::Break => return Ok(Flow::Break),
        }
        Ok(Flow::Next)
    }

    pub(crate) fn run_loop(
        &mut self,
        definition: &Arc<Loop>,
        source: Operand,
        depth: usize,
        output: &mut Output,
    ) -> Result<Flow> {
        let mut items = ops::iterate(&source.value)?;
        if let Some(filter) = &definition.filter {
            let mut kept = Vec::new();
            for item in items.iter() {
                let is_kept = self.scoped(self.frame, |cx| {
                    cx.assign(&definition.target, source.part(item.clone()))?;
                    cx.is_true(filter)
                })?;
                if is_kept {
                    kept.push(item.clone());
                }
            }
            items = Arc::new(kept);
        }
        if items.is_empty() {
            if definition.otherwise.is_empty() {
                return Ok(Flow::Next);
            }
            return self.scoped(self.frame, |cx| cx.run(&definition.otherwise, output));
        }
        let name = Name::from("loop");
        let state = Arc::new(LoopState {
            definition: definition.clone(),
            items,
            frame: self.frame,
            depth,
            last_changed: None.into(),
        });
        for (index, item) in state.items.iter().enumerate() {
            let flow = self.scoped(self.frame, |cx| {
                cx.assign(&definition.target, source.part(item.clone()))?;
                cx.define(
                    &name,
                    source.part(Value::object(LoopVariable(state.clone(), index))),
                );
                cx.run(&definition.body, output)
            })?;
            if flow == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn assign(&mut self, target: &Expr, operand: Operand) -> Result<()> {
        match target {
            Expr::Variable(name) => self.define(name, operand),
            Expr::List(targets) => {
                let whole = self.current(operand);
                let items = ops::iterate(&whole.value)?;
                if items.len() != targets.len() {
                    return fail(format!(
                        "cannot unpack {} values into {} names",
                        items.len(),
                        targets.len()
                    ));
                }
                targets
                    .iter()
                    .zip(items.iter())
                    .try_for_each(|(target, item)| self.assign(target, whole.part(item.clone())))?;
            }
            Expr::Item(parts) => {
                let (namespace, key) = (self.eval(&parts[0])?, key_of(self.value_of(&parts[1])?)?);
                let stored = self.change(&namespace, |namespace| match namespace {
                    Value::Map(map) => Some(Arc::make_mut(map).insert(key, operand.value)),
                    _ => None,
                });
                stored
                    .flatten()
                    .ok_or_else(|| Error::new("only an attribute of a namespace() can be set"))?;
            }
            _ => return fail("this cannot be assigned to"),
        }
        Ok(())
    }
}

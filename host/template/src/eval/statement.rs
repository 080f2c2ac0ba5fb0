//! Running statements, and the files that they bring in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::eval::call::{Rounds, Turn};
use crate::eval::context::{Context, File, Operand};
use crate::eval::expression::key_of;
use crate::syntax::lower::Dialect;
use crate::syntax::tree::{Action, Body, Expr, Loop, Name, Program, Statement};
use crate::{Error, FileSyntax, Result, ops};
use wexec_vars::{Key, Map, Value};

/// What a template has given so far. A single value keeps its type.
#[derive(Default)]
pub enum Output {
    #[default]
    Nothing,
    /// Nothing yet, for a reader that can take [`Output::Unsettled`].
    Awaited,
    /// One list or map, given by the last statement so far. Its parts are not rendered yet.
    Unsettled(Value),
    One(Value),
    Text(String),
}

impl Output {
    fn push(&mut self, value: Value) -> Result<()> {
        let piece = ops::printed;
        match (&mut *self, value.defined()?) {
            (_, Value::Null) => {}
            (Output::Nothing | Output::Awaited, value) => *self = Output::One(value),
            (Output::One(first) | Output::Unsettled(first), value) => {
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
            Output::One(value) | Output::Unsettled(value) => value,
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

/// The state of `extends` and `block`.
#[derive(Default)]
pub struct Inheritance {
    /// Each block's versions, the most derived first.
    blocks: HashMap<Name, Vec<(Body, Option<File>)>>,
    /// The block that is being rendered, and which of its versions.
    within: Option<(Name, usize)>,
    parent: Option<(PathBuf, String)>,
}

#[derive(PartialEq)]
pub enum Flow {
    Next,
    Continue,
    Break,
}

impl Context<'_> {
    pub(crate) fn run_program(&mut self, program: &Program, output: &mut Output) -> Result<()> {
        if program.writes_yaml {
            self.placements.get_or_insert_default();
        }
        for (name, body) in &program.blocks {
            self.inheritance
                .blocks
                .entry(name.clone())
                .or_default()
                .push((body.clone(), self.file.clone()));
        }
        // After `extends`, only the parent is shown.
        let mut hidden = Output::default();
        for statement in program.body.iter() {
            let shown = if self.inheritance.parent.is_some() {
                &mut hidden
            } else {
                &mut *output
            };
            self.run(std::slice::from_ref(statement), shown)?;
        }
        match self.inheritance.parent.take() {
            Some((path, source)) => {
                let mut blocks = Some(std::mem::take(&mut self.inheritance));
                self.in_file(&path, &source, &self.syntax(), self.frame, |cx, parent| {
                    cx.inheritance = blocks.take().unwrap_or_default();
                    cx.run_program(parent, output)
                })
            }
            None => Ok(()),
        }
    }

    pub(crate) fn run(&mut self, body: &[Statement], output: &mut Output) -> Result<Flow> {
        for statement in body {
            let flow =
                self.perform(&statement.action, output)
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

    fn perform(&mut self, action: &Action, output: &mut Output) -> Result<Flow> {
        if let Output::Unsettled(container) = output {
            *output = Output::One(self.render_leniently(container)?);
        }
        match action {
            Action::Text(text) => output.push(text.clone())?,
            Action::Emit(expr) => {
                let operand = self.eval(expr)?;
                let operand = self.force(operand);
                let is_lazy = operand.is_unsettled && operand.value.address().is_some();
                if is_lazy && matches!(output, Output::Awaited) {
                    *output = Output::Unsettled(operand.value);
                } else {
                    output.push(self.settle(operand)?)?;
                }
            }
            Action::Do(expr) => drop(self.eval(expr)?),
            Action::If(test, then, otherwise) => {
                let body = if self.is_true(test)? { then } else { otherwise };
                return self.run(body, output);
            }
            Action::For(definition) => {
                let items = self.top_of(&definition.items)?;
                self.run_loop(definition, items, 0, output)?;
            }
            Action::Set(target, value) => {
                let operand = self.eval(value)?;
                // A name for what exists already nests nothing more deeply.
                if !matches!(
                    (target, value),
                    (Expr::Variable(_), Expr::Variable(_) | Expr::Item(_))
                ) {
                    self.memory.heights.check(&operand.value)?;
                }
                self.assign(target, operand)?;
            }
            Action::With(assignments, body) => {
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
            Action::Block(_) if self.inheritance.parent.is_some() => {}
            Action::Block(name) => self.run_block(name, 0, output)?,
            Action::Extends(name) => self.inheritance.parent = self.find_template(name, false)?,
            Action::Include {
                name,
                ignore_missing,
                has_context,
            } => {
                if let Some((path, source)) = self.find_template(name, *ignore_missing)? {
                    self.with_context(*has_context, |cx| {
                        cx.in_file(&path, &source, &cx.syntax(), cx.frame, |cx, program| {
                            cx.run_program(program, output)
                        })
                    })?;
                }
            }
            Action::Continue => return Ok(Flow::Continue),
            Action::Break => return Ok(Flow::Break),
        }
        Ok(Flow::Next)
    }

    pub(crate) fn run_loop(
        &mut self,
        definition: &Arc<Loop>,
        source: Operand,
        depth: usize,
        output: &mut Output,
    ) -> Result<()> {
        let mut items = ops::iterate(&source.value)?;
        if let Some(filter) = &definition.filter {
            let mut kept = Vec::new();
            for item in items.iter() {
                let is_kept = self.scoped(self.frame, |cx| {
                    cx.assign(&definition.target, source.part(item.clone()))?;
                    cx.is_true(filter)
                })?;
                kept.extend(is_kept.then(|| item.clone()));
            }
            items = Arc::new(kept);
        }
        if items.is_empty() {
            return self.run(&definition.otherwise, output).map(drop);
        }
        let name = Name::from("loop");
        let rounds = Arc::new(Rounds {
            definition: definition.clone(),
            items,
            frame: self.frame,
            depth,
            last_changed: None.into(),
        });
        for (index, item) in rounds.items.iter().enumerate() {
            let flow = self.scoped(self.frame, |cx| {
                cx.assign(&definition.target, source.part(item.clone()))?;
                cx.define(
                    &name,
                    source.part(Value::object(Turn(rounds.clone(), index))),
                );
                cx.run(&definition.body, output)
            })?;
            if flow == Flow::Break {
                break;
            }
        }
        Ok(())
    }

    fn assign(&mut self, target: &Expr, operand: Operand) -> Result<()> {
        match target {
            Expr::Variable(name) => self.define(name, operand),
            Expr::List(targets) => {
                let whole = self.current(operand);
                let items = ops::iterate(&whole.value)?;
                if items.len() != targets.len() {
                    return Err(Error::new(format!(
                        "cannot unpack {} values into {} names",
                        items.len(),
                        targets.len()
                    )));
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
            _ => return Err(Error::new("this cannot be assigned to")),
        }
        Ok(())
    }

    fn run_block(&mut self, name: &Name, version: usize, output: &mut Output) -> Result<()> {
        let versions = self.inheritance.blocks.get(name);
        let missing = || Error::new(format!("the block '{name}' has no parent"));
        let (body, file) = versions
            .and_then(|versions| versions.get(version))
            .cloned()
            .ok_or_else(missing)?;
        let outer = (
            self.inheritance.within.replace((name.clone(), version)),
            std::mem::replace(&mut self.file, file),
        );
        let ran = self.nested(self.frame, |cx| cx.run(&body, output));
        (self.inheritance.within, self.file) = outer;
        ran.map(drop)
    }

    pub(crate) fn render_super(&mut self) -> Result<Operand> {
        let (name, version) = self
            .inheritance
            .within
            .clone()
            .ok_or_else(|| Error::new("super() is for use in a block"))?;
        let mut output = Output::default();
        self.run_block(&name, version + 1, &mut output)?;
        Ok(output.into_captured().into())
    }

    pub(crate) fn import(&mut self, name: &Expr, has_context: bool) -> Result<Operand> {
        let (path, source) = self.find_template(name, false)?.unwrap_or_default();
        let export = |cx: &mut Self, program: &Program| {
            cx.run_program(program, &mut Output::default())?;
            let names = cx.frame.iter().flat_map(|index| &cx.frames[*index].names);
            let exported: Map = names
                .map(|(name, operand)| (Key::Text(name.clone()), operand.value.clone()))
                .collect();
            Ok(Operand::unsettled(exported.into()))
        };
        self.with_context(has_context, |cx| {
            cx.in_file(&path, &source, &cx.syntax(), cx.frame, export)
        })
    }

    /// Runs `work` on a parsed file, in a frame and with blocks of its own.
    pub(crate) fn in_file<T>(
        &mut self,
        path: &Path,
        source: &str,
        syntax: &FileSyntax,
        parent: Option<usize>,
        work: impl FnOnce(&mut Self, &Program) -> Result<T>,
    ) -> Result<T> {
        let in_this_file = |error: Error| error.within(path.display());
        let (syntax, body) = syntax.with_header(source).map_err(in_this_file)?;
        let program = self
            .templar
            .program(body, &Dialect::File(Box::new(syntax.clone())))
            .map_err(in_this_file)?;
        let file = File {
            path: path.into(),
            source: body.into(),
            syntax: syntax.into(),
        };
        let outer = (
            self.file.replace(file),
            std::mem::take(&mut self.inheritance),
        );
        let result = self.nested(parent, |cx| work(cx, &program));
        (self.file, self.inheritance) = outer;
        result
    }

    fn syntax(&self) -> Arc<FileSyntax> {
        self.file
            .as_ref()
            .map(|file| file.syntax.clone())
            .unwrap_or_default()
    }

    /// The path and text of the first of one or several names that exists.
    fn find_template(
        &mut self,
        names: &Expr,
        ignore_missing: bool,
    ) -> Result<Option<(PathBuf, String)>> {
        self.admit(true)?;
        let names = self.value_of(names)?.defined()?;
        let search_path = self
            .search_path()
            .into_iter()
            .flat_map(|folder| [folder.join("templates"), folder]);
        let beside = self
            .file
            .as_ref()
            .and_then(|file| Some(file.path.parent()?.to_owned()));
        let folders: Vec<_> = search_path.chain(beside).collect();
        for name in names.each() {
            let name = ops::text(name)?;
            // As in Jinja: a name that came from data must not reach any file on the controller.
            let mut paths = folders
                .iter()
                .map(|folder| folder.join(name.trim_start_matches('/')));
            if let Some(path) = paths
                .find(|path| path.is_file())
                .filter(|_| !name.split('/').any(|part| part == ".."))
            {
                let source = self.templar.read(&path)?;
                return Ok(Some((path, source)));
            }
        }
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        if ignore_missing {
            Ok(None)
        } else {
            Err(Error::new(format!(
                "there is no template {} in {}",
                names.repr(),
                folders.join(", ")
            )))
        }
    }
}

//! One rendering: its scopes, and what filters and lookups may ask of it.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::eval::aliases::Placements;
use crate::eval::inheritance::Inheritance;
use crate::eval::resolve::Memory;
use crate::eval::statement::{Flow, Output};
use crate::syntax::Dialect;
use crate::syntax::tree::{Name, StatementKind};
use crate::{Error, FileSyntax, Result, Templar, Variable, Variables, fail, ops};
use wexec_vars::{Text, Value, yaml::Span};

/// The most templates, macros and includes within each other.
const MAX_NESTING: usize = 60;
/// The stack that those may use, since long expressions at each level would overflow it first.
const MAX_STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// Where the stack stood when the outermost template began.
    static STACK_START: Cell<usize> = const { Cell::new(0) };
    /// The depth of nesting, and whether it has passed the limit. It is counted for the thread,
    /// since `hostvars` renders in a context of its own. Once it has passed the limit, it stays so
    /// until the outermost template ends, so that no other branch starts the same descent.
    static NESTING: Cell<(usize, bool)> = const { Cell::new((0, false)) };
}

/// Does work during which other templates may be rendered on this thread, as when a
/// [`Provider`](crate::Provider) leaves its stack to wait.
pub fn set_nesting_aside<T>(work: impl FnOnce() -> T) -> T {
    let (start, nesting) = (STACK_START.get(), NESTING.take());
    let result = work();
    STACK_START.set(start);
    NESTING.set(nesting);
    result
}

/// A value as the evaluator holds it.
#[derive(Clone)]
pub(crate) struct Operand {
    pub value: Value,
    /// Whether it may hold templates, or containers that this rendering may change.
    pub is_unresolved: bool,
}

impl Operand {
    pub fn unresolved(value: Value) -> Operand {
        Operand {
            value,
            is_unresolved: true,
        }
    }

    /// Returns a part of this operand, which is as resolved as the whole.
    pub fn part(&self, value: Value) -> Operand {
        Operand {
            value,
            is_unresolved: self.is_unresolved,
        }
    }
}

impl<T: Into<Value>> From<T> for Operand {
    fn from(value: T) -> Operand {
        Operand {
            value: value.into(),
            is_unresolved: false,
        }
    }
}

#[derive(Default)]
pub(crate) struct Frame {
    pub names: Vec<(Name, Operand)>,
    parent: Option<usize>,
    /// Whether the frame is that of a file that was imported or included without context.
    hides_variables: bool,
}

/// The template file that is being rendered.
#[derive(Clone)]
pub(crate) struct File {
    pub path: Arc<Path>,
    pub source: Arc<str>,
    pub syntax: Arc<FileSyntax>,
}

/// One rendering, which remembers the variables that it has rendered. Plugins get it, to read
/// variables and to call other plugins.
pub struct Context<'a> {
    pub(crate) templar: &'a Templar,
    variables: &'a dyn Variables,
    pub(crate) frames: Vec<Frame>,
    pub(crate) frame: Option<usize>,
    /// The number of frames that a macro may still use after their end.
    pub(crate) kept_frames: usize,
    pub(crate) memory: Memory,
    pub(crate) inheritance: Inheritance,
    pub(crate) file: Option<File>,
    /// Whether the error that is on its way out has been given its line.
    pub(crate) is_error_placed: bool,
    /// The `break` or `continue` that ended the body of a `filter` or a `set`, until that tag has
    /// passed it on.
    pub(crate) captured_flow: Flow,
    pub(crate) placements: Option<Placements>,
    /// Where the template was written that is being rendered, if it came from a file.
    span: Option<Arc<Span>>,
}

impl<'a> Context<'a> {
    /// Starts a rendering with these variables.
    pub fn new(templar: &'a Templar, variables: &'a dyn Variables) -> Context<'a> {
        Context {
            templar,
            variables,
            frames: Vec::new(),
            frame: None,
            kept_frames: 0,
            memory: Memory::default(),
            inheritance: Inheritance::default(),
            file: None,
            is_error_placed: false,
            captured_flow: Flow::Next,
            placements: None,
            span: None,
        }
    }

    /// Returns the renderer that this rendering belongs to.
    pub fn templar(&self) -> &'a Templar {
        self.templar
    }

    /// Returns the variables, unrendered.
    pub fn variables(&self) -> &'a dyn Variables {
        self.variables
    }

    /// Returns a variable's rendered value, in which parts that fail are left as
    /// [`Value::Undefined`].
    pub fn variable(&mut self, name: &str) -> Option<Value> {
        let operand = self.outer(name)?;
        Some(self.resolve_deep(operand).unwrap_or_else(Value::from))
    }

    /// Returns a variable with only its top level rendered.
    pub(crate) fn lazy_variable(&mut self, name: &str) -> Option<Value> {
        let operand = self.outer(name)?;
        Some(self.current(operand).value)
    }

    /// Works as [`Context::variable`], but renders only the part that `keys` lead to.
    pub(crate) fn part_of_variable(&mut self, name: &str, keys: &[Value]) -> Option<Value> {
        let whole = self.outer(name)?;
        let part = keys.iter().fold(whole, |whole, key| self.part(whole, key));
        Some(self.resolve_deep(part).unwrap_or_else(Value::from))
    }

    /// Returns the folders in which files are looked for.
    pub fn search_path(&mut self) -> Vec<PathBuf> {
        let folders = self
            .variable("ansible_search_path")
            .or_else(|| Some(self.variable("playbook_dir").into_iter().collect()));
        let folders = folders
            .iter()
            .flat_map(|folders| folders.as_list().unwrap_or_default());
        let folders: Vec<PathBuf> = folders
            .filter_map(Value::as_str)
            .map(PathBuf::from)
            .collect();
        if folders.is_empty() {
            vec![".".into()]
        } else {
            folders
        }
    }

    /// Renders the templates in a value, leaving parts that fail as [`Value::Undefined`].
    pub fn render_leniently(&mut self, value: &Value) -> Result<Value> {
        self.resolve_deep(Operand::unresolved(value.clone()))
    }

    pub(crate) fn finish(&mut self, operand: Operand) -> Result<Value> {
        ops::plain(&self.resolve_deep(operand)?)
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let template = self.templar.parsed(expression, &Dialect::Expression)?;
        match &template.body[0].kind {
            StatementKind::Emit(expr) => self.value_of(expr),
            _ => unreachable!("an expression is parsed as one `Emit`"),
        }
    }

    /// Renders a template. A single value keeps its type, and its parts are not rendered yet.
    pub(crate) fn render_text(&mut self, text: &Text) -> Result<Operand> {
        let template = self.templar.parsed(text, &Dialect::Inline)?;
        let outer = (
            self.file.take(),
            std::mem::take(&mut self.inheritance),
            self.placements.take(),
            std::mem::replace(&mut self.span, text.span().cloned()),
        );
        let mut output = Output::Awaited;
        let rendered = self.nested(None, |cx| cx.run_template(&template, &mut output));
        (self.file, self.inheritance, self.placements, self.span) = outer;
        rendered?;
        if let Output::Unresolved(container) = output {
            return Ok(Operand::unresolved(container));
        }
        Ok(match output.into_value() {
            Value::Text(result) if text.ends_with('\n') => {
                with_final_newlines((*result).to_owned(), text, "\n").into()
            }
            other => other.into(),
        })
    }

    /// Renders a template file, whose text is `source`, to text.
    pub fn render_file(
        &mut self,
        path: &Path,
        source: &str,
        syntax: &FileSyntax,
    ) -> Result<String> {
        match self.render_file_value(path, source, syntax)? {
            Value::Null => Ok(String::new()),
            value => ops::printed(&value),
        }
    }

    /// Renders a template file. A single value keeps its type, and no output at all is null. Only
    /// text gets the file's final newline back.
    pub fn render_file_value(
        &mut self,
        path: &Path,
        source: &str,
        syntax: &FileSyntax,
    ) -> Result<Value> {
        if syntax.leaves_alone(source) {
            return Ok(source.into());
        }
        let mut output = Output::default();
        let syntax = Arc::new(syntax.clone());
        let syntax = self.in_file(path, source, syntax, None, |cx, template| {
            cx.run_template(template, &mut output)?;
            Ok(template.syntax.clone())
        })?;
        match output {
            Output::Nothing if !source.trim().is_empty() => Ok(Value::Null),
            Output::One(value) if !matches!(value, Value::Omit | Value::Text(_)) => Ok(value),
            _ => Ok(with_final_newlines(output.into_text()?, source, &syntax.newline).into()),
        }
    }

    /// Returns a name of the template's own, or else a variable.
    pub(crate) fn name(&mut self, name: &Name) -> Option<Operand> {
        let mut next = self.frame;
        while let Some(frame) = next.and_then(|index| self.frames.get(index)) {
            if let Some((_, operand)) = frame.names.iter().find(|(known, _)| known == name) {
                return Some(operand.clone());
            }
            if frame.hides_variables {
                return (&**name == "omit").then(|| Value::Omit.into());
            }
            next = frame.parent;
        }
        self.outer(name)
    }

    /// Returns what stands for a name that nobody defined.
    pub(crate) fn undefined(&self, name: &Name) -> Operand {
        let error = Error::undefined_variable(name.clone());
        error.in_variable(self.span.as_ref()).into()
    }

    fn outer(&self, name: &str) -> Option<Operand> {
        match self.variables.get(name) {
            Some(Variable::Written(value)) => Some(Operand::unresolved(value)),
            Some(Variable::Data(value)) => Some(value.into()),
            None => (name == "omit").then(|| Value::Omit.into()),
        }
    }

    pub(crate) fn define(&mut self, name: &Name, operand: Operand) {
        if let Some(frame) = self.frame.and_then(|index| self.frames.get_mut(index)) {
            frame.names.retain(|(known, _)| known != name);
            frame.names.push((name.clone(), operand));
        }
    }

    /// Runs `work` in a new frame that sees the names of `parent`.
    pub(crate) fn scoped<T>(
        &mut self,
        parent: Option<usize>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let index = self.frames.len();
        self.frames.push(Frame {
            parent,
            ..Frame::default()
        });
        let outer = self.frame.replace(index);
        let result = work(self);
        self.frame = outer;
        self.frames.truncate(index.max(self.kept_frames));
        result
    }

    /// Runs `work` with a frame for another file to start from, which may see no name at all.
    pub(crate) fn with_context<T>(
        &mut self,
        has_context: bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if has_context {
            return work(self);
        }
        self.scoped(None, |cx| {
            if let Some(frame) = cx.frames.last_mut() {
                frame.hides_variables = true;
            }
            work(cx)
        })
    }

    /// Works as `scoped`, for work that could lead back to itself.
    pub(crate) fn nested<T>(
        &mut self,
        parent: Option<usize>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (depth, has_overflowed) = NESTING.get();
        let stack = std::ptr::from_ref(&depth).addr();
        if depth == 0 {
            STACK_START.set(stack);
        }
        if has_overflowed
            || depth == MAX_NESTING
            || STACK_START.get().abs_diff(stack) > MAX_STACK_BYTES
        {
            NESTING.set((depth, true));
            return fail(format!(
                "templates are nested more than {MAX_NESTING} deep, or less with long expressions; one of them probably uses itself"
            ));
        }
        NESTING.set((depth + 1, false));
        let result = self.scoped(parent, work);
        NESTING.set((depth, depth > 0 && NESTING.get().1));
        result
    }
}

/// Adds newlines until the text ends with as many as its source, as Ansible does.
fn with_final_newlines(mut text: String, source: &str, newline: &str) -> String {
    let count = |text: &str| {
        text[text.trim_end_matches(['\r', '\n']).len()..]
            .replace("\r\n", "\n")
            .len()
    };
    text += &newline.repeat(count(source).saturating_sub(count(&text)));
    text
}

//! One rendering: its scopes, and what filters and lookups may ask of it.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::eval::aliases::Placements;
use crate::eval::resolve::Memory;
use crate::eval::statement::{Inheritance, Output};
use crate::library::markup;
use crate::syntax::lower::Dialect;
use crate::syntax::tree::{Lacking, Name};
use crate::{Args, Error, FileSyntax, Result, Templar, Variable, Variables, library, ops};
use wexec_vars::{Text, Undefined, Value};

/// Templates, macros and includes within each other.
const MAX_NESTING: usize = 60;
/// Long expressions at each of those levels would overflow the stack before the last.
const MAX_STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// Where the stack stood when the outermost template began.
    static STACK_START: Cell<usize> = const { Cell::new(0) };
    /// Counted for the thread, since `hostvars` renders in a context of its own. It stays past the
    /// limit until the outermost template ends, so that no other branch starts the same descent.
    static NESTING: Cell<(usize, bool)> = const { Cell::new((0, false)) };
}

/// A value as the evaluator holds it.
#[derive(Clone)]
pub(crate) struct Operand {
    pub value: Value,
    /// Whether it may hold templates, or containers that this rendering may change.
    pub is_unsettled: bool,
}

impl Operand {
    pub fn unsettled(value: Value) -> Operand {
        Operand {
            value,
            is_unsettled: true,
        }
    }

    /// A part of this operand.
    pub fn part(&self, value: Value) -> Operand {
        Operand {
            value,
            is_unsettled: self.is_unsettled,
        }
    }
}

impl<T: Into<Value>> From<T> for Operand {
    fn from(value: T) -> Operand {
        Operand {
            value: value.into(),
            is_unsettled: false,
        }
    }
}

#[derive(Default)]
pub(crate) struct Frame {
    pub names: Vec<(Name, Operand)>,
    parent: Option<usize>,
    /// It is that of a file that was imported or included without context.
    hides_variables: bool,
}

/// The template file that is being rendered.
#[derive(Clone)]
pub(crate) struct File {
    pub path: Arc<Path>,
    pub source: Arc<str>,
    pub syntax: Arc<FileSyntax>,
}

pub struct Context<'a> {
    pub(crate) templar: &'a Templar,
    variables: &'a dyn Variables,
    pub(crate) frames: Vec<Frame>,
    pub(crate) frame: Option<usize>,
    /// Frames up to here may be used by a macro after their end.
    pub(crate) kept_frames: usize,
    pub(crate) memory: Memory,
    pub(crate) inheritance: Inheritance,
    pub(crate) file: Option<File>,
    /// Whether the error that is on its way out has been given its line.
    pub(crate) is_error_placed: bool,
    pub(crate) placements: Option<Placements>,
}

impl<'a> Context<'a> {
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
            placements: None,
        }
    }

    pub fn templar(&self) -> &'a Templar {
        self.templar
    }

    fn refuse_override(&self, kind: &str, name: &str) -> Result<()> {
        let why = self.templar.overridden(kind, name);
        why.map_or(Ok(()), |why| Err(Error::lacking(why)))
    }

    pub fn variables(&self) -> &'a dyn Variables {
        self.variables
    }

    /// A variable's rendered value, in which parts that fail are left as [`Value::Undefined`].
    pub fn variable(&mut self, name: &str) -> Option<Value> {
        let operand = self.outer(name)?;
        Some(self.settle(operand).unwrap_or_else(Value::from))
    }

    /// A variable with only its top level rendered.
    pub(crate) fn lazy_variable(&mut self, name: &str) -> Option<Value> {
        let operand = self.outer(name)?;
        Some(self.current(operand).value)
    }

    /// As [`Context::variable`], for the part of one that `keys` lead to. No other is rendered.
    pub(crate) fn part_of_variable(&mut self, name: &str, keys: &[Value]) -> Option<Value> {
        let whole = self.outer(name)?;
        let part = keys.iter().fold(whole, |whole, key| self.part(whole, key));
        Some(self.settle(part).unwrap_or_else(Value::from))
    }

    /// The folders in which files are looked for.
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

    /// A filter whose input or argument is undefined gives that, unless it is meant for it.
    pub fn filter(&mut self, name: &str, input: Value, args: Args) -> Result<Value> {
        self.refuse_override("filter", name)?;
        let filter = library::filter(name).ok_or_else(|| lacking("filter", name))?;
        self.admit(library::is_volatile_filter(name))?;
        let undefined = std::iter::once(&input)
            .chain(args.values())
            .find(|value| matches!(value, Value::Undefined(_)));
        match undefined {
            Some(undefined) if !library::filter_takes_undefined(name) => Ok(undefined.clone()),
            _ => {
                let keeps_markup =
                    markup::is_safe(&input) && markup::is_kept_by(library::short(name));
                let result = filter(self, input, args)
                    .map_err(|error| error.within(format_args!("the filter '{name}' failed")))?;
                Ok(if keeps_markup {
                    markup::safe(result)
                } else {
                    result
                })
            }
        }
    }

    pub fn test(&mut self, name: &str, input: Value, args: Args) -> Result<bool> {
        self.refuse_override("test", name)?;
        let test = library::test(name).ok_or_else(|| lacking("test", name))?;
        self.admit(library::is_volatile_test(name))?;
        if !library::test_takes_undefined(name) {
            std::iter::once(&input)
                .chain(args.values())
                .try_for_each(|value| value.clone().defined().map(drop))?;
        }
        test(self, input, args)
            .map_err(|error| error.within(format_args!("the test '{name}' failed")))
    }

    /// The items that a lookup finds for the terms in `args`.
    pub fn lookup(&mut self, name: &str, args: Args) -> Result<Vec<Value>> {
        let found = self.lazy_lookup(name, args)?;
        if !library::is_lazy_lookup(name) {
            return Ok(found);
        }
        found
            .iter()
            .map(|item| self.render_leniently(item))
            .collect()
    }

    /// As [`Context::lookup`], but the parts of a variable that it finds are not rendered yet.
    pub(crate) fn lazy_lookup(&mut self, name: &str, args: Args) -> Result<Vec<Value>> {
        self.refuse_override("lookup", name)?;
        let lookup = library::lookup(name).ok_or_else(|| lacking("lookup", name))?;
        self.admit(library::is_volatile_lookup(name))?;
        lookup(self, args).map_err(|error| error.within(format_args!("the lookup '{name}' failed")))
    }

    pub(crate) fn admit(&self, is_volatile: bool) -> Result<()> {
        if is_volatile && !self.variables.allows_volatile() {
            Err(Error::new("this cannot be rendered ahead of its time"))
        } else {
            Ok(())
        }
    }

    /// Renders the templates in a value, leaving parts that fail as [`Value::Undefined`].
    pub fn render_leniently(&mut self, value: &Value) -> Result<Value> {
        self.settle(Operand::unsettled(value.clone()))
    }

    pub(crate) fn finish(&mut self, operand: Operand) -> Result<Value> {
        ops::plain(&self.settle(operand)?)
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let program = self.templar.program(expression, &Dialect::Expression)?;
        match &program.body[0].action {
            crate::syntax::tree::Action::Emit(expr) => self.value_of(expr),
            _ => unreachable!("an expression is lowered to one `Emit`"),
        }
    }

    /// A template that gives one value keeps its type, and that value's parts are not rendered yet.
    pub(crate) fn render_text(&mut self, text: &Text) -> Result<Operand> {
        let program = self.templar.program(text, &Dialect::Inline)?;
        let outer = (
            self.file.take(),
            std::mem::take(&mut self.inheritance),
            self.placements.take(),
        );
        let mut output = Output::Awaited;
        let rendered = self.nested(None, |cx| cx.run_program(&program, &mut output));
        (self.file, self.inheritance, self.placements) = outer;
        rendered?;
        if let Output::Unsettled(container) = output {
            return Ok(Operand::unsettled(container));
        }
        Ok(match output.into_value() {
            Value::Text(result) if text.ends_with('\n') => {
                with_final_newlines((*result).to_owned(), text, "\n").into()
            }
            other => other.into(),
        })
    }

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

    /// A file that gives one value keeps its type, and one that gives nothing is none.
    /// Only text gets the file's final newline back.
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
        let newline = self.in_file(path, source, syntax, None, |cx, program| {
            cx.run_program(program, &mut output)?;
            Ok(cx
                .file
                .as_ref()
                .map(|file| file.syntax.newline.clone())
                .unwrap_or_default())
        })?;
        match output {
            Output::Nothing if !source.trim().is_empty() => Ok(Value::Null),
            Output::One(value) if !matches!(value, Value::Omit | Value::Text(_)) => Ok(value),
            _ => Ok(with_final_newlines(output.into_text()?, source, &newline).into()),
        }
    }

    /// A name of the template's own, or else a variable.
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

    fn outer(&self, name: &str) -> Option<Operand> {
        match self.variables.get(name) {
            Some(Variable::Written(value)) => Some(Operand::unsettled(value)),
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

    /// As `scoped`, for work that could lead back to itself.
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
            return Err(Error::new(format!(
                "templates are nested more than {MAX_NESTING} deep, or less with long expressions; one of them probably uses itself"
            )));
        }
        NESTING.set((depth + 1, false));
        let result = self.scoped(parent, work);
        NESTING.set((depth, depth > 0 && NESTING.get().1));
        result
    }
}

pub(crate) fn undefined_variable(name: &Name) -> Value {
    let message = format!("'{name}' is undefined");
    Value::Undefined(Arc::new(Undefined {
        message,
        variable: Some(name.clone()),
        is_failure: false,
        is_lacking: false,
    }))
}

fn lacking(kind: &'static str, name: &str) -> Error {
    Error::lacking(
        Lacking {
            kind,
            name: name.to_owned(),
        }
        .to_string(),
    )
}

/// Jinja drops a final newline, and Ansible puts back as many as the source ends with.
fn with_final_newlines(mut text: String, source: &str, newline: &str) -> String {
    let count = |text: &str| {
        text[text.trim_end_matches(['\r', '\n']).len()..]
            .replace("\r\n", "\n")
            .len()
    };
    text += &newline.repeat(count(source).saturating_sub(count(&text)));
    text
}

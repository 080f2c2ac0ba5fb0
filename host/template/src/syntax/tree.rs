//! The syntax tree of a template, which owns its text.

use std::sync::Arc;

use wexec_vars::Value;

use super::file_syntax::FileSyntax;
use crate::Args;
use crate::ops::Operator;

pub type Name = Arc<str>;
pub type Body = Arc<[Statement]>;

pub struct Template {
    pub body: Body,
    /// The settings that it was read with, after its header.
    pub syntax: Arc<FileSyntax>,
    /// Every block, at any depth.
    pub blocks: Vec<Arc<Block>>,
    /// The kind and name of each filter, test and lookup that it spells out.
    pub plugins: Vec<(&'static str, Name)>,
    /// Each filter that has arguments, with those of them that are spelled out.
    pub literal_arguments: Vec<(Name, Args)>,
    pub writes_yaml: bool,
}

pub struct Statement {
    pub line: usize,
    pub kind: StatementKind,
}

/// What a statement does. The other tags are made of these: `macro` and `import` are a `Set`, and
/// `call`, `filter` and `print` are an `Emit`.
pub enum StatementKind {
    Text(Value),
    Emit(Expr),
    Do(Expr),
    If(Expr, Body, Body),
    For(Arc<Loop>),
    /// The target and the value.
    Set(Expr, Expr),
    With(Vec<(Expr, Expr)>, Body),
    Block(Arc<Block>),
    Extends(Expr),
    Include {
        name: Expr,
        ignore_missing: bool,
        has_context: bool,
    },
    Continue,
    Break,
}

pub struct Loop {
    pub target: Expr,
    pub items: Expr,
    pub filter: Option<Expr>,
    pub is_recursive: bool,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Block {
    pub name: Name,
    /// Whether it sees the names of the loops and macros around it.
    pub is_scoped: bool,
    /// Whether a child template must replace it.
    pub is_required: bool,
    pub body: Body,
}

pub struct Macro {
    pub name: Name,
    /// Each parameter's name and default.
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub body: Body,
}

pub enum Expr {
    Constant(Value),
    Variable(Name),
    /// A list, or the names that a value is unpacked into.
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// `a.b` and `a[b]`.
    Item(Box<[Expr; 2]>),
    /// `x.name`, where only whether it is defined is asked.
    ItemOrMethod(Box<[Expr; 2]>),
    /// The value, start, stop and step.
    Slice(Box<[Expr; 4]>),
    Not(Box<Expr>),
    /// `-a` or `+a`, with a factor of -1 or 1.
    Signed(i8, Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// `a + b`, or a chain such as `a < b < c`.
    Operation(Box<Expr>, Vec<(Operator, Expr)>),
    /// The test, and the value if it holds and if not.
    If(Box<[Expr; 3]>),
    Filter(Name, Box<Expr>, Vec<Argument>),
    Test(Name, Box<Expr>, Vec<Argument>),
    Call(Box<Expr>, Vec<Argument>),
    Method(Box<Expr>, Name, Vec<Argument>),
    /// What a body renders to.
    Capture(Body),
    Macro(Arc<Macro>),
    /// The names that another template defines, and whether it sees our variables.
    Import(Box<Expr>, bool),
}

pub enum Argument {
    Positional(Expr),
    Named(Name, Expr),
    /// `*list`
    Spread(Expr),
    /// `**map`
    SpreadNamed(Expr),
}

impl Argument {
    /// Returns the arguments that are spelled out. Each other one is null.
    pub fn literals(all: &[Argument]) -> Args {
        let value = |expr: &Expr| match expr {
            Expr::Constant(value) => value.clone(),
            _ => Value::Null,
        };
        let mut args = Args::default();
        for argument in all {
            match argument {
                Argument::Positional(expr) => args.positional.push(value(expr)),
                Argument::Named(name, expr) => args.named.push((name.clone(), value(expr))),
                Argument::Spread(_) | Argument::SpreadNamed(_) => break,
            }
        }
        args
    }

    /// Returns the text, if the argument is a plain string such as a lookup's name.
    pub fn as_literal(&self) -> Option<&Name> {
        match self {
            Argument::Positional(Expr::Constant(Value::Text(text))) => Some(text.shared()),
            _ => None,
        }
    }
}

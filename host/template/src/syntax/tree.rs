//! A parsed template that owns its text.

use std::fmt;
use std::sync::Arc;

use crate::ops::Operator;
use wexec_vars::Value;

pub type Name = Arc<str>;
pub type Body = Arc<[Statement]>;

pub struct Program {
    pub body: Body,
    /// Every block, at any depth.
    pub blocks: Vec<(Name, Body)>,
    pub lacking: Vec<Lacking>,
    pub writes_yaml: bool,
}

/// Something that a template names and wexec does not have.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lacking {
    /// `filter`, `test` or `lookup`.
    pub kind: &'static str,
    pub name: String,
}

impl fmt::Display for Lacking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wexec has no {} named '{}'", self.kind, self.name)
    }
}

pub struct Statement {
    pub line: usize,
    pub action: Action,
}

pub enum Action {
    Text(Value),
    Emit(Expr),
    Do(Expr),
    If(Expr, Body, Body),
    For(Arc<Loop>),
    Set(Expr, Expr),
    With(Vec<(Expr, Expr)>, Body),
    Block(Name),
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

pub struct Macro {
    pub name: Name,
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
    Negative(Box<Expr>),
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

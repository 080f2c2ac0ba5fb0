//! Expressions down to their operands: tuples, `if`, and the operators.

use wexec_vars::{Mark, Text, Value};

use super::Parser;
use crate::ops::Operator;
use crate::syntax::Parsed;
use crate::syntax::lexer::Kind;
use crate::syntax::tree::Expr;

/// How tightly an operator binds, loosest first. Signs, filters and tests bind more tightly still.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Concatenation,
    Product,
    Power,
    Operand,
}

impl Parser<'_> {
    /// Parses one item, or several with commas between them, which make a tuple.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let first = item(self)?;
        if !self.peek().is(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat(",")
            && !self.peek().is(")")
            && !matches!(self.peek().kind, Kind::OutputEnd | Kind::StatementEnd)
        {
            items.push(item(self)?);
        }
        Ok(Expr::Tuple(items))
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let mut value = self.without_if()?;
        while self.eat("if") {
            let test = self.without_if()?;
            let otherwise = if self.eat("else") {
                self.expression()?
            } else {
                Expr::Constant(Value::Text(Text::marked("".into(), Mark::Missing)))
            };
            value = Expr::If([test, value, otherwise].into());
        }
        Ok(value)
    }

    /// Parses an expression that leaves a following `if` to its statement.
    pub(super) fn without_if(&mut self) -> Parsed<Expr> {
        self.operators(Precedence::Or)
    }

    /// Parses operands that are joined by operators which bind at least as tightly as `least`.
    fn operators(&mut self, least: Precedence) -> Parsed<Expr> {
        let mut left = if least <= Precedence::Not && self.eat("not") {
            Expr::Not(self.operators(Precedence::Not)?.into())
        } else {
            self.operand()?
        };
        loop {
            left = if least <= Precedence::Or && self.eat("or") {
                Expr::Or([left, self.operators(Precedence::And)?].into())
            } else if least <= Precedence::And && self.eat("and") {
                Expr::And([left, self.operators(Precedence::Not)?].into())
            } else if least <= Precedence::Comparison
                && let Some(first) = self.comparison()
            {
                let mut links = vec![(first, self.operators(Precedence::Sum)?)];
                while let Some(operator) = self.comparison() {
                    links.push((operator, self.operators(Precedence::Sum)?));
                }
                Expr::Operation(left.into(), links)
            } else if let Some((operator, tighter)) = self.arithmetic(least) {
                Expr::Operation(left.into(), vec![(operator, self.operators(tighter)?)])
            } else {
                return Ok(left);
            };
        }
    }

    /// Consumes a comparison's operator, if one is next.
    fn comparison(&mut self) -> Option<Operator> {
        if self.eat_both("not", "in") {
            return Some(Operator::NotIn);
        }
        let text = self.peek().text;
        let operator = match text {
            "==" => Operator::Equal,
            "!=" => Operator::NotEqual,
            "<" => Operator::Less,
            "<=" => Operator::AtMost,
            ">" => Operator::Greater,
            ">=" => Operator::AtLeast,
            "in" => Operator::In,
            _ => return None,
        };
        self.eat(text).then_some(operator)
    }

    /// Consumes an arithmetic operator, and returns it with the precedence of its right operand.
    /// All of them group to the left, even `**`.
    fn arithmetic(&mut self, least: Precedence) -> Option<(Operator, Precedence)> {
        use Precedence::{Concatenation, Operand, Power, Product, Sum};
        let text = self.peek().text;
        let (operator, own, tighter) = match text {
            "+" => (Operator::Add, Sum, Concatenation),
            "-" => (Operator::Subtract, Sum, Concatenation),
            "~" => (Operator::Concatenate, Concatenation, Product),
            "*" => (Operator::Multiply, Product, Power),
            "/" => (Operator::Divide, Product, Power),
            "//" => (Operator::FloorDivide, Product, Power),
            "%" => (Operator::Remainder, Product, Power),
            "**" => (Operator::Power, Power, Operand),
            _ => return None,
        };
        (least <= own && self.eat(text)).then_some((operator, tighter))
    }
}

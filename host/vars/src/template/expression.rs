//! Evaluating expressions.

use std::sync::Arc;

use super::call::Closure;
use super::context::{Context, Operand, undefined_variable};
use super::ops::{self, Operator};
use super::statement::Output;
use super::syntax::{Argument, Expr};
use super::{Error, Result, library};
use crate::{Key, Map, Value};

impl Context<'_> {
    /// The expression's value, settled.
    pub(super) fn value_of(&mut self, expr: &Expr) -> Result<Value> {
        let operand = self.eval(expr)?;
        self.settle(operand)
    }

    /// The expression's value, of which only the top level will be looked at.
    pub(super) fn top_of(&mut self, expr: &Expr) -> Result<Operand> {
        let operand = self.eval(expr)?;
        Ok(self.current(operand))
    }

    pub(super) fn is_true(&mut self, expr: &Expr) -> Result<bool> {
        ops::truthy(&self.top_of(expr)?.value)
    }

    pub(super) fn eval(&mut self, expr: &Expr) -> Result<Operand> {
        Ok(match expr {
            Expr::Constant(value) => value.clone().into(),
            Expr::Variable(name) => self
                .name(name)
                .unwrap_or_else(|| undefined_variable(name).into()),
            Expr::List(items) => {
                let items = items.iter().map(|item| Ok(self.eval(item)?.value));
                Operand::unsettled(items.collect::<Result<Vec<_>>>()?.into())
            }
            Expr::Map(entries) => Operand::unsettled(self.map(entries)?.into()),
            Expr::Item(parts) => {
                let container = self.top_of(&parts[0])?;
                container.part(ops::item(&container.value, &self.top_of(&parts[1])?.value))
            }
            Expr::ItemOrMethod(parts) => self.item_or_method(parts)?,
            Expr::Slice(parts) => self.slice(parts)?,
            Expr::Not(inner) => (!self.is_true(inner)?).into(),
            Expr::Negative(inner) => {
                ops::apply(Operator::Multiply, &self.number(inner)?, &Value::Int(-1))?.into()
            }
            Expr::And(parts) | Expr::Or(parts) => {
                let left = self.eval(&parts[0])?;
                match ops::truthy(&self.current(left.clone()).value)?
                    == matches!(expr, Expr::And(_))
                {
                    true => self.eval(&parts[1])?,
                    false => left,
                }
            }
            Expr::Operation(first, links) => self.operation(first, links)?.into(),
            Expr::If(parts) => match self.is_true(&parts[0])? {
                true => self.eval(&parts[1])?,
                false => self.eval(&parts[2])?,
            },
            Expr::Filter(name, input, arguments) => self.apply_filter(name, input, arguments)?,
            Expr::Test(name, input, arguments) => {
                let input = match &**name {
                    "defined" | "undefined" | "mapping" | "string" | "none" => {
                        self.top_of(input)?.value
                    }
                    _ => self.value_of(input)?,
                };
                let args = self.settled_arguments(arguments)?;
                self.test(name, input, args)?.into()
            }
            Expr::Call(callee, arguments) => self.call(callee, arguments)?,
            Expr::Method(receiver, name, arguments) => {
                let holder = self.eval(receiver)?;
                self.call_method(holder, name, arguments)?
            }
            Expr::Capture(body) => {
                let mut output = Output::default();
                self.scoped(self.frame, |cx| cx.run(body, &mut output))?;
                output.into_captured().into()
            }
            Expr::Macro(definition) => {
                self.kept_frames = self.frames.len();
                Value::object(Closure {
                    definition: Arc::clone(definition),
                    frame: self.frame,
                    file: self.file.clone(),
                })
                .into()
            }
            Expr::Import(name) => self.import(name)?,
        })
    }

    /// Templates tell a value's type by its methods, as in `x.keys is defined`.
    fn item_or_method(&mut self, [container, key]: &[Expr; 2]) -> Result<Operand> {
        let (container, key) = (self.top_of(container)?, self.top_of(key)?.value);
        let is_method = key.as_str().is_some_and(|name| match &container.value {
            // The others, such as `update`, are more likely meant as entries.
            Value::Map(_) => matches!(name, "keys" | "items" | "values"),
            other => {
                library::method(other, name).is_some() || library::mutator(other, name).is_some()
            }
        });
        Ok(match is_method {
            true => key.into(),
            false => container.part(ops::item(&container.value, &key)),
        })
    }

    fn number(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.top_of(expr)?.value.defined()?;
        match ops::number(&value) {
            Some(_) => Ok(value),
            None => Err(Error::new(format!(
                "a {} cannot be negative",
                value.type_name()
            ))),
        }
    }

    fn map(&mut self, entries: &[(Expr, Expr)]) -> Result<Map> {
        let entry = |(key, value): &(Expr, Expr)| {
            Ok((key_of(self.top_of(key)?.value)?, self.eval(value)?.value))
        };
        entries.iter().map(entry).collect()
    }

    fn slice(&mut self, [value, start, stop, step]: &[Expr; 4]) -> Result<Operand> {
        let whole = self.top_of(value)?;
        let bounds = [
            self.value_of(start)?,
            self.value_of(stop)?,
            self.value_of(step)?,
        ];
        Ok(whole.part(ops::slice(&whole.value, bounds.each_ref())?))
    }

    fn operation(&mut self, first: &Expr, links: &[(Operator, Expr)]) -> Result<Value> {
        let mut left = self.value_of(first)?;
        let mut result = Value::Null;
        for (operator, right) in links {
            let right = match (operator, &left) {
                (Operator::In | Operator::NotIn, Value::Text(_)) if links.len() == 1 => {
                    self.searched(right)?
                }
                _ => self.top_of(right)?,
            };
            if matches!(operator, Operator::In | Operator::NotIn)
                && links.len() == 1
                && let Some(is_in) = self.templar.indexes.contains(&right.value, &left)
            {
                return Ok((is_in == (*operator == Operator::In)).into());
            }
            let right = match (operator, &right.value) {
                (Operator::In | Operator::NotIn, Value::Map(_)) => right.value,
                _ => self.settle(right)?,
            };
            result = ops::apply(*operator, &left, &right)?;
            if result == Value::Bool(false) {
                break;
            }
            left = right;
        }
        Ok(result)
    }

    /// What `in` looks for a text in. For `map.keys()` that is the map, which needs no search.
    fn searched(&mut self, expr: &Expr) -> Result<Operand> {
        match expr {
            Expr::Method(receiver, name, arguments)
                if &**name == "keys" && arguments.is_empty() =>
            {
                let holder = self.eval(receiver)?;
                let now = self.current(holder.clone());
                if matches!(&now.value, Value::Map(map) if !map.contains_key("keys")) {
                    return Ok(now);
                }
                let keys = self.call_method(holder, name, arguments)?;
                Ok(self.current(keys))
            }
            _ => self.top_of(expr),
        }
    }

    fn apply_filter(
        &mut self,
        name: &str,
        input: &Expr,
        arguments: &[Argument],
    ) -> Result<Operand> {
        let input = self.eval(input)?;
        let input = self.force(input);
        // The commonest filter of all need not render what it only passes on.
        if let ("default" | "d", [Argument::Positional(fallback)]) = (name, arguments) {
            return if input.value.is_defined()? {
                Ok(input)
            } else {
                self.eval(fallback)
            };
        }
        let input = match name {
            "length" | "count" => self.current(input).value,
            _ => self.settle(input)?,
        };
        let args = self.settled_arguments(arguments)?;
        Ok(self.filter(name, input, args)?.into())
    }
}

pub(super) fn key_of(value: Value) -> Result<Key> {
    let value = value.defined()?;
    Key::of(&value).ok_or_else(|| Error::new(format!("a {} cannot be a key", value.type_name())))
}

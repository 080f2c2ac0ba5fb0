//! Evaluating expressions.

use std::sync::Arc;

use crate::eval::call::Closure;
use crate::eval::context::{Context, Operand};
use crate::eval::statement::Output;
use crate::ops::{self, Operator};
use crate::syntax::tree::Expr;
use crate::{Error, Result, fail, library};
use wexec_vars::{Key, Map, Value};

/// The keys of `a.b.c` from one of them on.
struct Keys<'a> {
    first: &'a Expr,
    rest: Option<&'a Keys<'a>>,
}

impl Context<'_> {
    /// Returns the expression's value, resolved.
    pub(crate) fn value_of(&mut self, expr: &Expr) -> Result<Value> {
        let operand = self.eval(expr)?;
        self.resolve_deep(operand)
    }

    /// Returns the expression's value, of which only the top level will be looked at.
    pub(crate) fn top_of(&mut self, expr: &Expr) -> Result<Operand> {
        let operand = self.eval(expr)?;
        Ok(self.current(operand))
    }

    pub(crate) fn is_true(&mut self, expr: &Expr) -> Result<bool> {
        ops::truthy(&self.top_of(expr)?.value)
    }

    pub(crate) fn eval(&mut self, expr: &Expr) -> Result<Operand> {
        Ok(match expr {
            Expr::Constant(value) => value.clone().into(),
            Expr::Variable(name) => self.name(name).unwrap_or_else(|| self.undefined(name)),
            Expr::List(items) => {
                let items = self.items(items)?;
                self.literal(items.into())
            }
            Expr::Tuple(items) => {
                let items = self.items(items)?;
                self.literal(Value::tuple(items))
            }
            Expr::Map(entries) => {
                let map = self.map(entries)?;
                self.literal(map.into())
            }
            Expr::Item(parts) => self.item(parts, None)?,
            Expr::ItemOrMethod(parts) => self.item_or_method(parts)?,
            Expr::Slice(parts) => self.slice(parts)?,
            Expr::Not(inner) => (!self.is_true(inner)?).into(),
            Expr::Signed(sign, inner) => self.signed(*sign, inner)?.into(),
            Expr::And(parts) | Expr::Or(parts) => {
                let left = self.eval(&parts[0])?;
                if ops::truthy(&self.current(left.clone()).value)? == matches!(expr, Expr::And(_)) {
                    self.eval(&parts[1])?
                } else {
                    left
                }
            }
            Expr::Operation(first, links) => self.operation(first, links)?,
            Expr::If(parts) => {
                if self.is_true(&parts[0])? {
                    self.eval(&parts[1])?
                } else {
                    self.eval(&parts[2])?
                }
            }
            Expr::Filter(name, input, arguments) => self.eval_filter(name, input, arguments)?,
            Expr::Test(name, input, arguments) => self.eval_test(name, input, arguments)?.into(),
            Expr::Call(callee, arguments) => self.call(callee, arguments)?,
            Expr::Method(receiver, name, arguments) => {
                let holder = self.eval(receiver)?;
                match receiver.as_ref() {
                    Expr::Variable(own) if &**own == "self" && !holder.value.is_defined()? => {
                        self.render_block(name, 0)?
                    }
                    _ => self.call_method(holder, name, arguments)?,
                }
            }
            Expr::Capture(body) => {
                let mut output = Output::default();
                self.captured_flow = self.scoped(self.frame, |cx| cx.run(body, &mut output))?;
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
            Expr::Import(name, has_context) => self.import(name, *has_context)?,
        })
    }

    fn items(&mut self, items: &[Expr]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.element(item)).collect()
    }

    fn element(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.eval(expr)?.value;
        Ok(self.placed(value))
    }

    pub(crate) fn part(&mut self, whole: Operand, key: &Value) -> Operand {
        let whole = self.current(whole);
        whole.part(ops::item(&whole.value, key))
    }

    /// Evaluates `container[first]`, and then the `rest` of the keys.
    fn item(&mut self, [container, first]: &[Expr; 2], rest: Option<&Keys>) -> Result<Operand> {
        let keys = Keys { first, rest };
        if let Expr::Item(inner) = container {
            return self.item(inner, Some(&keys));
        }
        let (mut found, mut next) = (self.eval(container)?, Some(&keys));
        while let Some(Keys { first, rest }) = next {
            let (whole, key) = (self.current(found), self.top_of(first)?.value);
            // Another host's variable would be rendered whole.
            if let (Value::Object(object), Value::Text(name), Some(_)) = (&whole.value, &key, rest)
                && let Some(variables) = object.variables()
            {
                let keys = std::iter::successors(*rest, |keys| keys.rest);
                let keys = keys
                    .map(|keys| self.value_of(keys.first))
                    .collect::<Result<Vec<_>>>()?;
                let part = Context::new(self.templar, variables).part_of_variable(name, &keys);
                return Ok(part.unwrap_or_else(|| ops::item(&whole.value, &key)).into());
            }
            (found, next) = (whole.part(ops::item(&whole.value, &key)), *rest);
        }
        Ok(found)
    }

    /// Evaluates `x.name` so that a method is defined, since templates tell types by `x.keys is
    /// defined`.
    fn item_or_method(&mut self, [container, key]: &[Expr; 2]) -> Result<Operand> {
        let (container, key) = (self.top_of(container)?, self.top_of(key)?.value);
        let is_method = key.as_str().is_some_and(|name| match &container.value {
            // The others, such as `update`, are more likely meant as entries.
            Value::Map(_) => matches!(name, "get" | "keys" | "items" | "values"),
            other => {
                library::method(other, name).is_some() || library::mutator(other, name).is_some()
            }
        });
        Ok(if is_method {
            key.into()
        } else {
            container.part(ops::item(&container.value, &key))
        })
    }

    fn signed(&mut self, sign: i8, expr: &Expr) -> Result<Value> {
        let value = self.top_of(expr)?.value.defined()?;
        if ops::number(&value).is_none() {
            let word = if sign < 0 { "negative" } else { "positive" };
            let kind = value.type_name();
            return fail(format!("a {kind} cannot be {word}"));
        }
        ops::apply(Operator::Multiply, &value, &Value::Int(sign.into()))
    }

    fn map(&mut self, entries: &[(Expr, Expr)]) -> Result<Map> {
        let entry = |(key, value): &(Expr, Expr)| {
            Ok((key_of(self.top_of(key)?.value)?, self.element(value)?))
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

    fn operation(&mut self, first: &Expr, links: &[(Operator, Expr)]) -> Result<Operand> {
        let left = self.top_of(first)?;
        // Joining two lists renders none of their items.
        if let (Value::List(_), [(Operator::Add, right)]) = (&left.value, links) {
            let right = self.top_of(right)?;
            return Ok(Operand {
                value: ops::apply(Operator::Add, &left.value, &right.value)?,
                is_unresolved: has_unresolved_items(&left) || has_unresolved_items(&right),
            });
        }
        let mut left = self.resolve_deep(left)?;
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
                _ => self.resolve_deep(right)?,
            };
            result = ops::apply(*operator, &left, &right)?;
            if result == Value::Bool(false) {
                break;
            }
            left = right;
        }
        Ok(result.into())
    }

    /// Returns what `in` looks for a text in. For `map.keys()` that is the map, which needs no
    /// search.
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
}

pub(crate) fn key_of(value: Value) -> Result<Key> {
    let value = value.defined()?;
    Key::of(&value).ok_or_else(|| Error::new(format!("a {} cannot be a key", value.type_name())))
}

/// Returns whether a list may hold anything to render. Joining a short plain list to a long one
/// must not cause the long one to be gone through again.
fn has_unresolved_items(list: &Operand) -> bool {
    let is_resolved = |item: &Value| match item {
        Value::Text(text) => !text.is_template(),
        other => matches!(other, Value::Int(_) | Value::Bool(_) | Value::Null),
    };
    list.is_unresolved && !list.value.each().iter().all(is_resolved)
}

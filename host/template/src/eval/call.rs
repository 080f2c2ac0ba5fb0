//! Calling functions, methods, macros and `loop`.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::eval::context::{Context, File, Operand};
use crate::eval::statement::Output;
use crate::library::markup;
use crate::library::plugin::Purity;
use crate::syntax::tree::{Argument, Expr, Loop, Macro, Name};
use crate::{Args, Error, Result, fail, library, ops};
use wexec_vars::{Object, Value};

/// A macro, with the scope that it was defined in.
pub struct Closure {
    pub definition: Arc<Macro>,
    pub frame: Option<usize>,
    pub file: Option<File>,
}

impl Object for Closure {
    fn get(&self, key: &str) -> Option<Value> {
        let parameters = self.definition.parameters.iter();
        match key {
            "name" => Some(self.definition.name.clone().into()),
            "arguments" => Some(Value::tuple(parameters.map(|(name, _)| name.clone()))),
            _ => None,
        }
    }

    fn keys(&self) -> Vec<Arc<str>> {
        vec!["name".into()]
    }
}

/// What a `for` keeps for all of its iterations.
pub struct LoopState {
    pub definition: Arc<Loop>,
    pub items: Arc<Vec<Value>>,
    pub frame: Option<usize>,
    pub depth: usize,
    pub last_changed: Mutex<Option<Vec<Value>>>,
}

/// The variable `loop`, with the index of its iteration.
pub struct LoopVariable(pub Arc<LoopState>, pub usize);

impl Object for LoopVariable {
    fn get(&self, key: &str) -> Option<Value> {
        let LoopVariable(state, index) = self;
        let length = state.items.len();
        Some(match key {
            "index" => (index + 1).into(),
            "index0" => (*index).into(),
            "revindex" => (length - index).into(),
            "revindex0" => (length - index - 1).into(),
            "first" => (*index == 0).into(),
            "last" => (index + 1 == length).into(),
            "length" => length.into(),
            "depth" => (state.depth + 1).into(),
            "depth0" => state.depth.into(),
            "previtem" => state.items.get(index.checked_sub(1)?)?.clone(),
            "nextitem" => state.items.get(index + 1)?.clone(),
            _ => return None,
        })
    }

    fn keys(&self) -> Vec<Arc<str>> {
        ["index", "length"].map(Arc::from).into()
    }

    fn parts(&self) -> &[Value] {
        &self.0.items
    }
}

pub(crate) fn downcast<T: Any>(value: &Value) -> Option<&T> {
    match value {
        Value::Object(object) => (&**object as &dyn Any).downcast_ref(),
        _ => None,
    }
}

impl Context<'_> {
    pub(crate) fn resolved_arguments(&mut self, arguments: &[Argument]) -> Result<Args> {
        self.arguments(arguments, Self::resolve_deep)
    }

    /// Evaluates arguments whose containers keep their identity, so that all who hold one see a
    /// change.
    fn shared_arguments(&mut self, arguments: &[Argument]) -> Result<Args> {
        self.arguments(arguments, |cx, operand| {
            let value = cx.force(operand).value;
            cx.memory.heights.check(&value)?;
            Ok(cx.placed(value))
        })
    }

    pub(crate) fn arguments(
        &mut self,
        arguments: &[Argument],
        mut prepare: impl FnMut(&mut Self, Operand) -> Result<Value>,
    ) -> Result<Args> {
        let mut args = Args::default();
        for argument in arguments {
            match argument {
                Argument::Positional(expr) => {
                    let operand = self.eval(expr)?;
                    args.positional.push(prepare(self, operand)?);
                }
                Argument::Named(name, expr) => {
                    let operand = self.eval(expr)?;
                    args.named.push((name.clone(), prepare(self, operand)?));
                }
                Argument::Spread(expr) => args
                    .positional
                    .extend_from_slice(&ops::iterate(&self.value_of(expr)?)?),
                Argument::SpreadNamed(expr) => {
                    let map = self
                        .value_of(expr)?
                        .defined()?
                        .as_map()
                        .ok_or_else(|| Error::new("`**` needs a mapping"))?;
                    args.named.extend(
                        map.iter()
                            .map(|(key, value)| (key.to_string().into(), value.clone())),
                    );
                }
            }
        }
        Ok(args)
    }

    pub(crate) fn call(&mut self, callee: &Expr, arguments: &[Argument]) -> Result<Operand> {
        let value = self.top_of(callee)?.value;
        if let Expr::Variable(name) = callee
            && !matches!(value, Value::Object(_))
        {
            if &**name == "super" {
                return self.render_super();
            }
            if &**name == "namespace" {
                let attributes = library::dict(self.shared_arguments(arguments)?)?;
                return Ok(Operand::unresolved(attributes.into()));
            }
            if let Some(function) = library::function(name) {
                if &**name == "now" {
                    self.allow(Purity::Volatile)?;
                }
                let args = self.resolved_arguments(arguments)?;
                let lookup = args.positional.first().and_then(Value::as_str);
                let is_unresolved = lookup.is_some_and(|name| self.is_lazy_lookup(name));
                let value = function(self, args)?;
                return Ok(Operand {
                    value,
                    is_unresolved,
                });
            }
        }
        self.call_value(value, arguments)
    }

    fn call_value(&mut self, callee: Value, arguments: &[Argument]) -> Result<Operand> {
        let args = self.shared_arguments(arguments)?;
        if let Some(joiner) = downcast::<library::Joiner>(&callee) {
            return joiner.call(args).map(Operand::from);
        }
        let mut output = Output::default();
        if let Some(closure) = downcast::<Closure>(&callee) {
            let outer = std::mem::replace(&mut self.file, closure.file.clone());
            let ran = self.nested(closure.frame, |cx| {
                cx.bind_parameters(&closure.definition, args)?;
                cx.run(&closure.definition.body, &mut output)
            });
            self.file = outer;
            ran?;
        } else if let Some(LoopVariable(state, _)) = downcast(&callee)
            && state.definition.is_recursive
        {
            let [items] = args.bind(["iterable"])?;
            let items = self.current(Operand::unresolved(items.unwrap_or_default()));
            self.nested(state.frame, |cx| {
                cx.run_loop(&state.definition, items, state.depth + 1, &mut output)
            })?;
        } else {
            return fail(format!(
                "'{}' object is not callable",
                callee.defined()?.type_name()
            ));
        }
        Ok(output.into_captured().into())
    }

    fn bind_parameters(&mut self, definition: &Macro, mut args: Args) -> Result<()> {
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        for (name, default) in &definition.parameters {
            let operand = match (positional.next().or_else(|| args.take(name)), default) {
                (Some(value), _) => Operand::unresolved(value),
                (None, Some(default)) => self.eval(default)?,
                (None, None) => self.undefined(name),
            };
            self.define(name, operand);
        }
        if let Some(caller) = args.take("caller") {
            self.define(&"caller".into(), caller.into());
        }
        let (varargs, kwargs) = (Value::tuple(positional), args.named_map().into());
        self.define(&"varargs".into(), Operand::unresolved(varargs));
        self.define(&"kwargs".into(), Operand::unresolved(kwargs));
        Ok(())
    }

    pub(crate) fn call_method(
        &mut self,
        holder: Operand,
        name: &Name,
        arguments: &[Argument],
    ) -> Result<Operand> {
        let holder = self.force(holder);
        let failed = |error: Error| error.within(format_args!("the method '{name}' failed"));
        if let Some(LoopVariable(state, index)) = downcast(&holder.value) {
            let values = self.resolved_arguments(arguments)?.positional;
            return match &**name {
                "cycle" if !values.is_empty() => Ok(values[index % values.len()].clone().into()),
                "changed" => {
                    Ok((state.last_changed.lock().replace(values.clone()) != Some(values)).into())
                }
                _ => fail(format!("loop has no method '{name}' with these arguments")),
            };
        }
        if let Value::Map(_) = &holder.value
            && let Some(closure) = self
                .current(holder.clone())
                .value
                .get(name)
                .filter(library::is_callable)
        {
            return self.call_value(closure, arguments);
        }
        if let Some(mutator) = library::mutator(&holder.value, name) {
            let args = match &**name {
                "append" | "insert" | "setdefault" => self.shared_arguments(arguments)?,
                "extend" | "update" => self.arguments(arguments, |cx, operand| {
                    let value = cx.current(operand).value;
                    cx.memory.heights.check(&value).map(|()| value)
                })?,
                _ => self.resolved_arguments(arguments)?,
            };
            // These compare the items, which must then be rendered.
            let resolved = matches!(&**name, "sort" | "remove")
                .then(|| self.resolve_deep(holder.clone()))
                .transpose()?;
            let result = self.change(&holder, |container| {
                resolved
                    .into_iter()
                    .for_each(|resolved| *container = resolved);
                mutator(container, args)
            });
            return Ok(Operand::unresolved(
                result.unwrap_or(Ok(Value::Null)).map_err(failed)?,
            ));
        }
        let only_passes_on = matches!(&**name, "get" | "items" | "keys" | "values" | "copy");
        let holder = if only_passes_on {
            self.current(holder)
        } else {
            self.resolve_deep(holder)?.into()
        };
        if let Value::Undefined(_) = holder.value {
            return Ok(holder);
        }
        let Some(method) = library::method(&holder.value, name) else {
            return Ok(ops::no_attribute(&holder.value, &name.clone().into()).into());
        };
        let args = self.resolved_arguments(arguments)?;
        let result = if markup::is_safe(&holder.value) {
            markup::call(name, method, &holder.value, args)
        } else {
            method(&holder.value, args)
        };
        Ok(holder.part(result.map_err(failed)?))
    }
}

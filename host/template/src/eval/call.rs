//! Calling functions, methods, macros and `loop`.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::eval::context::{Context, File, Operand, undefined_variable};
use crate::eval::statement::Output;
use crate::library::markup;
use crate::syntax::tree::{Argument, Expr, Loop, Macro, Name};
use crate::{Args, Error, Result, library, ops};
use wexec_vars::{Key, Map, Object, Value};

/// A macro, with the scope that it was defined in.
pub struct Closure {
    pub definition: Arc<Macro>,
    pub frame: Option<usize>,
    pub file: Option<File>,
}

impl Object for Closure {
    fn get(&self, key: &str) -> Option<Value> {
        (key == "name").then(|| self.definition.name.clone().into())
    }

    fn keys(&self) -> Vec<Arc<str>> {
        vec!["name".into()]
    }
}

/// What a `for` keeps for all of its turns.
pub struct Rounds {
    pub definition: Arc<Loop>,
    pub items: Arc<Vec<Value>>,
    pub frame: Option<usize>,
    pub depth: usize,
    pub last_changed: Mutex<Option<Vec<Value>>>,
}

/// The `loop` of one turn.
pub struct Turn(pub Arc<Rounds>, pub usize);

impl Object for Turn {
    fn get(&self, key: &str) -> Option<Value> {
        let Turn(rounds, index) = self;
        let length = rounds.items.len();
        Some(match key {
            "index" => (index + 1).into(),
            "index0" => (*index).into(),
            "revindex" => (length - index).into(),
            "revindex0" => (length - index - 1).into(),
            "first" => (*index == 0).into(),
            "last" => (index + 1 == length).into(),
            "length" => length.into(),
            "depth" => (rounds.depth + 1).into(),
            "depth0" => rounds.depth.into(),
            "previtem" => rounds.items.get(index.checked_sub(1)?)?.clone(),
            "nextitem" => rounds.items.get(index + 1)?.clone(),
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
    pub(crate) fn settled_arguments(&mut self, arguments: &[Argument]) -> Result<Args> {
        self.arguments(arguments, Self::settle)
    }

    /// Containers keep their identity, so that a later change shows through all who hold them.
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
                let args = self.shared_arguments(arguments)?;
                let given = args
                    .positional
                    .iter()
                    .filter_map(Value::as_map)
                    .flat_map(|map| (*map).clone());
                let named = args
                    .named
                    .iter()
                    .map(|(name, value)| (Key::Text(name.clone()), value.clone()));
                return Ok(Operand::unsettled(
                    given.chain(named).collect::<Map>().into(),
                ));
            }
            if let Some(function) = library::function(name) {
                self.admit(&**name == "now")?;
                let args = self.settled_arguments(arguments)?;
                let lookup = args.positional.first().and_then(Value::as_str);
                let is_unsettled = lookup.is_some_and(library::is_lazy_lookup);
                let value = function(self, args)?;
                return Ok(Operand {
                    value,
                    is_unsettled,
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
        } else if let Some(Turn(rounds, _)) =
            downcast(&callee).filter(|turn: &&Turn| turn.0.definition.is_recursive)
        {
            let [items] = args.bind(["iterable"])?;
            let items = self.current(Operand::unsettled(items.unwrap_or_default()));
            self.nested(rounds.frame, |cx| {
                cx.run_loop(&rounds.definition, items, rounds.depth + 1, &mut output)
            })?;
        } else {
            return Err(Error::new(format!(
                "'{}' object is not callable",
                callee.defined()?.type_name()
            )));
        }
        Ok(output.into_captured().into())
    }

    fn bind_parameters(&mut self, definition: &Macro, mut args: Args) -> Result<()> {
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        for (name, default) in &definition.parameters {
            let operand = match (positional.next().or_else(|| args.take(name)), default) {
                (Some(value), _) => Operand::unsettled(value),
                (None, Some(default)) => self.eval(default)?,
                (None, None) => undefined_variable(name).into(),
            };
            self.define(name, operand);
        }
        if let Some(caller) = args.take("caller") {
            self.define(&"caller".into(), caller.into());
        }
        let named: Map = args
            .named
            .into_iter()
            .map(|(name, value)| (Key::Text(name), value))
            .collect();
        self.define(
            &"varargs".into(),
            Operand::unsettled(Value::tuple(positional)),
        );
        self.define(&"kwargs".into(), Operand::unsettled(named.into()));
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
        if let Some(Turn(rounds, index)) = downcast(&holder.value) {
            let values = self.settled_arguments(arguments)?.positional;
            return match &**name {
                "cycle" if !values.is_empty() => Ok(values[index % values.len()].clone().into()),
                "changed" => {
                    Ok((rounds.last_changed.lock().replace(values.clone()) != Some(values)).into())
                }
                _ => Err(Error::new(format!(
                    "loop has no method '{name}' with these arguments"
                ))),
            };
        }
        if let Value::Map(_) = &holder.value
            && let Some(closure) = self
                .current(holder.clone())
                .value
                .get(name)
                .filter(|value| downcast::<Closure>(value).is_some())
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
                _ => self.settled_arguments(arguments)?,
            };
            // These compare the items, which must then be rendered.
            let settled = matches!(&**name, "sort" | "remove")
                .then(|| self.settle(holder.clone()))
                .transpose()?;
            let result = self.change(&holder, |container| {
                settled.into_iter().for_each(|settled| *container = settled);
                mutator(container, args)
            });
            return Ok(Operand::unsettled(
                result.unwrap_or(Ok(Value::Null)).map_err(failed)?,
            ));
        }
        let only_passes_on = matches!(&**name, "get" | "items" | "keys" | "values" | "copy");
        let holder = if only_passes_on {
            self.current(holder)
        } else {
            self.settle(holder)?.into()
        };
        if let Value::Undefined(_) = holder.value {
            return Ok(holder);
        }
        let Some(method) = library::method(&holder.value, name) else {
            return Ok(Value::undefined(format!(
                "object of type '{}' has no attribute '{name}'",
                holder.value.type_name()
            ))
            .into());
        };
        let args = self.settled_arguments(arguments)?;
        let result = if markup::is_safe(&holder.value) {
            markup::call(name, method, &holder.value, args)
        } else {
            method(&holder.value, args)
        };
        Ok(holder.part(result.map_err(failed)?))
    }
}

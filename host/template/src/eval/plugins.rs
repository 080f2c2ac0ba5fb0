//! Calling filters, tests and lookups, whether built in or provided.

use wexec_vars::Value;

use super::context::{Context, Operand};
use crate::library::markup;
use crate::library::plugin::{Filter, Purity, Test};
use crate::syntax::tree::{Argument, Expr};
use crate::{Args, Error, PluginKind, Result, library, ops};

fn is_undefined(value: &&Value) -> bool {
    matches!(value, Value::Undefined(_))
}

fn failed(kind: PluginKind, name: &str) -> impl FnOnce(Error) -> Error {
    move |error| error.within(format_args!("the {} '{name}' failed", kind.as_str()))
}

impl Context<'_> {
    /// Applies a filter. An undefined input or argument is the result, unless the filter takes it.
    pub fn filter(&mut self, name: &str, input: Value, args: Args) -> Result<Value> {
        self.call_filter(self.templar.registry.filter(name), name, input, args)
    }

    /// Applies a test. An undefined input or argument is an error, unless the test takes it.
    pub fn test(&mut self, name: &str, input: Value, args: Args) -> Result<bool> {
        self.call_test(self.templar.registry.test(name), name, input, args)
    }

    /// Returns the items that a lookup finds for the terms in `args`.
    pub fn lookup(&mut self, name: &str, args: Args) -> Result<Vec<Value>> {
        let found = self.lazy_lookup(name, args)?;
        if !self.is_lazy_lookup(name) {
            return Ok(found);
        }
        let rendered = found.iter().map(|item| self.render_leniently(item));
        rendered.collect()
    }

    /// Works as [`Context::lookup`], but leaves the parts of a variable that it finds unrendered.
    pub(crate) fn lazy_lookup(&mut self, name: &str, args: Args) -> Result<Vec<Value>> {
        let Some(lookup) = self.templar.registry.lookup(name) else {
            let found = self.call_provided(PluginKind::Lookup, name, None, args)?;
            return Ok(found.defined()?.each().to_vec());
        };
        self.allow(lookup.purity)?;
        (lookup.function)(self, args).map_err(failed(PluginKind::Lookup, name))
    }

    pub(super) fn is_lazy_lookup(&self, name: &str) -> bool {
        (self.templar.registry.lookup(name)).is_some_and(|lookup| lookup.is_lazy)
    }

    /// Fails for what is volatile if the task is being rendered to be sent ahead.
    pub(super) fn allow(&self, purity: Purity) -> Result<()> {
        if purity == Purity::Volatile && !self.variables().allows_volatile() {
            return Err(Error::premature());
        }
        Ok(())
    }

    pub(super) fn eval_filter(
        &mut self,
        name: &str,
        input: &Expr,
        arguments: &[Argument],
    ) -> Result<Operand> {
        let input = self.eval(input)?;
        let input = self.force(input);
        let filter = self.templar.registry.filter(name);
        let (input, args) = match (filter.map(|it| (it.name, it.is_lazy)), arguments) {
            // The commonest filter of all need not evaluate a fallback that it does not use.
            (Some(("default", _)), [Argument::Positional(fallback)]) => {
                return if input.value.is_defined()? {
                    Ok(input)
                } else {
                    self.eval(fallback)
                };
            }
            // These pass an argument on, whose parts need not be rendered either.
            (Some(("default" | "ternary", _)), _) => {
                let mut input = self.current(input);
                let args = self.arguments(arguments, |cx, operand| {
                    let operand = cx.current(operand);
                    input.is_unresolved |= operand.is_unresolved;
                    Ok(operand.value)
                })?;
                (input, args)
            }
            (Some((_, true)), _) | (Some(("map", _)), [Argument::Named(..), ..]) => {
                (self.current(input), self.resolved_arguments(arguments)?)
            }
            _ => (
                self.resolve_deep(input)?.into(),
                self.resolved_arguments(arguments)?,
            ),
        };
        Ok(Operand {
            value: self.call_filter(filter, name, input.value, args)?,
            is_unresolved: input.is_unresolved,
        })
    }

    pub(super) fn eval_test(
        &mut self,
        name: &str,
        input: &Expr,
        arguments: &[Argument],
    ) -> Result<bool> {
        let test = self.templar.registry.test(name);
        let input = match test {
            Some(test) if test.is_lazy => self.top_of(input)?.value,
            _ => self.value_of(input)?,
        };
        let args = self.resolved_arguments(arguments)?;
        self.call_test(test, name, input, args)
    }

    fn call_filter(
        &mut self,
        builtin: Option<&Filter>,
        name: &str,
        input: Value,
        args: Args,
    ) -> Result<Value> {
        let Some(filter) = builtin else {
            return self.call_provided(PluginKind::Filter, name, Some(input), args);
        };
        self.allow(filter.purity)?;
        if !filter.takes_undefined
            && let Some(undefined) = [&input].into_iter().chain(args.values()).find(is_undefined)
        {
            return Ok(undefined.clone());
        }
        let keeps_markup = markup::is_safe(&input) && library::markup::is_kept_by(filter.name);
        match (filter.function)(self, input, args) {
            Ok(result) if keeps_markup => Ok(markup::safe(result)),
            other => other.map_err(failed(PluginKind::Filter, name)),
        }
    }

    fn call_test(
        &mut self,
        builtin: Option<&Test>,
        name: &str,
        input: Value,
        args: Args,
    ) -> Result<bool> {
        let Some(test) = builtin else {
            return ops::truthy(&self.call_provided(PluginKind::Test, name, Some(input), args)?);
        };
        self.allow(test.purity)?;
        if !test.takes_undefined
            && let Some(undefined) = [&input].into_iter().chain(args.values()).find(is_undefined)
        {
            undefined.clone().defined()?;
        }
        (test.function)(self, input, args).map_err(failed(PluginKind::Test, name))
    }

    /// Calls a provider's plugin. An undefined argument that it does not take is the result.
    fn call_provided(
        &mut self,
        kind: PluginKind,
        name: &str,
        input: Option<Value>,
        mut args: Args,
    ) -> Result<Value> {
        let provider = self.templar.registry.provider(kind, name);
        let provider = provider.ok_or_else(|| self.templar.unsupported(kind, name))?;
        self.allow(Purity::Volatile)?;
        if !self.templar.may_start_programs() {
            return Err(failed(kind, name)(Error::new(
                "a syntax check runs no plugin",
            )));
        }
        args.positional.splice(..0, input);
        if let Some(undefined) = args.values().find(is_undefined)
            && !provider.takes_undefined(kind, name)
        {
            return Ok(undefined.clone());
        }
        (provider.call(self, kind, name, args)).map_err(failed(kind, name))
    }
}

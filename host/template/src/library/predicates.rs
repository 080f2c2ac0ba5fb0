//! Tests of types, numbers, truth and task results.

use super::given::*;
use super::{Args, Context, Result, Test, functions, markup, strings};
use crate::ops::{self, Operator};
use wexec_vars::Mark;
use wexec_vars::Value;

pub fn test(name: &str) -> Option<Test> {
    Some(match name {
        "defined" => |_, value, args| bare(args, is_defined(&value)?),
        "undefined" => |_, value, args| bare(args, !is_defined(&value)?),
        "none" => |_, value, args| bare(args, value == Value::Null),
        "true" => |_, value, args| bare(args, value == Value::Bool(true)),
        "false" => |_, value, args| bare(args, value == Value::Bool(false)),
        "boolean" => |_, value, args| bare(args, matches!(value, Value::Bool(_))),
        "integer" => |_, value, args| bare(args, matches!(value, Value::Int(_) | Value::BigInt(_))),
        "float" => |_, value, args| bare(args, matches!(value, Value::Float(_))),
        "number" => |_, value, args| bare(args, ops::number(&value).is_some()),
        "string" => |_, value, args| bare(args, value.as_str().is_some() && is_defined(&value)?),
        "escaped" => |_, value, args| bare(args, markup::is_safe(&value)),
        "mapping" => |_, value, args| bare(args, is_mapping(&value)),
        "sequence" | "iterable" => {
            |_, value, args| bare(args, super::sequences::length(&value).is_ok())
        }
        "callable" => |_, value, args| bare(args, functions::is_callable(&value)),
        "lower" => |_, value, args| bare(args, strings::is_lower(&ops::text(&value)?)),
        "upper" => |_, value, args| bare(args, strings::is_upper(&ops::text(&value)?)),
        "filter" => |_, name, args| bare(args, super::filter(string(&name)?).is_some()),
        "test" => |_, name, args| bare(args, super::test(string(&name)?).is_some()),
        "nan" | "isnan" => {
            |_, value, args| bare(args, ops::number(&value).is_some_and(f64::is_nan))
        }
        "even" => |_, value, args| bare(args, remainder(&value, &Value::Int(2))? == 0.0),
        "odd" => |_, value, args| bare(args, remainder(&value, &Value::Int(2))? == 1.0),
        "divisibleby" => |_, value, args| Ok(remainder(&value, &only(args, "num")?)? == 0.0),
        "eq" | "equalto" | "==" => |_, value, args| holds(Operator::Equal, &value, args),
        "ne" | "!=" => |_, value, args| holds(Operator::NotEqual, &value, args),
        "lt" | "lessthan" | "<" => |_, value, args| holds(Operator::Less, &value, args),
        "le" | "<=" => |_, value, args| holds(Operator::AtMost, &value, args),
        "gt" | "greaterthan" | ">" => |_, value, args| holds(Operator::Greater, &value, args),
        "ge" | ">=" => |_, value, args| holds(Operator::AtLeast, &value, args),
        "sameas" => |_, value, args| Ok(is_same(&value, &only(args, "other")?)),
        "in" => |cx, value, args| contains(cx, &only(args, "seq")?, &value),
        "contains" => |cx, items, args| contains(cx, &items, &only(args, "value")?),
        "any" => |_, items, args| bare(args, has_item(&items, true)?),
        "all" => |_, items, args| bare(args, !has_item(&items, false)?),
        "truthy" => truthy,
        "falsy" => |cx, value, args| Ok(!truthy(cx, value, args)?),
        "failed" | "failure" => |_, result, args| bare(args, says(&result, "failed", false)?),
        "succeeded" | "success" | "successful" => {
            |_, result, args| bare(args, !says(&result, "failed", false)?)
        }
        "skipped" | "skip" => |_, result, args| bare(args, says(&result, "skipped", false)?),
        "unreachable" => |_, result, args| bare(args, says(&result, "unreachable", false)?),
        "reachable" => |_, result, args| bare(args, !says(&result, "unreachable", false)?),
        "started" => |_, result, args| bare(args, says(&result, "started", true)?),
        "finished" => |_, result, args| bare(args, says(&result, "finished", true)?),
        "changed" | "change" => |_, result, args| bare(args, has_changed(&result)?),
        "timedout" => |_, result, args| {
            bare(
                args,
                says(&result, "timedout", false)?
                    && says(&ops::item(&result, &"timedout".into()), "period", false)?,
            )
        },
        "vault_encrypted" => |_, value, args| match value {
            Value::Deferred(_) => bare(args, true),
            _ => bare(args, false),
        },
        _ => return None,
    })
}

fn is_defined(value: &Value) -> Result<bool> {
    Ok(value.is_defined()? && value.mark() != Mark::Missing)
}

fn remainder(value: &Value, divisor: &Value) -> Result<f64> {
    real(value)?;
    real(&ops::apply(Operator::Remainder, value, divisor)?)
}

fn holds(operator: Operator, value: &Value, args: Args) -> Result<bool> {
    ops::truthy(&ops::apply(operator, value, &only(args, "other")?)?)
}

fn contains(cx: &Context, container: &Value, item: &Value) -> Result<bool> {
    let known = cx.templar.indexes.contains(container, item);
    known.map_or_else(|| ops::contains(container, item), Ok)
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => std::sync::Arc::ptr_eq(a, b),
        (Value::Map(a), Value::Map(b)) => std::sync::Arc::ptr_eq(a, b),
        _ => a == b,
    }
}

fn has_item(items: &Value, truth: bool) -> Result<bool> {
    (ops::iterate(items)?.iter()).try_fold(false, |found, item| {
        Ok(found || ops::truthy(item)? == truth)
    })
}

fn truthy(_: &mut Context, value: Value, args: Args) -> Result<bool> {
    let [convert] = args.bind(["convert_bool"])?;
    match value.to_bool() {
        Some(switch) if convert.flag(false)? => Ok(switch),
        _ => ops::truthy(&value),
    }
}

fn says(result: &Value, key: &str, default: bool) -> Result<bool> {
    if is_mapping(result) {
        result.get(key).flag(default)
    } else {
        mistyped("a task's result", result)
    }
}

/// A loop's result may say so only in its items.
fn has_changed(result: &Value) -> Result<bool> {
    match (result.get("changed"), result.get("results")) {
        (None, Some(Value::List(items))) => (items.iter()).try_fold(false, |any, item| {
            Ok(any || item.get("changed").flag(false)?)
        }),
        _ => says(result, "changed", false),
    }
}

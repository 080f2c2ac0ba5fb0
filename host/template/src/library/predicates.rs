//! Tests of types, numbers, truth and task results.

use super::given::*;
use super::{Args, Context, Result, Test, functions, markup, strings};
use crate::ops::{self, Operator};
use wexec_vars::{Mark, Value};

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    Test::pure("defined", |_, value, args| bare(args, is_defined(&value)?)).taking_undefined().lazy(),
    Test::pure("undefined", |_, value, args| bare(args, !is_defined(&value)?)).taking_undefined().lazy(),
    Test::pure("none", |_, value, args| bare(args, value == Value::Null)).lazy(),
    Test::pure("true", |_, value, args| bare(args, value == Value::Bool(true))),
    Test::pure("false", |_, value, args| bare(args, value == Value::Bool(false))),
    Test::pure("boolean", |_, value, args| bare(args, matches!(value, Value::Bool(_)))),
    Test::pure("integer", |_, value, args| bare(args, matches!(value, Value::Int(_) | Value::BigInt(_)))),
    Test::pure("float", |_, value, args| bare(args, matches!(value, Value::Float(_)))),
    Test::pure("number", |_, value, args| bare(args, ops::number(&value).is_some())),
    Test::pure("string", |_, value, args| bare(args, value.as_str().is_some() && is_defined(&value)?)).lazy(),
    Test::pure("escaped", |_, value, args| bare(args, markup::is_safe(&value))),
    Test::pure("mapping", |_, value, args| bare(args, is_mapping(&value))).lazy(),
    Test::pure("sequence", |_, value, args| bare(args, super::sequences::length(&value).is_ok())).or(&["iterable"]),
    Test::pure("callable", |_, value, args| bare(args, functions::is_callable(&value))),
    Test::pure("lower", |_, value, args| bare(args, strings::is_lower(&ops::text(&value)?))),
    Test::pure("upper", |_, value, args| bare(args, strings::is_upper(&ops::text(&value)?))),
    Test::pure("filter", |cx, name, args| exists(cx, "filter", &name, args)),
    Test::pure("test", |cx, name, args| exists(cx, "test", &name, args)),
    Test::pure("nan", |_, value, args| bare(args, ops::number(&value).is_some_and(f64::is_nan))).or(&["isnan"]),
    Test::pure("even", |_, value, args| bare(args, remainder(&value, &Value::Int(2))? == 0.0)),
    Test::pure("odd", |_, value, args| bare(args, remainder(&value, &Value::Int(2))? == 1.0)),
    Test::pure("divisibleby", |_, value, args| Ok(remainder(&value, &only(args, "num")?)? == 0.0)),
    Test::pure("eq", |_, value, args| holds(Operator::Equal, &value, args)).or(&["equalto", "=="]),
    Test::pure("ne", |_, value, args| holds(Operator::NotEqual, &value, args)).or(&["!="]),
    Test::pure("lt", |_, value, args| holds(Operator::Less, &value, args)).or(&["lessthan", "<"]),
    Test::pure("le", |_, value, args| holds(Operator::AtMost, &value, args)).or(&["<="]),
    Test::pure("gt", |_, value, args| holds(Operator::Greater, &value, args)).or(&["greaterthan", ">"]),
    Test::pure("ge", |_, value, args| holds(Operator::AtLeast, &value, args)).or(&[">="]),
    Test::pure("sameas", |_, value, args| Ok(is_same(&value, &only(args, "other")?))),
    Test::pure("in", |cx, value, args| contains(cx, &only(args, "seq")?, &value)),
    Test::pure("contains", |cx, items, args| contains(cx, &items, &only(args, "value")?)),
    Test::pure("any", |_, items, args| bare(args, has_item(&items, true)?)),
    Test::pure("all", |_, items, args| bare(args, !has_item(&items, false)?)),
    Test::pure("truthy", truthy),
    Test::pure("falsy", |cx, value, args| Ok(!truthy(cx, value, args)?)),
    Test::pure("failed", |_, result, args| bare(args, says(&result, "failed", false)?)).or(&["failure"]),
    Test::pure("succeeded", |_, result, args| bare(args, !says(&result, "failed", false)?)).or(&["success", "successful"]),
    Test::pure("skipped", |_, result, args| bare(args, says(&result, "skipped", false)?)).or(&["skip"]),
    Test::pure("unreachable", |_, result, args| bare(args, says(&result, "unreachable", false)?)),
    Test::pure("reachable", |_, result, args| bare(args, !says(&result, "unreachable", false)?)),
    Test::pure("started", |_, result, args| bare(args, says(&result, "started", true)?)),
    Test::pure("finished", |_, result, args| bare(args, says(&result, "finished", true)?)),
    Test::pure("changed", |_, result, args| bare(args, has_changed(&result)?)).or(&["change"]),
    Test::pure("timedout", |_, result, args| {
        bare(
            args,
            says(&result, "timedout", false)?
                && says(&ops::item(&result, &"timedout".into()), "period", false)?,
        )
    }),
    Test::pure("vault_encrypted", |_, value, args| bare(args, matches!(value, Value::Deferred(_)))),
];

fn exists(cx: &Context, kind: &str, name: &Value, args: Args) -> Result<bool> {
    let name = string(name)?;
    let is_known = crate::Templar::has(kind, name) || cx.templar.registry.supports(kind, name);
    bare(args, is_known)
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
        Some(flag) if convert.flag(false)? => Ok(flag),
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

/// Returns whether a result is changed, which that of a loop may say only in its items.
fn has_changed(result: &Value) -> Result<bool> {
    match (result.get("changed"), result.get("results")) {
        (None, Some(Value::List(items))) => (items.iter()).try_fold(false, |any, item| {
            Ok(any || item.get("changed").flag(false)?)
        }),
        _ => says(result, "changed", false),
    }
}

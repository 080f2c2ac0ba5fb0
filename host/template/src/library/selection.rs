//! Filters that choose: among values, among items, and parts of items.

use super::given::*;
use super::{Args, Context, Filter, Result};
use crate::eval::context::Operand;
use crate::ops;
use wexec_vars::Value;

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("default", default).or(&["d"]).taking_undefined(),
    Filter::pure("mandatory", mandatory).taking_undefined().lazy(),
    Filter::pure("ternary", ternary).taking_undefined(),
    Filter::pure("type_debug", |_, value, args| bare(args, value.type_name())).taking_undefined(),
    Filter::pure("map", map),
    Filter::pure("select", |cx, items, args| select(cx, &items, None, args, true)),
    Filter::pure("reject", |cx, items, args| select(cx, &items, None, args, false)),
    Filter::pure("selectattr", |cx, items, args| select_by(cx, &items, args, true)).lazy(),
    Filter::pure("rejectattr", |cx, items, args| select_by(cx, &items, args, false)).lazy(),
    Filter::pure("extract", extract),
    Filter::pure("attr", attr),
];

/// The steps of an attribute such as `a.0.b`.
pub struct Attribute(Vec<Value>);

impl Attribute {
    pub fn new(attribute: Option<Value>) -> Attribute {
        let step = |step: &str| match step.parse::<usize>() {
            Ok(index) => index.into(),
            Err(_) => step.into(),
        };
        Attribute(match attribute.given() {
            Some(Value::Text(path)) => path.split('.').map(step).collect(),
            other => other.into_iter().collect(),
        })
    }

    pub fn of(&self, item: &Value) -> Value {
        (self.0.iter()).fold(item.clone(), |item, step| ops::item(&item, step))
    }

    /// Works as [`Attribute::of`] on an item that may be unrendered, and renders no part of the
    /// result.
    fn lazily(&self, cx: &mut Context, item: &Value) -> Operand {
        let item = Operand::unresolved(item.clone());
        let found = self.0.iter().fold(item, |item, step| cx.part(item, step));
        cx.current(found)
    }

    pub fn or_default(&self, item: &Value, default: Option<&Value>) -> Result<Value> {
        let found = self.of(item);
        Ok(match default {
            Some(default) if !found.is_defined()? => default.clone(),
            _ => found,
        })
    }
}

fn default(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [fallback, boolean] = args.bind(["default_value", "boolean"])?;
    let is_kept = value.is_defined()? && (!boolean.flag(false)? || ops::truthy(&value)?);
    Ok(if is_kept {
        value
    } else {
        fallback.unwrap_or_else(|| "".into())
    })
}

fn mandatory(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [message] = args.bind(["msg"])?;
    match value.defined() {
        Err(why) if why.is_undefined() => {
            fail(message.text_or(&format!("a mandatory variable is not defined: {why}"))?)
        }
        other => other,
    }
}

fn ternary(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [yes, no, none] = args.bind(["true_val", "false_val", "none_val"])?;
    let (yes, no) = (yes.required("true_val")?, no.required("false_val")?);
    Ok(match (&value, none.given()) {
        (Value::Undefined(_), _) => value,
        (Value::Null, Some(none)) => none,
        _ if ops::truthy(&value)? => yes,
        _ => no,
    })
}

/// Returns the items, or none for anything that is false, as Jinja's filters do.
fn items_or_none(items: &Value) -> Result<std::sync::Arc<Vec<Value>>> {
    if ops::truthy(items)? {
        ops::iterate(items)
    } else {
        Ok(Default::default())
    }
}

fn shift(args: &mut Args) -> Option<Value> {
    (!args.positional.is_empty()).then(|| args.positional.remove(0))
}

fn map(cx: &mut Context, items: Value, mut args: Args) -> Result<Value> {
    let items = items_or_none(&items)?;
    if let Some(name) = shift(&mut args) {
        let name = string(&name)?;
        let apply = |item: &Value| cx.filter(name, item.clone(), args.clone());
        return items.iter().map(apply).collect();
    }
    let [attribute, default] = args.bind(["attribute", "default"])?;
    let attribute = Attribute::new(Some(attribute.required("attribute")?));
    let default = default.given();
    let part = |item| match (attribute.lazily(cx, item).value, &default) {
        (found, Some(default)) if !found.is_defined()? => Ok(default.clone()),
        (found, _) => Ok(found),
    };
    items.iter().map(part).collect()
}

fn select_by(cx: &mut Context, items: &Value, mut args: Args, wanted: bool) -> Result<Value> {
    let attribute = shift(&mut args).required("attribute")?;
    select(cx, items, Some(attribute), args, wanted)
}

fn select(
    cx: &mut Context,
    items: &Value,
    attribute: Option<Value>,
    mut args: Args,
    wanted: bool,
) -> Result<Value> {
    let is_by_attribute = attribute.is_some();
    let (attribute, test) = (Attribute::new(attribute), shift(&mut args));
    let mut kept = Vec::new();
    for item in items_or_none(items)?.iter() {
        let tested = if is_by_attribute {
            let found = attribute.lazily(cx, item);
            cx.resolve_deep(found)?
        } else {
            item.clone()
        };
        let holds = match &test {
            Some(name) => cx.test(string(name)?, tested, args.clone())?,
            None => ops::truthy(&tested)?,
        };
        if holds == wanted {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn extract(_: &mut Context, key: Value, args: Args) -> Result<Value> {
    let [container, more] = args.bind(["container", "morekeys"])?;
    let steps = match more.given() {
        Some(Value::List(steps)) => steps.to_vec(),
        other => other.into_iter().collect(),
    };
    Ok(Attribute(steps).of(&ops::item(&container.required("container")?, &key)))
}

/// Returns an attribute. Unlike `.name`, it does not find a mapping's entries.
fn attr(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let name = only(args, "name")?;
    Ok(match value {
        Value::Object(_) | Value::Time(_) => ops::item(&value, &name),
        _ => ops::no_attribute(&value, &name),
    })
}

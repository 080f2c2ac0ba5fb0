//! Python's methods of `list` and `dict`.

use std::sync::Arc;

use super::given::*;
use super::{Args, Method, Mutator, Result, sequences};
use crate::eval::expression::key_of;
use crate::ops;
use wexec_vars::{Map, Value};

pub fn list_method(name: &str) -> Option<Method> {
    Some(match name {
        "index" => |items, args| position(list(items)?, &only(args, "value")?).map(Value::from),
        "count" => |items, args| {
            let wanted = only(args, "value")?;
            let count = |count, item| Ok(count + usize::from(ops::equal(item, &wanted)?));
            list(items)?.iter().try_fold(0, count).map(Value::from)
        },
        "copy" => |items, args| bare(args, list(items)?.to_vec()),
        _ => return None,
    })
}

pub fn map_method(name: &str) -> Option<Method> {
    Some(match name {
        "get" => |map, args| {
            let [key, default] = args.bind(["key", "default"])?;
            let key = key.required("key")?;
            Ok(if ops::contains(map, &key)? {
                ops::item(map, &key)
            } else {
                default.unwrap_or_default()
            })
        },
        "keys" => |map, args| bare(args, Value::List(ops::iterate(map)?)),
        "values" => |map, args| bare(args, Value::from_iter(mapping(map)?.values().cloned())),
        "items" => |map, args| bare(args, entries(map)?),
        "copy" => |map, args| bare(args, (*mapping(map)?).clone()),
        _ => return None,
    })
}

pub fn mutator(receiver: &Value, name: &str) -> Option<Mutator> {
    Some(match (receiver, name) {
        (Value::List(_), "append") => |items, args| grow(items, None, &[only(args, "object")?]),
        (Value::List(_), "extend") => {
            |items, args| grow(items, None, &ops::iterate(&only(args, "iterable")?)?)
        }
        (Value::List(_), "insert") => |items, args| {
            let [index, item] = args.bind(["index", "object"])?;
            grow(items, index, &[item.required("object")?])
        },
        (Value::List(_), "pop") => |items, args| {
            let ([index], items) = (args.bind(["index"])?, items_of(items));
            match usize::try_from(ops::from_start(index.whole_or(-1)?, items.len())) {
                Ok(index) if index < items.len() => Ok(items.remove(index)),
                _ => fail("the list has no such item"),
            }
        },
        (Value::List(_), "remove") => |items, args| {
            let index = position(list(items)?, &only(args, "value")?)?;
            items_of(items).remove(index);
            Ok(Value::Null)
        },
        (Value::List(_), "reverse") => {
            |items, args| args.bind([]).map(|[]| items_of(items).reverse()).map(none)
        }
        (Value::List(_), "clear") => {
            |items, args| args.bind([]).map(|[]| items_of(items).clear()).map(none)
        }
        (Value::List(_), "sort") => |items, args| {
            let [reverse] = args.bind(["reverse"])?;
            let sorted =
                sequences::sorted(list(items)?, reverse.flag(false)?, |item| Ok(item.clone()))?;
            *items = sorted.into_iter().map(|(_, item)| item).collect();
            Ok(Value::Null)
        },
        (Value::Map(_), "update") => {
            |map, args| dict(args).map(|new| entries_of(map).extend(new)).map(none)
        }
        (Value::Map(_), "clear") => {
            |map, args| args.bind([]).map(|[]| entries_of(map).clear()).map(none)
        }
        (Value::Map(_), "setdefault") => |map, args| {
            let [key, default] = args.bind(["key", "default"])?;
            let entry = entries_of(map).entry(key_of(key.required("key")?)?);
            Ok(entry.or_insert(default.unwrap_or_default()).clone())
        },
        (Value::Map(_), "pop") => |map, args| {
            let [key, default] = args.bind(["key", "default"])?;
            let key = key_of(key.required("key")?)?;
            let found = entries_of(map).shift_remove(&key).or(default);
            found.ok_or_else(|| failure(format!("there is no key '{key}'")))
        },
        (Value::Map(_), "popitem") => |map, args| match entries_of(map).pop() {
            Some((key, item)) => bare(args, pair(key, item)),
            None => fail("the mapping is empty"),
        },
        _ => return None,
    })
}

/// Returns Python's `dict(...)`.
pub fn dict(mut args: Args) -> Result<Map> {
    let named = args.named_map();
    args.named.clear();
    let entry = |entry: &Value| match &ops::iterate(entry)?[..] {
        [key, item] => Ok((key_of(key.clone())?, item.clone())),
        _ => fail("each item must be a pair of a key and a value"),
    };
    let mut map = match args.bind(["iterable"])? {
        [None] => Map::new(),
        [Some(given)] => match given.as_map() {
            Some(map) => Arc::unwrap_or_clone(map),
            None => ops::iterate(&given)?
                .iter()
                .map(entry)
                .collect::<Result<_>>()?,
        },
    };
    map.extend(named);
    Ok(map)
}

fn none((): ()) -> Value {
    Value::Null
}

fn items_of(value: &mut Value) -> &mut Vec<Value> {
    match value {
        Value::List(items) => Arc::make_mut(items),
        _ => unreachable!("`mutator` has seen that it is a list"),
    }
}

fn entries_of(value: &mut Value) -> &mut Map {
    match value {
        Value::Map(map) => Arc::make_mut(map),
        _ => unreachable!("`mutator` has seen that it is a map"),
    }
}

fn grow(items: &mut Value, index: Option<Value>, new: &[Value]) -> Result<Value> {
    let items = items_of(items);
    ops::bounded(items.len() + new.len(), ops::MAX_ITEMS)?;
    let end = items.len() as i128;
    let index = ops::from_start(index.whole_or(end)?, items.len()).clamp(0, end) as usize;
    items.splice(index..index, new.iter().cloned());
    Ok(Value::Null)
}

fn position(items: &[Value], wanted: &Value) -> Result<usize> {
    for (index, item) in items.iter().enumerate() {
        if ops::equal(item, wanted)? {
            return Ok(index);
        }
    }
    fail(format!("{} is not in the list", wanted.repr()))
}

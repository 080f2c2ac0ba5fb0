//! Filters that merge mappings, and turn them into lists and back.

use std::sync::Arc;

use super::given::*;
use super::{Args, Context, Filter, Result, sequences, sets};
use crate::eval::expression::key_of;
use crate::ops;
use wexec_vars::{Key, Map, Value};

pub const FILTERS: &[Filter] = &[
    Filter::pure("items", |_, map, args| bare(args, entries(&map)?)),
    Filter::pure("combine", combine),
    Filter::pure("community.general.dict_kv", |_, value, args| {
        Ok(Map::from([(key_of(only(args, "key")?)?, value)]).into())
    }),
    Filter::pure("community.general.lists_mergeby", lists_mergeby),
    Filter::pure("dict2items", dict2items),
    Filter::pure("items2dict", items2dict),
    Filter::pure("rekey_on_member", rekey_on_member),
    Filter::pure("subelements", subelements),
];

/// Returns whether to merge recursively, and what to do with two lists.
fn merge_options(args: Args) -> Result<(bool, String)> {
    const LIST_MERGES: [&str; 6] = [
        "replace",
        "keep",
        "append",
        "prepend",
        "append_rp",
        "prepend_rp",
    ];
    let [recursive, list_merge] = args.bind(["recursive", "list_merge"])?;
    let (recursive, list_merge) = (recursive.flag(false)?, list_merge.text_or("replace")?);
    if !LIST_MERGES.contains(&&*list_merge) {
        return fail(format!(
            "list_merge must be one of {}",
            LIST_MERGES.join(", ")
        ));
    }
    Ok((recursive, list_merge))
}

/// Merges the mappings, from any number of lists, that agree in the key given last.
fn lists_mergeby(_: &mut Context, first: Value, mut args: Args) -> Result<Value> {
    let mut terms = rest(&mut args);
    let key = key_of(terms.pop().required("index")?)?;
    let (recursive, list_merge) = merge_options(args)?;
    let mut keyed = Vec::new();
    for term in std::iter::once(&first).chain(&terms) {
        let items = list(term)?.iter();
        for item in items.flat_map(Value::each) {
            keyed.extend(
                mapping(item)?
                    .get(&key)
                    .map(|id| (id.clone(), item.clone())),
            );
        }
    }
    let mut merged = Map::new();
    for (id, item) in keyed {
        let earlier = merged.entry(key_of(id)?).or_insert_with(|| item.clone());
        *earlier = merge(earlier, &item, recursive, &list_merge, 0)?;
    }
    let merged: Vec<_> = merged.into_values().collect();
    let id = |item: &Value| Ok(mapping(item)?[&key].clone());
    let sorted = sequences::sorted(&merged, false, id)?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

fn combine(_: &mut Context, first: Value, mut args: Args) -> Result<Value> {
    let terms: Vec<Value> = std::iter::once(first).chain(rest(&mut args)).collect();
    let (recursive, list_merge) = merge_options(args)?;
    let maps = terms.iter().flat_map(Value::each);
    let maps: Vec<_> = maps.filter(|map| !matches!(map, Value::Null)).collect();
    let (earlier, last) = match &maps[..] {
        [] => return Ok(Map::new().into()),
        [only] => return Ok((*only).clone()),
        [earlier @ .., last] => (earlier, last),
    };
    if list_merge == "replace" && !recursive {
        let mut merged = Map::new();
        for map in maps {
            merged.extend(
                mapping(map)?
                    .iter()
                    .map(|(key, item)| (key.clone(), item.clone())),
            );
        }
        return Ok(merged.into());
    }
    let merge = |high, low: &&Value| merge(low, &high, recursive, &list_merge, 0);
    earlier.iter().rev().try_fold((*last).clone(), merge)
}

fn merge(
    low: &Value,
    high: &Value,
    recursive: bool,
    list_merge: &str,
    depth: usize,
) -> Result<Value> {
    ops::bounded(depth, 200)?;
    let (mut merged, new) = (Arc::unwrap_or_clone(mapping(low)?), mapping(high)?);
    if merged == *new {
        return Ok(high.clone());
    }
    for (key, new) in new.iter() {
        let item = match (merged.get(key), new) {
            (Some(old), _) if recursive && is_mapping(old) && is_mapping(new) => {
                merge(old, new, recursive, list_merge, depth + 1)?
            }
            (Some(old @ Value::List(_)), Value::List(_)) if list_merge != "replace" => {
                let old = if list_merge.ends_with("_rp") {
                    sets::without(old, new)?
                } else {
                    old.clone()
                };
                match list_merge {
                    "keep" => old,
                    "append" | "append_rp" => ops::apply(ops::Operator::Add, &old, new)?,
                    _ => ops::apply(ops::Operator::Add, new, &old)?,
                }
            }
            _ => new.clone(),
        };
        merged.insert(key.clone(), item);
    }
    Ok(merged.into())
}

fn entry_names(args: Args) -> Result<(Key, Key)> {
    let [key, value] = args.bind(["key_name", "value_name"])?;
    Ok((
        key.map_or(Ok("key".into()), key_of)?,
        value.map_or(Ok("value".into()), key_of)?,
    ))
}

fn dict2items(_: &mut Context, map: Value, args: Args) -> Result<Value> {
    let (key_name, value_name) = entry_names(args)?;
    Ok(as_items(&*mapping(&map)?, &key_name, &value_name).into())
}

/// Returns each entry as a mapping, which has the entry's key and value under these names.
pub fn as_items(map: &Map, key_name: &Key, value_name: &Key) -> Vec<Value> {
    let item = |(key, value): (&Key, &Value)| {
        let key = (key_name.clone(), key.clone().into());
        Map::from([key, (value_name.clone(), value.clone())]).into()
    };
    map.iter().map(item).collect()
}

fn member(item: &Value, name: &Key) -> Result<Value> {
    let found = match (item.as_list(), name) {
        (Some(_), Key::Int(_)) => ops::item(item, &name.clone().into()).defined().ok(),
        _ => mapping(item)?.get(name).cloned(),
    };
    found.ok_or_else(|| failure(format!("an item has no key '{name}'")))
}

fn items2dict(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let (key_name, value_name) = entry_names(args)?;
    let entry = |item| {
        Ok((
            key_of(member(item, &key_name)?)?,
            member(item, &value_name)?,
        ))
    };
    list(&items)?
        .iter()
        .map(entry)
        .collect::<Result<Map>>()
        .map(Value::from)
}

/// Returns a list's items, or a mapping's values.
fn elements(value: &Value) -> Result<Vec<Value>> {
    match value.as_map() {
        Some(map) => Ok(map.values().cloned().collect()),
        None => list(value).map(<[Value]>::to_vec),
    }
}

fn rekey_on_member(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [name, duplicates] = args.bind(["key", "duplicates"])?;
    let name = key_of(name.required("key")?)?;
    let may_overwrite = match &*duplicates.text_or("error")? {
        "error" => false,
        "overwrite" => true,
        _ => return fail("duplicates must be error or overwrite"),
    };
    let mut map = Map::new();
    for item in elements(&items)? {
        let key = key_of(member(&item, &name)?)?;
        if map.insert(key.clone(), item).is_some() && !may_overwrite {
            return fail(format!("the key '{key}' is not unique"));
        }
    }
    Ok(map.into())
}

fn subelements(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [path, skip_missing] = args.bind(["subelements", "skip_missing"])?;
    let skip_missing = skip_missing.flag(false)?;
    let path: Vec<Value> = match path.required("subelements")? {
        Value::Text(path) => path.split('.').map(Value::from).collect(),
        other => list(&other)?.to_vec(),
    };
    let mut pairs = Vec::new();
    'items: for item in elements(&items)? {
        let mut inner = item.clone();
        for step in &path {
            let step = key_of(step.clone())?;
            if skip_missing && !mapping(&inner)?.contains_key(&step) {
                continue 'items;
            }
            inner = member(&inner, &step)?;
        }
        pairs.extend(
            list(&inner)?
                .iter()
                .map(|inner| pair(item.clone(), inner.clone())),
        );
        ops::bounded(pairs.len(), ops::MAX_ITEMS)?;
    }
    Ok(pairs.into())
}

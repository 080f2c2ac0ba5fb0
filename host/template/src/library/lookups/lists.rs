//! Lookups that only reshape their terms.

use super::{bool_option, inline_options, terms};
use crate::library::mappings::as_items;
use crate::library::sequences::flatten;
use crate::{Args, Context, Error, Result, fail, library, ops};
use wexec_vars::Value;

pub fn items(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    Ok(flatten(&terms(args, [])?.0, 1, false))
}

pub fn indexed_items(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let indexed = items(cx, args)?.into_iter().enumerate();
    Ok(indexed
        .map(|(index, item)| Value::tuple([index.into(), item]))
        .collect())
}

pub fn flattened(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (mut pending, mut flat) = (terms(args, [])?.0, Vec::new());
    while let Some(item) = pending.pop() {
        match item {
            // A tuple stays whole.
            Value::List(items) => pending.extend_from_slice(&items),
            Value::Null => {}
            other => flat.push(other),
        }
    }
    flat.reverse();
    Ok(flat)
}

pub fn dict(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    for term in terms(args, [])?.0 {
        let map = term
            .as_map()
            .ok_or_else(|| Error::new(format!("it needs a mapping, not {}", term.type_name())))?;
        entries.extend(as_items(&map, &"key".into(), &"value".into()));
    }
    Ok(entries)
}

pub fn subelements(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, []) = terms(args, [])?;
    let [parents, Value::Text(path), flags @ ..] = &terms[..] else {
        return fail("it needs a list, the name of a list in each item, and perhaps flags");
    };
    let skips = bool_option(
        flags.first().and_then(|flags| flags.get("skip_missing")),
        false,
    )?;
    let is_skipped = |value: &Value| value.get("skipped") == Some(Value::Bool(true));
    let parents = match parents.as_map() {
        Some(_) if is_skipped(parents) => Vec::new(),
        Some(map) => map.values().cloned().collect(),
        None => ops::iterate(parents)?.to_vec(),
    };
    let mut pairs = Vec::new();
    for parent in parents.iter().filter(|parent| !is_skipped(parent)) {
        match path
            .split('.')
            .try_fold(parent.clone(), |value, key| value.get(key))
        {
            Some(Value::List(children)) => {
                // As in Ansible, the parent comes without the list.
                let mut parent = parent.clone();
                if let Value::Map(map) = &mut parent {
                    std::sync::Arc::make_mut(map).shift_remove(&**path);
                }
                pairs.extend(
                    children
                        .iter()
                        .map(|child| Value::tuple([parent.clone(), child.clone()])),
                );
            }
            None if skips => {}
            None => {
                return fail(format!(
                    "an item has no '{}'; skip_missing passes over those",
                    &**path
                ));
            }
            Some(other) => {
                return fail(format!(
                    "'{}' must be a list, not {}",
                    &**path,
                    other.defined()?.type_name()
                ));
            }
        }
    }
    Ok(pairs)
}

/// Returns each term as a list.
fn columns(args: Args) -> Result<Vec<Vec<Value>>> {
    let (terms, []) = terms(args, [])?;
    if terms.is_empty() {
        return fail("it needs at least one list");
    }
    terms
        .iter()
        .map(|term| Ok(ops::iterate(term)?.to_vec()))
        .collect()
}

pub fn nested(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    let mut rows = vec![Vec::new()];
    for column in columns(args)? {
        ops::bounded(rows.len().saturating_mul(column.len()), ops::MAX_ITEMS)?;
        let extended = |row: &Vec<Value>| {
            column
                .iter()
                .map(|item| [&row[..], std::slice::from_ref(item)].concat())
                .collect::<Vec<_>>()
        };
        rows = rows.iter().flat_map(extended).collect();
    }
    Ok(rows
        .iter()
        .map(|row| flatten(row, 1, false).into())
        .collect())
}

pub fn together(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    let columns = columns(args)?;
    let row = |index: usize| {
        columns
            .iter()
            .map(|column| column.get(index).cloned().unwrap_or_default())
            .collect::<Vec<_>>()
    };
    let length = columns.iter().map(Vec::len).max().unwrap_or(0);
    Ok((0..length)
        .map(|index| flatten(&row(index), 1, false).into())
        .collect())
}

pub fn random_choice(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    match terms(args, [])?.0 {
        none if none.is_empty() => Ok(none),
        terms => Ok(vec![cx.filter("random", terms.into(), Args::default())?]),
    }
}

/// Counts as `start=1 end=9 stride=2 format=web%02d` or `1-9/2:web%02d` says.
pub fn sequence(_: &mut Context, mut args: Args) -> Result<Vec<Value>> {
    if args.positional.is_empty() {
        args.positional.push("".into());
    }
    let mut all = Vec::new();
    for term in &args.positional {
        let (short, mut options) = inline_options(
            &ops::text(term)?,
            &args,
            &["start", "end", "count", "stride", "format"],
        )?;
        let mut rest = short.as_str();
        for (separator, name) in [(':', "format"), ('/', "stride"), ('-', "end")] {
            if let Some((before, value)) = rest.split_once(separator) {
                options.insert(name.into(), value.into());
                rest = before;
            }
        }
        if !rest.is_empty() {
            options.insert(
                if options.contains_key("end") {
                    "start"
                } else {
                    "end"
                }
                .into(),
                rest.into(),
            );
        }
        let number = |name: &str| {
            options
                .get(name)
                .map(|value| whole_number(name, value))
                .transpose()
        };
        let (start, stride) = (
            number("start")?.unwrap_or(1),
            number("stride")?.unwrap_or(1),
        );
        let count = match (number("end")?, number("count")?) {
            _ if stride == 0 => 0,
            (None, Some(count)) => count.max(0),
            (Some(end), None) if (end - start).signum() != -stride.signum() => {
                (end - start) / stride + 1
            }
            (Some(_), None) => return fail("the stride leads away from the end"),
            _ => return fail("it needs either end or count"),
        };
        ops::bounded(count as usize, ops::MAX_ITEMS)?;
        let format = options
            .get("format")
            .map_or(Ok("%d".to_owned()), ops::text)?;
        for index in 0..count {
            all.push(library::percent_format(&format, &Value::Int(start + index * stride))?.into());
        }
    }
    Ok(all)
}

fn whole_number(name: &str, value: &Value) -> Result<i128> {
    let text = ops::text(value)?;
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed
        .map(i128::from)
        .map_err(|_| Error::new(format!("{name} must be a whole number, not '{text}'")))
}

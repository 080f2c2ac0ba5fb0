//! Filters that measure, order and regroup items.

use std::cmp::Ordering;

use super::given::*;
use super::selection::Attribute;
use super::{Args, Context, Filter, Result};
use crate::ops::{self, MAX_ITEMS, Operator};
use wexec_vars::Value;

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("length", |_, value, args| bare(args, length(&value)?)).or(&["count"]).lazy(),
    Filter::pure("list", |_, value, args| bare(args, ops::iterate(&value)?.to_vec())).lazy(),
    Filter::pure("first", |_, value, args| bare(args, or_empty(ops::iterate(&value)?.first()))).lazy(),
    Filter::pure("last", |_, value, args| bare(args, or_empty(ops::iterate(&value)?.last()))).lazy(),
    Filter::pure("reverse", |_, value, args| match value {
        Value::Text(text) => bare(args, text.chars().rev().collect::<String>()),
        other => bare(
            args,
            Value::from_iter(ops::iterate(&other)?.iter().rev().cloned()),
        ),
    }).lazy(),
    Filter::pure("join", |_, items, args| {
        let [separator, attribute] = args.bind(["d", "attribute"])?;
        let (items, attribute) = (ops::iterate(&items)?, Attribute::new(attribute));
        let parts = items.iter().map(|item| ops::text(&attribute.of(item)));
        joined(parts, &separator.text_or("")?).map(Value::from)
    }),
    Filter::pure("sum", sum),
    Filter::pure("min", |_, items, args| extreme(&items, args, Ordering::Less)),
    Filter::pure("max", |_, items, args| extreme(&items, args, Ordering::Greater)),
    Filter::pure("sort", sort),
    Filter::pure("dictsort", dictsort),
    Filter::pure("groupby", groupby),
    Filter::pure("batch", batch),
    Filter::pure("slice", slice),
    Filter::pure("flatten", |_, items, args| {
        let [levels, skip_nulls] = args.bind(["levels", "skip_nulls"])?;
        let items = ops::iterate(&ops::resolved(&items)?)?;
        Ok(flatten(&items, levels.whole_or(i128::MAX)?, skip_nulls.flag(true)?).into())
    }),
    Filter::pure("zip", |_, first, mut args| {
        let columns = columns(first, &mut args)?;
        let lengths = || columns.iter().map(Vec::len);
        let [strict] = args.bind(["strict"])?;
        if strict.flag(false)? && lengths().min() != lengths().max() {
            return fail("the lists differ in length");
        }
        rows(&columns, lengths().min(), &Value::Null)
    }),
    Filter::pure("zip_longest", |_, first, mut args| {
        let columns = columns(first, &mut args)?;
        let [fill] = args.bind(["fillvalue"])?;
        rows(
            &columns,
            columns.iter().map(Vec::len).max(),
            &fill.unwrap_or_default(),
        )
    }),
    Filter::pure("product", product),
    Filter::pure("permutations", |_, items, args| arrangements(&items, args.bind(["r"])?, true)),
    Filter::pure("combinations", |_, items, args| arrangements(&items, [Some(only(args, "r")?)], false)),
];

pub fn length(value: &Value) -> Result<usize> {
    match value {
        Value::Text(text) => Ok(text.chars().count()),
        Value::Bytes(bytes) => Ok(bytes.len()),
        Value::List(items) | Value::Tuple(items) => Ok(items.len()),
        Value::Map(map) => Ok(map.len()),
        Value::Object(object) => Ok(object.count()),
        other => mistyped("something with a length", other),
    }
}

pub fn or_empty(item: Option<&Value>) -> Value {
    item.cloned()
        .unwrap_or_else(|| Value::undefined("there is no item: the sequence is empty"))
}

/// Returns what a value is compared as.
pub fn folded(value: Value, is_case_sensitive: bool) -> Value {
    match value {
        Value::Text(text) if !is_case_sensitive => text.to_lowercase().into(),
        other => other,
    }
}

/// Returns each item after its key, in a stable order.
pub fn sorted(
    items: &[Value],
    reverse: bool,
    mut key: impl FnMut(&Value) -> Result<Value>,
) -> Result<Vec<(Value, Value)>> {
    let keyed = items.iter().map(|item| Ok((key(item)?, item.clone())));
    merge_sort(
        keyed.collect::<Result<_>>()?,
        if reverse {
            Ordering::Greater
        } else {
            Ordering::Less
        },
    )
}

/// Sorts by key. The standard sort cannot stop at an error, and may panic if the order is not
/// total.
fn merge_sort(mut items: Vec<(Value, Value)>, first: Ordering) -> Result<Vec<(Value, Value)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut right = merge_sort(items.split_off(items.len() / 2), first)?
        .into_iter()
        .peekable();
    for left in merge_sort(items, first)? {
        while let Some((key, _)) = right.peek()
            && ops::compare(key, &left.0)? == first
        {
            merged.extend(right.next());
        }
        merged.push(left);
    }
    merged.extend(right);
    Ok(merged)
}

fn sort(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [reverse, case, attribute] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let case = case.flag(false)?;
    let attributes: Vec<_> = match attribute {
        Some(Value::Text(names)) => names
            .split(',')
            .map(|name| Attribute::new(Some(name.into())))
            .collect(),
        other => vec![Attribute::new(other)],
    };
    let key = |item: &Value| {
        Ok(attributes
            .iter()
            .map(|by| folded(by.of(item), case))
            .collect())
    };
    let sorted = sorted(&ops::iterate(&items)?, reverse.flag(false)?, key)?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

fn dictsort(_: &mut Context, map: Value, args: Args) -> Result<Value> {
    let [case, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let case = case.flag(false)?;
    let by = match &*by.text_or("key")? {
        "key" => 0,
        "value" => 1,
        _ => return fail("it sorts by key or by value"),
    };
    let key = |entry: &Value| Ok(folded(list(entry)?[by].clone(), case));
    let sorted = sorted(&entries(&map)?, reverse.flag(false)?, key)?;
    Ok(sorted.into_iter().map(|(_, entry)| entry).collect())
}

fn groupby(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [attribute, default, case] = args.bind(["attribute", "default", "case_sensitive"])?;
    let attribute = Attribute::new(Some(attribute.required("attribute")?));
    let (default, case) = (default.given(), case.flag(false)?);
    let key = |item: &Value| attribute.or_default(item, default.as_ref());
    let sorted = sorted(&ops::iterate(&items)?, false, |item| {
        Ok(folded(key(item)?, case))
    })?;
    let groups = sorted.chunk_by(|a, b| ops::equal(&a.0, &b.0) == Ok(true));
    groups
        .map(|group| {
            Ok(pair(
                key(&group[0].1)?,
                Value::from_iter(group.iter().map(|(_, item)| item.clone())),
            ))
        })
        .collect()
}

fn extreme(items: &Value, args: Args, wanted: Ordering) -> Result<Value> {
    let [case, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let (case, attribute, items) = (
        case.flag(false)?,
        Attribute::new(attribute),
        ops::iterate(items)?,
    );
    let key = |item| folded(attribute.of(item), case);
    let mut best = None;
    for item in items.iter() {
        if best.map_or(Ok(wanted), |best| ops::compare(&key(item), &key(best)))? == wanted {
            best = Some(item);
        }
    }
    Ok(or_empty(best))
}

fn sum(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let (attribute, items) = (Attribute::new(attribute), ops::iterate(&items)?);
    let mut parts = items.iter().map(|item| attribute.of(item));
    match start.unwrap_or(Value::Int(0)) {
        Value::Text(_) => fail("it cannot add up texts; use `join`"),
        // Adding one list at a time would copy the total each time.
        Value::List(start) => {
            let mut total = start.to_vec();
            for part in parts {
                total.extend_from_slice(list(&part)?);
                ops::bounded(total.len(), MAX_ITEMS)?;
            }
            Ok(total.into())
        }
        start => parts.try_fold(start, |total, part| {
            ops::apply(Operator::Add, &total, &part)
        }),
    }
}

fn count_and_fill(args: Args, name: &str) -> Result<(usize, Option<Value>)> {
    let [count, fill] = args.bind([name, "fill_with"])?;
    match count.size_or(0)? {
        0 => fail(format!("'{name}' must be at least 1")),
        count => ops::bounded(count, MAX_ITEMS).map(|()| (count, fill.given())),
    }
}

fn batch(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let (size, fill) = count_and_fill(args, "linecount")?;
    let batch = |items: &[Value]| {
        Value::from_iter(items.iter().chain(fill.iter().cycle()).take(size).cloned())
    };
    Ok(ops::iterate(&items)?.chunks(size).map(batch).collect())
}

fn slice(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let ((count, fill), items) = (count_and_fill(args, "slices")?, ops::iterate(&items)?);
    let (size, longer) = (items.len() / count, items.len() % count);
    let start = |index: usize| index * size + index.min(longer);
    let slice = |index| {
        let fill = if index >= longer { fill.as_ref() } else { None };
        Value::from_iter(
            items[start(index)..start(index + 1)]
                .iter()
                .chain(fill)
                .cloned(),
        )
    };
    Ok((0..count).map(slice).collect())
}

/// Returns the items, with those of inner lists in their place, to so many levels.
pub fn flatten(items: &[Value], levels: i128, skip_nulls: bool) -> Vec<Value> {
    let mut flat = Vec::new();
    for item in items {
        match item {
            Value::Null if skip_nulls => {}
            Value::Text(text) if skip_nulls && matches!(&**text, "None" | "null") => {}
            Value::List(inner) | Value::Tuple(inner) if levels > 0 => {
                flat.extend(flatten(inner, levels - 1, skip_nulls))
            }
            other => flat.push(other.clone()),
        }
    }
    flat
}

fn columns(first: Value, args: &mut Args) -> Result<Vec<Vec<Value>>> {
    let all = std::iter::once(first).chain(rest(args));
    all.map(|column| Ok(ops::iterate(&column)?.to_vec()))
        .collect()
}

fn rows(columns: &[Vec<Value>], count: Option<usize>, fill: &Value) -> Result<Value> {
    let count = count.unwrap_or(0);
    ops::bounded(count.saturating_mul(columns.len()), MAX_ITEMS)?;
    let row = |index| {
        Value::tuple(
            columns
                .iter()
                .map(|column| column[..].get(index).unwrap_or(fill).clone()),
        )
    };
    Ok((0..count).map(row).collect())
}

fn product(_: &mut Context, first: Value, mut args: Args) -> Result<Value> {
    let columns = columns(first, &mut args)?;
    let [repeat] = args.bind(["repeat"])?;
    let width = columns.len().saturating_mul(repeat.size_or(1)?);
    ops::bounded(width, MAX_ITEMS)?;
    let columns = || columns.iter().cycle().take(width);
    let count = columns().map(Vec::len).fold(1, usize::saturating_mul);
    ops::bounded(count.saturating_mul(width), MAX_ITEMS)?;
    let row = |index: usize| {
        let mut stride = count;
        Value::tuple(columns().map(|column| {
            stride /= column.len();
            column[index / stride % column.len()].clone()
        }))
    };
    Ok((0..count).map(row).collect())
}

fn arrangements(items: &Value, [size]: [Option<Value>; 1], is_ordered: bool) -> Result<Value> {
    let items = ops::iterate(items)?;
    let (length, size) = (items.len(), size.size_or(items.len())?);
    if size > length {
        return Ok(Vec::new().into());
    }
    let count = if is_ordered {
        (0..size)
            .map(|taken| (length - taken) as f64)
            .product::<f64>()
    } else {
        (0..size)
            .map(|taken| (length - taken) as f64 / (size - taken) as f64)
            .product()
    };
    ops::bounded((count * size as f64) as usize, MAX_ITEMS)?;
    let (mut rows, mut chosen, mut next) = (Vec::new(), Vec::<usize>::new(), 0);
    loop {
        if chosen.len() == size {
            rows.push(Value::tuple(
                chosen.iter().map(|index| items[*index].clone()),
            ));
        } else {
            let end = if is_ordered {
                length
            } else {
                length + chosen.len() + 1 - size
            };
            if let Some(index) = (next..end).find(|index| !is_ordered || !chosen.contains(index)) {
                chosen.push(index);
                next = if is_ordered { 0 } else { index + 1 };
                continue;
            }
        }
        match chosen.pop() {
            Some(last) => next = last + 1,
            None => return Ok(rows.into()),
        }
    }
}

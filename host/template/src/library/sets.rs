//! Lists as sets. Numbers come out in Python's order. For other items that differs from run to run,
//! and here is the order in which they first appear.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::given::*;
use super::selection::Attribute;
use super::set_order::Set;
use super::{Args, Context, Filter, Result, Test, sequences};
use crate::ops;
use wexec_vars::{Time, Value};

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("unique", unique),
    Filter::pure("union", |_, a, args| combined(&a, args, |a, b| a.union(b), |_, _| true)),
    Filter::pure("intersect", |_, a, args| combined(&a, args, |a, b| a.intersection(b), |in_a, in_b| in_a && in_b)),
    Filter::pure("difference", |_, a, args| combined(&a, args, |a, b| a.difference(b), |_, in_b| !in_b)),
    Filter::pure("symmetric_difference", |_, a, args| {
        combined(&a, args, |a, b| a.symmetric_difference(b), |in_a, in_b| in_a != in_b)
    }),
];

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    Test::pure("subset", |_, a, args| Ok(set(&a)?.is_subset(&set(&only(args, "b")?)?))).or(&["issubset"]),
    Test::pure("superset", |_, a, args| Ok(set(&a)?.is_superset(&set(&only(args, "b")?)?))).or(&["issuperset"]),
];

/// Plain data that is hashed and compared as Python compares it.
#[derive(Clone)]
struct Member(Value);

impl PartialEq for Member {
    fn eq(&self, other: &Member) -> bool {
        ops::equal(&self.0, &other.0) == Ok(true)
    }
}

impl Eq for Member {}

impl Hash for Member {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Value::Text(text) => text.hash(state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::Time(time) => match &**time {
                // The same moment can be written in several zones.
                Time::DateTime(at, Some(zone)) => zone.offset.to_timestamp(*at).ok().hash(state),
                other => other.iso().hash(state),
            },
            Value::List(items) | Value::Tuple(items) => items
                .iter()
                .for_each(|item| Member(item.clone()).hash(state)),
            // The order of entries must not count.
            Value::Map(map) => {
                let hashes = map.iter().map(|(key, item)| {
                    let mut entry = DefaultHasher::new();
                    (key, Member(item.clone())).hash(&mut entry);
                    entry.finish()
                });
                hashes.fold(0, u64::wrapping_add).hash(state);
            }
            other => ops::number(other)
                .map(|number| (number + 0.0).to_bits())
                .hash(state),
        }
    }
}

fn members(items: &Value) -> Result<Vec<Member>> {
    ops::iterate(items)?
        .iter()
        .map(|item| ops::resolved(item).map(Member))
        .collect()
}

fn set(items: &Value) -> Result<HashSet<Member>> {
    members(items).map(HashSet::from_iter)
}

fn combined(
    a: &Value,
    args: Args,
    of_numbers: for<'a> fn(Set<'a>, Set<'a>) -> Set<'a>,
    keeps: fn(bool, bool) -> bool,
) -> Result<Value> {
    let b = only(args, "b")?;
    let items = (ops::iterate(a)?, ops::iterate(&b)?);
    if let Some((a, b)) = Set::of(&items.0).and_then(|a| Some((a, Set::of(&items.1)?))) {
        return Ok(of_numbers(a, b).into_list());
    }
    let (a, b) = (members(a)?, members(&b)?);
    let (in_a, in_b): (HashSet<_>, HashSet<_>) = (a.iter().collect(), b.iter().collect());
    let mut seen = HashSet::new();
    let kept = (a.iter().chain(&b))
        .filter(|item| keeps(in_a.contains(item), in_b.contains(item)) && seen.insert(*item));
    Ok(kept.map(|item| item.0.clone()).collect())
}

fn unique(_: &mut Context, items: Value, args: Args) -> Result<Value> {
    let [case, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let items = ops::iterate(&items)?;
    // Ansible heeds case as soon as one item is a container.
    let is_container = |item: &Value| matches!(item, Value::List(_)) || is_mapping(item);
    let case = case.flag(attribute.is_none() && items.iter().any(is_container))?;
    let attribute = Attribute::new(attribute);
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in items.iter() {
        let key = sequences::folded(ops::resolved(&attribute.of(item))?, case);
        if seen.insert(Member(key)) {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

/// Returns the items of `a`, repeated ones too, that are not in `b`.
pub fn without(a: &Value, b: &Value) -> Result<Value> {
    let b = set(b)?;
    let kept = members(a)?.into_iter().filter(|item| !b.contains(item));
    Ok(kept.map(|item| item.0).collect())
}

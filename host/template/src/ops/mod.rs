//! Python's operators on values. An undefined operand is an error.

pub(crate) mod arithmetic;

use std::cmp::Ordering;
use std::sync::Arc;

pub use self::arithmetic::{integer, number};
use crate::library::markup;
use crate::{Error, Result, eval::heights, fail, library};
use wexec_vars::{Key, MAX_DEPTH, Mark, Text, Time, Value, raw_bytes};

/// The longest text that a template may make.
pub const MAX_BYTES: usize = 256 << 20;
/// The most items in a list that a template makes.
pub const MAX_ITEMS: usize = 10_000_000;

/// An operator with two operands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `>`
    Greater,
    /// `>=`
    AtLeast,
    /// `in`
    In,
    /// `not in`
    NotIn,
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `//`
    FloorDivide,
    /// `%`
    Remainder,
    /// `**`
    Power,
    /// `~`
    Concatenate,
}

/// Applies an operator.
pub fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    use Operator::*;
    let (left, right) = (require(left)?, require(right)?);
    Ok(match (operator, left, right) {
        (Equal, ..) => equal(left, right)?.into(),
        (NotEqual, ..) => (!equal(left, right)?).into(),
        (Less, ..) => compare(left, right)?.is_lt().into(),
        (AtMost, ..) => compare(left, right)?.is_le().into(),
        (Greater, ..) => compare(left, right)?.is_gt().into(),
        (AtLeast, ..) => compare(left, right)?.is_ge().into(),
        (In, ..) => contains(right, left)?.into(),
        (NotIn, ..) => (!contains(right, left)?).into(),
        (Add, Value::Text(_), Value::Text(_))
            if markup::is_safe(left) || markup::is_safe(right) =>
        {
            markup::safe(apply(
                Concatenate,
                &markup::escaped(left)?,
                &markup::escaped(right)?,
            )?)
        }
        (Concatenate, ..) | (Add, Value::Text(_), Value::Text(_)) => {
            let joined = text(left)? + &text(right)?;
            bounded(joined.len(), MAX_BYTES)?;
            joined.into()
        }
        (Add, Value::Bytes(a), Value::Bytes(b)) => {
            bounded(a.len() + b.len(), MAX_BYTES)?;
            Value::Bytes([&**a, b].concat().into())
        }
        (Add, Value::List(a) | Value::Tuple(a), Value::List(b) | Value::Tuple(b)) => {
            bounded(a.len() + b.len(), MAX_ITEMS)?;
            same_kind(left, a.iter().chain(b.iter()).cloned().collect())
        }
        (Multiply, whole @ Value::Text(text), Value::Int(times))
        | (Multiply, Value::Int(times), whole @ Value::Text(text)) => {
            let times = repetitions(text.len(), *times, MAX_BYTES)?;
            same_kind(whole, text.repeat(times).into())
        }
        (Multiply, whole @ (Value::List(items) | Value::Tuple(items)), Value::Int(times))
        | (Multiply, Value::Int(times), whole @ (Value::List(items) | Value::Tuple(items))) => {
            let count = items.len() * repetitions(items.len(), *times, MAX_ITEMS)?;
            same_kind(whole, items.iter().cycle().take(count).cloned().collect())
        }
        (Remainder, Value::Text(format), _) if markup::is_safe(left) => {
            markup::safe(library::percent_format(format, &markup::inserted(right)?)?.into())
        }
        (Remainder, Value::Text(format), _) => library::percent_format(format, right)?.into(),
        _ => arithmetic::apply(operator, left, right)?,
    })
}

/// Returns `made` as a tuple if `source` is a tuple, and as markup if `source` is markup.
fn same_kind(source: &Value, made: Value) -> Value {
    match (source, made) {
        (Value::Tuple(_), Value::List(items)) => Value::Tuple(items),
        (_, made) if markup::is_safe(source) => markup::safe(made),
        (_, made) => made,
    }
}

fn require(value: &Value) -> Result<&Value> {
    match value {
        Value::Undefined(_) => value.clone().defined().map(|_| value),
        _ => Ok(value),
    }
}

/// Fails if a result's size is over its limit.
pub fn bounded(size: usize, most: usize) -> Result<()> {
    if size <= most {
        Ok(())
    } else {
        fail(format!("the result is too large: the limit is {most}"))
    }
}

fn repetitions(length: usize, times: i128, most: usize) -> Result<usize> {
    let times = times.clamp(0, most as i128 + 1) as usize;
    bounded(length.saturating_mul(times), most).map(|()| times)
}

/// Returns Python's `str(value)`, unless something in the value is undefined.
pub fn text(value: &Value) -> Result<String> {
    match value {
        Value::Text(text) => Ok((**text).to_owned()),
        other => Ok(resolved(other)?.to_string()),
    }
}

/// Returns Ansible's `to_text`: as [`text`], but bytes are decoded.
pub fn decoded(value: &Value) -> Result<String> {
    match value {
        Value::Bytes(bytes) => Ok(raw_bytes::decode(bytes).into()),
        other => text(other),
    }
}

/// Returns the value as a template's output writes it.
pub fn printed(value: &Value) -> Result<String> {
    match value {
        Value::Omit => Ok(String::new()),
        Value::Text(_) | Value::Bytes(_) => decoded(value),
        other => Ok(plain(other)?.to_string()),
    }
}

/// Returns the value with its objects read, and without what is omitted. Anything undefined is an
/// error.
pub fn resolved(value: &Value) -> Result<Value> {
    Ok(make_plain(value, false, 0, &mut 0)?.unwrap_or_else(|| value.clone()))
}

/// Returns the value as a template's result: [`resolved`], with lists for tuples and text for
/// markup.
pub fn plain(value: &Value) -> Result<Value> {
    Ok(make_plain(value, true, 0, &mut 0)?.unwrap_or_else(|| value.clone()))
}

/// Returns a plain copy of the value, or `None` if it is plain already.
fn make_plain(
    value: &Value,
    is_result: bool,
    depth: usize,
    seen: &mut usize,
) -> Result<Option<Value>> {
    *seen += 1;
    bounded(*seen, MAX_ITEMS)?;
    match value {
        Value::Text(text) if is_result && text.mark() != Mark::Plain => {
            Ok(Some(Value::Text(Text::data(text.shared().clone()))))
        }
        Value::Text(_) | Value::Int(_) | Value::Bool(_) => Ok(None),
        Value::Undefined(_) => value.clone().defined().map(Some),
        Value::Tuple(items) if is_result => {
            let list = Value::List(items.clone());
            Ok(make_plain(&list, is_result, depth, seen)?.or(Some(list)))
        }
        Value::Object(_) => {
            let map = Value::Map(value.as_map().unwrap_or_default());
            Ok(make_plain(&map, is_result, depth, seen)?.or(Some(map)))
        }
        _ => {
            let mut has_omit = false;
            let mut changed = map_children(value, depth, |child| {
                has_omit |= matches!(child, Value::Omit);
                make_plain(child, is_result, depth + 1, seen)
            })?;
            match has_omit.then(|| changed.get_or_insert_with(|| value.clone())) {
                Some(Value::List(items) | Value::Tuple(items)) => {
                    Arc::make_mut(items).retain(|item| *item != Value::Omit)
                }
                Some(Value::Map(map)) => Arc::make_mut(map).retain(|_, item| *item != Value::Omit),
                _ => {}
            }
            Ok(changed)
        }
    }
}

/// Returns a copy of a list or map with the children that `change` replaces. `None` if it replaces
/// none.
pub(crate) fn map_children(
    value: &Value,
    depth: usize,
    mut change: impl FnMut(&Value) -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    if depth > MAX_DEPTH {
        return Err(heights::too_deep());
    }
    match value {
        Value::List(items) | Value::Tuple(items) => {
            let mut copy = None;
            for (index, item) in items.iter().enumerate() {
                if let Some(new) = change(item)? {
                    copy.get_or_insert_with(|| items.to_vec())[index] = new;
                }
            }
            Ok(copy.map(|copy| same_kind(value, copy.into())))
        }
        Value::Map(map) => {
            let mut copy = None;
            for (index, item) in map.values().enumerate() {
                if let Some(new) = change(item)? {
                    copy.get_or_insert_with(|| (**map).clone())[index] = new;
                }
            }
            Ok(copy.map(Value::from))
        }
        _ => Ok(None),
    }
}

/// Returns whether Python takes the value for true.
pub fn truthy(value: &Value) -> Result<bool> {
    Ok(match require(value)? {
        Value::Null => false,
        Value::Text(text) => !text.is_empty(),
        Value::List(items) | Value::Tuple(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
        Value::Bytes(bytes) => !bytes.is_empty(),
        Value::Time(time) => **time != Time::Delta(0),
        other => number(other) != Some(0.0),
    })
}

/// Returns Python's `left == right`. Searches of long lists spend their time here, mostly on texts.
#[inline]
pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left, right) {
        (Value::Text(a), Value::Text(b)) => {
            Ok(a == b && (a.mark() == Mark::Missing) == (b.mark() == Mark::Missing))
        }
        (Value::Int(a), Value::Int(b)) => Ok(a == b),
        _ => equal_by_conversion(left, right),
    }
}

fn equal_by_conversion(left: &Value, right: &Value) -> Result<bool> {
    if let Some(order) = library::time::compare(left, right) {
        return Ok(order.is_eq());
    }
    match (require(left)?, require(right)?) {
        (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => a
            .iter()
            .zip(b.iter())
            .try_fold(a.len() == b.len(), |same, (a, b)| Ok(same && equal(a, b)?)),
        (Value::Map(_) | Value::Object(_), Value::Map(_) | Value::Object(_)) => {
            let (a, b) = (
                left.as_map().unwrap_or_default(),
                right.as_map().unwrap_or_default(),
            );
            a.iter().try_fold(a.len() == b.len(), |same, (key, a)| {
                Ok(same && b.get(key).map_or(Ok(false), |b| equal(a, b))?)
            })
        }
        (Value::List(_) | Value::Tuple(_), _) => Ok(false),
        _ => Ok(arithmetic::order(left, right).map_or_else(|| left == right, Ordering::is_eq)),
    }
}

/// Returns the order of two values, and fails where Python does.
pub fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    if let Some(order) = library::time::compare(left, right) {
        return Ok(order);
    }
    match (require(left)?, require(right)?) {
        (Value::Text(a), Value::Text(b)) => Ok(str::cmp(a, b)),
        (Value::Int(a), Value::Int(b)) => Ok(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Ok(a.cmp(b)),
        (Value::List(a) | Value::Tuple(a), Value::List(b) | Value::Tuple(b)) => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !equal(a, b)? {
                    return compare(a, b);
                }
            }
            Ok(a.len().cmp(&b.len()))
        }
        _ => match number(left).zip(number(right)) {
            Some((a, b)) => Ok(arithmetic::order(left, right).unwrap_or_else(|| a.total_cmp(&b))),
            None => {
                let (left, right) = (left.type_name(), right.type_name());
                fail(format!(
                    "cannot order {left} and {right}; convert one with `| int` or `| string`"
                ))
            }
        },
    }
}

/// Returns Python's `item in container`.
pub fn contains(container: &Value, item: &Value) -> Result<bool> {
    match (require(container)?, require(item)?) {
        (Value::Text(text), Value::Text(part)) => Ok(text.contains(&**part)),
        (Value::Text(_), other) => fail(format!(
            "only text can be in text, not {}",
            other.type_name()
        )),
        (Value::Map(map), _) => Ok(Key::of(item).is_some_and(|key| map.contains_key(&key))),
        (Value::Bytes(bytes), Value::Bytes(part)) => {
            let as_text = |bytes: &[u8]| String::from_iter(bytes.iter().copied().map(char::from));
            Ok(as_text(bytes).contains(&as_text(part)))
        }
        (Value::Object(object), _) => Ok(item.as_str().is_some_and(|key| object.contains(key))),
        _ => {
            for candidate in iterate(container)?.iter() {
                if equal(candidate, item)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
    }
}

/// Returns a list's items, a mapping's keys or a text's characters.
pub fn iterate(value: &Value) -> Result<Arc<Vec<Value>>> {
    Ok(Arc::new(match require(value)? {
        Value::List(items) | Value::Tuple(items) => return Ok(items.clone()),
        Value::Map(map) => map.keys().cloned().map(Value::from).collect(),
        Value::Object(object) => object.keys().into_iter().map(Value::from).collect(),
        Value::Bytes(bytes) => {
            bounded(bytes.len(), MAX_ITEMS)?;
            Vec::from_iter(bytes.iter().map(|byte| Value::Int((*byte).into())))
        }
        Value::Text(text) => text.chars().map(|c| c.to_string().into()).collect(),
        other => {
            return fail(format!("'{}' object is not iterable", other.type_name()));
        }
    }))
}

/// Returns `value[key]` or `value.key`. What is missing is undefined, and so is all below that.
pub fn item(value: &Value, key: &Value) -> Value {
    let position = |length| usize::try_from(from_start(integer(key)?, length)).ok();
    let found = match (value, key) {
        (Value::Undefined(_), _) => return value.clone(),
        (_, Value::Undefined(_)) => return key.clone(),
        // `groupby` makes pairs whose parts have names.
        (Value::List(pair) | Value::Tuple(pair), Value::Text(name)) => match (&pair[..], &**name) {
            ([part, Value::List(_)], "grouper") | ([_, part @ Value::List(_)], "list") => {
                Some(part.clone())
            }
            _ => None,
        },
        (Value::Time(time), Value::Text(name)) => library::time::attribute(time, name),
        (_, Value::Text(name)) => value.get(name),
        (Value::Map(map), _) => Key::of(key).and_then(|key| map.get(&key).cloned()),
        (Value::Bytes(bytes), _) => {
            position(bytes.len()).and_then(|index| Some(Value::Int((*bytes.get(index)?).into())))
        }
        (Value::List(items) | Value::Tuple(items), _) => {
            position(items.len()).and_then(|index| items.get(index).cloned())
        }
        (Value::Text(text), _) => position(text.chars().count())
            .and_then(|index| Some(text.chars().nth(index)?.to_string().into())),
        _ => None,
    };
    found.unwrap_or_else(|| no_attribute(value, key))
}

/// Returns what stands for an attribute or an item that the value lacks.
pub(crate) fn no_attribute(value: &Value, key: &Value) -> Value {
    let (kind, key) = (value.type_name(), key.repr());
    Value::undefined(format!("object of type '{kind}' has no attribute {key}"))
}

/// Returns an index as counted from the start. A negative one counts from the end.
pub(crate) fn from_start(index: i128, length: usize) -> i128 {
    if index < 0 {
        index + length as i128
    } else {
        index
    }
}

/// Returns `value[start:stop:step]`, where a part that is left out is null.
pub fn slice(value: &Value, [start, stop, step]: [&Value; 3]) -> Result<Value> {
    let index = |value: &Value| match require(value)? {
        Value::Null => Ok(None),
        other => integer(other)
            .map(Some)
            .ok_or_else(|| Error::new("the parts of a slice must be whole numbers")),
    };
    let (start, stop, step) = (index(start)?, index(stop)?, index(step)?.unwrap_or(1));
    let positions = |count: usize| {
        let length = count as i128;
        let (low, high) = if step > 0 {
            (0, length)
        } else {
            (-1, length - 1)
        };
        let clamp = |index| from_start(index, count).clamp(low, high);
        let (first, end) = if step > 0 { (low, high) } else { (high, low) };
        let (first, end) = (start.map_or(first, clamp), stop.map_or(end, clamp));
        let all = std::iter::successors(Some(first), move |index| index.checked_add(step));
        all.take_while(move |index| if step > 0 { *index < end } else { *index > end })
            .map(|index| index as usize)
    };
    match value {
        Value::Undefined(_) => Ok(value.clone()),
        _ if step == 0 => fail("the step of a slice cannot be zero"),
        Value::List(items) | Value::Tuple(items) => {
            let part = positions(items.len()).map(|index| items[index].clone());
            Ok(same_kind(value, part.collect()))
        }
        Value::Bytes(bytes) => Ok(Value::Bytes(
            positions(bytes.len()).map(|index| bytes[index]).collect(),
        )),
        Value::Text(text) => {
            let chars: Vec<char> = text.chars().collect();
            let part: String = positions(chars.len()).map(|index| chars[index]).collect();
            Ok(same_kind(value, part.into()))
        }
        other => fail(format!("'{}' object cannot be sliced", other.type_name())),
    }
}

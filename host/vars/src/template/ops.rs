//! Python's operators on values. An undefined operand is an error.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Error, Result, library};
use crate::{Key, Origin, Text, Value};

/// The longest text, and the most items, that a template may make.
pub const MOST_BYTES: usize = 256 << 20;
pub const MOST_ITEMS: usize = 10_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Concatenate,
}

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
        (Concatenate, ..) | (Add, Value::Text(_), Value::Text(_)) => {
            let joined = text(left)? + &text(right)?;
            bounded(joined.len(), MOST_BYTES)?;
            joined.into()
        }
        (Add, Value::List(a), Value::List(b)) => {
            bounded(a.len() + b.len(), MOST_ITEMS)?;
            a.iter().chain(b.iter()).cloned().collect()
        }
        (Multiply, Value::Text(text), Value::Int(times))
        | (Multiply, Value::Int(times), Value::Text(text)) => text
            .repeat(repetitions(text.len(), *times, MOST_BYTES)?)
            .into(),
        (Multiply, Value::List(items), Value::Int(times))
        | (Multiply, Value::Int(times), Value::List(items)) => {
            let count = items.len() * repetitions(items.len(), *times, MOST_ITEMS)?;
            items.iter().cycle().take(count).cloned().collect()
        }
        (Remainder, Value::Text(format), _) => library::percent_format(format, right)?.into(),
        _ => arithmetic(operator, left, right)?,
    })
}

fn require(value: &Value) -> Result<&Value> {
    match value {
        Value::Undefined(_) => value.clone().defined().map(|_| value),
        _ => Ok(value),
    }
}

pub fn bounded(size: usize, most: usize) -> Result<()> {
    match size <= most {
        true => Ok(()),
        false => Err(Error::new(format!(
            "the result is too large: the limit is {most}"
        ))),
    }
}

fn repetitions(length: usize, times: i128, most: usize) -> Result<usize> {
    let times = times.clamp(0, most as i128 + 1) as usize;
    bounded(length.saturating_mul(times), most).map(|()| times)
}

pub fn integer(value: &Value) -> Option<i128> {
    match value {
        Value::Int(int) => Some(*int),
        Value::Bool(switch) => Some(i128::from(*switch)),
        _ => None,
    }
}

pub fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Float(float) => Some(*float),
        other => integer(other).map(|int| int as f64),
    }
}

fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    use Operator::*;
    if let Some(time) = library::time::arithmetic(operator, left, right) {
        return Ok(time);
    }
    let Some((a, b)) = number(left).zip(number(right)) else {
        let (verb, left, right) = (
            format!("{operator:?}").to_lowercase(),
            left.type_name(),
            right.type_name(),
        );
        return Err(Error::new(format!(
            "cannot {verb} {left} and {right}; convert one with `| int` or `| string`"
        )));
    };
    if b == 0.0 && matches!(operator, Divide | FloorDivide | Remainder) {
        return Err(Error::new("division by zero"));
    }
    if let Some((a, b)) = integer(left).zip(integer(right))
        && operator != Divide
        && (operator != Power || b >= 0)
    {
        // Python rounds a quotient down, so a remainder has the divisor's sign.
        let floor = || Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
        let result = match operator {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            FloorDivide => floor(),
            Remainder => floor().map(|quotient| a.wrapping_sub(quotient.wrapping_mul(b))),
            _ => u32::try_from(b)
                .ok()
                .and_then(|exponent| a.checked_pow(exponent)),
        };
        return result
            .map(Value::Int)
            .ok_or_else(|| Error::new("the number does not fit 128 bits"));
    }
    Ok(Value::Float(match operator {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        FloorDivide => (a / b).floor(),
        Remainder if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        Remainder => a % b,
        _ => a.powf(b),
    }))
}

/// Python's `str(value)`, unless something in the value is undefined.
pub fn text(value: &Value) -> Result<String> {
    match value {
        Value::Text(text) => Ok((**text).to_owned()),
        other => Ok(plain(other)?.to_string()),
    }
}

/// The value as plain data: objects are read, what is omitted is left out, and anything undefined
/// is an error.
pub fn plain(value: &Value) -> Result<Value> {
    Ok(make_plain(value, 0, &mut 0)?.unwrap_or_else(|| value.clone()))
}

/// `None` if the value is plain already.
fn make_plain(value: &Value, depth: usize, seen: &mut usize) -> Result<Option<Value>> {
    *seen += 1;
    bounded(*seen, MOST_ITEMS)?;
    match value {
        Value::Text(_) | Value::Int(_) | Value::Bool(_) => Ok(None),
        Value::Undefined(_) => value.clone().defined().map(Some),
        Value::Object(_) => {
            if let Some(text) = library::time::text(value) {
                return Ok(Some(Value::Text(Text::date(&text, Origin::Data))));
            }
            if let Some(bytes) = library::bytes::of(value) {
                return library::bytes::text(bytes).map(Some);
            }
            let map = Value::Map(value.as_map().unwrap_or_default());
            Ok(make_plain(&map, depth, seen)?.or(Some(map)))
        }
        _ => {
            let mut has_omit = false;
            let mut changed = map_children(value, depth, |child| {
                has_omit |= matches!(child, Value::Omit);
                make_plain(child, depth + 1, seen)
            })?;
            match has_omit.then(|| changed.get_or_insert_with(|| value.clone())) {
                Some(Value::List(items)) => {
                    Arc::make_mut(items).retain(|item| *item != Value::Omit)
                }
                Some(Value::Map(map)) => Arc::make_mut(map).retain(|_, item| *item != Value::Omit),
                _ => {}
            }
            Ok(changed)
        }
    }
}

/// A copy of a list or map with the children that `change` replaces. `None` if it replaces none.
pub(super) fn map_children(
    value: &Value,
    depth: usize,
    mut change: impl FnMut(&Value) -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    const MOST_DEPTH: usize = 200;
    if depth > MOST_DEPTH {
        return Err(Error::new(format!(
            "a value is nested more than {MOST_DEPTH} deep, or contains itself"
        )));
    }
    match value {
        Value::List(items) => {
            let mut copy = None;
            for (index, item) in items.iter().enumerate() {
                if let Some(new) = change(item)? {
                    copy.get_or_insert_with(|| items.to_vec())[index] = new;
                }
            }
            Ok(copy.map(Value::from))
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

pub fn truthy(value: &Value) -> Result<bool> {
    Ok(match require(value)? {
        Value::Null => false,
        Value::Text(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
        other => match library::bytes::of(other) {
            Some(bytes) => !bytes.is_empty(),
            None => number(other) != Some(0.0),
        },
    })
}

/// Searches of long lists spend their time here, and mostly on texts.
#[inline]
pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left, right) {
        (Value::Text(a), Value::Text(b)) => Ok(a == b),
        (Value::Int(a), Value::Int(b)) => Ok(a == b),
        _ => equal_by_conversion(left, right),
    }
}

fn equal_by_conversion(left: &Value, right: &Value) -> Result<bool> {
    if let Some(order) = library::time::compare(left, right) {
        return Ok(order.is_eq());
    }
    let bytes = [left, right].map(library::bytes::of);
    match (require(left)?, require(right)?) {
        _ if bytes != [None; 2] => Ok(bytes[0] == bytes[1]),
        (Value::List(a), Value::List(b)) => a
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
        _ => Ok(number(left)
            .zip(number(right))
            .map_or_else(|| left == right, |(a, b)| a == b)),
    }
}

pub fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    if let Some(order) = library::time::compare(left, right) {
        return Ok(order);
    }
    match (require(left)?, require(right)?) {
        (Value::Text(a), Value::Text(b)) => Ok(str::cmp(a, b)),
        (Value::Int(a), Value::Int(b)) => Ok(a.cmp(b)),
        (Value::List(a), Value::List(b)) => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !equal(a, b)? {
                    return compare(a, b);
                }
            }
            Ok(a.len().cmp(&b.len()))
        }
        _ => match number(left).zip(number(right)) {
            Some((a, b)) => Ok(a.partial_cmp(&b).unwrap_or_else(|| a.total_cmp(&b))),
            None => {
                let (left, right) = (left.type_name(), right.type_name());
                Err(Error::new(format!(
                    "cannot order {left} and {right}; convert one with `| int` or `| string`"
                )))
            }
        },
    }
}

pub fn contains(container: &Value, item: &Value) -> Result<bool> {
    match (require(container)?, require(item)?) {
        (Value::Text(text), Value::Text(part)) => Ok(text.contains(&**part)),
        (Value::Text(_), other) => Err(Error::new(format!(
            "only text can be in text, not {}",
            other.type_name()
        ))),
        (Value::Map(map), _) => Ok(Key::of(item).is_some_and(|key| map.contains_key(&key))),
        _ if library::bytes::of(container).is_some() => Err(Error::new(
            "`in` does not search bytes; use it before `.encode()`",
        )),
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

/// A list's items, a mapping's keys or a text's characters.
pub fn iterate(value: &Value) -> Result<Arc<Vec<Value>>> {
    Ok(Arc::new(match require(value)? {
        Value::List(items) => return Ok(items.clone()),
        Value::Map(map) => map.keys().cloned().map(Value::from).collect(),
        Value::Object(object) => match library::bytes::of(value) {
            Some(bytes) => {
                bounded(bytes.len(), MOST_ITEMS)?;
                Vec::from_iter(bytes.iter().map(|byte| Value::Int((*byte).into())))
            }
            None => object.keys().into_iter().map(Value::from).collect(),
        },
        Value::Text(text) => text.chars().map(|c| c.to_string().into()).collect(),
        other => {
            return Err(Error::new(format!(
                "'{}' object is not iterable",
                other.type_name()
            )));
        }
    }))
}

/// `value[key]` and `value.key`. What is missing is undefined, and so is all below that.
pub fn item(value: &Value, key: &Value) -> Value {
    let position = |length: usize| {
        let index = integer(key)?;
        usize::try_from(if index < 0 {
            index + length as i128
        } else {
            index
        })
        .ok()
    };
    let found = match (value, key) {
        (Value::Undefined(_), _) => return value.clone(),
        (_, Value::Undefined(_)) => return key.clone(),
        // `groupby` makes pairs whose parts have names.
        (Value::List(pair), Value::Text(name)) => match (&pair[..], &**name) {
            ([part, Value::List(_)], "grouper") | ([_, part @ Value::List(_)], "list") => {
                Some(part.clone())
            }
            _ => None,
        },
        (_, Value::Text(name)) => value.get(name),
        (Value::Map(map), _) => Key::of(key).and_then(|key| map.get(&key).cloned()),
        (Value::List(items), _) => {
            position(items.len()).and_then(|index| items.get(index).cloned())
        }
        (Value::Text(text), _) => position(text.chars().count())
            .and_then(|index| Some(text.chars().nth(index)?.to_string().into())),
        _ => None,
    };
    found.unwrap_or_else(|| {
        Value::undefined(format!(
            "object of type '{}' has no attribute {}",
            value.type_name(),
            key.repr()
        ))
    })
}

pub fn slice(value: &Value, [start, stop, step]: [&Value; 3]) -> Result<Value> {
    let index = |value: &Value| match require(value)? {
        Value::Null => Ok(None),
        other => integer(other)
            .map(Some)
            .ok_or_else(|| Error::new("the parts of a slice must be whole numbers")),
    };
    let (start, stop, step) = (index(start)?, index(stop)?, index(step)?.unwrap_or(1));
    let positions = |length: usize| {
        let length = length as i128;
        let (low, high) = if step > 0 {
            (0, length)
        } else {
            (-1, length - 1)
        };
        let clamp = |index: i128| (if index < 0 { index + length } else { index }).clamp(low, high);
        let (first, end) = if step > 0 { (low, high) } else { (high, low) };
        let (first, end) = (start.map_or(first, clamp), stop.map_or(end, clamp));
        let all = std::iter::successors(Some(first), move |index| index.checked_add(step));
        all.take_while(move |index| if step > 0 { *index < end } else { *index > end })
            .map(|index| index as usize)
    };
    match value {
        Value::Undefined(_) => Ok(value.clone()),
        _ if step == 0 => Err(Error::new("the step of a slice cannot be zero")),
        Value::List(items) => Ok(positions(items.len())
            .map(|index| items[index].clone())
            .collect()),
        Value::Text(text) => {
            let chars: Vec<char> = text.chars().collect();
            Ok(positions(chars.len())
                .map(|index| chars[index])
                .collect::<String>()
                .into())
        }
        other => Err(Error::new(format!(
            "'{}' object cannot be sliced",
            other.type_name()
        ))),
    }
}

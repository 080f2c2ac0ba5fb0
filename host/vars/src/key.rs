//! The keys of a mapping.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::Equivalent;

use crate::Value;

/// A key of a [`Map`](crate::Map). As in Python, `80` and `"80"` are different keys, and `8` and
/// `8.0` are one.
#[derive(Debug, Clone)]
pub enum Key {
    /// A text.
    Text(Arc<str>),
    /// A whole number.
    Int(i128),
    /// A boolean.
    Bool(bool),
    /// None, a float, a date, bytes or a very large whole number.
    Other(Arc<Value>),
}

impl Key {
    /// Returns the value as a key, or `None` if it cannot be one.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(Self::Text(text.shared().clone())),
            Value::Int(int) => Some(Self::Int(*int)),
            Value::Bool(flag) => Some(Self::Bool(*flag)),
            Value::Null | Value::Float(_) | Value::BigInt(_) | Value::Bytes(_) | Value::Time(_) => {
                Some(Self::Other(Arc::new(value.clone())))
            }
            _ => None,
        }
    }

    /// Returns the order in which Python sorts two keys, or `None` if it cannot compare them.
    pub(crate) fn order(&self, other: &Key) -> Option<Ordering> {
        let number = |value: &Value| match value {
            Value::Bool(flag) => Some(f64::from(*flag)),
            Value::Int(_) | Value::BigInt(_) | Value::Float(_) => value.to_string().parse().ok(),
            _ => None,
        };
        match (self.clone().into(), other.clone().into()) {
            (Value::Text(a), Value::Text(b)) => Some(str::cmp(&a, &b)),
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(&b)),
            (Value::BigInt(a), Value::BigInt(b)) => Some(a.cmp(&b)),
            (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(&b)),
            (Value::Time(a), Value::Time(b)) => Some(crate::time::difference(&a, &b)?.cmp(&0)),
            (a, b) => Some(number(&a)?.total_cmp(&number(&b)?)),
        }
    }

    fn whole(&self) -> Option<i128> {
        match self {
            Self::Int(int) => Some(*int),
            Self::Other(value) => match **value {
                Value::Float(float) if float.fract() == 0.0 && float.abs() < i128::MAX as f64 => {
                    Some(float as i128)
                }
                _ => None,
            },
            _ => None,
        }
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::Text(name.into())
    }
}

impl From<Key> for Value {
    fn from(key: Key) -> Self {
        match key {
            Key::Text(name) => name.into(),
            Key::Int(int) => Self::Int(int),
            Key::Bool(flag) => Self::Bool(flag),
            Key::Other(value) => Arc::unwrap_or_clone(value),
        }
    }
}

/// The key as JSON spells it.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(name) => name.fmt(f),
            Self::Int(int) => int.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::Other(value) if **value == Value::Null => f.write_str("null"),
            Self::Other(value) => value.fmt(f),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            _ if self.whole().is_some() => self.whole() == other.whole(),
            (Self::Other(a), Self::Other(b)) => a.repr() == b.repr(),
            _ => false,
        }
    }
}

impl Eq for Key {}

// A text key hashes as its `str` does, so that a lookup needs no allocation.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(name) => name.hash(state),
            Self::Bool(flag) => flag.hash(state),
            Self::Other(value) if self.whole().is_none() => value.repr().hash(state),
            _ => self.whole().hash(state),
        }
    }
}

impl Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Text(name) if **name == *self)
    }
}

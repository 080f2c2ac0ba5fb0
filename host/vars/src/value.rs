//! The value of a variable or an argument.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};

/// A mapping that keeps its order. It can be searched with a `&str`.
pub type Map = IndexMap<Key, Value>;

/// A value with Python's types. Cloning one copies no text, list or map.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Text),
    List(Arc<Vec<Value>>),
    Map(Arc<Map>),
}

/// Where a text came from, which decides whether it can be a template.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The user's own files and flags.
    User,
    /// Anywhere else, above all a target.
    Data,
}

/// A string and its origin. Two texts are equal if their characters are.
#[derive(Debug, Clone)]
pub struct Text {
    chars: Arc<str>,
    origin: Origin,
}

/// A key of a [`Map`]. As in Python, `80` and `"80"` are different keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    Text(Arc<str>),
    Int(i128),
    Bool(bool),
}

impl Value {
    /// Text that the user wrote.
    pub fn user_text(chars: &str) -> Self {
        Self::Text(Text::new(chars, Origin::User))
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value as a switch, in any of the spellings that Ansible takes.
    pub fn as_switch(&self) -> Option<bool> {
        match self.to_string().trim().to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Some(true),
            "false" | "f" | "no" | "n" | "off" | "0" | "0.0" => Some(false),
            _ => None,
        }
    }

    /// Whether there is a template in the value, at any depth.
    pub fn has_template(&self) -> bool {
        match self {
            Self::Text(text) => text.is_template(),
            Self::List(items) => items.iter().any(Self::has_template),
            Self::Map(map) => map.values().any(Self::has_template),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => false,
        }
    }
}

/// Python's `str(value)`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Float(float) => f.write_str(&wexec_manifest::float_repr(*float)),
            other => f.write_str(&wexec_manifest::text(&other.to_json())),
        }
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::List(Arc::new(items))
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(Arc::new(map))
    }
}

impl Text {
    pub fn new(chars: &str, origin: Origin) -> Self {
        let chars = chars.into();
        Self { chars, origin }
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// Whether the user wrote this text and it holds Jinja markup.
    pub fn is_template(&self) -> bool {
        // `${#name}` is shell, so a comment counts only when it is closed.
        let has_comment = || (self.split_once("{#")).is_some_and(|(_, rest)| rest.contains("#}"));
        self.origin == Origin::User && (self.contains("{{") || self.contains("{%") || has_comment())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.chars
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.chars == other.chars
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::Text(name.into())
    }
}

/// The key as JSON spells it.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(name) => name.fmt(f),
            Self::Int(int) => int.fmt(f),
            Self::Bool(switch) => switch.fmt(f),
        }
    }
}

// A text key hashes as its `str` does, so that a lookup needs no allocation.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(name) => name.hash(state),
            Self::Int(int) => int.hash(state),
            Self::Bool(switch) => switch.hash(state),
        }
    }
}

impl Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Text(name) if **name == *self)
    }
}

//! The value of a variable or an argument.

use std::any::Any;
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
    /// Leaves out the argument, entry or item that holds it.
    Omit,
    /// Can be passed on and tested for. Using it is an error.
    Undefined(Arc<Undefined>),
    /// A mapping whose entries are worked out when they are read, such as `hostvars`.
    Object(Shared<dyn Object>),
    /// Text that is worked out when a template first needs it, such as an inline vault.
    Deferred(Shared<dyn Deferred>),
}

/// Why there is no value.
#[derive(Debug, Clone, PartialEq)]
pub struct Undefined {
    pub message: String,
    /// The variable that nobody defined, if that is the cause.
    pub variable: Option<Arc<str>>,
    /// The value exists and could not be worked out, so `default` does not stand in for it.
    pub is_failure: bool,
}

/// See [`Value::Object`]. Its entries are data: they are not rendered again.
pub trait Object: Any + Send + Sync {
    fn get(&self, key: &str) -> Option<Value>;
    fn keys(&self) -> Vec<Arc<str>>;

    fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    fn count(&self) -> usize {
        self.keys().len()
    }
}

/// See [`Value::Deferred`].
pub trait Deferred: Any + Send + Sync {
    /// Text of [`Origin::User`] is then rendered like any other.
    fn resolve(&self) -> Result<Text, String>;
    /// What stands for it where it is listed and not used.
    fn unresolved(&self) -> serde_json::Value;
}

/// An `Arc` that equals only itself.
pub struct Shared<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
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
    is_template: bool,
    is_date: bool,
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

    /// Whether rendering could change the value, at any depth.
    pub fn has_template(&self) -> bool {
        match self {
            Self::Text(text) => text.is_template(),
            Self::List(items) => items.iter().any(Self::has_template),
            Self::Map(map) => map.values().any(Self::has_template),
            Self::Deferred(_) => true,
            _ => false,
        }
    }

    pub fn undefined(message: impl Into<String>) -> Self {
        Self::Undefined(Arc::new(Undefined {
            message: message.into(),
            variable: None,
            is_failure: false,
        }))
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Shared(Arc::new(object)))
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// The items of a list, or else the value as the only one.
    pub fn each(&self) -> &[Value] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    /// The entries of a map or an object.
    pub fn as_map(&self) -> Option<Arc<Map>> {
        match self {
            Self::Map(map) => Some(map.clone()),
            Self::Object(object) => {
                let entry = |key: Arc<str>| Some((Key::Text(key.clone()), object.get(&key)?));
                Some(Arc::new(
                    object.keys().into_iter().filter_map(entry).collect(),
                ))
            }
            _ => None,
        }
    }

    /// An entry of a map or an object.
    pub fn get(&self, key: &str) -> Option<Value> {
        match self {
            Self::Map(map) => map.get(key).cloned(),
            Self::Object(object) => object.get(key),
            _ => None,
        }
    }

    /// Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) | Self::Deferred(_) => "str",
            Self::List(_) => "list",
            Self::Map(_) | Self::Object(_) => "dict",
            Self::Omit => "_OmitType",
            Self::Undefined(_) => "UndefinedMarker",
        }
    }

    /// Python's `repr(value)`.
    pub fn repr(&self) -> String {
        match self {
            Self::Text(text) => wexec_manifest::repr(&(**text).into()),
            other => other.to_string(),
        }
    }
}

/// Python's `str(value)`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Float(float) => f.write_str(&wexec_manifest::float_repr(*float)),
            Self::Null => f.write_str("None"),
            Self::Bool(switch) => f.write_str(if *switch { "True" } else { "False" }),
            Self::Int(int) => int.fmt(f),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::repr).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Map(_) | Self::Object(_) => {
                let entry = |(key, item): (&Key, &Value)| {
                    format!("{}: {}", Self::from(key.clone()).repr(), item.repr())
                };
                let entries: Vec<_> = self
                    .as_map()
                    .unwrap_or_default()
                    .iter()
                    .map(entry)
                    .collect();
                write!(f, "{{{}}}", entries.join(", "))
            }
            Self::Omit => f.write_str("<<Omit>>"),
            Self::Undefined(why) => write!(f, "<< {} >>", why.message),
            Self::Deferred(text) => text.unresolved().fmt(f),
        }
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::List(Arc::new(items))
    }
}

/// Text that is data.
impl From<&str> for Value {
    fn from(chars: &str) -> Self {
        Self::Text(Text::data(chars))
    }
}

impl From<String> for Value {
    fn from(chars: String) -> Self {
        Self::Text(Text::data(chars))
    }
}

impl From<Arc<str>> for Value {
    fn from(chars: Arc<str>) -> Self {
        Self::Text(Text::data(chars))
    }
}

impl From<bool> for Value {
    fn from(switch: bool) -> Self {
        Self::Bool(switch)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count as i128)
    }
}

impl From<Key> for Value {
    fn from(key: Key) -> Self {
        match key {
            Key::Text(name) => name.into(),
            Key::Int(int) => Self::Int(int),
            Key::Bool(switch) => Self::Bool(switch),
        }
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(Arc::new(map))
    }
}

impl Text {
    pub fn new(chars: &str, origin: Origin) -> Self {
        // `${#name}` is shell, so a comment counts only when it is closed.
        let has_comment = || (chars.split_once("{#")).is_some_and(|(_, rest)| rest.contains("#}"));
        let has_markup = || {
            chars.contains('{') && (chars.contains("{{") || chars.contains("{%") || has_comment())
        };
        Self {
            chars: chars.into(),
            origin,
            is_template: origin == Origin::User && has_markup(),
            is_date: false,
        }
    }

    pub fn data(chars: impl Into<Arc<str>>) -> Self {
        Self {
            chars: chars.into(),
            origin: Origin::Data,
            is_template: false,
            is_date: false,
        }
    }

    /// Text that stands for a date or a time, which YAML writes without quotes.
    pub(crate) fn date(chars: &str, origin: Origin) -> Self {
        Self {
            is_date: true,
            ..Self::new(chars, origin)
        }
    }

    pub(crate) fn is_date(&self) -> bool {
        self.is_date
    }

    pub fn shared(&self) -> &Arc<str> {
        &self.chars
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// Whether the user wrote this text and it holds Jinja markup.
    pub fn is_template(&self) -> bool {
        self.is_template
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

impl Key {
    /// `None` for a value that cannot be a key.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(Self::Text(text.chars.clone())),
            Value::Int(int) => Some(Self::Int(*int)),
            Value::Bool(switch) => Some(Self::Bool(*switch)),
            Value::Float(float) if float.fract() == 0.0 => Some(Self::Int(*float as i128)),
            Value::Float(_) | Value::Null => Some(value.to_string().as_str().into()),
            _ => None,
        }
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

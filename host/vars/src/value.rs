//! The value of a variable or an argument.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;
use num_bigint::BigInt;

use crate::yaml::Span;
use crate::{EvalError, Key, Time, Undefined, Variables};

/// The most lists and mappings within each other.
pub const MAX_DEPTH: usize = 200;
/// The most digits of a whole number. Python reads and prints no more either.
pub const MAX_DIGITS: usize = 4300;
/// The bits that a number of [`MAX_DIGITS`] digits needs.
pub const MAX_BITS: u64 = 14_285;

/// A mapping that keeps its order. It can be searched with a `&str`.
pub type Map = IndexMap<Key, Value>;

/// A value with Python's types. Cloning one copies no text, list or map.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    /// Python's `None`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Int(i128),
    /// A whole number that does not fit [`Value::Int`].
    BigInt(Arc<BigInt>),
    /// A floating-point number.
    Float(f64),
    /// A string, which may hold [bytes that are not UTF-8](crate::raw_bytes).
    Text(Text),
    /// What `!!binary` and `.encode()` give.
    Bytes(Arc<[u8]>),
    /// A date, a time or a duration.
    Time(Arc<Time>),
    /// A list.
    List(Arc<Vec<Value>>),
    /// A tuple. It differs from a list within a template, and becomes one in the result.
    Tuple(Arc<Vec<Value>>),
    /// A mapping.
    Map(Arc<Map>),
    /// The variable `omit`, which leaves out the argument, entry or item that holds it.
    Omit,
    /// An error as a value. It can be passed on and tested for, and using it fails.
    Undefined(Arc<Undefined>),
    /// A mapping whose entries are worked out when they are read, such as `hostvars`.
    Object(Shared<dyn Object>),
    /// Text that is worked out when a template first needs it, such as an inline vault.
    Deferred(Shared<dyn Deferred>),
}

/// A mapping whose entries are worked out when they are read. They are data, and are not rendered.
pub trait Object: Any + Send + Sync {
    /// Returns an entry.
    fn get(&self, key: &str) -> Option<Value>;
    /// Returns the keys, in order.
    fn keys(&self) -> Vec<Arc<str>>;

    /// Returns whether there is such an entry.
    fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Returns the number of entries.
    fn count(&self) -> usize {
        self.keys().len()
    }

    /// Returns the variables that its entries are, so that a part of one can be rendered without
    /// the rest.
    fn variables(&self) -> Option<&dyn Variables> {
        None
    }

    /// Returns the values that it keeps alive, which count towards how deeply it is nested.
    fn parts(&self) -> &[Value] {
        &[]
    }
}

/// Text that is worked out when a template first needs it.
pub trait Deferred: Any + Send + Sync {
    /// Returns the text. If it is of [`Origin::User`], it is then rendered like any other.
    fn resolve(&self) -> Result<Text, EvalError>;
    /// Returns what stands for it where it is listed and not used.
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
    mark: Mark,
    /// Where a template was written. Other text has no span, and so costs nothing more.
    span: Option<Arc<Span>>,
}

/// What sets a text apart within a template. Its result has only plain text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mark {
    /// Ordinary text.
    Plain,
    /// Text that is safe as HTML.
    Markup,
    /// What an `if` without `else` gives. It is empty, and tests as undefined.
    Missing,
}

impl Value {
    /// Returns text that the user wrote, which may be a template.
    pub fn user_text(chars: &str) -> Self {
        Self::Text(Text::new(chars, Origin::User))
    }

    /// Returns text that is data, and keeps any bytes that are not UTF-8.
    pub fn decoded(bytes: &[u8]) -> Self {
        (&*crate::raw_bytes::decode(bytes)).into()
    }

    /// Works as [`Value::decoded`], for a path or a variable of the environment.
    pub fn from_os(text: impl AsRef<std::ffi::OsStr>) -> Self {
        Self::decoded(text.as_ref().as_encoded_bytes())
    }

    /// Reads a whole number, which may have a sign. Returns `None` if it is not valid or too long.
    pub fn from_digits(text: &str, radix: u32) -> Option<Self> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        i128::from_str_radix(text, radix)
            .map(Self::Int)
            .ok()
            .or_else(|| {
                let is_valid =
                    digits.len() as u64 <= MAX_BITS && digits.chars().all(|c| c.is_digit(radix));
                let big = is_valid.then(|| BigInt::parse_bytes(text.as_bytes(), radix))??;
                (big.bits() <= MAX_BITS).then(|| big.into())
            })
    }

    /// Returns a tuple of the items.
    pub fn tuple<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Tuple(Arc::new(items.into_iter().map(Into::into).collect()))
    }

    /// Returns a container's address, which tells it from an equal one.
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(Arc::as_ptr(items).addr()),
            Self::Map(map) => Some(Arc::as_ptr(map).addr()),
            _ => None,
        }
    }

    /// Returns a text's mark. Any other value is plain.
    pub fn mark(&self) -> Mark {
        match self {
            Self::Text(text) => text.mark,
            _ => Mark::Plain,
        }
    }

    /// Returns whether the test holds for the value, or for a part of it at any depth.
    pub fn any_part(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(items) | Self::Tuple(items) => {
                    items.iter().any(|item| item.any_part(test))
                }
                Self::Map(map) => map.values().any(|item| item.any_part(test)),
                _ => false,
            }
    }

    /// Returns the characters of a text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the value as a boolean, if it is one in a spelling that Ansible takes.
    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(true) | Self::Int(1) | Self::Float(1.0) => Some(true),
            Self::Bool(false) | Self::Int(0) | Self::Float(0.0) => Some(false),
            other => wexec_manifest::to_bool(other.as_str()?),
        }
    }

    /// Returns whether rendering could change the value, at any depth.
    pub fn has_template(&self) -> bool {
        match self {
            Self::Text(text) => text.is_template(),
            Self::List(items) => items.iter().any(Self::has_template),
            Self::Tuple(_) => true,
            Self::Map(map) => map.values().any(Self::has_template),
            Self::Deferred(_) => true,
            _ => false,
        }
    }

    /// Returns a value that holds the object.
    pub fn object(object: impl Object) -> Self {
        Self::Object(Shared(Arc::new(object)))
    }

    /// Returns the items of a list or a tuple.
    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// Returns the items of a list, or else the value as the only one.
    pub fn each(&self) -> &[Value] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    /// Returns the entries of a map or an object.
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

    /// Returns an entry of a map or an object.
    pub fn get(&self, key: &str) -> Option<Value> {
        match self {
            Self::Map(map) => map.get(key).cloned(),
            Self::Object(object) => object.get(key),
            _ => None,
        }
    }

    /// Returns Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Text(text) if text.mark == Mark::Markup => "Markup",
            Self::Text(_) | Self::Deferred(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::Time(time) => time.type_name(),
            Self::Tuple(_) => "tuple",
            Self::List(_) => "list",
            Self::Map(_) | Self::Object(_) => "dict",
            Self::Omit => "_OmitType",
            Self::Undefined(_) => "UndefinedMarker",
        }
    }

    /// Returns Python's `repr(value)`.
    pub fn repr(&self) -> String {
        match self {
            Self::Text(text) => match (text.mark, wexec_manifest::repr(&(**text).into())) {
                (Mark::Plain, quoted) => quoted,
                (Mark::Markup, quoted) => format!("Markup({quoted})"),
                (Mark::Missing, _) => "Undefined".to_owned(),
            },
            Self::Time(time) => time.repr(),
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
            Self::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Self::Int(int) => int.fmt(f),
            Self::BigInt(int) => int.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Bytes(bytes) => {
                let is_double = bytes.contains(&b'\'') && !bytes.contains(&b'"');
                let quote = if is_double { '"' } else { '\'' };
                write!(f, "b{quote}")?;
                for byte in bytes.iter() {
                    match char::from(*byte) {
                        other @ ('"' | '\'') if other != quote => other.fmt(f)?,
                        _ => byte.escape_ascii().fmt(f)?,
                    }
                }
                quote.fmt(f)
            }
            Self::List(items) | Self::Tuple(items) => {
                let all = Vec::from_iter(items.iter().map(Self::repr)).join(", ");
                match self {
                    Self::List(_) => write!(f, "[{all}]"),
                    _ if items.len() == 1 => write!(f, "({all},)"),
                    _ => write!(f, "({all})"),
                }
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
            Self::Undefined(why) => write!(f, "<< {why} >>"),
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
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count as i128)
    }
}

impl From<BigInt> for Value {
    fn from(big: BigInt) -> Self {
        i128::try_from(&big).map_or_else(|_| Self::BigInt(Arc::new(big)), Self::Int)
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Time(Arc::new(time))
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
    /// Returns a text, which is a template if the user wrote it and it holds markup.
    pub fn new(chars: &str, origin: Origin) -> Self {
        // `${#name}` is shell, so a comment counts only when it is closed.
        let has_comment = || (chars.split_once("{#")).is_some_and(|(_, rest)| rest.contains("#}"));
        let has_markup = || {
            chars.contains('{') && (chars.contains("{{") || chars.contains("{%") || has_comment())
                || chars.starts_with("#jinja2:")
        };
        Self {
            chars: chars.into(),
            origin,
            is_template: origin == Origin::User && has_markup(),
            mark: Mark::Plain,
            span: None,
        }
    }

    /// Returns the text, which remembers `span` if it is a template.
    pub fn written_at(mut self, span: &Span) -> Self {
        if self.is_template {
            self.span = Some(Arc::new(span.clone()));
        }
        self
    }

    /// Returns where the text was written, if it is a template from a file.
    pub fn span(&self) -> Option<&Arc<Span>> {
        self.span.as_ref()
    }

    /// Returns a text that is never a template.
    pub fn data(chars: impl Into<Arc<str>>) -> Self {
        Self::marked(chars.into(), Mark::Plain)
    }

    /// Returns a text that is data and has this mark.
    pub fn marked(chars: Arc<str>, mark: Mark) -> Self {
        Self {
            chars,
            origin: Origin::Data,
            is_template: false,
            mark,
            span: None,
        }
    }

    /// Returns the text's mark.
    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Returns the characters, which can be cloned without copying them.
    pub fn shared(&self) -> &Arc<str> {
        &self.chars
    }

    /// Returns where the text came from.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// Returns whether the user wrote this text and it holds Jinja markup.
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

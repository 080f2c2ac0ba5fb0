//! Arguments, from the JSON that the host has already checked, coerced and defaulted.

use std::path::PathBuf;

use crate::files::Algorithm;
use crate::manifest::{Json, Object, Type};
use crate::{Error, Map, Result, Value};

/// A set of named arguments. Use [the derive](derive@crate::Args).
///
/// ```
/// #[derive(wexec_sdk::Args)]
/// struct Login {
///     user: String,
/// }
///
/// #[derive(wexec_sdk::Args)]
/// struct Args {
///     #[arg(flatten)]
///     login: Login,
/// }
/// ```
pub trait Args: Sized {
    #[doc(hidden)]
    const OBJECT: &'static Object;
    #[doc(hidden)]
    fn from_map(map: &mut Map) -> Result<Self>;
}

/// The type of one argument.
///
/// ```
/// #[derive(wexec_sdk::Args)]
/// struct Args {
///     ports: Vec<u16>,
///     labels: Option<wexec_sdk::Map>,
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of an argument",
    note = "use text, a number, bool, PathBuf, Value, Map, or a type with #[derive(wexec_sdk::Args)]"
)]
pub trait Arg: Sized {
    #[doc(hidden)]
    const TYPE: Type;
    #[doc(hidden)]
    const REQUIRED: bool = true;
    #[doc(hidden)]
    const DEFAULT: Json = Json::Null;
    /// An unset argument is `Null`.
    #[doc(hidden)]
    fn from_value(name: &'static str, value: Value) -> Result<Self>;
}

/// A command with `%s`, typed by the operator. The host runs it on new content before it replaces
/// a file, so a module only has to declare it.
///
/// ```
/// #[derive(wexec_sdk::Args)]
/// struct Args {
///     validate: Option<wexec_sdk::Validate>,
/// }
/// ```
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Validate;

#[doc(hidden)]
pub fn take<T: Arg>(map: &mut Map, name: &'static str) -> Result<T> {
    T::from_value(name, map.remove(name).unwrap_or_default())
}

#[doc(hidden)]
pub fn object<T: Args>(name: &'static str, value: Value) -> Result<T> {
    T::from_map(&mut Map::from_value(name, value)?)
}

#[doc(hidden)]
pub fn misfit(name: &str, expected: &str) -> Error {
    Error::new(format!("`{name}` must be {expected}"))
}

impl Args for () {
    const OBJECT: &'static Object = &Object {
        doc: "",
        members: &[],
    };

    fn from_map(_: &mut Map) -> Result<()> {
        Ok(())
    }
}

macro_rules! plain {
    ($($rust:ty: $kind:literal, $expected:expr, $pattern:pat => $converted:expr;)*) => {$(
        impl Arg for $rust {
            const TYPE: Type = Type::Plain($kind);

            fn from_value(name: &'static str, value: Value) -> Result<Self> {
                let converted = match value {
                    $pattern => $converted,
                    #[allow(unreachable_patterns)]
                    _ => None,
                };
                converted.ok_or_else(|| misfit(name, $expected))
            }
        }
    )*};
}

plain! {
    String: "str", "text", Value::String(text) => Some(text);
    PathBuf: "path", "a path", Value::String(text) => Some(text.into());
    f64: "float", "a number", Value::Number(number) => number.as_f64();
    f32: "float", "a number", Value::Number(number) => number.as_f64().map(|wide| wide as f32);
    Map: "dict", "a mapping", Value::Object(map) => Some(map);
    Value: "raw", "any value", any => Some(any);
    Validate: "validate", "a command", Value::String(_) => Some(Validate);
}

macro_rules! integers {
    ($($rust:ty)*) => {$(
        plain! {
            $rust: "int", &format!("a whole number from {} to {}", Self::MIN, Self::MAX),
            Value::Number(number) => number.as_i128().and_then(|wide| wide.try_into().ok());
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl Arg for bool {
    const TYPE: Type = Type::Plain("bool");
    const REQUIRED: bool = false;
    const DEFAULT: Json = Json::Bool(false);

    fn from_value(name: &'static str, value: Value) -> Result<bool> {
        value.as_bool().ok_or_else(|| misfit(name, "true or false"))
    }
}

macro_rules! algorithms {
    ($($name:literal $variant:ident)*) => {
        impl Arg for Algorithm {
            const TYPE: Type = Type::Choice(&[$(Json::Text($name)),*]);

            fn from_value(name: &'static str, value: Value) -> Result<Algorithm> {
                match value.as_str() {
                    $(Some($name) => Ok(Algorithm::$variant),)*
                    _ => Err(misfit(name, "one of its choices")),
                }
            }
        }
    };
}

algorithms!("md5" Md5 "sha1" Sha1 "sha224" Sha224 "sha256" Sha256 "sha384" Sha384 "sha512" Sha512);

impl<T: Arg> Arg for Option<T> {
    const TYPE: Type = T::TYPE;
    const REQUIRED: bool = false;

    fn from_value(name: &'static str, value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(None),
            value => T::from_value(name, value).map(Some),
        }
    }
}

impl<T: Arg> Arg for Vec<T> {
    const TYPE: Type = Type::List(&T::TYPE);
    const REQUIRED: bool = false;

    fn from_value(name: &'static str, value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items
                .into_iter()
                .map(|item| T::from_value(name, item))
                .collect(),
            _ => Err(misfit(name, "a list")),
        }
    }
}

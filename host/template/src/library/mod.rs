//! The filters, tests, functions, methods and lookups, by name.

mod addresses;
pub(crate) mod args;
pub(crate) mod bytes;
mod containers;
mod digests;
mod format;
mod functions;
mod given;
mod glob;
mod json_query;
mod layout;
mod lookups;
mod mappings;
pub(crate) mod markup;
mod numbers;
mod paths;
mod patterns;
mod predicates;
mod random;
mod selection;
mod sequences;
mod serialize;
mod set_order;
mod sets;
mod strings;
mod text;
pub(crate) mod time;
mod versions;
mod web;

pub use self::containers::mutator;
pub use self::digests::{PasswordHashes, crypt_scheme};
pub use self::format::{brace_format, percent_format};
pub use self::functions::Joiner;
pub use self::lookups::lookup;
pub use self::serialize::python_json;

use crate::{Args, Context, Result};
use wexec_vars::Value;

pub type Filter = fn(&mut Context, Value, Args) -> Result<Value>;
pub type Test = fn(&mut Context, Value, Args) -> Result<bool>;
pub type Function = fn(&mut Context, Args) -> Result<Value>;
pub type Lookup = fn(&mut Context, Args) -> Result<Vec<Value>>;
pub type Method = fn(&Value, Args) -> Result<Value>;
/// A method that changes its list or map.
pub type Mutator = fn(&mut Value, Args) -> Result<Value>;

pub fn short(name: &str) -> &str {
    (name.strip_prefix("ansible.builtin."))
        .or_else(|| name.strip_prefix("ansible.legacy."))
        .unwrap_or(name)
}

pub fn filter(name: &str) -> Option<Filter> {
    const TOPICS: [fn(&str) -> Option<Filter>; 18] = [
        selection::filter,
        numbers::filter,
        text::filter,
        sequences::filter,
        mappings::filter,
        sets::filter,
        patterns::filter,
        serialize::filter,
        paths::filter,
        layout::filter,
        digests::filter,
        random::filter,
        time::filter,
        markup::filter,
        web::filter,
        addresses::filter,
        json_query::filter,
        versions::filter,
    ];
    let name = short(name);
    TOPICS.iter().find_map(|topic| topic(name))
}

pub fn filter_takes_undefined(name: &str) -> bool {
    matches!(
        short(name),
        "default" | "d" | "mandatory" | "ternary" | "type_debug"
    )
}

pub fn is_volatile_filter(name: &str) -> bool {
    matches!(
        short(name),
        "expanduser"
            | "fileglob"
            | "password_hash"
            | "random"
            | "realpath"
            | "shuffle"
            | "strftime"
            | "vault"
    )
}

pub fn is_volatile_test(name: &str) -> bool {
    paths::test(short(name)).is_some()
}

/// All but those that only rearrange their terms.
pub fn is_volatile_lookup(name: &str) -> bool {
    !matches!(
        short(name),
        "cartesian"
            | "dict"
            | "flattened"
            | "indexed_items"
            | "items"
            | "list"
            | "nested"
            | "sequence"
            | "subelements"
            | "together"
    )
}

/// Whether it leaves the parts of what it finds to be rendered when they are used.
pub fn is_lazy_lookup(name: &str) -> bool {
    short(name) == "vars"
}

pub fn test(name: &str) -> Option<Test> {
    let name = short(name);
    predicates::test(name)
        .or_else(|| patterns::test(name))
        .or_else(|| versions::test(name))
        .or_else(|| sets::test(name))
        .or_else(|| paths::test(name))
        .or_else(|| web::test(name))
}

pub fn test_takes_undefined(name: &str) -> bool {
    matches!(short(name), "defined" | "undefined")
}

pub fn function(name: &str) -> Option<Function> {
    functions::function(name).or_else(|| lookups::function(name))
}

pub fn method(receiver: &Value, name: &str) -> Option<Method> {
    match receiver {
        Value::Text(_) => strings::method(name),
        Value::List(_) | Value::Tuple(_) => containers::list_method(name),
        Value::Bytes(_) => bytes::method(name),
        Value::Time(time) => time::method(time, name),
        _ if functions::is_cycler(receiver) => functions::cycler_method(name),
        Value::Map(_) | Value::Object(_) => containers::map_method(name),
        _ => None,
    }
}

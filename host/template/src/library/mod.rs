//! The built-in filters, tests, lookups, functions and methods, with a file for each topic.
//!
//! A topic lists its filters in a table `FILTERS` and its tests in `TESTS`. A new topic's table is
//! added to the list of that name here.

mod addresses;
pub(crate) mod args;
pub(crate) mod bytes;
mod containers;
mod digests;
mod format;
mod functions;
pub(crate) mod given;
mod glob;
mod json_query;
mod layout;
mod lookups;
mod mappings;
pub(crate) mod markup;
mod numbers;
mod passwords;
mod paths;
mod patterns;
pub(crate) mod plugin;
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

pub use self::containers::{dict, mutator};
pub use self::format::{brace_format, percent_format};
pub use self::functions::{Joiner, is_callable};
pub use self::lookups::calls_lookup;
pub use self::passwords::PasswordHashes;
pub use self::paths::normal as normal_path;
use self::plugin::{Filter, Lookup, Test};
pub use self::serialize::python_json;

use crate::{Args, Context, Result};
use wexec_vars::Value;

pub type FilterFn = fn(&mut Context, Value, Args) -> Result<Value>;
pub type TestFn = fn(&mut Context, Value, Args) -> Result<bool>;
pub type Function = fn(&mut Context, Args) -> Result<Value>;
pub type LookupFn = fn(&mut Context, Args) -> Result<Vec<Value>>;
pub type Method = fn(&Value, Args) -> Result<Value>;
/// A method that changes its list or map.
pub type Mutator = fn(&mut Value, Args) -> Result<Value>;

pub const FILTERS: &[&[Filter]] = &[
    addresses::FILTERS,
    digests::FILTERS,
    json_query::FILTERS,
    layout::FILTERS,
    mappings::FILTERS,
    markup::FILTERS,
    numbers::FILTERS,
    passwords::FILTERS,
    paths::FILTERS,
    patterns::FILTERS,
    random::FILTERS,
    selection::FILTERS,
    sequences::FILTERS,
    serialize::FILTERS,
    sets::FILTERS,
    text::FILTERS,
    time::FILTERS,
    versions::FILTERS,
    web::FILTERS,
];

pub const TESTS: &[&[Test]] = &[
    paths::TESTS,
    patterns::TESTS,
    predicates::TESTS,
    sets::TESTS,
    versions::TESTS,
    web::TESTS,
];

pub const LOOKUPS: &[&[Lookup]] = &[lookups::LOOKUPS];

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

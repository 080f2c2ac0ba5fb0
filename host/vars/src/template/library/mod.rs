//! The filters, tests, functions, methods and lookups, by name.

use super::{Args, Context, Error, Result};
use crate::Value;

pub type Filter = fn(&mut Context, Value, Args) -> Result<Value>;
pub type Test = fn(&mut Context, Value, Args) -> Result<bool>;
pub type Function = fn(&mut Context, Args) -> Result<Value>;
pub type Lookup = fn(&mut Context, Args) -> Result<Vec<Value>>;
pub type Method = fn(&Value, Args) -> Result<Value>;
/// A method that changes its list or map.
pub type Mutator = fn(&mut Value, Args) -> Result<Value>;

pub fn filter(_name: &str) -> Option<Filter> {
    None
}

pub fn filter_takes_undefined(_name: &str) -> bool {
    false
}

pub fn test(name: &str) -> Option<Test> {
    match name {
        "defined" => Some(|_, value, _| value.is_defined()),
        _ => None,
    }
}

pub fn test_takes_undefined(name: &str) -> bool {
    name == "defined"
}

pub fn function(_name: &str) -> Option<Function> {
    None
}

pub fn lookup(_name: &str) -> Option<Lookup> {
    None
}

pub fn method(_receiver: &Value, _name: &str) -> Option<Method> {
    None
}

pub fn mutator(_receiver: &Value, _name: &str) -> Option<Mutator> {
    None
}

/// Python's `format % values`. A list stands for a tuple.
pub fn percent_format(_format: &str, _values: &Value) -> Result<String> {
    Err(Error::new("formatting with % is not supported"))
}

//! Refusing values that Ansible's modules take and the built-in ones do not.
//!
//! A manifest can refuse only a whole parameter. A plugin refuses values so that a run can stop for
//! them before it touches a host, and so that no `ignore_errors` hides them.

use wexec_vars::Value;

use crate::model::{Result, TaskError, words_in};

/// Fails if `found` holds the unsupported part of the module's parameter `name`.
pub fn refuse_value(module: &str, name: &str, found: Option<&str>, advice: &str) -> Result<()> {
    let Some(found) = found else { return Ok(()) };
    let why = format!("{module}: '{found}' in `{name}` is not supported; {advice}");
    Err(TaskError::unsupported(why))
}

/// Fails for a URL that is neither `http` nor `https`. Only the start of a template is looked at.
pub fn refuse_scheme(module: &str, url: &Value) -> Result<()> {
    let is_used = |scheme: &&str| words_in(url).any(|url| url.starts_with(*scheme));
    let scheme = ["file:", "ftp:"].into_iter().find(is_used);
    refuse_value(module, "url", scheme, "use http or https, or copy the file")
}

/// Fails if a boolean parameter is true.
pub fn refuse_true(module: &str, name: &str, value: &Value, advice: &str) -> Result<()> {
    let found = (value.to_bool() == Some(true)).then_some("true");
    refuse_value(module, name, found, advice)
}

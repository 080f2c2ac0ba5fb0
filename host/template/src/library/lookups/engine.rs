//! Lookups that the engine answers.

use super::{bool_option, each_text, split_lines, terms};
use crate::{Args, Context, Error, Result, fail, ops};
use wexec_vars::{Map, Value};

/// The options of `url` that are parameters of the module `uri` too.
const URL_OPTIONS: [&str; 12] = [
    "ca_path",
    "follow_redirects",
    "force",
    "force_basic_auth",
    "headers",
    "http_agent",
    "password",
    "timeout",
    "use_netrc",
    "use_proxy",
    "username",
    "validate_certs",
];
/// What follows `ansible_lookup_url_` in the variables that Ansible takes options from.
const URL_VARIABLES: [&str; 11] = [
    "agent",
    "ca_path",
    "ciphers",
    "follow_redirects",
    "force",
    "force_basic_auth",
    "timeout",
    "unix_socket",
    "unredir_headers",
    "use_gssapi",
    "use_netrc",
];
const URL_TIMEOUT_SECONDS: f64 = 10.0;

pub fn inventory_hostnames(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, []) = terms(args, [])?;
    let patterns = (terms.iter()).flat_map(Value::each).map(ops::text);
    let pattern = patterns.collect::<Result<Vec<_>>>()?.join(",");
    cx.templar().lookup_host()?.host_names(&pattern)
}

/// Looks up settings. Ansible may know a name that wexec does not, so `on_missing` is not heeded.
pub fn config(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (names, [_]) = terms(args, ["on_missing"])?;
    let host = cx.templar().lookup_host()?;
    each_text(&names, |name| {
        let unknown = || format!("wexec has no setting '{name}'; put its value in a variable");
        (host.setting(name)).ok_or_else(|| Error::unsupported(unknown()))
    })
}

pub fn url(cx: &mut Context, mut args: Args) -> Result<Vec<Value>> {
    if !cx.templar().may_start_programs() {
        return fail("a syntax check makes no request");
    }
    refuse_url_variables(cx)?;
    let splits_lines = bool_option(args.take("split_lines"), true)?;
    let (urls, options) = terms(args, URL_OPTIONS)?;
    let mut arguments = Map::new();
    arguments.insert("follow_redirects".into(), "all".into());
    arguments.extend(cx.templar().lookup_host()?.url_defaults());
    for (name, value) in URL_OPTIONS.into_iter().zip(options) {
        let value = value.map(|value| ops::plain(&value)).transpose()?;
        let value = value.filter(|value| !matches!(value, Value::Null | Value::Omit));
        arguments.extend(value.map(|value| (name.into(), value)));
    }
    let timeout = whole_seconds(arguments.get("timeout"))?;
    arguments.insert("timeout".into(), timeout);

    let mut found = Vec::new();
    for url in urls {
        arguments.insert("url".into(), ops::text(&url)?.into());
        let text = cx.templar().lookup_host()?.fetch(&arguments)?;
        if splits_lines {
            found.extend(split_lines(&text));
        } else {
            found.push(text.into());
        }
    }
    Ok(found)
}

/// Refuses the variables `ansible_lookup_url_*`. A target could set one as a fact, and so choose
/// whom the controller trusts.
fn refuse_url_variables(cx: &Context) -> Result<()> {
    for ending in URL_VARIABLES {
        let variable = format!("ansible_lookup_url_{ending}");
        let of_environment = variable.to_uppercase();
        let name = match cx.variables().get(&variable) {
            Some(_) => variable,
            None if std::env::var_os(&of_environment).is_some() => of_environment,
            None => continue,
        };
        return Err(Error::unsupported(format!(
            "{name} is not supported; give the option to the lookup itself"
        )));
    }
    Ok(())
}

fn whole_seconds(given: Option<&Value>) -> Result<Value> {
    let seconds = given.map_or(Ok(URL_TIMEOUT_SECONDS), |given| given.to_string().parse());
    match seconds {
        Ok(seconds) if seconds > 0.0 => Ok(Value::Int((seconds.ceil() as u32).into())),
        _ => fail("`timeout` must be a number of seconds above 0"),
    }
}

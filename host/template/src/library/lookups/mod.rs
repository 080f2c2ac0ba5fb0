//! Lookups: what `lookup`, `query` and `with_*` can ask the controller for.

mod csvfile;
mod engine;
mod files;
mod filetree;
mod ini;
mod lists;
mod password;
mod programs;

use super::{Function, Lookup};
use crate::{Args, Context, Error, ErrorKind, Result, fail, ops};
use wexec_vars::{Map, Value};

#[rustfmt::skip]
pub const LOOKUPS: &[Lookup] = &[
    Lookup::volatile("env", env),
    Lookup::volatile("vars", vars).lazy(),
    Lookup::volatile("varnames", varnames),
    Lookup::volatile("file", files::file),
    Lookup::volatile("unvault", files::unvault),
    Lookup::volatile("fileglob", files::fileglob),
    Lookup::volatile("filetree", filetree::filetree).within(&["community.general"]),
    Lookup::volatile("first_found", files::first_found),
    Lookup::volatile("template", files::template),
    Lookup::volatile("csvfile", csvfile::csvfile),
    Lookup::volatile("ini", ini::ini),
    Lookup::volatile("password", password::password),
    Lookup::volatile("pipe", programs::pipe),
    Lookup::volatile("lines", programs::lines),
    Lookup::volatile("config", engine::config),
    Lookup::volatile("url", engine::url),
    Lookup::volatile("inventory_hostnames", engine::inventory_hostnames),
    Lookup::pure("list", |_, args| terms(args, []).map(|(terms, [])| terms)),
    Lookup::pure("items", lists::items),
    Lookup::pure("indexed_items", lists::indexed_items),
    Lookup::pure("flattened", lists::flattened).within(&["community.general"]),
    Lookup::pure("dict", lists::dict),
    Lookup::pure("subelements", lists::subelements),
    Lookup::pure("nested", lists::nested).or(&["cartesian"]).within(&["community.general"]),
    Lookup::pure("together", lists::together),
    Lookup::pure("sequence", lists::sequence),
    Lookup::volatile("random_choice", lists::random_choice),
];

/// Returns whether a function takes the name of a lookup and its terms.
pub fn calls_lookup(function: &str) -> bool {
    matches!(function, "lookup" | "query" | "q")
}

pub fn function(name: &str) -> Option<Function> {
    match name {
        "lookup" => Some(|cx, args| call(cx, args, false)),
        "query" | "q" => Some(|cx, args| call(cx, args, true)),
        _ => None,
    }
}

fn call(cx: &mut Context, mut args: Args, is_query: bool) -> Result<Value> {
    let wants_list = bool_option(args.take("wantlist"), false)? || is_query;
    let is_strict = match args.take("errors").as_ref().map(Value::as_str) {
        None | Some(Some("strict")) => true,
        Some(Some("ignore" | "warn")) => false,
        _ => return fail("`errors` must be strict, warn or ignore"),
    };
    if args.positional.is_empty() {
        return fail("lookup() needs the name of a lookup");
    }
    let name = ops::text(&args.positional.remove(0))?;
    let mut found = match cx.lazy_lookup(&name, args) {
        Ok(found) => found,
        Err(error) if error.is_undefined() => return Ok(error.into()),
        Err(error)
            if is_strict
                || matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Premature) =>
        {
            return Err(error);
        }
        Err(_) if wants_list => Vec::new(),
        Err(_) => return Ok(Value::Null),
    };
    let texts: Option<Vec<_>> = found.iter().map(Value::as_str).collect();
    Ok(match (found.len(), texts) {
        _ if wants_list => found.into(),
        (1, _) => found.remove(0),
        (2.., Some(texts)) => texts.join(",").into(),
        _ => found.into(),
    })
}

/// Returns the terms, all defined, and the named options.
fn terms<const N: usize>(
    mut args: Args,
    options: [&str; N],
) -> Result<(Vec<Value>, [Option<Value>; N])> {
    let terms = std::mem::take(&mut args.positional)
        .into_iter()
        .map(Value::defined);
    Ok((terms.collect::<Result<_>>()?, args.bind(options)?))
}

fn each_text(terms: &[Value], mut find: impl FnMut(&str) -> Result<Value>) -> Result<Vec<Value>> {
    terms.iter().map(|term| find(&ops::text(term)?)).collect()
}

/// Returns Python's `splitlines` of bytes, which knows only these line ends.
fn split_lines(text: &str) -> Vec<Value> {
    let text = text.replace("\r\n", "\n");
    text.split_terminator(['\r', '\n'])
        .map(Value::from)
        .collect()
}

fn bool_option(option: Option<Value>, default: bool) -> Result<bool> {
    let Some(option) = option.map(Value::defined).transpose()? else {
        return Ok(default);
    };
    option
        .to_bool()
        .ok_or_else(|| Error::new(format!("{} is not true or false", option.repr())))
}

/// Returns the options of an old-style term such as `user section=db file=a.ini`, over the named
/// ones.
fn inline_options(term: &str, args: &Args, known: &[&str]) -> Result<(String, Map)> {
    let pairs = wexec_vars::split_pairs(term, |_| true).map_err(Error::caused_by)?;
    let mut options = args.named_map();
    // The term may have come from data, so its values must not become templates.
    options.extend(
        pairs
            .named
            .into_iter()
            .map(|(name, value)| (name, value.to_string().into())),
    );
    match options
        .keys()
        .map(ToString::to_string)
        .find(|name| !known.contains(&name.as_str()))
    {
        Some(name) => fail(format!(
            "it has no option '{name}'; it takes {}",
            known.join(", ")
        )),
        None => Ok((pairs.free_form, options)),
    }
}

fn env(_: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, [default]) = terms(args, ["default"])?;
    each_text(&terms, |name| match std::env::var_os(name.trim()) {
        Some(value) => Ok(Value::from_os(value)),
        None => Ok(default.clone().unwrap_or_else(|| "".into())),
    })
}

fn vars(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, [default]) = terms(args, ["default"])?;
    let undefined = |name: &str| Value::undefined(format!("no variable is named '{name}'"));
    each_text(&terms, |name| {
        Ok(cx
            .lazy_variable(name)
            .or(default.clone())
            .unwrap_or_else(|| undefined(name)))
    })
}

fn varnames(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (patterns, []) = terms(args, [])?;
    let mut found = Vec::new();
    for pattern in patterns {
        for name in cx.variables().names().into_iter().map(Value::from) {
            if cx.test("search", name.clone(), vec![pattern.clone()].into())? {
                found.push(name);
            }
        }
    }
    Ok(found)
}

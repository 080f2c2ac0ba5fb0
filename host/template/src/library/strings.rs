//! Python's methods of `str`.

use super::given::*;
use super::{Args, Method, Result, format};
use crate::ops;
use crate::syntax::is_space;
use wexec_vars::Value;

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "lower" => |text, args| bare(args, string(text)?.to_lowercase()),
        "upper" => |text, args| bare(args, string(text)?.to_uppercase()),
        "casefold" => |text, args| bare(args, string(text)?.to_uppercase().to_lowercase()),
        "capitalize" => |text, args| bare(args, capitalized(string(text)?)),
        "title" => |text, args| bare(args, titled(string(text)?)),
        "swapcase" => |text, args| {
            let swap = |c: char| {
                if c.is_uppercase() {
                    c.to_lowercase().to_string()
                } else {
                    c.to_uppercase().to_string()
                }
            };
            bare(args, string(text)?.chars().map(swap).collect::<String>())
        },
        "encode" => super::bytes::encode,
        "strip" => |text, args| strip(text, args, true, true),
        "lstrip" => |text, args| strip(text, args, true, false),
        "rstrip" => |text, args| strip(text, args, false, true),
        "removeprefix" => {
            |text, args| without(text, args, "prefix", |text, part| text.strip_prefix(part))
        }
        "removesuffix" => {
            |text, args| without(text, args, "suffix", |text, part| text.strip_suffix(part))
        }
        "split" => |text, args| split(text, args, false),
        "rsplit" => |text, args| split(text, args, true),
        "splitlines" => |text, args| {
            let [keep_ends] = args.bind(["keepends"])?;
            Ok(wexec_manifest::splitlines(string(text)?, keep_ends.flag(false)?).collect())
        },
        "partition" => |text, args| partition(text, args, false),
        "rpartition" => |text, args| partition(text, args, true),
        "join" => |text, args| {
            let items = ops::iterate(&only(args, "iterable")?)?;
            let parts = items.iter().map(|item| Ok(string(item)?.to_string()));
            joined(parts, string(text)?).map(Value::from)
        },
        "replace" => replace,
        "startswith" => |text, args| has_affix(text, args, |text, part| text.starts_with(part)),
        "endswith" => |text, args| has_affix(text, args, |text, part| text.ends_with(part)),
        "find" => |text, args| Ok(find(text, args, false)?.unwrap_or(Value::Int(-1))),
        "rfind" => |text, args| Ok(find(text, args, true)?.unwrap_or(Value::Int(-1))),
        "index" => {
            |text, args| find(text, args, false)?.ok_or_else(|| failure("substring not found"))
        }
        "rindex" => {
            |text, args| find(text, args, true)?.ok_or_else(|| failure("substring not found"))
        }
        "count" => |text, args| {
            let (part, window, _) = window(text, args)?;
            Ok(window.matches(&**string(&part)?).count().into())
        },
        "ljust" => |text, args| justify(text, args, |_, _| 0),
        "rjust" => |text, args| justify(text, args, |gap, _| gap),
        "center" => |text, args| justify(text, args, |gap, width| gap / 2 + (gap & width & 1)),
        "zfill" => |text, args| {
            let text = string(text)?;
            let zeros = Some(only(args, "width")?)
                .size_or(0)?
                .saturating_sub(text.chars().count());
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            Ok([sign, &"0".repeat(zeros), digits].concat().into())
        },
        "isdigit" | "isdecimal" => |text, args| consists_of(text, args, |c| c.is_ascii_digit()),
        "isnumeric" => |text, args| consists_of(text, args, char::is_numeric),
        "isalpha" => |text, args| consists_of(text, args, char::is_alphabetic),
        "isalnum" => |text, args| consists_of(text, args, char::is_alphanumeric),
        "isspace" => |text, args| consists_of(text, args, is_space),
        "isascii" => |text, args| bare(args, string(text)?.is_ascii()),
        "islower" => |text, args| bare(args, is_lower(string(text)?)),
        "isupper" => |text, args| bare(args, is_upper(string(text)?)),
        "istitle" => |text, args| {
            let text = string(text)?;
            bare(
                args,
                text.contains(char::is_uppercase) && titled(text) == **text,
            )
        },
        "expandtabs" | "format_map" | "isidentifier" | "isprintable" | "maketrans"
        | "translate" => |_, _| unsupported("it is not supported"),
        "format" => |text, args| format::brace_format(string(text)?, &args).map(Value::from),
        _ => return None,
    })
}

pub fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

pub fn capitalized(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + &rest.to_lowercase()
}

fn titled(text: &str) -> String {
    let words = text.split_inclusive(|c: char| !c.is_lowercase() && !c.is_uppercase());
    words.map(capitalized).collect()
}

fn consists_of(text: &Value, args: Args, kind: fn(char) -> bool) -> Result<Value> {
    let text = string(text)?;
    bare(args, !text.is_empty() && text.chars().all(kind))
}

fn strip(text: &Value, args: Args, start: bool, end: bool) -> Result<Value> {
    let [chars] = args.bind(["chars"])?.map(Given::given);
    let chars = chars.as_ref().map(string).transpose()?;
    let goes = |c: char| chars.map_or_else(|| is_space(c), |chars| chars.contains(c));
    let text = string(text)?.trim_start_matches(|c| start && goes(c));
    Ok(text.trim_end_matches(|c| end && goes(c)).into())
}

fn limit(count: Option<Value>) -> Result<usize> {
    Ok(usize::try_from(count.whole_or(-1)?).unwrap_or(usize::MAX))
}

fn separator(value: &Value) -> Result<&str> {
    match &**string(value)? {
        "" => fail("the separator is empty"),
        separator => Ok(separator),
    }
}

fn split(text: &Value, args: Args, from_end: bool) -> Result<Value> {
    let [given, most] = args.bind(["sep", "maxsplit"])?;
    let (text, most) = (
        string(text)?,
        limit(most)?.saturating_add(1).min(ops::MAX_ITEMS + 1),
    );
    let mut parts: Vec<&str> = match given.given() {
        Some(given) if from_end => text.rsplitn(most, separator(&given)?).collect(),
        Some(given) => text.splitn(most, separator(&given)?).collect(),
        None => words(text, most, from_end),
    };
    ops::bounded(parts.len(), ops::MAX_ITEMS)?;
    if from_end {
        parts.reverse();
    }
    Ok(parts.into_iter().collect())
}

fn words(mut text: &str, most: usize, from_end: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        text = if from_end {
            text.trim_end_matches(is_space)
        } else {
            text.trim_start_matches(is_space)
        };
        if text.is_empty() {
            return words;
        }
        let parts = match from_end {
            _ if words.len() + 1 == most => None,
            true => text.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
            false => text.split_once(is_space),
        };
        let (word, rest) = parts.unwrap_or((text, ""));
        words.push(word);
        text = rest;
    }
}

fn partition(text: &Value, args: Args, from_end: bool) -> Result<Value> {
    let (text, given) = (&**string(text)?, only(args, "sep")?);
    let separator = separator(&given)?;
    let parts = if from_end {
        text.rsplit_once(separator)
    } else {
        text.split_once(separator)
    };
    Ok(Value::tuple(match parts {
        Some((before, after)) => [before, separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    }))
}

fn replace(text: &Value, args: Args) -> Result<Value> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let (old, new, count) = (old.required("old")?, new.required("new")?, limit(count)?);
    let (text, old, new) = (string(text)?, &**string(&old)?, string(&new)?);
    fits(text.matches(old).take(count).count(), new.len())?;
    Ok(text.replacen(old, new, count).into())
}

/// Returns what is sought, the part of the text to seek it in, and how many characters come before
/// that.
fn window(text: &Value, args: Args) -> Result<(Value, wexec_vars::Text, usize)> {
    let [part, start, end] = args.bind(["sub", "start", "end"])?;
    let part = part.required("sub")?;
    if start.is_none() && end.is_none() {
        return Ok((part, string(text)?.clone(), 0));
    }
    let (start, end) = (Value::Int(start.whole_or(0)?), end.unwrap_or_default());
    let before = ops::slice(text, [&Value::Null, &start, &Value::Null])?;
    let window = ops::slice(text, [&start, &end, &Value::Null])?;
    Ok((
        part,
        string(&window)?.clone(),
        string(&before)?.chars().count(),
    ))
}

fn without(
    text: &Value,
    args: Args,
    affix: &'static str,
    strip: for<'a> fn(&'a str, &str) -> Option<&'a str>,
) -> Result<Value> {
    let text = string(text)?;
    let rest = strip(text, string(&only(args, affix)?)?);
    Ok(rest.unwrap_or(text).into())
}

fn has_affix(text: &Value, args: Args, has: fn(&str, &str) -> bool) -> Result<Value> {
    let (part, window, _) = window(text, args)?;
    let parts = part.each();
    let any = parts
        .iter()
        .try_fold(false, |any, part| Ok(any || has(&window, string(part)?)));
    any.map(Value::Bool)
}

fn find(text: &Value, args: Args, from_end: bool) -> Result<Option<Value>> {
    let (part, window, before) = window(text, args)?;
    let part = &**string(&part)?;
    let found = if from_end {
        window.rfind(part)
    } else {
        window.find(part)
    };
    Ok(found.map(|at| (before + window[..at].chars().count()).into()))
}

/// Pads a text to a width. Given the gap and the width, `left` returns how much goes before it.
fn justify(text: &Value, args: Args, left: fn(usize, usize) -> usize) -> Result<Value> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let (text, width, fill) = (
        string(text)?,
        Some(width.required("width")?).size_or(0)?,
        fill.text_or(" ")?,
    );
    if fill.chars().count() != 1 {
        return fail("the fill must be one character");
    }
    let gap = width.saturating_sub(text.chars().count());
    let left = left(gap, width);
    Ok((fill.repeat(left) + text + &fill.repeat(gap - left)).into())
}

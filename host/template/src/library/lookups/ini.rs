//! The lookup `ini`, which reads files as Python's configparser does.

use indexmap::IndexMap;

use super::files::read;
use super::{bool_option, inline_options};
use crate::{Args, Context, Error, Result, fail, ops};
use wexec_vars::{Value, configparser};

/// The values by key. A key that stands alone on its line has none.
type Entries = IndexMap<String, Option<String>>;

pub fn ini(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let known = [
        "type",
        "file",
        "section",
        "re",
        "default",
        "case_sensitive",
        "interpolation",
        "encoding",
        "allow_no_value",
        "allow_none",
    ];
    let mut found = Vec::new();
    for term in &args.positional {
        let (wanted, options) =
            inline_options(&with_quoted_values(&ops::text(term)?), &args, &known)?;
        let option =
            |name: &str, default: &str| options.get(name).map_or(Ok(default.to_owned()), ops::text);
        let is_case_sensitive = bool_option(options.get("case_sensitive").cloned(), false)?;
        let fold = |key: &str| {
            if is_case_sensitive {
                key.to_owned()
            } else {
                key.to_lowercase()
            }
        };
        if !["utf-8", "utf8"].contains(&&*option("encoding", "utf-8")?.to_lowercase()) {
            return Err(Error::unsupported(
                "the only `encoding` is utf-8; convert the file",
            ));
        }
        let section =
            (option("type", "ini")? != "properties").then_some(option("section", "global")?);
        let (path, text) = read(cx, "files", &option("file", "ansible.ini")?)?;
        let no_section = || {
            Error::new(format!(
                "{} has no section [{}]",
                path.display(),
                section.as_deref().unwrap_or_default()
            ))
        };
        let entries = ini_section(&text, section.as_deref(), fold).ok_or_else(no_section)?;
        let interpolates = bool_option(options.get("interpolation").cloned(), true)?;
        let allows_none = options.get("allow_no_value").or(options.get("allow_none"));
        let allows_none = bool_option(allows_none.cloned(), false)?;
        let find = |key: &str| entries.get(&fold(key))?.as_ref();
        let expand = |key: &str, value: &Option<String>| match value {
            Some(value) if interpolates => Ok(Some(interpolate(value, &find, &mut 100)?.into())),
            Some(value) => Ok(Some(Value::from(value.as_str()))),
            None if allows_none => Ok(None),
            None => fail(format!(
                "{key} has no value in {}; give it one, or pass allow_no_value=true",
                path.display()
            )),
        };
        if bool_option(options.get("re").cloned(), false)? {
            for (key, value) in &entries {
                let pattern = vec![wanted.as_str().into()];
                if cx.test("match", key.as_str().into(), pattern.into())? {
                    found.push(expand(key, value)?.unwrap_or_else(|| "".into()));
                }
            }
        } else {
            match entries.get(&fold(&wanted)) {
                Some(value) => found.extend(expand(&wanted, value)?),
                None => match options.get("default") {
                    None | Some(Value::Null) => found.push("".into()),
                    Some(default) => found.extend_from_slice(default.each()),
                },
            }
        }
    }
    Ok(found)
}

/// Quotes the values with spaces in a term such as `k section=two words file=a.ini`.
fn with_quoted_values(term: &str) -> String {
    let mut parts = vec![String::new()];
    for word in term.split(' ') {
        match parts.last_mut() {
            Some(part) if !word.contains('=') => part.extend([" ", word]),
            _ => parts.push(word.to_owned()),
        }
    }
    let quoted = |part: &String| match part.trim().split_once('=') {
        Some((name, value)) if value.contains(' ') && !value.contains(['"', '\'']) => {
            format!("{name}='{value}'")
        }
        _ => part.trim().to_owned(),
    };
    Vec::from_iter(parts.iter().map(quoted)).join(" ")
}

/// Replaces `%(key)s` and `%%`. `references` is how many more may be followed.
fn interpolate<'a>(
    value: &str,
    find: &dyn Fn(&str) -> Option<&'a String>,
    references: &mut usize,
) -> Result<String> {
    let (mut text, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('%') {
        text += before;
        let Some((key, after)) = after
            .strip_prefix('(')
            .and_then(|after| after.split_once(")s"))
        else {
            text.push('%');
            rest = after.strip_prefix('%').unwrap_or(after);
            continue;
        };
        let (Some(other), 1..) = (find(key), *references) else {
            return fail(format!(
                "%({key})s is not in the section, or refers to itself; interpolation=false leaves it as it is"
            ));
        };
        *references -= 1;
        text += &interpolate(other, find, references)?;
        rest = after;
    }
    Ok(text + rest)
}

/// Returns a section's entries over those of `[DEFAULT]`, or without a name those before any section.
fn ini_section(text: &str, wanted: Option<&str>, fold: impl Fn(&str) -> String) -> Option<Entries> {
    let sections = configparser::read(text, false);
    let named = |name| sections.iter().filter(move |section| section.name == name);
    named(wanted).next()?;
    let entries = (named(Some("DEFAULT")).chain(named(wanted))).flat_map(|it| &it.entries);
    Some(entries.map(|it| (fold(it.key), it.value.clone())).collect())
}

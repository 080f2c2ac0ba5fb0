//! Lookups that read the controller's files.

use std::path::{Path, PathBuf};

use super::{each_text, inline_options, switch, terms};
use crate::Value;
use crate::template::files::{FILE_KIND, at_home, find_file, template_variables};
use crate::template::{Args, Context, Error, FileSyntax, Layered, Result, ops};

fn read(cx: &mut Context, kind: &str, name: &str) -> Result<(PathBuf, String)> {
    let path = find_file(&cx.search_path(), kind, name).map_err(Error::new)?;
    let text = cx.templar().read(&path)?;
    Ok((path, text))
}

pub fn file(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, [lstrip, rstrip]) = terms(args, ["lstrip", "rstrip"])?;
    let (lstrip, rstrip) = (switch(lstrip, false)?, switch(rstrip, true)?);
    each_text(&terms, |name| {
        let (_, text) = read(cx, "files", name)?;
        let text = if lstrip { text.trim_start() } else { &text };
        Ok(if rstrip { text.trim_end() } else { text }.into())
    })
}

pub fn unvault(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, []) = terms(args, [])?;
    each_text(&terms, |name| Ok(read(cx, "files", name)?.1.into()))
}

pub fn template(cx: &mut Context, mut args: Args) -> Result<Vec<Value>> {
    let own = args.take("template_vars").map(Value::defined).transpose()?;
    // ansible-core 2.19 takes these and does nothing with them either.
    let _ = (args.take("convert_data"), args.take("jinja2_native"));
    let mut syntax = FileSyntax::default();
    for (name, value) in &args.named {
        if !syntax.set(name, value)? {
            return Err(Error::new(format!("it has no option '{name}'")));
        }
    }
    each_text(&args.positional, |name| {
        let (path, source) = read(cx, "templates", name)?;
        let mut variables = template_variables(name, &path);
        variables.extend((*own.as_ref().and_then(Value::as_map).unwrap_or_default()).clone());
        let variables = Layered(&variables, cx.variables());
        Context::new(cx.templar(), &variables).render_file_value(&path, &source, &syntax)
    })
}

pub fn fileglob(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, []) = terms(args, [])?;
    let folders: Vec<_> = cx
        .search_path()
        .into_iter()
        .flat_map(|folder| [folder.join("files"), folder])
        .collect();
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let mut found = Vec::new();
    for term in &super::lists::flatten(&terms, 1) {
        // In Python's glob, two stars are one.
        let pattern = at_home(&ops::text(term)?.replace("**", "*"));
        for folder in &folders {
            let pattern =
                Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&pattern);
            let paths = glob::glob_with(&pattern.to_string_lossy(), options)
                .map_err(|error| Error::new(error.msg))?;
            let before = found.len();
            found.extend(
                paths
                    .flatten()
                    .filter(|path| path.is_file())
                    .map(|path| path.to_string_lossy().into_owned().into()),
            );
            if found.len() > before {
                break;
            }
        }
    }
    Ok(found)
}

/// A name that is undefined is passed over, since lists of candidates often use facts.
pub fn first_found(cx: &mut Context, mut args: Args) -> Result<Vec<Value>> {
    let mut terms = std::mem::take(&mut args.positional);
    let [files, paths, skip] = args.bind(["files", "paths", "skip"])?;
    let mut skip = switch(skip, false)?;
    terms.extend(files.filter(|_| terms.is_empty()));
    let mut candidates = Vec::new();
    for term in super::lists::flatten(&terms, usize::MAX) {
        let (files, paths) = match term.as_map() {
            Some(options) => {
                skip = switch(options.get("skip").cloned(), skip)?;
                (
                    options.get("files").cloned(),
                    options.get("paths").cloned().or(paths.clone()),
                )
            }
            None => (Some(term), paths.clone()),
        };
        let (files, paths) = (names(files, &[',', ';'])?, names(paths, &[',', ';', ':'])?);
        for path in if paths.is_empty() {
            vec![String::new()]
        } else {
            paths
        } {
            candidates.extend(
                files
                    .iter()
                    .map(|file| Path::new(&path).join(file).to_string_lossy().into_owned()),
            );
        }
    }
    let kind = cx
        .variable(FILE_KIND)
        .map_or("files".to_owned(), |kind| kind.to_string());
    let folders = cx.search_path();
    match candidates
        .iter()
        .find_map(|name| find_file(&folders, &kind, name).ok())
    {
        Some(path) => Ok(vec![path.to_string_lossy().into_owned().into()]),
        None if skip => Ok(Vec::new()),
        None => Err(Error::new(format!(
            "none of these files exists: {}",
            candidates.join(", ")
        ))),
    }
}

fn names(value: Option<Value>, separators: &[char]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for value in super::lists::flatten(value.as_slice(), usize::MAX) {
        if value.is_defined()? && !matches!(value, Value::Null | Value::Omit) {
            names.extend(ops::text(&value)?.split(separators).map(str::to_owned));
        }
    }
    Ok(names)
}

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
        let (wanted, options) = inline_options(&ops::text(term)?, &args.named, &known)?;
        let option =
            |name: &str, default: &str| options.get(name).map_or(Ok(default.to_owned()), ops::text);
        let is_case_sensitive = switch(options.get("case_sensitive").cloned(), false)?;
        let fold = |key: &str| {
            if is_case_sensitive {
                key.to_owned()
            } else {
                key.to_lowercase()
            }
        };
        if !["utf-8", "utf8"].contains(&&*option("encoding", "utf-8")?.to_lowercase()) {
            return Err(Error::new("the only `encoding` is utf-8; convert the file"));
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
        let interpolates = switch(options.get("interpolation").cloned(), true)?;
        let expand = |value: &String| match interpolates {
            true => interpolate(value, &|key| entries.get(&fold(key)), &mut 100),
            false => Ok(value.clone()),
        };
        if switch(options.get("re").cloned(), false)? {
            for (key, value) in &entries {
                if cx.test(
                    "match",
                    key.as_str().into(),
                    vec![wanted.as_str().into()].into(),
                )? {
                    found.push(expand(value)?.into());
                }
            }
        } else {
            found.push(
                entries
                    .get(&fold(&wanted))
                    .map_or(option("default", ""), expand)?
                    .into(),
            );
        }
    }
    Ok(found)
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
        let other = find(key).filter(|_| *references > 0).ok_or_else(|| {
            Error::new(format!("%({key})s is not in the section, or refers to itself; interpolation=false leaves it as it is"))
        })?;
        *references -= 1;
        text += &interpolate(other, find, references)?;
        rest = after;
    }
    Ok(text + rest)
}

/// A section's entries over those of `[DEFAULT]`. Without a name, those before any section.
fn ini_section(
    text: &str,
    wanted: Option<&str>,
    fold: impl Fn(&str) -> String,
) -> Option<indexmap::IndexMap<String, String>> {
    let mut sections =
        indexmap::IndexMap::from([(None, indexmap::IndexMap::<String, String>::new())]);
    let (mut current, mut key_indent) = (0, usize::MAX);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some((_, value)) = sections[current].last_mut().filter(|_| indent > key_indent) {
            value.extend(["\n", content]);
        } else if let Some(name) = content
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            let entry = sections.entry(Some(name));
            (current, key_indent) = (entry.index(), usize::MAX);
            entry.or_default();
        } else {
            let (key, value) = content.split_once(['=', ':']).unwrap_or((content, ""));
            sections[current].insert(fold(key.trim()), value.trim().to_owned());
            key_indent = indent;
        }
    }
    let mut entries = sections.get(&Some("DEFAULT")).cloned().unwrap_or_default();
    entries.extend(sections.swap_remove(&wanted)?);
    Some(entries)
}

//! Lookups that read the controller's files.

use std::path::{Path, PathBuf};

use super::{bool_option, each_text, terms};
use crate::files::{FILE_KIND, find_file};
use crate::library::glob;
use crate::library::sequences::flatten;
use crate::{Args, Context, FileSyntax, FileVariables, Layered, Result, fail, ops};
use wexec_vars::Value;

pub(super) fn read(cx: &mut Context, kind: &str, name: &str) -> Result<(PathBuf, String)> {
    let path = find_file(&cx.search_path(), kind, name)?;
    let text = cx.templar().read(&path)?;
    Ok((path, text))
}

pub fn file(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, [lstrip, rstrip]) = terms(args, ["lstrip", "rstrip"])?;
    let (lstrip, rstrip) = (bool_option(lstrip, false)?, bool_option(rstrip, true)?);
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
            return fail(format!("it has no option '{name}'"));
        }
    }
    each_text(&args.positional, |name| {
        let (path, source) = read(cx, "templates", name)?;
        let own = own.as_ref().and_then(Value::as_map).unwrap_or_default();
        let outer = FileVariables::new(cx.templar(), cx.variables(), name, &path)?;
        let variables = Layered(&*own, &outer);
        Context::new(cx.templar(), &variables).render_file_value(&path, &source, &syntax)
    })
}

/// Finds files by a pattern, which is the last part of a term. Its folder is looked for as a file
/// is.
pub fn fileglob(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let ((terms, []), search_path) = (terms(args, [])?, cx.search_path());
    let mut found = Vec::new();
    for term in &flatten(&terms, 1, false) {
        let term = ops::text(term)?;
        let (folder, pattern) = term.split_at(term.rfind('/').map_or(0, |at| at + 1));
        let folders = match folder {
            "" => Vec::from_iter(
                search_path
                    .iter()
                    .flat_map(|folder| [folder.join("files"), folder.clone()]),
            ),
            _ => Vec::from_iter(find_file(&search_path, "files", folder)),
        };
        let mut matches = folders.iter().map(|folder| glob::files(folder, pattern));
        let files = matches.find(|files| !files.is_empty()).unwrap_or_default();
        found.extend(files.iter().map(Value::from_os));
    }
    Ok(found)
}

/// Finds the first file that exists. An undefined name is passed over, since candidates often use
/// facts.
pub fn first_found(cx: &mut Context, mut args: Args) -> Result<Vec<Value>> {
    let mut terms = std::mem::take(&mut args.positional);
    let [files, paths, skip] = args.bind(["files", "paths", "skip"])?;
    let mut skip = bool_option(skip, false)?;
    if terms.is_empty() {
        terms.extend(files);
    }
    let mut candidates = Vec::new();
    for term in flatten(&terms, i128::MAX, false) {
        let (files, paths) = match term.as_map() {
            Some(options) => {
                skip = bool_option(options.get("skip").cloned(), skip)?;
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
        .map_or(String::new(), |kind| kind.to_string());
    let folders = cx.search_path();
    match candidates
        .iter()
        .find_map(|name| find_file(&folders, &kind, name).ok())
    {
        Some(path) => Ok(vec![Value::from_os(path)]),
        None if skip => Ok(Vec::new()),
        None => fail(format!(
            "none of these files exists: {}",
            candidates.join(", ")
        )),
    }
}

fn names(value: Option<Value>, separators: &[char]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for value in flatten(value.as_slice(), i128::MAX, false) {
        if value.is_defined()? && !matches!(value, Value::Null | Value::Omit) {
            names.extend(ops::text(&value)?.split(separators).map(str::to_owned));
        }
    }
    Ok(names)
}

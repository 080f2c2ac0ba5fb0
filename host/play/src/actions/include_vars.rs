//! `include_vars`: variables from a file, or from the files of a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use python_regex::TextPattern;
use wexec_template::{Variable, Variables};
use wexec_vars::{Loader, Map, Value};

use super::basic::require_name;
use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{TaskError, TaskResult};
use crate::variables::VarUpdate;

pub static INCLUDE_VARS: Builtin = Builtin {
    free_form: Some("file"),
    ..Builtin::new(
        "include_vars",
        &[
            "file",
            "dir",
            "name",
            "hash_behaviour",
            "depth",
            "extensions",
            "files_matching",
            "ignore_files",
            "ignore_unknown_extensions",
        ],
        Perform::Now(include_vars),
    )
};

fn include_vars(cx: &TaskContext, mut args: Map) -> ActionResult {
    args.retain(|_, value| *value != Value::Null);
    let name = args.take_text("name").filter(|name| !name.is_empty());
    let merges = match args.take_text("hash_behaviour").as_deref() {
        None | Some("replace") => false,
        Some("merge") => true,
        Some(other) => {
            return Err(TaskError::new(format!(
                "include_vars: hash_behaviour must be replace or merge, not {other}"
            )));
        }
    };
    let loaded = match (args.take_text("file"), args.take_text("dir")) {
        (Some(file), None) if args.is_empty() => cx
            .find("vars", file.trim_end_matches('\n'))
            .map(|path| vec![path]),
        (None, Some(dir)) => Selection::new(args)?.files(cx, &dir),
        (None, None) => return Err(TaskError::new("include_vars: give `file` or `dir`")),
        (Some(_), _) => {
            return Err(TaskError::new(
                "include_vars: `file` cannot be combined with `dir` or the options of `dir`",
            ));
        }
    }
    .and_then(|files| Ok((read(cx, &files)?, files)));
    // `failed_when: false` is a common way to include a file that may be missing.
    let (mut variables, files) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => {
            return Ok(TaskResult::failed(error.message.as_str())
                .with("message", error.message)
                .with("ansible_facts", Map::new())
                .with("ansible_included_var_files", Vec::new()));
        }
    };

    if let Some(name) = name {
        variables = Map::from([(name.as_str().into(), variables.into())]);
    }
    variables.keys().try_for_each(require_name)?;
    for (name, value) in variables.iter_mut().filter(|_| merges) {
        if let Some(Variable::Written(old) | Variable::Data(old)) =
            cx.variables.get(&name.to_string())
        {
            *value = merged(&old, value);
        }
    }
    let has_vault = files.iter().any(|path| Loader::is_vault(path));
    let files = files.iter().map(|path| path.display().to_string());
    let mut result = TaskResult::unchanged()
        .with("ansible_facts", variables.clone())
        .with("ansible_included_var_files", files.collect::<Value>());
    result.no_log = has_vault;
    result.updates.push(VarUpdate::Included(variables));
    Ok(result)
}

fn read(cx: &TaskContext, files: &[PathBuf]) -> Result<Map, TaskError> {
    let mut variables = Map::new();
    for path in files {
        match cx
            .variables
            .state()
            .loader
            .value(path)
            .map_err(TaskError::new)?
        {
            Value::Null => {}
            Value::Map(map) => variables.extend((*map).clone()),
            _ => {
                return Err(TaskError::new(format!(
                    "{} must hold a mapping of variables",
                    path.display()
                )));
            }
        }
    }
    Ok(variables)
}

fn merged(old: &Value, new: &Value) -> Value {
    let (Value::Map(old), Value::Map(new)) = (old, new) else {
        return new.clone();
    };
    let mut all = (**old).clone();
    for (key, value) in new.iter() {
        let entry = all.entry(key.clone()).or_default();
        *entry = merged(entry, value);
    }
    Value::Map(Arc::new(all))
}

/// Which files of a folder are read.
struct Selection {
    /// 1 is the folder alone, and 0 is no limit.
    depth: usize,
    extensions: Vec<String>,
    skips_other_extensions: bool,
    matching: TextPattern,
    ignored: Vec<TextPattern>,
}

impl Selection {
    fn new(mut args: Map) -> Result<Selection, TaskError> {
        let pattern = |text: &str| {
            TextPattern::new(text, false, false).map_err(|error| {
                TaskError::new(format!(
                    "include_vars: '{text}' is no regular expression: {error}"
                ))
            })
        };
        let ignored: Vec<String> = match args.take("ignore_files") {
            Some(Value::List(names)) => names.iter().map(Value::to_string).collect(),
            Some(names) => names
                .to_string()
                .split_whitespace()
                .map(String::from)
                .collect(),
            None => Vec::new(),
        };
        args.entry("extensions".into())
            .or_insert("yaml,yml,json".into());
        Ok(Selection {
            depth: args.take_number("depth")?.unwrap_or(0.0) as usize,
            extensions: args.take_texts("extensions"),
            skips_other_extensions: args.take_bool("ignore_unknown_extensions", false)?,
            matching: pattern(&args.take_text("files_matching").unwrap_or_default())?,
            ignored: ignored
                .iter()
                .map(|name| pattern(&format!("{name}$")))
                .collect::<Result<_, _>>()?,
        })
    }

    fn files(&self, cx: &TaskContext, dir: &str) -> Result<Vec<PathBuf>, TaskError> {
        let top = cx.find("vars", dir)?;
        let mut files = Vec::new();
        let walk = walkdir::WalkDir::new(&top).follow_links(true);
        for entry in walk.max_depth(if self.depth == 0 {
            usize::MAX
        } else {
            self.depth
        }) {
            let entry = entry.map_err(TaskError::new)?;
            match entry.file_type().is_dir() {
                false if entry.depth() == 0 => {
                    return Err(TaskError::new(format!("{} is not a folder", top.display())));
                }
                false if self.takes(entry.path())? => {
                    if !entry.file_type().is_file() {
                        let path = entry.path().display();
                        return Err(TaskError::new(format!("{path} is not a regular file")));
                    }
                    files.push(entry.into_path());
                }
                _ => {}
            }
        }
        // A folder's own files come before those of the folders in it.
        files.sort_by_cached_key(|path| {
            (
                path.parent().map(|up| up.as_os_str().to_owned()),
                path.clone(),
            )
        });
        Ok(files)
    }

    fn takes(&self, path: &Path) -> Result<bool, TaskError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let finds = |pattern: &TextPattern| match pattern.search(&name) {
            Ok(found) => Ok(found.is_some()),
            Err(error) => Err(TaskError::new(error)),
        };
        for pattern in &self.ignored {
            if finds(pattern)? {
                return Ok(false);
            }
        }
        if !finds(&self.matching)? {
            return Ok(false);
        }
        let extension = path.extension().unwrap_or_default();
        match self.extensions.iter().any(|known| extension == &**known) {
            false if !self.skips_other_extensions => Err(TaskError::new(format!(
                "{} has none of the extensions {}; add its own to `extensions`, or set `ignore_unknown_extensions`",
                path.display(),
                self.extensions.join(", ")
            ))),
            is_known => Ok(is_known),
        }
    }
}

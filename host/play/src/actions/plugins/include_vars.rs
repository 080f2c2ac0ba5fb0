//! `include_vars`: variables from a file, or from the files of a folder.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use python_regex::TextPattern;
use wexec_template::{Variable, Variables};
use wexec_vars::Loader;

use super::*;

const PARAMETERS: &[&str] = &[
    "file",
    "dir",
    "name",
    "hash_behaviour",
    "depth",
    "extensions",
    "files_matching",
    "ignore_files",
    "ignore_unknown_extensions",
];

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            free_form: Some("file"),
            sets: Sets::AnyVariable,
            reads: Some(InputFile::Vars),
            ..ActionSpec::action("include_vars", PARAMETERS)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        include_vars(cx, args).map(Prepared::Done)
    }
}

fn include_vars(cx: &TaskContext, mut args: Map) -> ActionResult {
    args.retain(|_, value| *value != Value::Null);
    let name = args.take_text("name").filter(|name| !name.is_empty());
    let merges = match args.take_text("hash_behaviour").as_deref() {
        None | Some("replace") => false,
        Some("merge") => true,
        Some(other) => {
            fail!("include_vars: hash_behaviour must be replace or merge, not {other}");
        }
    };
    let loaded = match (args.take_text("file"), args.take_text("dir")) {
        (Some(file), None) if args.is_empty() => cx
            .find_file("vars", file.trim_end_matches('\n'))
            .map(|path| vec![path]),
        (None, Some(dir)) => Selection::new(args)?.files(cx, &dir),
        (None, None) => fail!("include_vars: give `file` or `dir`"),
        (Some(_), _) => {
            fail!("include_vars: `file` cannot be combined with `dir` or the options of `dir`");
        }
    }
    .and_then(|files| Ok((read(cx, &files)?, files)));
    // `failed_when: false` is a common way to include a file that may be missing.
    let (mut variables, files) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => {
            return Ok(TaskResult::failed(error.to_string())
                .with("message", error.to_string())
                .with("ansible_facts", Map::new())
                .with("ansible_included_var_files", Vec::new()));
        }
    };

    if let Some(name) = name {
        variables = Map::from([(name.as_str().into(), variables.into())]);
    }
    variables.keys().try_for_each(require_name)?;
    for (name, value) in &mut variables {
        if merges
            && let Some(Variable::Written(old) | Variable::Data(old)) =
                cx.variables().get(&name.to_string())
        {
            *value = wexec_vars::HashBehaviour::Merge.over(old, value.clone());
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

fn read(cx: &TaskContext, files: &[PathBuf]) -> Result<Map> {
    let mut variables = Map::new();
    for path in files {
        variables.extend((*cx.variables().read_vars_file(path)?).clone());
    }
    Ok(variables)
}

/// Which files of a folder are read.
struct Selection {
    /// The depth of the search, if it has a limit. 1 is the folder alone.
    depth: Option<NonZeroUsize>,
    extensions: Vec<String>,
    skips_other_extensions: bool,
    matching: TextPattern,
    ignored: Vec<TextPattern>,
}

impl Selection {
    fn new(mut args: Map) -> Result<Selection> {
        let pattern = |text: &str| match TextPattern::new(text, false, false) {
            Ok(pattern) => Ok(pattern),
            Err(error) => fail!("include_vars: '{text}' is no regular expression: {error}"),
        };
        let ignored = match args.take("ignore_files") {
            Some(names @ Value::List(_)) => texts_of(&names),
            Some(names) => Vec::from_iter(names.to_string().split_whitespace().map(String::from)),
            None => Vec::new(),
        };
        args.entry("extensions".into())
            .or_insert("yaml,yml,json".into());
        Ok(Selection {
            depth: NonZeroUsize::new(args.take_number("depth")?.unwrap_or(0.0) as usize),
            extensions: args.take_texts("extensions"),
            skips_other_extensions: args.take_bool("ignore_unknown_extensions", false)?,
            matching: pattern(&args.take_text("files_matching").unwrap_or_default())?,
            ignored: ignored
                .iter()
                .map(|name| pattern(&format!("{name}$")))
                .collect::<Result<_, _>>()?,
        })
    }

    fn files(&self, cx: &TaskContext, dir: &str) -> Result<Vec<PathBuf>> {
        let top = cx.find_file("vars", dir)?;
        let mut files = Vec::new();
        let walk = walkdir::WalkDir::new(&top).follow_links(true);
        for entry in walk.max_depth(self.depth.map_or(usize::MAX, NonZeroUsize::get)) {
            let entry = entry.map_err(TaskError::caused_by)?;
            let (kind, path) = (entry.file_type(), entry.path());
            if !kind.is_dir() && entry.depth() == 0 {
                fail!("{} is not a folder", top.display());
            }
            if !kind.is_dir() && self.takes(path)? {
                if !kind.is_file() {
                    fail!("{} is not a regular file", path.display());
                }
                files.push(entry.into_path());
            }
        }
        // A folder's own files come before those of the folders in it.
        let folder_of = |path: &Path| path.parent().map(|up| up.as_os_str().to_owned());
        files.sort_by_cached_key(|path| (folder_of(path), path.clone()));
        Ok(files)
    }

    fn takes(&self, path: &Path) -> Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let finds = |pattern: &TextPattern| match pattern.search(&name) {
            Ok(found) => Ok(found.is_some()),
            Err(error) => Err(TaskError::caused_by(error)),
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
        let is_known = self.extensions.iter().any(|known| extension == &**known);
        if !is_known && !self.skips_other_extensions {
            let (path, known) = (path.display(), self.extensions.join(", "));
            fail!(
                "{path} has none of the extensions {known}; add its own to `extensions`, or set `ignore_unknown_extensions`"
            );
        }
        Ok(is_known)
    }
}

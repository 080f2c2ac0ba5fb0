//! The Python plugins that Ansible would find, and the names that they provide. None is run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use python_regex::TextPattern;

use super::module::read_file;

/// How far below a folder of the configuration Ansible looks.
const CONFIGURED_DEPTH: usize = 2;
/// The name that a file provides if it works out its names when it runs.
pub const ANY_NAME: &str = "*";

type Pattern = LazyLock<Option<TextPattern>>;
static KEY: Pattern = LazyLock::new(|| compile(r#"["'](\w+)["']\s*(?::|\]\s*=[^=])"#));
static KEYWORD: Pattern = LazyLock::new(|| compile(r"[(,]\s*(\w+)\s*=\s*[A-Za-z_]"));
static FUNCTION: Pattern = LazyLock::new(|| compile(r"^\s*def (\w+)"));

/// One name that a file provides.
#[derive(Debug, Clone)]
pub struct PluginFile {
    /// The kind of plugin, such as `filter` or `vars`.
    pub kind: String,
    pub name: String,
    pub path: PathBuf,
}

/// A folder of the user's that holds plugins of one kind.
#[derive(Debug, Clone)]
pub struct PluginFolder {
    pub kind: String,
    pub path: PathBuf,
    /// Whether it is beside a playbook or in a role, and not named by the configuration.
    pub is_beside: bool,
}

impl PluginFolder {
    /// Returns the `KIND_plugins` folders of a playbook or a role.
    pub fn beside(folder: &Path) -> Vec<PluginFolder> {
        let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
        let entries = folder.read_dir().into_iter().flatten().flatten();
        Vec::from_iter(entries.filter_map(|entry| {
            Some(PluginFolder {
                kind: entry
                    .file_name()
                    .to_str()?
                    .strip_suffix("_plugins")?
                    .to_owned(),
                path: entry.path(),
                is_beside: true,
            })
        }))
    }

    pub fn has_python(&self) -> bool {
        let files = files_in(&self.path, self.depth());
        files.iter().any(|it| it.extension() == Some("py".as_ref()))
    }

    pub fn plugins(&self) -> Vec<PluginFile> {
        within(&self.kind, &self.path, self.depth())
    }

    fn depth(&self) -> usize {
        if self.is_beside { 0 } else { CONFIGURED_DEPTH }
    }
}

pub fn within(kind: &str, folder: &Path, depth: usize) -> Vec<PluginFile> {
    let mut found = Vec::new();
    for path in files_in(folder, depth) {
        let name = (path.file_name()).and_then(|name| name.to_str()?.strip_suffix(".py"));
        let Some(name) = name.filter(|it| *it != "__init__" && !it.starts_with('.')) else {
            continue;
        };
        let source = || {
            let bytes = read_file(&path).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let names = match kind {
            "filter" | "test" => listed_names(kind, &source()),
            _ => vec![name.to_owned()],
        };
        found.extend(names.into_iter().map(|name| PluginFile {
            kind: kind.to_owned(),
            name,
            path: path.clone(),
        }));
    }
    found
}

impl PluginFile {
    /// Returns whether this vars or callback plugin runs though no setting names it.
    pub fn runs_unasked(&self) -> bool {
        let source = read_file(&self.path).unwrap_or_default();
        let source = String::from_utf8_lossy(&source)
            .replace(' ', "")
            .replace('"', "'");
        let marks = [
            "REQUIRES_ENABLED=True",
            "CALLBACK_NEEDS_ENABLED=True",
            "CALLBACK_TYPE='stdout'",
        ];
        self.name == "host_group_vars"
            || !source
                .lines()
                .any(|line| marks.iter().any(|it| line.starts_with(it)))
    }
}

/// Returns the keys of the mapping that `filters()` or `tests()` returns, as the method and the
/// variables that it reads spell them. Where those spell out none, every key and function of the
/// file may be one.
fn listed_names(kind: &str, source: &str) -> Vec<String> {
    let lines = source.lines().filter(|line| {
        let line = line.trim();
        !line.is_empty() && !line.starts_with('#')
    });
    let lines = Vec::from_iter(lines);
    let heading = format!("def {kind}s(");
    let Some(start) = lines.iter().position(|line| line.contains(&heading)) else {
        return Vec::new();
    };
    let mut code = statement(&lines[start..]);
    let words = HashSet::<&str>::from_iter(code.split(|c| !is_in_word(c)));
    let fills_variable = |at: &usize| {
        let line = lines[*at].trim_start().trim_start_matches("self.");
        let (name, rest) = line.split_at(line.find(|c| !is_in_word(c)).unwrap_or(0));
        let is_filled = rest.trim_start().starts_with(['=', '|'])
            || rest.starts_with('[')
            || rest.starts_with(": ")
            || rest.starts_with(".update(");
        !name.is_empty() && is_filled && words.contains(name)
    };
    let variables = (0..lines.len()).filter(fills_variable);
    let variables = String::from_iter(variables.map(|at| statement(&lines[at..])));
    code += &variables;

    let mut names = captures(&KEY, &code);
    if code.contains("dict(") || code.contains(".update(") {
        names.extend(captures(&KEYWORD, &code));
    }
    if names.is_empty() {
        names = [&KEY, &FUNCTION].map(|it| captures(it, source)).concat();
        names.push(ANY_NAME.to_owned());
    }
    names.sort();
    names.dedup();
    names
}

/// Returns the first line, with those after it that are indented further.
fn statement(lines: &[&str]) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let rest = (lines[1..].iter()).take_while(|line| indent(line) > indent(lines[0]));
    Vec::from_iter(lines[..1].iter().chain(rest).copied()).join("\n") + "\n"
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn compile(pattern: &str) -> Option<TextPattern> {
    TextPattern::new(pattern, false, true).ok()
}

fn captures(pattern: &Pattern, text: &str) -> Vec<String> {
    let found = pattern.iter().flat_map(|it| it.find_all(text)).flatten();
    Vec::from_iter(found.filter_map(|it| it.group(1)).map(str::to_owned))
}

/// Returns a folder's own files, and then those below it. One that cannot be read holds nothing.
pub(crate) fn files_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let (folders, mut found): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    if depth > 0 {
        found.extend(folders.iter().flat_map(|below| files_in(below, depth - 1)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(body: &str) -> Vec<String> {
        let file = format!(
            "ALL = {{\n  'unique': f,\n}}\ndef f(a, default=None):\n  return {{'list': a}}\n\
             class F:\n  def filters(self):{body}\n"
        );
        listed_names("filter", &file)
    }

    #[test]
    fn names_come_from_the_method_and_the_variables_that_it_reads() {
        assert_eq!(names(" return {\"x\" : f}"), ["x"]);
        assert_eq!(
            names("\n    # 'z': 1\n    return dict(\n      x=f, y=g)"),
            ["x", "y"]
        );
        assert_eq!(names(" return {'x': partial(f, default=g)}"), ["x"]);
        assert_eq!(names("\n    return ALL"), ["unique"]);
        assert_eq!(names(" return {'x': f, **ALL}"), ["unique", "x"]);
    }

    #[test]
    fn computed_names_may_be_any_key_or_function_but_no_parameter() {
        assert_eq!(
            names(" return globals()"),
            ["*", "f", "filters", "list", "unique"]
        );
    }
}

//! The Python plugins that Ansible would find, and the names that they provide. None is run.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use python_regex::TextPattern;

/// How far below a folder of the configuration Ansible looks.
const CONFIGURED_DEPTH: usize = 2;

/// One name that a file provides.
#[derive(Debug, Clone)]
pub struct Plugin {
    /// Such as `filter` or `vars`.
    pub kind: String,
    pub name: String,
    pub path: PathBuf,
}

/// Those in the `KIND_plugins` folders of a playbook or a role.
pub fn beside(folder: &Path) -> Vec<Plugin> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(kind) = name.to_str().and_then(|it| it.strip_suffix("_plugins")) {
            found.extend(within(kind, &entry.path(), 0));
        }
    }
    found
}

pub fn configured(kind: &str, folder: &Path) -> Vec<Plugin> {
    within(kind, folder, CONFIGURED_DEPTH)
}

fn within(kind: &str, folder: &Path, depth: usize) -> Vec<Plugin> {
    let mut found = Vec::new();
    for path in crate::library::files(folder, depth) {
        let name = (path.file_name()).and_then(|name| name.to_str()?.strip_suffix(".py"));
        let Some(name) = name.filter(|it| *it != "__init__" && !it.starts_with('.')) else {
            continue;
        };
        let source = || {
            let bytes = super::module::read(&path).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let names = match kind {
            "filter" | "test" => listed_names(kind, &source()),
            // It runs only if `vars_plugins_enabled` names it, and only this name is accepted there.
            "vars" if name != "host_group_vars" && must_be_enabled(&source()) => Vec::new(),
            _ => vec![name.to_owned()],
        };
        found.extend(names.into_iter().map(|name| Plugin {
            kind: kind.to_owned(),
            name,
            path: path.clone(),
        }));
    }
    found
}

fn must_be_enabled(source: &str) -> bool {
    let mut lines = source.lines();
    lines.any(|line| line.replace(' ', "").starts_with("REQUIRES_ENABLED=True"))
}

/// The keys of the mapping that `filters()` or `tests()` returns. Where the method itself spells
/// out none, every key and function of the file may be one.
fn listed_names(kind: &str, source: &str) -> Vec<String> {
    static KEY: LazyLock<Option<TextPattern>> = LazyLock::new(|| {
        let key = r#"["'](\w+)["']\s*(?::|\]\s*=)|[(,]\s*(\w+)\s*=\s*[A-Za-z_]|^\s*def (\w+)"#;
        TextPattern::new(key, false, true).ok()
    });
    let names_in = |text: &str| {
        let found = KEY.iter().flat_map(|key| key.find_all(text)).flatten();
        let names = found.filter_map(|it| (1..=3).find_map(|group| it.group(group)));
        Vec::from_iter(names.map(str::to_owned))
    };
    let lines = source.lines().filter(|line| {
        let line = line.trim();
        !line.is_empty() && !line.starts_with('#')
    });
    let lines = Vec::from_iter(lines);
    let heading = format!("def {kind}s(");
    let Some(start) = lines.iter().position(|line| line.contains(&heading)) else {
        return Vec::new();
    };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let rest = lines[start + 1..].iter().copied();
    let body = rest.take_while(|line| indent(line) > indent(lines[start]));
    let first = lines[start].split_once("):").map(|(_, inline)| inline);
    let own = names_in(&Vec::from_iter(first.into_iter().chain(body)).join("\n"));
    if own.is_empty() {
        names_in(&lines.join("\n"))
    } else {
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_the_method_and_only_otherwise_from_the_file() {
        let names = |body: &str| {
            let file = format!("ALL = {{'unique': f}}\nclass F:\n  def filters(self):{body}\n");
            listed_names("filter", &file)
        };
        assert_eq!(names(" return {\"a\" : f}"), ["a"]);
        assert_eq!(
            names("\n    # 'x': 1\n    return dict(\n      a=f, b=g)"),
            ["a", "b"]
        );
        assert!(names("\n    return ALL").contains(&"unique".to_owned()));
    }
}

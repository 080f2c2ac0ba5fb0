//! Finding the capabilities that Python code imports, since a component's imports must be chosen
//! before it runs.

/// Each module of the package, and the interfaces that it needs beyond `task`.
const NEEDS: [(&str, &[&str]); 5] = [
    ("files", &["files"]),
    ("http", &["files", "http"]),
    ("process", &["process"]),
    ("system", &["system"]),
    ("transfer", &["files", "transfer"]),
];

/// Returns the interfaces that the code needs. An import that is missed here grants nothing, and
/// fails at run time with the statement to write instead.
pub(super) fn capabilities(code: &str) -> Vec<&'static str> {
    let mut named = Vec::new();
    for statement in statements(code) {
        let is_gap = |c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.'));
        let words = statement.split(is_gap).filter(|word| !word.is_empty());
        let below = |word: &str| word.strip_prefix("wexec.").map(str::to_owned);
        match &words.collect::<Vec<_>>()[..] {
            ["from", "wexec", "import", names @ ..] => {
                named.extend(names.iter().map(|name| (*name).to_owned()));
            }
            ["from", module, "import", ..] => named.extend(below(module)),
            ["import", modules @ ..] => named.extend(modules.iter().filter_map(|m| below(m))),
            _ => {}
        }
    }
    let used = NEEDS
        .iter()
        .filter(|(module, _)| named.iter().any(|name| name == module));
    used.flat_map(|(_, needs)| needs.iter().copied()).collect()
}

/// Splits code into statements. It ignores strings, so it is right only for `import` statements,
/// which hold none.
fn statements(code: &str) -> Vec<String> {
    let (mut statements, mut open) = (Vec::new(), String::new());
    let lines = code.lines().filter_map(|line| line.split('#').next());
    for part in lines.flat_map(|line| line.split([';', ':'])) {
        let was_open = !open.is_empty();
        open.extend([part, " "]);
        let is_listing = (was_open || part.contains("import")) && !part.contains(')');
        if !(part.ends_with('\\') || is_listing && open.contains('(') && open.contains("wexec")) {
            statements.push(std::mem::take(&mut open));
        }
    }
    statements
}

#[cfg(test)]
mod tests {
    use super::capabilities;

    #[test]
    fn each_way_to_import_is_seen() {
        for code in [
            "from wexec import Outcome, process",
            "\u{feff}from wexec import process\r\n",
            "from wexec import (  # all (of it)\n    Outcome,\n\n    process as p,\n)\nhttp",
            "from wexec import Outcome, \\\r\n  process",
            "import os, wexec.process",
            "def f():\n\tfrom   wexec.process   import run",
            "if True: x = 1; from wexec import process",
        ] {
            assert_eq!(capabilities(code), ["process"], "{code}");
        }
    }

    #[test]
    fn other_words_import_nothing() {
        let code = "import http\nfrom wexec import module  # files\nfrom os import system\nprocess";
        assert_eq!(capabilities(code), [""; 0]);
    }
}

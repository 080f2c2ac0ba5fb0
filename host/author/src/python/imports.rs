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
pub(super) fn capabilities(code: &[u8]) -> Vec<&'static str> {
    let imports = python_syntax::imports(code, "");
    let is_imported = |module| (imports.iter()).any(|it| it.strip_prefix("wexec.") == Some(module));
    let used = NEEDS.into_iter().filter(|(module, _)| is_imported(*module));
    used.flat_map(|(_, needs)| needs).copied().collect()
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
            assert_eq!(capabilities(code.as_bytes()), ["process"], "{code}");
        }
    }

    #[test]
    fn an_example_in_a_docstring_imports_nothing() {
        let code = b"'''\nfrom wexec import process\n'''\nimport wexec.system";
        assert_eq!(capabilities(code), ["system"]);
    }

    #[test]
    fn other_words_import_nothing() {
        let code = "import http\nfrom wexec import module  # files\nfrom os import system\nprocess";
        assert_eq!(capabilities(code.as_bytes()), [""; 0]);
    }
}

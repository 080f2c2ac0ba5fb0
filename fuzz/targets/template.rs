//! No text makes the parser or the evaluator panic, and both agree on what is a syntax error.

#![no_main]

use std::sync::{Arc, LazyLock};

use wexec_template::{ErrorKind, FileSyntax, Templar, Variable, Variables};
use wexec_vars::{Map, Origin, Value};

static VARIABLES: LazyLock<Arc<Map>> = LazyLock::new(|| {
    let json =
        r#"{"a": 1, "s": "x y", "l": [3, "{{ a }}"], "d": {"k": "{{ d }}", "u": "{{ u }}"}}"#;
    let variables = Value::parse_json(json, Origin::User).unwrap();
    variables.as_map().unwrap()
});

/// Variables under which a template can use no file, program or clock.
struct Sealed;

impl Variables for Sealed {
    fn get(&self, name: &str) -> Option<Variable> {
        Variables::get(&**VARIABLES, name)
    }

    fn names(&self) -> Vec<Arc<str>> {
        VARIABLES.names()
    }

    fn allows_volatile(&self) -> bool {
        false
    }
}

/// Returns whether the text may ask for a long loop or a large result, which is slow and no fault.
fn may_be_slow(source: &str) -> bool {
    let is_large = |word: &str| word.len() > 2 && word.starts_with(|c: char| c.is_ascii_digit());
    let mut words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    source.contains("**") || source.matches('*').count() > 2 || words.any(is_large)
}

libfuzzer_sys::fuzz_target!(|source: &str| {
    let (templar, syntax) = (Templar::default(), FileSyntax::default());
    templar.forbid_programs();
    let value = Value::user_text(source);
    let _ = templar.needs_of_condition(&value);
    let _ = templar.needs_of_file(source, &syntax);
    let parsed = templar.needs(&value);
    if may_be_slow(source) {
        return;
    }
    let _ = templar.evaluate(source, &Sealed);
    let _ = templar.render_file("fuzz.j2".as_ref(), source, &syntax, &Sealed);
    let rendered = templar.render(&value, &Sealed);
    if let Err(error) = parsed
        && error.kind() == ErrorKind::Syntax
    {
        assert_eq!(rendered.unwrap_err().line(), error.line());
    }
});

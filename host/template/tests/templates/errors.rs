//! An error's kind, and the place that it points at.

use wexec_template::{Error, ErrorKind, FileSyntax, Templar};
use wexec_vars::vault::{Keyring, encrypt};
use wexec_vars::{Loader, Value};

const VARIABLES: &str = r#"port: 22
plain: "{{ prot }}"
outer: "at {{ plain }}"
nested:
  key: "{{ prot }}"
listed: "{{ [1, prot] }}"
attribute: "{{ port.number }}"
failing: "{{ 1 / 0 }}"
task: {own: "{{ prot }}", through: "{{ outer }}"}
"#;

/// Returns the variables, and their file's path as a message shows it.
fn load() -> (Value, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, VARIABLES).unwrap();
    let variables = Loader::default().value(file.path()).unwrap();
    (variables, file.path().display().to_string())
}

fn error(template: &Value, variables: &Value) -> Error {
    let rendered = Templar::default().render(template, &*variables.as_map().unwrap());
    rendered.unwrap_err()
}

#[test]
fn an_undefined_name_inside_a_variable_points_at_that_variable() {
    let (variables, path) = load();
    for (name, line) in [("plain", 2), ("outer", 2), ("nested", 5), ("listed", 6)] {
        let error = error(&Value::user_text(&format!("{{{{ {name} }}}}")), &variables);
        let place = format!("in a variable written at {path}:{line}");
        let message = format!("'prot' is undefined; did you mean 'port'?\n  {place}");
        assert_eq!(error.to_string(), message);
        assert_eq!(error.kind(), ErrorKind::Undefined);
        assert_eq!(error.undefined_name(), Some("prot"));
    }
    for (name, line) in [("attribute", 7), ("failing", 8)] {
        let error = error(&Value::user_text(&format!("{{{{ {name} }}}}")), &variables);
        assert_eq!(error.span().unwrap().line(), line);
        assert_eq!(error.undefined_name(), None);
    }
}

#[test]
fn the_value_that_is_rendered_is_not_named_as_a_variable() {
    let (variables, _) = load();
    let argument = |name| variables.get("task").unwrap().get(name).unwrap();
    let own = error(&argument("own"), &variables);
    assert_eq!(own.to_string(), "'prot' is undefined; did you mean 'port'?");
    let through = error(&argument("through"), &variables);
    assert_eq!(through.span().unwrap().line(), 2);
}

#[test]
fn conditions_and_files_point_at_the_variable_too() {
    let ((variables, path), templar) = (load(), Templar::default());
    let variables = &*variables.as_map().unwrap();
    let error = templar.holds(&Value::user_text("plain > 1"), variables);
    assert_eq!(error.unwrap_err().span().unwrap().line(), 2);
    let (source, syntax) = (
        "#jinja2: trim_blocks: False\n\n{{ plain }}",
        FileSyntax::default(),
    );
    let error = templar.render_file("a.j2".as_ref(), source, &syntax, variables);
    let places = format!("written at {path}:2\n  in a.j2:3: {{{{ plain }}}}");
    assert!(error.unwrap_err().to_string().ends_with(&places));
}

#[test]
fn a_variable_in_a_vault_is_pointed_at_and_not_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let plain = b"port: 22\nlogin: 'hunter2 {{ nowhere }}'\n";
    std::fs::write(&file, encrypt(plain, b"sesame", None).unwrap()).unwrap();
    let mut keyring = Keyring::default();
    keyring.add_password("default", "sesame");
    let variables = Loader::new(keyring).value(file.path()).unwrap();
    let place = format!("in a variable written at {}:2", file.path().display());
    let error = error(&Value::user_text("{{ login }}"), &variables);
    assert_eq!(
        error.to_string(),
        format!("'nowhere' is undefined\n  {place}")
    );
}

#[test]
fn a_span_makes_no_value_larger() {
    assert_eq!(size_of::<Value>(), 32);
}

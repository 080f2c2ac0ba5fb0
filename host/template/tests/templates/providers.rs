//! Filters, tests and lookups from outside wexec.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wexec_template::{
    Args, Context, Error, ErrorKind, PluginKind, Provider, Result, Templar, Variable, Variables,
};
use wexec_vars::{Map, Value};

/// A provider that counts its calls.
#[derive(Default, Clone)]
struct Acme(Arc<AtomicUsize>);

impl Provider for Acme {
    fn has(&self, kind: PluginKind, name: &str) -> bool {
        match kind {
            PluginKind::Filter => matches!(name, "acme.ops.echo" | "upper" | "kind" | "broken"),
            PluginKind::Test => name == "long",
            PluginKind::Lookup => name == "twice",
        }
    }

    fn call(&self, cx: &mut Context, _: PluginKind, name: &str, args: Args) -> Result<Value> {
        self.0.fetch_add(1, Relaxed);
        let first = args.positional[0].clone();
        Ok(match name {
            "acme.ops.echo" => args.values().cloned().chain(cx.variable("who")).collect(),
            "upper" => "provided".into(),
            "kind" => first.type_name().into(),
            "long" => (first.to_string().len() > 3).into(),
            "twice" => vec![first.clone(), first].into(),
            _ => return Err(Error::caused_by(std::fmt::Error)),
        })
    }

    fn takes_undefined(&self, _: PluginKind, name: &str) -> bool {
        name == "kind"
    }
}

/// The variables of a task that is rendered ahead of its turn.
struct Ahead;

impl Variables for Ahead {
    fn get(&self, _: &str) -> Option<Variable> {
        None
    }

    fn names(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn allows_volatile(&self) -> bool {
        false
    }
}

fn with_acme() -> (Templar, Acme) {
    let (templar, acme) = (Templar::default(), Acme::default());
    templar.add_provider(acme.clone());
    (templar, acme)
}

fn shown(templar: &Templar, expression: &str) -> Result<String> {
    let variables = Map::from([("who".into(), Value::user_text("{{ 'me' }}"))]);
    let template = Value::user_text(&format!("{{{{ {expression} }}}}"));
    Ok(templar.render(&template, &variables)?.to_string())
}

#[test]
fn provided_plugins_work_wherever_built_in_ones_do() {
    let (templar, _) = with_acme();
    for (expression, expected) in [
        ("1 | acme.ops.echo(2, last=3)", "[1, 2, 3, 'me']"),
        ("['ab', 'abcd'] | select('long') | map('kind')", "['str']"),
        ("['abcd' is long, 'kind' is filter]", "[True, True]"),
        (
            "[lookup('twice', 'a'), query('twice', 1)]",
            "['a,a', [1, 1]]",
        ),
        ("nothing | acme.ops.echo | default('skipped')", "skipped"),
        ("nothing | kind", "UndefinedMarker"),
    ] {
        assert_eq!(shown(&templar, expression).unwrap(), expected);
    }
    let error = shown(&templar, "1 | broken").unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("the filter 'broken' failed: ")
    );
    assert!(error.get_ref().unwrap().is::<std::fmt::Error>());
}

#[test]
fn a_provider_is_never_called_ahead_or_in_a_check() {
    let (templar, acme) = with_acme();
    for expression in [
        "1 | kind",
        "1 is long",
        "query('twice', 1, errors='ignore')",
    ] {
        let error = templar.evaluate(expression, &Ahead).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Premature, "{expression}");
    }
    assert_eq!(templar.evaluate("'a' | upper", &Ahead), Ok("A".into()));
    templar.forbid_programs();
    assert!(shown(&templar, "1 | kind").is_err());
    assert_eq!(acme.0.load(Relaxed), 0);
}

#[test]
fn a_template_that_was_parsed_before_its_provider_came_finds_it() {
    let (templar, template) = (Templar::default(), Value::user_text("{{ 1 | kind }}"));
    assert_eq!(templar.check(&template).unwrap()[0].name, "kind");
    assert!(shown(&templar, "1 | kind").unwrap_err().is_unsupported());
    templar.add_provider(Acme::default());
    assert_eq!(templar.check(&template), Ok(vec![]));
    assert!(templar.needs(&template).unwrap().unsupported.is_empty());
    assert_eq!(shown(&templar, "1 | kind").unwrap(), "int");
}

#[test]
fn a_built_in_name_goes_to_a_provider_only_when_it_is_overridden() {
    let (templar, _) = with_acme();
    assert_eq!(shown(&templar, "'a' | upper").unwrap(), "A");
    for name in ["upper", "lower"] {
        templar.add_override("filter", name, "filter_plugins/case.py".as_ref());
    }
    assert_eq!(shown(&templar, "'a' | upper").unwrap(), "provided");
    assert_eq!(shown(&templar, "'a' | ansible.builtin.upper").unwrap(), "A");
    let error = shown(&templar, "'a' | lower").unwrap_err();
    assert!(error.is_unsupported() && error.to_string().contains("filter_plugins/case.py"));
}

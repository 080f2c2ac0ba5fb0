//! Reading and checking playbooks without a client, an inventory or an observer.

use wexec_client::{Client, Module, ModuleError};
use wexec_play::{Checker, Error, ModuleProvider, Playbook, Settings, TaskErrorKind, Topic};

use crate::host::{folder_with, loader};

struct NoModules;

impl ModuleProvider for NoModules {
    fn module(&self, name: &str) -> Result<Module, ModuleError> {
        Err(ModuleError::Unsupported {
            name: name.to_owned(),
            why: "this test has no modules".to_owned(),
        })
    }
}

fn load(modules: impl ModuleProvider + 'static, tasks: &str) -> Result<(Checker, Playbook), Error> {
    let play = format!("- hosts: all\n  tasks: {tasks}\n");
    let folder = folder_with(&[("site.yml", play.as_bytes())]);
    let checker = Checker::new(modules, loader(), Settings::default(), drop)?;
    let playbook = checker.load(&folder.path().join("site.yml"))?;
    Ok((checker, playbook))
}

#[test]
fn a_playbook_is_read_and_assessed() {
    let (checker, playbook) = load(NoModules, "[{name: greet, debug: {mgs: hi}}]").unwrap();
    assert_eq!(checker.outline(&playbook)[0].tasks[0].0, "greet");
    let findings = checker.assess(&[playbook]).findings;
    assert_eq!(findings.len(), 1);
    assert!(
        findings[0]
            .message
            .starts_with("debug: unknown argument `mgs`")
    );
}

#[test]
fn an_error_keeps_its_kind_and_place() {
    let Err(Error::Syntax(error)) = load(NoModules, "[import_tasks: '{{ os }}.yml']") else {
        panic!("an import was read without its variable");
    };
    assert_eq!(error.kind, TaskErrorKind::NeedsHost);
    assert_eq!(error.place().unwrap().line(), 2);
    assert!(std::error::Error::source(&error).is_some());
}

#[test]
fn a_misspelled_keyword_is_a_syntax_error_with_a_hint() {
    let Err(Error::Syntax(error)) = load(NoModules, "[{debug: {msg: hi}, regster: out}]") else {
        panic!("the task was read");
    };
    assert!(
        error.to_string().contains("did you mean `register`?"),
        "{error}"
    );
}

#[test]
fn a_missing_file_is_no_syntax_error() {
    let loaded = load(NoModules, "[import_tasks: gone.yml]");
    assert!(matches!(loaded, Err(Error::Missing(_))));
}

#[test]
fn a_value_that_a_run_refuses_is_found_without_a_host() {
    let (checker, playbook) = load(Client::default(), "[user: {name: x, local: true}]").unwrap();
    let findings = checker.unsupported_modules(&playbook);
    assert_eq!(findings.len(), 1);
    assert_eq!(findings[0].topic, Topic::Parameter);
}

//! The plugins that need no code, since their specs say all that is special about them.

use super::refusals::{refuse_true, refuse_value};
use crate::model::*;

const ROLE_PARAMETERS: &[&str] = &[
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "apply",
    "public",
    "allow_duplicates",
    "rolespec_validate",
];

/// Returns the specs of `meta`, of the imports and includes, and of the modules that need no code.
pub fn plain_specs() -> Vec<ActionSpec> {
    let module = |name, change: fn(&mut ActionSpec)| {
        let mut spec = ActionSpec::module(name);
        change(&mut spec);
        spec
    };
    let hides_diff: fn(&mut ActionSpec) = |it| it.hides_diff = true;
    let meta = ActionSpec {
        free_form: Some(MetaAction::PARAMETER),
        control: Some(Control::Meta),
        ..ActionSpec::action("meta", &[MetaAction::PARAMETER])
    };
    vec![
        meta.restricting(MetaAction::PARAMETER, |it| {
            plain_text(it).map_or(Ok(()), |name| name.parse::<MetaAction>().map(drop))
        }),
        inclusion("import_role", Control::Import, Content::Role),
        inclusion("import_tasks", Control::Import, Content::Tasks),
        inclusion("include_role", Control::Include, Content::Role),
        inclusion("include_tasks", Control::Include, Content::Tasks),
        module("apt_repository", |it| it.diff_shape = DiffShape::List),
        module("blockinfile", |it| {
            it.diff_shape = DiffShape::ContentAndAttributes
        }),
        module("command", |it| {
            (it.is_command, it.has_ansible_action) = (true, true)
        }),
        module("deb822_repository", hides_diff),
        module("file", |it| it.diff_shape = DiffShape::Attributes),
        module("getent", |it| it.sets = Sets::Facts),
        module("git", hides_diff),
        ActionSpec::module("group").restricting("local", |it| {
            refuse_true("group", "local", it, "leave it out")
        }),
        module("ini_file", |it| it.diff_shape = DiffShape::Content),
        module("lineinfile", |it| {
            it.diff_shape = DiffShape::ContentAndAttributes
        }),
        module("mount", hides_diff).restricting("opts_no_log", |it| {
            refuse_true("mount", "opts_no_log", it, "give the task `no_log`")
        }),
        module("package_facts", |it| it.sets = Sets::Facts),
        module("service", |it| it.has_ansible_action = true),
        module("service_facts", |it| it.sets = Sets::Facts),
        module("user", hides_diff)
            .restricting("local", |it| {
                refuse_true("user", "local", it, "leave it out")
            })
            .restricting("ssh_key_passphrase", |it| {
                // The value is a secret, so it is not quoted.
                let given = plain_text(it).filter(|text| !text.is_empty()).map(|_| "…");
                refuse_value(
                    "user",
                    "ssh_key_passphrase",
                    given,
                    "copy a protected key instead",
                )
            }),
    ]
}

fn inclusion(name: &'static str, how: fn(Content) -> Control, content: Content) -> ActionSpec {
    let (parameters, free_form) = match content {
        Content::Tasks => (&["file", "apply"][..], Some("file")),
        Content::Role => (ROLE_PARAMETERS, None),
    };
    ActionSpec {
        free_form,
        unrendered: &["apply"],
        control: Some(how(content)),
        ..ActionSpec::action(name, parameters)
    }
}

#[cfg(test)]
mod tests {
    use wexec_client::{Client, Module};

    use crate::actions::ActionRegistry;
    use crate::model::Sets;

    #[test]
    fn specs_agree_with_the_built_in_modules() {
        let (specs, client) = (ActionRegistry::built_in().specs, Client::default());
        for name in Module::built_in_names().unwrap() {
            let sets = specs.module(&client.module(name).unwrap()).sets;
            assert!(sets == Sets::Facts || !name.ends_with("_facts"), "{name}");
        }
        for spec in specs.0[1..].iter().filter(|spec| spec.is_module) {
            assert_eq!(client.module(&spec.name).unwrap().name(), spec.name);
        }
    }
}

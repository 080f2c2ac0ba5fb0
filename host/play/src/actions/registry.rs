//! The plugins of a run, and the checks of arguments that running and checking share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use wexec_client::Module;
use wexec_vars::{Key, Value};

use super::ActionPlugin;
use super::plugins::add_plugins;
use super::specs::plain_specs;
use crate::model::{Action, ActionSpec, ActionSpecs, Result, TaskError, is_among};

/// The action plugins that a run knows.
#[derive(Default)]
pub(crate) struct ActionRegistry {
    pub specs: ActionSpecs,
    /// The plugins, by the names in their specs.
    plugins: BTreeMap<Cow<'static, str>, Box<dyn ActionPlugin>>,
}

impl ActionRegistry {
    /// Returns a registry of wexec's own plugins.
    pub fn built_in() -> ActionRegistry {
        let mut registry = ActionRegistry::default();
        // This serves every module that has no plugin of its own, those in Python too.
        registry.add(ActionSpec::module(""));
        add_plugins(&mut registry);
        for spec in plain_specs() {
            registry.add(spec);
        }
        registry
    }

    pub fn add(&mut self, plugin: impl ActionPlugin + 'static) {
        let spec = plugin.spec();
        self.plugins.insert(spec.name.clone(), Box::new(plugin));
        self.specs.0.push(Arc::new(spec));
    }

    pub fn get(&self, spec: &ActionSpec) -> &dyn ActionPlugin {
        &*self.plugins[&spec.name]
    }
}

/// Fails if the action or module neither takes nor ignores this parameter.
pub(crate) fn check_parameter(action: &Action, name: &Key, value: &Value) -> Result<()> {
    if is_ignored(action, name, value) {
        return Ok(());
    }
    require_known(action, name, value)
}

/// Returns whether Ansible would pass over this parameter without a word.
pub(crate) fn is_ignored(action: &Action, name: &Key, value: &Value) -> bool {
    action.spec().ignores_unknown
        && !matches!(action, Action::Module(module, _) if is_refused(module, name, value))
        && require_known(action, name, value).is_err()
}

fn require_known(action: &Action, name: &Key, value: &Value) -> Result<()> {
    let Action::Module(module, spec) = action else {
        return action.spec().check_parameter(name);
    };
    let (text, args) = (name.to_string(), &module.manifest().args);
    let is_unset = *value == Value::Null && args.refused.iter().any(|it| it.name == text);
    if is_unset || is_among(spec.own_parameters, name) || args.answering_to(&text).is_some() {
        return Ok(());
    }
    // Names are checked before all else, so this gives the error about the name.
    let alone = [(text, true.into())].into_iter().collect();
    module.call(alone).map(drop).map_err(TaskError::caused_by)
}

/// Returns whether the argument asks for something that Ansible's module has and this one lacks.
pub(crate) fn is_refused(module: &Module, name: &Key, value: &Value) -> bool {
    let mut refused = module.manifest().args.refused.iter();
    *value != Value::Null && refused.any(|refused| *name == refused.name.as_str().into())
}

/// One of the engine's actions, as the manual describes it.
#[derive(Debug, Clone, Copy)]
pub struct ActionDoc {
    /// The action's short name.
    pub name: &'static str,
    /// The parameters that it takes, or `None` if any name will do.
    pub parameters: Option<&'static [&'static str]>,
    /// The parameter that takes text which is not `key=value`.
    pub free_form: Option<&'static str>,
}

impl ActionDoc {
    /// Returns all actions, in the order of their names.
    pub fn all() -> Vec<ActionDoc> {
        static SPECS: LazyLock<ActionSpecs> = LazyLock::new(|| ActionRegistry::built_in().specs);
        let mut all = Vec::from_iter(SPECS.actions().map(|spec| ActionDoc {
            name: &spec.name,
            parameters: spec.parameters,
            free_form: spec.free_form,
        }));
        all.sort_by_key(|action| action.name);
        all
    }

    /// Finds an action by its short or its fully qualified name.
    pub fn named(name: &str) -> Option<ActionDoc> {
        let name = ActionRegistry::built_in().specs.action(name)?.name.clone();
        Self::all().into_iter().find(|action| action.name == name)
    }
}

//! Inventory and vars plugins.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use wexec_client::manifest::PluginName;
use wexec_inventory::{Entity, Stage, VarsLayer, VarsSource};
use wexec_vars::{Config, Value};

use super::{Helper, Request};
use crate::model::{Action, Result, map_of};
use crate::python::PythonSearchPath;
use crate::resolve::Resolver;

/// The vars plugin that wexec has natively.
const NATIVE: &str = "host_group_vars";

/// Returns whether wexec reads, without Python, a source that names this plugin.
pub fn is_native_inventory(resolver: &Resolver, name: &str) -> bool {
    PluginName::new(name).short() == "constructed"
        || name.ends_with(".wasm")
        || name.starts_with("oci://")
        || matches!(resolver.module(name, &[]), Action::Module(module, _) if module.is_inventory_source())
}

/// Returns what an inventory plugin adds to the `known` hosts and groups, or null if the source is
/// not for it.
pub fn parse_source(helper: &Helper, name: &str, source: &Path, known: Value) -> Result<Value> {
    helper.require("inventory", name)?;
    let part = |name| (name, known.get(name).unwrap_or_default());
    let arguments = [
        name.into(),
        Value::from_os(source),
        map_of(["hosts", "groups"].map(part)).into(),
    ];
    Ok(helper
        .call(Request::new("inventory", arguments))?
        .defined()?)
}

/// Returns whether Ansible would do anything but read `group_vars` and `host_vars`.
pub fn has_vars_plugins(python: &PythonSearchPath, config: &Config) -> bool {
    let mut enabled = config.vars_plugins_enabled.iter();
    !matches!((enabled.next(), enabled.next()), (Some(only), None) if PluginName::new(only).short() == NATIVE)
        || python
            .plugins
            .iter()
            .any(|it| it.kind == "vars" && it.runs_unasked())
}

type Answer = Result<Vec<VarsLayer>, String>;

/// A run's vars plugins. Each is asked once for a folder and the same hosts or groups.
pub struct VarsPlugins {
    helper: Arc<Helper>,
    answers: Mutex<HashMap<String, Answer>>,
    /// Whether a request has shown that no plugin runs at the stage `inventory`.
    has_no_early_plugin: Mutex<bool>,
}

impl VarsPlugins {
    /// Returns the plugins that Ansible imports.
    pub fn names<'a>(
        python: &'a PythonSearchPath,
        config: &'a Config,
    ) -> impl Iterator<Item = &'a String> {
        let own = python.plugins.iter().filter(|it| it.kind == "vars");
        own.map(|plugin| &plugin.name)
            .chain(&config.vars_plugins_enabled)
    }

    /// Fails unless all that Ansible would import is approved.
    pub fn new(helper: &Arc<Helper>, config: &Config) -> Result<VarsPlugins> {
        let index = helper.index.read_recursive();
        for name in Self::names(&index.python, config) {
            helper.require("vars", name)?;
        }
        Ok(VarsPlugins {
            helper: helper.clone(),
            answers: Mutex::default(),
            has_no_early_plugin: Mutex::default(),
        })
    }

    fn ask(&self, stage: Stage, folder: &Path, entities: &[Entity]) -> Answer {
        let describe = |entity: &Entity| {
            let groups = entity.groups.clone().unwrap_or_default();
            let vars = Value::Map(entity.vars.clone());
            Value::from(map_of([
                ("name", entity.name.clone().into()),
                ("groups", groups),
                ("vars", vars),
            ]))
        };
        let arguments = [
            stage.name().into(),
            Value::from_os(folder),
            entities.iter().map(describe).collect(),
        ];
        let found = self.helper.call(Request::new("vars", arguments));
        let found = found.and_then(|found| Ok(found.defined()?));
        let found = found.map_err(|why| {
            self.helper
                .reporter
                .mask(&format!("a vars plugin failed: {why}"))
        })?;
        let layer = |it: &Value| it.as_map().map_or(VarsLayer::Files, VarsLayer::Given);
        Ok(found.each().iter().map(layer).collect())
    }
}

impl VarsSource for VarsPlugins {
    fn layers(&self, stage: Stage, folder: &Path, entities: &[Entity]) -> Answer {
        if stage == Stage::Inventory && *self.has_no_early_plugin.lock() {
            return Ok(Vec::new());
        }
        let names = Vec::from_iter(entities.iter().map(|it| (&it.name, it.groups.is_some())));
        let key = format!("{:?}", (stage, folder, names));
        let mut answers = self.answers.lock();
        let answer = (answers.entry(key)).or_insert_with(|| self.ask(stage, folder, entities));
        if stage == Stage::Inventory {
            *self.has_no_early_plugin.lock() = answer.as_ref().is_ok_and(Vec::is_empty);
        }
        answer.clone()
    }

    fn forget(&self) {
        self.answers.lock().clear();
    }
}

//! YAML files that name a `plugin`. The caller knows how to run one.

use std::path::Path;

use serde_json::Value as Json;
use wexec_vars::yaml::Node;
use wexec_vars::{Map, Origin, Value};

use crate::{Inventory, LoadError, json};

/// Runs the plugins that inventory files name.
pub trait Plugins {
    /// `options` are the other keys of `file`, as they are written. `None` if there is no such
    /// plugin.
    fn run(&self, name: &str, options: Map, file: &Path) -> Option<Result<Listing, String>>;
}

/// What a plugin found.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// In the form in which a script answers `--list`. All of it is data, never a template.
    pub groups: Json,
    pub warnings: Vec<String>,
}

pub(crate) struct NoPlugins;

impl Plugins for NoPlugins {
    fn run(&self, _: &str, _: Map, _: &Path) -> Option<Result<Listing, String>> {
        None
    }
}

/// `None` if the document names no plugin.
pub(crate) fn read(
    inventory: &mut Inventory,
    document: &Node,
    path: &Path,
    plugins: &dyn Plugins,
) -> Option<Result<(), LoadError>> {
    let plugin = document.get("plugin")?;
    let name = plugin.as_str()?;
    let mut options = Map::clone(&*document.to_value().as_map()?);
    options.shift_remove("plugin");
    let Some(listing) = plugins.run(name, options, path) else {
        let problem = format!(
            "there is no inventory plugin '{name}'; use a script, or save the output of \
             `ansible-inventory --list --yaml`"
        );
        return Some(Err(LoadError::syntax(&plugin.place, problem)));
    };
    let added = listing.and_then(|Listing { groups, warnings }| {
        let placed = |warning| format!("{}: {warning}", path.display());
        inventory.warnings.extend(warnings.into_iter().map(placed));
        let as_data = |json: &Json| Ok(Value::from_json(json, Origin::Data));
        json::read(inventory, &groups, &as_data, |_| Ok(Json::Null))
            .map_err(|problem| format!("{name} {problem}"))
    });
    Some(added.map_err(|problem| LoadError::Plugin {
        path: path.into(),
        problem,
    }))
}

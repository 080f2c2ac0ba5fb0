//! YAML files that name a `plugin`. The caller knows how to run one.

use std::path::Path;

use serde_json::Value as Json;
use wexec_vars::yaml::Node;
use wexec_vars::{Map, Origin, Value};

use super::json;
use crate::{Inventory, LoadError, Problem};

/// The runner of the plugins that inventory files name.
pub trait Plugins {
    /// Runs a plugin, or returns `None` if there is none of this name. `options` are the other keys
    /// of `file`, as they are written. An error is a message whose secrets are masked.
    fn run(&self, name: &str, options: Map, file: &Path) -> Option<Result<Listing, String>>;
}

/// The hosts and groups that a plugin found.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The groups, in the form in which a script answers `--list`. All of it is data, never a
    /// template.
    pub groups: Json,
    /// The messages for the operator.
    pub warnings: Vec<String>,
}

pub(crate) struct NoPlugins;

impl Plugins for NoPlugins {
    fn run(&self, _: &str, _: Map, _: &Path) -> Option<Result<Listing, String>> {
        None
    }
}

/// Adds what the document's plugin finds. Returns `None` if the document names no plugin.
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
        let problem = Problem::UnknownPlugin(name.into());
        return Some(Err(LoadError::at_node(&plugin.place, problem)));
    };
    let listing = listing.map_err(|why| LoadError::Plugin(path.into(), why.into()));
    Some(listing.and_then(|Listing { groups, warnings }| {
        let placed = |warning| format!("{}: {warning}", path.display());
        inventory.warnings.extend(warnings.into_iter().map(placed));
        let as_data = |json: &Json| Ok(Value::from_json(json, Origin::Data));
        json::read(inventory, &groups, &as_data, |_| Ok(Json::Null))
            .map_err(|why| LoadError::PluginAnswer(path.into(), name.into(), why))
    }))
}

//! YAML files that name a `plugin`. The caller knows how to run one.

use std::path::Path;

use serde_json::Value as Json;
use wexec_vars::yaml::Node;
use wexec_vars::{Map, Origin, Value};

use super::{exchange, json};
use crate::{Inventory, LoadError, Location, Problem, error::malformed};

/// The runner of the plugins that inventory files name.
pub trait Plugins {
    /// Runs a plugin, or returns `None` if there is none of this name. `options` are the other keys
    /// of `file`, as they are written. An error is a message whose secrets are masked.
    fn run(&self, name: &str, options: Map, file: &Path) -> Option<Result<Listing, String>>;

    /// Returns whether [`Plugins::parse`] has a plugin of this name, or with `only_own` whether
    /// the user has written one. It stands in for the inventory's own reader of that name.
    fn can_parse(&self, _name: &str, _only_own: bool) -> bool {
        false
    }

    /// Has a plugin read a source in the manner of Ansible's, which see the `known` hosts.
    fn parse(&self, _name: &str, _file: &Path, _known: Value) -> Parsed {
        Parsed::Declined
    }
}

/// What a plugin makes of a source. Secrets are masked in the messages.
pub enum Parsed {
    /// It adds these, which have the form of the known ones: a mapping of `hosts`, with each one's
    /// variables, and `groups`, with each one's `vars`, `hosts` and `children`.
    Additions(Value),
    /// The source is not for this plugin.
    Declined,
    /// It has failed, and another plugin may still take the source.
    Failed(String),
    /// It cannot be run, so nobody knows whether it would have taken the source.
    Refused(String),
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

/// Offers a source to a plugin, and adds what it finds.
pub(crate) fn parse(
    inventory: &mut Inventory,
    name: &str,
    path: &Path,
    plugins: &dyn Plugins,
) -> Result<Parsed, LoadError> {
    let parsed = plugins.parse(name, path, exchange::known(inventory));
    match &parsed {
        Parsed::Additions(additions) => exchange::add(inventory, additions)
            .map_err(|problem| LoadError::Syntax(Location::Source(path.into()), problem))?,
        Parsed::Refused(why) => return Err(LoadError::Plugin(path.into(), why.clone().into())),
        Parsed::Declined | Parsed::Failed(_) => {}
    }
    Ok(parsed)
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
        let problem = match plugins
            .can_parse(name, false)
            .then(|| parse(inventory, name, path, plugins))
        {
            None => Problem::UnknownPlugin(name.into()),
            Some(Ok(Parsed::Additions(_))) => return Some(Ok(())),
            Some(Ok(Parsed::Failed(why))) => {
                return Some(Err(LoadError::Plugin(path.into(), why.into())));
            }
            Some(Ok(_)) => malformed!(
                "{name} does not take this file; see its manual for how the name must end"
            ),
            Some(Err(error)) => return Some(Err(error)),
        };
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

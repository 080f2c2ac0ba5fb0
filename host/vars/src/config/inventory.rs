//! The settings that decide how inventories are read.

use std::sync::Arc;

use python_regex::TextPattern;

use super::{ConfigError, Settings};
use crate::HashBehaviour;

const IGNORED_ENDINGS: &str = ".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.orig,.cfg,.retry";
const YAML_ENDINGS: &str = ".yml,.yaml,.json";
const PLUGINS: &str = "host_list,script,auto,yaml,ini,toml";

/// The names in the setting `precedence`, in their default order.
const PRECEDENCE: [(&str, Precedence); 6] = [
    ("all_inventory", Precedence::AllInventory),
    ("groups_inventory", Precedence::GroupsInventory),
    ("all_plugins_inventory", Precedence::AllPluginsInventory),
    ("all_plugins_play", Precedence::AllPluginsPlay),
    (
        "groups_plugins_inventory",
        Precedence::GroupsPluginsInventory,
    ),
    ("groups_plugins_play", Precedence::GroupsPluginsPlay),
];

/// A source of the variables of the group `all` or of a host's other groups: the inventory's
/// sources, or the `group_vars` beside those or beside the playbook.
#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "they have Ansible's names")]
pub enum Precedence {
    AllInventory,
    GroupsInventory,
    AllPluginsInventory,
    AllPluginsPlay,
    GroupsPluginsInventory,
    GroupsPluginsPlay,
}

/// The settings that decide how inventories are read.
#[derive(Debug, Clone, PartialEq)]
pub struct InventoryConfig {
    ignored_endings: Vec<String>,
    ignored_patterns: Vec<String>,
    /// The endings of YAML sources.
    pub source_endings: Vec<String>,
    /// The endings of the files in `group_vars` and `host_vars`, in the order in which they are
    /// tried.
    pub vars_endings: Vec<String>,
    /// The inventory plugins, as they are written in `enable_plugins`.
    pub plugins: Vec<String>,
    /// Whether a character that cannot be in a variable's name becomes `_` in a group's.
    pub forces_valid_group_names: bool,
    /// Whether a pattern that matches nothing is an error.
    pub refuses_mismatch: bool,
    /// Whether a run without any source is an error.
    pub needs_source: bool,
    /// Whether a listing keeps variables with their groups, as `--export` does.
    pub export: bool,
    /// The sources of groups' variables, weakest first.
    pub precedence: Vec<Precedence>,
    /// What happens when a variable is set again.
    pub hash_behaviour: HashBehaviour,
    /// The variable whose definitions are noted while the sources are read.
    pub traced: Option<Arc<str>>,
}

impl Default for InventoryConfig {
    fn default() -> Self {
        Self::read(&mut Settings::default()).expect("the defaults are valid")
    }
}

impl InventoryConfig {
    #[rustfmt::skip]
    pub(super) fn read(s: &mut Settings) -> Result<Self, ConfigError> {
        let transforms = [("never", false), ("ignore", false), ("always", true), ("silently", true)];
        let mismatches = [("warning", false), ("ignore", false), ("error", true)];
        let behaviours = [("replace", HashBehaviour::Replace), ("merge", HashBehaviour::Merge)];
        let dotted = |ending: String| if ending.contains('.') { ending } else { format!(".{ending}") };
        Ok(Self {
            ignored_endings: s.list("ANSIBLE_INVENTORY_IGNORE inventory.ignore_extensions inventory_ignore_extensions", IGNORED_ENDINGS),
            ignored_patterns: patterns(s, "ANSIBLE_INVENTORY_IGNORE_REGEX inventory.ignore_patterns inventory_ignore_patterns")?,
            source_endings: s.list("ANSIBLE_INVENTORY_PLUGIN_EXTS ANSIBLE_YAML_FILENAME_EXT inventory_plugin_yaml.yaml_valid_extensions yaml_valid_extensions", YAML_ENDINGS),
            vars_endings: s.list("ANSIBLE_YAML_FILENAME_EXT yaml_valid_extensions", YAML_ENDINGS).into_iter().map(dotted).collect(),
            plugins: s.list("ANSIBLE_INVENTORY_ENABLED inventory.enable_plugins", PLUGINS),
            forces_valid_group_names: s.choice("ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS force_valid_group_names", &transforms)?.unwrap_or(false),
            refuses_mismatch: s.choice("ANSIBLE_HOST_PATTERN_MISMATCH inventory.host_pattern_mismatch", &mismatches)?.unwrap_or(false),
            needs_source: s.boolean("ANSIBLE_INVENTORY_UNPARSED_FAILED inventory.unparsed_is_failed")?.unwrap_or(false),
            export: s.boolean("ANSIBLE_INVENTORY_EXPORT inventory.export")?.unwrap_or(false),
            precedence: precedence(s)?,
            hash_behaviour: s.choice("ANSIBLE_HASH_BEHAVIOUR hash_behaviour", &behaviours)?.unwrap_or_default(),
            traced: None,
        })
    }

    /// Takes out of a folder's entries those that the settings pass over.
    pub fn drop_ignored<T>(&self, entries: &mut Vec<(String, T)>) {
        entries.retain(|(name, _)| !self.ignored_endings.iter().any(|end| name.ends_with(end)));
        for pattern in self.ignored_patterns.iter().flat_map(|it| compile(it)) {
            entries.retain(|(name, _)| !matches!(pattern.search(name), Ok(Some(_))));
        }
    }
}

fn precedence(settings: &mut Settings) -> Result<Vec<Precedence>, ConfigError> {
    let Some(found) = settings.take_even_empty("ANSIBLE_PRECEDENCE precedence") else {
        return Ok(PRECEDENCE.map(|(_, source)| source).into());
    };
    let named = |name: &str| {
        let known = PRECEDENCE.map(|(name, _)| name).join(", ");
        let source = PRECEDENCE.iter().find(|(known, _)| *known == name);
        Ok(source
            .ok_or_else(|| found.error(format!("{name:?} is none of {known}")))?
            .1)
    };
    found.items(',').map(named).collect()
}

fn patterns(settings: &mut Settings, names: &str) -> Result<Vec<String>, ConfigError> {
    let Some(found) = settings.take(names) else {
        return Ok(Vec::new());
    };
    let check = |text: &str| match compile(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(why) => Err(found.error(format!("{text:?} is no regular expression: {why}"))),
    };
    found.items(',').map(check).collect()
}

fn compile(text: &str) -> Result<TextPattern, python_regex::Error> {
    TextPattern::new(text, false, false)
}

//! `wexec inventory`: the hosts, groups and variables, as `ansible-inventory` shows them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Serializer, Value as Json, json};
use wexec_inventory::View;
use wexec_play::Settings;
use wexec_vars::yaml::{self, DumpOptions};
use wexec_vars::{Config, Origin, Value};

use crate::display;
use crate::flags::{EngineFlags, HostFlags, inventory_sources, settings, vault::VaultFlags};
use crate::session::inventory::{load, plugins, select};

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true).args(["list", "graph", "host"])))]
pub struct InventoryFlags {
    /// Print all groups, hosts and variables
    #[arg(long)]
    list: bool,
    /// Draw the groups and their hosts
    #[arg(long)]
    graph: bool,
    /// Print one host's variables
    #[arg(long)]
    host: Option<String>,
    /// The group that --graph starts from [default: all]
    #[arg(conflicts_with_all = ["list", "host"])]
    group: Option<String>,
    /// Print YAML, not JSON
    #[arg(short, long, conflicts_with = "graph")]
    yaml: bool,
    /// Add variables to --graph
    #[arg(long)]
    vars: bool,
    /// Show variables where they are set, not on each host that gets them
    #[arg(long)]
    export: bool,
    /// Also read the group_vars and host_vars in this folder [default: .]
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    hosts: HostFlags,
    #[command(flatten)]
    vault: VaultFlags,
}

pub fn show(flags: InventoryFlags) -> Result<()> {
    let config = Config::load()?;
    display::warnings(&config.warnings);
    let loader = flags.vault.loader(&config)?;
    let export = flags.export || config.inventory_config.export;
    let settings = Settings {
        limits: settings::limits(&EngineFlags::default(), &config)?,
        folder: flags.playbook_dir.or(config.playbook_dir.clone()),
        inventory_sources: inventory_sources(&flags.hosts.inventory, &config),
        config,
        ..Settings::default()
    };
    let plugins = plugins(&settings, &loader);
    let mut inventory = load(&settings, &loader, &plugins)?;
    if !flags.graph || flags.vars {
        plugins.add_vars_plugins(&mut inventory)?;
    }
    if inventory.is_empty() {
        display::warning("the inventory is empty; give one with -i");
    }
    let hosts = select(&mut inventory, "*", &flags.hosts)?.hosts;
    let find = |name| {
        (inventory.find_or_implicit(name)).with_context(|| format!("there is no host '{name}'"))
    };
    let host = flags.host.as_deref().map(find).transpose()?;
    let view = View {
        inventory: &inventory,
        hosts: hosts.into_iter().collect(),
        export,
    };
    let text = if flags.graph {
        view.graph(flags.group.as_deref().unwrap_or("all"), flags.vars)?
    } else if flags.yaml {
        let map = host.map_or_else(|| view.tree(), |host| Ok(view.host(host)?))?;
        let options = DumpOptions {
            flow_style: Some(false),
            ..DumpOptions::default()
        };
        yaml::dump(&map.into(), options)
    } else {
        let map = host.map_or_else(|| view.list(), |host| view.host(host))?;
        let mut text = Vec::new();
        let formatter = PrettyFormatter::with_indent(b"    ");
        Listed(&map.into()).serialize(&mut Serializer::with_formatter(&mut text, formatter))?;
        String::from_utf8(text)? + "\n"
    };
    Ok(display::print(&text)?)
}

/// A value that serializes with sorted keys, and with a mark on each text that must not become a
/// template.
struct Listed<'a>(&'a Value);

impl Serialize for Listed<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Text(text) if text.origin() == Origin::Data => {
                json!({"__ansible_unsafe": **text}).serialize(serializer)
            }
            Value::List(items) => serializer.collect_seq(items.iter().map(Listed)),
            Value::Map(map) => {
                let entries = map.iter().map(|(key, it)| (key.to_string(), Listed(it)));
                serializer.collect_map(std::collections::BTreeMap::from_iter(entries))
            }
            Value::Int(_) | Value::BigInt(_) => RawValue::from_string(self.0.to_string())
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
            other => Json::serialize(&other.to_json(), serializer),
        }
    }
}

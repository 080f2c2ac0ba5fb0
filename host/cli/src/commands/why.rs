//! `wexec why`: a host's variable, where it is set, and what it overrides.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value as Json, json};
use wexec_inventory::Definition;
use wexec_play::{Engine, Explanation, Settings};
use wexec_vars::Config;

use crate::display::{self, one_line};
use crate::exit::masked;
use crate::flags::{EngineFlags, inventory_sources, search, settings, vault::VaultFlags};
use crate::session::inventory::{load, plugins};

#[derive(Args)]
pub struct WhyFlags {
    /// A host of the inventory
    host: String,
    /// The variable's name
    variable: String,
    /// A file, script or folder, or hosts parted by commas; may be repeated
    #[arg(short, long)]
    inventory: Vec<String>,
    /// Show it as each of this playbook's plays starts, with their vars and roles
    #[arg(long, value_name = "FILE")]
    playbook: Option<PathBuf>,
    /// Also read the group_vars and host_vars in this folder [default: .]
    #[arg(long, value_name = "FOLDER", conflicts_with = "playbook")]
    playbook_dir: Option<PathBuf>,
    /// Set variables: key=value words, JSON, or @FILE; may be repeated
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    vault: VaultFlags,
}

pub fn why(flags: WhyFlags) -> Result<()> {
    let mut config = Config::load()?;
    display::warnings(&config.warnings);
    config.inventory_config.traced = Some(flags.variable.as_str().into());
    let loader = flags.vault.loader(&config)?;
    let beside = flags
        .playbook
        .as_ref()
        .map(std::path::absolute)
        .transpose()?;
    let settings = Settings {
        limits: settings::limits(&EngineFlags::default(), &config)?,
        folder: (beside.map(|it| it.with_file_name("")))
            .or(flags.playbook_dir)
            .or(config.playbook_dir.clone()),
        inventory_sources: inventory_sources(&flags.inventory, &config),
        extra_vars: settings::extra_vars(&flags.extra_vars, &loader, &config)?,
        config,
        ..Settings::default()
    };
    let mut inventory = load(&settings, &loader, &plugins(&settings, &loader))?;
    let (name, variable) = (&flags.host, &flags.variable);
    let host = inventory.find_or_implicit(name);
    let host =
        host.with_context(|| format!("there is no host '{name}'; see `wexec inventory --graph`"))?;
    let engine = Engine::new(
        search::client(),
        inventory,
        loader,
        settings,
        std::sync::Arc::new(display::Warnings),
    );
    let checker = engine.checker();
    let explain = || {
        let playbooks = flags.playbook.iter().map(|path| checker.load(path));
        checker.explain(host, variable, &playbooks.collect::<Result<Vec<_>, _>>()?)
    };
    let all = explain().map_err(|error| masked(error.into(), checker))?;
    if all.is_empty() {
        bail!("no play of the playbook has the host '{name}'");
    }
    let show = |it| {
        if flags.json {
            format!("{}\n", as_json(it))
        } else {
            as_text(variable, it)
        }
    };
    display::print(&Vec::from_iter(all.iter().map(show)).join(if flags.json { "" } else { "\n" }))?;
    if all
        .iter()
        .all(|it| it.value.is_err() && it.definitions.is_empty())
    {
        bail!("nothing sets '{variable}' for {name} before a task runs");
    }
    Ok(())
}

fn as_text(variable: &str, explanation: &Explanation) -> String {
    let mut lines = Vec::from_iter(explanation.play.iter().map(|name| format!("PLAY [{name}]")));
    lines.push(match &explanation.value {
        Ok(value) => format!("{variable} = {value}"),
        Err(why) => format!("{variable} has no value: {why}"),
    });
    for (index, Definition { what, place, value }) in explanation.definitions.iter().enumerate() {
        let verb = if index == 0 { "set by" } else { "over" };
        let at = place.iter().map(|(file, line)| match line {
            Some(line) => format!(" at {}:{line}", file.display()),
            None => format!(" in {}", file.display()),
        });
        lines.push(format!(
            "  {verb} {what}{}: {}",
            String::from_iter(at),
            value.to_json()
        ));
    }
    lines.iter().map(|line| one_line(line) + "\n").collect()
}

fn as_json(explanation: &Explanation) -> Json {
    let definitions = explanation
        .definitions
        .iter()
        .map(|Definition { what, place, value }| {
            let (file, line) = place.clone().unzip();
            let file = file.map(|file| file.display().to_string());
            json!({"what": what, "file": file, "line": line.flatten(), "value": value.to_json()})
        });
    json!({
        "play": explanation.play,
        "value": explanation.value.as_ref().ok(),
        "error": explanation.value.as_ref().err(),
        "definitions": Json::from_iter(definitions),
    })
}

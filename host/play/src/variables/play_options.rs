//! A play's own keywords, worked out.

use wexec_client::manifest::PluginName;
use wexec_vars::Value;

use super::task_vars::TaskVars;
use crate::model::{Play, Result, TaskError, seconds};

/// A play's strategy and limits, rendered.
pub struct PlayOptions {
    /// Whether hosts go side by side, as under `free` and `host_pinned`.
    pub is_free: bool,
    /// Whether a host starts only when it can keep one of the forks to the end of the play.
    pub is_pinned: bool,
    pub gathers_facts: Option<bool>,
    pub max_failures: Option<f64>,
    pub forces_handlers: bool,
}

fn without_collection(strategy: &str) -> &str {
    let name = PluginName::new(strategy);
    name.within("serverscom.mitogen").unwrap_or(name.short())
}

impl PlayOptions {
    /// Returns whether the play's strategy is free, and whether it is pinned.
    pub fn strategy(play: &Play, variables: &TaskVars) -> Result<(bool, bool)> {
        let settings = variables.settings();
        let known = |name: &str| match without_collection(name).trim_start_matches("mitogen_") {
            "linear" | "mitogen" => Some((false, false)),
            "free" => Some((true, false)),
            "host_pinned" => Some((true, true)),
            _ => None,
        };
        let expected = "the strategy must be linear, free or host_pinned";
        let configured = settings.config.strategy.as_deref().map(|name| {
            known(name).ok_or_else(|| {
                TaskError::new(format!("in the configuration, {expected}, not '{name}'"))
            })
        });
        let written = variables.typed(&play.strategy, expected, |name| known(name.as_str()?))?;
        Ok((written.map(Ok).or(configured).transpose()?).unwrap_or_default())
    }

    pub fn of(play: &Play, variables: &TaskVars) -> Result<PlayOptions> {
        let settings = variables.settings();
        let percentage = |value: &Value| seconds(&value.to_string().trim_end_matches('%').into());
        let (is_free, is_pinned) = PlayOptions::strategy(play, variables)?;
        let flag = |given, expected| variables.typed(given, expected, Value::to_bool);
        let expected = "max_fail_percentage must be a number";
        Ok(PlayOptions {
            is_free,
            is_pinned,
            gathers_facts: flag(&play.gather_facts, "gather_facts must be true or false")?,
            max_failures: variables.typed(&play.max_fail_percentage, expected, percentage)?,
            forces_handlers: flag(&play.force_handlers, "force_handlers must be true or false")?
                .unwrap_or(settings.force_handlers),
        })
    }
}

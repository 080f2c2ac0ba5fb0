//! A play's own keywords, worked out.

use wexec_vars::Value;

use super::TaskVars;
use crate::actions::{seconds, short_name};
use crate::model::{Play, TaskError};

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
    (strategy.strip_prefix("serverscom.mitogen.")).unwrap_or_else(|| short_name(strategy))
}

impl PlayOptions {
    /// Whether the play's strategy is free, and whether it is pinned.
    pub fn strategy(play: &Play, variables: &TaskVars) -> Result<(bool, bool), TaskError> {
        let settings = &variables.state().settings;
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
        let written = variables.typed(play.strategy.as_ref(), expected, |name| {
            known(name.as_str()?)
        })?;
        Ok((written.map(Ok).or(configured).transpose()?).unwrap_or_default())
    }

    pub fn of(play: &Play, variables: &TaskVars) -> Result<PlayOptions, TaskError> {
        let settings = &variables.state().settings;
        let percentage = |value: &Value| seconds(&value.to_string().trim_end_matches('%').into());
        let (is_free, is_pinned) = PlayOptions::strategy(play, variables)?;
        Ok(PlayOptions {
            is_free,
            is_pinned,
            gathers_facts: variables.typed(
                play.gather_facts.as_ref(),
                "gather_facts must be true or false",
                Value::to_bool,
            )?,
            max_failures: variables.typed(
                play.max_fail_percentage.as_ref(),
                "max_fail_percentage must be a number",
                percentage,
            )?,
            forces_handlers: variables
                .typed(
                    play.force_handlers.as_ref(),
                    "force_handlers must be true or false",
                    Value::to_bool,
                )?
                .unwrap_or(settings.force_handlers),
        })
    }
}

//! A play's own keywords, worked out.

use wexec_vars::Value;

use crate::actions::{seconds, short_name};
use crate::playbook::Play;
use crate::reply::Fault;
use crate::variables::TaskVars;

pub struct Manner {
    pub is_free: bool,
    pub gathers_facts: Option<bool>,
    pub most_failures: Option<f64>,
    pub forces_handlers: bool,
}

impl Manner {
    pub fn of(play: &Play, variables: &TaskVars) -> Result<Manner, Fault> {
        let settings = &variables.world().settings;
        let is_free = |name: &str| match short_name(name).trim_start_matches("mitogen_") {
            "linear" | "mitogen" => Some(false),
            "free" | "host_pinned" => Some(true),
            _ => None,
        };
        let expected = "the strategy must be linear or free";
        let configured = settings.config.strategy.as_deref().map(|name| {
            is_free(name).ok_or_else(|| {
                Fault::new(format!("in the configuration, {expected}, not '{name}'"))
            })
        });
        let written = variables.typed(play.strategy.as_ref(), expected, |name| {
            is_free(name.as_str()?)
        })?;
        let percentage = |value: &Value| seconds(&value.to_string().trim_end_matches('%').into());
        Ok(Manner {
            is_free: written.map(Ok).or(configured).transpose()?.unwrap_or(false),
            gathers_facts: variables.typed(
                play.gather_facts.as_ref(),
                "gather_facts must be true or false",
                Value::as_switch,
            )?,
            most_failures: variables.typed(
                play.max_fail_percentage.as_ref(),
                "max_fail_percentage must be a number",
                percentage,
            )?,
            forces_handlers: variables
                .typed(
                    play.force_handlers.as_ref(),
                    "force_handlers must be true or false",
                    Value::as_switch,
                )?
                .unwrap_or(settings.force_handlers),
        })
    }
}

//! The `environment` keyword.

use std::cell::Cell;
use std::sync::Arc;

use wexec_template::{Variable, Variables};
use wexec_vars::Value;

use super::TaskContext;
use crate::model::{Result, Sets, Spanned, TaskError};
use crate::variables::TaskVars;

impl TaskContext<'_> {
    /// Returns the variables of the task's programs, outermost first.
    pub fn environment(&self) -> Result<Vec<(String, String)>> {
        let mut environment = Vec::new();
        for given in &self.task.scope.environment {
            if let Value::Map(entries) = &given.value {
                for (name, value) in entries.iter() {
                    let value = self.render_for_environment(value, given)?;
                    environment.extend(value.map(|value| (name.to_string(), value.to_string())));
                }
                continue;
            }
            let rendered = self.render_for_environment(&given.value, given)?;
            for part in rendered.iter().flat_map(Value::each) {
                match part {
                    Value::Map(entries) => environment.extend(
                        (entries.iter()).map(|(name, value)| (name.to_string(), value.to_string())),
                    ),
                    Value::Null => {}
                    _ if part.as_str() == Some("") => {}
                    _ => {
                        let place = (given.place.as_ref()).map(|place| format!(" at {place}"));
                        let place = place.unwrap_or_default();
                        self.reporter().warn(format!(
                            "the environment{place} is not a mapping, and is left out"
                        ));
                    }
                }
            }
        }
        Ok(environment)
    }

    /// Renders a value. Returns `None` if it is omitted, or needs facts that are not gathered yet.
    fn render_for_environment(&self, value: &Value, given: &Spanned) -> Result<Option<Value>> {
        let variables = FactWatch {
            variables: self.variables,
            is_gathering: self.task.gathers_facts || self.task.spec().sets == Sets::StandardFacts,
            has_missed_fact: Cell::new(false),
        };
        match self.state().templar.render(value, &variables) {
            Ok(Value::Omit) => Ok(None),
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is_undefined() && variables.has_missed_fact.get() => Ok(None),
            Err(error) => Err(TaskError::from(error).at(given.place.as_ref())),
        }
    }
}

/// Variables that notice when a template reads `ansible_env` too early, or any fact during
/// gathering.
struct FactWatch<'a> {
    variables: &'a TaskVars,
    is_gathering: bool,
    has_missed_fact: Cell<bool>,
}

impl Variables for FactWatch<'_> {
    fn get(&self, name: &str) -> Option<Variable> {
        let found = self.variables.get(name);
        let is_missed = match name {
            "ansible_env" => found.is_none(),
            "ansible_facts" | "hostvars" => self.is_gathering,
            _ => self.is_gathering && found.is_none() && name.starts_with("ansible_"),
        };
        self.has_missed_fact.update(|has| has || is_missed);
        found
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.variables.names()
    }

    fn allows_volatile(&self) -> bool {
        self.variables.allows_volatile()
    }
}

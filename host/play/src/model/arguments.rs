//! A task's arguments, in any of the ways that they can be written.

use wexec_vars::yaml::{Kind, Node, Span};
use wexec_vars::{Key, Map, Origin, Pairs, Value, split_pairs};

use super::task::{Spanned, Task};
use super::task_error::{Result, TaskError, fail};

/// Ansible's name for free-form text among arguments that are a mapping.
pub(crate) const RAW_PARAMS: &str = "_raw_params";

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    /// Templates that each give a mapping of arguments. Those by name win over them.
    pub whole: Vec<Spanned>,
    pub named: indexmap::IndexMap<Key, Spanned>,
    /// Whether one of those was written as text without a name.
    pub has_free_form: bool,
}

impl Arguments {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named.get(name).map(|given| &given.value)
    }

    pub fn has_template(&self) -> bool {
        !self.whole.is_empty() || self.named.values().any(|given| given.value.has_template())
    }

    pub fn unrendered(&self) -> Map {
        let entry = |(key, given): (&Key, &Spanned)| (key.clone(), given.value.clone());
        self.named.iter().map(entry).collect()
    }
}

impl Task {
    /// Adds `key=value` text or a JSON object. `{ a; b; }` is taken for a shell command.
    pub(crate) fn add_command_line(&mut self, text: &str) -> Result<()> {
        let inside = text.trim_start().strip_prefix('{');
        let inside = inside.filter(|inside| !inside.starts_with(['{', '%']));
        if inside.is_some_and(|inside| {
            self.action.free_form().is_none() || inside.trim_start().starts_with(['"', '\'', '}'])
        }) {
            let object = Value::parse_json(text, Origin::User).map_err(|error| {
                TaskError::new(format!("the arguments are not valid JSON: {error}"))
            })?;
            for (key, value) in object.as_map().unwrap_or_default().iter() {
                self.set_argument(key.clone(), value.clone(), None)?;
            }
            return Ok(());
        }
        self.add_text(&Value::user_text(text), None)
    }

    /// Adds what stands after a module's name, or after `args`.
    pub(crate) fn add_arguments(&mut self, node: &Node) -> Result<()> {
        let name = &self.action_name;
        match &node.kind {
            Kind::Scalar(Value::Null) => Ok(()),
            Kind::Scalar(text) => self.add_text(text, Some(&node.place)),
            Kind::List(_) => fail!("the arguments of {name} must be a mapping or text, not a list"),
            Kind::Map(entries) => entries.iter().try_for_each(|(key, value)| {
                let key = key.to_value().to_string().as_str().into();
                self.set_argument(key, value.to_value(), Some(&value.place))
            }),
        }
    }

    /// Adds arguments that are written as `key=value` text, as free-form text, or as both.
    pub(crate) fn add_text(&mut self, text: &Value, place: Option<&Span>) -> Result<()> {
        let origin = match text {
            Value::Text(text) => text.origin(),
            Value::Deferred(_) => {
                return self.set_argument(RAW_PARAMS.into(), text.clone(), place);
            }
            _ => Origin::User,
        };
        let as_written = |part: &str| Value::Text(wexec_vars::Text::new(part, origin));
        let line = text.to_string();
        let pairs = match split_pairs(&line, |key| self.action.is_key(key)) {
            // A lone apostrophe, as in a script's comment, matters only if arguments must be found.
            Err(error) if error.is_of_quote() && self.action.is_all_free_form(&line) => Ok(Pairs {
                free_form: line,
                ..Pairs::default()
            }),
            split => split,
        };
        let pairs = pairs.map_err(|error| {
            TaskError::new(format!(
                "in the arguments, {error}; close it, or give the arguments as JSON"
            ))
        })?;
        for (key, value) in pairs.named {
            self.set_argument(key, as_written(&value.to_string()), place)?;
        }
        let rest = as_written(&pairs.free_form);
        match self.action.free_form() {
            _ if pairs.free_form.trim().is_empty() => {}
            None if rest.has_template() => self.arguments.whole.push(Spanned::new(rest, place)),
            _ => self.set_argument(RAW_PARAMS.into(), rest, place)?,
        }
        Ok(())
    }

    /// Sets one argument. [`RAW_PARAMS`] stands for the action's free-form parameter.
    pub(crate) fn set_argument(&mut self, key: Key, value: Value, at: Option<&Span>) -> Result<()> {
        let (name, arguments, mut key) = (&self.action_name, &mut self.arguments, key);
        if key == RAW_PARAMS.into() {
            let Some(free_form) = self.action.free_form() else {
                fail!(
                    "{name} takes only key=value arguments; put quotes around a value that has spaces"
                );
            };
            key = free_form.into();
            arguments.has_free_form = true;
            if arguments.named.contains_key(&key) {
                fail!("the argument '{key}' is given twice: by name, and as text without a name");
            }
        }
        arguments.named.insert(key, Spanned::new(value, at));
        Ok(())
    }
}

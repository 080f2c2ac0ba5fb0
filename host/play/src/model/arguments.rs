//! A task's arguments, in any of the ways that they can be written.

use wexec_template::Variables;
use wexec_vars::yaml::{Kind, Node, Place};
use wexec_vars::{COMMAND_KEYS, Key, Map, Origin, Value, split_pairs};

use super::result::TaskError;
use super::task::{Action, Spanned};
use crate::variables::TaskVars;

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

impl Action {
    /// The argument that takes text which is not `key=value`.
    fn free_form(&self) -> Option<&str> {
        match self {
            Action::Module(module) => module.manifest().free_form.as_deref(),
            Action::Builtin(builtin) => builtin.free_form,
            Action::Python(_) => None,
            Action::Unsupported(_) => Some(RAW_PARAMS),
        }
    }

    pub fn is_command(&self) -> bool {
        match self {
            Action::Module(module) => matches!(module.name(), "command" | "shell"),
            Action::Builtin(builtin) => builtin.name == "raw",
            Action::Python(_) | Action::Unsupported(_) => false,
        }
    }

    /// Whether `key=…` is an argument, and not part of the free-form text.
    fn is_key(&self, key: &str) -> bool {
        match self {
            _ if self.is_command() => COMMAND_KEYS.contains(&key),
            Action::Module(module) if self.free_form().is_some() => {
                module.manifest().args.answering_to(key).is_some()
            }
            _ => true,
        }
    }

    /// One name for all the aliases of an argument.
    fn main_name(&self, key: &Key) -> Key {
        let field = match (self, key) {
            (Action::Module(module), Key::Text(name)) => module.manifest().args.answering_to(name),
            _ => None,
        };
        field.map_or_else(|| key.clone(), |field| field.name.as_str().into())
    }
}

impl Arguments {
    /// `key=value` text or a JSON object. `{ a; b; }` is a shell command.
    pub fn from_command_line(name: &str, action: &Action, text: &str) -> Result<Arguments, String> {
        let mut arguments = Arguments::default();
        let inside = text
            .trim_start()
            .strip_prefix('{')
            .filter(|inside| !inside.starts_with(['{', '%']));
        if inside.is_some_and(|inside| {
            action.free_form().is_none() || inside.trim_start().starts_with(['"', '\'', '}'])
        }) {
            let object = Value::parse_json(text, Origin::User)
                .map_err(|error| format!("the arguments are not valid JSON: {error}"))?;
            for (key, value) in object.as_map().unwrap_or_default().iter() {
                arguments.set(name, action, key.clone(), value.clone(), None)?;
            }
        } else {
            arguments.add_text(name, action, &Value::user_text(text), None)?;
        }
        Ok(arguments)
    }

    /// Adds what stands after a module's name, or after `args`.
    pub fn add(&mut self, name: &str, action: &Action, node: &Node) -> Result<(), String> {
        match &node.kind {
            Kind::Scalar(Value::Null) => Ok(()),
            Kind::Scalar(text) => self.add_text(name, action, text, Some(&node.place)),
            Kind::List(_) => Err(format!(
                "the arguments of {name} must be a mapping or text, not a list"
            )),
            Kind::Map(entries) => entries.iter().try_for_each(|(key, value)| {
                let key = key.to_value().to_string().as_str().into();
                self.set(name, action, key, value.to_value(), Some(&value.place))
            }),
        }
    }

    pub fn add_text(
        &mut self,
        name: &str,
        action: &Action,
        text: &Value,
        place: Option<&Place>,
    ) -> Result<(), String> {
        let origin = match text {
            Value::Text(text) => text.origin(),
            Value::Deferred(_) => {
                return self.set(name, action, RAW_PARAMS.into(), text.clone(), place);
            }
            _ => Origin::User,
        };
        let as_written = |part: &str| Value::Text(wexec_vars::Text::new(part, origin));
        let pairs = split_pairs(&text.to_string(), |key| action.is_key(key));
        let pairs = pairs.map_err(|error| {
            format!("in the arguments, {error}; close it, or give the arguments as JSON")
        })?;
        for (key, value) in pairs.named {
            self.set(name, action, key, as_written(&value.to_string()), place)?;
        }
        let rest = as_written(&pairs.free_form);
        match action.free_form() {
            _ if pairs.free_form.trim().is_empty() => {}
            None if rest.has_template() => self.whole.push(Spanned {
                value: rest,
                place: place.cloned(),
            }),
            _ => self.set(name, action, RAW_PARAMS.into(), rest, place)?,
        }
        Ok(())
    }

    pub fn set(
        &mut self,
        name: &str,
        action: &Action,
        mut key: Key,
        value: Value,
        place: Option<&Place>,
    ) -> Result<(), String> {
        if key == RAW_PARAMS.into() {
            let only_pairs = || {
                format!(
                    "{name} takes only key=value arguments; put quotes around a value that has spaces"
                )
            };
            key = action.free_form().ok_or_else(only_pairs)?.into();
            self.has_free_form = true;
            if self.named.contains_key(&key) {
                return Err(format!(
                    "the argument '{key}' is given twice: by name, and as text without a name"
                ));
            }
        }
        self.named.insert(
            key,
            Spanned {
                value,
                place: place.cloned(),
            },
        );
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named.get(name).map(|given| &given.value)
    }

    pub fn has_template(&self) -> bool {
        !self.whole.is_empty() || self.named.values().any(|given| given.value.has_template())
    }

    pub fn unrendered(&self) -> Map {
        self.named
            .iter()
            .map(|(key, given)| (key.clone(), given.value.clone()))
            .collect()
    }

    /// The arguments over their `module_defaults`, rendered, less those that are omitted.
    pub fn render(
        &self,
        action: &Action,
        defaults: Map,
        variables: &TaskVars,
    ) -> Result<Map, TaskError> {
        let mut rendered = Map::with_capacity(self.named.len());
        for given in &self.whole {
            match variables.render(given)? {
                Value::Map(map) => rendered.extend((*map).clone()),
                Value::Omit => {}
                other => {
                    let why = format!(
                        "the arguments must be a mapping, and this template gives {}",
                        other.type_name()
                    );
                    return Err(TaskError::new(why).at(given.place.as_ref()));
                }
            }
        }
        let builtin = match action {
            Action::Builtin(builtin) => Some(*builtin),
            _ => None,
        };
        for (key, given) in &self.named {
            let is_left = |name: &&str| *key == Key::from(*name);
            let value = if builtin.is_some_and(|builtin| builtin.unrendered.iter().any(is_left)) {
                given.value.clone()
            } else {
                variables.render(given)?
            };
            let key = match key {
                Key::Text(name)
                    if name.contains("{{")
                        && builtin.is_some_and(|builtin| builtin.parameters.is_none()) =>
                {
                    let name = variables.render(&Spanned {
                        value: Value::user_text(name),
                        place: given.place.clone(),
                    })?;
                    name.to_string().as_str().into()
                }
                _ => key.clone(),
            };
            if value != Value::Omit {
                rendered.insert(key, value);
            }
        }
        let given: Vec<_> = rendered
            .keys()
            // An argument that is omitted takes its default with it.
            .chain(self.named.keys())
            .filter(|_| !defaults.is_empty())
            .map(|key| action.main_name(key))
            .collect();
        for (key, value) in defaults
            .into_iter()
            .filter(|(key, _)| !given.contains(&action.main_name(key)))
        {
            let value = variables
                .state()
                .templar
                .render(&value, variables as &dyn Variables)?;
            rendered.extend((value != Value::Omit).then_some((key, value)));
        }
        Ok(rendered)
    }
}

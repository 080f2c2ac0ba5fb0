//! Rendering a task's keywords, conditions and arguments.

use wexec_vars::{Key, Map, Value};

use super::task_vars::TaskVars;
use crate::model::{Keyword, Result, Spanned, Task, TaskError, is_among};

impl TaskVars {
    /// Renders a value that has no place to point at.
    pub fn render_value(&self, value: &Value) -> wexec_template::Result<Value> {
        self.state.templar.render(value, self)
    }

    pub fn render(&self, given: &Spanned) -> Result<Value> {
        let rendered = self.render_value(&given.value);
        rendered.map_err(|error| TaskError::from(error).at(given.place.as_ref()))
    }

    /// Returns the first of the conditions that does not hold.
    pub fn first_false<'a>(&self, conditions: &'a [Spanned]) -> Result<Option<&'a Spanned>> {
        for given in conditions {
            let holds = self.state.templar.holds(&given.value, self);
            if !holds.map_err(|error| TaskError::from(error).at(given.place.as_ref()))? {
                return Ok(Some(given));
            }
        }
        Ok(None)
    }

    /// Renders and converts a keyword's value. `expected` tells the user what `convert` takes.
    pub fn typed<'a, T>(
        &self,
        given: impl Into<Option<&'a Spanned>>,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(given) = given.into() else {
            return Ok(None);
        };
        let value = self.render(given)?;
        if matches!(value, Value::Omit | Value::Null) {
            return Ok(None);
        }
        let wrong =
            || TaskError::new(format!("{expected}, not {}", value.repr())).at(given.place.as_ref());
        convert(&value).map(Some).ok_or_else(wrong)
    }

    /// Returns the innermost value of an inherited keyword that is not omitted.
    fn inherited<T>(
        &self,
        keyword: Keyword,
        kind: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        for given in self.scope.iter().flat_map(|scope| scope.values_of(keyword)) {
            let expected = format!("{} must be {kind}", keyword.name());
            if let Some(value) = self.typed(given, &expected, &convert)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub fn bool_keyword(&self, keyword: Keyword) -> Result<Option<bool>> {
        self.inherited(keyword, "true or false", Value::to_bool)
    }

    /// Returns whether the task has `no_log`. If that cannot be rendered, hiding is the safe side.
    pub fn no_log(&self) -> bool {
        let default = self.state.settings.config.no_log;
        (self.bool_keyword(Keyword::NoLog)).map_or(true, |no_log| no_log.unwrap_or(default))
    }

    pub fn number(&self, keyword: Keyword) -> Result<Option<u32>> {
        self.inherited(keyword, "a whole number", |value| {
            value.to_string().trim().parse().ok()
        })
    }

    pub fn text(&self, keyword: Keyword) -> Result<Option<String>> {
        let scalar = |value: &Value| {
            (!matches!(value, Value::List(_) | Value::Map(_))).then(|| value.to_string())
        };
        Ok(self
            .inherited(keyword, "text", scalar)?
            .filter(|text| !text.is_empty()))
    }

    /// Returns the task's title. A name that cannot be rendered stays as it was written.
    pub fn title_of(&self, task: &Task) -> String {
        let rendered = match &task.keywords.name {
            Some(name) if name.has_template() && !self.no_log() => self.render_value(name).ok(),
            _ => None,
        };
        task.title(rendered.as_ref().or(task.keywords.name.as_ref()))
    }

    /// Returns the names in the task's `notify`.
    pub fn notified_by(&self, task: &Task) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for given in &task.scope.notify {
            let names = self.render(given)?;
            let names = (names.each().iter()).filter(|it| !matches!(it, Value::Null | Value::Omit));
            all.extend(names.map(Value::to_string));
        }
        Ok(all)
    }

    /// Returns the task's arguments over `defaults`, without those that are omitted.
    pub fn render_arguments(&self, task: &Task, defaults: Map) -> Result<Map> {
        let (action, named, spec) = (&task.action, &task.arguments.named, task.spec());
        let mut rendered = Map::with_capacity(named.len());
        for given in &task.arguments.whole {
            match self.render(given)? {
                Value::Map(map) => rendered.extend((*map).clone()),
                Value::Omit => {}
                other => {
                    let kind = other.type_name();
                    let why =
                        format!("the arguments must be a mapping, and this template gives {kind}");
                    return Err(TaskError::new(why).at(given.place.as_ref()));
                }
            }
        }
        let takes_any_name = action.is_plugin() && spec.parameters.is_none();
        for (key, given) in named {
            let value = if is_among(spec.unrendered, key) {
                given.value.clone()
            } else {
                self.render(given)?
            };
            let key = match key {
                Key::Text(name) if takes_any_name && name.contains("{{") => {
                    let name = Spanned::new(Value::user_text(name), given.place.as_ref());
                    self.render(&name)?.to_string().as_str().into()
                }
                _ => key.clone(),
            };
            if value != Value::Omit {
                rendered.insert(key, value);
            }
        }
        if defaults.is_empty() {
            return Ok(rendered);
        }
        // An argument that is omitted takes its default with it.
        let given = rendered.keys().chain(named.keys());
        let given = Vec::from_iter(given.map(|key| action.main_name(key)));
        for (key, value) in defaults {
            if !given.contains(&action.main_name(&key)) {
                let value = self.render_value(&value)?;
                if value != Value::Omit {
                    rendered.insert(key, value);
                }
            }
        }
        Ok(rendered)
    }

    /// Returns the arguments that say what an include reads. `apply` holds keywords, so it is left out.
    pub fn include_arguments(&self, task: &Task) -> Result<Map> {
        let mut arguments = self.render_arguments(task, Map::new())?;
        arguments.shift_remove("apply");
        Ok(arguments)
    }
}

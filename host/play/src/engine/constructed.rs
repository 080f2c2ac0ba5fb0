//! The inventory plugin `constructed`, which makes variables and groups from the known hosts'.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use wexec_template::{Templar, ops};
use wexec_vars::{Key, Map, Value};

use crate::model::{Result, Take, TaskError, fail, map_of};

#[derive(Default)]
struct Group {
    hosts: IndexSet<Key>,
    children: IndexSet<String>,
}

/// Evaluates expressions for one host after another, and collects the groups.
struct Constructor<'a> {
    templar: &'a Templar,
    is_strict: bool,
    has_leading_separator: bool,
    groups: IndexMap<String, Group>,
}

/// Returns the additions, in the form of [`Parsed::Additions`](wexec_inventory::Parsed).
pub fn construct(templar: &Templar, mut options: Map, known: &Value) -> Result<Value> {
    let mut constructor = Constructor {
        templar,
        is_strict: options.take_bool("strict", false)?,
        has_leading_separator: options.take_bool("leading_separator", true)?,
        groups: IndexMap::new(),
    };
    let mut mapping = |name| match options.take(name) {
        None => Ok(Arc::default()),
        Some(given) => given
            .as_map()
            .ok_or_else(|| TaskError::new(format!("`{name}` must be a mapping"))),
    };
    let (compose, groups) = (mapping("compose")?, mapping("groups")?);
    let keyed_groups = options
        .take("keyed_groups")
        .unwrap_or_else(|| Vec::new().into());
    let mut hosts = Map::new();
    for (host, variables) in known
        .get("hostvars")
        .and_then(|it| it.as_map())
        .unwrap_or_default()
        .iter()
    {
        let mut variables = Map::clone(&variables.as_map().unwrap_or_default());
        let of_host = |error: TaskError| TaskError::new(format!("for the host {host}: {error}"));
        // As in Ansible, one composed variable does not see another.
        let mut composed = Map::new();
        for (name, expression) in compose.iter() {
            let value = constructor
                .evaluate(expression, &variables)
                .map_err(of_host)?;
            composed.extend(value.map(|value| (name.clone(), value)));
        }
        variables.extend(composed.clone());
        hosts.insert(host.clone(), composed.into());
        for (name, condition) in groups.iter() {
            let holds = constructor.unless_lenient(templar.holds(condition, &variables));
            if holds.map_err(of_host)? == Some(true) {
                constructor
                    .group(&name.to_string())
                    .hosts
                    .insert(host.clone());
            }
        }
        for entry in keyed_groups.each() {
            constructor
                .add_keyed(host, entry, &variables)
                .map_err(of_host)?;
        }
    }
    let groups = constructor.groups.into_iter().map(|(name, group)| {
        let (hosts, children) = (group.hosts.into_iter(), group.children.into_iter());
        (
            (*name).into(),
            map_of([("hosts", hosts.collect()), ("children", children.collect())]).into(),
        )
    });
    Ok(map_of([
        ("hosts", hosts.into()),
        ("groups", Map::from_iter(groups).into()),
    ])
    .into())
}

impl Constructor<'_> {
    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(sanitized(name)).or_default()
    }

    fn evaluate(&self, expression: &Value, variables: &Map) -> Result<Option<Value>> {
        let Value::Text(text) = expression else {
            return self.unless_lenient(Err(wexec_template::Error::new(
                "an expression must be text",
            )));
        };
        let value = self.templar.evaluate(text, variables);
        self.unless_lenient(value.and_then(|value| ops::plain(&value)))
    }

    /// Drops an error, unless `strict` is on or wexec lacks something.
    fn unless_lenient<T>(&self, result: wexec_template::Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if !self.is_strict && !error.is_unsupported() => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    fn add_keyed(&mut self, host: &Key, entry: &Value, variables: &Map) -> Result<()> {
        let Some(mut entry) = entry.as_map().map(Arc::unwrap_or_clone) else {
            fail!("each entry of `keyed_groups` must be a mapping");
        };
        let Some(key) = self.evaluate(&entry.take("key").unwrap_or_default(), variables)? else {
            return Ok(());
        };
        let (default, trailing) = (
            entry.take_text("default_value"),
            entry.take("trailing_separator"),
        );
        if default.is_some() && trailing.is_some() {
            fail!("`default_value` and `trailing_separator` exclude each other");
        }
        let prefix = entry.take_text("prefix").unwrap_or_default();
        let separator = entry.take_text("separator").unwrap_or_else(|| "_".into());
        let is_blank = |value: &Value| *value == Value::Null || value.as_str() == Some("");
        let or_default = |value: &Value| match &default {
            Some(default) if is_blank(value) => default.clone(),
            _ => value.to_string(),
        };
        let names = match &key {
            _ if is_blank(&key) && default.is_some() => vec![or_default(&key)],
            Value::List(items) if items.is_empty() => return Ok(()),
            Value::Map(map) if map.is_empty() => return Ok(()),
            _ if !ops::truthy(&key)? && self.is_strict => fail!("a key of `keyed_groups` is empty"),
            _ if !ops::truthy(&key)? => return Ok(()),
            Value::Text(text) => vec![text.to_string()],
            Value::List(items) => items.iter().map(or_default).collect(),
            Value::Map(map) => Vec::from_iter(map.iter().map(|(name, value)| {
                let name = Value::from(name.clone());
                match trailing.as_ref().and_then(Value::to_bool) {
                    Some(false) if is_blank(value) => name.to_string(),
                    _ => format!("{name}{separator}{}", or_default(value)),
                }
            })),
            other => fail!(
                "a key of `keyed_groups` must give text, a list or a mapping, not {}",
                other.type_name()
            ),
        };
        let parent = entry
            .take("parent_group")
            .map(|it| self.templar.render(&it, variables));
        let parent = match parent.map(|it| self.unless_lenient(it)).transpose()? {
            Some(None) => return Ok(()),
            parent => parent
                .flatten()
                .filter(|it| !is_blank(it) && *it != Value::Omit),
        };
        let separator = if prefix.is_empty() && !self.has_leading_separator {
            ""
        } else {
            &separator
        };
        for name in names {
            let name = sanitized(&format!("{prefix}{separator}{name}"));
            self.group(&name).hosts.insert(host.clone());
            if let Some(parent) = &parent {
                self.group(&parent.to_string()).children.insert(name);
            }
        }
        Ok(())
    }
}

/// Returns a group's name with `_` for each character that cannot be in a variable's.
fn sanitized(name: &str) -> String {
    let is_valid = |at, c: char| c.is_alphanumeric() && !(at == 0 && c.is_numeric());
    (name.char_indices())
        .map(|(at, c)| if is_valid(at, c) { c } else { '_' })
        .collect()
}

//! Bringing a value up to date at the moment it is used.
//!
//! Values are immutable and shared, yet a template sees variables whose parts are rendered only
//! when needed, and lists and maps that it can change in place. So a text or a container is known
//! by its address, and this memory says what stands at that address now.

use std::collections::HashMap;
use std::sync::Arc;

use crate::eval::context::{Context, Operand};
use crate::eval::heights::Heights;
use crate::{Error, Result, ops};
use wexec_vars::{Text, Value};

/// What a rendering knows by address. Each entry holds its original, so the address is not reused.
#[derive(Default)]
pub struct Memory {
    /// Each template's result, which is `None` while it is being rendered.
    rendered: HashMap<usize, (Text, Option<Operand>)>,
    /// The templates whose values are being resolved, outermost first.
    resolving: Vec<usize>,
    changed: HashMap<usize, (Value, Value)>,
    /// Containers that were resolved since the last change.
    resolved: Resolved,
    /// Whether a container inside plain data has been changed.
    has_changed_data: bool,
    pub heights: Heights,
}

#[derive(Default)]
struct Resolved {
    by_address: HashMap<usize, Container>,
    weight: usize,
    weight_after_sweep: usize,
}

struct Container {
    original: Value,
    /// Its resolved copy, if that differs.
    copy: Option<Value>,
    weight: usize,
    /// The depth at which it stood. Any deeper, its parts may be nested too deeply.
    depth: usize,
}

impl Resolved {
    /// Remembers a container. A loop can make a new list in each iteration, so now and then those
    /// that nobody else holds are let go.
    fn insert(&mut self, address: usize, container: Container) {
        const MIN_SWEPT: usize = 1 << 16;
        if self.weight > MIN_SWEPT + 2 * self.weight_after_sweep {
            self.by_address.retain(|_, known| match &known.original {
                Value::List(items) | Value::Tuple(items) => Arc::strong_count(items) > 1,
                Value::Map(map) => Arc::strong_count(map) > 1,
                _ => false,
            });
            self.weight = self.by_address.values().map(|known| known.weight).sum();
            self.weight_after_sweep = self.weight;
        }
        self.weight += container.weight;
        self.by_address.insert(address, container);
    }
}

impl Context<'_> {
    /// Renders a template or opens a vault. Containers are left as they are.
    pub(crate) fn force(&mut self, operand: Operand) -> Operand {
        match &operand.value {
            Value::Text(text) if text.is_template() => self.rendered(text),
            Value::Deferred(deferred) => match deferred.resolve() {
                Ok(text) => self.force(Value::Text(text).into()),
                Err(why) => why.into(),
            },
            _ => operand,
        }
    }

    /// Returns the value's present content, one level deep.
    pub(crate) fn current(&mut self, operand: Operand) -> Operand {
        let operand = self.force(operand);
        match self.changed(&operand.value) {
            Some(now) => Operand::unresolved(now),
            None => operand,
        }
    }

    /// Returns the value's present content at every depth. Parts that fail to render become
    /// undefined.
    pub(crate) fn resolve_deep(&mut self, operand: Operand) -> Result<Value> {
        self.resolve_at(operand, 0)
    }

    fn resolve_at(&mut self, operand: Operand, depth: usize) -> Result<Value> {
        let Operand {
            value,
            is_unresolved,
        } = self.current(operand);
        if is_unresolved || self.memory.has_changed_data {
            Ok(self.resolve_children(&value, depth)?.unwrap_or(value))
        } else {
            Ok(value)
        }
    }

    /// Changes a list or map for everyone in this rendering who holds it.
    pub(crate) fn change<T>(
        &mut self,
        container: &Operand,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let memory = &mut self.memory;
        let entry = memory.changed.entry(container.value.address()?);
        memory.has_changed_data |= !container.is_unresolved;
        if memory.resolved.weight > 0 {
            memory.resolved = Resolved::default();
        }
        Some(change(
            &mut entry
                .or_insert_with(|| (container.value.clone(), container.value.clone()))
                .1,
        ))
    }

    fn changed(&self, value: &Value) -> Option<Value> {
        if self.memory.changed.is_empty() {
            return None;
        }
        let (_, now) = self.memory.changed.get(&value.address()?)?;
        Some(now.clone())
    }

    /// Returns a copy of a container with its parts resolved, or `None` if nothing in it differs.
    fn resolve_children(&mut self, value: &Value, depth: usize) -> Result<Option<Value>> {
        let Some(address) = value.address() else {
            return Ok(None);
        };
        if let Some(known) = self.memory.resolved.by_address.get(&address)
            && depth <= known.depth
        {
            return Ok(known.copy.clone());
        }
        let mut visited = 0;
        let resolved = ops::map_children(value, depth, |child| {
            visited += if child.address().is_some() { 8 } else { 1 };
            match child {
                Value::Text(text) if text.is_template() => {
                    self.resolve_template(text, depth + 1).map(Some)
                }
                Value::Deferred(_) => self.resolve_at(child.clone().into(), depth + 1).map(Some),
                Value::Text(_) | Value::Int(_) | Value::Bool(_) => Ok(None),
                _ => {
                    let now = self.changed(child);
                    Ok(self
                        .resolve_children(now.as_ref().unwrap_or(child), depth + 1)?
                        .or(now))
                }
            }
        })?;
        // Remembering a small container costs more than looking at it again.
        if visited > 8 || self.placements.is_some() {
            let container = Container {
                original: value.clone(),
                copy: resolved.clone(),
                weight: visited + 1,
                depth,
            };
            self.memory.resolved.insert(address, container);
        }
        Ok(resolved)
    }

    fn resolve_template(&mut self, text: &Text, depth: usize) -> Result<Value> {
        let address = Arc::as_ptr(text.shared()).addr();
        if self.memory.resolving.contains(&address) {
            return Ok(recursive_loop(text).into());
        }
        self.memory.resolving.push(address);
        let operand = self.rendered(text);
        let resolved = self.resolve_at(operand, depth);
        self.memory.resolving.pop();
        resolved
    }

    /// Returns the address that a container got when it was last resolved. This renders nothing.
    pub(crate) fn resolved_address(&self, value: &Value) -> Option<usize> {
        let value = match value {
            Value::Text(text) => {
                let address = Arc::as_ptr(text.shared()).addr();
                &self.memory.rendered.get(&address)?.1.as_ref()?.value
            }
            other => other,
        };
        let address = self.changed(value).as_ref().unwrap_or(value).address()?;
        let known = self.memory.resolved.by_address.get(&address);
        known
            .and_then(|known| known.copy.as_ref()?.address())
            .or(Some(address))
    }

    fn rendered(&mut self, text: &Text) -> Operand {
        let address = Arc::as_ptr(text.shared()).addr();
        match self.memory.rendered.get(&address) {
            Some((_, Some(value))) => return value.clone(),
            Some((_, None)) => return recursive_loop(text).into(),
            None => self.memory.rendered.insert(address, (text.clone(), None)),
        };
        let was_placed = self.is_error_placed;
        let value = self.render_text(text);
        let value = value.unwrap_or_else(|error| error.in_variable(text.span()).into());
        self.is_error_placed = was_placed;
        self.memory
            .rendered
            .insert(address, (text.clone(), Some(value.clone())));
        value
    }
}

fn recursive_loop(text: &Text) -> Error {
    let start = wexec_manifest::shortened(text, 100);
    Error::new(format!(
        "recursive loop detected: the template {start:?} needs its own value"
    ))
}

//! Bringing a value up to date at the moment it is used.
//!
//! Values are immutable and shared, yet a template sees variables whose parts are rendered only
//! when needed, and lists and maps that it can change in place. So a text or a container is known
//! by its address, and this memory says what stands at that address now.

use std::collections::HashMap;
use std::sync::Arc;

use super::context::{Context, Operand};
use super::{Error, Result, ops};
use crate::{Text, Value};

/// Each entry holds its original, so that the address is not reused.
#[derive(Default)]
pub struct Memory {
    /// `None` while the text is being rendered.
    rendered: HashMap<usize, (Text, Option<Value>)>,
    changed: HashMap<usize, (Value, Value)>,
    /// Containers that were settled since the last change.
    settled: Settled,
    /// Whether a container inside plain data has been changed.
    has_changed_data: bool,
}

#[derive(Default)]
struct Settled {
    /// The original, its settled copy if that differs, and its weight.
    by_address: HashMap<usize, (Value, Option<Value>, usize)>,
    weight: usize,
    weight_after_sweep: usize,
}

impl Settled {
    /// A loop can make a new list at each turn, so what nobody else holds is let go now and then.
    fn insert(&mut self, address: usize, original: &Value, copy: Option<Value>, weight: usize) {
        const LEAST_SWEPT: usize = 1 << 16;
        if self.weight > LEAST_SWEPT + 2 * self.weight_after_sweep {
            self.by_address.retain(|_, (original, ..)| match original {
                Value::List(items) => Arc::strong_count(items) > 1,
                Value::Map(map) => Arc::strong_count(map) > 1,
                _ => false,
            });
            self.weight = self.by_address.values().map(|(.., weight)| weight).sum();
            self.weight_after_sweep = self.weight;
        }
        self.weight += weight;
        (self.by_address).insert(address, (original.clone(), copy, weight));
    }
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::List(items) => Some(Arc::as_ptr(items).addr()),
        Value::Map(map) => Some(Arc::as_ptr(map).addr()),
        _ => None,
    }
}

impl Context<'_> {
    /// Renders a template or opens a vault. Containers are left as they are.
    pub(super) fn force(&mut self, operand: Operand) -> Operand {
        match &operand.value {
            Value::Text(text) if text.is_template() => self.rendered(text).into(),
            Value::Deferred(deferred) => match deferred.resolve() {
                Ok(text) => self.force(Value::Text(text).into()),
                Err(why) => Error::new(why).into(),
            },
            _ => operand,
        }
    }

    /// The value's present content, one level deep.
    pub(super) fn current(&mut self, operand: Operand) -> Operand {
        let operand = self.force(operand);
        match self.changed(&operand.value) {
            Some(now) => Operand::unsettled(now),
            None => operand,
        }
    }

    /// The value's present content at every depth. Parts that fail to render become undefined.
    pub(super) fn settle(&mut self, operand: Operand) -> Result<Value> {
        let Operand {
            value,
            is_unsettled,
        } = self.current(operand);
        match is_unsettled || self.memory.has_changed_data {
            true => Ok(self.settle_children(&value, 0)?.unwrap_or(value)),
            false => Ok(value),
        }
    }

    /// Changes a list or map for everyone in this rendering who holds it.
    pub(super) fn change<T>(
        &mut self,
        container: &Operand,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let memory = &mut self.memory;
        let entry = memory.changed.entry(address(&container.value)?);
        memory.has_changed_data |= !container.is_unsettled;
        if memory.settled.weight > 0 {
            memory.settled = Settled::default();
        }
        Some(change(
            &mut entry
                .or_insert_with(|| (container.value.clone(), container.value.clone()))
                .1,
        ))
    }

    fn changed(&self, value: &Value) -> Option<Value> {
        let (_, now) = self
            .memory
            .changed
            .get(&address(value).filter(|_| !self.memory.changed.is_empty())?)?;
        Some(now.clone())
    }

    /// `None` if nothing in it differs.
    fn settle_children(&mut self, value: &Value, depth: usize) -> Result<Option<Value>> {
        let Some(address) = address(value) else {
            return Ok(None);
        };
        if let Some((_, known, _)) = self.memory.settled.by_address.get(&address) {
            return Ok(known.clone());
        }
        let mut visited = 0;
        let settled = ops::map_children(value, depth, |child| {
            visited += if self::address(child).is_some() { 8 } else { 1 };
            match child {
                Value::Text(_) | Value::Deferred(_) if child.has_template() => {
                    let forced = self.force(Operand::unsettled(child.clone()));
                    self.settle(forced).map(Some)
                }
                Value::Text(_) | Value::Int(_) | Value::Bool(_) => Ok(None),
                _ => {
                    let now = self.changed(child);
                    Ok(self
                        .settle_children(now.as_ref().unwrap_or(child), depth + 1)?
                        .or(now))
                }
            }
        })?;
        // Remembering a small container costs more than looking at it again.
        if visited > 8 {
            (self.memory.settled).insert(address, value, settled.clone(), visited);
        }
        Ok(settled)
    }

    fn rendered(&mut self, text: &Text) -> Value {
        let address = Arc::as_ptr(text.shared()).addr();
        match self.memory.rendered.get(&address) {
            Some((_, Some(value))) => return value.clone(),
            Some((_, None)) => {
                let start = wexec_manifest::shortened(text, 100);
                return Error::new(format!(
                    "recursive loop detected: the template {start:?} needs its own value"
                ))
                .into();
            }
            None => self.memory.rendered.insert(address, (text.clone(), None)),
        };
        let was_placed = self.is_error_placed;
        let value = self.render_text(text).unwrap_or_else(Value::from);
        self.is_error_placed = was_placed;
        self.memory
            .rendered
            .insert(address, (text.clone(), Some(value.clone())));
        value
    }
}

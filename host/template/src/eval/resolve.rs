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

/// Each entry holds its original, so that the address is not reused.
#[derive(Default)]
pub struct Memory {
    /// `None` while the text is being rendered.
    rendered: HashMap<usize, (Text, Option<Operand>)>,
    /// The templates whose values are being settled, outermost first.
    settling: Vec<usize>,
    changed: HashMap<usize, (Value, Value)>,
    /// Containers that were settled since the last change.
    settled: Settled,
    /// Whether a container inside plain data has been changed.
    has_changed_data: bool,
    pub heights: Heights,
}

#[derive(Default)]
struct Settled {
    by_address: HashMap<usize, Container>,
    weight: usize,
    weight_after_sweep: usize,
}

struct Container {
    original: Value,
    /// Its settled copy, if that differs.
    copy: Option<Value>,
    weight: usize,
    /// How deep it stood. Any deeper, its parts may be nested too deeply.
    depth: usize,
}

impl Settled {
    /// A loop can make a new list at each turn, so what nobody else holds is let go now and then.
    fn insert(&mut self, address: usize, container: Container) {
        const LEAST_SWEPT: usize = 1 << 16;
        if self.weight > LEAST_SWEPT + 2 * self.weight_after_sweep {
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
                Err(why) => Error::new(why).into(),
            },
            _ => operand,
        }
    }

    /// The value's present content, one level deep.
    pub(crate) fn current(&mut self, operand: Operand) -> Operand {
        let operand = self.force(operand);
        match self.changed(&operand.value) {
            Some(now) => Operand::unsettled(now),
            None => operand,
        }
    }

    /// The value's present content at every depth. Parts that fail to render become undefined.
    pub(crate) fn settle(&mut self, operand: Operand) -> Result<Value> {
        self.settle_at(operand, 0)
    }

    fn settle_at(&mut self, operand: Operand, depth: usize) -> Result<Value> {
        let Operand {
            value,
            is_unsettled,
        } = self.current(operand);
        if is_unsettled || self.memory.has_changed_data {
            Ok(self.settle_children(&value, depth)?.unwrap_or(value))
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
        let (_, now) = self.memory.changed.get(
            &value
                .address()
                .filter(|_| !self.memory.changed.is_empty())?,
        )?;
        Some(now.clone())
    }

    /// `None` if nothing in it differs.
    fn settle_children(&mut self, value: &Value, depth: usize) -> Result<Option<Value>> {
        let Some(address) = value.address() else {
            return Ok(None);
        };
        if let Some(known) = self.memory.settled.by_address.get(&address)
            && depth <= known.depth
        {
            return Ok(known.copy.clone());
        }
        let mut visited = 0;
        let settled = ops::map_children(value, depth, |child| {
            visited += if child.address().is_some() { 8 } else { 1 };
            match child {
                Value::Text(text) if text.is_template() => {
                    self.settle_template(text, depth + 1).map(Some)
                }
                Value::Deferred(_) => self.settle_at(child.clone().into(), depth + 1).map(Some),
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
        if visited > 8 || self.placements.is_some() {
            let container = Container {
                original: value.clone(),
                copy: settled.clone(),
                weight: visited + 1,
                depth,
            };
            self.memory.settled.insert(address, container);
        }
        Ok(settled)
    }

    fn settle_template(&mut self, text: &Text, depth: usize) -> Result<Value> {
        let address = Arc::as_ptr(text.shared()).addr();
        if self.memory.settling.contains(&address) {
            return Ok(recursive_loop(text).into());
        }
        self.memory.settling.push(address);
        let operand = self.rendered(text);
        let settled = self.settle_at(operand, depth);
        self.memory.settling.pop();
        settled
    }

    /// The address that a container got when it was last settled. This renders nothing.
    pub(crate) fn settled_address(&self, value: &Value) -> Option<usize> {
        let value = match value {
            Value::Text(text) => {
                let address = Arc::as_ptr(text.shared()).addr();
                &self.memory.rendered.get(&address)?.1.as_ref()?.value
            }
            other => other,
        };
        let address = self.changed(value).as_ref().unwrap_or(value).address()?;
        let known = self.memory.settled.by_address.get(&address);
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
        let value = self.render_text(text).unwrap_or_else(Operand::from);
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

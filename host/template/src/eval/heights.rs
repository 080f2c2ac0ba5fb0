//! Refusing to store a value that is nested too deeply.
//!
//! A loop could wrap a list in itself a million times. Nothing could then compare, print or even
//! drop that without overflowing the stack, so it must never be built.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use crate::{Error, Result};
use wexec_vars::{MAX_DEPTH, Value};

const MIN_SWEPT: usize = 1024;

/// The heights of the containers that have been measured, by address.
#[derive(Default)]
pub struct Heights {
    /// Each container with its height. While the weak reference is held, nothing else gets the
    /// address.
    known: HashMap<usize, (Weak<dyn Send + Sync>, usize)>,
    count_after_sweep: usize,
}

pub fn too_deep() -> Error {
    Error::new(format!(
        "a value is nested more than {MAX_DEPTH} deep, or contains itself"
    ))
}

impl Heights {
    pub fn check(&mut self, value: &Value) -> Result<()> {
        self.measure(value, MAX_DEPTH).map(drop)
    }

    fn measure(&mut self, value: &Value, room: usize) -> Result<usize> {
        match value {
            Value::List(items) | Value::Tuple(items) => self.container(items, items.iter(), room),
            Value::Map(map) => self.container(map, map.values(), room),
            Value::Object(object) => self.above(object.parts().iter(), room),
            _ => Ok(0),
        }
    }

    fn above<'a>(
        &mut self,
        mut parts: impl Iterator<Item = &'a Value>,
        room: usize,
    ) -> Result<usize> {
        let room = room.checked_sub(1).ok_or_else(too_deep)?;
        parts.try_fold(1, |height, part| {
            Ok(height.max(self.measure(part, room)? + 1))
        })
    }

    fn container<'a>(
        &mut self,
        container: &Arc<impl Send + Sync + 'static>,
        parts: impl ExactSizeIterator<Item = &'a Value>,
        room: usize,
    ) -> Result<usize> {
        let (address, count) = (Arc::as_ptr(container).addr(), parts.len());
        match self.known.get(&address) {
            Some((_, height)) if *height > room => return Err(too_deep()),
            Some((_, height)) => return Ok(*height),
            None => {}
        }
        let height = self.above(parts, room)?;
        // Remembering a small container costs more than looking at it again.
        if height > 1 || count > 16 {
            if self.known.len() > MIN_SWEPT + 2 * self.count_after_sweep {
                self.known.retain(|_, (held, _)| held.strong_count() > 0);
                self.count_after_sweep = self.known.len();
            }
            let held = Arc::downgrade(container);
            self.known.insert(address, (held, height));
        }
        Ok(height)
    }
}

//! The limit on an instance's memory.

use wasmtime::{ResourceLimiter, Result};

use crate::bindings::Stop;

/// One budget for all memories and tables of an instance.
pub struct Memory {
    limit: u64,
    used: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Memory {
        Memory { limit, used: 0 }
    }

    fn grow(&mut self, bytes: usize) -> Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        if self.used > self.limit {
            let stop = Stop::oversized("memory", "asked for more than", self.limit, " of memory");
            return Err(stop.into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, from: usize, to: usize, _: Option<usize>) -> Result<bool> {
        self.grow(to.saturating_sub(from))
    }

    fn table_growing(&mut self, from: usize, to: usize, _: Option<usize>) -> Result<bool> {
        self.grow(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }

    /// Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        16
    }
}

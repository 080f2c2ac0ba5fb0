//! Where instances live.
//!
//! Mapping and faulting in a new memory costs more than most calls, so a few slots are kept mapped
//! and are reset between calls. Each reserves gigabytes of address space. Calls beyond those, and
//! components that do not fit one, get a memory of their own from a second engine.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result};
use wexec_common::Platform;
use wexec_wire::Limits;

use super::instance::Instance;
use crate::bindings::ModulePre;
use crate::capabilities::{self, State};

const SLOTS: u32 = 16;
const MAX_SPARES: usize = 8;
const TABLES_PER_SLOT: u32 = 4;
/// The part of a slot's memory that is reset in place rather than given back.
const KEPT_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Pool {
    /// The linker of the engine that has the slots, unless they cannot be reserved.
    pooled: Option<Linker<State>>,
    slots_in_use: Arc<AtomicU32>,
    /// Instances that were made ahead and have served no call, oldest first.
    spares: Mutex<VecDeque<(Loaded, Limits, Instance)>>,
    unpooled: OnceLock<Linker<State>>,
    /// A lock that is held while a component is copied to the second engine, so that a burst of
    /// calls copies once.
    copying: Mutex<()>,
}

/// A compiled component, linked and ready to be instantiated.
#[derive(Clone)]
pub struct Loaded(Arc<Linked>);

struct Linked {
    pooled: Option<ModulePre<State>>,
    unpooled: OnceLock<ModulePre<State>>,
}

/// A claim on one slot, which must outlive its instance.
pub struct Slot(Arc<AtomicU32>);

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

impl Pool {
    pub fn new() -> Pool {
        if Platform::here().has_limited_address_space {
            return Pool::default();
        }
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(SLOTS)
            .max_memories_per_component(1)
            .total_tables(SLOTS * TABLES_PER_SLOT)
            .max_tables_per_component(TABLES_PER_SLOT)
            .max_core_instances_per_component(32)
            .total_stacks(0)
            .table_keep_resident(4096);
        if PoolingAllocationConfig::is_pagemap_scan_available() {
            pool.pagemap_scan(Enabled::Yes)
                .linear_memory_keep_resident(KEPT_BYTES);
        }
        let pooled = linker(|config| config.allocation_strategy(pool)).ok();
        Pool {
            pooled,
            ..Pool::default()
        }
    }

    pub fn interrupt_guests(&self) {
        for linker in self.pooled.iter().chain(self.unpooled.get()) {
            linker.engine().increment_epoch();
        }
    }

    pub fn load(&self, deserialize: impl Fn(&Engine) -> Result<Component>) -> Result<Loaded> {
        let pooled = self
            .pooled
            .as_ref()
            .and_then(|linker| link(linker, &deserialize).ok());
        let unpooled = match pooled {
            Some(_) => OnceLock::new(),
            None => link(self.unpooled()?, &deserialize)?.into(),
        };
        Ok(Loaded(Arc::new(Linked { pooled, unpooled })))
    }

    /// Returns a new instance for one call.
    pub fn instance(&self, module: &Loaded, limits: &Limits) -> Result<Instance> {
        if let Some(spare) = self
            .take_spare(module, limits)
            .or_else(|| self.in_slot(module, limits))
        {
            return Ok(spare);
        }
        let Linked { pooled, unpooled } = &*module.0;
        let copying = self.copying.lock();
        if let (Some(pooled), None) = (pooled, unpooled.get()) {
            let compiled = pooled.instance_pre().component().serialize()?;
            // SAFETY: these are the bytes of a component that is loaded already.
            let copy = |engine: &Engine| unsafe { Component::deserialize(engine, &compiled) };
            let _ = unpooled.set(link(self.unpooled()?, &copy)?);
        }
        drop(copying);
        Ok(Instance::new(unpooled.wait(), None, limits))
    }

    /// Makes the instance for the module's next call while its last answer is under way. It has
    /// no grant and no time yet, so a component that needs either in order to start is left out.
    pub fn make_spare(&self, module: &Loaded, limits: &Limits) {
        let Some(mut instance) = self.in_slot(module, limits) else {
            return;
        };
        if instance.start().is_ok() {
            let mut spares = self.spares.lock();
            spares.push_back((module.clone(), limits.clone(), instance));
            let _oldest = (spares.len() > MAX_SPARES).then(|| spares.pop_front());
            drop(spares);
        }
    }

    fn take_spare(&self, module: &Loaded, limits: &Limits) -> Option<Instance> {
        let mut spares = self.spares.lock();
        let index = spares
            .iter()
            .position(|spare| Arc::ptr_eq(&spare.0.0, &module.0) && spare.1 == *limits)?;
        spares.remove(index).map(|(_, _, instance)| instance)
    }

    fn in_slot(&self, module: &Loaded, limits: &Limits) -> Option<Instance> {
        let pooled = module.0.pooled.as_ref()?;
        let take = |in_use| (in_use < SLOTS).then_some(in_use + 1);
        self.slots_in_use
            .fetch_update(Ordering::Acquire, Ordering::Relaxed, take)
            .ok()?;
        let slot = Slot(self.slots_in_use.clone());
        Some(Instance::new(pooled, Some(slot), limits))
    }

    fn unpooled(&self) -> Result<&Linker<State>> {
        if self.unpooled.get().is_none() {
            let _ = self.unpooled.set(linker(|config| config)?);
        }
        Ok(self.unpooled.wait())
    }
}

fn link(
    linker: &Linker<State>,
    deserialize: &dyn Fn(&Engine) -> Result<Component>,
) -> Result<ModulePre<State>> {
    ModulePre::new(linker.instantiate_pre(&deserialize(linker.engine())?)?)
}

fn linker(adjust: impl FnOnce(&mut Config) -> &mut Config) -> Result<Linker<State>> {
    let mut config = wexec_common::config(Platform::here())?;
    adjust(&mut config);
    let mut linker = Linker::new(&Engine::new(&config)?);
    capabilities::link(&mut linker)?;
    Ok(linker)
}

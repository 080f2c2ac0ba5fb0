//! An instance, which serves exactly one call.

use wasmtime::{Store, UpdateDeadline};
use wexec_wire::Limits;

use super::pool::Slot;
use crate::bindings::{Module, ModulePre};
use crate::capabilities::State;

pub struct Instance {
    store: Store<State>,
    module: ModulePre<State>,
    exports: Option<Module>,
    /// The slot comes last, so that it is freed after the store.
    _slot: Option<Slot>,
}

impl Instance {
    /// Returns an instance in which no guest code has run yet.
    pub fn new(module: &ModulePre<State>, slot: Option<Slot>, limits: &Limits) -> Instance {
        let mut store = Store::new(module.engine(), State::idle(limits));
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(usize::try_from(limits.memory).unwrap_or(usize::MAX));
        store.epoch_deadline_callback(|store| {
            store.data().call.tick()?;
            Ok(UpdateDeadline::Continue(1))
        });
        Instance {
            store,
            module: module.clone(),
            exports: None,
            _slot: slot,
        }
    }

    pub fn state(&mut self) -> &mut State {
        self.store.data_mut()
    }

    /// Runs the component's start functions, unless that has been done.
    pub fn start(&mut self) -> wasmtime::Result<()> {
        self.store.set_epoch_deadline(1);
        if self.exports.is_none() {
            self.exports = Some(self.module.instantiate(&mut self.store)?);
        }
        Ok(())
    }

    pub fn run(&mut self, arguments: &str) -> wasmtime::Result<String> {
        self.start()?;
        let exports = self.exports.as_ref().expect("it has started");
        let entry = exports.wexec_module_entry();
        entry.call_run(&mut self.store, arguments)
    }
}

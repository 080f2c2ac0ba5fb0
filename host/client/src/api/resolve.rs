//! From a module's name to the module, as `wexec.lock` pins and allows it.

use std::sync::Arc;

use super::Client;
use crate::module::oci::{self, Reference, RegistryError};
use crate::module::{Module, ModuleOrigin};
use crate::outcome::{LockError, ModuleError};
use crate::trust::{Approver, Lock, Pin, Unsandboxed};

/// Whether [`Client::pull`] asks the registry what a pinned tag stands for now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pinned {
    /// The pin stands.
    Keep,
    /// The pin follows the tag.
    Update,
}

impl Client {
    /// Returns a built-in module by its short or fully qualified name, a component by its path, or
    /// one in a registry by `oci://HOST/NAME[:TAG|@DIGEST]`. It blocks while it fetches.
    ///
    /// If the [`Approver`] has a lock, that pins the name, and its signers are required.
    pub fn module(&self, name: &str) -> Result<Module, ModuleError> {
        if let Some(module) = self.0.modules.lock().get(name) {
            return Ok(module.clone());
        }
        let (module, verdict) = self.examine(name)?;
        verdict?;
        let mut modules = self.0.modules.lock();
        Ok(modules.entry(name.to_owned()).or_insert(module).clone())
    }

    /// Works like [`module`](Self::module), for showing a module. One that lacks a required
    /// signature is returned too, with that refusal.
    pub fn examine(&self, name: &str) -> Result<(Module, Result<(), ModuleError>), ModuleError> {
        if name.starts_with(oci::SCHEME) {
            let reference = name.parse().map_err(ModuleError::Reference)?;
            let (module, pin) = self.fetch(&reference, Pinned::Keep)?;
            return Ok((module, pin.map(drop)));
        }
        let module = Module::find(name)?;
        let lock = match module.origin() {
            ModuleOrigin::External(_) => self.0.approvals.lock()?,
            ModuleOrigin::BuiltIn => None,
        };
        let verdict = check(lock.as_ref(), &module);
        Ok((module, verdict))
    }

    /// Fetches a module unless this machine has it, and pins it.
    pub fn pull(&self, name: &Reference, pinned: Pinned) -> Result<(Module, Pin), ModuleError> {
        let (module, pin) = self.fetch(name, pinned)?;
        let pin = pin?;
        (self.0.modules.lock()).retain(|known, _| known.parse().as_ref() != Ok(name));
        Ok((module, pin))
    }

    /// Asks the [`Approver`] about Python code, once for each digest. The engine
    /// that runs the code must heed the answer.
    pub async fn approve_unsandboxed(&self, code: &Unsandboxed) -> Result<bool, ModuleError> {
        self.0.approvals.ask_unsandboxed(code).await
    }

    /// Returns the [`Approver`], for an engine that must ask it without awaiting.
    pub fn approver(&self) -> Option<Arc<dyn Approver>> {
        self.0.approvals.approver.clone()
    }

    /// Returns the [`Approver`]'s lock, as it is now.
    pub fn lock(&self) -> Result<Option<Lock>, LockError> {
        self.0.approvals.lock()
    }

    /// Returns a module from a registry with its pin, or with the refusal if it lacks a signature.
    fn fetch(
        &self,
        reference: &Reference,
        pinned: Pinned,
    ) -> Result<(Module, Result<Pin, ModuleError>), ModuleError> {
        let failed = |why| oci::failure("pull", reference, why);
        let lock = self.0.approvals.lock()?;
        let old = lock.as_ref().and_then(|lock| lock.pin_of(reference));
        let kept = if pinned == Pinned::Keep { old } else { None };
        let wanted = reference.digest().or(kept.map(|pin| pin.manifest));
        let (manifest, bytes) = oci::pull(reference, wanted).map_err(failed)?;
        let module = Module::of_bytes(&reference.to_string(), bytes)?;
        let pin = Pin {
            reference: reference.clone(),
            manifest,
            component: module.digest(),
        };
        if kept.is_some_and(|kept| *kept != pin) {
            return Err(failed(RegistryError::InconsistentPin));
        }
        if let Err(refusal) = check(lock.as_ref(), &module) {
            return Ok((module, Err(refusal)));
        }
        if old != Some(&pin)
            && let Some(mut lock) = lock
        {
            lock.pin(&pin, pinned == Pinned::Update)?;
            if lock.pin_of(reference) != Some(&pin) {
                // Another run has pinned it meanwhile.
                return self.fetch(reference, Pinned::Keep);
            }
        }
        Ok((module, Ok(pin)))
    }
}

fn check(lock: Option<&Lock>, module: &Module) -> Result<(), ModuleError> {
    lock.map_or(Ok(()), |lock| lock.check_signature(module))
}

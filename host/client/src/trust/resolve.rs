//! From a module's name to the module, as `wexec.lock` pins and allows it.

use wexec_manifest::Digest;

use crate::module::oci::{self, Reference};
use crate::outcome::error::reason;
use crate::{Client, Lock, Module, ModuleError, Pin};

/// Whether [`Client::pull`] asks the registry what a pinned tag stands for now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pinned {
    /// The pin stands.
    Keep,
    /// The pin follows the tag.
    Update,
}

impl Client {
    /// A built-in module by its short or fully qualified name, a component by its path, or one in a
    /// registry by `oci://HOST/NAME[:TAG|@DIGEST]`. It blocks while it fetches.
    ///
    /// If the [`Approver`](crate::Approver) has a lock, that pins the name, and its signers are required.
    pub fn module(&self, name: &str) -> Result<Module, ModuleError> {
        if let Some(module) = self.0.modules.lock().get(name) {
            return Ok(module.clone());
        }
        let (module, verdict) = self.examine(name)?;
        verdict?;
        let mut modules = self.0.modules.lock();
        Ok(modules.entry(name.to_owned()).or_insert(module).clone())
    }

    /// For showing a module: as [`module`](Self::module), but one that lacks a required signature
    /// comes with that refusal.
    pub fn examine(&self, name: &str) -> Result<(Module, Result<(), ModuleError>), ModuleError> {
        if name.starts_with(oci::SCHEME) {
            let reference = name.parse().map_err(ModuleError::Reference)?;
            let (module, pin) = self.fetch(&reference, Pinned::Keep)?;
            return Ok((module, pin.map(drop)));
        }
        let module = Module::find(name)?;
        let lock = match module.path() {
            Some(_) => self.0.approvals.lock()?,
            None => None,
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

    /// A module that is refused gets no pin.
    fn fetch(
        &self,
        reference: &Reference,
        pinned: Pinned,
    ) -> Result<(Module, Result<Pin, ModuleError>), ModuleError> {
        let failed = |why| ModuleError::Registry {
            action: "pull",
            reference: reference.to_string(),
            why,
        };
        let lock = self.0.approvals.lock()?;
        let old = lock.as_ref().and_then(|lock| lock.pin_of(reference));
        let kept = old.filter(|_| pinned == Pinned::Keep);
        let wanted = reference.digest().or(kept.map(|pin| pin.manifest));
        let (manifest, bytes) = oci::pull(reference, wanted).map_err(failed)?;
        let module = Module::of_bytes(&reference.to_string(), bytes)?;
        let pin = Pin {
            reference: reference.clone(),
            manifest,
            component: module.digest(),
        };
        if kept.is_some_and(|kept| *kept != pin) {
            let why = "the digests of its pin do not belong together; use `wexec pull --update`";
            return Err(failed(why.to_owned()));
        }
        if let Err(refusal) = check(lock.as_ref(), &module) {
            return Ok((module, Err(refusal)));
        }
        let is_new = old != Some(&pin);
        if let Some(mut lock) = lock.filter(|_| is_new) {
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

impl Module {
    /// Uploads the component, and returns the digest of its manifest in the registry. It blocks.
    pub fn push(&self, reference: &Reference) -> Result<Digest, ModuleError> {
        let failed = |why| ModuleError::Registry {
            action: "push to",
            reference: reference.to_string(),
            why,
        };
        let bytes = self.bytes().map_err(|error| failed(reason(&error)))?;
        oci::push(reference, &bytes).map_err(failed)
    }
}

//! What `wexec.lock` says of where modules come from: pins and signers. See docs/sharing.md.

use toml_edit::{DocumentMut, Table, value};
use wexec_manifest::Digest;
use wexec_ssh::Signer;

use crate::trust::lock::{NEWEST_FORMAT, read_tables, tables, text_at};
use crate::{Lock, LockError, Module, ModuleError, Reference, Signature};

/// What a name in a registry stood for when it was first used, or last updated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    /// The name.
    pub reference: Reference,
    /// Of the registry's manifest: what follows `@` in a reference.
    pub manifest: Digest,
    /// Of the component itself.
    pub component: Digest,
}

#[derive(Debug, Clone)]
pub(crate) struct Origins {
    pins: Vec<Pin>,
    signers: Vec<Signer>,
}

impl Origins {
    pub fn read(document: &DocumentMut) -> Result<Origins, String> {
        let pins = read_tables(document, "pin", |table| {
            Ok(Pin {
                reference: text_at(table, "reference").parse()?,
                manifest: text_at(table, "manifest").parse()?,
                component: text_at(table, "component").parse()?,
            })
        })?;
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = pins.iter().find(|pin| !seen.insert(&pin.reference)) {
            return Err(format!("pins {} twice; keep one", twice.reference));
        }
        let signers = read_tables(document, "signer", |table| text_at(table, "key").parse())?;
        Ok(Origins { pins, signers })
    }
}

impl Lock {
    /// Those of all `oci://` names.
    pub fn pins(&self) -> &[Pin] {
        &self.origins.pins
    }

    /// `None` if that name is not pinned.
    pub fn pin_of(&self, reference: &Reference) -> Option<&Pin> {
        self.pins().iter().find(|pin| pin.reference == *reference)
    }

    /// If there are any, every module that is not built in must be signed by one of them.
    pub fn signers(&self) -> &[Signer] {
        &self.origins.signers
    }

    /// Adds one to [`signers`](Self::signers), and saves.
    pub fn require_signer(&mut self, signer: &Signer) -> Result<(), LockError> {
        self.edit(|lock| {
            if !lock.signers().contains(signer) {
                let table = Table::from_iter([("key", signer.to_string())]);
                tables(&mut lock.document, "signer").push(table);
            }
            // A wexec that knows no signers must not pass over them.
            lock.document["format"] = value(NEWEST_FORMAT);
        })
    }

    /// Refuses a module that lacks a required signature.
    pub fn check_signature(&self, module: &Module) -> Result<(), ModuleError> {
        let Some(path) = module.path().filter(|_| !self.signers().is_empty()) else {
            return Ok(());
        };
        let why = match module.signature() {
            Signature::By(signer) if self.signers().contains(&signer) => return Ok(()),
            Signature::By(signer) => format!("is signed by another key, {}", signer.fingerprint()),
            Signature::Broken => "was altered after it was signed".to_owned(),
            Signature::Missing => "is not signed".to_owned(),
        };
        Err(ModuleError::Unsigned {
            path: path.to_owned(),
            why,
            lock: self.path().to_owned(),
            signers: self.signers().iter().map(Signer::fingerprint).collect(),
        })
    }

    /// Saves `pin`. One that is there already, even since this lock was read, stays unless `replace`.
    pub(crate) fn pin(&mut self, pin: &Pin, replace: bool) -> Result<(), LockError> {
        self.edit(|lock| {
            let known = (lock.pins().iter()).position(|known| known.reference == pin.reference);
            if known.is_some() && !replace {
                return;
            }
            let (pins, name) = (tables(&mut lock.document, "pin"), pin.reference.to_string());
            let index = known.unwrap_or_else(|| {
                let is_earlier = |table: &&Table| *text_at(table, "reference") < *name;
                let index = pins.iter().take_while(is_earlier).count();
                pins.insert(index, Table::from_iter([("reference", &name)]));
                index
            });
            let table = pins.get_mut(index).expect("found or inserted");
            table["manifest"] = value(pin.manifest.to_string());
            table["component"] = value(pin.component.to_string());
        })
    }
}

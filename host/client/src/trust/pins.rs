//! What `wexec.lock` says of where modules come from: pins and signers. See docs/sharing.md.

use toml_edit::{DocumentMut, Table, value};
use wexec_manifest::Digest;
use wexec_ssh::Signer;

use super::lock::{Lock, NEWEST_FORMAT, ParseError, insert_sorted, read_tables, tables, text_at};
use crate::module::oci::Reference;
use crate::module::{Module, ModuleOrigin, Signature};
use crate::outcome::{LockError, ModuleError};

/// What a name in a registry stood for when it was first used, or last updated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    /// The name.
    pub reference: Reference,
    /// The digest of the registry's manifest, which is what follows `@` in a reference.
    pub manifest: Digest,
    /// The digest of the component itself.
    pub component: Digest,
}

pub fn read_pins(document: &DocumentMut) -> Result<Vec<Pin>, ParseError> {
    let pins = read_tables(document, "pin", |table| {
        Ok(Pin {
            reference: text_at(table, "reference").parse()?,
            manifest: text_at(table, "manifest").parse()?,
            component: text_at(table, "component").parse()?,
        })
    })?;
    let mut seen = std::collections::HashSet::new();
    match pins.iter().find(|pin| !seen.insert(&pin.reference)) {
        Some(twice) => Err(ParseError::PinnedTwice(twice.reference.to_string())),
        None => Ok(pins),
    }
}

impl Lock {
    /// Returns the pins of all `oci://` names.
    pub fn pins(&self) -> &[Pin] {
        &self.pins
    }

    /// Returns the pin of a name, if it has one.
    pub fn pin_of(&self, reference: &Reference) -> Option<&Pin> {
        self.pins().iter().find(|pin| pin.reference == *reference)
    }

    /// Returns the required signers. If there are any, every module that is not built in must be
    /// signed by one of them.
    pub fn signers(&self) -> &[Signer] {
        &self.signers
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
        let path = match module.origin() {
            ModuleOrigin::External(path) if !self.signers.is_empty() => path,
            _ => return Ok(()),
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
            let index = known.unwrap_or_else(|| insert_sorted(pins, &[("reference", &name)]));
            let table = pins.get_mut(index).expect("found or inserted");
            table["manifest"] = value(pin.manifest.to_string());
            table["component"] = value(pin.component.to_string());
        })
    }
}

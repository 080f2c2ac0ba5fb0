//! Inline vaults, and the record of all that was decrypted.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wexec_manifest::Secrets;

use super::masking;
use crate::vault::Keyring;
use crate::yaml::Place;
use crate::{Deferred, Origin, Shared, Text, Value};

#[derive(Default)]
pub(super) struct Vaults {
    pub keyring: Keyring,
    secrets: Mutex<Arc<Secrets>>,
}

impl Vaults {
    pub fn new(keyring: Keyring) -> Self {
        let secrets = Mutex::default();
        Self { keyring, secrets }
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        self.secrets.lock().clone()
    }

    pub fn hide(&self, more: &Secrets) {
        Arc::make_mut(&mut self.secrets.lock()).extend(more);
    }

    pub fn inline(self: &Arc<Self>, sealed: &str, origin: Origin, place: &Place) -> Value {
        Value::Deferred(Shared(Arc::new(Inline {
            vaults: self.clone(),
            sealed: sealed.into(),
            origin,
            place: place.clone(),
            plain: OnceLock::new(),
        })))
    }
}

struct Inline {
    vaults: Arc<Vaults>,
    sealed: String,
    origin: Origin,
    place: Place,
    plain: OnceLock<Result<Text, String>>,
}

impl Inline {
    fn decrypt(&self) -> Result<Text, String> {
        let opened = self.vaults.keyring.decrypt(self.sealed.as_bytes());
        let (bytes, _) = opened.map_err(|error| error.to_string())?;
        let plain = str::from_utf8(&bytes).or(Err("it is not UTF-8; keep it in a vaulted file"))?;
        self.vaults.hide(&masking::of_inline(plain));
        Ok(Text::new(plain, self.origin))
    }
}

impl Deferred for Inline {
    fn resolve(&self) -> Result<Text, String> {
        let plain = self.plain.get_or_init(|| self.decrypt()).clone();
        plain.map_err(|why| format!("cannot decrypt the value at {}: {why}", self.place))
    }

    fn unresolved(&self) -> serde_json::Value {
        serde_json::json!({ "__ansible_vault": self.sealed })
    }
}

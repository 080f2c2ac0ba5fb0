//! Inline vaults, and the record of all that was decrypted.

use std::any::Any;
use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wexec_manifest::Secrets;

use super::names::Name;
use super::{Loader, masking};
use crate::vault::{Keyring, VaultError};
use crate::yaml::{self, Read, Source, Span, SyntaxError};
use crate::{Deferred, EvalError, Origin, Shared, Text, Value};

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

    /// Reads the user's YAML, and tells each inline vault the name that it stands under.
    pub fn read(self: &Arc<Self>, text: &str, source: &Arc<Source>) -> Result<Read, SyntaxError> {
        let has_vaults = Cell::new(false);
        let seal = |sealed: &str, origin: Origin, place: &Span| {
            has_vaults.set(true);
            self.inline(sealed, origin, place)
        };
        let read = yaml::read(text, source, Origin::User, Some(&seal))?;
        if !has_vaults.get() {
            return Ok(read);
        }
        for document in &read.documents {
            masking::each_scalar(document, Name::Unknown, &mut |value, name| {
                if let Value::Deferred(Shared(deferred)) = value
                    && let Some(inline) = (&**deferred as &dyn Any).downcast_ref::<Inline>()
                {
                    inline.names.lock().push(name);
                }
            });
        }
        Ok(read)
    }

    fn inline(self: &Arc<Self>, sealed: &str, origin: Origin, place: &Span) -> Value {
        Value::Deferred(Shared(Arc::new(Inline {
            vaults: self.clone(),
            sealed: sealed.into(),
            origin,
            place: place.clone(),
            names: Mutex::default(),
            plain: OnceLock::new(),
        })))
    }
}

impl Loader {
    /// Masks what was typed unseen for the variable `name`, as if it had been an inline vault.
    pub fn keep_answer(&self, name: &str, answer: &str) {
        self.vaults
            .hide(&masking::of_inline(answer, Name::of(name)));
    }
}

struct Inline {
    vaults: Arc<Vaults>,
    sealed: String,
    origin: Origin,
    place: Span,
    /// The names that it stands under. An anchor can give it several.
    names: Mutex<Vec<Name>>,
    plain: OnceLock<Result<Text, VaultError>>,
}

impl Inline {
    fn decrypt(&self) -> Result<Text, VaultError> {
        let (bytes, _) = self.vaults.keyring.decrypt(self.sealed.as_bytes())?;
        let plain = &*crate::raw_bytes::decode(&bytes);
        let mut names = std::mem::take(&mut *self.names.lock());
        if names.is_empty() {
            names.push(Name::Unknown);
        }
        for name in names {
            self.vaults.hide(&masking::of_inline(plain, name));
        }
        Ok(Text::new(plain, self.origin).written_at(&self.place))
    }
}

impl Deferred for Inline {
    fn resolve(&self) -> Result<Text, EvalError> {
        let plain = self.plain.get_or_init(|| self.decrypt()).clone();
        let context = format_args!("cannot decrypt the value at {}", self.place);
        plain.map_err(|why| EvalError::caused_by(why).within(context))
    }

    fn unresolved(&self) -> serde_json::Value {
        serde_json::json!({ "__ansible_vault": self.sealed })
    }
}

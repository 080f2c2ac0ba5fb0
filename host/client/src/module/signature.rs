//! A component's signature: its last section, which signs all the bytes before it.

use std::sync::Arc;

use wasmparser::BinaryReader;
use wexec_ssh::{Prompter, Signer};

use super::Module;
use crate::outcome::ModuleError;
use crate::support::Cause;

const SECTION: &str = "wexec-signature";
const NAMESPACE: &str = "wexec-module";
const PREAMBLE_BYTES: usize = 8;
const CUSTOM: u8 = 0;

/// What [`Module::signature`] finds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Signature {
    /// The component is not signed.
    Missing,
    /// The component, or its signature, was altered after signing.
    Broken,
    /// It is as this key signed it.
    By(Box<Signer>),
}

/// A prompter that answers every question with no.
struct Unattended;

impl Prompter for Unattended {}

impl Module {
    /// Returns who signed it. Whether that key is trusted is for a [`Lock`](crate::Lock) to say.
    pub fn signature(&self) -> Signature {
        let bytes = self.bytes().unwrap_or_default();
        let mut signatures = sections(&bytes).filter_map(|it| Some((it.range, it.signature?)));
        match signatures.next() {
            None => Signature::Missing,
            Some((range, armoured)) if range.end == bytes.len() => {
                Signer::of(armoured, NAMESPACE, &bytes[..range.start])
                    .map_or(Signature::Broken, |signer| Signature::By(signer.into()))
            }
            Some(_) => Signature::Broken,
        }
    }

    /// Returns the component with a new signature in place of any old one: by the SSH key in the
    /// file `key`, or else by the agent's only key. `prompter` is asked for a passphrase.
    pub async fn signed(
        &self,
        key: Option<&std::path::Path>,
        prompter: Option<Arc<dyn Prompter>>,
    ) -> Result<Module, ModuleError> {
        let path = self.path().unwrap_or(self.name());
        let failed = |source: Cause| ModuleError::CannotSign {
            path: path.to_owned(),
            source,
        };
        let old = self.bytes().map_err(|error| failed(error.into()))?;
        let mut bytes = old[..PREAMBLE_BYTES].to_vec();
        for section in sections(&old).filter(|section| section.signature.is_none()) {
            bytes.extend(&old[section.range]);
        }
        let prompter = prompter.unwrap_or_else(|| Arc::new(Unattended));
        let armoured = wexec_ssh::sign(key, prompter, NAMESPACE, &bytes).await;
        let armoured = armoured.map_err(|error| failed(error.into()))?;
        let content = [sized(SECTION.as_bytes()), armoured.into_bytes()].concat();
        bytes.push(CUSTOM);
        bytes.extend(sized(&content));
        let signed = Module::of_bytes(path, bytes)?;
        match signed.signature() {
            Signature::By(_) => Ok(signed),
            _ => Err(failed("wexec cannot verify what this key signs".into())),
        }
    }
}

struct Section<'a> {
    range: std::ops::Range<usize>,
    signature: Option<&'a [u8]>,
}

/// Returns the top-level sections of a component that is known to be well formed.
fn sections(bytes: &[u8]) -> impl Iterator<Item = Section<'_>> {
    let mut reader = BinaryReader::new(bytes, 0);
    let _ = reader.read_bytes(PREAMBLE_BYTES);
    std::iter::from_fn(move || {
        let start = reader.current_position();
        let (id, mut content) = (reader.read_u8().ok()?, reader.read_reader().ok()?);
        let is_ours = id == CUSTOM && content.read_string().is_ok_and(|name| name == SECTION);
        let end = reader.current_position();
        Some(Section {
            range: start..end,
            signature: is_ours.then(|| &bytes[end - content.bytes_remaining()..end]),
        })
    })
}

/// Returns `content` with its length before it, in LEB128.
fn sized(content: &[u8]) -> Vec<u8> {
    let (mut bytes, mut length) = (Vec::new(), content.len());
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend(content);
    bytes
}

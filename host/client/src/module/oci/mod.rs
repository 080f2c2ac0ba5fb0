//! Components in OCI registries, in the layout of a Wasm artifact.

mod credentials;
mod error;
mod reference;
mod registry;
mod store;
mod transport;

use serde_json::{Value, json};
use wexec_manifest::{Description, Digest};

pub use self::error::RegistryError;
use self::error::RegistryError::BadAnswer;
pub use self::reference::{Reference, SCHEME};
use self::registry::Registry;
use super::{MAX_COMPONENT_BYTES, Module};
use crate::outcome::ModuleError;
use crate::support::Cause;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// Returns the manifest's digest, and the component. With `wanted`, the registry is asked only for
/// what this machine lacks.
pub fn pull(
    reference: &Reference,
    wanted: Option<Digest>,
) -> Result<(Digest, Vec<u8>), RegistryError> {
    let mut registry = Registry::new(reference, "pull");
    let manifest = match wanted {
        Some(digest) => store::get(digest, || registry.manifest(&digest.to_string()))?,
        None => {
            let manifest = registry.manifest(reference.tag())?;
            store::get(Digest::of(&manifest), || Ok(manifest))?
        }
    };
    let (digest, size) = component_in(&manifest)?;
    let component = store::get(digest, || registry.blob(digest, size))?;
    Ok((Digest::of(&manifest), component))
}

fn component_in(manifest: &[u8]) -> Result<(Digest, u64), RegistryError> {
    let manifest: Value = serde_json::from_slice(manifest)
        .map_err(|_| BadAnswer("the registry's manifest is not JSON"))?;
    let layers = manifest["layers"].as_array().into_iter().flatten();
    let layers: Vec<_> = layers
        .filter(|layer| layer["mediaType"] == LAYER_TYPE)
        .collect();
    let [layer] = layers[..] else {
        return Err(RegistryError::NotWasm(layers.len()));
    };
    let digest = layer["digest"].as_str().unwrap_or_default().parse();
    match (digest, layer["size"].as_u64()) {
        (Ok(digest), Some(size)) if size <= MAX_COMPONENT_BYTES => Ok((digest, size)),
        (Ok(_), Some(_)) => Err(BadAnswer("it is larger than 256 MiB")),
        _ => Err(BadAnswer("its layer has no SHA-256 digest, or no size")),
    }
}

impl Module {
    /// Uploads the component, and returns the digest of its manifest in the registry. It blocks.
    pub fn push(&self, reference: &Reference) -> Result<Digest, ModuleError> {
        let bytes = (self.bytes()).map_err(|error| failure("push to", reference, error))?;
        push(reference, &bytes).map_err(|error| failure("push to", reference, error))
    }
}

/// Adds to an error what was being done, and with which name.
pub fn failure(action: &'static str, name: &Reference, why: impl Into<Cause>) -> ModuleError {
    ModuleError::Registry {
        action,
        reference: name.to_string(),
        source: why.into(),
    }
}

/// Returns the manifest's digest.
fn push(reference: &Reference, component: &[u8]) -> Result<Digest, RegistryError> {
    if reference.digest().is_some() {
        return Err(RegistryError::PushToDigest);
    }
    let description = Description::read(component)?;
    let describe = |kind: &str, bytes: &[u8]| {
        let digest = Digest::of(bytes).to_string();
        json!({"mediaType": kind, "digest": digest, "size": bytes.len()})
    };
    let mut layer = describe(LAYER_TYPE, component);
    let title = format!("{}.wasm", description.manifest.name);
    layer["annotations"] = json!({"org.opencontainers.image.title": title});
    let config = json!({
        // The date is fixed, so that pushing the same component again leaves its pins valid.
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer["digest"]],
        "component": {"exports": description.exports, "imports": description.imports},
    });
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": describe(CONFIG_TYPE, &config),
        "layers": [layer],
    });
    let manifest = manifest.to_string().into_bytes();
    let mut registry = Registry::new(reference, "pull,push");
    registry.put_blob(&config)?;
    registry.put_blob(component)?;
    registry.put_manifest(&manifest)?;
    Ok(Digest::of(&manifest))
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5000),
        failure_persistence: None,
        ..Default::default()
    }
}

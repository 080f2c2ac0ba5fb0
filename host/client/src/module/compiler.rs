//! Compiling a component for a target's architecture, once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use parking_lot::Mutex;
use wasmtime::Engine;
use wexec_common::Platform;
use wexec_common::cache::{UNUSED_FOR, entries, is_older, renew};
use wexec_manifest::Digest;

use super::{Module, ModuleOrigin};
use crate::outcome::Event;
use crate::support::{Phase, Stopwatch, private_subfolder, temporary_file};

/// The size from which compiling takes long enough to be announced.
const LARGE_COMPONENT_BYTES: usize = 4 << 20;

/// Why a component could not be compiled. It is kept for every call that needs the component.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0:#}")]
pub struct CompileError(pub Arc<wasmtime::Error>);

/// A component's gzipped native code, or why there is none.
type Compiled = Result<Arc<[u8]>, CompileError>;
type Key = (Digest, Platform);

#[derive(Default)]
pub struct Compiler {
    pub(crate) stopwatch: Stopwatch,
    done: Mutex<HashMap<Key, Arc<OnceLock<Compiled>>>>,
    engines: Mutex<HashMap<Platform, Engine>>,
    /// The cache's folder, or `None` if the controller has no private folder.
    folder: OnceLock<Option<PathBuf>>,
    bundles: Vec<&'static [u8]>,
    /// The code in the bundles, by the names that it would have in the cache.
    bundled: OnceLock<HashMap<&'static str, &'static [u8]>>,
}

impl Compiler {
    pub fn new(bundles: Vec<&'static [u8]>) -> Compiler {
        Compiler {
            bundles,
            ..Compiler::default()
        }
    }

    /// Returns a module's code for a platform. It blocks, for seconds if the component is large and
    /// new.
    pub fn compiled(&self, module: &Module, platform: Platform) -> Compiled {
        let key = (module.digest(), platform);
        let slot = self.done.lock().entry(key).or_default().clone();
        let compile = || {
            let _span = tracing::info_span!("compile", module = module.name()).entered();
            (self.load_or_compile(module, platform)).map_err(|error| CompileError(error.into()))
        };
        slot.get_or_init(compile).clone()
    }

    /// Returns the event that announces [`Compiler::compiled`], if that will take long.
    pub fn compiling_event(&self, module: &Module, platform: Platform) -> Option<Event> {
        // Built-in modules are small, and would have to be unpacked to tell.
        if module.origin() == ModuleOrigin::BuiltIn {
            return None;
        }
        let bytes = module.bytes().ok()?.len();
        let slot = self.done.lock().get(&(module.digest(), platform)).cloned();
        if bytes < LARGE_COMPONENT_BYTES || slot.is_some_and(|slot| slot.get().is_some()) {
            return None;
        }
        let path = self.path(module, &self.engine(platform).ok()?);
        path.is_none_or(|path| !path.exists())
            .then(|| Event::Compiling {
                module: module.name().to_owned(),
                bytes: bytes as u64,
            })
    }

    /// Compiles unless the cache has it, without reading what is there.
    pub fn warm_up(&self, module: &Module, platform: Platform) {
        let Ok(engine) = self.engine(platform) else {
            return;
        };
        let is_cached = || (self.path(module, &engine)).is_some_and(|path| renew(&path).is_ok());
        if self.bundled(module, &engine).is_none() && !is_cached() {
            // A call that needs it reports the error.
            let _ = self.compiled(module, platform);
        }
    }

    fn load_or_compile(&self, module: &Module, platform: Platform) -> wasmtime::Result<Arc<[u8]>> {
        let engine = self.engine(platform)?;
        if let Some(gzip) = self.bundled(module, &engine) {
            return Ok(gzip.into());
        }
        let path = self.path(module, &engine);
        if let Some(gzip) = path.as_deref().and_then(load) {
            return Ok(gzip.into());
        }
        let _timer = self.stopwatch.start(Phase::Compile);
        let code = engine.precompile_component(&module.bytes()?)?;
        let gzip = gzip(&code, Compression::new(2))?;
        // Without a cache the next run is slower, and no less right.
        let _ = path.map(|path| store(&path, &gzip));
        Ok(gzip.into())
    }

    fn engine(&self, platform: Platform) -> wasmtime::Result<Engine> {
        let mut engines = self.engines.lock();
        if let Some(engine) = engines.get(&platform) {
            return Ok(engine.clone());
        }
        let engine = Engine::new(&wexec_common::config(platform)?)?;
        engines.insert(platform, engine.clone());
        Ok(engine)
    }

    fn path(&self, module: &Module, engine: &Engine) -> Option<PathBuf> {
        let folder = (self.folder).get_or_init(|| private_subfolder("compiled").ok());
        Some(folder.as_ref()?.join(name(module, engine)))
    }

    fn bundled(&self, module: &Module, engine: &Engine) -> Option<&'static [u8]> {
        let entries = |bundle: &&'static [u8]| {
            postcard::from_bytes::<Vec<(&str, &[u8])>>(bundle).unwrap_or_default()
        };
        let read = || self.bundles.iter().flat_map(entries).collect();
        let bundled = self.bundled.get_or_init(read);
        bundled.get(&*name(module, engine)).copied()
    }

    /// Compiles modules for an architecture, and packs them under their names in the cache.
    pub fn bundle(
        &self,
        modules: &[Module],
        architecture: &'static str,
    ) -> wasmtime::Result<Vec<u8>> {
        let platform = Platform {
            architecture,
            has_limited_address_space: false,
        };
        let mut entries = Vec::new();
        for module in modules {
            let engine = self.engine(platform)?;
            let code = engine.precompile_component(&module.bytes()?)?;
            entries.push((name(module, &engine), gzip(&code, Compression::best())?));
        }
        Ok(postcard::to_stdvec(&entries)?)
    }
}

fn name(module: &Module, engine: &Engine) -> String {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    format!("{}-{:016x}.gz", module.digest().hex(), settings.finish())
}

pub fn gzip(bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut gzip = Vec::new();
    GzEncoder::new(bytes, level).read_to_end(&mut gzip)?;
    Ok(gzip)
}

/// Reads a file of the cache, if it is whole.
fn load(path: &Path) -> Option<Vec<u8>> {
    let _ = renew(path);
    let gzip = std::fs::read(path).ok()?;
    let length = io::copy(&mut GzDecoder::new(&gzip[..]), &mut io::sink()).ok()?;
    (length > 0).then_some(gzip)
}

fn store(path: &Path, gzip: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // The cache grows only here, and a reader keeps what it has opened.
    for (_, unused) in entries(folder).filter(|(_, path)| is_older(path, UNUSED_FOR)) {
        let _ = std::fs::remove_file(unused);
    }
    // The file is not synced, since `load` notices one that is not whole.
    let temporary = temporary_file(path, 0o600)?;
    temporary.as_file().write_all(gzip)?;
    Ok(temporary.persist(path).map(drop)?)
}

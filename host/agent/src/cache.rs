//! The modules that the controller has declared, and their compiled components.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::GzDecoder;
use parking_lot::Mutex;
use wexec_manifest::{Digest, Manifest};
use wexec_sandbox::{Loaded, Sandbox};
use wexec_wire::{CHUNK, Done, Status, Wanted};
use zlib_rs::crc32::crc32;

use crate::call::Call;
use crate::upkeep::{self, Claim};

/// The CRC-32 of any bytes that end in their own.
const CRC_OF_A_WHOLE_FILE: u32 = 0x2144_df1c;

pub struct Cache {
    /// The folder, which is private to this user and to this build of the agent.
    pub folder: PathBuf,
    /// The claim on the folder. After a clean there is none until the next call.
    claim: Mutex<Option<Claim>>,
    modules: Mutex<HashMap<Digest, Result<Arc<Module>, String>>>,
}

pub struct Module {
    pub manifest: Manifest,
    path: PathBuf,
    /// The component. It is locked while it loads, so that calls which arrive together ask once.
    loaded: Mutex<Option<Loaded>>,
}

impl Cache {
    pub fn new(folder: PathBuf) -> io::Result<Cache> {
        let claim = Claim::new(&folder)?;
        // Logins that wait for the agent's arrival can start it now.
        let _ = std::fs::remove_file(folder.join(upkeep::RECEIVER));
        Ok(Cache {
            claim: Mutex::new(Some(claim)),
            folder,
            modules: Mutex::default(),
        })
    }

    /// Lets the folder go, once the day's expiry is done.
    pub fn release(&self) {
        self.claim.lock().take();
    }

    /// Removes all that is not in use, which includes our own folder if we are idle.
    pub fn clean(&self, is_idle: impl Fn() -> bool) -> Done {
        let mut claim = self.claim.lock();
        claim.take_if(|_| is_idle());
        let cleaned = upkeep::clean(&self.folder);
        let lists = [cleaned.removed, cleaned.in_use, cleaned.errors];
        Done::new(Status::Ok, &serde_json::json!(lists))
    }

    pub fn declare(&self, digest: Digest, manifest: &str) {
        let module = Manifest::parse(manifest.as_bytes())
            .map(|manifest| Module {
                manifest,
                path: self.folder.join(digest.hex()),
                loaded: Mutex::default(),
            })
            .map(Arc::new)
            .map_err(|why| format!("the module {why}"));
        self.modules.lock().insert(digest, module);
    }

    pub fn module(&self, digest: &Digest) -> Result<Arc<Module>, String> {
        if let claim @ None = &mut *self.claim.lock() {
            let failed = |error| format!("cannot use {}: {error}", self.folder.display());
            *claim = Some(Claim::new(&self.folder).map_err(failed)?);
        }
        let known = self.modules.lock().get(digest).cloned();
        known.unwrap_or_else(|| Err(format!("the controller never declared the module {digest}")))
    }
}

impl Module {
    /// Returns the component from memory, from the cache, or else from the controller.
    pub fn load(&self, sandbox: &Sandbox, call: &Call) -> Result<Loaded, String> {
        let mut loaded = self.loaded.lock();
        if let Some(module) = &*loaded {
            return Ok(module.clone());
        }
        let _ = wexec_sandbox::cache::renew(&self.path);
        let module = load_cached(sandbox, &self.path)
            .or_else(|_| self.receive(sandbox, call))
            .map_err(|why| format!("module {} cannot be loaded: {why}", self.manifest.name))?;
        Ok(loaded.insert(module).clone())
    }

    fn receive(&self, sandbox: &Sandbox, call: &Call) -> Result<Loaded, String> {
        let (mut gzip, mut compiled) = (Vec::new(), Vec::new());
        call.download(Wanted::Component)
            .read_to_end(&mut gzip)
            .and_then(|_| GzDecoder::new(&gzip[..]).read_to_end(&mut compiled))
            .map_err(|error| error.to_string())?;
        store(&self.path, &compiled)
            .and_then(|()| load_cached(sandbox, &self.path))
            // A full disk must not stop the task that would make room.
            // SAFETY: the controller compiled it, and may run what it likes here anyway.
            .or_else(|_| unsafe { sandbox.load_bytes(&compiled) })
            .map_err(|error| format!("{error:#}"))
    }
}

/// Loads a component that [`store`] wrote. It is native code, so a damaged one is never mapped.
pub fn load_cached(sandbox: &Sandbox, path: &Path) -> io::Result<Loaded> {
    let (mut file, mut buffer, mut crc) = (File::open(path)?, vec![0; CHUNK], 0);
    while let length @ 1.. = file.read(&mut buffer)? {
        crc = crc32(crc, &buffer[..length]);
    }
    if crc != CRC_OF_A_WHOLE_FILE {
        return Err(io::Error::other("the cached component is damaged"));
    }
    // SAFETY: only `store` writes to the private folder, whole files that it never alters.
    let loaded = unsafe { sandbox.load(path) }
        // A file system that is mounted noexec lets no code be mapped.
        // SAFETY: as above.
        .or_else(|_| unsafe { sandbox.load_bytes(&std::fs::read(path)?) });
    loaded.map_err(|error| io::Error::other(format!("{error:#}")))
}

/// Writes the component and then its CRC-32, which wasmtime passes over.
fn store(path: &Path, compiled: &[u8]) -> io::Result<()> {
    let (_note, mut draft) = wexec_sandbox::draft_in_cache(path.parent().unwrap_or(path))?;
    draft.write_all(compiled)?;
    draft.write_all(&crc32(0, compiled).to_le_bytes())?;
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

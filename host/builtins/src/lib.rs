//! The components of the modules that come with wexec. Use them through `wexec-client`.
//!
//! `cargo xtask modules` builds `modules/` into `components/`: a `NAME.wasm` for each module, and an
//! `INDEX` of their digests, names and grants. The build script packs those, so that building wexec
//! needs no WebAssembly target.
//!
//! A module's digest and manifest are at hand without inflating anything. Its component is needed
//! only to compile it, which a run with a warm cache does not do.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod index;

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;
use std::{fs, io};

pub use index::Entry;

macro_rules! pack {
    ($name:literal) => {
        Pack {
            manifests: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".manifests")),
            zstd: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".zst")),
            components: OnceLock::new(),
        }
    };
}

/// The packs, indexed by [`Entry::is_api_module`].
static PACKS: [Pack; 2] = [pack!("general"), pack!("api")];

/// Components that are compressed together, and so are inflated together, once.
struct Pack {
    manifests: &'static [u8],
    zstd: &'static [u8],
    components: OnceLock<Vec<u8>>,
}

/// A built-in module.
pub struct Builtin {
    /// Its names and its digest.
    pub entry: Entry<'static>,
    /// Its manifest, as JSON.
    pub manifest: &'static [u8],
    component: Component,
}

enum Component {
    Packed(&'static Pack, Range<usize>),
    Plain(&'static [u8]),
}

/// Returns the modules in this build, sorted by name.
pub fn embedded() -> io::Result<Vec<Builtin>> {
    // Each pack's next module starts at these offsets, in its manifests and its components.
    let mut offsets = [(0, 0); 2];
    let locate = |entry: Entry<'static>| {
        let number = usize::from(entry.is_api_module);
        let (pack, (manifest, start)) = (&PACKS[number], offsets[number]);
        offsets[number] = (manifest + entry.manifest.len(), start + entry.size);
        Builtin {
            manifest: &pack.manifests[manifest..][..entry.manifest.len()],
            component: Component::Packed(pack, start..start + entry.size),
            entry,
        }
    };
    let entries = index::parse(include_str!("../components/INDEX"))?;
    Ok(entries.into_iter().map(locate).collect())
}

/// Reads the modules of a folder like `components/`. They stay in memory until the program ends.
pub fn read_folder(folder: &Path) -> io::Result<Vec<Builtin>> {
    let read = |entry: Entry<'static>| {
        let component: &[u8] = entry.read(folder)?.leak();
        Ok(Builtin {
            manifest: &component[entry.manifest.clone()],
            component: Component::Plain(component),
            entry,
        })
    };
    let index = fs::read_to_string(folder.join("INDEX"))?.leak();
    index::parse(index)?.into_iter().map(read).collect()
}

impl Builtin {
    /// Returns the component. The first call for a pack inflates all of that pack.
    pub fn component(&self) -> &'static [u8] {
        match &self.component {
            Component::Plain(component) => component,
            Component::Packed(pack, range) => &pack.inflated()[range.clone()],
        }
    }
}

impl Pack {
    fn inflated(&self) -> &[u8] {
        let inflate = || {
            let size = zstd::zstd_safe::get_frame_content_size(self.zstd).ok()??;
            zstd::bulk::decompress(self.zstd, size as usize).ok()
        };
        (self.components).get_or_init(|| inflate().expect("the build script wrote a whole stream"))
    }
}

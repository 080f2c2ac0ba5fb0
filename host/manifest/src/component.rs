//! Reading a component's manifest and imports, without compiling it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use wasmparser::{Encoding, Parser, Payload};

use crate::{MANIFEST_FORMAT, Manifest, validate};

/// The version of the `wexec:module` package that this build offers.
pub const WIT_VERSION: &str = "0.1.0";

const SECTION: &str = "wexec-manifest";
const MAX_MANIFEST_BYTES: usize = 1 << 20;

/// A SHA-256 digest, shown as `sha256:` and hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// Computes the digest of `bytes`.
    pub fn of(bytes: &[u8]) -> Digest {
        Digest(Sha256::digest(bytes).into())
    }

    /// Returns the 64 hex digits, without `sha256:`.
    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Digest, Self::Err> {
        let mut bytes = [0; 32];
        text.strip_prefix("sha256:")
            .and_then(|digits| hex::decode_to_slice(digits, &mut bytes).ok())
            .map(|()| Digest(bytes))
            .ok_or("a digest is `sha256:` and 64 hex digits")
    }
}

/// The reason why a file cannot be used as a module. Each message follows the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The file is not WebAssembly.
    #[error("is not a WebAssembly component")]
    NotComponent,
    /// The file is a core module.
    #[error("is a core WebAssembly module, not a component; build it for wasm32-wasip2")]
    CoreModule,
    /// The component cannot be parsed, for the parser's reason.
    #[error("is a damaged WebAssembly component ({0}); build or fetch it again")]
    Damaged(String),
    /// The component lacks the entry point.
    #[error("is a component but not a wexec module: it does not export wexec:module/entry")]
    NotModule,
    /// The component needs this other version of the interfaces.
    #[error(
        "was built for wexec:module {0}, but this wexec offers {WIT_VERSION}; rebuild it with the matching SDK"
    )]
    WitVersion(String),
    /// The component imports this unknown interface.
    #[error("imports {0}, which this wexec does not offer")]
    UnknownImport(String),
    /// The component holds this many manifests, and not one.
    #[error("must hold exactly one `{SECTION}` section, and holds {0}")]
    SectionCount(usize),
    /// The manifest has this other format.
    #[error("has a manifest of format {0}, but this wexec reads {MANIFEST_FORMAT}; upgrade wexec")]
    Format(u32),
    /// The manifest breaks a rule of its format.
    #[error("has a faulty manifest: {0}")]
    Manifest(String),
}

/// All that can be known of a module without running it.
#[derive(Debug, Clone, PartialEq)]
pub struct Description {
    /// The module's arguments and grants.
    pub manifest: Manifest,
    /// The imported interfaces, with their versions.
    pub imports: Vec<String>,
    /// The exported interfaces, with their versions.
    pub exports: Vec<String>,
}

impl Description {
    /// Reads a component, and checks that this build can run it.
    pub fn read(bytes: &[u8]) -> Result<Description, ReadError> {
        if Parser::is_core_wasm(bytes) {
            return Err(ReadError::CoreModule);
        }
        if !Parser::is_component(bytes) {
            return Err(ReadError::NotComponent);
        }
        let outline =
            Outline::scan(bytes).map_err(|e| ReadError::Damaged(printable(e.message())))?;
        for name in outline.exports.iter().chain(&outline.imports) {
            if name.starts_with("wexec:module/") && !is_compatible(version_of(name)) {
                return Err(ReadError::WitVersion(printable(version_of(name))));
            }
        }
        let is_entry = |name: &&str| name.starts_with("wexec:module/entry@");
        if !outline.exports.iter().any(is_entry) {
            return Err(ReadError::NotModule);
        }
        if let Some(name) = outline.imports.iter().find(|name| !is_offered(name)) {
            return Err(ReadError::UnknownImport(printable(name)));
        }
        let [section] = outline.manifests[..] else {
            return Err(ReadError::SectionCount(outline.manifests.len()));
        };
        Ok(Description {
            manifest: Manifest::parse(section)?,
            imports: outline.imports.iter().map(|name| printable(name)).collect(),
            exports: outline.exports.iter().map(|name| printable(name)).collect(),
        })
    }
}

impl Manifest {
    /// Reads and validates the JSON of a manifest.
    pub fn parse(json: &[u8]) -> Result<Manifest, ReadError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        if json.len() > MAX_MANIFEST_BYTES {
            return Err(ReadError::Manifest("it is larger than 1 MiB".to_owned()));
        }
        let parsed = serde_json::from_slice::<Manifest>(json);
        let format = match &parsed {
            Ok(manifest) => manifest.format,
            Err(_) => serde_json::from_slice(json).map_or(MANIFEST_FORMAT, |v: Versioned| v.format),
        };
        if format != MANIFEST_FORMAT {
            return Err(ReadError::Format(format));
        }
        let faulty = |why: &dyn fmt::Display| ReadError::Manifest(printable(&why.to_string()));
        let manifest = parsed.map_err(|error| faulty(&error))?;
        validate::manifest(&manifest).map_err(|error| faulty(&error))?;
        Ok(manifest)
    }
}

#[derive(Default)]
struct Outline<'a> {
    imports: Vec<&'a str>,
    exports: Vec<&'a str>,
    /// The manifest sections at any depth, since a compiler puts one in the nested core module.
    manifests: Vec<&'a [u8]>,
}

impl<'a> Outline<'a> {
    fn scan(bytes: &'a [u8]) -> wasmparser::Result<Outline<'a>> {
        let mut outline = Outline::default();
        let mut open: Vec<Encoding> = Vec::new();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { encoding, .. } => open.push(encoding),
                Payload::End(_) => drop(open.pop()),
                Payload::CustomSection(section) if section.name() == SECTION => {
                    outline.manifests.push(section.data());
                }
                Payload::ComponentImportSection(imports) if open.len() == 1 => {
                    for import in imports {
                        outline.imports.push(import?.name.name);
                    }
                }
                Payload::ComponentExportSection(exports) if open.len() == 1 => {
                    for export in exports {
                        outline.exports.push(export?.name.name);
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}

fn version_of(interface: &str) -> &str {
    interface
        .split_once('@')
        .map_or("without a version", |(_, version)| version)
}

/// Whether this build offers `version`. It offers older patch releases too, which only lack
/// functions.
fn is_compatible(version: &str) -> bool {
    let split = |version: &str| {
        let (series, patch) = version.rsplit_once('.')?;
        Some((series.to_owned(), patch.parse::<u32>().ok()?))
    };
    matches!((split(version), split(WIT_VERSION)), (Some(theirs), Some(ours)) if theirs.0 == ours.0 && theirs.1 <= ours.1)
}

fn is_offered(interface: &str) -> bool {
    let (name, version) = interface.split_once('@').unwrap_or_default();
    match name.split_once('/').unwrap_or_default() {
        ("wexec:module", name) => {
            matches!(
                name,
                "types" | "task" | "files" | "process" | "system" | "transfer" | "http"
            )
        }
        ("wasi:cli" | "wasi:clocks" | "wasi:filesystem", _)
        | ("wasi:io" | "wasi:random" | "wasi:sockets", _) => version.starts_with("0.2."),
        _ => false,
    }
}

/// Makes a text from a component short and safe for a terminal.
fn printable(text: &str) -> String {
    let shown = text.chars().take(300);
    shown
        .map(|c| if c.is_control() { '?' } else { c })
        .collect()
}

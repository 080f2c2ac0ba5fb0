//! A module: a component and its manifest.

pub(crate) mod builtins;
pub(crate) mod call;
pub(crate) mod compiler;
pub(crate) mod oci;
pub(crate) mod signature;
pub(crate) mod source;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use flate2::read::GzDecoder;
use serde_json::Value;
use wexec_manifest::{ArgError, Description, Digest, Manifest, Map, ReadError};

use crate::outcome::error::reason;
use crate::{Call, ModuleError};

pub(crate) const MAX_COMPONENT_BYTES: u64 = 256 << 20;

/// A component and its manifest, from [`Client::module`](crate::Client::module). Cheap to clone.
#[derive(Clone)]
pub struct Module(Arc<Inner>);

struct Inner {
    digest: Digest,
    manifest: Manifest,
    code: Code,
}

enum Code {
    BuiltIn {
        gzip: &'static [u8],
    },
    /// Read once, so that what runs is what was hashed.
    File {
        path: String,
        bytes: Vec<u8>,
    },
}

/// Where a module's component comes from, which decides how far it is trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModuleOrigin<'a> {
    /// It comes with wexec, and needs no approval.
    BuiltIn,
    /// It was read from this file or `oci://` name.
    External(&'a str),
}

impl Module {
    /// `name` is a path if it has a slash or ends in `.wasm`.
    pub(crate) fn find(name: &str) -> Result<Module, ModuleError> {
        if name.contains('/') || name.ends_with(".wasm") {
            let unreadable = |error| ModuleError::Unreadable {
                path: name.to_owned(),
                why: reason(&error),
            };
            return Module::of_bytes(name, read_component(name).map_err(unreadable)?);
        }
        let entry = builtins::find(name)?;
        Ok(Module(Arc::new(Inner {
            digest: entry.digest,
            manifest: Manifest::parse(entry.manifest.as_bytes()).map_err(invalid(name))?,
            code: Code::BuiltIn { gzip: entry.gzip },
        })))
    }

    pub(crate) fn of_bytes(path: &str, bytes: Vec<u8>) -> Result<Module, ModuleError> {
        Ok(Module(Arc::new(Inner {
            digest: Digest::of(&bytes),
            manifest: Description::read(&bytes).map_err(invalid(path))?.manifest,
            code: Code::File {
                path: path.to_owned(),
                bytes,
            },
        })))
    }

    /// The names of the modules that come with wexec.
    pub fn built_in_names() -> Result<Vec<&'static str>, ModuleError> {
        Ok(builtins::entries()?
            .iter()
            .map(|entry| entry.name)
            .collect())
    }

    /// As its manifest gives it.
    pub fn name(&self) -> &str {
        &self.0.manifest.name
    }

    /// Its arguments, grants and documentation.
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Whether it is built in, and answers to a name in this collection of Ansible's.
    pub fn is_in(&self, collection: &str) -> bool {
        self.path().is_none() && builtins::is_in(collection, self.name())
    }

    /// Of the component.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// Tells a built-in module from one that was read from a file or a registry.
    pub fn origin(&self) -> ModuleOrigin<'_> {
        match &self.0.code {
            Code::BuiltIn { .. } => ModuleOrigin::BuiltIn,
            Code::File { path, .. } => ModuleOrigin::External(path),
        }
    }

    /// The file that it was read from, or its `oci://` name. `None` for a built-in module.
    pub fn path(&self) -> Option<&str> {
        match &self.0.code {
            Code::BuiltIn { .. } => None,
            Code::File { path, .. } => Some(path),
        }
    }

    /// The interfaces that the component imports.
    pub fn imports(&self) -> Result<Vec<String>, ModuleError> {
        let path = || self.name().to_owned();
        let bytes = self.bytes().map_err(|error| ModuleError::Unreadable {
            path: path(),
            why: reason(&error),
        })?;
        let description =
            Description::read(&bytes).map_err(|why| ModuleError::Invalid { path: path(), why })?;
        Ok(description.imports)
    }

    /// Checks the arguments. No host is touched.
    pub fn call(&self, args: Map) -> Result<Call, ArgError> {
        Call::new(self.clone(), &args)
    }

    /// As [`Module::call`], with an object from [`json!`](crate::json).
    pub fn call_json(&self, args: Value) -> Result<Call, ArgError> {
        match args {
            Value::Object(args) => self.call(args),
            _ => Err(ArgError(format!(
                "the arguments of {} must be a JSON object; for none, give {{}}",
                self.name()
            ))),
        }
    }

    /// Writes the component. The file is the old one or the new one, whenever this is cut short.
    pub fn save(&self, path: &std::path::Path) -> io::Result<()> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if target.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        crate::trust::lock_file::replace(&target, &self.bytes()?)
    }

    pub(crate) fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match &self.0.code {
            Code::File { bytes, .. } => Ok(bytes.into()),
            Code::BuiltIn { gzip } => {
                let mut bytes = Vec::new();
                GzDecoder::new(*gzip).read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Module({} {})", self.name(), self.digest())
    }
}

fn invalid(path: &str) -> impl Fn(ReadError) -> ModuleError {
    |why| ModuleError::Invalid {
        path: path.to_owned(),
        why,
    }
}

fn read_component(path: &str) -> io::Result<Vec<u8>> {
    let mut file = open_regular(path.as_ref())?;
    if file.metadata()?.len() > MAX_COMPONENT_BYTES {
        return Err(io::Error::other("it is larger than 256 MiB"));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opening a FIFO the usual way would wait for a writer.
pub(crate) fn open_regular(path: &std::path::Path) -> io::Result<File> {
    let without_waiting = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let file = File::options()
        .read(true)
        .custom_flags(without_waiting)
        .open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

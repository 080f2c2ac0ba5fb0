//! A module: a component and its manifest.

mod builtins;
mod call;
mod compiler;
pub mod oci;
mod signature;
mod source;

use std::borrow::Cow;
use std::io::{self, Read};
use std::sync::Arc;

use serde_json::Value;
use wexec_builtins::Builtin;
use wexec_manifest::{ArgError, Description, Digest, Manifest, Map, ReadError};

pub use self::call::{Call, ControllerFiles, FanOutTarget, Prepared};
pub use self::compiler::{CompileError, Compiler, gzip};
pub use self::signature::Signature;
pub use self::source::{Content, Digests, SourceFiles};
use crate::outcome::ModuleError;
use crate::support::{not_regular, open_regular, replace};

pub(crate) const MAX_COMPONENT_BYTES: u64 = 256 << 20;

/// A component and its manifest, from [`Client::module`](crate::Client::module). It is cheap to
/// clone.
#[derive(Clone)]
pub struct Module(Arc<Inner>);

struct Inner {
    digest: Digest,
    manifest: Manifest,
    code: Code,
}

enum Code {
    BuiltIn(&'static Builtin),
    /// A component that was read once, so that what runs is what was hashed.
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
    /// Loads a built-in module, or a file if `name` has a slash or ends in `.wasm`.
    pub(crate) fn find(name: &str) -> Result<Module, ModuleError> {
        if name.contains('/') || name.ends_with(".wasm") {
            let unreadable = |error| ModuleError::unreadable(name, error);
            return Module::of_bytes(name, read_component(name).map_err(unreadable)?);
        }
        let builtin = builtins::find(name)?;
        let digest = builtin.entry.digest.parse();
        Ok(Module(Arc::new(Inner {
            digest: digest.map_err(|why| ModuleError::unreadable(name, why))?,
            manifest: Manifest::parse(builtin.manifest).map_err(invalid(name))?,
            code: Code::BuiltIn(builtin),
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

    /// Returns the name that its manifest gives it.
    pub fn name(&self) -> &str {
        &self.0.manifest.name
    }

    /// Returns its arguments, grants and documentation.
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Returns the digest of the component.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// Tells a built-in module from one that was read from a file or a registry.
    pub fn origin(&self) -> ModuleOrigin<'_> {
        match &self.0.code {
            Code::BuiltIn(_) => ModuleOrigin::BuiltIn,
            Code::File { path, .. } => ModuleOrigin::External(path),
        }
    }

    /// Returns the file that it was read from, or its `oci://` name. A built-in module has none.
    pub fn path(&self) -> Option<&str> {
        match &self.0.code {
            Code::BuiltIn(_) => None,
            Code::File { path, .. } => Some(path),
        }
    }

    /// Returns the interfaces that the component imports.
    pub fn imports(&self) -> Result<Vec<String>, ModuleError> {
        let bytes = (self.bytes()).map_err(|error| ModuleError::unreadable(self.name(), error))?;
        let description = Description::read(&bytes).map_err(invalid(self.name()))?;
        Ok(description.imports)
    }

    /// Checks the arguments, and makes a call of them. No host is touched.
    pub fn call(&self, args: Map) -> Result<Call, ArgError> {
        Call::new(self.clone(), &args)
    }

    /// Works like [`Module::call`], with an object from [`json!`](crate::json).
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
            return Err(not_regular());
        }
        replace(&target, &self.bytes()?, 0o644)
    }

    pub(crate) fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match &self.0.code {
            Code::File { bytes, .. } => Ok(bytes.into()),
            Code::BuiltIn(builtin) => Ok(builtin.component().into()),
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

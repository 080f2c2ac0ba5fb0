//! One module's file, and how it takes its arguments.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use python_syntax::imports;
use wexec_client::ModuleError;

use super::package::utility;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// The style of a module that is written against `ansible.module_utils`.
pub const NEW_STYLE: &str = "new";
/// The style of a script that reads `key=value` words from a file.
pub const OLD_STYLE: &str = "old";
const ELF: &[u8] = b"\x7fELF";

/// One of Ansible's modules, which is mostly Python but may be any program. Cheap to clone.
#[derive(Clone)]
pub struct PythonModule(pub(super) Arc<Source>);

pub struct Source {
    name: String,
    path: PathBuf,
    /// The module's dotted name in Python.
    pub entry: String,
    /// The file's content. It is read once, so that what runs is what was hashed.
    pub bytes: Vec<u8>,
    pub imports: Vec<String>,
    style: &'static str,
}

impl PythonModule {
    pub(super) fn read(name: &str, path: &Path, entry: String) -> Result<Self, ModuleError> {
        let bytes = read_file(path)?;
        let imports = imports(&bytes, entry.rsplit_once('.').unwrap_or_default().0);
        let has = |mark: &[u8]| bytes.windows(mark.len()).any(|part| part == mark);
        let style = if bytes.starts_with(ELF) {
            "want_json"
        } else if imports.iter().any(|name| utility(name).is_some()) {
            NEW_STYLE
        } else if has(b"<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>") {
            "jsonargs"
        } else if has(b"WANT_JSON") {
            "want_json"
        } else {
            OLD_STYLE
        };
        if style != NEW_STYLE && !bytes.starts_with(ELF) && shebang(&bytes).is_none() {
            return Err(ModuleError::Unsupported {
                name: name.to_owned(),
                why: format!(
                    "{} names no interpreter; start it with a line such as #!/bin/sh",
                    path.display()
                ),
            });
        }
        Ok(PythonModule(Arc::new(Source {
            name: name.to_owned(),
            path: path.to_owned(),
            entry,
            bytes,
            imports,
            style,
        })))
    }

    /// Returns how it takes its arguments, as the parameter `style` of the runner names that.
    pub fn style(&self) -> &'static str {
        self.0.style
    }

    /// Returns the program on its first line, with any options.
    pub fn shebang(&self) -> Option<&str> {
        shebang(&self.0.bytes)
    }

    /// Returns the full name after any redirect, or the short name of a library's module.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Returns the interpreter on the first line. As in Ansible, plain `python` leaves the choice
    /// to the host.
    pub fn own_interpreter(&self) -> Option<&str> {
        let line = shebang(&self.0.bytes)?;
        let program = Path::new(line.split_whitespace().next()?);
        (!program.ends_with("python")).then_some(line)
    }
}

/// Returns what follows `#!` on the first line.
pub fn shebang(bytes: &[u8]) -> Option<&str> {
    let line = bytes.strip_prefix(b"#!")?.split(|it| *it == b'\n').next()?;
    Some(str::from_utf8(line).ok()?.trim())
}

/// Returns whether it begins as a script or a binary does.
pub fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || std::fs::File::open(path)?.read_exact(&mut start);
    path.is_file() && read().is_ok() && (start.starts_with(b"#!") || start == ELF)
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, ModuleError> {
    let read = || match path.metadata()? {
        found if !found.is_file() => Err(std::io::Error::other("it is not a regular file")),
        found if found.len() > MAX_FILE_BYTES => {
            Err(std::io::Error::other("it is larger than 64 MiB"))
        }
        _ => std::fs::read(path),
    };
    read().map_err(|error| ModuleError::unreadable(path.display().to_string(), error))
}

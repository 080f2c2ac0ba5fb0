//! A module's folder, and building it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;

use crate::{Error, Result, python, rust};

/// The language of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Rust, with the crate `wexec-sdk`.
    Rust,
    /// Python, with the package `wexec`.
    Python,
}

impl Language {
    /// Returns the file that marks a project, and the table there which has its `name`.
    fn settings(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => ("Cargo.toml", "package"),
            Self::Python => ("pyproject.toml", "project"),
        }
    }
}

/// The folder of one module.
#[derive(Clone, Debug)]
pub struct Project {
    dir: PathBuf,
    name: String,
    language: Language,
    settings: DocumentMut,
}

impl Project {
    /// Reads the project in a folder.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref().canonicalize().map_err(Error::io(&dir))?;
        let language = [Language::Rust, Language::Python]
            .into_iter()
            .find(|language| dir.join(language.settings().0).exists())
            .ok_or_else(|| Error::NoProject(dir.clone()))?;
        let (file, table) = language.settings();
        let path = dir.join(file);
        let text = fs::read_to_string(&path).map_err(Error::io(&path))?;
        let settings: DocumentMut = text.parse().map_err(|why| Error::invalid(&path, why))?;
        let name = settings
            .get(table)
            .and_then(|table| table.get("name")?.as_str())
            .filter(|name| !name.is_empty() && !name.contains('/'))
            .ok_or_else(|| Error::invalid(&path, format!("[{table}] needs the module's `name`")))?
            .to_owned();
        Ok(Self {
            dir,
            name,
            language,
            settings,
        })
    }

    /// Returns the folder, as an absolute path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Returns the module's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the contents of `Cargo.toml` or `pyproject.toml`.
    pub(crate) fn settings(&self) -> &DocumentMut {
        &self.settings
    }

    /// Builds `NAME.wasm` in the project's folder, and returns its path. The compiler's messages go
    /// to this program's stderr. A build that fails leaves the last component as it was.
    pub fn build(&self) -> Result<PathBuf> {
        let component = match self.language {
            Language::Rust => rust::build(self)?,
            Language::Python => python::build(self)?,
        };
        let path = self.dir.join(format!("{}.wasm", self.name));
        wexec_manifest::Description::read(&component)
            .map_err(|why| Error::invalid(&self.dir, format!("what it builds {why}")))?;
        replace(&path, &component)?;
        Ok(path)
    }
}

/// Gives a file new content in one step, making its folders. The same content leaves it untouched.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    let write = || {
        fs::create_dir_all(folder)?;
        let mut temporary = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        temporary.write_all(content)?;
        temporary.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io(path))
}

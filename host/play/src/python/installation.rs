//! The controller's ansible-core.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::module::shebang;

const SETTING: &str = "WEXEC_ANSIBLE";

pub struct Installation {
    /// The folder that holds `ansible`, and the collections that came with it.
    pub site: PathBuf,
    pub version: String,
    /// The Python that it runs on, if that is known.
    pub python: Option<PathBuf>,
}

impl Installation {
    /// Finds ansible-core. The error says what to do if there is none.
    pub fn find() -> Result<Installation, String> {
        if let Some(named) = std::env::var_os(SETTING).filter(|it| !it.is_empty()) {
            let named = std::path::absolute(&named).unwrap_or(named.into());
            let found = Self::at(&named).or_else(|| Self::below(&named, None));
            return found.ok_or_else(|| {
                format!(
                    "{SETTING} names {}, which holds no ansible-core; name a virtual environment or a site-packages folder",
                    named.display()
                )
            });
        }
        let program = folders("PATH").map(|folder| folder.join("ansible"));
        let program = { program }.find(|path| path.is_file());
        let found = folders("PYTHONPATH").find_map(|site| Self::at(&site));
        let found = found.or_else(|| Self::beside(program.as_ref()?));
        found.or_else(|| Self::asked(program.as_ref()?)).ok_or_else(|| {
            format!(
                "Ansible's modules and plugins need Ansible on the controller: put `ansible` on PATH, or name its virtual environment in {SETTING}"
            )
        })
    }

    /// Returns the Python package `ansible`.
    pub fn folder(&self) -> PathBuf {
        self.site.join("ansible")
    }

    fn at(site: &Path) -> Option<Installation> {
        let release = std::fs::read_to_string(site.join("ansible/release.py")).ok()?;
        let value = (release.lines()).find_map(|line| line.strip_prefix("__version__"))?;
        let version = value.split(['"', '\'']).nth(1)?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".+-".contains(c);
        version.chars().all(is_plain).then(|| Installation {
            site: site.to_owned(),
            version: version.to_owned(),
            python: Self::python_of(site),
        })
    }

    /// Returns `PREFIX/bin/python3.N` for `PREFIX/lib/python3.N/site-packages`.
    fn python_of(site: &Path) -> Option<PathBuf> {
        let name = site.parent()?.file_name()?.to_str()?;
        let python = site.ancestors().nth(3)?.join("bin").join(name);
        (name.starts_with("python3") && python.is_file()).then_some(python)
    }

    /// Looks below a prefix, which may have packages for several Pythons. Those for `python` win.
    fn below(prefix: &Path, python: Option<&Path>) -> Option<Installation> {
        let pattern = glob::Pattern::escape(prefix.to_str()?) + "/lib*/python3*/*-packages";
        let mut sites: Vec<_> = glob::glob(&pattern).ok()?.flatten().collect();
        let name = python.and_then(Path::file_name);
        sites.sort_by_key(|site| site.parent().and_then(Path::file_name) != name);
        sites.iter().find_map(|site| Self::at(site))
    }

    /// Looks in the prefix of the program, or of the Python on its first line.
    fn beside(program: &Path) -> Option<Installation> {
        let program = program.canonicalize().ok()?;
        let mut start = Vec::new();
        let file = std::fs::File::open(&program).ok()?;
        file.take(1024).read_to_end(&mut start).ok()?;
        let python = shebang(&start).filter(|line| line.contains("python"));
        let python = python.and_then(|line| line.split_whitespace().next());
        let python = python.map(Path::new).filter(|path| !path.ends_with("env"));
        let real = python.and_then(|python| python.canonicalize().ok());
        let mut found = ([&*program].into_iter().chain(python))
            .filter_map(|path| path.parent()?.parent())
            .find_map(|prefix| Self::below(prefix, real.as_deref()))?;
        found.python = real.and(python).map(Path::to_owned).or(found.python);
        Some(found)
    }

    /// Asks the program where it is. Only a wrapper, such as pyenv's, has to be run.
    fn asked(program: &Path) -> Option<Installation> {
        let mut command = Command::new(program);
        let output = (command.arg("--version").stdin(Stdio::null()).output()).ok()?;
        let output = String::from_utf8(output.stdout).ok()?;
        let (_, rest) = output.split_once("ansible python module location = ")?;
        Self::at(Path::new(rest.lines().next()?).parent()?)
    }
}

/// Returns the absolute folders in a variable. A relative one would let the working folder pose as
/// Ansible.
fn folders(variable: &str) -> impl Iterator<Item = PathBuf> {
    let list = std::env::var_os(variable).unwrap_or_default();
    let all: Vec<_> = std::env::split_paths(&list).collect();
    all.into_iter().filter(|folder| folder.is_absolute())
}

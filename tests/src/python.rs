//! Python modules, built outside any lab with the tools that `cargo xtask test` installs.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;

use crate::built;

/// A project made by `wexec new`. Labs see it at the same path.
pub struct Project {
    name: String,
    home: TempDir,
}

impl Project {
    pub fn new(name: &str) -> Project {
        let project = Project {
            name: name.to_owned(),
            home: TempDir::new_in(built::root().join("target")).expect("target is writable"),
        };
        let made = project.wexec(&["new", name, "--lang", "python"]);
        assert!(made.status.success(), "{made:?}");
        project
    }

    pub fn dir(&self) -> PathBuf {
        self.home.path().join(&self.name)
    }

    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> &Project {
        let path = self.dir().join(path);
        fs::create_dir_all(path.parent().expect("it is in the project")).expect("writable");
        fs::write(path, text).expect("writable");
        self
    }

    /// Returns the component's path, or what `wexec build` said.
    pub fn build(&self) -> Result<String, String> {
        let output = self.wexec(&["build", &self.name]);
        if output.status.success() {
            Ok(format!("{}/{}.wasm", self.dir().display(), self.name))
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    }

    fn wexec(&self, arguments: &[&str]) -> Output {
        let path = format!(
            "{}:{}",
            tools().display(),
            env::var("PATH").unwrap_or_default()
        );
        let mut command = Command::new(built::wexec());
        command.args(arguments).current_dir(&self.home);
        (command.env("HOME", self.home.path()).env("PATH", path))
            .env("PIP_NO_INDEX", "1")
            .output()
            .expect("wexec starts")
    }
}

/// The folder of `componentize-py` and its `python3`.
pub fn tools() -> PathBuf {
    built::root().join("target/python/bin")
}

//! Vault passwords, and where they come from.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{fs, io};

use super::{VaultError, decrypt, encrypt, is_vault, label};
use crate::program;

/// The label of a password that was given none.
pub const DEFAULT_LABEL: &str = "default";

/// A password and its label.
pub struct Identity {
    label: String,
    /// The password's file or script, which is empty for a password that the caller gave.
    path: PathBuf,
    password: OnceLock<Result<Vec<u8>, VaultError>>,
}

impl Identity {
    /// Returns the label, which is the vault id.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Returns the file or script, unless the caller gave the password.
    pub fn path(&self) -> Option<&Path> {
        (!self.path.as_os_str().is_empty()).then_some(&self.path)
    }

    /// Returns the password. It reads the file or runs the script the first time only.
    pub fn password(&self) -> Result<&[u8], VaultError> {
        let failed = |error: io::Error| VaultError::Source {
            path: self.path.clone(),
            problem: error.to_string(),
        };
        let fetch = || fetch(&self.path, &self.label).map_err(failed);
        let password = self.password.get_or_init(fetch);
        password.as_deref().map_err(VaultError::clone)
    }

    /// Returns a vault that this password opens, and that has this label.
    pub fn encrypt(&self, plain: &[u8]) -> Result<String, VaultError> {
        encrypt(plain, self.password()?, Some(&self.label))
    }
}

/// Passwords, in the order in which they are tried.
#[derive(Default)]
pub struct Keyring(Vec<Identity>);

impl Keyring {
    /// Adds a password that the caller has.
    pub fn add_password(&mut self, label: &str, password: impl Into<Vec<u8>>) {
        self.0.push(Identity {
            label: label.into(),
            path: PathBuf::new(),
            password: Ok(password.into()).into(),
        });
    }

    /// Adds a file that holds a password or, if it is executable, prints one.
    pub fn add_file(&mut self, label: &str, path: &Path) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        if !(self.0.iter()).any(|known| known.label == label && known.path == path) {
            self.0.push(Identity {
                label: label.into(),
                path,
                password: OnceLock::new(),
            });
        }
    }

    /// Returns the passwords, in the order in which they were added.
    pub fn identities(&self) -> &[Identity] {
        &self.0
    }

    /// Returns the plain bytes, and the identity that fitted. Those with the vault's label are
    /// tried first.
    pub fn decrypt(&self, vault: &[u8]) -> Result<(Vec<u8>, &Identity), VaultError> {
        if !is_vault(vault) {
            return Err(VaultError::NotVault);
        }
        let wanted = label(vault).unwrap_or(DEFAULT_LABEL);
        let mut identities: Vec<_> = self.0.iter().collect();
        identities.sort_by_key(|identity| identity.label != wanted);
        let mut failure = VaultError::NoPassword;
        for identity in identities {
            match (identity.password()).and_then(|password| decrypt(vault, password)) {
                Ok(plain) => return Ok((plain, identity)),
                Err(error @ (VaultError::Damaged | VaultError::Unsupported)) => return Err(error),
                // That a password could not be fetched tells the user more than that another is wrong.
                Err(_) if matches!(failure, VaultError::Source { .. }) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

fn fetch(path: &Path, label: &str) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    let password = if metadata.is_file() && metadata.permissions().mode() & 0o111 != 0 {
        run(path, label)?
    } else {
        let bytes = fs::read(path)?;
        bytes.trim_ascii().to_vec()
    };
    if password.is_empty() {
        Err(io::Error::other("the password is empty"))
    } else if is_vault(&password) {
        Err(io::Error::other(
            "it is itself a vault; give a file or a script with the plain password",
        ))
    } else {
        Ok(password)
    }
}

fn run(script: &Path, label: &str) -> io::Result<Vec<u8>> {
    let mut command = Command::new(script);
    if (script.file_stem()).is_some_and(|stem| stem.to_string_lossy().ends_with("-client")) {
        // As in Ansible, what a client says is shown only if it fails.
        command.args(["--vault-id", label]).stderr(Stdio::piped());
    } else if label.is_empty() {
        // The same goes for the script of a login's password, which has no label.
        command.stderr(Stdio::piped());
    }
    // Standard input stays, since the script may ask for a passphrase of its own.
    let output = program::output(&mut command, None).map_err(|error| match error.kind() {
        io::ErrorKind::Interrupted => error,
        _ => io::Error::other(format!(
            "it cannot be run: {error}; if it is no script, chmod -x it"
        )),
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let failure = format!("the script failed ({})\n{said}", output.status);
        return Err(io::Error::other(failure.trim_end()));
    }
    let mut password = &output.stdout[..];
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = password {
        password = rest;
    }
    Ok(password.to_vec())
}

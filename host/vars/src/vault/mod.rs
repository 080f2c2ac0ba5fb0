//! Ansible Vault, formats 1.1 and 1.2.

mod format;
mod keyring;

use std::path::PathBuf;

pub(crate) use format::HEADER_REACH;
pub use format::{decrypt, encrypt, encrypt_with_salt, is_vault, label};
pub use keyring::{DEFAULT_LABEL, Identity, Keyring};

/// Why a vault cannot be opened or made.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum VaultError {
    /// The text has no vault's header.
    #[error("it is not a vault: it does not start with $ANSIBLE_VAULT;")]
    NotVault,
    /// The header names another format or cipher.
    #[error("only the vault formats 1.1 and 1.2 with AES256 are supported")]
    Unsupported,
    /// The body is not what a vault holds.
    #[error("the vault is damaged: its lines are cut or hold more than hex digits; restore it")]
    Damaged,
    /// There is no password to try.
    #[error("no vault password was given; use --vault-password-file, --vault-id or -J")]
    NoPassword,
    /// No password fits.
    #[error("the vault password is wrong, or the vault was altered")]
    WrongPassword,
    /// A password's file or script failed.
    #[error("no vault password from {}: {problem}", path.display())]
    Source {
        /// The file or script.
        path: PathBuf,
        /// What went wrong.
        problem: String,
    },
    /// The label cannot stand in a header.
    #[error("a vault id cannot hold a semicolon or a control character")]
    Label,
    /// There is no randomness for a salt.
    #[error("the system gives no random bytes: {0}")]
    Random(getrandom::Error),
}

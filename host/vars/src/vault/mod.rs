//! Ansible Vault, formats 1.1 and 1.2.

mod format;
mod keyring;

use std::path::PathBuf;

pub(crate) use format::HEADER_REACH;
pub use format::{decrypt, encrypt, is_vault, label};
pub use keyring::{DEFAULT_LABEL, Identity, Keyring};

/// Why a vault cannot be opened or made.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum VaultError {
    #[error("it is not a vault: it does not start with $ANSIBLE_VAULT;")]
    NotVault,
    #[error("only the vault formats 1.1 and 1.2 with AES256 are supported")]
    Unsupported,
    #[error("the vault is damaged: its lines are cut or hold more than hex digits; restore it")]
    Damaged,
    #[error("no vault password was given; use --vault-password-file, --vault-id or -J")]
    NoPassword,
    #[error("the vault password is wrong, or the vault was altered")]
    WrongPassword,
    #[error("no vault password from {}: {problem}", path.display())]
    Source { path: PathBuf, problem: String },
    #[error("a vault id cannot hold a semicolon or a control character")]
    Label,
    #[error("the system gives no random bytes: {0}")]
    Random(getrandom::Error),
}

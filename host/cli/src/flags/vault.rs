//! The flags that name vault passwords.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use wexec_client::manifest::expand_home;
use wexec_vars::vault::{DEFAULT_LABEL, Identity, Keyring};
use wexec_vars::{Config, Loader};

use crate::prompt::ask;

const PROMPT: &str = "prompt";
/// The heading in `--help`. Each flag names it, since on the struct it would also head all of a
/// command's later flags.
const HEADING: &str = "Vault";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Decrypt,
    /// The password is for encrypting, so one that is typed is asked for twice.
    Encrypt,
}

#[derive(Args, Default)]
pub struct VaultFlags {
    /// A vault password's label and source: a file, a script or the word prompt
    #[arg(long, value_name = "[LABEL@]SOURCE", help_heading = HEADING)]
    vault_id: Vec<String>,
    /// A file that holds a vault password, or a script that prints it
    #[arg(long, alias = "vault-pass-file", value_name = "FILE", help_heading = HEADING)]
    vault_password_file: Vec<PathBuf>,
    /// Ask for the vault password
    #[arg(
        short = 'J',
        long,
        alias = "ask-vault-password",
        conflicts_with = "vault_password_file",
        help_heading = HEADING
    )]
    ask_vault_pass: bool,
}

impl VaultFlags {
    /// Returns a loader that can open vaults. Passwords that are typed are asked for at once, while
    /// files and scripts wait until they are needed.
    pub fn loader(&self, config: &Config) -> Result<Arc<Loader>> {
        let loader = Loader::new(self.keyring(config, Purpose::Decrypt)?);
        let loader = Arc::new(loader.refuse_duplicate_keys(config.refuses_duplicate_keys));
        crate::logging::LOADER.get_or_init(|| loader.clone());
        Ok(loader)
    }

    /// Returns the passwords that are named, and asks for one if there are none.
    pub fn keyring_or_ask(&self, config: &Config, purpose: Purpose) -> Result<Keyring> {
        let mut keyring = self.keyring(config, purpose)?;
        if keyring.identities().is_empty() {
            add_id(&mut keyring, PROMPT, purpose)?;
        }
        Ok(keyring)
    }

    fn keyring(&self, config: &Config, purpose: Purpose) -> Result<Keyring> {
        let mut keyring = Keyring::default();
        for id in &self.vault_id {
            add_id(&mut keyring, id, purpose)?;
        }
        for path in &self.vault_password_file {
            keyring.add_file(&config.vault_identity, path);
        }
        if self.ask_vault_pass || config.ask_vault_pass && keyring.identities().is_empty() {
            add_id(&mut keyring, PROMPT, purpose)?;
        }
        // A mistyped flag shows now, and not half way through a run.
        if let Some(path) = (keyring.identities().iter())
            .filter_map(Identity::path)
            .find(|path| !path.exists())
        {
            bail!("the vault password file {} does not exist", path.display());
        }
        for id in &config.vault_identity_list {
            add_id(&mut keyring, id, purpose)?;
        }
        if let Some(path) = &config.vault_password_file {
            keyring.add_file(&config.vault_identity, path);
        }
        Ok(keyring)
    }
}

#[derive(Args)]
pub struct EncryptFlags {
    #[command(flatten)]
    pub passwords: VaultFlags,
    /// The label of the password to encrypt with, if there are several
    #[arg(long, value_name = "LABEL")]
    pub encrypt_vault_id: Option<String>,
}

impl EncryptFlags {
    pub fn choose<'k>(&self, keyring: &'k Keyring, config: &Config) -> Result<&'k Identity> {
        let known = keyring.identities();
        let labels: Vec<_> = known.iter().map(Identity::label).collect();
        let labels = labels.join(", ");
        let wanted = (self.encrypt_vault_id.as_ref()).or(config.vault_encrypt_identity.as_ref());
        match (wanted, known) {
            (Some(label), _) => (known.iter().find(|identity| identity.label() == label))
                .with_context(|| format!("no vault id is labelled {label}; there are: {labels}")),
            (None, [only]) => Ok(only),
            (None, _) => bail!("choose a vault id with --encrypt-vault-id; there are: {labels}"),
        }
    }
}

#[derive(Args)]
pub struct NewPasswordFlags {
    /// The new password's label and source
    #[arg(long, value_name = "[LABEL@]SOURCE")]
    new_vault_id: Option<String>,
    /// A file that holds the new password, or a script that prints it
    #[arg(long, value_name = "FILE", conflicts_with = "new_vault_id")]
    new_vault_password_file: Option<PathBuf>,
}

impl NewPasswordFlags {
    /// Returns a keyring that holds only the new password.
    pub fn keyring(&self) -> Result<Keyring> {
        let mut keyring = Keyring::default();
        let id = self.new_vault_id.as_deref().unwrap_or(PROMPT);
        match &self.new_vault_password_file {
            Some(path) => keyring.add_file(DEFAULT_LABEL, path),
            None => add_id(&mut keyring, id, Purpose::Encrypt)?,
        }
        Ok(keyring)
    }
}

fn add_id(keyring: &mut Keyring, id: &str, purpose: Purpose) -> Result<()> {
    let (label, source) = id.split_once('@').unwrap_or(("", id));
    let label = if label.is_empty() {
        DEFAULT_LABEL
    } else {
        label
    };
    if source == PROMPT {
        keyring.add_password(label, ask_password(label, purpose)?);
    } else {
        // A shell leaves the ~ of label@~/file alone.
        keyring.add_file(label, &expand_home(source));
    }
    Ok(())
}

fn ask_password(label: &str, purpose: Purpose) -> Result<String> {
    let which = match label {
        DEFAULT_LABEL => String::new(),
        _ => format!(" ({label})"),
    };
    let ask = |name: &str| {
        let answer = ask(&format!("{name}{which}: "), false);
        answer.map_err(|why| anyhow!("no vault password: {why}; use --vault-password-file"))
    };
    let password = match purpose {
        Purpose::Decrypt => ask("Vault password")?,
        Purpose::Encrypt => ask("New vault password")?,
    };
    ensure!(
        !password.trim_ascii().is_empty(),
        "the vault password is empty"
    );
    if purpose == Purpose::Encrypt {
        ensure!(ask("Repeat it")? == password, "the two passwords differ");
    }
    Ok(password.trim_ascii().into())
}

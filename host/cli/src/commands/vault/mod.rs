//! `wexec vault`: encrypting, decrypting and editing Ansible's vaults.

mod files;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use wexec_vars::vault::{Identity, Keyring, is_vault};
use wexec_vars::{Config, yaml};

use self::files::{Content, STDIO};
use crate::flags::vault::{EncryptFlags, NewPasswordFlags, Purpose, VaultFlags};
use crate::{display, prompt};

#[derive(Subcommand)]
pub enum VaultCommand {
    /// Encrypt files in place, or standard input
    Encrypt {
        #[command(flatten)]
        files: FileFlags,
        #[command(flatten)]
        vault: EncryptFlags,
    },
    /// Decrypt files in place, or standard input
    Decrypt {
        #[command(flatten)]
        files: FileFlags,
        #[command(flatten)]
        vault: VaultFlags,
    },
    /// Print what vaults hold
    View {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        vault: VaultFlags,
    },
    /// Change vaults in $EDITOR
    Edit {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        vault: EncryptFlags,
    },
    /// Write a new vault in $EDITOR
    Create {
        file: PathBuf,
        /// Has no effect: wexec starts the editor with or without a terminal
        #[arg(long)]
        skip_tty_check: bool,
        #[command(flatten)]
        vault: EncryptFlags,
    },
    /// Give vaults a new password
    Rekey {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        vault: VaultFlags,
        #[command(flatten)]
        new: NewPasswordFlags,
    },
    /// Encrypt texts as !vault values for a YAML file
    #[command(name = "encrypt_string", alias = "encrypt-string")]
    EncryptString(StringFlags),
}

#[derive(Args)]
pub struct FileFlags {
    #[arg(default_value = STDIO, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write to this file instead; - is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct StringFlags {
    /// Without any, or for -, standard input is read
    #[arg(value_name = "TEXT")]
    texts: Vec<String>,
    /// The variable's name, once for each text
    #[arg(short, long = "name", value_name = "NAME")]
    names: Vec<String>,
    /// The name for the text on standard input
    #[arg(long, value_name = "NAME")]
    stdin_name: Option<String>,
    /// Ask for the text
    #[arg(short, long, conflicts_with_all = ["texts", "stdin_name"])]
    prompt: bool,
    /// Show the text as it is typed
    #[arg(long, requires = "prompt")]
    show_input: bool,
    /// Write to this file
    #[arg(long, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,
    #[command(flatten)]
    vault: EncryptFlags,
}

pub fn vault(command: VaultCommand) -> Result<()> {
    let config = &Config::load_without_run()?;
    display::warnings(&config.warnings);
    match command {
        VaultCommand::Encrypt { files, vault } => {
            let keyring = vault.passwords.keyring_or_ask(config, Purpose::Encrypt)?;
            let identity = vault.choose(&keyring, config)?;
            convert(&files, Content::Encrypted, |path, plain| {
                ensure!(!is_vault(plain), "{} is a vault already", path.display());
                Ok(identity.encrypt(plain)?.into())
            })?;
        }
        VaultCommand::Decrypt { files, vault } => decrypt(&files, &vault, config)?,
        VaultCommand::View { files, vault } => {
            let output = Some(STDIO.into());
            decrypt(&FileFlags { files, output }, &vault, config)?;
        }
        VaultCommand::Edit { files, vault } => {
            let keyring = vault.passwords.keyring_or_ask(config, Purpose::Decrypt)?;
            (files.iter()).try_for_each(|path| edit(path, &vault, &keyring, config))?;
        }
        VaultCommand::Create { file, vault, .. } => {
            let shown = file.display();
            ensure!(!file.exists(), "{shown} exists; use wexec vault edit");
            let keyring = vault.passwords.keyring_or_ask(config, Purpose::Encrypt)?;
            let identity = vault.choose(&keyring, config)?;
            // A missing password must show before the text is typed.
            identity.password()?;
            files::edit(&file, b"", |plain| {
                files::write(
                    &file,
                    identity.encrypt(plain)?.as_bytes(),
                    Content::Encrypted,
                )
            })?;
        }
        VaultCommand::Rekey { files, vault, new } => {
            let old = vault.keyring_or_ask(config, Purpose::Decrypt)?;
            let new = new.keyring()?;
            let files = FileFlags {
                files,
                output: None,
            };
            convert(&files, Content::Encrypted, |path, encrypted| {
                let (plain, _) = open(&old, path, encrypted)?;
                Ok(new.identities()[0].encrypt(&plain)?.into())
            })?;
        }
        VaultCommand::EncryptString(flags) => encrypt_strings(&flags, config)?,
    }
    Ok(())
}

fn open<'k>(
    keyring: &'k Keyring,
    path: &Path,
    encrypted: &[u8],
) -> Result<(Vec<u8>, &'k Identity)> {
    (keyring.decrypt(encrypted)).map_err(|why| anyhow!("cannot decrypt {}: {why}", path.display()))
}

fn decrypt(files: &FileFlags, vault: &VaultFlags, config: &Config) -> Result<()> {
    let keyring = vault.keyring_or_ask(config, Purpose::Decrypt)?;
    convert(files, Content::Plain, |path, encrypted| {
        Ok(open(&keyring, path, encrypted)?.0)
    })
}

/// Passes each file through `change`. Nothing is written unless every file can be converted.
fn convert(
    flags: &FileFlags,
    content: Content,
    change: impl Fn(&Path, &[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    let to_one_file = (flags.output.as_ref()).is_some_and(|path| path.as_os_str() != STDIO);
    ensure!(
        !to_one_file || flags.files.len() == 1,
        "--output takes one input file"
    );
    let changed = (flags.files.iter()).map(|path| change(path, &files::read(path)?));
    for (path, bytes) in flags.files.iter().zip(changed.collect::<Result<Vec<_>>>()?) {
        files::write(flags.output.as_ref().unwrap_or(path), &bytes, content)?;
    }
    Ok(())
}

/// Edits one vault. It keeps its password and its label, unless `--encrypt-vault-id` is given.
fn edit(path: &Path, flags: &EncryptFlags, keyring: &Keyring, config: &Config) -> Result<()> {
    let encrypted = files::read(path)?;
    let (before, opened_by) = open(keyring, path, &encrypted)?;
    let (password, label) = match &flags.encrypt_vault_id {
        Some(label) => (flags.choose(keyring, config)?.password()?, Some(&**label)),
        None => (opened_by.password()?, wexec_vars::vault::label(&encrypted)),
    };
    files::edit(path, &before, |after| {
        if after == before && flags.encrypt_vault_id.is_none() {
            return Ok(());
        }
        if files::read(path)? != encrypted {
            bail!("{} changed during the edit", path.display());
        }
        let encrypted = wexec_vars::vault::encrypt(after, password, label)?;
        files::write(path, encrypted.as_bytes(), Content::Encrypted)
    })
}

fn encrypt_strings(flags: &StringFlags, config: &Config) -> Result<()> {
    let keyring = flags
        .vault
        .passwords
        .keyring_or_ask(config, Purpose::Encrypt)?;
    let identity = flags.vault.choose(&keyring, config)?;
    let mut names = flags.names.iter();
    let mut texts = Vec::new();
    let given = flags.texts.iter().filter(|text| *text != STDIO);
    if flags.prompt {
        let text = prompt::ask("Text to encrypt: ", flags.show_input)?;
        texts.push((names.next(), text.into_bytes()));
    } else if flags.stdin_name.is_some() || given.clone().count() < flags.texts.len().max(1) {
        if io::stdin().is_terminal() {
            eprintln!("Type the text, then Ctrl-D twice.");
        }
        let name = flags.stdin_name.as_ref().or_else(|| names.next());
        texts.push((name, files::read(Path::new(STDIO))?));
    }
    texts.extend(given.map(|text| (names.next(), text.clone().into_bytes())));
    if let Some(name) = names.next() {
        bail!("there is no text for --name {name}");
    }
    let mut out = String::new();
    for (name, text) in texts {
        ensure!(!text.is_empty(), "the text to encrypt is empty");
        if let Some(name) = name {
            let key = yaml::dump(&name.as_str().into(), yaml::DumpOptions::default());
            out.extend([key.trim_end(), ": "]);
        }
        out += "!vault |\n";
        for line in identity.encrypt(&text)?.lines() {
            out.extend(["          ", line, "\n"]);
        }
    }
    files::write(&flags.output, out.as_bytes(), Content::Encrypted)
}

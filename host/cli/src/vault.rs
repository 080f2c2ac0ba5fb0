//! `wexec vault`, and the vault flags of the other commands.

mod files;
mod passwords;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use wexec_vars::vault::{Identity, Keyring, is_vault};
use wexec_vars::{Config, yaml};

use self::files::{Content, STANDARD};
use self::passwords::{EncryptFlags, NewPasswordFlags, Purpose};
pub use self::passwords::{VaultFlags, ask};
use crate::display;
use crate::exit::Exit;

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
    #[arg(default_value = STANDARD, value_name = "FILE")]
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
    #[arg(long, value_name = "FILE", default_value = STANDARD)]
    output: PathBuf,
    #[command(flatten)]
    vault: EncryptFlags,
}

pub fn vault(command: VaultCommand) -> Result<Exit> {
    let config = &Config::load_without_run()?;
    (config.warnings.iter()).for_each(|warning| display::warning(warning));
    match command {
        VaultCommand::Encrypt { files, vault } => {
            let keyring = vault.passwords.or_ask(config, Purpose::Encrypt)?;
            let identity = vault.choose(&keyring, config)?;
            convert(&files, Content::Sealed, |path, plain| {
                ensure!(!is_vault(plain), "{} is a vault already", path.display());
                Ok(identity.encrypt(plain)?.into())
            })?;
        }
        VaultCommand::Decrypt { files, vault } => decrypt(&files, &vault, config)?,
        VaultCommand::View { files, vault } => {
            let output = Some(STANDARD.into());
            decrypt(&FileFlags { files, output }, &vault, config)?;
        }
        VaultCommand::Edit { files, vault } => {
            let keyring = vault.passwords.or_ask(config, Purpose::Decrypt)?;
            (files.iter()).try_for_each(|path| edit(path, &vault, &keyring, config))?;
        }
        VaultCommand::Create { file, vault, .. } => {
            ensure!(
                !file.exists(),
                "{} exists; use wexec vault edit",
                file.display()
            );
            let keyring = vault.passwords.or_ask(config, Purpose::Encrypt)?;
            let identity = vault.choose(&keyring, config)?;
            // A missing password must show before the text is typed.
            identity.password()?;
            files::edit(&file, b"", |plain| {
                files::write(&file, identity.encrypt(plain)?.as_bytes(), Content::Sealed)
            })?;
        }
        VaultCommand::Rekey { files, vault, new } => {
            let old = vault.or_ask(config, Purpose::Decrypt)?;
            let new = new.keyring()?;
            let files = FileFlags {
                files,
                output: None,
            };
            convert(&files, Content::Sealed, |path, sealed| {
                let (plain, _) = open(&old, path, sealed)?;
                Ok(new.identities()[0].encrypt(&plain)?.into())
            })?;
        }
        VaultCommand::EncryptString(flags) => encrypt_strings(&flags, config)?,
    }
    Ok(Exit::Success)
}

fn open<'k>(keyring: &'k Keyring, path: &Path, sealed: &[u8]) -> Result<(Vec<u8>, &'k Identity)> {
    (keyring.decrypt(sealed)).map_err(|why| anyhow!("cannot decrypt {}: {why}", path.display()))
}

fn decrypt(files: &FileFlags, vault: &VaultFlags, config: &Config) -> Result<()> {
    let keyring = vault.or_ask(config, Purpose::Decrypt)?;
    convert(files, Content::Plain, |path, sealed| {
        Ok(open(&keyring, path, sealed)?.0)
    })
}

/// Writes nothing unless every file can be converted.
fn convert(
    flags: &FileFlags,
    content: Content,
    change: impl Fn(&Path, &[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    let to_one_file = (flags.output.as_ref()).is_some_and(|path| path.as_os_str() != STANDARD);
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

/// The vault keeps its password and its label, unless `--encrypt-vault-id` is given.
fn edit(path: &Path, flags: &EncryptFlags, keyring: &Keyring, config: &Config) -> Result<()> {
    let sealed = files::read(path)?;
    let (before, fitted) = open(keyring, path, &sealed)?;
    let (password, label) = match &flags.encrypt_vault_id {
        Some(label) => (flags.choose(keyring, config)?.password()?, Some(&**label)),
        None => (fitted.password()?, wexec_vars::vault::label(&sealed)),
    };
    files::edit(path, &before, |after| {
        if after == before && flags.encrypt_vault_id.is_none() {
            return Ok(());
        }
        ensure!(
            files::read(path)? == sealed,
            "{} changed during the edit",
            path.display()
        );
        let sealed = wexec_vars::vault::encrypt(after, password, label)?;
        files::write(path, sealed.as_bytes(), Content::Sealed)
    })
}

fn encrypt_strings(flags: &StringFlags, config: &Config) -> Result<()> {
    let keyring = flags.vault.passwords.or_ask(config, Purpose::Encrypt)?;
    let identity = flags.vault.choose(&keyring, config)?;
    let mut names = flags.names.iter();
    let mut texts = Vec::new();
    let given = flags.texts.iter().filter(|text| *text != STANDARD);
    if flags.prompt {
        let text = passwords::ask("Text to encrypt: ", flags.show_input)?;
        texts.push((names.next(), text.into_bytes()));
    } else if flags.stdin_name.is_some() || given.clone().count() < flags.texts.len().max(1) {
        if io::stdin().is_terminal() {
            eprintln!("Type the text, then Ctrl-D twice.");
        }
        let name = flags.stdin_name.as_ref().or_else(|| names.next());
        texts.push((name, files::read(Path::new(STANDARD))?));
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
    files::write(&flags.output, out.as_bytes(), Content::Sealed)
}

//! `wexec push`, `wexec pull` and `wexec sign`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use wexec_client::{Client, Lock, Module, ModuleError, Options, Pinned, Reference, Signature};

use crate::display::{self, StatusLine, one_line};
use crate::exit::Exit;
use crate::prompt::Terminal;

#[derive(Args)]
pub struct PushFlags {
    /// The .wasm file
    file: PathBuf,
    /// oci://HOST/NAME[:TAG]
    reference: String,
}

#[derive(Args)]
pub struct PullFlags {
    /// oci://HOST/NAME[:TAG|@DIGEST] [default: all that wexec.lock pins]
    #[arg(value_name = "REFERENCE")]
    references: Vec<String>,
    /// Pin what each tag stands for now
    #[arg(long)]
    update: bool,
    /// Also write the component to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct SignFlags {
    /// The .wasm file, which is signed in place
    file: PathBuf,
    /// A private SSH key, or the public half of one in the agent [default: the agent's only key]
    #[arg(short, long, value_name = "FILE")]
    key: Option<PathBuf>,
}

/// Parses a reference. Clap's error would repeat a password that was typed into it.
fn reference(text: &str) -> Result<Reference, ModuleError> {
    text.parse().map_err(ModuleError::Reference)
}

/// Reads a module from a file, whatever the file's name and whoever has signed it.
fn read(file: &Path) -> Result<Module, ModuleError> {
    let is_bare = file.parent() == Some("".as_ref());
    let path = Path::new(if is_bare { "." } else { "" }).join(file);
    Client::new(Options::default()).module(&path.to_string_lossy())
}

pub fn push(flags: PushFlags) -> Result<()> {
    let reference = reference(&flags.reference)?;
    let digest = read(&flags.file)?.push(&reference)?;
    Ok(display::print(&format!("Pushed {reference}@{digest}\n"))?)
}

pub fn pull(flags: PullFlags) -> Result<()> {
    let lock = Lock::find(".")?;
    let references: Vec<_> = match &flags.references[..] {
        [] => (lock.pins().iter().map(|pin| pin.reference.clone())).collect(),
        named => (named.iter().map(|text| reference(text))).collect::<Result<_, _>>()?,
    };
    if flags.output.is_some() && references.len() != 1 {
        bail!("--output takes one module; name it");
    }
    if references.is_empty() {
        display::print(&format!("{} pins nothing.\n", lock.path().display()))?;
    }
    let client = crate::flags::search::client();
    let pinned = if flags.update {
        Pinned::Update
    } else {
        Pinned::Keep
    };
    for reference in &references {
        let (module, pin) = client.pull(reference, pinned)?;
        let verdict = match lock.pin_of(reference) {
            None => "is now pinned to".to_owned(),
            Some(old) if *old != pin => format!("has moved from {} to", old.manifest),
            Some(_) if flags.update => "still stands for".to_owned(),
            Some(_) => "stays pinned, until --update, to".to_owned(),
        };
        display::print(&format!("{reference} {verdict} {}\n", pin.manifest))?;
        if let Some(path) = &flags.output {
            save(&module, path)?;
        }
    }
    Ok(())
}

pub fn sign(flags: SignFlags) -> Result<Exit> {
    let module = read(&flags.file)?;
    let terminal = Terminal::if_attended(StatusLine::new(false));
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let signed = runtime.enable_all().build()?.block_on(async {
        let prompter = terminal.clone().map(|terminal| terminal as _);
        tokio::select! {
            signed = module.signed(flags.key.as_deref(), prompter) => Some(signed),
            // An open question must give the terminal its echo back.
            _ = tokio::signal::ctrl_c() => {
                terminal.iter().for_each(|terminal| terminal.stop_asking());
                None
            }
        }
    });
    let Some(signed) = signed.transpose()? else {
        return Ok(Exit::Interrupted);
    };
    save(&signed, &flags.file)?;
    let (file, signer) = (flags.file.to_string_lossy(), signer(&signed.signature()));
    display::print(&format!("Signed {} with {signer}\n", one_line(&file)))?;
    Ok(Exit::Success)
}

fn save(module: &Module, path: &Path) -> Result<()> {
    (module.save(path)).map_err(|error| anyhow!("cannot write {}: {error}", path.display()))
}

/// Describes who has signed a module.
pub fn signer(signature: &Signature) -> String {
    match signature {
        Signature::Missing => "none".to_owned(),
        Signature::Broken => "none: it was altered after it was signed".to_owned(),
        Signature::By(signer) => format!("{} ({signer})", signer.fingerprint()),
    }
}

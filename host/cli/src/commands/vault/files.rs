//! Reading, replacing and editing files, so that plain text stays private and nothing is lost.

use std::fs::{self, Permissions};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};

use crate::display;

/// The file name that stands for standard input or output.
pub const STDIO: &str = "-";

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Plain,
    Encrypted,
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    if path.as_os_str() == STDIO {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        return Ok(bytes);
    }
    fs::read(path).map_err(|why| anyhow!("cannot read {}: {why}", path.display()))
}

pub fn write(path: &Path, bytes: &[u8], content: Content) -> Result<()> {
    let written = if path.as_os_str() != STDIO {
        replace(path, bytes, content)
    } else if io::stdout().is_terminal() {
        display::print(&String::from_utf8_lossy(bytes))
    } else {
        (io::stdout().write_all(bytes)).and_then(|()| io::stdout().flush())
    };
    match written {
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow!("cannot write {}: {why}", path.display()))
        }
        _ => Ok(()),
    }
}

/// Replaces a file in one step. It follows links and keeps the owner and the mode, except that only
/// the owner may read plain text.
fn replace(path: &Path, bytes: &[u8], content: Content) -> io::Result<()> {
    let before = fs::metadata(path).ok();
    let path = match &before {
        Some(device) if !device.is_file() => return fs::write(path, bytes),
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    if let Some(before) = before {
        // Only root may give a file away; anyone may keep a group that they are in.
        let kept_group = fchown(file.as_file(), Some(before.uid()), Some(before.gid()))
            .or_else(|_| fchown(file.as_file(), None, Some(before.gid())));
        let kept_bits = match content {
            Content::Plain => 0o700,
            Content::Encrypted if kept_group.is_err() => 0o707,
            Content::Encrypted => 0o777,
        };
        (file.as_file()).set_permissions(Permissions::from_mode(before.mode() & kept_bits))?;
        if before.nlink() > 1 {
            let path = path.display();
            display::warning(&format!("other hard links to {path} keep its old content"));
        }
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Opens the editor on a private copy that is named like `path`, and saves what it leaves.
pub fn edit(path: &Path, plain: &[u8], save: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    // This program must outlive these signals, to remove the copy when the editor ends.
    let runtime = (tokio::runtime::Builder::new_current_thread().enable_io()).build()?;
    let _inside = runtime.enter();
    for kind in [
        SignalKind::interrupt(),
        SignalKind::hangup(),
        SignalKind::terminate(),
    ] {
        drop(signal(kind)?);
    }
    let mut private = tempfile::Builder::new();
    private.permissions(Permissions::from_mode(0o700));
    let folder = private.prefix("wexec-vault-").tempdir()?;
    let name = path.file_name().unwrap_or("vault".as_ref());
    let copy = folder.path().join(name);
    write(&copy, plain, Content::Plain)?;
    run_editor(&copy).map_err(|why| anyhow!("{why}; {} is unchanged", path.display()))?;
    save(&read(&copy)?).map_err(|why| {
        drop(folder.keep());
        anyhow!("{why}; your text is in {}, not encrypted", copy.display())
    })
}

fn run_editor(file: &Path) -> Result<()> {
    let set = std::env::var("EDITOR").ok().filter(|set| !set.is_empty());
    let words = shlex::split(set.as_deref().unwrap_or("vi")).unwrap_or_default();
    let (editor, arguments) = words.split_first().context("EDITOR is not a command")?;
    let status = (Command::new(editor).args(arguments).arg(file).status())
        .map_err(|why| anyhow!("cannot run {editor}: {why}; set EDITOR"))?;
    ensure!(status.success(), "{editor} failed ({status})");
    Ok(())
}

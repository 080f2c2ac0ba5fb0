//! The account's own SSH key.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use wexec_sdk::files::{self, Algorithm, Replace};
use wexec_sdk::process::Command;
use wexec_sdk::system::{self, User};
use wexec_sdk::{Map, Result, bail, task};

use crate::Args;
use crate::home::owned_by;

/// Returns whether it made a key, and the result's keys.
pub fn keep(args: &Args, user: &User) -> Result<(bool, Map)> {
    let default = format!(".ssh/id_{}", args.ssh_key_type);
    let file = args.ssh_key_file.as_ref().unwrap_or(&default);
    let private = user.home.join(file.strip_prefix("~/").unwrap_or(file));
    let public = public_file(&private);
    let is_due =
        args.force || (files::lstat(&private)?.is_none() && files::lstat(&public)?.is_none());
    if is_due && !task::check_mode() {
        generate(args, user, &private)?;
    }

    let mut report = Map::new();
    report.insert("ssh_key_file".into(), private.to_string_lossy().into());
    // The user may have put a link there, to a file that only root can read.
    if files::lstat(&public)?.is_some_and(|found| found.is_file()) {
        let line = files::read_to_string(&public)?;
        report.insert("ssh_fingerprint".into(), fingerprint(line.trim())?.into());
        report.insert("ssh_public_key".into(), line.trim().into());
    }
    Ok((is_due, report))
}

fn public_file(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

fn generate(args: &Args, user: &User, private: &Path) -> Result<()> {
    if private.starts_with(&user.home) && !files::exists(&user.home)? {
        bail!("{} has no home folder for an SSH key", user.name);
    }
    let folder = private.parent().unwrap_or(private);
    for step in folder.ancestors() {
        if files::lstat(step)?.is_some_and(|found| found.is_symlink() && found.owner != 0) {
            bail!(
                "{} is a link that root did not make; give its target in `ssh_key_file`",
                step.display()
            );
        }
    }

    let draft = files::scratch()?.join("key");
    let comment = format!("ansible-generated on {}", system::uname().hostname);
    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-N", "", "-t", &args.ssh_key_type]);
    command.args(["-C", args.ssh_key_comment.as_ref().unwrap_or(&comment)]);
    let bits = args.ssh_key_bits.filter(|bits| *bits > 0);
    command.args(bits.map(|bits| format!("-b{bits}")));
    command.arg("-f").arg(&draft).run()?;

    if !files::exists(folder)? {
        files::create_dir_all(folder, &owned_by(user, Some(0o700)))?;
    }
    let install = |from: &Path, to: &Path, mode| {
        let replace = Replace::new(to).follow(false);
        replace.attributes(owned_by(user, Some(mode))).copy(from)
    };
    install(&draft, private, 0o600)?;
    install(&public_file(&draft), &public_file(private), 0o644)?;
    Ok(())
}

/// Returns what `ssh-keygen -l` prints, or `None` if the line is no key of a known type.
fn fingerprint(line: &str) -> Result<Option<String>> {
    let mut words = line.splitn(3, ' ').skip(1);
    let blob = STANDARD.decode(words.next().unwrap_or_default());
    let blob = blob.unwrap_or_default();
    let Some((bits, kind)) = size_and_kind(&blob) else {
        return Ok(None);
    };
    let file = files::scratch()?.join("blob");
    files::append(&file, &blob)?;
    let hex = files::digest(&file, Algorithm::Sha256)?;
    let bytes = (0..hex.len()).step_by(2);
    let bytes = bytes.map(|at| u8::from_str_radix(&hex[at..at + 2], 16));
    let digest = STANDARD_NO_PAD.encode(bytes.collect::<Result<Vec<_>, _>>()?);
    let comment = words.next().unwrap_or("no comment");
    Ok(Some(format!("{bits} SHA256:{digest} {comment} ({kind})")))
}

fn size_and_kind(mut blob: &[u8]) -> Option<(usize, &'static str)> {
    let mut fields = std::iter::from_fn(|| {
        let (length, rest) = blob.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        blob = rest;
        Some(field)
    });
    let bits = |number: &[u8]| Some(number.len() * 8 - number.first()?.leading_zeros() as usize);
    match str::from_utf8(fields.next()?).ok()? {
        "ssh-ed25519" => Some((256, "ED25519")),
        "ssh-rsa" => Some((bits(fields.nth(1)?)?, "RSA")),
        "ssh-dss" => Some((bits(fields.next()?)?, "DSA")),
        name => Some((
            name.strip_prefix("ecdsa-sha2-nistp")?.parse().ok()?,
            "ECDSA",
        )),
    }
}

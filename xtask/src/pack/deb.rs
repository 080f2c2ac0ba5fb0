//! The Debian package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{DOCS, LICENCE, MAN_PAGES, PROGRAM, SUMMARY, VERSION, copy, set_modes, write};
use crate::run::{Run, entries, script};

pub fn build(prefix: &Path, folder: &Path) -> Result<()> {
    script("debian-packages").arg("dpkg-dev").run()?;
    let tree = tempfile::tempdir()?;
    let (tree, usr) = (tree.path(), tree.path().join("usr"));
    copy(prefix, &usr)?;
    let zsh = usr.join("share/zsh");
    fs::rename(zsh.join("site-functions"), zsh.join("vendor-completions"))?;
    let pages = entries(&usr.join(MAN_PAGES))?;
    Command::new("gzip").arg("-9n").args(pages).run()?;
    let mit = fs::read_to_string(usr.join(DOCS).join("LICENSE-MIT"))?;
    let copyright = format!(
        "wexec is under {LICENCE}; the latter is in /usr/share/common-licenses/Apache-2.0.\n\
         THIRD-PARTY has the licences of the libraries in it.\n\n{mit}"
    );
    write(&usr.join(DOCS).join("copyright"), copyright)?;

    let (mut md5sum, mut kibibytes) = (Command::new("md5sum"), 0);
    for entry in WalkDir::new(&usr).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            md5sum.arg(entry.path().strip_prefix(tree)?);
            kibibytes += entry.metadata()?.len().div_ceil(1024);
        }
    }
    let sums = md5sum.current_dir(tree).text()?;
    write(&tree.join("DEBIAN/md5sums"), sums + "\n")?;
    let control = control(&usr.join(PROGRAM), kibibytes)?;
    write(&tree.join("DEBIAN/control"), control)?;
    set_modes(tree)?;
    Command::new("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "-z6", "--build"])
        .args([tree, folder])
        .run()
}

fn control(program: &Path, kibibytes: u64) -> Result<String> {
    let architecture = Command::new("dpkg").arg("--print-architecture").text()?;
    // For dpkg, only a tilde sorts a pre-release before its release.
    let version = VERSION.replacen('-', "~", 1);
    let depends = depends(program)?;
    Ok(format!(
        "Package: wexec
Version: {version}
Architecture: {architecture}
Maintainer: The wexec contributors
Installed-Size: {kibibytes}
Depends: {depends}
Recommends: openssh-client
Section: admin
Priority: optional
Description: {SUMMARY}
 wexec runs Ansible inventories and playbooks on Linux hosts. Each module is a
 WebAssembly component, and each call runs in a new sandbox on the target.
"
    ))
}

/// The packages of the libraries that it links to, at the versions that its symbols need.
fn depends(program: &Path) -> Result<String> {
    // It runs only in a source package.
    let source = tempfile::tempdir()?;
    write(&source.path().join("debian/control"), "")?;
    let mut shlibdeps = Command::new("dpkg-shlibdeps");
    let found = shlibdeps.arg("-O").arg(program).current_dir(&source);
    let found = found.text()?;
    let depends = found.strip_prefix("shlibs:Depends=");
    Ok(depends.context("dpkg-shlibdeps found no library")?.into())
}

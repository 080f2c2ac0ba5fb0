//! The wheel, for pipx. It holds the program and no Python.

use std::env::consts::ARCH;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::{DOCS, LICENCE, PROGRAM, SUMMARY, VERSION, copy, set_modes, write};
use crate::python;
use crate::run::Run;

/// Libraries that every manylinux system has.
const LIBRARIES: [&str; 8] = [
    "ld-linux-aarch64.so.1",
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
];
/// Of glibc 2: the oldest that Rust runs on.
const OLDEST_MINOR: u32 = 17;
/// Of the libgcc that came with that.
const NEWEST_GCC: [u32; 2] = [4, 8];

pub fn build(prefix: &Path, folder: &Path) -> Result<()> {
    let mut objdump = Command::new("objdump");
    let headers = objdump
        .env("LC_ALL", "C")
        .arg("-p")
        .arg(prefix.join(PROGRAM));
    let minor = glibc_minor(&headers.text()?)?;
    // Python writes 1.0.0-rc1 as 1.0.0rc1.
    let version = VERSION.replace('-', "");
    let tree = tempfile::tempdir()?;
    let tree = tree.path();

    let data = tree.join(format!("wexec-{version}.data"));
    copy(&prefix.join("bin"), &data.join("scripts"))?;
    copy(&prefix.join("share"), &data.join("data/share"))?;
    let info = tree.join(format!("wexec-{version}.dist-info"));
    let mut metadata = format!(
        "Metadata-Version: 2.4\nName: wexec\nVersion: {version}\nSummary: {SUMMARY}\n\
         License-Expression: {LICENCE}\nDescription-Content-Type: text/markdown\n"
    );
    let docs = prefix.join(DOCS);
    for name in ["LICENSE-APACHE", "LICENSE-MIT", "THIRD-PARTY"] {
        write(
            &info.join("licenses").join(name),
            fs::read(docs.join(name))?,
        )?;
        metadata += &format!("License-File: {name}\n");
    }
    let readme = fs::read_to_string(docs.join("README.md"))?;
    write(&info.join("METADATA"), format!("{metadata}\n{readme}"))?;
    let wheel = format!(
        "Wheel-Version: 1.0\nGenerator: wexec-xtask\nRoot-Is-Purelib: false\n\
         Tag: py3-none-manylinux_2_{minor}_{ARCH}\n"
    );
    write(&info.join("WHEEL"), wheel)?;
    set_modes(tree)?;
    python::pack_wheel(tree, folder)
}

/// The oldest glibc 2.N that can run a program, from what `objdump -p` says of it.
fn glibc_minor(headers: &str) -> Result<u32> {
    let mut minor = None;
    for line in headers.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["NEEDED", library] => ensure!(
                LIBRARIES.contains(&library),
                "the program needs {library}, which a manylinux wheel may not"
            ),
            [_, _, _, version] if version.starts_with("GLIBC_") || version.starts_with("GCC_") => {
                let numbers = version.split(['_', '.']).skip(1).map(str::parse);
                let numbers = numbers.collect::<Result<Vec<u32>, _>>().unwrap_or_default();
                match (version.starts_with("GLIBC_"), &numbers[..]) {
                    (true, &[2, needed, ..]) => minor = minor.max(Some(needed)),
                    (false, &[major, needed, ..]) if [major, needed] <= NEWEST_GCC => {}
                    _ => bail!("the program needs {version}, whose manylinux tag is not known"),
                }
            }
            _ => {}
        }
    }
    let minor = minor.context("the program is not linked to glibc")?;
    Ok(minor.max(OLDEST_MINOR))
}

#[cfg(test)]
mod tests {
    use super::glibc_minor;

    fn needing(library: &str, versions: &[&str]) -> Result<u32, String> {
        let mut headers = format!("  NEEDED  {library}\n  required from {library}:\n");
        headers.extend((versions.iter()).map(|name| format!("    0x0d696919 0x00 15 {name}\n")));
        glibc_minor(&headers).map_err(|error| error.to_string())
    }

    #[test]
    fn the_tag_is_that_of_the_newest_symbol() {
        let versions = ["GLIBC_2.34", "GLIBC_2.9", "GLIBC_2.2.5", "GCC_4.2.0"];
        assert_eq!(needing("libc.so.6", &versions), Ok(34));
        assert_eq!(needing("libc.so.6", &["GLIBC_2.3"]), Ok(17));
    }

    #[test]
    fn what_no_tag_promises_is_refused_by_name() {
        for (library, version, named) in [
            ("libssl.so.3", "GLIBC_2.34", "libssl.so.3"),
            ("libc.so.6", "GLIBC_ABI_DT_RELR", "GLIBC_ABI_DT_RELR"),
            ("libgcc_s.so.1", "GCC_12.0.0", "GCC_12.0.0"),
        ] {
            assert!(needing(library, &[version]).unwrap_err().contains(named));
        }
    }
}

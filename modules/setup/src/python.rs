//! The target's Python, which takes longer to start than all facts take to gather.

use std::io::Read;
use std::sync::LazyLock;

use memchr::memmem;
use wexec_sdk::{Result, files, json, process, system};

use crate::{Facts, read};

/// In the order in which Ansible looks for an interpreter.
const NAMES: &str = "python3.13 python3.12 python3.11 python3.10 python3.9 python3.8 python3";

pub static FOUND: LazyLock<Option<Python>> = LazyLock::new(find);

pub struct Python {
    executable: String,
    minor: u32,
    micro: u32,
}

impl Python {
    pub fn version(&self) -> String {
        format!("3.{}.{}", self.minor, self.micro)
    }
}

pub fn gather(facts: &mut Facts) -> Result<()> {
    if let Some(Python {
        executable,
        minor,
        micro,
    }) = FOUND.as_ref()
    {
        let version = json!({"major": 3, "minor": minor, "micro": micro, "releaselevel": "final", "serial": 0});
        let python = json!({
            "version": version,
            "version_info": [3, minor, micro, "final", 0],
            "executable": executable,
            "has_sslcontext": true,
            "type": "cpython",
        });
        facts.set("python", python);
    }
    Ok(())
}

/// The system's own comes first: one on the PATH may be a slow or broken shim.
fn find() -> Option<Python> {
    let in_system = NAMES.split(' ').map(|name| format!("/usr/bin/{name}"));
    let mut names = in_system.chain(NAMES.split(' ').map(str::to_owned));
    names.find_map(|name| {
        let executable = process::which(&name).ok()??.to_str()?.to_owned();
        let (minor, micro) = from_files(&executable).or_else(|| by_asking(&executable))?;
        Some(Python {
            executable,
            minor,
            micro,
        })
    })
}

fn from_files(executable: &str) -> Option<(u32, u32)> {
    let real = files::canonicalize(executable).ok()?;
    let real = real.to_str()?;
    let (prefix, minor) = real.rsplit_once("/bin/python3.")?;
    let triplet = format!("lib/{}-linux-gnu", system::uname().machine);
    let libraries = ["lib64", "lib", &triplet]
        .map(|folder| format!("{prefix}/{folder}/libpython3.{minor}.so.1.0"));
    let header = format!("{prefix}/include/python3.{minor}/patchlevel.h");
    let start = format!("3.{minor}.");
    let mut places = [&header, real]
        .into_iter()
        .chain(libraries.iter().map(String::as_str));
    let micro = places.find_map(|path| number_after(path, &start))?;
    Some((minor.parse().ok()?, micro))
}

/// Finds a C string such as `3.11.2`, in source or in a program.
fn number_after(path: &str, start: &str) -> Option<u32> {
    const OVERLAP: usize = 16;
    let mut file = files::Reader::open(path).ok()?;
    let mut buffer = vec![0; 64 << 10];
    loop {
        let end = OVERLAP
            + file
                .read(&mut buffer[OVERLAP..])
                .ok()
                .filter(|length| *length > 0)?;
        let number = memmem::find_iter(&buffer[1..end], start).find_map(|before| {
            let rest = &buffer[before + 1 + start.len()..end];
            let digits = rest.iter().position(|byte| !byte.is_ascii_digit())?;
            let is_whole = matches!(rest[digits], 0 | b'"') && matches!(buffer[before], 0 | b'"');
            let number = str::from_utf8(&rest[..digits]).ok()?.parse().ok();
            number.filter(|_| is_whole)
        });
        if number.is_some() {
            return number;
        }
        buffer.copy_within(end - OVERLAP..end, 0);
    }
}

fn by_asking(executable: &str) -> Option<(u32, u32)> {
    let answer = read::output(executable, &["-V"])?;
    let mut numbers = answer
        .strip_prefix("Python 3.")?
        .split(|c: char| !c.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

//! The target's Python, which takes longer to start than all facts take to gather.

use std::cell::OnceCell;
use std::io::Read;

use memchr::memmem;
use wexec_sdk::{Result, files, json, process, system};

use crate::{Facts, read};

/// Every Python can run this.
const QUESTION: &str =
    "import sys; sys.stdout.write('%d %d %d %s %d ' % sys.version_info[:] + sys.executable)";

/// The Python that Ansible would use. It is looked for when a fact first needs it.
pub struct Interpreter {
    configured: Option<Vec<String>>,
    /// The interpreter, with the path at which it was found.
    found: OnceCell<Option<(String, Python)>>,
}

pub struct Python {
    executable: String,
    numbers: [u32; 3],
    level: String,
    serial: u32,
}

impl Interpreter {
    pub fn new(setting: Option<&str>) -> Result<Interpreter> {
        Ok(Interpreter {
            configured: python_interpreter::configured(setting)?,
            found: OnceCell::new(),
        })
    }

    pub fn get(&self) -> Option<&Python> {
        let found = self.found.get_or_init(|| match &self.configured {
            Some(words) => examine(&words[0], &words[1..]),
            None => (python_interpreter::CANDIDATES.iter()).find_map(|name| examine(name, &[])),
        });
        found.as_ref().map(|(_, python)| python)
    }

    /// The path that discovery has found, if it has taken place.
    pub fn discovered(&self) -> Option<String> {
        let (path, _) = self.found.get()?.as_ref()?;
        self.configured.is_none().then(|| path.clone())
    }
}

impl Python {
    pub fn version(&self) -> String {
        self.numbers.map(|number| number.to_string()).join(".")
    }
}

pub fn gather(facts: &mut Facts) -> Result<()> {
    if let Some(found) = facts.python.get() {
        let ([major, minor, micro], level, serial) = (found.numbers, &found.level, found.serial);
        let python = json!({
            "version": {"major": major, "minor": minor, "micro": micro, "releaselevel": level, "serial": serial},
            "version_info": [major, minor, micro, level, serial],
            "executable": found.executable,
            "has_sslcontext": true,
            "type": "cpython",
        });
        facts.set("python", python);
    }
    Ok(())
}

fn examine(program: &str, options: &[String]) -> Option<(String, Python)> {
    let path = process::which(program).ok()??.to_str()?.to_owned();
    let python = match options.is_empty().then(|| from_files(&path)).flatten() {
        Some((minor, micro)) => Python {
            executable: path.clone(),
            numbers: [3, minor, micro],
            level: "final".to_owned(),
            serial: 0,
        },
        None => by_asking(&path, options)?,
    };
    Some((path, python))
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
            if is_whole { number } else { None }
        });
        if number.is_some() {
            return number;
        }
        buffer.copy_within(end - OVERLAP..end, 0);
    }
}

fn by_asking(program: &str, options: &[String]) -> Option<Python> {
    let options = options.iter().map(String::as_str);
    let arguments: Vec<_> = options.chain(["-c", QUESTION]).collect();
    let answer = read::output(program, &arguments)?;
    let words: Vec<_> = answer.splitn(6, ' ').collect();
    let [major, minor, micro, level, serial, executable] = words[..] else {
        return None;
    };
    Some(Python {
        executable: executable.to_owned(),
        numbers: [
            major.parse().ok()?,
            minor.parse().ok()?,
            micro.parse().ok()?,
        ],
        level: level.to_owned(),
        serial: serial.parse().ok()?,
    })
}

//! The cases in `tests/cases`, which Ansible and wexec both run. docs/testing.md has the format.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::{Lab, built};

/// Each case runs in check mode, then for real, then again.
pub const PHASES: [&str; 3] = ["check", "first", "second"];

/// A time before this (2011) was set on purpose; a later one only tells when the case ran.
const FIXED_TIMES_END: i64 = 1_300_000_000;

pub struct Table {
    pub module: String,
    /// The result keys to compare, with dots between levels.
    keys: Vec<String>,
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    folder: String,
    setup: String,
    /// A JSON object, or k=v text.
    pub args: String,
    /// Where wexec differs on purpose: a JSON pointer into the record, and wexec's value.
    pub instead: Vec<(String, Value)>,
}

impl Table {
    /// The names of the modules that have a table.
    pub fn modules() -> Vec<String> {
        let entries = fs::read_dir(built::root().join("tests/cases")).expect("the folder exists");
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut modules: Vec<_> = names
            .filter_map(|name| Some(name.strip_suffix(".cases")?.to_owned()))
            .collect();
        modules.sort();
        modules
    }

    pub fn read(module: &str) -> Table {
        let path = built::root().join(format!("tests/cases/{module}.cases"));
        let text = fs::read_to_string(&path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
        let mut table = Table {
            module: module.to_owned(),
            keys: Vec::new(),
            cases: Vec::new(),
        };
        for (index, line) in text.lines().enumerate() {
            if !line.is_empty() && !line.starts_with('#') && table.add(line).is_none() {
                panic!(
                    "{}:{}: this line is out of place or malformed",
                    path.display(),
                    index + 1
                );
            }
        }
        table
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let (field, value) = line.split_once(": ")?;
        let is_new = self.cases.iter().all(|case| case.name != value);
        match (field, self.cases.last_mut()) {
            ("keys", None) => self.keys.extend(value.split(' ').map(str::to_owned)),
            ("setup", Some(case)) => case.setup += &format!("{value}\n"),
            ("args", Some(case)) => case.args = value.replace("$HERE", &case.folder),
            ("instead", Some(case)) => {
                let (pointer, json) = value.split_once(' ')?;
                case.instead
                    .push((pointer.to_owned(), serde_json::from_str(json).ok()?));
            }
            ("case", _) if is_new => {
                let folder = format!("/srv/{}/{value}", self.module);
                self.cases.push(Case {
                    name: value.to_owned(),
                    folder,
                    ..Case::default()
                });
            }
            _ => return None,
        }
        Some(())
    }

    /// Where Ansible's observations are kept.
    pub fn record_path(&self) -> PathBuf {
        built::root().join(format!("tests/cases/recorded/{}.json", self.module))
    }

    /// Sets up every case and takes it through the phases. `run` runs all cases, in check mode
    /// or not, and gives each one's status and result. Returns what was seen, by case and phase.
    pub fn observe(&self, lab: &Lab, run: impl Fn(bool) -> Vec<(String, Value)>) -> Value {
        let mut seen = json!({});
        for Case {
            name,
            folder,
            setup,
            args,
            ..
        } in &self.cases
        {
            lab.sh(&format!("mkdir -p {folder}; cd {folder}\n{setup}"));
            seen[name] = json!({"setup": setup, "args": args});
        }
        for phase in PHASES {
            let outcomes = run(phase == "check");
            assert_eq!(outcomes.len(), self.cases.len());
            for (case, (status, result)) in self.cases.iter().zip(outcomes) {
                let mut files = Map::new();
                let folder = Path::new(&case.folder);
                lab.inside(|| describe_below(folder, folder, &mut files))
                    .expect("root reads all");
                let result = self.main_keys(&status, &result);
                seen[&case.name][phase] =
                    json!({"status": status, "result": result, "files": files});
            }
        }
        seen
    }

    fn main_keys(&self, status: &str, result: &Value) -> Map<String, Value> {
        // wexec words its messages itself, so of a failure only a program's output is compared.
        let ran = status == "ok" || status == "changed";
        let compared = |key: &&String| ran || ["rc", "stdout", "stderr"].contains(&key.as_str());
        let entry = |key: &String| {
            let value = match key
                .split('.')
                .try_fold(result, |value, level| value.get(level))?
            {
                Value::String(text) => without_backup_stamp(text).into(),
                other => other.clone(),
            };
            Some((key.clone(), value))
        };
        self.keys
            .iter()
            .filter(compared)
            .filter_map(entry)
            .collect()
    }
}

/// `f.PID.DATE@TIME~` becomes `f.BACKUP`.
fn without_backup_stamp(name: &str) -> String {
    match name.rsplitn(3, '.').collect::<Vec<_>>()[..] {
        [time, _, file] if time.contains('@') && time.ends_with('~') => format!("{file}.BACKUP"),
        _ => name.to_owned(),
    }
}

fn describe_below(
    top: &Path,
    folder: &Path,
    files: &mut Map<String, Value>,
) -> std::io::Result<()> {
    let mut paths = fs::read_dir(folder)?
        .map(|e| Ok(e?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        let name = path
            .strip_prefix(top)
            .expect("it is below")
            .to_string_lossy();
        files.insert(without_backup_stamp(&name), describe(&path)?.into());
        if fs::symlink_metadata(&path)?.is_dir() {
            describe_below(top, &path, files)?;
        }
    }
    Ok(())
}

fn describe(path: &Path) -> std::io::Result<String> {
    let metadata = fs::symlink_metadata(path)?;
    // The mode includes the file's kind.
    let mut text = format!(
        "{:06o} {}:{}",
        metadata.mode(),
        metadata.uid(),
        metadata.gid()
    );
    if metadata.mtime() < FIXED_TIMES_END {
        text += &format!(" mtime={}", metadata.mtime());
    }
    if metadata.is_symlink() {
        text += &format!(" -> {}", fs::read_link(path)?.display());
    } else if metadata.is_file() {
        if metadata.atime() < FIXED_TIMES_END && metadata.atime() != metadata.mtime() {
            text += &format!(" atime={}", metadata.atime());
        }
        let mut file = File::options()
            .read(true)
            .custom_flags(libc::O_NOATIME)
            .open(path)?;
        let flags = rustix::fs::ioctl_getflags(&file).map_or(0, |flags| flags.bits());
        if flags != 0 {
            text += &format!(" flags={flags:#x}");
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        text += &format!(" links={} '{}'", metadata.nlink(), bytes.escape_ascii());
    }
    Ok(text)
}

/// One line for each place where two observations differ.
pub fn differences(at: &str, expected: &Value, found: &Value) -> Vec<String> {
    match (expected, found) {
        (Value::Object(ours), Value::Object(theirs)) => {
            let keys = ours
                .keys()
                .chain(theirs.keys().filter(|key| !ours.contains_key(*key)));
            keys.flat_map(|key| differences(&format!("{at}/{key}"), &expected[key], &found[key]))
                .collect()
        }
        _ if expected == found => Vec::new(),
        _ => vec![format!("{at}: expected {expected}, found {found}")],
    }
}

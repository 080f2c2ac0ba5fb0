//! The cases in `tests/cases`, which Ansible and wexec both run. docs/testing.md has the format.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::{Lab, Setup, built};

/// Each case runs in check mode, then for real, then again.
pub const PHASES: [&str; 3] = ["check", "first", "second"];

/// A time before this (2011) was set on purpose; a later one only tells when the case ran.
const FIXED_TIMES_END: i64 = 1_300_000_000;

/// Says how a file system stores a file, which no module chooses.
const EXTENTS_FLAG: u32 = 0x80000;

#[derive(Default)]
pub struct Table {
    pub module: String,
    /// The result keys to compare, with dots between levels.
    keys: Vec<String>,
    /// Each case has a lab of its own.
    isolated: bool,
    /// The lab keeps the machine's Python, and Ansible's modules run on it.
    python: bool,
    prepare: String,
    /// What every case watches and shows.
    evidence: Evidence,
    pub cases: Vec<Case>,
}

/// What is compared besides a case's folder.
#[derive(Clone, Default)]
struct Evidence {
    watch: Vec<String>,
    show: Vec<String>,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    folder: String,
    setup: String,
    evidence: Evidence,
    /// A JSON object, or k=v text.
    pub args: String,
    /// Where wexec differs on purpose: a JSON pointer into the record, and wexec's value.
    pub instead: Vec<(String, Value)>,
}

impl Case {
    /// The arguments as a task holds them.
    pub fn task_args(&self) -> Value {
        serde_json::from_str(&self.args).unwrap_or_else(|_| json!(self.args))
    }

    /// Makes the case's folder, and its starting state.
    pub fn set_up(&self, lab: &Lab) {
        let Case { folder, setup, .. } = self;
        lab.sh(&format!("HERE={folder}; mkdir -p $HERE; cd $HERE\n{setup}"));
    }

    fn files(&self) -> std::io::Result<Map<String, Value>> {
        let mut files = Map::new();
        let folder = Path::new(&self.folder);
        describe_below(folder, folder, &mut files)?;
        for name in &self.evidence.watch {
            let path = Path::new(name);
            if let Ok(metadata) = fs::symlink_metadata(path) {
                files.insert(name.clone(), describe(path)?.into());
                if metadata.is_dir() {
                    describe_below(Path::new(""), path, &mut files)?;
                }
            }
        }
        Ok(files)
    }

    /// The lines that the `show` commands print, whether or not they succeed.
    fn shown(&self, lab: &Lab) -> Vec<String> {
        let shell = lab.program("sh").current_dir(&self.folder);
        let shell = shell.env("HERE", &self.folder).arg("-c");
        let output = shell.arg(self.evidence.show.join("\n")).run();
        output.stdout.lines().map(str::to_owned).collect()
    }
}

impl Evidence {
    fn add(&mut self, field: &str, value: &str) {
        match field {
            "watch" => self.watch.extend(value.split(' ').map(str::to_owned)),
            _ => self.show.push(value.to_owned()),
        }
    }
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
            ..Table::default()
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
            ("isolated", None) => self.isolated = value.parse().ok()?,
            ("python", None) => self.python = value.parse().ok()?,
            ("prepare", None) => self.prepare += &format!("{value}\n"),
            ("watch" | "show", None) => self.evidence.add(field, value),
            ("watch" | "show", Some(case)) => case.evidence.add(field, value),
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
                    evidence: self.evidence.clone(),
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

    /// The Python for Ansible's module to run on.
    pub fn interpreter(&self, venv: &Path) -> PathBuf {
        if self.python {
            "/usr/bin/python3".into()
        } else {
            venv.join("bin/python")
        }
    }

    /// The cases, in groups that share a lab.
    pub fn batches(&self) -> impl Iterator<Item = &[Case]> {
        let size = if self.isolated { 1 } else { usize::MAX };
        self.cases.chunks(size)
    }

    /// Starts a lab for one batch. An error says what this machine lacks.
    pub fn lab(&self, setup: Setup) -> Result<Lab, String> {
        let lab = if self.python { setup.python() } else { setup }.start()?;
        let shell = lab.program("sh").env("CHECKOUT", built::root());
        shell.args(["-ec", &self.prepare]).run().assert_code(0);
        Ok(lab)
    }

    /// Sets up a batch and takes it through the phases. `run` runs its cases in the phase named,
    /// and gives each one's status and result. Adds what was seen to `seen`, by case and phase.
    pub fn observe(
        &self,
        lab: &Lab,
        batch: &[Case],
        seen: &mut Value,
        mut run: impl FnMut(&str) -> Vec<(String, Value)>,
    ) {
        for case in batch {
            case.set_up(lab);
            seen[&case.name] = json!({"setup": case.setup, "args": case.args});
        }
        for phase in PHASES {
            let outcomes = run(phase);
            assert_eq!(outcomes.len(), batch.len());
            for (case, (status, result)) in batch.iter().zip(outcomes) {
                let files = lab.inside(|| case.files()).expect("root reads all");
                let result = self.main_keys(&status, &result);
                let noted = &mut seen[&case.name][phase];
                *noted = json!({"status": status, "result": result, "files": files});
                if !case.evidence.show.is_empty() {
                    noted["shown"] = case.shown(lab).into();
                }
            }
        }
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
        let flags =
            rustix::fs::ioctl_getflags(&file).map_or(0, |flags| flags.bits() & !EXTENTS_FLAG);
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

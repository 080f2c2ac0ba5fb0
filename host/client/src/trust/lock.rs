//! `wexec.lock`: approvals by digest, in a file made to be committed. See docs/security.md.

use std::io;
use std::path::{Path, PathBuf};

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value, value};
use wexec_manifest::{Digest, Grant};

use crate::outcome::error::reason;
use crate::trust::pins::Origins;
use crate::{Approver, Module, Unsandboxed, trust::lock_file, trust::unsandboxed};

const FORMAT: i64 = 1;
/// That of a lock with signers.
pub(crate) const NEWEST_FORMAT: i64 = 2;
const HEADING: &str = "# Modules approved for wexec. Commit this file, and review changes to it.";

/// The approvals in one file, as they were when it was read.
#[derive(Debug, Clone)]
pub struct Lock {
    path: PathBuf,
    /// Keeps comments, and keys that this version does not know.
    pub(crate) document: DocumentMut,
    entries: Vec<Entry>,
    pub(crate) origins: Origins,
    pub(crate) python: Vec<(String, Digest)>,
    has_crlf: bool,
}

#[derive(Debug, Clone)]
struct Entry {
    name: String,
    digest: Digest,
    grants: Vec<String>,
}

/// What becomes of approvals of other components with the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Namesakes {
    /// They stay approved.
    Keep,
    /// They lose their approval.
    Remove,
}

/// What is wrong with a [`Lock`]'s file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// It cannot be read or written.
    #[error("cannot use {}: {why}", path.display())]
    Unusable {
        /// The file, or its folder.
        path: PathBuf,
        /// The system's reason.
        why: String,
    },
    /// Its content is faulty.
    #[error("{} {why}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The fault, and what to do.
        why: String,
    },
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> LockError {
    |error| LockError::Unusable {
        path: path.to_owned(),
        why: reason(&error),
    }
}

impl Lock {
    /// The lock that applies in `folder`: its own, or a parent's within its repository.
    pub fn find(folder: impl AsRef<Path>) -> Result<Lock, LockError> {
        let folder = folder.as_ref();
        let folder = folder.canonicalize().map_err(unusable(folder))?;
        Lock::open(lock_file::locate(&folder))
    }

    /// A file that does not exist approves nothing.
    pub fn open(path: impl Into<PathBuf>) -> Result<Lock, LockError> {
        let path = path.into();
        let text = lock_file::read(&path).map_err(unusable(&path))?;
        let parsed = parse(&text).and_then(|all| unsandboxed::read(&all.0).map(|it| (all, it)));
        match parsed {
            Ok(((document, entries, origins), python)) => Ok(Lock {
                path,
                python,
                document,
                entries,
                origins,
                has_crlf: text.contains("\r\n"),
            }),
            Err(why) => Err(LockError::Invalid { path, why }),
        }
    }

    /// Its file, which need not exist.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether this very component is approved for all of `grants`.
    pub fn approves(&self, module: &Module, grants: &[Grant]) -> bool {
        let lists = |entry: &Entry, grant: &Grant| {
            let key = key(grant);
            let mut rests = (entry.grants.iter()).filter_map(|line| line.strip_prefix(&key));
            rests.any(|rest| rest.is_empty() || rest.starts_with(" ("))
        };
        (self.entries.iter())
            .filter(|entry| entry.digest == module.digest())
            .any(|entry| grants.iter().all(|grant| lists(entry, grant)))
    }

    /// The grants that no other approved component of this name has. `None` if there is no other.
    pub fn new_grants(&self, module: &Module) -> Option<Vec<Grant>> {
        let namesakes: Vec<_> = (self.entries.iter())
            .filter(|entry| entry.name == module.name() && entry.digest != module.digest())
            .collect();
        let mut grants = module.manifest().all_grants();
        grants.retain(|grant| {
            let line = line(module, grant);
            !namesakes.iter().any(|entry| entry.grants.contains(&line))
        });
        (!namesakes.is_empty()).then_some(grants)
    }

    /// Approves every grant of these modules, and saves. What others saved meanwhile is kept.
    pub fn trust(&mut self, modules: &[Module], namesakes: Namesakes) -> Result<(), LockError> {
        self.edit(|lock| {
            let approved = tables(&mut lock.document, "module");
            if namesakes == Namesakes::Remove {
                approved.retain(|table| {
                    let (name, digest) = identity(table);
                    modules.iter().all(|module| module.name() != name)
                        || (modules.iter()).any(|module| module.digest().to_string() == digest)
                });
            }
            modules.iter().for_each(|module| record(approved, module));
        })
    }

    /// Changes the document as it is on disk now, and saves.
    pub(crate) fn edit(&mut self, change: impl FnOnce(&mut Lock)) -> Result<(), LockError> {
        let _turn = lock_file::exclude_writers(&self.path).map_err(unusable(&self.path))?;
        let mut lock = Lock::open(&self.path)?;
        change(&mut lock);
        let ending = if lock.has_crlf { "\r\n" } else { "\n" };
        let text = lock.document.to_string().replace('\n', ending);
        lock_file::replace(&self.path, text.as_bytes()).map_err(unusable(&self.path))?;
        *self = Lock::open(&self.path)?;
        Ok(())
    }
}

impl Approver for Lock {
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        Ok(self.approves(module, grants))
    }

    fn approve_unsandboxed(&self, code: &Unsandboxed) -> Result<bool, LockError> {
        Ok(self.approves_unsandboxed(code))
    }

    fn lock(&self) -> Result<Option<Lock>, LockError> {
        Lock::open(&self.path).map(Some)
    }
}

fn key(grant: &Grant) -> String {
    format!("{} {}", grant.kind.key(), grant.template)
}

/// With its defaults, so that a reviewer sees when one changes.
fn line(module: &Module, grant: &Grant) -> String {
    key(grant) + &module.manifest().untyped_values(grant)
}

pub(crate) fn tables<'a>(document: &'a mut DocumentMut, kind: &str) -> &'a mut ArrayOfTables {
    let item = (document.entry(kind)).or_insert(ArrayOfTables::new().into());
    item.as_array_of_tables_mut().expect("checked when parsed")
}

pub(crate) fn text_at<'a>(table: &'a Table, key: &str) -> &'a str {
    table.get(key).and_then(Item::as_str).unwrap_or_default()
}

fn identity(table: &Table) -> (&str, &str) {
    (text_at(table, "name"), text_at(table, "digest"))
}

fn record(tables: &mut ArrayOfTables, module: &Module) {
    let digest = module.digest().to_string();
    let known = tables.iter().position(|table| identity(table).1 == digest);
    let index = known.unwrap_or_else(|| {
        let is_earlier = |table: &&Table| identity(table) < (module.name(), &*digest);
        let index = tables.iter().take_while(is_earlier).count();
        let mut table = Table::new();
        table["name"] = value(module.name());
        table["digest"] = value(&digest);
        table["grants"] = value(Array::new());
        tables.insert(index, table);
        index
    });
    let table = tables.get_mut(index).expect("found or inserted");
    let listed = table["grants"].as_array_mut().expect("checked when parsed");
    for grant in module.manifest().all_grants() {
        let line = line(module, &grant);
        if !listed.iter().any(|item| item.as_str() == Some(&line)) {
            listed.push_formatted(Value::from(line).decorated("\n    ", ""));
            listed.set_trailing_comma(true);
            listed.set_trailing("\n");
        }
    }
}

/// A complaint reads on from the file's name.
fn parse(text: &str) -> Result<(DocumentMut, Vec<Entry>, Origins), String> {
    let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.trim().is_empty() {
        text = format!("{HEADING}\nformat = {FORMAT}\n");
    }
    if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
        return Err(format!(
            "has a merge conflict at line {}; keep the entries that you trust, and remove the markers",
            index + 1
        ));
    }
    let document = text.parse::<DocumentMut>().map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("is not valid TOML at line {line}: {}", error.message())
    })?;
    match document.get("format").and_then(Item::as_integer) {
        Some(FORMAT..=NEWEST_FORMAT) => {}
        Some(newer) if newer > NEWEST_FORMAT => {
            return Err(format!(
                "has format {newer}, but this wexec reads {NEWEST_FORMAT}; upgrade wexec"
            ));
        }
        _ => return Err(format!("must begin with `format = {FORMAT}`")),
    }
    let entries = read_tables(&document, "module", entry)?;
    let origins = Origins::read(&document)?;
    Ok((document, entries, origins))
}

pub(crate) fn read_tables<T>(
    document: &DocumentMut,
    kind: &str,
    read: impl Fn(&Table) -> Result<T, &'static str>,
) -> Result<Vec<T>, String> {
    let misshapen = || format!("must list {kind}s as [[{kind}]] tables");
    let tables = (document.get(kind))
        .map(|item| item.as_array_of_tables().ok_or_else(misshapen))
        .transpose()?;
    (tables.into_iter().flatten().zip(1..))
        .map(|(table, number)| {
            read(table).map_err(|why| format!("has a faulty [[{kind}]], number {number}: {why}"))
        })
        .collect()
}

fn entry(table: &Table) -> Result<Entry, &'static str> {
    let (name, digest) = identity(table);
    if name.is_empty() {
        return Err("it has no `name`");
    }
    let texts = |list: &Array| -> Option<Vec<String>> {
        (list.iter().map(|item| item.as_str().map(str::to_owned))).collect()
    };
    let grants = table.get("grants").and_then(Item::as_array).and_then(texts);
    Ok(Entry {
        name: name.to_owned(),
        digest: digest.parse()?,
        grants: grants.ok_or("`grants` must be a list of strings")?,
    })
}

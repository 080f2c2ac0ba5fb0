//! `wexec.lock`: approvals by digest, in a file made to be committed. See docs/security.md.

use std::io;
use std::path::{Path, PathBuf};

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value, value};
use wexec_manifest::{Digest, Grant};
use wexec_ssh::Signer;

use super::pins::{Pin, read_pins};
use super::{Approver, Unsandboxed, lock_file, unsandboxed};
use crate::module::Module;
use crate::outcome::LockError;
use crate::support::replace;

const FORMAT: i64 = 1;
/// The format of a lock that has signers.
pub const NEWEST_FORMAT: i64 = 2;
const HEADING: &str = "# Modules approved for wexec. Commit this file, and review changes to it.";

/// The approvals in one file, as they were when it was read.
#[derive(Debug, Clone)]
pub struct Lock {
    path: PathBuf,
    /// The whole file, which keeps comments and the keys that this version does not know.
    pub(super) document: DocumentMut,
    entries: Vec<Entry>,
    pub(super) pins: Vec<Pin>,
    pub(super) signers: Vec<Signer>,
    pub(super) python: Vec<(String, Digest)>,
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

impl Namesakes {
    /// Deals with the tables that have the name of something newly approved, and another digest.
    pub(super) fn apply(self, tables: &mut ArrayOfTables, approved: &[(&str, Digest)]) {
        if self == Namesakes::Remove {
            tables.retain(|table| {
                let (name, digest) = identity(table);
                approved.iter().all(|(other, _)| *other != name)
                    || approved.iter().any(|(_, new)| new.to_string() == digest)
            });
        }
    }
}

/// What is wrong with a lock's content. Each message reads on from the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error(
        "has a merge conflict at line {0}; keep the entries that you trust, and remove the markers"
    )]
    Conflict(usize),
    #[error("is not valid TOML at line {0}: {message}", message = .1.message())]
    Syntax(usize, #[source] Box<toml_edit::TomlError>),
    #[error("has format {0}, but this wexec reads {NEWEST_FORMAT}; upgrade wexec")]
    NewerFormat(i64),
    #[error("must begin with `format = {FORMAT}`")]
    NoFormat,
    #[error("must list {0}s as [[{0}]] tables")]
    NotTables(&'static str),
    #[error("has a faulty [[{0}]], number {1}: {2}")]
    BadTable(&'static str, usize, &'static str),
    #[error("pins {0} twice; keep one")]
    PinnedTwice(String),
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> LockError {
    |error| LockError::Unusable {
        path: path.to_owned(),
        source: error.into(),
    }
}

impl Lock {
    /// Reads the lock that applies in `folder`: its own, or a parent's within its repository.
    pub fn find(folder: impl AsRef<Path>) -> Result<Lock, LockError> {
        let folder = folder.as_ref();
        let folder = folder.canonicalize().map_err(unusable(folder))?;
        Lock::open(lock_file::locate(&folder))
    }

    /// Reads a lock. A file that does not exist approves nothing.
    pub fn open(path: impl Into<PathBuf>) -> Result<Lock, LockError> {
        let path = path.into();
        let text = lock_file::read(&path).map_err(unusable(&path))?;
        Lock::parse(&path, &text).map_err(|error| LockError::Invalid {
            path,
            source: error.into(),
        })
    }

    fn parse(path: &Path, text: &str) -> Result<Lock, ParseError> {
        let document = parse_document(text)?;
        Ok(Lock {
            path: path.to_owned(),
            entries: read_tables(&document, "module", entry)?,
            pins: read_pins(&document)?,
            signers: read_tables(&document, "signer", |table| text_at(table, "key").parse())?,
            python: unsandboxed::read(&document)?,
            has_crlf: text.contains("\r\n"),
            document,
        })
    }

    /// Returns its file, which need not exist.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns whether this very component is approved for all of `grants`.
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

    /// Returns the grants that no other approved component of this name has, or `None` if there is
    /// no other.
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
            let identities = modules.iter().map(|it| (it.name(), it.digest()));
            namesakes.apply(approved, &Vec::from_iter(identities));
            modules.iter().for_each(|module| record(approved, module));
        })
    }

    /// Changes the document as it is on disk now, and saves.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Lock)) -> Result<(), LockError> {
        let _guard = lock_file::exclude_writers(&self.path).map_err(unusable(&self.path))?;
        let mut lock = Lock::open(&self.path)?;
        change(&mut lock);
        let ending = if lock.has_crlf { "\r\n" } else { "\n" };
        let text = lock.document.to_string().replace('\n', ending);
        replace(&self.path, text.as_bytes(), 0o644).map_err(unusable(&self.path))?;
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

/// Returns a grant's line, with its defaults, so that a reviewer sees when one changes.
fn line(module: &Module, grant: &Grant) -> String {
    key(grant) + &module.manifest().untyped_values(grant)
}

pub fn tables<'a>(document: &'a mut DocumentMut, kind: &str) -> &'a mut ArrayOfTables {
    let item = (document.entry(kind)).or_insert(ArrayOfTables::new().into());
    item.as_array_of_tables_mut().expect("checked when parsed")
}

pub fn text_at<'a>(table: &'a Table, key: &str) -> &'a str {
    table.get(key).and_then(Item::as_str).unwrap_or_default()
}

pub fn identity(table: &Table) -> (&str, &str) {
    (text_at(table, "name"), text_at(table, "digest"))
}

/// Inserts a table of these keys and texts where they sort, and returns its index.
pub fn insert_sorted(tables: &mut ArrayOfTables, fields: &[(&str, &str)]) -> usize {
    let is_earlier = |table: &&Table| {
        let theirs = fields.iter().map(|(key, _)| text_at(table, key));
        theirs.lt(fields.iter().map(|(_, text)| *text))
    };
    let index = tables.iter().take_while(is_earlier).count();
    tables.insert(index, Table::from_iter(fields.iter().copied()));
    index
}

fn record(tables: &mut ArrayOfTables, module: &Module) {
    let digest = module.digest().to_string();
    let known = tables.iter().position(|table| identity(table).1 == digest);
    let fields = [("name", module.name()), ("digest", &digest)];
    let index = known.unwrap_or_else(|| insert_sorted(tables, &fields));
    let table = tables.get_mut(index).expect("found or inserted");
    let listed = table["grants"].or_insert(value(Array::new()));
    let listed = listed.as_array_mut().expect("checked when parsed");
    for grant in module.manifest().all_grants() {
        let line = line(module, &grant);
        if !listed.iter().any(|item| item.as_str() == Some(&line)) {
            listed.push_formatted(Value::from(line).decorated("\n    ", ""));
            listed.set_trailing_comma(true);
            listed.set_trailing("\n");
        }
    }
}

fn parse_document(text: &str) -> Result<DocumentMut, ParseError> {
    let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.trim().is_empty() {
        text = format!("{HEADING}\nformat = {FORMAT}\n");
    }
    if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
        return Err(ParseError::Conflict(index + 1));
    }
    let document = text.parse::<DocumentMut>().map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        ParseError::Syntax(line, error.into())
    })?;
    match document.get("format").and_then(Item::as_integer) {
        Some(FORMAT..=NEWEST_FORMAT) => Ok(document),
        Some(newer) if newer > NEWEST_FORMAT => Err(ParseError::NewerFormat(newer)),
        _ => Err(ParseError::NoFormat),
    }
}

/// Reads each `[[kind]]` table. The error of `read` says what is wrong with one.
pub fn read_tables<T>(
    document: &DocumentMut,
    kind: &'static str,
    read: impl Fn(&Table) -> Result<T, &'static str>,
) -> Result<Vec<T>, ParseError> {
    let Some(item) = document.get(kind) else {
        return Ok(Vec::new());
    };
    let tables = item.as_array_of_tables();
    let numbered = tables.ok_or(ParseError::NotTables(kind))?.iter().zip(1..);
    let read = |(table, number)| read(table).map_err(|why| ParseError::BadTable(kind, number, why));
    numbered.map(read).collect()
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

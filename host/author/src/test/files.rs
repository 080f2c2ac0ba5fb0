//! A case's files: putting them in the fake root, and comparing them with what is there.
//!
//! Every path goes through [`FakeRoot::locate`], so no link leads to a real file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use wexec_client::mock::FakeRoot;
use wexec_vars::yaml::Node;

use super::Aborted;
use super::compare::{diff, mismatch};
use super::fields::{Fields, number, pairs, refuse, text};
use crate::Result;

/// The files that a case describes. They are sorted, so a folder comes before what it holds.
#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, FileSpec>);

#[derive(Default)]
struct FileSpec {
    kind: Kind,
    /// A file's bytes or a link's text.
    content: Option<String>,
    mode: Option<u32>,
    owner: Option<Account>,
    group: Option<Account>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    File,
    Directory,
    Link,
    Absent,
}

enum Account {
    Name(String),
    Id(u32),
}

/// The state of whatever is at a path.
#[derive(PartialEq)]
pub struct FileState {
    kind: Kind,
    content: Vec<u8>,
    mode: u32,
    owners: (u32, u32),
}

/// The state of all files in a fake root.
pub struct Snapshot(BTreeMap<PathBuf, FileState>);

impl Files {
    pub fn read(node: &Node) -> Result<Files> {
        let mut files = BTreeMap::new();
        for (key, value) in pairs(node)? {
            let path = PathBuf::from(text(key)?);
            let climbs = path.components().any(|part| part == Component::ParentDir);
            if !path.is_absolute() || climbs || path.parent().is_none() {
                let problem = "this must be an absolute path below `/`, without `..`";
                return Err(refuse(key, problem));
            }
            if files.insert(path, FileSpec::read(value)?).is_some() {
                return Err(refuse(key, "this path is there twice; remove one"));
            }
        }
        Ok(Files(files))
    }

    pub fn put(&self, root: &FakeRoot) -> Result<(), Aborted> {
        let failed = |path: &Path, why| Aborted::MakeFile(path.into(), why);
        for (path, file) in &self.0 {
            file.put(root, path).map_err(|why| failed(path, why))?;
        }
        // Owners and modes come last, when /etc/passwd is there and no folder needs to be written
        // to.
        for (path, file) in self.0.iter().rev() {
            file.set_attributes(root, path)
                .map_err(|why| failed(path, why))?;
        }
        Ok(())
    }

    pub fn differences(&self, root: &FakeRoot) -> Vec<String> {
        let of_one = |(path, file): (&PathBuf, &FileSpec)| {
            let failed = |why| vec![format!("cannot check {}: {why}", path.display())];
            file.differences(root, path).unwrap_or_else(failed)
        };
        self.0.iter().flat_map(of_one).collect()
    }
}

impl FileSpec {
    fn read(node: &Node) -> Result<FileSpec> {
        if node.as_map().is_none() {
            return Ok(FileSpec {
                content: Some(text(node)?),
                ..FileSpec::default()
            });
        }
        let keys = ["content", "link", "state", "mode", "owner", "group"];
        let fields = Fields::of(node, "a file", &keys)?;
        fields.excludes("link", &["content", "state", "mode"])?;
        let link = fields.get("link", text)?;
        let state = fields.or_default("state", Kind::read)?;
        match state {
            Kind::Absent => fields.excludes("state", &["content", "mode", "owner", "group"])?,
            Kind::Directory => fields.excludes("state", &["content"])?,
            _ => {}
        }
        Ok(FileSpec {
            kind: if link.is_some() { Kind::Link } else { state },
            content: link.or(fields.get("content", text)?),
            mode: fields.get("mode", mode)?,
            owner: fields.get("owner", Account::read)?,
            group: fields.get("group", Account::read)?,
        })
    }

    fn put(&self, root: &FakeRoot, path: &Path) -> io::Result<()> {
        let real = root.locate(path, false)?;
        match fs::symlink_metadata(&real) {
            Ok(old) if old.is_dir() && self.kind == Kind::Directory => return Ok(()),
            Ok(old) if old.is_file() && self.kind == Kind::File => {
                return (self.content.as_ref()).map_or(Ok(()), |content| fs::write(real, content));
            }
            Ok(old) if old.is_dir() => fs::remove_dir_all(&real)?,
            Ok(_) => fs::remove_file(&real)?,
            Err(_) => {}
        }
        let content = self.content.as_deref().unwrap_or_default();
        let make_folders = || fs::create_dir_all(real.parent().unwrap_or(&real));
        match self.kind {
            Kind::File => make_folders().and_then(|()| fs::write(&real, content)),
            Kind::Link => make_folders().and_then(|()| symlink(content, &real)),
            Kind::Directory => fs::create_dir_all(&real),
            Kind::Absent => Ok(()),
        }
    }

    fn set_attributes(&self, root: &FakeRoot, path: &Path) -> io::Result<()> {
        let (owner, group) = self.ids(root)?;
        if owner.or(group).is_some() {
            root.set_owner(path, owner, group)?;
        }
        let set =
            |mode| fs::set_permissions(root.locate(path, true)?, Permissions::from_mode(mode));
        self.mode.map_or(Ok(()), set)
    }

    fn ids(&self, root: &FakeRoot) -> io::Result<(Option<u32>, Option<u32>)> {
        let id = |account: &Option<Account>, find: fn(&FakeRoot, &str) -> Option<u32>, file| {
            match account {
                None => Ok(None),
                Some(Account::Id(id)) => Ok(Some(*id)),
                Some(Account::Name(name)) => find(root, name).map(Some).ok_or_else(|| {
                    io::Error::other(format!("the case's {file} does not list `{name}`"))
                }),
            }
        };
        Ok((
            id(&self.owner, FakeRoot::user_id, "/etc/passwd")?,
            id(&self.group, FakeRoot::group_id, "/etc/group")?,
        ))
    }

    fn differences(&self, root: &FakeRoot, path: &Path) -> io::Result<Vec<String>> {
        let (found, subject) = (FileState::at(root, path)?, path.display().to_string());
        if found.kind != self.kind {
            let (expected, found) = (self.kind.noun(), found.kind.noun());
            return Ok(vec![mismatch(&subject, expected, found)]);
        }
        let mut differences = Vec::new();
        let content = self.content.as_ref();
        if let Some(expected) = content.filter(|content| content.as_bytes() != found.content) {
            let found = String::from_utf8_lossy(&found.content);
            differences.push(match self.kind {
                Kind::Link => mismatch(&format!("the link {subject}"), expected, found),
                _ => diff(&subject, expected, &found),
            });
        }
        let (octal, (owner, group)) = (|mode| format!("{mode:04o}"), self.ids(root)?);
        let decimal = |id: u32| id.to_string();
        for (what, expected, found) in [
            ("mode", self.mode.map(octal), octal(found.mode)),
            ("owner", owner.map(decimal), decimal(found.owners.0)),
            ("group", group.map(decimal), decimal(found.owners.1)),
        ] {
            if let Some(expected) = expected.filter(|expected| *expected != found) {
                let subject = format!("the {what} of {subject}");
                differences.push(mismatch(&subject, expected, found));
            }
        }
        Ok(differences)
    }
}

fn mode(node: &Node) -> Result<u32> {
    let mode = (node.as_str()).and_then(|text| u32::from_str_radix(text, 8).ok());
    (mode.filter(|mode| *mode <= 0o7777))
        .ok_or_else(|| refuse(node, "a mode is octal digits in quotes, such as \"0644\""))
}

impl Kind {
    fn read(node: &Node) -> Result<Kind> {
        match node.as_str() {
            Some("file") => Ok(Kind::File),
            Some("directory") => Ok(Kind::Directory),
            Some("absent") => Ok(Kind::Absent),
            _ => Err(refuse(node, "a state is file, directory or absent")),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Kind::File => "a file",
            Kind::Directory => "a folder",
            Kind::Link => "a link",
            Kind::Absent => "nothing",
        }
    }
}

impl Account {
    fn read(node: &Node) -> Result<Account> {
        Ok(match node.as_str() {
            Some(name) => Account::Name(name.to_owned()),
            None => Account::Id(number(node, 0, i64::from(u32::MAX) - 1)? as u32),
        })
    }
}

impl FileState {
    const NOTHING: FileState = FileState {
        kind: Kind::Absent,
        content: Vec::new(),
        mode: 0,
        owners: (0, 0),
    };

    pub fn at(root: &FakeRoot, path: &Path) -> io::Result<FileState> {
        let located = root.locate(path, false);
        let found = located.and_then(|real| Ok((fs::symlink_metadata(&real)?, real)));
        let (metadata, real) = match found {
            Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(FileState::NOTHING);
            }
            other => other?,
        };
        let (kind, content) = if metadata.is_symlink() {
            let text = fs::read_link(real)?.into_os_string();
            (Kind::Link, text.into_encoded_bytes())
        } else if metadata.is_dir() {
            (Kind::Directory, Vec::new())
        } else {
            (Kind::File, with_access(&real, 0o400, || fs::read(&real))?)
        };
        Ok(FileState {
            kind,
            content,
            mode: metadata.permissions().mode() & 0o7777,
            owners: root.owner(path)?,
        })
    }
}

impl Snapshot {
    pub fn of(root: &FakeRoot) -> Result<Snapshot, Aborted> {
        let mut snapshot = Snapshot(BTreeMap::new());
        (snapshot.add(root, Path::new("/"))).map_err(Aborted::ReadFiles)?;
        Ok(snapshot)
    }

    fn add(&mut self, root: &FakeRoot, path: &Path) -> io::Result<()> {
        let found = FileState::at(root, path)?;
        if found.kind == Kind::Directory {
            let real = root.locate(path, false)?;
            with_access(&real, 0o500, || {
                fs::read_dir(&real)?
                    .try_for_each(|entry| self.add(root, &path.join(entry?.file_name())))
            })?;
        }
        self.0.insert(path.to_owned(), found);
        Ok(())
    }

    /// Returns a sentence for each path that is no longer as it was, with a diff if it is a file's
    /// content.
    pub fn changes(&self, later: &Snapshot) -> Vec<String> {
        let paths: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        let change = |path: &PathBuf| {
            let nothing = FileState::NOTHING;
            let [old, new] = [self, later].map(|all| all.0.get(path).unwrap_or(&nothing));
            let [before, after] = [old, new].map(|file| String::from_utf8_lossy(&file.content));
            let subject = format!("{} must stay as it was, and", path.display());
            (old != new).then(|| {
                if before == after {
                    format!("{subject} is changed")
                } else {
                    diff(&subject, &before, &after)
                }
            })
        };
        paths.into_iter().filter_map(change).collect()
    }
}

/// Does `work` with these permission bits added, since an author who is not root cannot read what a
/// module has closed to its owner.
fn with_access<T>(real: &Path, bits: u32, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let own = fs::symlink_metadata(real)?.permissions();
    if own.mode() & bits == bits {
        return work();
    }
    fs::set_permissions(real, Permissions::from_mode(own.mode() | bits))?;
    let done = work();
    fs::set_permissions(real, own).and(done)
}

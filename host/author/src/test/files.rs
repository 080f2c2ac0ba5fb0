//! A case's files: putting them on the stage, and comparing them with what is there.
//!
//! Every path goes through [`Stage::locate`], so no link leads to a real file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use wexec_client::rehearsal::Stage;
use wexec_vars::yaml::Node;

use super::compare::{diff, mismatch};
use super::fields::{Fields, number, pairs, refuse, text};
use crate::Result;

/// Sorted, so a folder comes before what it holds.
#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, Described>);

#[derive(Default)]
struct Described {
    shape: Shape,
    /// A file's bytes or a link's text.
    content: Option<String>,
    mode: Option<u32>,
    owner: Option<Account>,
    group: Option<Account>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Shape {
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

/// What is at a path.
#[derive(PartialEq)]
pub struct Found {
    shape: Shape,
    content: Vec<u8>,
    mode: u32,
    owners: (u32, u32),
}

/// All that is on a stage.
pub struct Snapshot(BTreeMap<PathBuf, Found>);

impl Files {
    pub fn read(node: &Node) -> Result<Files> {
        let mut files = BTreeMap::new();
        for (key, value) in pairs(node)? {
            let path = PathBuf::from(text(key)?);
            let climbs = path.components().any(|part| part == Component::ParentDir);
            if !path.is_absolute() || climbs || path.parent().is_none() {
                return Err(refuse(
                    key,
                    "this must be an absolute path below `/`, without `..`",
                ));
            }
            if files.insert(path, Described::read(value)?).is_some() {
                return Err(refuse(key, "this path is there twice; remove one"));
            }
        }
        Ok(Files(files))
    }

    pub fn put(&self, stage: &Stage) -> Result<(), String> {
        let failed = |path: &Path, why| format!("cannot make {}: {why}", path.display());
        for (path, file) in &self.0 {
            file.put(stage, path).map_err(|why| failed(path, why))?;
        }
        // Afterwards, when /etc/passwd is there and no folder needs to be written to.
        for (path, file) in self.0.iter().rev() {
            file.dress(stage, path).map_err(|why| failed(path, why))?;
        }
        Ok(())
    }

    pub fn differences(&self, stage: &Stage) -> Vec<String> {
        let of_one = |(path, file): (&PathBuf, &Described)| {
            let failed = |why| vec![format!("cannot check {}: {why}", path.display())];
            file.differences(stage, path).unwrap_or_else(failed)
        };
        self.0.iter().flat_map(of_one).collect()
    }
}

impl Described {
    fn read(node: &Node) -> Result<Described> {
        if node.as_map().is_none() {
            return Ok(Described {
                content: Some(text(node)?),
                ..Described::default()
            });
        }
        let keys = ["content", "link", "state", "mode", "owner", "group"];
        let fields = Fields::of(node, "a file", &keys)?;
        fields.excludes("link", &["content", "state", "mode"])?;
        let (link, state) = (
            fields.get("link", text)?,
            fields.or_default("state", Shape::read)?,
        );
        match state {
            Shape::Absent => fields.excludes("state", &["content", "mode", "owner", "group"])?,
            Shape::Directory => fields.excludes("state", &["content"])?,
            _ => {}
        }
        Ok(Described {
            shape: if link.is_some() { Shape::Link } else { state },
            content: link.or(fields.get("content", text)?),
            mode: fields.get("mode", mode)?,
            owner: fields.get("owner", Account::read)?,
            group: fields.get("group", Account::read)?,
        })
    }

    fn put(&self, stage: &Stage, path: &Path) -> io::Result<()> {
        let real = stage.locate(path, false)?;
        match fs::symlink_metadata(&real) {
            Ok(old) if old.is_dir() && self.shape == Shape::Directory => return Ok(()),
            Ok(old) if old.is_file() && self.shape == Shape::File => {
                return (self.content.as_ref()).map_or(Ok(()), |content| fs::write(real, content));
            }
            Ok(old) if old.is_dir() => fs::remove_dir_all(&real)?,
            Ok(_) => fs::remove_file(&real)?,
            Err(_) => {}
        }
        let content = self.content.as_deref().unwrap_or_default();
        let make_folders = || fs::create_dir_all(real.parent().unwrap_or(&real));
        match self.shape {
            Shape::File => make_folders().and_then(|()| fs::write(&real, content)),
            Shape::Link => make_folders().and_then(|()| symlink(content, &real)),
            Shape::Directory => fs::create_dir_all(&real),
            Shape::Absent => Ok(()),
        }
    }

    fn dress(&self, stage: &Stage, path: &Path) -> io::Result<()> {
        let (owner, group) = self.ids(stage)?;
        if owner.or(group).is_some() {
            stage.set_owner(path, owner, group)?;
        }
        let set =
            |mode| fs::set_permissions(stage.locate(path, true)?, Permissions::from_mode(mode));
        self.mode.map_or(Ok(()), set)
    }

    fn ids(&self, stage: &Stage) -> io::Result<(Option<u32>, Option<u32>)> {
        let id = |account: &Option<Account>, find: fn(&Stage, &str) -> Option<u32>, file| {
            match account {
                None => Ok(None),
                Some(Account::Id(id)) => Ok(Some(*id)),
                Some(Account::Name(name)) => find(stage, name).map(Some).ok_or_else(|| {
                    io::Error::other(format!("the case's {file} does not list `{name}`"))
                }),
            }
        };
        Ok((
            id(&self.owner, Stage::user_id, "/etc/passwd")?,
            id(&self.group, Stage::group_id, "/etc/group")?,
        ))
    }

    fn differences(&self, stage: &Stage, path: &Path) -> io::Result<Vec<String>> {
        let (found, subject) = (Found::at(stage, path)?, path.display().to_string());
        if found.shape != self.shape {
            return Ok(vec![mismatch(
                &subject,
                self.shape.noun(),
                found.shape.noun(),
            )]);
        }
        let mut differences = Vec::new();
        let content = self.content.as_ref();
        if let Some(expected) = content.filter(|content| content.as_bytes() != found.content) {
            let found = String::from_utf8_lossy(&found.content);
            differences.push(match self.shape {
                Shape::Link => mismatch(&format!("the link {subject}"), expected, found),
                _ => diff(&subject, expected, &found),
            });
        }
        let (octal, (owner, group)) = (|mode| format!("{mode:04o}"), self.ids(stage)?);
        let decimal = |id: u32| id.to_string();
        for (what, expected, found) in [
            ("mode", self.mode.map(octal), octal(found.mode)),
            ("owner", owner.map(decimal), decimal(found.owners.0)),
            ("group", group.map(decimal), decimal(found.owners.1)),
        ] {
            if let Some(expected) = expected.filter(|expected| *expected != found) {
                differences.push(mismatch(
                    &format!("the {what} of {subject}"),
                    expected,
                    found,
                ));
            }
        }
        Ok(differences)
    }
}

fn mode(node: &Node) -> Result<u32> {
    let mode = node
        .as_str()
        .and_then(|text| u32::from_str_radix(text, 8).ok());
    (mode.filter(|mode| *mode <= 0o7777))
        .ok_or_else(|| refuse(node, "a mode is octal digits in quotes, such as \"0644\""))
}

impl Shape {
    fn read(node: &Node) -> Result<Shape> {
        match node.as_str() {
            Some("file") => Ok(Shape::File),
            Some("directory") => Ok(Shape::Directory),
            Some("absent") => Ok(Shape::Absent),
            _ => Err(refuse(node, "a state is file, directory or absent")),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Shape::File => "a file",
            Shape::Directory => "a folder",
            Shape::Link => "a link",
            Shape::Absent => "nothing",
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

impl Found {
    const NOTHING: Found = Found {
        shape: Shape::Absent,
        content: Vec::new(),
        mode: 0,
        owners: (0, 0),
    };

    pub fn at(stage: &Stage, path: &Path) -> io::Result<Found> {
        let located = stage.locate(path, false);
        let (metadata, real) = match located
            .and_then(|real| Ok((fs::symlink_metadata(&real)?, real)))
        {
            Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Found::NOTHING);
            }
            other => other?,
        };
        let (shape, content) = if metadata.is_symlink() {
            (
                Shape::Link,
                fs::read_link(real)?.into_os_string().into_encoded_bytes(),
            )
        } else if metadata.is_dir() {
            (Shape::Directory, Vec::new())
        } else {
            (Shape::File, with_access(&real, 0o400, || fs::read(&real))?)
        };
        Ok(Found {
            shape,
            content,
            mode: metadata.permissions().mode() & 0o7777,
            owners: stage.owner(path)?,
        })
    }
}

impl Snapshot {
    pub fn of(stage: &Stage) -> Result<Snapshot, String> {
        let mut snapshot = Snapshot(BTreeMap::new());
        let taken = snapshot.add(stage, Path::new("/"));
        taken.map_err(|why| format!("cannot read the case's files: {why}"))?;
        Ok(snapshot)
    }

    fn add(&mut self, stage: &Stage, path: &Path) -> io::Result<()> {
        let found = Found::at(stage, path)?;
        if found.shape == Shape::Directory {
            let real = stage.locate(path, false)?;
            with_access(&real, 0o500, || {
                fs::read_dir(&real)?
                    .try_for_each(|entry| self.add(stage, &path.join(entry?.file_name())))
            })?;
        }
        self.0.insert(path.to_owned(), found);
        Ok(())
    }

    /// A sentence for each path that is no longer as it was, with a diff if it is a file's content.
    pub fn changes(&self, later: &Snapshot) -> Vec<String> {
        let paths: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        let change = |path: &PathBuf| {
            let nothing = Found::NOTHING;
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

/// An author who is not root cannot read what a module has closed to its owner.
fn with_access<T>(real: &Path, bits: u32, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let own = fs::symlink_metadata(real)?.permissions();
    if own.mode() & bits == bits {
        return work();
    }
    fs::set_permissions(real, Permissions::from_mode(own.mode() | bits))?;
    let done = work();
    fs::set_permissions(real, own).and(done)
}

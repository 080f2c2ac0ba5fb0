//! What the result says of each match.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Component, Path, PathBuf};

use file_attributes::text;
use wexec_sdk::files::{Kind, Metadata};
use wexec_sdk::{Map, Result, Value, system};

const PERMISSIONS: [&str; 9] = [
    "xoth", "woth", "roth", "xgrp", "wgrp", "rgrp", "xusr", "wusr", "rusr",
];

/// The names of users and groups, each looked up once.
#[derive(Default)]
pub struct Names {
    users: BTreeMap<u32, String>,
    groups: BTreeMap<u32, String>,
}

impl Names {
    pub fn describe(&mut self, path: &Path, found: &Metadata) -> Result<Map> {
        if let Entry::Vacant(slot) = self.users.entry(found.owner) {
            slot.insert(
                system::user_by_id(found.owner)?
                    .map(|user| user.name)
                    .unwrap_or_default(),
            );
        }
        if let Entry::Vacant(slot) = self.groups.entry(found.group) {
            slot.insert(
                system::group_by_id(found.group)?
                    .map(|group| group.name)
                    .unwrap_or_default(),
            );
        }
        let is = |kind| Value::from(found.kind == kind);
        let has = |bit: usize| Value::from(found.mode >> bit & 1 == 1);
        let keys = [
            ("path", text(&normalized(path))),
            ("mode", format!("{:04o}", found.mode).into()),
            ("isdir", is(Kind::Directory)),
            ("ischr", is(Kind::CharDevice)),
            ("isblk", is(Kind::BlockDevice)),
            ("isreg", is(Kind::File)),
            ("isfifo", is(Kind::Fifo)),
            ("islnk", is(Kind::Symlink)),
            ("issock", is(Kind::Socket)),
            ("uid", found.owner.into()),
            ("gid", found.group.into()),
            ("size", found.size.into()),
            ("inode", found.inode.into()),
            ("dev", found.device.into()),
            ("nlink", found.links.into()),
            ("atime", found.accessed.as_secs_f64().into()),
            ("mtime", found.modified.as_secs_f64().into()),
            ("ctime", found.changed.as_secs_f64().into()),
            ("gr_name", self.groups[&found.group].as_str().into()),
            ("pw_name", self.users[&found.owner].as_str().into()),
            ("isuid", has(11)),
            ("isgid", has(10)),
        ];
        let permissions = PERMISSIONS
            .into_iter()
            .enumerate()
            .map(|(bit, key)| (key, has(bit)));
        let all = keys.into_iter().chain(permissions);
        Ok(all.map(|(key, value)| (key.to_owned(), value)).collect())
    }
}

/// Normalises a path as Python's `os.path.normpath` does: each `..` takes away the name before it.
fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() || plain.has_root() => {
                plain.pop();
            }
            other => plain.push(other),
        }
    }
    plain
}

//! The result keys that describe a file.

use std::path::Path;

use wexec_sdk::files::{self, Kind, Metadata};
use wexec_sdk::{Map, Value, raw_bytes, system};

/// A path as a value of the result.
pub fn text(path: &Path) -> Value {
    raw_bytes::decode_path(path).into()
}

/// Returns the `state` that the `file` module reports for it.
pub fn state_name(metadata: &Metadata) -> &'static str {
    match metadata.kind {
        Kind::Symlink => "link",
        Kind::Directory => "directory",
        _ if metadata.links > 1 => "hard",
        _ => "file",
    }
}

/// Returns the result's keys that describe a file. There are none if nothing can be seen at the
/// path.
pub fn describe(path: &Path, follow: bool) -> Map {
    let Ok(Some(found)) = files::metadata(path, follow) else {
        return Map::new();
    };
    let owner = system::user_by_id(found.owner).ok().flatten();
    let group = system::group_by_id(found.group).ok().flatten();
    let mut keys = Map::new();
    let mut set = |key: &str, value: Value| keys.insert(key.to_owned(), value);
    set("uid", found.owner.into());
    set("gid", found.group.into());
    set(
        "owner",
        owner
            .map_or(found.owner.to_string(), |user| user.name)
            .into(),
    );
    set(
        "group",
        group
            .map_or(found.group.to_string(), |group| group.name)
            .into(),
    );
    set("mode", format!("0{:03o}", found.mode).into());
    set("state", state_name(&found).into());
    set("size", found.size.into());
    if let Ok(Some(label)) = files::label(path, follow) {
        set("secontext", label.into());
    }
    keys
}

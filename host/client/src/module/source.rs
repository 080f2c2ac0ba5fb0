//! The controller's files that a call names. An agent can ask for these, by number, and no others.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_cache::FileVersion;
use parking_lot::Mutex;
use sha1::{Digest, Sha1};
use wexec_wire::{CHUNK, Item, ItemKind};

use crate::support::{Cause, open_regular};

/// The size up to which a file travels with the call, while the call has room.
const MAX_INLINE_FILE: u64 = 64 << 10;
const MAX_INLINE_TOTAL: u64 = 256 << 10;
const MAX_ITEMS: usize = 1_000_000;
const MAX_DEPTH: usize = 256;

type Sha1Digest = [u8; 20];

/// A file or folder of a `source` argument that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {0} on the controller: {1}")]
pub struct UnreadableSource(PathBuf, #[source] Cause);

/// The digests of files, kept so that a large one is hashed once however many hosts get it.
#[derive(Default)]
pub struct Digests(Mutex<HashMap<FileVersion, Arc<Mutex<Option<Sha1Digest>>>>>);

impl Digests {
    pub fn of(&self, path: &Path) -> io::Result<Sha1Digest> {
        let mut file = open_regular(path)?;
        let version = FileVersion::of(&file.metadata()?);
        let slot = self.0.lock().entry(version).or_default().clone();
        let mut known = slot.lock();
        if let Some(digest) = *known {
            return Ok(digest);
        }
        let (mut hasher, mut buffer) = (Sha1::new(), vec![0; CHUNK]);
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        Ok(*known.insert(hasher.finalize().into()))
    }
}

#[derive(Clone)]
pub enum Content {
    Bytes(Arc<[u8]>),
    File(PathBuf, FileVersion),
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::File(_, version) => version.size,
        }
    }

    /// Returns a reader of all of them in order, with one open at a time.
    pub fn concatenate(contents: Vec<Content>) -> Box<dyn Read + Send> {
        Box::new(Concatenated {
            current: Box::new(io::empty()),
            rest: contents.into_iter(),
        })
    }

    pub fn open(self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Content::Bytes(bytes) => Box::new(io::Cursor::new(bytes)),
            Content::File(path, version) => Box::new(Unchanged {
                file: open_regular(&path)?,
                path,
                version,
            }),
        })
    }
}

struct Concatenated {
    current: Box<dyn Read + Send>,
    rest: std::vec::IntoIter<Content>,
}

impl Read for Concatenated {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            match self.rest.next() {
                Some(next) => self.current = next.open()?,
                None => return Ok(length),
            }
        }
    }
}

/// A reader of a file, which fails at its end if the file is not the one that was hashed.
struct Unchanged {
    file: File,
    path: PathBuf,
    version: FileVersion,
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        if length == 0 && FileVersion::of(&self.file.metadata()?) != self.version {
            let path = self.path.display();
            return Err(io::Error::other(format!(
                "{path} changed on the controller while it was being sent"
            )));
        }
        Ok(length)
    }
}

/// The content of each item of a call's sources, by its number. Only files have any.
#[derive(Default)]
pub struct SourceFiles {
    contents: Vec<Option<Content>>,
    inline_bytes: u64,
}

impl SourceFiles {
    /// Returns the contents of these items, unless one is not a file or they are more than there are.
    pub fn get_all(&self, items: &[u32]) -> Option<Vec<Content>> {
        if items.len() > self.contents.len() {
            return None;
        }
        let get = |item: &u32| self.contents.get(*item as usize)?.clone();
        items.iter().map(get).collect()
    }

    pub fn add_bytes(&mut self, bytes: Arc<[u8]>) -> Item {
        let mut item = blank(ItemKind::File, 0o644);
        self.describe(&mut item, &bytes);
        self.contents.push(Some(Content::Bytes(bytes)));
        item
    }

    pub fn add_path(
        &mut self,
        path: &Path,
        follows_links: bool,
        digests: &Digests,
    ) -> Result<Vec<Item>, UnreadableSource> {
        let mut scan = Scan {
            files: self,
            follows_links,
            digests,
            items: Vec::new(),
            ancestors: Vec::new(),
        };
        scan.visit(path, Path::new(""))?;
        Ok(scan.items)
    }

    fn describe(&mut self, item: &mut Item, bytes: &[u8]) {
        item.size = bytes.len() as u64;
        item.sha1 = Sha1::digest(bytes).into();
        if item.size <= MAX_INLINE_FILE && self.inline_bytes + item.size <= MAX_INLINE_TOTAL {
            self.inline_bytes += item.size;
            item.bytes = Some(bytes.to_vec().into());
        }
    }
}

fn blank(kind: ItemKind, mode: u32) -> Item {
    Item {
        name: Default::default(),
        kind,
        link: None,
        mode: mode & 0o7777,
        size: 0,
        sha1: [0; 20],
        bytes: None,
    }
}

struct Scan<'a> {
    files: &'a mut SourceFiles,
    follows_links: bool,
    digests: &'a Digests,
    items: Vec<Item>,
    /// The folders that we are in, by device and inode.
    ancestors: Vec<(u64, u64)>,
}

impl Scan<'_> {
    fn visit(&mut self, path: &Path, name: &Path) -> Result<(), UnreadableSource> {
        let unreadable = |error: io::Error| UnreadableSource(path.to_owned(), error.into());
        let Some(identity) = self.add(path, name).map_err(unreadable)? else {
            return Ok(());
        };
        let children =
            fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.file_name())).collect());
        let mut children: Vec<_> = children.map_err(unreadable)?;
        children.sort_unstable();
        self.ancestors.push(identity);
        children
            .iter()
            .try_for_each(|child| self.visit(&path.join(child), &name.join(child)))?;
        self.ancestors.pop();
        Ok(())
    }

    /// Returns the file or folder that is sent in place of a link. One that dangles, loops or leads
    /// to a device, such as `/dev/null`, stays a link.
    fn follow_link(&self, link: &Path) -> Option<Metadata> {
        let found = self.follows_links.then(|| fs::metadata(link).ok())??;
        let loops = self.ancestors.contains(&(found.dev(), found.ino()));
        (found.is_file() || found.is_dir() && !loops).then_some(found)
    }

    /// Adds one item. Returns its device and inode if it is a folder that is to be entered.
    fn add(&mut self, path: &Path, name: &Path) -> io::Result<Option<(u64, u64)>> {
        if self.items.len() == MAX_ITEMS || self.ancestors.len() == MAX_DEPTH {
            let why =
                format!("a source holds at most {MAX_ITEMS} entries, {MAX_DEPTH} folders deep");
            return Err(io::Error::other(why));
        }
        let link = fs::read_link(path).ok();
        let found = if link.is_some() && !self.items.is_empty() {
            self.follow_link(path)
        } else {
            Some(fs::metadata(path)?)
        };
        let (mut item, content) = match &found {
            None => (blank(ItemKind::BrokenLink, 0o777), None),
            Some(found) if found.is_dir() => (blank(ItemKind::Directory, found.mode()), None),
            Some(found) => {
                // Merely opening a device can set it off.
                if !found.is_file() {
                    return Err(io::Error::other(
                        "it is a FIFO, a socket or a device, not a regular file",
                    ));
                }
                let mut item = blank(ItemKind::File, found.mode());
                if found.len() <= MAX_INLINE_FILE {
                    let mut bytes = Vec::new();
                    open_regular(path)?.read_to_end(&mut bytes)?;
                    self.files.describe(&mut item, &bytes);
                } else {
                    (item.size, item.sha1) = (found.len(), self.digests.of(path)?);
                }
                let content = Content::File(path.to_owned(), FileVersion::of(found));
                (item, Some(content))
            }
        };
        item.name = name.as_os_str().as_bytes().to_vec().into();
        item.link = link.map(|text| text.into_os_string().into_vec().into());
        self.items.push(item);
        self.files.contents.push(content);
        let folder = found.filter(Metadata::is_dir);
        Ok(folder.map(|found| (found.dev(), found.ino())))
    }
}

//! The `transfer` capability: the controller's files that the call's arguments name.

mod kept;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use wexec_wire::{Item, ItemKind, Sink, Source};

pub use self::kept::KEPT;
use super::context::TransferId;
use super::files::{Content, Expected, Files, Need};
use crate::bindings::files::{Kind, ReplaceOptions, Replaced};
use crate::bindings::transfer::{self as wit, Host};
use crate::bindings::{HostError, Result, Stop, denied};
use crate::call::{CallChannel, Effect};
use crate::disk::{as_path, copy_chunks, digest, into_bytes, read_all, rewound};

/// The largest file that is asked for together with others.
const MAX_SMALL_BYTES: u64 = 1 << 20;
/// The size at which such a batch ends.
const MAX_BATCH_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct TransferState {
    /// The items of all sources, in order.
    items: Arc<[Item]>,
    /// Each source's argument, and its part of `items`.
    arguments: Vec<(String, Range<usize>)>,
    sinks: Vec<Sink>,
    /// The items that were fetched before the module asked for them.
    prefetched: HashMap<u32, Vec<u8>>,
    /// The first item that has not been considered for that.
    looked_ahead_to: u32,
    /// Whether a file has differed. From then on, reading one twice is worth a saved round trip.
    has_changed_a_file: bool,
}

impl TransferState {
    pub fn grant(&mut self, sources: Vec<Source>, sinks: Vec<Sink>) {
        let mut items = Vec::new();
        for source in sources {
            let ids = items.len()..items.len() + source.items.len();
            self.arguments.push((source.argument, ids));
            items.extend(source.items);
        }
        (self.items, self.sinks) = (items.into(), sinks);
    }
}

capability!(transfer => Transfer(all) {
    state: &'a mut TransferState = &mut all.transfer,
    files: Files<'a> = all.files.view(&all.call, &mut all.table, &all.process),
});

fn content<'a>(items: &'a [Item], id: u32, channel: &'a dyn CallChannel) -> Result<Content<'a>> {
    let Some(item) = (items.get(id as usize)).filter(|item| item.kind == ItemKind::File) else {
        let why = format!("item {id} is not a file of this call's sources");
        return Err(HostError::invalid(why));
    };
    Ok(match &item.bytes {
        Some(bytes) => Content::Bytes(bytes),
        None => Content::Item(item, id, channel),
    })
}

fn not_named(argument: &str, kind: &str) -> HostError {
    denied!("{argument:?} is not an argument of type `{kind}` that the operator gave")
}

impl Transfer<'_> {
    /// When a folder is copied and one small file differs, those that follow it and differ too are
    /// fetched in the same round trip. Returns this item's bytes, if they came that way.
    fn look_ahead(&mut self, id: u32, path: &Path) -> Result<Option<Vec<u8>>> {
        let items = self.state.items.clone();
        let own_name = as_path(&items[id as usize].name);
        let top = path.ancestors().nth(own_name.iter().count());
        // Check mode needs the bytes only for a diff.
        let needs_bytes = !self.call.check || self.call.diff;
        let Some(top) = top.filter(|top| needs_bytes && top.join(own_name) == path) else {
            return Ok(self.state.prefetched.remove(&id));
        };
        self.prefetch(id, &|this, next, item| {
            let by_content = next != id || this.state.has_changed_a_file;
            this.differs(&top.join(as_path(&item.name)), item, by_content)
        })
    }

    /// If this item is small and needed, fetches it with the following ones that are.
    fn prefetch(
        &mut self,
        id: u32,
        is_needed: &dyn Fn(&Self, u32, &Item) -> bool,
    ) -> Result<Option<Vec<u8>>> {
        let items = self.state.items.clone();
        if id < self.state.looked_ahead_to || items.len() == 1 {
            return Ok(self.state.prefetched.remove(&id));
        }
        let (mut wanted, mut total) = (Vec::new(), 0);
        for (next, item) in (id..).zip(&items[id as usize..]) {
            self.call.control.progress()?;
            self.state.looked_ahead_to = next + 1;
            let is_small =
                item.kind == ItemKind::File && item.bytes.is_none() && item.size <= MAX_SMALL_BYTES;
            if is_small && is_needed(self, next, item) {
                wanted.push(next);
                total += item.size;
            }
            if wanted.is_empty() || total > MAX_BATCH_BYTES {
                break;
            }
        }
        self.state.prefetched.clear();
        if wanted.is_empty() {
            return Ok(None);
        }
        let Some(mut batch) = self.call.channel.fetch_all(wanted.clone()) else {
            return Ok(None);
        };
        // After a failure each file is asked for alone, so that the error names the right one.
        if let Ok(bytes) = read_all(&self.call.control, &mut batch, total)
            && bytes.len() as u64 == total
        {
            let mut rest = &bytes[..];
            for next in wanted {
                let own;
                (own, rest) = rest.split_at(items[next as usize].size as usize);
                self.state.prefetched.insert(next, own.to_vec());
            }
        }
        Ok(self.state.prefetched.remove(&id))
    }

    /// Whether the file at `path` differs from the item. One of the right size is read only if
    /// `by_content`, since placing it reads it anyway.
    fn differs(&self, path: &Path, item: &Item, by_content: bool) -> bool {
        let Ok(at) = self.files.resolve(path, Need::Write, false) else {
            return false;
        };
        match at.stat() {
            Ok(Some(stat)) if stat.st_size as u64 == item.size => {
                let digest = || {
                    let (mut file, _) = at.open_regular(rustix::fs::OFlags::RDONLY)?;
                    digest::<sha1::Sha1>(&self.call.control, &mut file)
                };
                by_content && digest().is_ok_and(|digest| digest != item.sha1)
            }
            found => found.is_ok(),
        }
    }
}

impl Host for Transfer<'_> {
    fn items(&mut self, argument: String) -> Result<Vec<wit::Item>> {
        self.call.control.proceed()?;
        let (items, arguments) = (&self.state.items, &self.state.arguments);
        let known = arguments.iter().find(|(name, _)| *name == argument);
        let (_, ids) = known.ok_or_else(|| not_named(&argument, "source"))?;
        let describe = |(id, item): (usize, &Item)| wit::Item {
            id: id as u32,
            name: item.name.to_vec(),
            kind: match item.kind {
                ItemKind::File => Kind::File,
                ItemKind::Directory => Kind::Directory,
                ItemKind::BrokenLink => Kind::Symlink,
            },
            link: item.link.as_ref().map(|text| text.to_vec()),
            mode: item.mode,
            size: item.size,
            sha1: match item.kind {
                ItemKind::File => hex::encode(item.sha1),
                _ => String::new(),
            },
        };
        Ok(ids.clone().zip(&items[ids.clone()]).map(describe).collect())
    }

    fn read(&mut self, id: u32) -> Result<Vec<u8>> {
        let (call, items) = (self.call, self.state.items.clone());
        call.host_call("read", "the controller's file", || {
            let content = content(&items, id, &*call.channel)?;
            let limit = call.control.limits.memory;
            if content.size() > limit {
                let what = "asked to read a source of more than";
                return Err(Stop::oversized("memory", what, limit, "").into());
            }
            call.start_moving(TransferId::Item(id));
            match self.prefetch(id, &|_, _, _| true)? {
                Some(bytes) => Ok(bytes),
                None => read_all(&call.control, &mut content.open()?, content.size()),
            }
        })
    }

    fn place(&mut self, id: u32, path: Vec<u8>, options: ReplaceOptions) -> Result<Replaced> {
        let (call, items, path) = (self.call, self.state.items.clone(), as_path(&path));
        call.host_call("write", path.display(), || {
            let content = content(&items, id, &*call.channel)?;
            call.start_moving(TransferId::Item(id));
            let early = self.look_ahead(id, path)?;
            let content = early.as_deref().map_or(content, Content::Bytes);
            let replaced =
                (self.files).replace_file(path, &content, Expected::Anything, &options)?;
            self.state.has_changed_a_file |= replaced.content_changed;
            Ok(replaced)
        })
    }

    fn keep(&mut self, id: u32) -> Result<Vec<u8>> {
        let (call, items) = (self.call, &self.state.items);
        call.host_call("keep", "the controller's file", || {
            let content = content(items, id, &*call.channel)?;
            call.start_moving(TransferId::Item(id));
            let cache = self.files.state.scratch.parent();
            kept::keep(cache, &items[id as usize], &content, &call.control).map(into_bytes)
        })
    }

    fn send(&mut self, path: Vec<u8>, argument: String) -> Result<bool> {
        let (call, sinks) = (self.call, &mut self.state.sinks);
        self.files.on_path("send", &path, |files, path| {
            let known = sinks.iter().position(|sink| sink.argument == argument);
            let index = known.ok_or_else(|| not_named(&argument, "sink"))?;
            let (file, stat) = files.open_regular(path)?;
            call.start_moving_file(&stat);
            if let Some(theirs) = sinks[index].sha1.take()
                && digest::<sha1::Sha1>(&call.control, &mut &file)? == theirs
            {
                return Ok(false);
            }
            if !call.check {
                let mut sink = call.channel.send(index as u32);
                let mut write = |chunk: &[u8]| Ok(sink.write_all(chunk)?);
                copy_chunks(&call.control, &mut rewound(&file)?, &mut write)?;
                sink.flush()?;
            }
            let path = path.display().to_string();
            call.record().effect(Effect::Send { path, argument });
            Ok(true)
        })
    }
}

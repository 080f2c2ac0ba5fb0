//! The `transfer` capability: the controller's files that the call's arguments name.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;

use wexec_wire::{ItemKind, Limits, Sink, Source};

use crate::Controller;
use crate::bindings::files::{Kind, ReplaceOptions, Replaced};
use crate::bindings::transfer::{Host, Item};
use crate::bindings::types::ErrorKind;
use crate::control::Stop;
use crate::fault::{Fault, Result};
use crate::files::{Content, Expected, Need, digest, pour, rewound};
use crate::kept::keep;
use crate::record::Change;
use crate::state::{Cargo, State};

/// Files up to this size are asked for together, up to this much at a time.
const MAX_SMALL_BYTES: u64 = 1 << 20;
const MAX_BATCH_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Sources {
    /// Of all sources, in order.
    items: Arc<[wexec_wire::Item]>,
    arguments: Vec<(String, Range<usize>)>,
    sinks: Vec<Sink>,
    /// Items that came ahead of their turn, and the first that was not considered for that.
    early: HashMap<u32, Vec<u8>>,
    looked_ahead_to: u32,
    /// From then on, it is worth reading a file twice to save a round trip.
    has_changed_a_file: bool,
}

impl Sources {
    pub fn new(sources: Vec<Source>, sinks: Vec<Sink>) -> Sources {
        let (mut items, mut arguments) = (Vec::new(), Vec::new());
        for source in sources {
            arguments.push((
                source.argument,
                items.len()..items.len() + source.items.len(),
            ));
            items.extend(source.items);
        }
        Sources {
            items: items.into(),
            arguments,
            sinks,
            ..Sources::default()
        }
    }
}

fn content<'a>(
    items: &'a [wexec_wire::Item],
    id: u32,
    controller: &'a dyn Controller,
) -> Result<Content<'a>> {
    match items
        .get(id as usize)
        .filter(|item| item.kind == ItemKind::File)
    {
        Some(wexec_wire::Item {
            bytes: Some(bytes), ..
        }) => Ok(Content::Bytes(bytes)),
        Some(item) => Ok(Content::Item {
            id,
            item,
            controller,
        }),
        None => Err(Fault::new(
            ErrorKind::Invalid,
            format!("item {id} is not a file of this call's sources"),
        )),
    }
}

fn not_named(argument: &str, kind: &str) -> Fault {
    let message =
        format!("denied: {argument:?} is not an argument of type `{kind}` that the operator gave");
    Fault::new(ErrorKind::Denied, message)
}

impl State {
    /// When a folder is copied and one small file differs, those that follow it and differ too are
    /// fetched in the same round trip. Returns this item's bytes, if they came that way.
    fn look_ahead(&mut self, id: u32, path: &Path) -> Result<Option<Vec<u8>>> {
        let items = self.sources.items.clone();
        let name = |item: &wexec_wire::Item| Path::new(OsStr::from_bytes(&item.name)).to_owned();
        let own_name = name(&items[id as usize]);
        let top = path
            .ancestors()
            .nth(own_name.iter().count())
            .filter(|top| top.join(&own_name) == path);
        // Check mode needs the bytes only for a diff.
        let Some(top) = top.filter(|_| !self.check || self.diff) else {
            return Ok(self.sources.early.remove(&id));
        };
        self.fetch_early(id, &|state, next, item| {
            let by_content = next != id || state.sources.has_changed_a_file;
            state.differs(&top.join(name(item)), item, by_content)
        })
    }

    /// If this item is small and needed, fetches it with the following ones that are.
    fn fetch_early(
        &mut self,
        id: u32,
        is_needed: &dyn Fn(&State, u32, &wexec_wire::Item) -> bool,
    ) -> Result<Option<Vec<u8>>> {
        let items = self.sources.items.clone();
        if id < self.sources.looked_ahead_to || items.len() == 1 {
            return Ok(self.sources.early.remove(&id));
        }
        let (mut wanted, mut total) = (Vec::new(), 0);
        for (next, item) in (id..).zip(&items[id as usize..]) {
            self.control.progress()?;
            self.sources.looked_ahead_to = next + 1;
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
        self.sources.early.clear();
        let controller = self.controller.clone();
        let Some(mut batch) = (!wanted.is_empty())
            .then(|| controller.fetch_all(wanted.clone()))
            .flatten()
        else {
            return Ok(None);
        };
        let mut bytes = Vec::with_capacity(total as usize);
        let received = pour(&self.control, &mut batch, &mut |chunk| {
            bytes.extend_from_slice(chunk);
            Ok(())
        });
        // After a failure each file is asked for alone, so that the error names the right one.
        if received.is_ok() && bytes.len() as u64 == total {
            let mut rest = &bytes[..];
            for next in wanted {
                let own;
                (own, rest) = rest.split_at(items[next as usize].size as usize);
                self.sources.early.insert(next, own.to_vec());
            }
        }
        Ok(self.sources.early.remove(&id))
    }

    /// A file of the right size is read only if `by_content`, since placing it reads it anyway.
    fn differs(&self, path: &Path, item: &wexec_wire::Item, by_content: bool) -> bool {
        let Ok(at) = self.paths.resolve(path, Need::Write, false) else {
            return false;
        };
        match at.stat() {
            Ok(Some(stat)) if stat.st_size as u64 == item.size => {
                let digest = || {
                    digest::<sha1::Sha1>(
                        &self.control,
                        &mut at.open_regular(rustix::fs::OFlags::RDONLY)?.0,
                    )
                };
                by_content && digest().is_ok_and(|digest| digest != item.sha1)
            }
            found => found.is_ok(),
        }
    }
}

impl Host for State {
    fn items(&mut self, argument: String) -> Result<Vec<Item>> {
        self.control.proceed()?;
        let Sources {
            items, arguments, ..
        } = &self.sources;
        let known = arguments.iter().find(|(name, _)| *name == argument);
        let (_, ids) = known.ok_or_else(|| not_named(&argument, "source"))?;
        let describe = |(id, item): (usize, &wexec_wire::Item)| Item {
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
            sha1: if item.kind == ItemKind::File {
                hex::encode(item.sha1)
            } else {
                String::new()
            },
        };
        Ok(ids.clone().zip(&items[ids.clone()]).map(describe).collect())
    }

    fn read(&mut self, id: u32) -> Result<Vec<u8>> {
        let (items, controller) = (self.sources.items.clone(), self.controller.clone());
        self.host_call("read", "the controller's file", |state| {
            let content = content(&items, id, &*controller)?;
            let limit = state.control.limits.memory;
            if content.size() > limit {
                let what = format!(
                    "asked to read a source of more than {}",
                    Limits::show_size(limit)
                );
                return Err(Stop::limit("memory", what).into());
            }
            state.start_moving(Cargo::Item(id));
            if let Some(bytes) = state.fetch_early(id, &|_, _, _| true)? {
                return Ok(bytes);
            }
            let mut bytes = Vec::with_capacity(content.size() as usize);
            pour(&state.control, &mut content.open()?, &mut |chunk| {
                bytes.extend_from_slice(chunk);
                Ok(())
            })?;
            Ok(bytes)
        })
    }

    fn place(&mut self, id: u32, path: Vec<u8>, options: ReplaceOptions) -> Result<Replaced> {
        let (items, controller) = (self.sources.items.clone(), self.controller.clone());
        self.on_path("write", &path, |state, path| {
            let content = content(&items, id, &*controller)?;
            state.start_moving(Cargo::Item(id));
            let early = state.look_ahead(id, path)?;
            let content = early.as_deref().map_or(content, Content::Bytes);
            let replaced = state.replace_file(path, &content, Expected::Anything, &options)?;
            state.sources.has_changed_a_file |= replaced.content_changed;
            Ok(replaced)
        })
    }

    fn keep(&mut self, id: u32) -> Result<Vec<u8>> {
        let (items, controller) = (self.sources.items.clone(), self.controller.clone());
        self.host_call("keep", "the controller's file", |state| {
            let content = content(&items, id, &*controller)?;
            state.start_moving(Cargo::Item(id));
            let item = &items[id as usize];
            let path = keep(state.scratch.parent(), item, &content, &state.control)?;
            Ok(path.into_os_string().into_vec())
        })
    }

    fn send(&mut self, path: Vec<u8>, argument: String) -> Result<bool> {
        self.on_path("send", &path, |state, path| {
            let known = state
                .sources
                .sinks
                .iter()
                .position(|sink| sink.argument == argument);
            let index = known.ok_or_else(|| not_named(&argument, "sink"))?;
            let (file, stat) = state.open_regular(path)?;
            state.start_moving_file(&stat);
            if let Some(theirs) = state.sources.sinks[index].sha1.take()
                && digest::<sha1::Sha1>(&state.control, &mut &file)? == theirs
            {
                return Ok(false);
            }
            if !state.check {
                let mut sink = state.controller.send(index as u32);
                pour(&state.control, &mut rewound(&file)?, &mut |chunk| {
                    Ok(sink.write_all(chunk)?)
                })?;
                sink.flush()?;
            }
            state
                .control
                .record
                .lock()
                .change(Change::Send, path, Some(argument.as_ref()));
            Ok(true)
        })
    }
}

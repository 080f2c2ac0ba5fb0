//! The `transfer` capability: the controller's files that the call's arguments name.

use std::ops::Range;
use std::sync::Arc;

use wexec_wire::{ItemKind, Limits, Sink, Source};

use crate::Controller;
use crate::bindings::files::{Kind, ReplaceOptions, Replaced};
use crate::bindings::transfer::{Host, Item};
use crate::bindings::types::ErrorKind;
use crate::control::Stop;
use crate::fault::{Fault, Result};
use crate::files::{Content, Expected, digest, pour, rewound};
use crate::record::Change;
use crate::state::{Cargo, State};

#[derive(Default)]
pub struct Sources {
    /// Of all sources, in order.
    items: Arc<[wexec_wire::Item]>,
    arguments: Vec<(String, Range<usize>)>,
    sinks: Vec<Sink>,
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
            state.replace_file(path, &content, Expected::Anything, &options)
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

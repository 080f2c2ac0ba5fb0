//! The new content of a file, wherever it comes from.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use wexec_wire::Item;

use crate::bindings::Result;
use crate::call::{CallChannel, Control};
use crate::disk::{copy_chunks, digest, rewound};

pub enum Content<'a> {
    Bytes(&'a [u8]),
    /// A file of the target, and its size.
    File(File, u64),
    /// A controller's file that was too large to have come with the call, and its number.
    Item(&'a Item, u32, &'a dyn CallChannel),
}

impl Content<'_> {
    pub fn size(&self) -> u64 {
        match self {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::File(_, size) => *size,
            Content::Item(item, ..) => item.size,
        }
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Content::Bytes(bytes) => Box::new(*bytes),
            Content::File(file, _) => Box::new(rewound(file)?),
            Content::Item(_, id, channel) => channel.fetch(*id),
        })
    }

    pub fn equals(&self, old: &File, old_size: u64, control: &Control) -> Result<bool> {
        // Files in /proc claim to be empty.
        let is_size_known = !matches!(self, Content::File(_, 0));
        if is_size_known && old_size != 0 && self.size() != old_size {
            return Ok(false);
        }
        if let Content::Item(item, ..) = self {
            return Ok(digest::<sha1::Sha1>(control, &mut rewound(old)?)? == item.sha1);
        }
        let (mut offset, mut theirs) = (0, Vec::new());
        let compared = copy_chunks(control, &mut self.open()?, &mut |ours| {
            theirs.resize(ours.len(), 0);
            old.read_exact_at(&mut theirs, offset)?;
            offset += ours.len() as u64;
            if theirs != ours {
                return Err(io::Error::other("they differ").into());
            }
            Ok(())
        });
        control.proceed()?;
        Ok(compared.is_ok() && old.read_at(&mut [0], offset)? == 0)
    }
}

//! The new content of a file, wherever it comes from.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;

use wexec_wire::Item;

use super::reader::{digest, pour};
use crate::fault::Result;
use crate::{Control, Controller};

pub enum Content<'a> {
    Bytes(&'a [u8]),
    File {
        file: File,
        size: u64,
    },
    /// On the controller, and too large to have come with the call.
    Item {
        id: u32,
        item: &'a Item,
        controller: &'a dyn Controller,
    },
}

impl Content<'_> {
    pub fn size(&self) -> u64 {
        match self {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::File { size, .. } => *size,
            Content::Item { item, .. } => item.size,
        }
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Content::Bytes(bytes) => Box::new(*bytes),
            Content::File { file, .. } => Box::new(rewound(file)?),
            Content::Item { id, controller, .. } => controller.fetch(*id),
        })
    }

    pub fn equals(&self, old: &File, old_size: u64, control: &Control) -> Result<bool> {
        // Files in /proc claim to be empty.
        let is_size_known = !matches!(self, Content::File { size: 0, .. });
        if is_size_known && old_size != 0 && self.size() != old_size {
            return Ok(false);
        }
        if let Content::Item { item, .. } = self {
            return Ok(digest::<sha1::Sha1>(control, &mut rewound(old)?)? == item.sha1);
        }
        let (mut offset, mut theirs) = (0, Vec::new());
        let compared = pour(control, &mut self.open()?, &mut |ours| {
            theirs.resize(ours.len(), 0);
            old.read_exact_at(&mut theirs, offset)?;
            offset += ours.len() as u64;
            if theirs == ours {
                Ok(())
            } else {
                Err(io::Error::other("they differ").into())
            }
        });
        control.proceed()?;
        Ok(compared.is_ok() && old.read_at(&mut [0], offset)? == 0)
    }
}

pub fn rewound(mut file: &File) -> io::Result<&File> {
    file.rewind().map(|()| file)
}

//! Seeking in a file, which the host reads only forwards: it is cut into pieces in scratch.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use wexec_sdk::{Result, files};

const PIECE: u64 = 256 << 10;

pub struct Pieces {
    folder: PathBuf,
    size: u64,
    position: u64,
    held: Option<(u64, Vec<u8>)>,
}

impl Pieces {
    pub fn new(mut file: impl Read) -> Result<Pieces> {
        let (folder, mut size) = (files::scratch()?, 0);
        let mut piece = Vec::with_capacity(PIECE as usize);
        while file.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
            files::append(folder.join((size / PIECE).to_string()), &piece)?;
            size += piece.len() as u64;
            piece.clear();
        }
        Ok(Pieces {
            folder,
            size,
            position: 0,
            held: None,
        })
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let number = self.position / PIECE;
        let piece = match self.held.take() {
            Some((held, piece)) if held == number => piece,
            _ => files::read(self.folder.join(number.to_string()))
                .map_err(|why| io::Error::other(why.to_string()))?,
        };
        let length = (&piece[(self.position % PIECE) as usize..]).read(buffer)?;
        self.held = Some((number, piece));
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Pieces {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

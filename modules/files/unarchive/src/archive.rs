//! The entries of an archive, whatever its format.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tar::EntryType;
use wexec_sdk::files::{self, Reader};
use wexec_sdk::{Error, Result, bail};
use zip::ZipArchive;
use zip::extra_fields::ExtraField;

use crate::pieces::Pieces;

const BUFFER: usize = 256 << 10;
const MAX_LINK_BYTES: u64 = 4096;

pub struct Entry<'a> {
    pub name: Vec<u8>,
    pub kind: Kind,
    pub mode: u32,
    pub modified: i64,
    /// The user and the group, which only tar records.
    pub accounts: Option<[Account; 2]>,
    pub size: u64,
    pub content: &'a mut dyn Read,
}

pub enum Kind {
    File,
    Folder,
    Link(Vec<u8>),
    HardLink(Vec<u8>),
    /// A device or a named pipe.
    Special,
}

pub struct Account {
    pub name: String,
    pub id: u32,
}

type Visit<'a> = &'a mut dyn FnMut(Entry) -> Result<()>;

/// An archive on the target, which can be read more than once.
pub struct Archive<'a> {
    path: &'a Path,
    /// A zip file is cut into pieces only once.
    zip: Option<ZipArchive<Pieces>>,
}

impl<'a> Archive<'a> {
    pub fn new(path: &'a Path) -> Archive<'a> {
        Archive { path, zip: None }
    }

    /// Visits each entry. Returns the name that the result has for the format.
    pub fn read(&mut self, visit: Visit) -> Result<&'static str> {
        let mut file = BufReader::with_capacity(BUFFER, Reader::open(self.path)?);
        let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let handler = if is_gzip { "TgzArchive" } else { "TarArchive" };
        let plain: Box<dyn Read> = match file.fill_buf()? {
            [] => bail!("it is empty"),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                let zip = match &mut self.zip {
                    Some(zip) => zip,
                    none => none.insert(ZipArchive::new(Pieces::new(file)?)?),
                };
                return read_zip(zip, visit).map(|()| "ZipArchive");
            }
            _ if is_gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
                Box::new(bzip2::bufread::MultiBzDecoder::new(file))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                Box::new(lzma_rust2::XzReader::new(file, true))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(Zstd(file, FrameDecoder::new()))
            }
            _ => Box::new(file),
        };
        read_tar(BufReader::with_capacity(BUFFER, plain), visit).map(|()| handler)
    }
}

fn read_tar(plain: impl Read, visit: Visit) -> Result<()> {
    let mut archive = tar::Archive::new(plain);
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry.map_err(|why| match index {
            0 => Error::new("it is damaged, or neither a tar nor a zip file"),
            _ => Error::new(format!("it is cut short or damaged: {why}")),
        })?;
        let (header, name) = (entry.header(), entry.path_bytes().into_owned());
        let target = || entry.link_name_bytes().unwrap_or_default().into_owned();
        let kind = match header.entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink => Kind::Link(target()),
            EntryType::Link => Kind::HardLink(target()),
            EntryType::Char | EntryType::Block | EntryType::Fifo => Kind::Special,
            _ if name.ends_with(b"/") => Kind::Folder,
            _ => Kind::File,
        };
        let account = |name: Option<&[u8]>, id: io::Result<u64>| Account {
            name: String::from_utf8_lossy(name.unwrap_or_default()).into_owned(),
            id: id.ok().and_then(|id| id.try_into().ok()).unwrap_or(0),
        };
        let accounts = [
            account(header.username_bytes(), header.uid()),
            account(header.groupname_bytes(), header.gid()),
        ];
        let (mode, modified) = (header.mode()? & 0o7777, header.mtime()?.cast_signed());
        let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
        if extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")) {
            bail!("it holds a sparse file in the pax format; pack it with --format=gnu");
        }
        visit(Entry {
            name,
            kind,
            mode,
            modified,
            accounts: Some(accounts),
            size: entry.size(),
            content: &mut entry,
        })?;
    }
    // A compressed stream has its checksum at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

fn read_zip(archive: &mut ZipArchive<Pieces>, visit: Visit) -> Result<()> {
    let umask = files::umask();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let (kind, usual_mode) = if entry.is_symlink() {
            let mut target = Vec::new();
            entry
                .by_ref()
                .take(MAX_LINK_BYTES)
                .read_to_end(&mut target)?;
            (Kind::Link(target), 0o777)
        } else if entry.is_dir() {
            (Kind::Folder, 0o777)
        } else {
            (Kind::File, 0o666)
        };
        let mode = entry.unix_mode().map(|mode| mode & 0o777);
        let mode = mode.filter(|mode| *mode != 0 && entry.system() == zip::System::Unix);
        let exact = entry.extra_data_fields().find_map(|field| match field {
            ExtraField::ExtendedTimestamp(times) => times.mod_time(),
            _ => None,
        });
        let modified = match exact {
            Some(seconds) => seconds.into(),
            None => local_seconds(entry.last_modified().unwrap_or_default())?,
        };
        visit(Entry {
            name: entry.name()?.as_bytes().to_vec(),
            kind,
            mode: mode.unwrap_or(usual_mode & !umask),
            modified,
            accounts: None,
            size: entry.size(),
            content: &mut entry,
        })?;
    }
    Ok(())
}

fn local_seconds(time: zip::DateTime) -> Result<i64> {
    let day = format!("{}-{}-{}", time.year(), time.month(), time.day());
    let text = format!("{day} {}:{}:{}", time.hour(), time.minute(), time.second());
    Ok(local_time::parse(&text, "%Y-%m-%d %H:%M:%S")?.seconds)
}

/// Reads all frames of a stream, where the library's reader stops after the first.
struct Zstd<R>(R, FrameDecoder);

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Zstd(source, decoder) = self;
        while decoder.can_collect() == 0 {
            if !decoder.is_finished() {
                decoder
                    .decode_blocks(&mut *source, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(io::Error::other)?;
                continue;
            }
            let stated = decoder.get_checksum_from_data();
            if stated.is_some() && stated != decoder.get_calculated_checksum() {
                return Err(io::Error::other("its checksum is wrong"));
            }
            if source.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match decoder.reset(&mut *source) {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    io::copy(&mut source.by_ref().take(length.into()), &mut io::sink())?;
                }
                other => other.map_err(io::Error::other)?,
            }
        }
        decoder.read(buffer)
    }
}

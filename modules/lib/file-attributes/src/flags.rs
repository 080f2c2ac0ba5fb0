//! Inode flags, by the letters of `lsattr` and `chattr`.

use std::path::Path;

use wexec_sdk::{Result, bail, files};

pub struct Flag {
    pub letter: char,
    bit: u32,
    /// The name that `stat` gives it, if any.
    pub name: Option<&'static str>,
}

const fn flag(letter: char, bit: u32, name: Option<&'static str>) -> Flag {
    Flag { letter, bit, name }
}

/// The flags, in the order of `lsattr`.
const FLAGS: [Flag; 22] = [
    flag('s', 0x1, Some("zero")),
    flag('u', 0x2, Some("undelete")),
    flag('S', 0x8, Some("synchronous")),
    flag('D', 0x1_0000, Some("dirsync")),
    flag('i', 0x10, Some("immutable")),
    flag('a', 0x20, Some("append")),
    flag('d', 0x40, Some("nodump")),
    flag('A', 0x80, Some("noatime")),
    flag('c', 0x4, Some("compressed")),
    flag('E', 0x800, Some("encrypted")),
    flag('j', 0x4000, Some("journalled")),
    flag('I', 0x1000, Some("indexed")),
    flag('t', 0x8000, Some("notail")),
    flag('T', 0x2_0000, Some("blockroot")),
    flag('e', 0x8_0000, Some("extents")),
    flag('C', 0x80_0000, Some("nocow")),
    flag('x', 0x200_0000, None),
    flag('F', 0x4000_0000, None),
    flag('N', 0x1000_0000, Some("inline")),
    flag('P', 0x2000_0000, None),
    flag('V', 0x10_0000, None),
    flag('m', 0x400, None),
];

/// The flags that tell how the file system stores the file, which `=` leaves alone.
const STORAGE: &str = "EIeNV";

/// The flags that are set in `bits`.
pub fn set_in(bits: u32) -> impl Iterator<Item = &'static Flag> {
    FLAGS.iter().filter(move |flag| bits & flag.bit != 0)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Change {
    keep: u32,
    add: u32,
}

impl Change {
    pub fn parse(text: &str) -> Result<Change> {
        let bits = bits_of(text.strip_prefix(['+', '-', '=']).unwrap_or(text))?;
        let (keep, add) = match text.chars().next() {
            None | Some('+') => (!0, bits),
            Some('-') => (!bits, 0),
            _ => (bits_of(STORAGE)?, bits),
        };
        Ok(Change { keep, add })
    }

    pub fn apply(self, path: &Path) -> Result<bool> {
        let current = files::flags(path)?.map_or(0, |flags| flags.bits);
        let wanted = current & self.keep | self.add;
        Ok(wanted != current && files::set_flags(path, wanted)?)
    }
}

fn bits_of(letters: &str) -> Result<u32> {
    letters.chars().try_fold(0, |bits, letter| {
        match FLAGS.iter().find(|flag| flag.letter == letter) {
            Some(flag) => Ok(bits | flag.bit),
            None => bail!("`attributes` holds {letter:?}, which is not a flag of chattr"),
        }
    })
}

//! A ZIP file that depends on nothing but its members' names and contents.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

const VERSION: u16 = 20;
const NAMES_ARE_UTF8: u16 = 1 << 11;
const DEFLATED: u16 = 8;
const MIDNIGHT: u16 = 0;
const FIRST_DAY_OF_1980: u16 = 0x21;

/// Returns a ZIP file of these members. The caller keeps counts within 16 bits, and sizes within 32.
pub fn zip_archive(files: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    let (mut out, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in files {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        let deflated = (encoder.write_all(content)).and_then(|()| encoder.finish());
        let deflated = deflated.expect("memory can be written");
        let mut crc = Crc::new();
        crc.update(content);
        let header = [
            short(&[VERSION, NAMES_ARE_UTF8, DEFLATED]),
            short(&[MIDNIGHT, FIRST_DAY_OF_1980]),
            long(&[crc.sum() as usize, deflated.len(), content.len()]),
            short(&[name.len() as u16, 0]),
        ]
        .concat();
        // No comment, the first disk, and no attributes.
        let place = [short(&[0; 5]), long(&[out.len()])].concat();
        let (made_by, name) = (short(&[VERSION]), name.as_bytes());
        directory.extend([&b"PK\x01\x02"[..], &made_by, &header, &place, name].concat());
        out.extend([&b"PK\x03\x04"[..], &header, name, &deflated].concat());
    }
    let count = files.len() as u16;
    let counts = short(&[0, 0, count, count]);
    let place = long(&[directory.len(), out.len()]);
    let end = [&b"PK\x05\x06"[..], &counts, &place, &[0, 0]].concat();
    [out, directory, end].concat()
}

fn short(numbers: &[u16]) -> Vec<u8> {
    numbers.iter().flat_map(|it| it.to_le_bytes()).collect()
}

fn long(numbers: &[usize]) -> Vec<u8> {
    (numbers.iter().flat_map(|it| (*it as u32).to_le_bytes())).collect()
}

//! PCI devices, described as `lspci` does. That program takes longer than all other facts.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use memchr::memmem;
use wexec_sdk::files;

use crate::read;

/// The files in which distributions keep the names that `lspci` prints.
const NAME_FILES: [&str; 3] = [
    "/usr/share/misc/pci.ids",
    "/usr/share/hwdata/pci.ids",
    "/usr/share/pci.ids",
];

/// The adapters that disks are attached to. Each is looked up when a disk first needs it.
#[derive(Default)]
pub struct Adapters {
    by_address: BTreeMap<String, Option<String>>,
    names: OnceCell<Vec<u8>>,
    listing: OnceCell<Option<String>>,
}

impl Adapters {
    /// Describes the last PCI device in a disk's path below /sys, such as `0000:00:1f.2`.
    pub fn of(&mut self, folder: &str) -> Option<String> {
        let is_address = |part: &&str| {
            matches!(
                part.as_bytes(),
                [_, _, _, _, b':', _, _, b':', _, _, b'.', _]
            )
        };
        let address = folder.rsplit('/').find(is_address)?;
        if !self.by_address.contains_key(address) {
            // Ansible leaves the fact empty on a host without the program.
            let found = read::has_program("lspci")
                .then(|| self.in_files(address).or_else(|| self.by_asking(address)));
            self.by_address.insert(address.to_owned(), found.flatten());
        }
        self.by_address[address].clone()
    }

    /// Looks a device up in those files. Returns `None` if a name is missing, which `lspci` may
    /// find elsewhere.
    fn in_files(&self, address: &str) -> Option<String> {
        let number = |file: &str| {
            let text = read::text(&format!("/sys/bus/pci/devices/{address}/{file}"))?;
            text.strip_prefix("0x").map(str::to_owned)
        };
        let read_names = || NAME_FILES.iter().find_map(|path| files::read(path).ok());
        let names = self.names.get_or_init(|| read_names().unwrap_or_default());
        let class = number("class")?;
        let (_, kind) = look_up(names, &format!("C {}", class.get(..2)?), class.get(2..4)?)?;
        let (vendor, device) = look_up(names, &number("vendor")?, &number("device")?)?;
        Some(match number("revision")?.as_str() {
            "00" => format!("{kind}: {vendor} {device}"),
            revision => format!("{kind}: {vendor} {device} (rev {revision})"),
        })
    }

    fn by_asking(&self, address: &str) -> Option<String> {
        let listing = self.listing.get_or_init(|| read::output("lspci", &["-D"]));
        read::field(listing.as_deref()?, ' ', address).map(str::to_owned)
    }
}

/// The names in a line `OUTER  name`, and in the line `INNER  name` that is indented below it.
fn look_up<'a>(names: &'a [u8], outer: &str, inner: &str) -> Option<(&'a str, &'a str)> {
    let (outer, inner) = (format!("\n{outer}  "), format!("\t{inner}  "));
    let start = memmem::find(names, outer.as_bytes())? + outer.len();
    let mut lines = names[start..].split(|byte| *byte == b'\n');
    let first = lines.next()?;
    let second = lines
        .take_while(|line| matches!(line.first(), None | Some(b'\t' | b'#')))
        .find_map(|line| line.strip_prefix(inner.as_bytes()))?;
    str::from_utf8(first).ok().zip(str::from_utf8(second).ok())
}

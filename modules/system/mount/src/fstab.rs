//! The lines of fstab, and the escapes that it shares with the kernel's list of mounts.

use std::path::Path;

/// Source, mount point, type, options, dump and pass, without escapes.
pub type Entry = [String; 6];

const ESCAPES: [(&str, &str); 6] = [
    ("\\", r"\134"),
    (" ", r"\040"),
    ("\t", r"\011"),
    ("\n", r"\012"),
    ("#", r"\043"),
    ("&", r"\046"),
];

fn escape(field: &str) -> String {
    let replace = |text: String, (plain, escaped): &(&str, &str)| text.replace(plain, escaped);
    ESCAPES.iter().fold(field.to_owned(), replace)
}

pub fn unescape(field: &str) -> String {
    let replace = |text: String, (plain, escaped): &(&str, &str)| text.replace(escaped, plain);
    ESCAPES.iter().rev().fold(field.to_owned(), replace)
}

fn parse(line: &[u8]) -> Option<Entry> {
    let line = String::from_utf8_lossy(line);
    let words = line.split_ascii_whitespace();
    let mut fields = words.take_while(|word| !word.starts_with('#'));
    let (source, point, kind) = (fields.next()?, fields.next()?, fields.next()?);
    let [options, dump, pass] = ["defaults", "0", "0"].map(|or| fields.next().unwrap_or(or));
    Some([source, point, kind, options, dump, pass].map(unescape))
}

/// The file with `wanted` in place of the entries for `point`. `None` if it is so already.
pub fn edit(
    old: &[u8],
    point: &str,
    source: Option<&str>,
    wanted: Option<&Entry>,
) -> Option<Vec<u8>> {
    // Swap areas share a mount point, so only the source tells them apart.
    let is_ours = |entry: &Entry| {
        Path::new(&entry[1]) == Path::new(point)
            && (entry[2] != "swap" || source.is_none_or(|source| source == entry[0]))
    };
    let is_right = |entry: &Entry| wanted.is_some_and(|w| w[0] == entry[0] && w[2..] == entry[2..]);
    let mut pending = wanted.map(|entry| entry.each_ref().map(|f| escape(f)).join(" ") + "\n");
    let (mut new, mut changed) = (Vec::new(), false);
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        match parse(line).filter(is_ours) {
            Some(entry) if !is_right(&entry) => {
                new.extend(pending.take().unwrap_or_default().bytes());
                changed = true;
            }
            ours => {
                pending.take_if(|_| ours.is_some());
                new.extend(line);
                new.extend((!line.ends_with(b"\n")).then_some(b'\n'));
            }
        }
    }
    changed |= pending.is_some();
    new.extend(pending.unwrap_or_default().bytes());
    changed.then_some(new)
}

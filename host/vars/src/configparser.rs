//! INI files as Python's configparser reads them, for `ansible.cfg` and the lookup `ini`.

/// A `[section]` and what follows it. A name may occur more than once.
pub struct Section<'a> {
    /// The name, which the first section of every file lacks: it holds what is before any header.
    pub name: Option<&'a str>,
    /// The entries, in order.
    pub entries: Vec<Entry<'a>>,
}

/// A key and its value.
pub struct Entry<'a> {
    /// The key, in the case in which it is written.
    pub key: &'a str,
    /// The value with its continuation lines, unless the key stands alone.
    pub value: Option<String>,
    /// The key's line, counting from 1.
    pub line: usize,
    /// How far the key is indented. A line that is indented further continues the value.
    pub indent: usize,
}

/// Reads a file's sections. With `inline_comments`, a `;` after a space ends a line.
pub fn read(text: &str, inline_comments: bool) -> Vec<Section<'_>> {
    let (mut sections, mut blank_lines) = (Vec::new(), 0);
    let (mut name, mut entries) = (None, Vec::<Entry>::new());
    for (line, mut whole) in (1..).zip(crate::loader::without_bom(text).lines()) {
        blank_lines += usize::from(whole.trim().is_empty());
        if inline_comments {
            let mut befores = whole.match_indices(';').map(|(at, _)| &whole[..at]);
            whole = (befores.find(|it| it.ends_with(char::is_whitespace))).unwrap_or(whole);
        }
        let (content, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let breaks = 1 + std::mem::take(&mut blank_lines);
        let continued = entries.last_mut().filter(|last| indent > last.indent);
        if let Some(value) = continued.and_then(|last| last.value.as_mut()) {
            value.extend([&"\n".repeat(breaks), content]);
        } else if let Some((next, _)) = content.strip_prefix('[').and_then(|it| it.rsplit_once(']'))
        {
            sections.push(Section { name, entries });
            (name, entries) = (Some(next), Vec::new());
        } else {
            let (key, value) = content.split_once(['=', ':']).unzip();
            entries.push(Entry {
                key: key.unwrap_or(content).trim(),
                value: value.map(|value| value.trim().to_owned()),
                line,
                indent,
            });
        }
    }
    sections.push(Section { name, entries });
    sections
}

//! INI inventories.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use wexec_vars::yaml::Span;
use wexec_vars::{Map, Value, ini_value, raw_bytes};

use crate::model::{GroupId, UNGROUPED};
use crate::{Inventory, Problem, address, error::malformed};

/// A line number and what is wrong there.
type LineError = (usize, Problem);

pub(crate) fn read(inventory: &mut Inventory, path: &Path, bytes: &[u8]) -> Result<(), LineError> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err((1, "the file is UTF-16; save it as UTF-8".into()));
    }
    let mut reader = Reader {
        inventory,
        path,
        line: 0,
        group: UNGROUPED,
        section: Section::Hosts,
        undefined: IndexMap::new(),
        child_lines: HashMap::new(),
    };
    let lines = (bytes.split(|byte| *byte == b'\n'))
        .flat_map(|line| (line.strip_suffix(b"\r").unwrap_or(line)).split(|byte| *byte == b'\r'));
    for line in lines {
        reader.line += 1;
        reader.inventory.trace.line = Some(reader.line);
        (reader.read_line(line)).map_err(|problem| (reader.line, problem))?;
    }
    reader.finish()
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

struct Reader<'a> {
    inventory: &'a mut Inventory,
    path: &'a Path,
    line: usize,
    group: GroupId,
    section: Section,
    /// The groups that have had no section of hosts or children yet, with where they were named.
    undefined: IndexMap<GroupId, (usize, String)>,
    child_lines: HashMap<(GroupId, GroupId), usize>,
}

impl Reader<'_> {
    fn read_line(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        // A comment may be in any encoding.
        if matches!(bytes.trim_ascii_start(), [b'#' | b';', ..]) {
            return Ok(());
        }
        let line =
            str::from_utf8(bytes).map_err(|_| "this is not UTF-8; save the file as UTF-8")?;
        let line = &*raw_bytes::literal(line.trim());
        let bare = line.split_once('#').map_or(line, |(bare, _)| bare.trim());
        if bare.is_empty() {
            return Ok(());
        }
        let heading = address::in_brackets(bare).filter(|inside| !inside.contains(']'));
        match (heading, self.section) {
            (Some(heading), _) => self.heading(heading),
            (None, _) if bare.starts_with('[') && !bare.contains(']') => {
                Err("the section's name lacks its closing ]".into())
            }
            (None, Section::Hosts) => self.host(line),
            (None, Section::Children) => self.child(bare),
            (None, Section::Vars) => self.group_var(line),
        }
    }

    fn heading(&mut self, heading: &str) -> Result<(), Problem> {
        let (name, kind) = heading.split_once(':').unwrap_or((heading, "hosts"));
        self.section = match kind {
            "hosts" => Section::Hosts,
            "children" => Section::Children,
            "vars" => Section::Vars,
            _ => return Err(malformed!("[{heading}] must end in :vars or :children")),
        };
        self.group = self.mention(name)?;
        if self.section != Section::Vars {
            self.undefined.swap_remove(&self.group);
        }
        Ok(())
    }

    fn mention(&mut self, name: &str) -> Result<GroupId, Problem> {
        if name.is_empty() || name.contains(|c: char| c.is_whitespace() || ":[]".contains(c)) {
            return Err(malformed!(
                "'{name}' is not a group name; use one word, without colons or brackets"
            ));
        }
        let name = &*self.inventory.valid_group_name(name);
        Ok(self.inventory.group_named(name).unwrap_or_else(|| {
            let group = self.inventory.ensure_group(name);
            self.undefined.insert(group, (self.line, name.into()));
            group
        }))
    }

    fn host(&mut self, line: &str) -> Result<(), Problem> {
        let words = words(line)?;
        let Some((host, vars)) = words.split_first() else {
            return Ok(());
        };
        if host == "---" || (host.ends_with(':') && !address::is_ipv6(host)) {
            return Err("this line looks like YAML, but the file began as INI".into());
        }
        if let Some((name, _)) = host.split_once('=') {
            return Err(malformed!(
                "'{name}' is set where a host should be; put it after a host or under [GROUP:vars]"
            ));
        }
        let mut typed = Map::new();
        for (index, var) in vars.iter().enumerate() {
            // The word is not quoted, since it may be the rest of a password.
            let (name, value) = var.split_once('=').ok_or_else(|| {
                malformed!(
                    "word {} is not name=value; quote a value with spaces, and start a comment with #",
                    index + 2
                )
            })?;
            if name.is_empty() {
                return Err("a variable has no name; leave no space before =".into());
            }
            typed.insert(name.into(), self.value(value));
        }
        self.inventory.add_address(host, self.group, typed.into())
    }

    fn child(&mut self, name: &str) -> Result<(), Problem> {
        let child = self.mention(name)?;
        self.inventory.add_child(self.group, child)?;
        self.child_lines.insert((self.group, child), self.line);
        Ok(())
    }

    fn group_var(&mut self, line: &str) -> Result<(), Problem> {
        let (name, value) = line.split_once('=').ok_or("expected name=value")?;
        let (name, value) = (name.trim(), self.value(value.trim()));
        self.inventory.set_group_var(self.group, name.into(), value)
    }

    /// Types a variable's value. A template remembers its line, for its errors to point at.
    fn value(&self, written: &str) -> Value {
        match ini_value(written) {
            Value::Text(text) if text.is_template() => {
                Value::Text(text.written_at(&Span::of_line(self.path, self.line)))
            }
            other => other,
        }
    }

    fn finish(self) -> Result<(), LineError> {
        if let Some((line, name)) = self.undefined.into_values().min() {
            return Err((line, Problem::UndefinedGroup(name)));
        }
        let Some(links) = self.inventory.find_loop() else {
            return Ok(());
        };
        // Earlier sources had no loop, so one of its links is in this file.
        let line = |link: &(GroupId, GroupId)| self.child_lines.get(link).copied().unwrap_or(1);
        let last = links.iter().copied().max_by_key(line).unwrap_or(links[0]);
        Err((line(&last), self.inventory.loop_problem(last.1)))
    }
}

/// Splits a host line. Unlike in a shell, `#` starts a comment even in the middle of a word.
fn words(line: &str) -> Result<Vec<String>, Problem> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('#', None) => break,
            (_, None) if c.is_whitespace() => words.extend(word.take()),
            ('"' | '\'', None) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (_, Some(open)) if c == open => quote = None,
            ('\\', None | Some('"')) => {
                let next = chars.next().ok_or("the line ends in a backslash")?;
                let word = word.get_or_insert_default();
                if quote.is_some() && !matches!(next, '"' | '\\') {
                    word.push(c);
                }
                word.push(next);
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    if let Some(quote) = quote {
        return Err(malformed!("a {quote} is never closed"));
    }
    words.extend(word);
    Ok(words)
}

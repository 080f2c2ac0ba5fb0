//! Facts that the target's administrator keeps in a folder.

use std::path::Path;

use wexec_sdk::process::Command;
use wexec_sdk::{Map, Result, Value, bail, files, task};

use crate::{Facts, read};

/// How deep the values of an INI file may refer to each other, as in Python's configparser.
const MAX_REFERENCE_DEPTH: usize = 10;

pub fn gather(facts: &mut Facts) -> Result<()> {
    let mut local = Map::new();
    for file in read::names(&facts.local_folder.to_string_lossy()) {
        let name = match file.strip_suffix(".fact") {
            Some(name) if !file.starts_with('.') => name,
            _ => continue,
        };
        let path = facts.local_folder.join(&file);
        let value = load(&path).unwrap_or_else(|error| {
            let message = format!("error loading the local fact {}: {error}", path.display());
            task::warn(&message);
            message.into()
        });
        local.insert(name.to_owned(), value);
    }
    facts.set("local", local);
    Ok(())
}

fn load(path: &Path) -> Result<Value> {
    let bytes = match files::stat(path) {
        Ok(Some(found)) if !found.is_file() => bail!("it is not a regular file"),
        Ok(Some(found)) if found.mode & 0o100 != 0 => Command::new(path).run()?.stdout,
        _ => files::read(path)?,
    };
    let text = String::from_utf8(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    wexec_sdk::exact_json(text)
        .parse()
        .or_else(|not_json| match ini(text) {
            Ok(value) => Ok(value),
            Err(line) => bail!("it is neither JSON ({not_json}) nor INI (see line {line})"),
        })
}

/// The error is the number of a line.
fn ini(text: &str) -> Result<Value, usize> {
    let mut sections: Vec<(&str, Map)> = Vec::new();
    // The last key with its indentation: a line that is indented further continues its value.
    let mut open: Option<(String, usize)> = None;
    for (number, whole) in (1usize..).zip(text.lines()) {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some((key, _)) = open.as_ref().filter(|(_, outer)| indent > *outer)
            && let Some((_, section)) = sections.last_mut()
            && let Some(Value::String(value)) = section.get_mut(key)
        {
            value.extend(["\n", line]);
        } else if let Some((name, _)) = line
            .strip_prefix('[')
            .and_then(|rest| rest.rsplit_once(']'))
        {
            sections.push((name, Map::new()));
            open = None;
        } else {
            let (key, value) = line.split_once(['=', ':']).ok_or(number)?;
            let key = key.trim().to_lowercase();
            let (_, section) = sections.last_mut().ok_or(number)?;
            section.insert(key.clone(), value.trim().into());
            open = Some((key, indent));
        }
    }
    let defaults = sections.extract_if(.., |(name, _)| *name == "DEFAULT");
    let defaults: Map = defaults.flat_map(|(_, section)| section).collect();
    let filled = |own: Map| {
        let section: Map = defaults.clone().into_iter().chain(own).collect();
        let resolved = |(key, value): (&String, &Value)| {
            let text = interpolate(value, &section, MAX_REFERENCE_DEPTH);
            (key.clone(), text.map_or_else(|| value.clone(), Value::from))
        };
        section.iter().map(resolved).collect::<Map>()
    };
    Ok(sections
        .into_iter()
        .map(|(name, own)| (name, filled(own)))
        .collect())
}

/// Replaces `%(key)s` and `%%`. `None` if the value has any other `%`, or names a missing key.
fn interpolate(value: &Value, section: &Map, depth_left: usize) -> Option<String> {
    let (mut done, mut rest) = (String::new(), value.as_str()?);
    while let Some((before, after)) = rest.split_once('%') {
        done += before;
        if let Some(after) = after.strip_prefix('%') {
            done.push('%');
            rest = after;
        } else {
            let (key, after) = after.strip_prefix('(')?.split_once(")s")?;
            let inner = section.get(&key.to_lowercase())?;
            done += &interpolate(inner, section, depth_left.checked_sub(1)?)?;
            rest = after;
        }
    }
    Some(done + rest)
}

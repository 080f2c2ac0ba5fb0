//! Facts that the target's administrator keeps in a folder.

use std::path::Path;

use wexec_sdk::process::Command;
use wexec_sdk::{Map, Result, Value, bail, files, task};

use crate::{Facts, read};

pub fn gather(facts: &mut Facts) -> Result<()> {
    let mut local = Map::new();
    for file in read::names(&facts.local_folder.to_string_lossy()) {
        let Some(name) = file
            .strip_suffix(".fact")
            .filter(|_| !file.starts_with('.'))
        else {
            continue;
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
        // A link out of the folder is outside the grant, so its program or `cat` is asked.
        Err(error) if error.kind() == wexec_sdk::ErrorKind::Denied => {
            match read::has_program(&path.to_string_lossy()) {
                true => Command::new(path).run()?.stdout,
                false => Command::new("cat").arg("--").arg(path).run()?.stdout,
            }
        }
        _ => files::read(path)?,
    };
    let text = String::from_utf8(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    text.parse().or_else(|not_json| match ini(text) {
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
    let filled = |own: Map| defaults.clone().into_iter().chain(own).collect::<Map>();
    Ok(sections
        .into_iter()
        .map(|(name, own)| (name, filled(own)))
        .collect())
}

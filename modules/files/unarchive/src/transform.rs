//! tar's `--transform`, which renames entries with an expression of sed's.

use regex_lite::{Captures, Regex, RegexBuilder};
use wexec_sdk::{Error, Result, bail};

/// The names that an expression may apply to.
#[derive(Clone, Copy)]
pub enum Scope {
    Entry,
    SymlinkTarget,
    HardLinkTarget,
}

pub struct Transform {
    pattern: Regex,
    replacement: String,
    is_global: bool,
    /// Whether it applies, for each [`Scope`].
    scopes: [bool; 3],
}

impl Transform {
    /// Reads expressions such as `s,^old,new,`, parted by semicolons.
    pub fn parse_all(text: &str) -> Result<Vec<Transform>> {
        let wrong = || {
            Error::new(format!(
                "'{text}' in `extra_opts` is not of the form s/OLD/NEW/"
            ))
        };
        let (mut all, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let mut characters = rest.strip_prefix('s').ok_or_else(wrong)?.chars();
            let delimiter = characters.next().ok_or_else(wrong)?;
            let (pattern, after) = split(characters.as_str(), delimiter).ok_or_else(wrong)?;
            let (replacement, after) = split(after, delimiter).ok_or_else(wrong)?;
            let flags;
            (flags, rest) = after.split_once(';').unwrap_or((after, ""));
            let changes_case = ["\\L", "\\l", "\\U", "\\u"]
                .iter()
                .any(|it| replacement.contains(it));
            // tar takes the longest alternative, and the library the first.
            let has_choice = pattern.contains(if flags.contains('x') { "|" } else { "\\|" });
            if changes_case || has_choice || !flags.chars().all(|flag| "gixrRsShH".contains(flag)) {
                bail!("'{text}' in `extra_opts` is not supported; run tar with `command`");
            }
            let pattern = RegexBuilder::new(&translated(pattern, flags.contains('x')))
                .case_insensitive(flags.contains('i'))
                .build();
            all.push(Transform {
                pattern: pattern.map_err(|why| {
                    Error::new(format!("'{text}' in `extra_opts` is wrong: {why}"))
                })?,
                replacement: replacement.to_owned(),
                is_global: flags.contains('g'),
                scopes: ['R', 'S', 'H'].map(|flag| !flags.contains(flag)),
            });
        }
        Ok(all)
    }

    pub fn apply(&self, name: Vec<u8>, scope: Scope) -> Result<Vec<u8>> {
        if !self.scopes[scope as usize] {
            return Ok(name);
        }
        let Ok(text) = str::from_utf8(&name) else {
            bail!("--transform cannot rename an entry whose name is not UTF-8");
        };
        let most = usize::from(!self.is_global);
        Ok(self
            .pattern
            .replacen(text, most, |found: &Captures| self.expand(found))
            .into_owned()
            .into())
    }

    fn expand(&self, found: &Captures) -> String {
        let group = |number: usize| found.get(number).map_or("", |it| it.as_str());
        let (mut text, mut characters) = (String::new(), self.replacement.chars());
        while let Some(character) = characters.next() {
            match character {
                '&' => text += group(0),
                '\\' => match characters.next() {
                    Some(digit @ '0'..='9') => text += group(digit as usize - '0' as usize),
                    other => text.extend(other),
                },
                other => text.push(other),
            }
        }
        text
    }
}

/// Splits at the first delimiter that no backslash precedes.
fn split(text: &str, delimiter: char) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    text.split_once(|character| {
        let is_it = character == delimiter && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_it
    })
}

/// Returns a POSIX expression in the library's syntax. In a basic one, the backslash gives some
/// characters the meaning that it otherwise takes away.
fn translated(pattern: &str, is_extended: bool) -> String {
    let is_swapped = |character| !is_extended && "(){}|+?".contains(character);
    let (mut out, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some(next) if is_swapped(next) => out.push(next),
                next => out.extend(['\\'].into_iter().chain(next)),
            },
            _ if is_swapped(character) => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out
}

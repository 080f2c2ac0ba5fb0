//! From a file's old bytes to its new ones. Other lines stay byte for byte.

use std::ops::Range;

use text_file::{Change, Line, splice, usual_ending};

use crate::document::{Entry, entries, is_blank_or_comment, sections};
use crate::{Args, Condition, State};

struct Edit<'a> {
    args: &'a Args,
    old: &'a [u8],
    /// The ranges of `old` to replace, each with its new bytes. They do not overlap.
    patches: Vec<(Range<usize>, Vec<u8>)>,
    message: &'static str,
}

/// Returns the change to make, or `None` if the file is as wanted.
pub fn apply(args: &Args, old: &[u8]) -> Option<Change> {
    // Ansible starts a new file with a blank line.
    let old = if old.is_empty() { b"\n" } else { old };
    // Ansible also ends the last line, and counts that as a change.
    if !old.ends_with(b"\n") && usual_ending(old) == b"\n" {
        let content = [old, b"\n"].concat();
        let message = "OK".to_owned();
        return apply(args, &content).or(Some(Change { content, message }));
    }
    let meets = |section: &[Line], Condition { option, values, .. }: &Condition| {
        let fits = |entry: &Entry| values.is_empty() || values.iter().any(|value| entry.has(value));
        entries(old, section, option, values).iter().any(fits)
    };
    let section = sections(old, args.section.as_deref())
        .into_iter()
        .find(|section| {
            args.section_has_values
                .iter()
                .all(|condition| meets(section, condition))
        });
    let mut edit = Edit {
        args,
        old,
        patches: Vec::new(),
        message: "",
    };
    match (&args.state, section, &args.option) {
        (State::Present, None, _) => edit.add_section(),
        (State::Present, Some(section), Some(option)) => edit.keep_option(&section, option),
        (State::Absent, Some(section), Some(option)) => edit.remove_option(&section, option),
        (State::Absent, Some(section), None) => {
            edit.patch(
                section.first()?.start..section.last()?.end(),
                Vec::new(),
                "section removed",
            );
        }
        (State::Present, Some(_), None) | (State::Absent, None, _) => {}
    }
    edit.finish()
}

impl Edit<'_> {
    fn add_section(&mut self) {
        let args = self.args;
        let mut new = args
            .section
            .as_ref()
            .map_or_else(Vec::new, |name| self.line(&format!("[{name}]"), None));
        let mut values = Vec::from_iter(&args.values);
        for condition in &args.section_has_values {
            if Some(&condition.option) != args.option.as_ref() {
                new.extend(self.lines(&condition.option, &Vec::from_iter(&condition.values)));
            } else if !args.exclusive {
                values.extend(
                    condition
                        .values
                        .iter()
                        .filter(|value| !args.values.contains(value)),
                );
            }
        }
        new.extend(
            args.option
                .iter()
                .flat_map(|option| self.lines(option, &values)),
        );
        let message = if args.option.is_some() {
            "section and option added"
        } else {
            "only section added"
        };
        self.patch(self.old.len()..self.old.len(), new, message);
    }

    fn keep_option(&mut self, section: &[Line], option: &str) {
        let args = self.args;
        let mut others = entries(self.old, section, option, &args.values);
        others.retain(|entry| entry.is_active || args.modify_inactive_option);
        let mut missing = Vec::new();
        for (index, value) in args.values.iter().enumerate() {
            if args.values[..index].contains(value) {
                continue;
            }
            match others.iter().position(|entry| entry.has(value)) {
                Some(index) => {
                    let entry = others.remove(index);
                    let is_bare = entry.value.is_none() && args.allow_no_value;
                    self.rewrite(&entry, option, (!is_bare).then_some(value));
                }
                None => missing.push(value),
            }
        }
        if args.values.is_empty() && !others.is_empty() {
            return self.rewrite(&others[0], option, None);
        }
        if args.exclusive && !args.allow_no_value {
            for entry in others {
                if missing.is_empty() {
                    self.patch(entry.range, Vec::new(), "option changed")
                } else {
                    self.rewrite(&entry, option, Some(missing.remove(0)))
                }
            }
        }
        if !missing.is_empty() || args.values.is_empty() {
            let last = section.iter().rfind(|line| !is_blank_or_comment(**line));
            let ends = self.patches.iter().map(|(range, _)| range.end);
            let at = ends
                .chain(last.map(|line| line.end()))
                .max()
                .unwrap_or(text_file::start(self.old));
            self.patch(at..at, self.lines(option, &missing), "option added");
        }
    }

    fn remove_option(&mut self, section: &[Line], option: &str) {
        let Args {
            values, exclusive, ..
        } = self.args;
        for entry in entries(self.old, section, option, values) {
            if entry.is_active && (*exclusive || values.iter().any(|value| entry.has(value))) {
                self.patch(entry.range, Vec::new(), "option changed");
            }
        }
    }

    fn rewrite(&mut self, entry: &Entry, option: &str, value: Option<&String>) {
        let new = self.line(option, value);
        let means_same =
            entry.is_active && value.map_or(entry.value.is_none(), |value| entry.has(value));
        let is_same = text_file::without_ending(&self.old[entry.range.clone()])
            == text_file::without_ending(&new);
        if !(is_same || self.args.ignore_spaces && means_same) {
            self.patch(entry.range.clone(), new, "option changed");
        }
    }

    fn lines(&self, option: &str, values: &[&String]) -> Vec<u8> {
        match values {
            [] if self.args.allow_no_value => self.line(option, None),
            _ => values
                .iter()
                .flat_map(|value| self.line(option, Some(value)))
                .collect(),
        }
    }

    fn line(&self, start: &str, value: Option<&String>) -> Vec<u8> {
        let equals = if self.args.no_extra_spaces {
            "="
        } else {
            " = "
        };
        let text = value.map_or_else(
            || start.to_owned(),
            |value| format!("{start}{equals}{value}"),
        );
        [text.as_bytes(), usual_ending(self.old)].concat()
    }

    fn patch(&mut self, range: Range<usize>, new: Vec<u8>, message: &'static str) {
        self.patches.push((range, new));
        self.message = message;
    }

    fn finish(mut self) -> Option<Change> {
        self.patches
            .sort_by_key(|(range, _)| (range.start, range.end));
        let (last, new) = self.patches.pop()?;
        let (mut content, mut copied) = (Vec::new(), 0);
        for (range, new) in &self.patches {
            content.extend([&self.old[copied..range.start], new].concat());
            copied = range.end;
        }
        content.extend(&self.old[copied..last.start]);
        // Only the last patch can follow a line that lacks its ending.
        let mut content = splice(&content, content.len()..content.len(), &new);
        content.extend(&self.old[last.end..]);
        Some(Change {
            content,
            message: self.message.to_owned(),
        })
    }
}

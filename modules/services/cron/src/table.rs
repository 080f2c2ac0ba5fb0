//! The jobs and variables in a crontab's bytes. Other lines stay byte for byte.

use std::ops::Range;

use text_file::{Line, lines, splice};
use wexec_sdk::{Result, bail, raw_bytes};

/// Starts the comment above a job. It is Ansible's, so that each tool finds the other's jobs.
const LABEL: &str = "#Ansible: ";

pub struct Table(Vec<u8>);

/// The place for a new variable.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    First,
    After(&'a str),
    Before(&'a str),
}

impl Table {
    pub fn new(bytes: &[u8]) -> Table {
        Table(bytes.to_vec())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn jobs(&self) -> Vec<String> {
        lines(&self.0).filter_map(label).map(text).collect()
    }

    pub fn variables(&self) -> Vec<String> {
        lines(&self.0).filter_map(variable).map(text).collect()
    }

    /// Adds or replaces a job, or removes it if `job` is `None`.
    pub fn set_job(&mut self, name: &str, job: Option<&str>) {
        let all: Vec<_> = lines(&self.0).collect();
        let mut places = Vec::new();
        for (index, line) in all.iter().enumerate() {
            if label(*line) == Some(name.as_bytes()) {
                // If the job was deleted by hand, the next line is not ours.
                let next = all
                    .get(index + 1)
                    .filter(|next| label(**next).or(variable(**next)).is_none());
                places.push(line.start..next.unwrap_or(line).end());
            }
        }
        if let Some(job) = job
            && places.is_empty()
        {
            let is_unlabelled = |index: usize| index == 0 || label(all[index - 1]).is_none();
            let same = (0..all.len())
                .find(|index| all[*index].content() == job.as_bytes() && is_unlabelled(*index));
            places.push(same.map_or(self.0.len()..self.0.len(), |index| {
                all[index].start..all[index].end()
            }));
        }
        self.put(
            places,
            job.map(|job| format!("{LABEL}{name}\n{job}")).as_deref(),
        );
    }

    /// Adds or replaces a variable, or removes it if `line` is `None`.
    pub fn set_variable(&mut self, name: &str, line: Option<&str>, place: Place) -> Result<()> {
        let find = |name: &str| -> Vec<_> {
            let named = lines(&self.0).filter(|line| variable(*line) == Some(name.as_bytes()));
            named.map(|line| line.start..line.end()).collect()
        };
        let mut places = find(name);
        if places.is_empty() && line.is_some() {
            let anchor = |other| match find(other).into_iter().next() {
                Some(range) => Ok(range),
                None => bail!("the crontab has no variable {other} to put {name} beside"),
            };
            let at = match place {
                Place::First => text_file::start(&self.0),
                Place::After(other) => anchor(other)?.end,
                Place::Before(other) => anchor(other)?.start,
            };
            places.push(at..at);
        }
        self.put(places, line);
        Ok(())
    }

    fn put(&mut self, places: Vec<Range<usize>>, lines: Option<&str>) {
        let new = lines.map_or_else(String::new, |lines| format!("{lines}\n"));
        for place in places.into_iter().rev() {
            self.0 = splice(&self.0, place, new.as_bytes());
        }
    }
}

fn label(line: Line<'_>) -> Option<&[u8]> {
    line.content().strip_prefix(LABEL.as_bytes())
}

fn variable(line: Line<'_>) -> Option<&[u8]> {
    let name = line.bytes[..line.bytes.iter().position(|byte| *byte == b'=')?].trim_ascii();
    (!name.is_empty() && !name.starts_with(b"#") && !name.iter().any(u8::is_ascii_whitespace))
        .then_some(name)
}

fn text(bytes: &[u8]) -> String {
    raw_bytes::decode(bytes).into_owned()
}

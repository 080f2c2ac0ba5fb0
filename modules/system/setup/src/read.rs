//! Looking at a system in which any file may be missing or closed to this user.

use std::str::FromStr;

use wexec_sdk::process::{self, Command};
use wexec_sdk::{files, system};

/// Returns a file's trimmed text, or `None` if it is empty or cannot be read.
pub fn text(path: &str) -> Option<String> {
    let bytes = files::read(path).ok()?;
    let text = wexec_sdk::raw_bytes::decode(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim();
    (!text.is_empty()).then(|| text.to_owned())
}

pub fn or_empty(path: &str) -> String {
    text(path).unwrap_or_default()
}

pub fn number<T: FromStr>(path: &str) -> Option<T> {
    text(path)?.parse().ok()
}

pub fn exists(path: &str) -> bool {
    files::exists(path).unwrap_or(false)
}

/// Returns the names in a folder, sorted.
pub fn names(folder: &str) -> Vec<String> {
    let entries = files::read_dir(folder).unwrap_or_default().into_iter();
    entries
        .map(|entry| wexec_sdk::raw_bytes::decode_path(&entry.name).into_owned())
        .collect()
}

pub fn link(path: &str) -> Option<String> {
    Some(wexec_sdk::raw_bytes::decode_path(&files::read_link(path).ok()?).into_owned())
}

/// The last part of what a link says.
pub fn link_name(path: &str) -> Option<String> {
    link(path)?.rsplit('/').next().map(str::to_owned)
}

pub fn is_root() -> bool {
    system::whoami().effective_user == 0
}

pub fn has_program(name: &str) -> bool {
    matches!(process::which(name), Ok(Some(_)))
}

/// Returns what a program prints, if it succeeds.
pub fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).run().ok()?;
    Some(output.stdout_text().trim().to_owned())
}

/// Does what `output` does, for a program that many systems lack.
pub fn output_if_installed(program: &str, arguments: &[&str]) -> Option<String> {
    has_program(program).then(|| output(program, arguments))?
}

/// The lines of the form `name: value` or `name="value"`.
pub fn pairs(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    let split = text
        .lines()
        .filter_map(move |line| line.split_once(separator));
    split.map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\''])))
}

pub fn field<'a>(text: &'a str, separator: char, name: &str) -> Option<&'a str> {
    pairs(text, separator).find_map(|(found, value)| (found == name).then_some(value))
}

/// The words of each line that has some before any comment.
pub fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = text
        .lines()
        .filter_map(|line| line.split(['#', ';']).next());
    lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
        .filter(|words| !words.is_empty())
}

//! The record that update-alternatives keeps of a name. Debian's and Red Hat's are alike.

use std::path::PathBuf;

use wexec_sdk::{Error, Result, files};

use crate::Subcommand;

const FOLDERS: [&str; 2] = ["/var/lib/dpkg/alternatives", "/var/lib/alternatives"];

#[derive(Default)]
pub struct Group {
    pub is_manual: bool,
    pub link: Option<PathBuf>,
    pub choices: Vec<Choice>,
}

pub struct Choice {
    pub path: PathBuf,
    pub priority: i32,
    pub subcommands: Vec<Subcommand>,
}

/// An unknown name has no choices.
pub fn read(name: &str) -> Result<Group> {
    for folder in FOLDERS {
        let file = format!("{folder}/{name}");
        if files::exists(&file)? {
            return parse(&files::read_to_string(&file)?)
                .ok_or_else(|| Error::new(format!("{file} is damaged")));
        }
    }
    Ok(Group::default())
}

fn parse(text: &str) -> Option<Group> {
    let mut lines = text.lines();
    let is_manual = lines.next()? == "manual";
    let link = Some(lines.next()?.into());
    let mut followers = Vec::new();
    while let Some(name) = lines.next().filter(|line| !line.is_empty()) {
        followers.push((name, lines.next()?));
    }
    let mut choices = Vec::new();
    while let Some(path) = lines.next().filter(|line| !line.is_empty()) {
        // Red Hat may put `@family@` before the priority, and a service after it.
        let priority = lines.next()?.rsplit('@').next()?.split(' ').next()?;
        let subcommands = followers.iter().zip(&mut lines);
        let subcommands = subcommands.filter(|(_, path)| !path.is_empty());
        let subcommands = subcommands.map(|(&(name, link), path)| Subcommand {
            name: name.into(),
            link: link.into(),
            path: path.into(),
        });
        choices.push(Choice {
            path: path.into(),
            priority: priority.parse().ok()?,
            subcommands: subcommands.collect(),
        });
    }
    Some(Group {
        is_manual,
        link,
        choices,
    })
}

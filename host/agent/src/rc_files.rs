//! The files that a shell reads as it starts, and the further files that those name.
//!
//! Nothing here runs or truly parses a script. It only has to find the paths that one spells out:
//! a path too many costs a `stat`, and at worst a new shell that was not needed.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_SCRIPT_BYTES: u64 = 256 << 10;
/// What the kernel shows in these changes all the time.
const VOLATILE: [&str; 3] = ["/dev", "/proc", "/sys"];
/// With these lines, the usual rc files leave unless the shell is interactive.
const EARLY_RETURNS: [&str; 3] = [
    "*) return;;",
    r#"[ -z "$PS1" ] && return"#,
    "[[ $- != *i* ]] && return",
];

/// A path that a file names.
#[derive(Debug, PartialEq)]
pub enum Named {
    /// It is read as a part of that file, so it may name others. Its last part may hold a `*`.
    Included(PathBuf),
    Mentioned(PathBuf),
}

/// Returns what `shell -c` reads, and with `as_login` also what it reads as a login shell.
pub fn of_shell(shell: &Path, as_login: bool) -> impl Iterator<Item = &'static str> {
    let (always, for_login) = match shell.file_name().and_then(|name| name.to_str()) {
        Some("sh" | "dash" | "ash" | "ksh" | "mksh") => {
            ("", "/etc/profile /etc/profile.d/* ~/.profile")
        }
        Some("zsh") => (
            "/etc/zshenv /etc/zsh/zshenv ~/.zshenv",
            "/etc/zprofile /etc/zsh/zprofile ~/.zprofile ~/.zlogin",
        ),
        Some("csh" | "tcsh") => (
            "/etc/csh.cshrc ~/.cshrc ~/.tcshrc",
            "/etc/csh.login ~/.login",
        ),
        Some("fish") => (
            "/etc/fish/config.fish /etc/fish/conf.d/* ~/.config/fish/config.fish ~/.config/fish/conf.d/* ~/.config/fish/fish_variables",
            "",
        ),
        // Any other is most likely bash, or a wrapper around it.
        _ => (
            "/etc/bash.bashrc ~/.bashrc",
            "/etc/profile /etc/profile.d/* ~/.bash_profile ~/.bash_login ~/.profile",
        ),
    };
    let for_login = if as_login { for_login } else { "" };
    [always, for_login]
        .into_iter()
        .flat_map(str::split_whitespace)
}

/// Returns a script's text, which is empty if the file cannot be read.
pub fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns the files that a sudoers file includes, or takes variables from.
pub fn sudoers(text: &str) -> Vec<Named> {
    let named = |line: &str| {
        let words: Vec<_> = (line.split([' ', '\t', '=', '"']))
            .filter(|word| !word.is_empty())
            .collect();
        let path = |word| Path::new("/etc").join(word);
        match words[..] {
            ["@include" | "#include", file] => Some(Named::Included(path(file))),
            ["@includedir" | "#includedir", folder] => {
                Some(Named::Included(path(folder).join("*")))
            }
            [.., "env_file" | "restricted_env_file", file] => Some(Named::Mentioned(path(file))),
            _ => None,
        }
    };
    text.lines().filter_map(named).collect()
}

/// One user's rc files, with the variables that they have set so far.
pub struct Script<'a> {
    home: &'a Path,
    variables: HashMap<String, String>,
}

impl<'a> Script<'a> {
    pub fn new(home: &'a Path) -> Script<'a> {
        Script {
            home,
            variables: HashMap::new(),
        }
    }

    /// Returns the path that a word means. A shell starts in the home folder.
    pub fn path(&self, word: &str) -> PathBuf {
        self.home.join(word.strip_prefix("~/").unwrap_or(word))
    }

    pub fn named_in(&mut self, text: &str) -> Vec<Named> {
        let lines = text.lines().map(str::trim);
        let lines = lines.take_while(|line| !EARLY_RETURNS.contains(line));
        let mut named = Vec::new();
        for line in lines.filter(|line| !line.starts_with('#')) {
            let line = line.replace(['"', '\''], "").replace('>', " > ");
            let words = line.split([' ', '\t', ';', '&', '|', '(', ')', '<', '`']);
            let mut before = "";
            for word in words.filter(|word| !word.is_empty()) {
                named.extend(self.named_by(before, word));
                before = word;
            }
        }
        named
    }

    fn named_by(&mut self, before: &str, word: &str) -> Option<Named> {
        let word = self.expand(word)?;
        if let Some((name, value)) = word.split_once('=') {
            self.variables.insert(name.to_owned(), value.to_owned());
            return None;
        }
        let is_sourced = matches!(before, "." | "\\." | "source");
        let is_path = word.starts_with('/') || word.starts_with("~/");
        let path = self.path(&word);
        if before == ">" || VOLATILE.iter().any(|folder| path.starts_with(folder)) {
            None
        } else if is_sourced || (is_path && word.contains('*')) {
            Some(Named::Included(path))
        } else {
            is_path.then_some(Named::Mentioned(path))
        }
    }

    /// Fills in a word's variables, unless one is not known.
    fn expand(&self, word: &str) -> Option<String> {
        let mut parts = word.split('$');
        let mut expanded = parts.next()?.to_owned();
        for part in parts {
            let (name, rest) = match part.strip_prefix('{') {
                Some(braced) => braced.split_once('}')?,
                None => {
                    let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                    part.split_at(end.unwrap_or(part.len()))
                }
            };
            expanded += &self.variable(name)?;
            expanded += rest;
        }
        Some(expanded)
    }

    fn variable(&self, name: &str) -> Option<String> {
        if name == "HOME" {
            return self.home.to_str().map(str::to_owned);
        }
        let assigned = self.variables.get(name).cloned();
        assigned.or_else(|| std::env::var(name).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paths_that_a_script_reads_are_found() {
        let script = r#"
            # . /etc/commented
            export TOOLS="$HOME/tools" PATH=/opt/bin:$PATH
            [ -s "${TOOLS}/env.sh" ] && \. "$TOOLS/env.sh" 2>/dev/null
            for part in ~/.bashrc.d/*.sh; do . "$part"; done
            STAGE=$(cat /etc/stage); echo started >>~/log
            source .aliases
            case $- in
                *) return;;
            esac
            . /etc/interactive"#;
        let included = |path: &str| Named::Included(path.into());
        assert_eq!(
            Script::new("/home/ann".as_ref()).named_in(script),
            [
                Named::Mentioned("/home/ann/tools/env.sh".into()),
                included("/home/ann/tools/env.sh"),
                included("/home/ann/.bashrc.d/*.sh"),
                Named::Mentioned("/etc/stage".into()),
                included("/home/ann/.aliases"),
            ]
        );
    }

    #[test]
    fn the_files_that_sudoers_includes_are_found() {
        let text = "Defaults env_file=\"/etc/env\"\n#include local\n@includedir /opt/rules\nann ALL=/bin/ls";
        assert_eq!(
            sudoers(text),
            [
                Named::Mentioned("/etc/env".into()),
                Named::Included("/etc/local".into()),
                Named::Included("/opt/rules/*".into()),
            ]
        );
    }
}

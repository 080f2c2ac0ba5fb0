//! The table in which dnf says what it is about to do.

use crate::package::Package;

/// Whether dnf printed a table.
pub fn is_in(output: &str) -> bool {
    output
        .lines()
        .any(|line| line.starts_with("Transaction Summary"))
}

/// Whether dnf says that no package comes or goes.
pub fn is_idle(output: &str) -> bool {
    if is_in(output) {
        return !has_changes(output);
    }
    output.lines().any(|line| line == "Nothing to do.")
}

/// dnf lists a group that it is asked to install or upgrade even when the group lacks nothing.
pub fn has_changes(output: &str) -> bool {
    let mut headings = output
        .lines()
        .take_while(|line| !is_in(line))
        .filter(|line| line.ends_with(':'));
    is_in(output)
        && headings.any(|heading| match heading.split([' ', ':']).next() {
            Some("Installing" | "Upgrading") => !heading.to_lowercase().ends_with("groups:"),
            Some(
                "Reinstalling" | "Downgrading" | "Removing" | "Enabling" | "Switching"
                | "Disabling" | "Resetting",
            ) => true,
            _ => false,
        })
}

/// The packages that would come, and those that would go.
pub fn read(output: &str, installed: &[Package]) -> (Vec<String>, Vec<String>) {
    let (mut coming, mut going) = (Vec::new(), Vec::new());
    let (mut verb, mut row) = ("", Vec::new());
    for line in output.lines().take_while(|line| !is_in(line)) {
        if !line.starts_with(' ') {
            let heading = line.to_lowercase();
            let heads_packages = heading.ends_with(':')
                && !heading.ends_with("groups:")
                && !heading.ends_with("profiles:");
            let first_word = line.split([' ', ':']).next().unwrap_or_default();
            verb = if heads_packages { first_word } else { "" };
            row.clear();
            continue;
        }
        if line.trim_start().starts_with("replacing ") {
            continue;
        }
        // A long name or version pushes the rest of its row to the next line.
        row.extend(line.split_whitespace());
        let [name, arch, version, _repository, _size, ..] = row[..] else {
            continue;
        };
        row.clear();
        let package = format!(
            "{name}-{}.{arch}",
            version.strip_prefix("0:").unwrap_or(version)
        );
        match verb {
            "Installing" | "Reinstalling" => coming.push(package),
            "Upgrading" | "Downgrading" => {
                coming.push(package);
                let old = installed
                    .iter()
                    .filter(|old| old.name == name && old.arch == arch);
                going.extend(old.map(Package::to_string));
            }
            "Removing" => going.push(package),
            _ => {}
        }
    }
    (coming, going)
}

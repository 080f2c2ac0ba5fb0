//! dpkg's database, read without starting a program.

use std::collections::BTreeMap;

use wexec_sdk::{Result, bail, files};

pub const PATH: &str = "/var/lib/dpkg/status";
const JOURNAL: &str = "/var/lib/dpkg/updates";

/// A paragraph of a control file. Only the first line of each field is kept.
#[derive(Default, Clone, Copy)]
pub struct Package<'a> {
    pub name: &'a str,
    pub architecture: &'a str,
    pub version: &'a str,
    pub section: &'a str,
    /// Whether it was installed automatically, which only apt's `extended_states` says.
    pub is_automatic: bool,
    state: &'a str,
    provides: &'a str,
}

impl<'a> Package<'a> {
    pub fn all_in(text: &'a str) -> Vec<Package<'a>> {
        let (mut all, mut package) = (Vec::new(), Package::default());
        for line in text.split('\n').chain([""]) {
            if line.is_empty() && !package.name.is_empty() {
                all.push(std::mem::take(&mut package));
            }
            if !line.starts_with(['P', 'A', 'V', 'S']) {
                continue;
            }
            match line
                .split_once(':')
                .map(|(field, value)| (field, value.trim()))
            {
                Some(("Package", value)) => package.name = value,
                Some(("Architecture", value)) => package.architecture = value,
                Some(("Version", value)) => package.version = value,
                Some(("Section", value)) => package.section = value,
                Some(("Provides", value)) => package.provides = value,
                Some(("Auto-Installed", value)) => package.is_automatic = value == "1",
                Some(("Status", value)) => package.state = value.rsplit(' ').next().unwrap_or(""),
                _ => {}
            }
        }
        all
    }

    /// Whether it is unpacked and configured.
    pub fn is_installed(&self) -> bool {
        matches!(
            self.state,
            "installed" | "triggers-pending" | "triggers-awaited"
        )
    }

    /// Whether more than its configuration is on the disk.
    pub fn is_unpacked(&self) -> bool {
        self.has_files() && self.state != "config-files"
    }

    pub fn has_files(&self) -> bool {
        self.state != "not-installed"
    }

    pub fn provides(&self, name: &str) -> bool {
        let mut provided = self.provides.split(',');
        provided.any(|entry| entry.trim().split([' ', '(']).next() == Some(name))
    }
}

/// The database's text, followed by the changes that dpkg has not merged into it yet.
pub fn read() -> Result<String> {
    let mut changes = String::new();
    if files::exists(JOURNAL)? {
        for entry in files::read_dir(JOURNAL)? {
            let name = entry.name.to_string_lossy();
            if name.bytes().all(|byte| byte.is_ascii_digit()) {
                changes.extend(["\n\n", &crate::text_of(&format!("{JOURNAL}/{name}"))?]);
            }
        }
    }
    if !files::exists(PATH)? {
        bail!("this host does not use dpkg and apt: it has no {PATH}");
    }
    Ok(crate::text_of(PATH)? + &changes)
}

pub struct Status<'a> {
    /// The packages by name and architecture. The host's own architecture is the empty text.
    packages: BTreeMap<(&'a str, &'a str), Package<'a>>,
    native: &'a str,
}

impl<'a> Status<'a> {
    pub fn parse(text: &'a str) -> Status<'a> {
        let all = Package::all_in(text);
        let dpkg = all
            .iter()
            .find(|package| package.name == "dpkg" && package.is_unpacked());
        let mut status = Status {
            packages: BTreeMap::new(),
            native: dpkg.map_or("", |dpkg| dpkg.architecture),
        };
        for package in all {
            let key = (package.name, status.foreign(package.architecture));
            status.packages.insert(key, package);
        }
        status
    }

    fn foreign<'b>(&self, architecture: &'b str) -> &'b str {
        match architecture {
            "all" | "any" | "native" => "",
            _ if architecture == self.native => "",
            _ => architecture,
        }
    }

    /// Returns the name as apt prints it: with the architecture only if that is not the host's own.
    pub fn full_name(&self, name: &str, architecture: &str) -> String {
        match self.foreign(architecture) {
            "" => name.to_owned(),
            foreign => format!("{name}:{foreign}"),
        }
    }

    pub fn name_of(&self, package: &Package) -> String {
        self.full_name(package.name, package.architecture)
    }

    pub fn find(&self, full_name: &str) -> Option<Package<'a>> {
        let key = full_name.split_once(':').unwrap_or((full_name, ""));
        let packages: &BTreeMap<(&str, &str), Package<'a>> = &self.packages;
        packages.get(&key).copied()
    }

    pub fn installed(&self, full_name: &str) -> Option<Package<'a>> {
        self.find(full_name).filter(Package::is_installed)
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package<'a>> {
        self.packages.values()
    }
}

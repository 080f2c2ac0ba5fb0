//! Groups and module streams, whose names start with `@`.

use wexec_sdk::{Result, files};

use crate::args::{Args, State};
use crate::program::Dnf;

/// A group or an environment, as `dnf group list` has it.
struct Group {
    id: String,
    name: String,
    is_installed: bool,
    is_environment: bool,
}

/// The state of one name in dnf before the task changes anything.
pub struct Known<'a> {
    /// The name, without the `@`.
    spec: &'a str,
    group: Option<Group>,
    /// The module's stream, if one is enabled.
    stream: Option<String>,
}

/// Looks at those of the names that start with `@`.
pub fn look<'a>(
    args: &Args,
    dnf: &mut Dnf,
    state: State,
    names: &[&'a str],
) -> Result<Vec<Known<'a>>> {
    let specs = names.iter().copied().filter_map(|it| it.strip_prefix('@'));
    let mut listing = None;
    let mut known = Vec::new();
    for spec in specs.map(str::trim) {
        let stream = enabled_stream(args, module_of(spec))?;
        let mut group = None;
        if stream.is_none() && !state.is_absent() {
            // It fails where no repository has groups.
            let ask = || dnf.ask(&["group", "list", "hidden", "--ids"]).ok();
            let listing = listing.get_or_insert_with(ask).as_deref();
            group = find(listing.unwrap_or_default(), spec);
        }
        known.push(Known {
            spec,
            group,
            stream,
        });
    }
    Ok(known)
}

impl Known<'_> {
    /// The module's name, if a stream of it is enabled.
    pub fn enabled_module(&self) -> Option<&str> {
        self.stream.as_ref().map(|_| module_of(self.spec))
    }

    /// Returns the name's line in `results`. `printed` is the output of the task's transactions.
    pub fn note(&self, state: State, update_only: bool, printed: &str) -> Option<String> {
        let is_latest = state == State::Latest;
        if let Some(group) = &self.group {
            let verb = if is_latest && group.is_installed {
                "upgraded"
            } else {
                "installed"
            };
            let is_skipped = is_latest && update_only && !group.is_installed;
            return (!group.is_environment && !is_skipped)
                .then(|| format!("Group {} {verb}.", group.id));
        }
        let wanted = self.spec.split('/').next()?.split(':').nth(1);
        let is_enabled =
            (self.stream.as_deref()).is_some_and(|on| wanted.is_none_or(|it| it == on));
        let verb = if !is_enabled {
            let has_come = printed.contains("Enabling module streams:");
            has_come.then_some("installed")?
        } else if state.is_absent() {
            "removed"
        } else {
            is_latest.then_some("upgraded")?
        };
        Some(format!("Module {} {verb}.", self.spec))
    }
}

/// The `name` of `name:stream/profile`.
fn module_of(spec: &str) -> &str {
    spec.split([':', '/']).next().unwrap_or(spec)
}

fn enabled_stream(args: &Args, module: &str) -> Result<Option<String>> {
    let path = (args.installroot).join(format!("etc/dnf/modules.d/{module}.module"));
    if !files::exists(&path)? {
        return Ok(None);
    }
    let bytes = files::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let setting = |key: &str| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find_map(|(name, value)| (name.trim() == key).then(|| value.trim()))
    };
    Ok(match setting("state") {
        Some("enabled") => setting("stream").map(str::to_owned),
        _ => None,
    })
}

/// Reads rows such as `   Development Tools (development)`, below headings such as `Installed Groups:`.
fn find(listing: &str, spec: &str) -> Option<Group> {
    let pattern = wildcard::Wildcard::new(&spec.to_lowercase());
    let mut heading = "";
    let groups = listing.lines().filter_map(|line| {
        if !line.starts_with(' ') {
            heading = line;
        }
        let (name, rest) = line.strip_prefix("   ")?.rsplit_once(" (")?;
        Some(Group {
            id: rest.split_once(')')?.0.to_owned(),
            name: name.to_owned(),
            is_installed: heading.starts_with("Installed"),
            is_environment: heading.contains("Environment"),
        })
    });
    let fits = |group: &Group| {
        [&group.id, &group.name]
            .iter()
            .any(|it| pattern.matches(&it.to_lowercase()))
    };
    groups.filter(fits).min_by_key(|group| group.is_environment)
}

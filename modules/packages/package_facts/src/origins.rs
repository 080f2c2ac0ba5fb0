//! Who publishes each installed package, as apt's lists say.

use std::collections::BTreeMap;

use apt_system::{PLAIN_OUTPUT, command};
use wexec_sdk::{Result, process};

/// The `Origin` of the first source that offers the installed version, by package.
pub fn of(names: &[String]) -> Result<BTreeMap<String, String>> {
    let mut origins = BTreeMap::new();
    if process::which("apt-cache")?.is_none() {
        return Ok(origins);
    }
    let sources = policy(&[])?;
    let sources = by_source(&sources);
    if sources.is_empty() {
        return Ok(origins);
    }
    let (mut name, mut follows_installed) = ("", false);
    for line in policy(names)?.lines() {
        if !line.starts_with(' ') {
            name = line.trim_end_matches(':');
        } else if follows_installed && let Some(origin) = sources.get(without_priority(line)) {
            origins.insert(name.to_owned(), (*origin).to_owned());
        }
        follows_installed = line.starts_with(" *** ");
    }
    Ok(origins)
}

fn policy(names: &[String]) -> Result<String> {
    let mut ask = command("apt-cache");
    ask.arg("policy").args(PLAIN_OUTPUT).arg("--").args(names);
    Ok(ask.run()?.stdout_text().into_owned())
}

fn without_priority(line: &str) -> &str {
    line.trim().split_once(' ').unwrap_or_default().1
}

/// Returns the origin of each source. Each source is followed by a line such as `release
/// v=12,o=Debian,a=stable`.
fn by_source(listing: &str) -> BTreeMap<&str, &str> {
    let pairs = listing.lines().zip(listing.lines().skip(1));
    let origins = pairs.filter_map(|(source, next)| {
        let fields = next.trim().strip_prefix("release ")?;
        let rest = (fields.strip_prefix("o=")).or_else(|| Some(fields.split_once(",o=")?.1))?;
        // An origin may have commas of its own.
        let ends = [",a=", ",n=", ",l=", ",c=", ",b="].map(|key| rest.find(key));
        let end = ends.into_iter().flatten().min().unwrap_or(rest.len());
        Some((without_priority(source), &rest[..end]))
    });
    origins.collect()
}

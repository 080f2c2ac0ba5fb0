//! Which of the wanted packages need work.

use std::collections::{BTreeMap, BTreeSet};

use apt_system::status::Status;
use apt_system::{PLAIN_OUTPUT, command, failure};
use glob::Pattern;
use wexec_sdk::{Result, bail};

use crate::wanted::{Version, Wanted};
use crate::{Args, State};

/// Resolves wildcards, and writes each name as apt prints it.
pub fn expand(args: &Args, wanted: Vec<Wanted>, status: &Status) -> Result<Vec<Wanted>> {
    let is_pattern = |wanted: &Wanted| wanted.name.contains(['*', '?', '[']);
    let is_about_installed = args.state == State::Absent || args.only_upgrade;
    let known: BTreeSet<String> = if !wanted.iter().any(is_pattern) {
        BTreeSet::new()
    } else if is_about_installed {
        status
            .packages()
            .map(|package| package.name.to_owned())
            .collect()
    } else {
        let names = ask_cache(args, "pkgnames", &[])?;
        names.lines().map(str::to_owned).collect()
    };
    let mut all = Vec::new();
    for wanted in wanted {
        let (name, architecture) = wanted.name.split_once(':').unwrap_or((&wanted.name, ""));
        let mut names = vec![name];
        if is_pattern(&wanted) {
            let Ok(pattern) = Pattern::new(name) else {
                bail!("the wildcards in `{name}` are not valid");
            };
            let known = known.iter().map(String::as_str);
            names = known.filter(|known| pattern.matches(known)).collect();
            if names.is_empty() && !is_about_installed {
                names.push(name);
            }
        }
        all.extend(names.into_iter().map(|name| Wanted {
            name: status.full_name(name, architecture),
            version: wanted.version.clone(),
        }));
    }
    Ok(all)
}

pub fn to_remove(args: &Args, wanted: &[Wanted], status: &Status) -> Vec<String> {
    let is_there = |wanted: &&Wanted| {
        status.find(&wanted.name).is_some_and(|package| {
            wanted.accepts(package.version)
                && (package.is_unpacked() || args.purge && package.has_files())
        })
    };
    let there = wanted.iter().filter(is_there);
    there.map(|wanted| wanted.name.clone()).collect()
}

#[derive(Default)]
pub struct Choice {
    /// Words for `apt-get install`.
    pub install: Vec<String>,
    pub unavailable: Vec<String>,
}

pub fn to_install(args: &Args, wanted: &[Wanted], status: &Status) -> Result<Choice> {
    let upgrades = args.state == State::Latest;
    let (mut choice, mut open) = (Choice::default(), Vec::new());
    for wanted in wanted {
        match status.installed(&wanted.name) {
            None if args.only_upgrade => {}
            Some(package) if !upgrades && wanted.is_settled_by(package.version) => {}
            _ => open.push(wanted),
        }
    }
    if open.is_empty() {
        return Ok(choice);
    }

    let names: Vec<_> = open.iter().map(|wanted| wanted.name.as_str()).collect();
    let policy = ask_cache(args, "policy", &names)?;
    let offers = Offer::all_in(&policy);
    for wanted in open {
        let name = &wanted.name;
        // Given a name that it does not know, apt-get would read a last `-` as "remove".
        let Some(offer) = offers.get(name.as_str()) else {
            choice.unavailable.push(wanted.to_string());
            continue;
        };
        let installed = status.installed(name).map(|package| package.version);
        match (&wanted.version, offer.best_for(wanted)) {
            (Version::OfRelease(_), _) => choice.install.push(wanted.to_string()),
            (_, Some(best)) if installed == Some(best) => {}
            (Version::Any, Some(_)) => choice.install.push(name.clone()),
            (_, Some(best)) => choice.install.push(format!("{name}={best}")),
            (_, None) if installed.is_some_and(|version| wanted.accepts(version)) => {}
            // A virtual package. If nothing provides it yet, apt-get picks the only one that can.
            (Version::Any, None) => {
                let mut all = status.packages();
                match all.find(|package| package.is_installed() && package.provides(name)) {
                    Some(provider) if upgrades => choice.install.push(status.name_of(provider)),
                    Some(_) => {}
                    None => choice.install.push(name.clone()),
                }
            }
            (_, None) => choice.unavailable.push(wanted.to_string()),
        }
    }
    Ok(choice)
}

fn ask_cache(args: &Args, question: &str, names: &[&str]) -> Result<String> {
    let mut ask = command("apt-cache");
    ask.arg(question).args(PLAIN_OUTPUT);
    ask.arg("-oAPT::Cache::AllNames=false")
        .args(args.selection_options());
    let output = ask.arg("--").args(names).output()?;
    if !output.success() {
        return Err(failure("Reading the apt cache", &output));
    }
    Ok(output.stdout_text().into_owned())
}

/// The answer of `apt-cache policy` for one package.
#[derive(Default)]
struct Offer<'a> {
    candidate: Option<&'a str>,
    /// The versions with their priorities, newest first.
    versions: Vec<(&'a str, i32)>,
}

impl<'a> Offer<'a> {
    fn all_in(policy: &'a str) -> BTreeMap<&'a str, Offer<'a>> {
        let (mut offers, mut name) = (BTreeMap::<_, Offer>::new(), "");
        for line in policy.lines() {
            if !line.starts_with(' ') {
                name = line.trim_end_matches(':');
            }
            let offer = offers.entry(name).or_default();
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Candidate:", version] if version != "(none)" => offer.candidate = Some(version),
                ["***", version, priority] | [version, priority, ..] => {
                    offer
                        .versions
                        .extend(priority.parse().map(|priority| (version, priority)));
                }
                _ => {}
            }
        }
        offers
    }

    fn best_for(&self, wanted: &Wanted) -> Option<&'a str> {
        let candidate = self.candidate.filter(|version| wanted.accepts(version));
        match wanted.version {
            Version::Any => return candidate,
            // A wildcard stands for the newest version that fits, whichever apt prefers.
            Version::Matching(_) => {}
            _ if candidate.is_some() => return candidate,
            _ => {}
        }
        let fitting = self
            .versions
            .iter()
            .filter(|(version, _)| wanted.accepts(version));
        // One that is pinned away comes last.
        let best = fitting.min_by_key(|(_, priority)| *priority < 0);
        best.map(|(version, _)| *version)
    }
}

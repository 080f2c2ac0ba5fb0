//! Host patterns, such as `web:db:&prod:!web3`.

use std::{fs, io};

use indexmap::IndexSet;
use python_regex::TextPattern;
use wildcard::Wildcard;

use crate::model::ALL;
use crate::source::filled_lines;
use crate::{HostId, Inventory, address};

/// The hosts that a pattern matches.
#[derive(Debug, Default)]
pub struct Selection {
    /// The hosts, in Ansible's order.
    pub hosts: Vec<HostId>,
    /// The parts of the pattern that name no host and no group.
    pub unmatched: Vec<String>,
}

/// A pattern that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    /// The pattern has no term.
    #[error("the host pattern is empty; name a host or a group, or use 'all'")]
    Empty,
    /// This `~` term is not a regular expression, or its search was given up.
    #[error("host pattern '{0}': {1}")]
    Regex(String, #[source] python_regex::Error),
    /// This `@` file cannot be read.
    #[error("cannot read the list of hosts {0}: {1}")]
    File(String, #[source] io::Error),
    /// The subscript of this term is beyond the last host.
    #[error("host pattern '{0}': there is no host at that position")]
    Position(String),
    /// This term matches nothing, and the configuration makes that an error.
    #[error("no host or group matches '{0}', and the setting host_pattern_mismatch is error")]
    Mismatch(String),
}

impl Inventory {
    /// Matches a pattern. Naming `localhost` adds that host if no source listed it.
    pub fn select(&mut self, pattern: &str) -> Result<Selection, PatternError> {
        let terms = self.terms(pattern)?;
        self.evaluate(terms)
    }

    /// Keeps those of a selection's hosts that also match `pattern`, as `--limit` does.
    /// There, `@FILE` stands for the file's lines.
    pub fn limit(&mut self, selection: &mut Selection, pattern: &str) -> Result<(), PatternError> {
        let mut terms = Vec::new();
        for term in self.terms(pattern)? {
            let Some(path) = term.strip_prefix('@') else {
                terms.push(term.to_owned());
                continue;
            };
            let text =
                fs::read_to_string(path).map_err(|why| PatternError::File(path.into(), why))?;
            terms.extend(filled_lines(&text).map(String::from));
        }
        // An empty file allows no host.
        let limit = if terms.is_empty() {
            Selection::default()
        } else {
            self.evaluate(terms.iter().map(String::as_str).collect())?
        };
        let allowed: IndexSet<_> = limit.hosts.into_iter().collect();
        selection.hosts.retain(|host| allowed.contains(host));
        selection.unmatched.extend(limit.unmatched);
        Ok(())
    }

    fn terms<'a>(&self, pattern: &'a str) -> Result<Vec<&'a str>, PatternError> {
        let has_commas = pattern.contains(',');
        let mut terms = Vec::new();
        let parts = pattern.split(',').map(str::trim);
        for part in parts.filter(|part| !part.is_empty()) {
            let name = part.trim_start_matches(['&', '!']);
            let is_whole = address::is_ipv6(name)
                || (has_commas && name.starts_with(['~', '@']))
                || self.find(name).is_some()
                || self.group_named(name).is_some();
            if is_whole {
                terms.push(part)
            } else {
                terms.extend(split_at_colons(part))
            }
        }
        if terms.is_empty() {
            return Err(PatternError::Empty);
        }
        Ok(terms)
    }

    fn evaluate(&mut self, terms: Vec<&str>) -> Result<Selection, PatternError> {
        // Wherever they stand, `&` and `!` apply after all the other terms.
        let (filters, unions): (Vec<_>, Vec<_>) = terms
            .into_iter()
            .partition(|term| term.starts_with(['&', '!']));
        let mut unmatched = Vec::new();
        let mut hosts = if unions.is_empty() {
            self.members(vec![ALL])
        } else {
            IndexSet::new()
        };
        for term in unions {
            // Here a host wins over a group of the same name; after `&` and `!` the group does.
            match self.find(term) {
                Some(host) => hosts.extend([host]),
                None => hosts.extend(self.matching(term, &mut unmatched)?),
            }
        }
        let mut excluded = IndexSet::new();
        for term in filters {
            let found = self.matching(&term[1..], &mut unmatched)?;
            if term.starts_with('&') {
                hosts.retain(|host| found.contains(host));
            } else {
                excluded.extend(found);
            }
        }
        let hosts = hosts.difference(&excluded).copied().collect();
        Ok(Selection { hosts, unmatched })
    }

    fn matching(
        &mut self,
        term: &str,
        unmatched: &mut Vec<String>,
    ) -> Result<IndexSet<HostId>, PatternError> {
        let is_literal = term.starts_with('~') || self.find(term).is_some();
        let subscript = if is_literal {
            None
        } else {
            Subscript::split(term)
        };
        let Some(hosts) = self.named(subscript.as_ref().map_or(term, |(name, _)| name))? else {
            if self.config.refuses_mismatch {
                return Err(PatternError::Mismatch(term.into()));
            }
            unmatched.push(term.into());
            return Ok(IndexSet::new());
        };
        match subscript {
            Some((_, subscript)) if !hosts.is_empty() => {
                (subscript.pick(&hosts)).ok_or_else(|| PatternError::Position(term.into()))
            }
            _ => Ok(hosts),
        }
    }

    /// Returns the hosts that a name, a wildcard or a regular expression stands for, or `None` if
    /// it matches no host and no group.
    fn named(&mut self, name: &str) -> Result<Option<IndexSet<HostId>>, PatternError> {
        if let Some(expression) = name.strip_prefix('~') {
            let wrong = |why| PatternError::Regex(name.into(), why);
            let regex = TextPattern::new(expression, false, false).map_err(wrong)?;
            self.search(|candidate| {
                let found = regex.search(candidate).map_err(wrong)?;
                Ok(found.is_some_and(|found| found.range().start == 0))
            })
        } else if name.contains(['*', '?', '[']) {
            let wildcard = Wildcard::new(name);
            self.search(|candidate| Ok(candidate == name || wildcard.matches(candidate)))
        } else if let Some(group) = self.group_named(name) {
            Ok(Some(self.members(vec![group])))
        } else {
            Ok(self.find_or_implicit(name).map(|host| [host].into()))
        }
    }

    fn search(
        &self,
        matches: impl Fn(&str) -> Result<bool, PatternError>,
    ) -> Result<Option<IndexSet<HostId>>, PatternError> {
        let mut groups = Vec::new();
        for group in self.group_ids() {
            if matches(self.group_name(group))? {
                groups.push(group);
            }
        }
        let names_a_group = !groups.is_empty();
        let mut hosts = self.members(groups);
        for host in self.hosts() {
            if matches(self.name(host))? {
                hosts.insert(host);
            }
        }
        Ok((names_a_group || !hosts.is_empty()).then_some(hosts))
    }
}

/// Splits a term at the colons and spaces that are not in brackets.
fn split_at_colons(text: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    text.split(move |c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        c.is_whitespace() || (c == ':' && !in_brackets)
    })
    .filter(|term| !term.is_empty())
}

/// The subscript in `web[0]`, `web[-1]`, `web[1:3]` or `web[1:]`. A range includes its end.
enum Subscript {
    One(isize),
    Range(usize, usize),
}

impl Subscript {
    fn split(term: &str) -> Option<(&str, Self)> {
        let (name, inside) = term.strip_suffix(']')?.rsplit_once('[')?;
        let subscript = match (inside.parse(), inside.split_once([':', '-'])) {
            (Ok(index), _) => Self::One(index),
            (_, Some((first, ""))) => Self::Range(first.parse().ok()?, usize::MAX),
            (_, Some((first, last))) => Self::Range(first.parse().ok()?, last.parse().ok()?),
            (_, None) => return None,
        };
        (!name.is_empty()).then_some((name, subscript))
    }

    fn pick(&self, hosts: &IndexSet<HostId>) -> Option<IndexSet<HostId>> {
        match *self {
            Self::One(index) => {
                let from_end = || hosts.len().checked_add_signed(index);
                let index = usize::try_from(index).ok().or_else(from_end)?;
                Some(IndexSet::from([*hosts.get_index(index)?]))
            }
            Self::Range(first, last) => {
                let up_to_last = hosts.iter().take(last.saturating_add(1));
                Some(up_to_last.skip(first).copied().collect())
            }
        }
    }
}

//! Host patterns, such as `web:db:&prod:!web3`.

use indexmap::IndexSet;

use crate::model::ALL;
use crate::{HostId, Inventory, address, glob};

/// The hosts that a pattern matches.
#[derive(Debug, Default)]
pub struct Selection {
    pub hosts: Vec<HostId>,
    /// The parts of the pattern that name no host and no group.
    pub unmatched: Vec<String>,
}

/// A pattern that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("the host pattern is empty; name a host or a group, or use 'all'")]
    Empty,
    #[error("host pattern '{0}': regular expressions are not supported; use * and ?")]
    Regex(String),
    #[error("host pattern '{0}': reading hosts from a file is not supported; list them")]
    File(String),
    #[error("host pattern '{0}': there is no host at that position")]
    Position(String),
}

impl Inventory {
    /// Matches a pattern. Naming `localhost` adds that host if no source listed it.
    pub fn select(&mut self, pattern: &str) -> Result<Selection, PatternError> {
        let terms: Vec<_> = pattern.split(',').flat_map(terms).collect();
        if terms.is_empty() {
            return Err(PatternError::Empty);
        }
        // Wherever they stand, `&` and `!` apply after all the other terms.
        let (filters, unions): (Vec<_>, Vec<_>) = terms
            .into_iter()
            .partition(|term| term.starts_with(['&', '!']));
        let mut unmatched = Vec::new();
        let mut hosts = match unions.is_empty() {
            true => self.members(vec![ALL]),
            false => IndexSet::new(),
        };
        for term in unions {
            hosts.extend(self.matching(term, &mut unmatched)?);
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

    /// Keeps those of a selection's hosts that also match `pattern`, as `--limit` does.
    pub fn limit(&mut self, selection: &mut Selection, pattern: &str) -> Result<(), PatternError> {
        let limit = self.select(pattern)?;
        let allowed: IndexSet<_> = limit.hosts.into_iter().collect();
        selection.hosts.retain(|host| allowed.contains(host));
        selection.unmatched.extend(limit.unmatched);
        Ok(())
    }

    fn matching(
        &mut self,
        term: &str,
        unmatched: &mut Vec<String>,
    ) -> Result<IndexSet<HostId>, PatternError> {
        if term.starts_with('~') {
            return Err(PatternError::Regex(term.into()));
        } else if term.starts_with('@') {
            return Err(PatternError::File(term.into()));
        }
        let subscript = Subscript::split(term);
        let Some(hosts) = self.named(subscript.as_ref().map_or(term, |(name, _)| name)) else {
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

    fn named(&mut self, name: &str) -> Option<IndexSet<HostId>> {
        if name.contains(['*', '?', '[']) {
            let groups = self
                .groups()
                .filter(|(group, _)| glob::matches(name, group));
            let groups: Vec<_> = groups.map(|(_, id)| id).collect();
            let names_a_group = !groups.is_empty();
            let mut hosts = self.members(groups);
            let listed = self
                .listed_hosts()
                .filter(|(host, _)| glob::matches(name, host));
            hosts.extend(listed.map(|(_, id)| id));
            (names_a_group || !hosts.is_empty()).then_some(hosts)
        } else if let Some(group) = self.group_named(name) {
            Some(self.members(vec![group]))
        } else {
            let host = self.host_named(name).or_else(|| self.localhost(name))?;
            Some(IndexSet::from([host]))
        }
    }
}

/// Colons and spaces part terms too, except in brackets and in an IPv6 address.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let whole = address::is_ipv6(text.trim().trim_start_matches(['&', '!']));
    let mut in_brackets = false;
    text.split(move |c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        c.is_whitespace() || (c == ':' && !whole && !in_brackets)
    })
    .filter(|term| !term.is_empty())
}

/// `web[0]`, `web[-1]`, `web[1:3]` or `web[1:]`. A range includes its end.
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

//! Requirements such as `name[extra]>=1,<2`.

use std::cmp::Ordering;

const SIGNS: [char; 5] = ['<', '>', '=', '!', '~'];

/// Puts together what was taken apart at the commas of a requirement.
pub fn rejoin(pieces: &[String]) -> Vec<String> {
    let mut whole: Vec<String> = Vec::new();
    for piece in pieces
        .iter()
        .map(|piece| piece.trim())
        .filter(|piece| !piece.is_empty())
    {
        match whole.last_mut() {
            Some(last) if piece.starts_with(SIGNS) || last.rfind('[') > last.rfind(']') => {
                *last += &format!(",{piece}");
            }
            _ => whole.push(piece.to_owned()),
        }
    }
    whole
}

pub fn has_version(requirement: &str) -> bool {
    !requirement.contains("://") && requirement.contains(SIGNS)
}

/// The version that `listed`, in lines of `name==version`, has of the required package.
pub fn installed<'a>(requirement: &str, listed: &'a str) -> Option<&'a str> {
    let plain = |name: &str| name.trim().to_lowercase().replace(['_', '.'], "-");
    let name = plain(
        requirement
            .split(|sign| SIGNS.contains(&sign) || "[;@".contains(sign))
            .next()?,
    );
    let mut rows = listed.lines().filter_map(|line| line.split_once("=="));
    Some(rows.find(|(known, _)| plain(known) == name)?.1)
}

/// False also where only pip could tell, as for a range around a pre-release.
pub fn allows(requirement: &str, version: &str) -> bool {
    let requirement = requirement.split(';').next().unwrap_or_default();
    let clauses = requirement
        .find(SIGNS)
        .map(|start| requirement[start..].split(','));
    clauses
        .into_iter()
        .flatten()
        .all(|clause| holds(clause.trim(), version) == Some(true))
}

fn holds(clause: &str, version: &str) -> Option<bool> {
    let bound = clause.trim_start_matches(SIGNS);
    let (operator, bound) = (&clause[..clause.len() - bound.len()], bound.trim());
    if bound == version {
        return Some(!matches!(operator, "<" | ">" | "!="));
    }
    let numbers = |text: &str| {
        text.split('.')
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<u64>>>()
    };
    let (mut have, mut want) = (numbers(version)?, numbers(bound.trim_end_matches(".*"))?);
    let given = want.len();
    let length = if bound.ends_with(".*") {
        given
    } else {
        given.max(have.len())
    };
    have.resize(length, 0);
    want.resize(length, 0);
    let order = have.cmp(&want);
    Some(match (operator, order) {
        ("~=", _) => order.is_ge() && have[..given - 1] == want[..given - 1],
        ("!=", _) => order.is_ne(),
        (_, Ordering::Less) => operator.contains('<'),
        (_, Ordering::Equal) => operator.contains('='),
        (_, Ordering::Greater) => operator.contains('>'),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn compares_releases() {
        for allowed in ["a", "a==1.4.0", "a>=1.2,<1.10", "a~=1.1", "a==1.*", "a!=2"] {
            assert!(super::allows(allowed, "1.4"), "{allowed}");
        }
        for refused in ["a==1", "a>1.4", "a~=1.3.0", "a!=1.*", "a>=1,<1.2"] {
            assert!(!super::allows(refused, "1.4"), "{refused}");
        }
    }
}

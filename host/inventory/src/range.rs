//! Ranges in host names: `web[01:20]`, `db-[a:f]`, `node[0:100:10]`.

use crate::{Problem, error::malformed};

/// The most names that the ranges of one inventory may stand for.
pub(crate) const MAX_NAMES: usize = 1_000_000;
const MAX_NAME_LENGTH: usize = 255;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

struct Range {
    first: usize,
    last: usize,
    step: usize,
    /// The least number of digits, or `None` for letters.
    width: Option<usize>,
}

/// Returns every name that `text` stands for, and adds their number to `names_so_far`, which counts
/// those of all ranges of the inventory.
pub(crate) fn expand(text: &str, names_so_far: &mut usize) -> Result<Vec<String>, Problem> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((head, tail)) = rest.split_once('[') {
        let (inside, tail) = tail.split_once(']').ok_or("a [ is never closed")?;
        parts.push((head, Range::parse(inside)?));
        rest = tail;
    }
    if rest.contains(']') || parts.iter().any(|(head, _)| head.contains(']')) {
        return Err("a ] is never opened".into());
    } else if parts.is_empty() {
        return Ok(vec![text.into()]);
    } else if text.len() > MAX_NAME_LENGTH {
        return Err(malformed!(
            "a name with ranges may have at most {MAX_NAME_LENGTH} characters"
        ));
    }
    let counts = parts.iter().map(|(_, range)| range.count());
    *names_so_far = names_so_far.saturating_add(counts.fold(1, usize::saturating_mul));
    if *names_so_far > MAX_NAMES {
        return Err(malformed!(
            "an inventory's ranges may stand for at most {MAX_NAMES} names; narrow them"
        ));
    }
    let mut names = vec![String::new()];
    for (head, range) in parts {
        let longer = |name| range.items().map(move |item| format!("{name}{head}{item}"));
        names = names.iter().flat_map(longer).collect();
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok(names)
}

impl Range {
    fn parse(inside: &str) -> Result<Self, Problem> {
        let no_range =
            || malformed!("[{inside}] is not a range, such as [1:9], [a:f] or [00:20:5]");
        let (first, last, step) = match inside.split(':').collect::<Vec<_>>()[..] {
            [first, last] => (first, last, "1"),
            [first, last, step] => (first, last, step),
            _ => return Err(no_range()),
        };
        let first = if first.is_empty() { "0" } else { first };
        let is_padded = first.len() > 1 && first.starts_with('0');
        if is_padded && first.len() != last.len() {
            return Err(malformed!("both ends of [{inside}] need as many digits"));
        }
        let letter = |end: &str| LETTERS.find(end.parse::<char>().ok()?);
        let (first, last, width) =
            match (letter(first).zip(letter(last)), first.parse(), last.parse()) {
                (Some((first, last)), ..) => (first, last, None),
                (_, Ok(low), Ok(high)) => (low, high, Some(first.len())),
                _ => return Err(no_range()),
            };
        if first > last {
            return Err(malformed!("[{inside}] ends before it begins"));
        }
        let step = step.parse().ok().filter(|step| *step > 0);
        Ok(Self {
            first,
            last,
            step: step.ok_or_else(no_range)?,
            width,
        })
    }

    fn count(&self) -> usize {
        ((self.last - self.first) / self.step).saturating_add(1)
    }

    fn items(&self) -> impl Iterator<Item = String> {
        let indexes = (self.first..=self.last).step_by(self.step);
        indexes.map(|index| match self.width {
            Some(width) => format!("{index:0width$}"),
            None => LETTERS[index..=index].into(),
        })
    }
}

//! Label selectors, for definitions that no server has seen.

use wexec_sdk::{Result, Value, bail};

pub struct Selector(Vec<Requirement>);

struct Requirement {
    key: String,
    /// The values that match. `None` stands for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    pub fn new(selectors: &[String]) -> Result<Selector> {
        if selectors.is_empty() {
            return Ok(Selector(Vec::new()));
        }
        // One text with commas has been split into a list, even within brackets.
        let (joined, mut is_inside) = (selectors.join(","), false);
        let terms = joined.split(|letter| {
            is_inside = letter == '(' || is_inside && letter != ')';
            letter == ',' && !is_inside
        });

        terms.map(parse).collect::<Result<_>>().map(Selector)
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|requirement| {
            let label = object["metadata"]["labels"][&requirement.key].as_str();
            let is_listed = |label| {
                (requirement.values.as_ref()).is_none_or(|values| values.iter().any(|v| v == label))
            };
            label.is_some_and(is_listed) != requirement.is_negated
        })
    }
}

fn parse(term: &str) -> Result<Requirement> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "-_./".contains(letter);
    let unmarked = term.trim().strip_prefix('!').map(str::trim);
    let text = unmarked.unwrap_or(term.trim());
    let (key, rest) = text.split_at(text.find(|letter| !is_word(letter)).unwrap_or(text.len()));
    let rest = rest.trim();
    let set = |word| {
        rest.strip_prefix(word)?
            .trim()
            .strip_prefix('(')?
            .strip_suffix(')')
    };
    let equal = rest.strip_prefix("==").or(rest.strip_prefix('='));
    let (wanted, unwanted) = (
        equal.or(set("in")),
        rest.strip_prefix("!=").or(set("notin")),
    );
    let values = (wanted.or(unwanted))
        .map(|list| Vec::from_iter(list.split(',').map(|value| value.trim().to_owned())));
    let is_sound = match &values {
        Some(values) => unmarked.is_none() && values.iter().all(|value| value.chars().all(is_word)),
        None => rest.is_empty(),
    };
    if key.is_empty() || !is_sound {
        bail!(
            "{term:?} is not a label selector; write a=b, a!=b, a, !a, a in (b,c) or a notin (b)"
        );
    }
    Ok(Requirement {
        key: key.to_owned(),
        values,
        is_negated: unmarked.or(unwanted).is_some(),
    })
}

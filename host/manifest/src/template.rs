//! Grant templates: text with `{argument}` and `{argument.field}` in it.

use serde_json::Value;

use crate::Map;

/// The most values that one template may stand for.
const MAX_EXPANSIONS: usize = 100_000;

/// The reason why a template grants nothing for the arguments of a call.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("`{0}` must be a plain relative name")]
    NotRelative(String),
    #[error("its values would climb out of it")]
    Climbs,
    #[error("`{0}` must be a plain host name or port")]
    NotHost(String),
    #[error("a variable's name cannot end in `*`")]
    Wildcard,
    #[error("it stands for more than {MAX_EXPANSIONS} values")]
    TooMany,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Argument(&'a str),
}

/// Splits a template into its pieces. Returns `None` if the braces do not pair up.
pub fn parse(template: &str) -> Option<Vec<Piece<'_>>> {
    let mut parts = template.split('{');
    let mut pieces = vec![Piece::Text(parts.next()?)];
    for part in parts {
        let (name, text) = part.split_once('}')?;
        pieces.extend([Piece::Argument(name), Piece::Text(text)]);
    }
    pieces.retain(|piece| *piece != Piece::Text(""));
    let stray = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains('}'));
    (!pieces.iter().any(stray)).then_some(pieces)
}

pub fn arguments(template: &str) -> impl Iterator<Item = &str> {
    let pieces = parse(template).into_iter().flatten();
    pieces.filter_map(|piece| match piece {
        Piece::Argument(name) => Some(name),
        Piece::Text(_) => None,
    })
}

/// Returns each way to fill in the template, as one text per piece. A list gives one way for each
/// item, and an argument that is unset or empty gives none.
pub fn expand(pieces: &[Piece], values: &Map) -> Result<Vec<Vec<String>>, BindError> {
    let choices = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => vec![(*text).to_owned()],
        Piece::Argument(dotted) => {
            let path: Vec<_> = dotted.split('.').collect();
            let mut found = Vec::new();
            if let Some(value) = values.get(path[0]) {
                collect(value, &path[1..], &mut found);
            }
            found
        }
    });
    product(choices)
}

/// Returns every way to take one text from each list.
pub fn product(lists: impl Iterator<Item = Vec<String>>) -> Result<Vec<Vec<String>>, BindError> {
    let mut rows = vec![Vec::new()];
    for list in lists {
        if rows.len() * list.len() > MAX_EXPANSIONS {
            return Err(BindError::TooMany);
        }
        rows = rows
            .iter()
            .flat_map(|row| {
                list.iter()
                    .map(move |item| [&row[..], std::slice::from_ref(item)].concat())
            })
            .collect();
    }
    Ok(rows)
}

fn collect(value: &Value, path: &[&str], found: &mut Vec<String>) {
    match (value, path) {
        (Value::Array(items), _) => items.iter().for_each(|item| collect(item, path, found)),
        (Value::Object(map), [field, rest @ ..]) => {
            if let Some(inner) = map.get(*field) {
                collect(inner, rest, found);
            }
        }
        (Value::String(text), []) if !text.is_empty() => found.push(text.clone()),
        (Value::Number(number), []) => found.push(number.to_string()),
        _ => {}
    }
}

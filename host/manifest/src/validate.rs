//! The checks that a manifest makes sense, and that it reaches nothing without declaring a grant.

use std::collections::HashSet;

use crate::template::{self, Piece};
use crate::{Field, GrantKind, Manifest, Object, Rule, Type};

const MAX_FIELDS: usize = 500;
const MAX_GRANTS: usize = 500;

/// A rule of the format that a manifest breaks. It reaches callers as `ReadError::Manifest`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

macro_rules! invalid {
    ($($message:tt)*) => { Invalid(format!($($message)*)) };
}

pub fn manifest(manifest: &Manifest) -> Result<(), Invalid> {
    name(&manifest.name)?;
    object(&manifest.args, true)?;
    if let Some(field) = &manifest.free_form {
        known(&manifest.args, field)?;
    }
    if manifest.grants.iter().count() > MAX_GRANTS {
        return Err(invalid!("it has more than {MAX_GRANTS} grants"));
    }
    for (kind, text) in manifest.grants.iter() {
        grant(&manifest.args, kind, text)
            .map_err(|why| invalid!("the grant {} = {text:?} {why}", kind.key()))?;
    }
    Ok(())
}

fn name(text: &str) -> Result<(), Invalid> {
    let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if text.is_empty() || text.len() > 100 || !text.chars().all(plain) {
        let text: String = text.chars().take(100).collect();
        return Err(invalid!(
            "the name {text:?} is not 1 to 100 letters, digits, `_` and `-`"
        ));
    }
    Ok(())
}

fn known<'a>(object: &'a Object, name: &str) -> Result<&'a Field, Invalid> {
    object
        .field(name)
        .ok_or_else(|| invalid!("{name:?} is not an argument"))
}

fn object(object: &Object, top: bool) -> Result<(), Invalid> {
    if object.fields.iter().flat_map(Field::names).count() > MAX_FIELDS {
        return Err(invalid!(
            "it has more than {MAX_FIELDS} argument names at one level"
        ));
    }
    let mut seen = HashSet::new();
    for each in &object.fields {
        for text in each.names() {
            name(text)?;
            if !seen.insert(text) {
                return Err(invalid!("two arguments answer to `{text}`"));
            }
        }
        field(object, each, top)?;
    }
    for rule in &object.rules {
        let (subject, names) = match rule {
            Rule::Exclusive(names) | Rule::Together(names) | Rule::OneOf(names) => (None, names),
            Rule::RequiredIf { name, needs, .. } => (Some(name), needs),
        };
        for name in names.iter().chain(subject) {
            known(object, name)?;
        }
    }
    Ok(())
}

fn field(parent: &Object, field: &Field, top: bool) -> Result<(), Invalid> {
    field.env.iter().try_for_each(|variable| name(variable))?;
    let name = &field.name;
    let element = field.kind.element();
    // These reach the controller's files or start a program, on the operator's word alone.
    if matches!(element, Type::Source | Type::Sink | Type::Validate)
        && (!top || *element != field.kind || field.default.is_some() || !field.env.is_empty())
    {
        return Err(invalid!(
            "`{name}` is {element}, so it must be a single top-level argument with no default \
             and no environment fallback"
        ));
    }
    if let Some(flag) = &field.remote_if {
        let flag = known(parent, flag)?;
        if field.kind != Type::Source || flag.kind != Type::Bool || !flag.env.is_empty() {
            return Err(invalid!(
                "`remote_if` of `{name}` must join a source to a plain boolean"
            ));
        }
    }
    match element {
        Type::Object(inner) => object(inner, false),
        _ => Ok(()),
    }
}

fn grant(args: &Object, kind: GrantKind, text: &str) -> Result<(), Invalid> {
    let pieces = template::parse(text).ok_or_else(|| invalid!("has braces that do not pair up"))?;
    if text.trim().is_empty() || text.len() > 4096 || text.chars().any(char::is_control) {
        return Err(invalid!("is empty, too long, or holds a control character"));
    }
    for dotted in template::arguments(text) {
        let mut within = Some(args);
        for part in dotted.split('.') {
            let field = within.and_then(|object| object.field(part));
            let field =
                field.ok_or_else(|| invalid!("names `{dotted}`, which is not an argument"))?;
            within = match field.kind.element() {
                Type::Object(inner) => Some(inner),
                _ => None,
            };
        }
    }
    let climbs = |piece: &Piece| matches!(piece, Piece::Text(text) if text.split('/').any(|part| part == ".."));
    match kind {
        GrantKind::Read | GrantKind::Write | GrantKind::Link if pieces.iter().any(climbs) => {
            Err(invalid!("holds `..`"))
        }
        GrantKind::Env | GrantKind::SetEnv if text.trim_end_matches('*').contains('*') => {
            Err(invalid!("has a `*` that is not at its end"))
        }
        _ => Ok(()),
    }
}

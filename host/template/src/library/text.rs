//! Filters that change a text's characters.

use super::given::*;
use super::{Args, Context, Filter, Result, markup, strings};
use crate::ops;
use wexec_vars::Value;

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("string", |_, value, args| bare(args, ops::text(&value)?)),
    Filter::pure("lower", |_, value, args| as_method("lower", &value, args)),
    Filter::pure("upper", |_, value, args| as_method("upper", &value, args)),
    Filter::pure("capitalize", |_, value, args| as_method("capitalize", &value, args)),
    Filter::pure("trim", |_, value, args| as_method("strip", &value, args)),
    Filter::pure("replace", replace),
    Filter::pure("split", |_, value, args| as_method("split", &Value::Text(string(&value)?.clone()), args)),
    Filter::pure("center", |_, value, args| {
        let [width] = args.bind(["width"])?;
        as_method(
            "center",
            &value,
            vec![width.unwrap_or(Value::Int(80))].into(),
        )
    }),
    Filter::pure("title", |_, value, args| {
        let text = ops::text(&value)?;
        let words = text.split_inclusive(|c: char| c.is_whitespace() || "-({[<".contains(c));
        bare(args, words.map(strings::capitalized).collect::<String>())
    }),
    Filter::pure("wordcount", |_, value, args| {
        let text = ops::text(&value)?;
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        bare(args, words.filter(|word| !word.is_empty()).count())
    }),
    Filter::pure("format", percent),
    Filter::pure("quote", |_, value, args| {
        let text = Some(value).given().map(|value| ops::decoded(&value));
        bare(args, quoted(&text.transpose()?.unwrap_or_default()))
    }),
];

fn as_method(name: &str, value: &Value, args: Args) -> Result<Value> {
    let method = strings::method(name).expect("the filters name methods that exist");
    method(&ops::text(value)?.into(), args)
}

fn replace(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let (old, new) = (
        ops::text(&old.required("old")?)?,
        ops::text(&new.required("new")?)?,
    );
    as_method(
        "replace",
        &value,
        vec![old.into(), new.into(), count.unwrap_or_default()].into(),
    )
}

fn percent(_: &mut Context, value: Value, args: Args) -> Result<Value> {
    let values = match (args.positional.is_empty(), args.named.is_empty()) {
        (_, true) => args.positional,
        (true, _) => vec![super::containers::dict(args)?.into()],
        _ => return fail("it takes arguments with names or without, not both"),
    };
    let format = if markup::is_safe(&value) {
        value
    } else {
        ops::text(&value)?.into()
    };
    ops::apply(ops::Operator::Remainder, &format, &Value::tuple(values))
}

/// Returns the text as one word for a shell, spelled as Python spells it.
fn quoted(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !text.is_empty() && text.chars().all(is_safe) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "'\"'\"'"))
    }
}

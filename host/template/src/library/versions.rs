//! The `version` test, and sorting by it.

use super::given::*;
use super::{Args, Context, Filter, Result, Test, patterns, sequences};
use crate::ops;
use wexec_vars::Value;

pub const TESTS: &[Test] = &[Test::pure("version", version).or(&["version_compare"])];

pub const FILTERS: &[Filter] = &[Filter::pure("community.general.version_sort", version_sort)];

fn version_sort(_: &mut Context, versions: Value, args: Args) -> Result<Value> {
    let [reverse] = args.bind(["reverse"])?;
    let key = |version: &Value| loose(string(version)?);
    let sorted = sequences::sorted(&ops::iterate(&versions)?, reverse.flag(false)?, key)?;
    Ok(sorted.into_iter().map(|(_, version)| version).collect())
}

fn version(_: &mut Context, value: Value, args: Args) -> Result<bool> {
    let [other, operator, strict, kind] =
        args.bind(["version", "operator", "strict", "version_type"])?;
    let other = other.required("version")?;
    if strict.clone().given().is_some() && kind.clone().given().is_some() {
        return fail("it takes strict or version_type, not both");
    }
    let key = match &*kind.text_or(if strict.flag(false)? {
        "strict"
    } else {
        "loose"
    })? {
        "loose" => loose,
        "strict" => strict_key,
        "semver" | "semantic" => semantic,
        "pep440" => pep440,
        _ => return fail("version_type must be loose, strict, semver, semantic or pep440"),
    };
    let key = |version: &Value| {
        if ops::truthy(version)? {
            key(&ops::text(version)?)
        } else {
            fail("a version cannot be empty")
        }
    };
    let (left, right) = (key(&value)?, key(&other)?);
    let order = ops::compare(&left, &right).map_err(|_| {
        failure(format!(
            "{value} has a number where {other} has a word, or the reverse"
        ))
    })?;
    Ok(match &*operator.text_or("eq")? {
        "==" | "=" | "eq" => order.is_eq(),
        "!=" | "<>" | "ne" => order.is_ne(),
        "<" | "lt" => order.is_lt(),
        "<=" | "le" => order.is_le(),
        ">" | "gt" => order.is_gt(),
        ">=" | "ge" => order.is_ge(),
        other => return fail(format!("'{other}' is not an operator such as >= or lt")),
    })
}

fn part(text: &str) -> Value {
    match Value::from_digits(text, 10) {
        Some(number) if !text.starts_with(['+', '-']) => number,
        _ => text.into(),
    }
}

fn loose(text: &str) -> Result<Value> {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    let runs = text
        .split('.')
        .flat_map(|part| part.as_bytes().chunk_by(|a, b| kind(a) == kind(b)));
    Ok(runs
        .map(|run| part(&String::from_utf8_lossy(run)))
        .collect())
}

fn groups<const N: usize>(pattern: &str, text: &str, kind: &str) -> Result<[Option<String>; N]> {
    let found = patterns::compiled(pattern, false, false)?
        .search(text)
        .map_err(failure)?;
    let found = found.ok_or_else(|| failure(format!("{text:?} is not a {kind} version")))?;
    Ok(std::array::from_fn(|index| {
        found.group(index + 1).map(str::to_owned)
    }))
}

fn number(text: Option<String>) -> Value {
    text.map_or(Value::Int(0), |text| part(&text))
}

fn strict_key(text: &str) -> Result<Value> {
    let [major, minor, patch, stage, serial] = groups(
        r"^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$",
        text,
        "strict",
    )?;
    let stage = stage.as_deref().unwrap_or("final").into();
    Ok(vec![
        number(major),
        number(minor),
        number(patch),
        stage,
        number(serial),
    ]
    .into())
}

fn semantic(text: &str) -> Result<Value> {
    const FORM: &str =
        r"^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?$";
    let [major, minor, patch, preview] = groups(FORM, text, "semantic")?;
    let labels = (preview
        .iter()
        .flat_map(|preview| preview.split('.'))
        .map(part))
    .map(|label| pair(label.as_str().is_some(), label));
    Ok(vec![
        number(major),
        number(minor),
        number(patch),
        preview.is_none().into(),
        labels.collect(),
    ]
    .into())
}

fn pep440(text: &str) -> Result<Value> {
    const FORM: &str = concat!(
        r"^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d+)?)?",
        r"(-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d+)?)?([-_.]?dev[-_.]?(\d+)?)?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$"
    );
    let [
        epoch,
        release,
        stage,
        serial,
        post,
        bare_post,
        named_post,
        dev,
        dev_serial,
        local,
    ] = groups(FORM, &text.trim().to_lowercase(), "PEP 440")?;
    let mut release: Vec<Value> = release.unwrap_or_default().split('.').map(part).collect();
    while release.pop_if(|last| *last == Value::Int(0)).is_some() {}
    let stage: usize = match stage.as_deref() {
        None if post.is_none() && dev.is_some() => 0,
        Some("a" | "alpha") => 1,
        Some("b" | "beta") => 2,
        Some(_) => 3,
        None => 4,
    };
    let local = (local
        .iter()
        .flat_map(|local| local.split(['-', '_', '.']))
        .map(part))
    .map(|label| pair(label.as_str().is_none(), label));
    Ok(Value::from(vec![
        number(epoch),
        release.into(),
        pair(stage, number(serial)),
        pair(post.is_some(), number(bare_post.or(named_post))),
        pair(dev.is_none(), number(dev_serial)),
        local.collect(),
    ]))
}

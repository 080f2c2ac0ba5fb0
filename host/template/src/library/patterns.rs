//! Filters and tests with Python's regular expressions.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use python_regex::{Match, TextPattern};

use super::given::*;
use super::{Args, Context, Filter, Result, Test};
use crate::ops;
use wexec_vars::Value;

pub const FILTERS: &[Filter] = &[
    Filter::pure("regex_replace", replace),
    Filter::pure("regex_search", search),
    Filter::pure("regex_findall", findall),
    Filter::pure("regex_escape", escape),
];

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    Test::pure("match", |_, text, args| matches(&text, args.bind(PATTERN)?, "match")),
    Test::pure("search", |_, text, args| matches(&text, args.bind(PATTERN)?, "search")),
    Test::pure("regex", regex),
];

/// The parameters that the tests share.
const PATTERN: [&str; 3] = ["pattern", "ignorecase", "multiline"];

fn regex(_: &mut Context, text: Value, args: Args) -> Result<bool> {
    let [given @ .., kind] = args.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    matches(&text, given, &kind.text_or("search")?)
}

pub fn compiled(pattern: &str, ignore_case: bool, multiline: bool) -> Result<Arc<TextPattern>> {
    const MAX_KEPT: usize = 512;
    type Known = HashMap<(String, bool, bool), Arc<TextPattern>>;
    static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(Default::default);
    let key = (pattern.to_owned(), ignore_case, multiline);
    if let Some(known) = KNOWN.read().get(&key) {
        return Ok(known.clone());
    }
    let new = Arc::new(TextPattern::new(pattern, ignore_case, multiline).map_err(failure)?);
    let mut known = KNOWN.write();
    if known.len() == MAX_KEPT {
        known.clear();
    }
    known.insert(key, new.clone());
    Ok(new)
}

fn pattern([pattern, ignore_case, multiline]: [Option<Value>; 3]) -> Result<Arc<TextPattern>> {
    compiled(
        string(&pattern.required("pattern")?)?,
        ignore_case.flag(false)?,
        multiline.flag(false)?,
    )
}

fn matches(text: &Value, mut given: [Option<Value>; 3], kind: &str) -> Result<bool> {
    let text = ops::decoded(text)?;
    if let ("fullmatch", Some(Value::Text(inner))) = (kind, &given[0]) {
        given[0] = Some(format!(r"\A(?:{})\Z", &**inner).into());
    }
    let found = pattern(given)?.search(&text).map_err(failure)?;
    match kind {
        "search" | "fullmatch" => Ok(found.is_some()),
        "match" => Ok(found.is_some_and(|found| found.range().start == 0)),
        _ => fail("match_type must be search, match or fullmatch"),
    }
}

fn replace(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [given, replacement, ignore_case, multiline, count, mandatory] = args.bind([
        "pattern",
        "replacement",
        "ignorecase",
        "multiline",
        "count",
        "mandatory_count",
    ])?;
    let pattern = pattern([given.or(Some("".into())), ignore_case, multiline])?;
    let (text, replacement) = (
        ops::decoded(&text)?,
        replacement.unwrap_or_else(|| "".into()),
    );
    let (replacement, count, mandatory) = (
        string(&replacement)?,
        count.size_or(0)?,
        mandatory.size_or(0)?,
    );
    let (mut result, mut end, mut done) = (String::new(), 0, 0);
    for found in pattern
        .find_all(&text)
        .take(if count == 0 { usize::MAX } else { count })
    {
        let found = found.map_err(failure)?;
        result += &text[end..found.range().start];
        result += &pattern.expand(&found, replacement).map_err(failure)?;
        fits(1, result.len())?;
        (end, done) = (found.range().end, done + 1);
    }
    if mandatory != 0 && mandatory != done {
        return fail(format!(
            "the pattern should match {mandatory} times, and matches {done} times"
        ));
    }
    Ok((result + &text[end..]).into())
}

fn search(_: &mut Context, text: Value, mut args: Args) -> Result<Value> {
    let references = args.positional.split_off(args.positional.len().min(1));
    let (pattern, text) = (
        pattern(args.bind(["regex", "ignorecase", "multiline"])?)?,
        ops::decoded(&text)?,
    );
    let Some(found) = pattern.search(&text).map_err(failure)? else {
        return Ok(Value::Null);
    };
    let group = |reference: &Value| {
        let reference = string(reference)?;
        let named = reference
            .strip_prefix(r"\g<")
            .and_then(|name| name.strip_suffix('>'));
        let index = named
            .or(reference.strip_prefix('\\'))
            .and_then(|name| pattern.index_of(name));
        let index = index
            .ok_or_else(|| failure(format!("{} names no group of the pattern", &**reference)))?;
        Ok(found.group(index).map_or(Value::Null, Value::from))
    };
    if references.is_empty() {
        Ok(text[found.range()].into())
    } else {
        references.iter().map(group).collect()
    }
}

fn findall(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [given, multiline, ignore_case] = args.bind(["regex", "multiline", "ignorecase"])?;
    let (pattern, text) = (
        pattern([given, ignore_case, multiline])?,
        ops::decoded(&text)?,
    );
    let group = |found: &Match, index| Value::from(found.group(index).unwrap_or_default());
    let item = |found: Match| match pattern.groups() {
        count @ (0 | 1) => group(&found, count),
        count => Value::tuple((1..=count).map(|index| group(&found, index))),
    };
    let all = pattern.find_all(&text).enumerate().map(|(index, found)| {
        ops::bounded(index, ops::MAX_ITEMS)?;
        found.map(item).map_err(failure)
    });
    all.collect()
}

fn escape(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let [kind] = args.bind(["re_type"])?;
    let special = match &*kind.text_or("python")? {
        "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
        "posix_basic" => "].[^$*\\",
        _ => return fail("re_type must be python or posix_basic"),
    };
    let text = ops::decoded(&text)?;
    let escaped = text
        .chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]));
    Ok(escaped.collect::<String>().into())
}

//! `json_query`. The crate parses JMESPath and has its functions. We walk the values, since its
//! own would lose the order of a mapping's keys.

use jmespath::ast::{Ast, Comparator};

use super::given::*;
use super::{Args, Context, Filter, Result, patterns, sequences};
use crate::ops;
use wexec_vars::{Map, Origin, Value};

/// The most operators in a query, since the parser recurses once for each.
const MAX_OPERATORS: usize = 100;

pub const FILTERS: &[Filter] =
    &[Filter::pure("json_query", json_query).within(&["community.general"])];

fn json_query(_: &mut Context, data: Value, args: Args) -> Result<Value> {
    let query = with_quoted_literals(string(&only(args, "expr")?)?)?;
    if query
        .matches(['.', '[', '(', '{', '|', '&', '!', '*', '<', '>', '='])
        .count()
        > MAX_OPERATORS
    {
        return fail(format!("the query has more than {MAX_OPERATORS} operators"));
    }
    let query = jmespath::parse(&query).map_err(|why| failure(why.reason.to_string()))?;
    ops::plain(&search(&query, &data)?)
}

/// Quotes each literal that is not JSON, which Python's JMESPath reads as text.
fn with_quoted_literals(query: &str) -> Result<String> {
    let (mut result, mut end) = (String::new(), 0);
    let quoted = patterns::compiled(
        r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`((?:[^`\\]|\\.)*)`"#,
        false,
        false,
    )?;
    for found in quoted.find_all(query) {
        let found = found.map_err(failure)?;
        if let Some(literal) = found.group(1)
            && serde_json::from_str::<serde_json::Value>(&literal.replace("\\`", "`")).is_err()
        {
            result.extend([
                &query[end..found.range().start],
                "`\"",
                literal.trim_start(),
                "\"`",
            ]);
            end = found.range().end;
        }
    }
    Ok(result + &query[end..])
}

fn is_true(value: &Value) -> Result<bool> {
    Ok(matches!(value, Value::Int(_) | Value::Float(_)) || ops::truthy(value)?)
}

fn from_crate(value: &jmespath::Variable) -> Result<Value> {
    Ok(Value::from_json(
        &serde_json::to_value(value).map_err(failure)?,
        Origin::Data,
    ))
}

fn search(query: &Ast, data: &Value) -> Result<Value> {
    let here = |query: &Ast| search(query, data);
    let found = match query {
        Ast::Identity { .. } => data.clone(),
        Ast::Literal { value, .. } => from_crate(value)?,
        Ast::Field { name, .. } => data.get(name).unwrap_or_default(),
        Ast::Subexpr { lhs, rhs, .. } => search(rhs, &here(lhs)?)?,
        Ast::Index { .. } | Ast::Slice { .. } if data.as_list().is_none() => Value::Null,
        Ast::Index { idx, .. } => ops::item(data, &Value::Int((*idx).into()))
            .defined()
            .unwrap_or_default(),
        Ast::Slice {
            start, stop, step, ..
        } => {
            let bounds = [*start, *stop, Some(*step)]
                .map(|bound| bound.map_or(Value::Null, |bound| Value::Int(bound.into())));
            ops::slice(data, bounds.each_ref())?
        }
        Ast::Not { node, .. } => (!is_true(&here(node)?)?).into(),
        Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => match here(lhs)? {
            left if is_true(&left)? == matches!(query, Ast::Or { .. }) => left,
            _ => here(rhs)?,
        },
        Ast::Condition {
            predicate, then, ..
        } if is_true(&here(predicate)?)? => here(then)?,
        Ast::Condition { .. } => Value::Null,
        Ast::Comparison {
            comparator,
            lhs,
            rhs,
            ..
        } => compare(comparator, &here(lhs)?, &here(rhs)?)?,
        Ast::ObjectValues { node, .. } => here(node)?
            .as_map()
            .map_or(Value::Null, |map| map.values().cloned().collect()),
        Ast::Flatten { node, .. } => match here(node)?.as_list() {
            Some(items) => {
                let parts = || items.iter().map(Value::each);
                ops::bounded(parts().map(<[Value]>::len).sum(), ops::MAX_ITEMS)?;
                parts().flatten().cloned().collect()
            }
            None => Value::Null,
        },
        Ast::Projection { lhs, rhs, .. } => match here(lhs)?.as_list() {
            Some(items) => (items.iter().map(|item| search(rhs, item)))
                .filter(|found| !matches!(found, Ok(Value::Null)))
                .collect::<Result<_>>()?,
            None => Value::Null,
        },
        Ast::MultiList { .. } | Ast::MultiHash { .. } if *data == Value::Null => Value::Null,
        Ast::MultiList { elements, .. } => elements.iter().map(here).collect::<Result<_>>()?,
        Ast::MultiHash { elements, .. } => {
            let entries = elements
                .iter()
                .map(|entry| Ok((entry.key.as_str().into(), here(&entry.value)?)));
            entries.collect::<Result<Map>>()?.into()
        }
        Ast::Function { name, args, .. } => call(name, args, data)?,
        Ast::Expref { .. } => {
            return fail("& can stand only before the key of sort_by, min_by, max_by and map");
        }
    };
    found.defined()
}

fn compare(comparator: &Comparator, left: &Value, right: &Value) -> Result<Value> {
    let is_bool = |value: &Value| matches!(value, Value::Bool(_));
    let is_ordered = |value: &Value| {
        matches!(
            value,
            Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Text(_)
        )
    };
    let equal = || Ok(is_bool(left) == is_bool(right) && ops::equal(left, right)?);
    Ok(Value::Bool(match comparator {
        Comparator::Equal => equal()?,
        Comparator::NotEqual => !equal()?,
        _ if !is_ordered(left) || !is_ordered(right) => return Ok(Value::Null),
        Comparator::LessThan => ops::compare(left, right)?.is_lt(),
        Comparator::LessThanEqual => ops::compare(left, right)?.is_le(),
        Comparator::GreaterThan => ops::compare(left, right)?.is_gt(),
        Comparator::GreaterThanEqual => ops::compare(left, right)?.is_ge(),
    }))
}

fn call(name: &str, arguments: &[Ast], data: &Value) -> Result<Value> {
    match (name, arguments) {
        ("map", [Ast::Expref { ast, .. }, items]) => {
            return list(&search(items, data)?)?
                .iter()
                .map(|item| search(ast, item))
                .collect();
        }
        ("sort_by" | "min_by" | "max_by", [items, Ast::Expref { ast, .. }]) => {
            let sorted =
                sequences::sorted(list(&search(items, data)?)?, name == "max_by", |item| {
                    search(ast, item)
                })?;
            let mut sorted = sorted.into_iter().map(|(_, item)| item);
            return Ok(if name == "sort_by" {
                sorted.collect()
            } else {
                sorted.next().unwrap_or_default()
            });
        }
        _ => {}
    }
    let values = arguments
        .iter()
        .map(|argument| search(argument, data))
        .collect::<Result<Vec<_>>>()?;
    Ok(match (name, &values[..]) {
        ("keys", [map]) if is_mapping(map) => Value::List(ops::iterate(map)?),
        ("values", [map]) => mapping(map)?.values().cloned().collect(),
        ("reverse", [Value::List(items)]) => items.iter().rev().cloned().collect(),
        ("to_array", [items @ Value::List(_)]) => items.clone(),
        ("to_array", [_]) => values.into(),
        ("not_null", [_, ..]) => values
            .into_iter()
            .find(|value| *value != Value::Null)
            .unwrap_or_default(),
        ("merge", _) => {
            let maps = values.iter().map(mapping).collect::<Result<Vec<_>>>()?;
            Map::from_iter(maps.iter().flat_map(|map| (**map).clone())).into()
        }
        _ => {
            let places: Vec<_> = (0..values.len())
                .map(|index| format!("[{index}]"))
                .collect();
            let call = jmespath::compile(&format!("{name}({})", places.join(", ")));
            let values = ops::plain(&values.into())?;
            if values.any_part(&Value::is_number_beyond_json) {
                return unsupported(format!(
                    "{name}() of a number of more than 64 bits is not supported"
                ));
            }
            let values = values.to_json();
            let has_float = values.to_string().contains('.');
            let result = call
                .and_then(|call| call.search(values))
                .map_err(|why| failure(format!("{name}(): {}", why.reason)))?;
            match (name, from_crate(&result)?) {
                ("ceil" | "floor", Value::Float(whole)) => Value::Int(whole as i128),
                ("sum" | "abs", Value::Float(whole)) if !has_float => Value::Int(whole as i128),
                (_, result) => result,
            }
        }
    })
}

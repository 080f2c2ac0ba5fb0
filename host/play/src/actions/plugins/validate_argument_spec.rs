//! `validate_argument_spec`: a role's variables, checked as a module's arguments are.

use serde_json::Value as Json;
use wexec_client::manifest::{Field, MANIFEST_FORMAT, Manifest, Object, Rule, Type};
use wexec_template::{Variable, Variables};
use wexec_vars::Key;

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        let parameters = &[
            "argument_spec",
            "provided_arguments",
            "validate_args_context",
        ];
        ActionSpec {
            unrendered: &["argument_spec"],
            ..ActionSpec::action("validate_argument_spec", parameters)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        validate(cx, args).map(Prepared::Done)
    }
}

fn validate(cx: &TaskContext, mut args: Map) -> ActionResult {
    let render = |value: &Value| cx.variables().render_value(value);
    let spec = args.take("argument_spec").ok_or_else(|| {
        TaskError::new("validate_argument_spec: missing required argument `argument_spec`")
    })?;
    let spec = mapping(Some(render(&without_prose(&spec))?), "argument_spec")?;
    let mut provided = mapping(args.take("provided_arguments"), "provided_arguments")?;

    let mut errors = Vec::new();
    for (name, option) in &spec {
        let passes = [field(name, option, false)?, field(name, option, true)?];
        let mut given = wexec_client::Map::new();
        for name in passes[0].names() {
            let value = provided.shift_remove(name);
            given.extend(value.map(|value| (name.to_owned(), value.to_json())));
        }
        if given.is_empty() {
            let value = match cx.variables().get(&passes[0].name) {
                Some(Variable::Written(value)) => render(&value)?,
                Some(Variable::Data(value)) => value,
                None => Value::Omit,
            };
            given.extend((value != Value::Omit).then(|| (name.to_string(), value.to_json())));
        }
        // Choices are compared after conversion, so that "yes" is among [true].
        let checked = passes
            .into_iter()
            .try_fold(given, |given, field| check(cx, field, &given));
        let checked = checked.and_then(|values| {
            let value = values.get(&name.to_string());
            value.map_or(Ok(()), |value| check_form(name, option, value))
        });
        errors.extend(checked.err().map(|error| error.to_string()));
    }
    let known: Vec<_> = spec.keys().map(Key::to_string).collect();
    let unknown = |name: &Key| format!("unknown argument `{name}`; it takes {}", known.join(", "));
    errors.extend(provided.keys().map(unknown));

    let result = if errors.is_empty() {
        TaskResult::unchanged().with("msg", "The arg spec validation passed")
    } else {
        let why = format!("Validation of arguments failed:\n{}", errors.join("\n"));
        TaskResult::failed(why)
            .with("argument_errors", Value::from_iter(errors))
            .with("argument_spec_data", spec)
    };
    let context = args.take("validate_args_context");
    let context = context.unwrap_or_else(|| Map::new().into());
    Ok(result.with("validate_args_context", context))
}

fn check(cx: &TaskContext, field: Field, given: &wexec_client::Map) -> Result<wexec_client::Map> {
    let manifest = Manifest {
        format: MANIFEST_FORMAT,
        name: String::new(),
        doc: String::new(),
        example: String::new(),
        args: Object {
            fields: vec![field],
            ..Object::default()
        },
        free_form: None,
        grants: Default::default(),
        deadline: None,
    };
    let checked = manifest.check(given, None);
    let checked = checked.map_err(|error| TaskError::new(error.0.trim_start_matches(": ")))?;
    cx.reporter().keep_secret(&checked.secrets);
    Ok(checked.values)
}

/// Checks the types that no manifest has, in an option and in those within it.
fn check_form(name: &Key, option: &Value, value: &Json) -> Result<()> {
    let kind = |key| option.get(key).map(|kind| kind.to_string());
    let (kind, values) = match (kind("type"), value) {
        (Some(outer), Json::Array(items)) if outer == "list" => (kind("elements"), &items[..]),
        (outer, one) => (outer, std::slice::from_ref(one)),
    };
    let options = option.get("options").and_then(|options| options.as_map());
    for value in values.iter().filter(|value| !value.is_null()) {
        let kind = kind.as_deref().unwrap_or_default();
        let fits = match (kind, value) {
            ("bytes" | "bits", Json::String(text)) => is_size(text, kind == "bits"),
            ("json" | "jsonarg", _) => !value.is_number() && !value.is_boolean(),
            _ => true,
        };
        if !fits {
            fail!("`{name}` must be of the type {kind}");
        }
        for (name, option) in options.iter().flat_map(|options| options.iter()) {
            let inner = value.get(name.to_string());
            inner.map_or(Ok(()), |inner| check_form(name, option, inner))?;
        }
    }
    Ok(())
}

/// Returns whether the text is a size such as `10`, `1.5 G` or `2 megabyte`; for bits, `2Mb`.
fn is_size(text: &str, is_bits: bool) -> bool {
    const PREFIXES: [&str; 9] = [
        "", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta",
    ];
    let number = text
        .trim_end()
        .trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = text[number.len()..].trim_end();
    let (letter, word) = if is_bits { ("b", "bit") } else { ("B", "byte") };
    let is_unit = |prefix: &&str| {
        let initial = prefix.get(..1).unwrap_or("b").to_uppercase();
        unit.eq_ignore_ascii_case(&initial)
            || unit.eq_ignore_ascii_case(&format!("{prefix}{word}"))
            || (!prefix.is_empty() && unit == initial + letter)
    };
    let number = number.trim_end();
    (number.bytes().all(|c| c.is_ascii_digit() || c == b'.') && number.parse::<f64>().is_ok())
        && (unit.is_empty() || PREFIXES.iter().any(is_unit))
}

/// Returns the options without their descriptions, which often quote templates.
fn without_prose(options: &Value) -> Value {
    let Value::Map(options) = options else {
        return options.clone();
    };
    let mut options = (**options).clone();
    for option in options.values_mut() {
        if let Value::Map(option) = option {
            let option = Arc::make_mut(option);
            option.shift_remove("description");
            if let Some(inner) = option.get_mut("options") {
                *inner = without_prose(inner);
            }
        }
    }
    options.into()
}

fn mapping(value: Option<Value>, what: &str) -> Result<Map> {
    match value.unwrap_or_default() {
        Value::Null => Ok(Map::new()),
        Value::Map(map) => Ok((*map).clone()),
        other => Err(TaskError::new(format!(
            "validate_argument_spec: {what} must be a mapping, not {}",
            other.type_name()
        ))),
    }
}

fn field(name: &Key, option: &Value, with_choices: bool) -> Result<Field> {
    let mut option = mapping(Some(option.clone()), &format!("the option `{name}`"))?;
    let outer = option.take_text("type").unwrap_or_else(|| "str".into());
    let is_list = outer == "list";
    let element = if is_list {
        option.take_text("elements").unwrap_or_else(|| "raw".into())
    } else {
        outer
    };
    let choices = match option.take("choices") {
        _ if !with_choices => Vec::new(),
        Some(Value::Map(described)) => described.keys().map(Key::to_string).collect(),
        other => texts(&other.unwrap_or_default()),
    };
    let kind = match (&*element, option.take("options")) {
        _ if !choices.is_empty() => Type::Choice(choices),
        ("dict", Some(options)) => {
            let options = mapping(Some(options), &format!("the options of `{name}`"))?;
            let fields = options
                .iter()
                .map(|(name, option)| field(name, option, with_choices));
            Type::Object(Object {
                fields: fields.collect::<Result<_, _>>()?,
                rules: rules(&mut option)?,
                refused: Vec::new(),
            })
        }
        ("dict", None) => Type::Dict,
        ("str" | "path" | "bytes" | "bits", _) => Type::Str,
        ("bool", _) => Type::Bool,
        ("int", _) => Type::Int,
        ("float", _) => Type::Float,
        ("list", _) => Type::List(Box::new(Type::Raw)),
        ("raw" | "json" | "jsonarg", _) => Type::Raw,
        (other, _) => {
            fail!("validate_argument_spec: the option `{name}` has the unknown type {other}");
        }
    };
    Ok(Field {
        name: name.to_string(),
        kind: if is_list {
            Type::List(Box::new(kind))
        } else {
            kind
        },
        doc: String::new(),
        required: option.take_bool("required", false)?,
        default: option.take("default").map(|value| value.to_json()),
        aliases: option.take_texts("aliases"),
        secret: option.take_bool("no_log", false)?,
        env: Vec::new(),
        remote_if: None,
    })
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        other => texts_of(other),
    }
}

/// Returns the constraints among an option's own options.
fn rules(option: &mut Map) -> Result<Vec<Rule>> {
    let by = mapping(option.take("required_by"), "required_by")?;
    let mut each = |key: &str| {
        let rules = option.take(key).unwrap_or_default();
        rules.as_list().unwrap_or_default().to_vec()
    };
    let mut rules = Vec::new();
    let mut groups = |key| Vec::from_iter(each(key).iter().map(texts)).into_iter();
    rules.extend(groups("mutually_exclusive").map(Rule::Exclusive));
    rules.extend(groups("required_together").map(Rule::Together));
    rules.extend(groups("required_one_of").map(Rule::OneOf));
    for rule in each("required_if") {
        match rule.as_list().unwrap_or_default() {
            [name, equals, needs] | [name, equals, needs, Value::Bool(false)] => {
                rules.push(Rule::RequiredIf {
                    name: name.to_string(),
                    equals: Some(equals.to_json()),
                    needs: texts(needs),
                })
            }
            _ => {
                return Err(TaskError::unsupported(format!(
                    "validate_argument_spec: required_if takes only [name, value, [names]], not {}",
                    rule.repr()
                )));
            }
        }
    }
    rules.extend(by.iter().map(|(name, needs)| Rule::RequiredIf {
        name: name.to_string(),
        equals: None,
        needs: texts(needs),
    }));
    Ok(rules)
}

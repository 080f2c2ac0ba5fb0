//! Checking given arguments against a manifest. The controller does it to report mistakes early,
//! and the target does it again with what only the target knows.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Field, Manifest, Map, Object, Rule, Secrets, Type, coerce, nearest, python};

/// The machine that runs a call, as far as completing the arguments needs it.
pub trait Target {
    /// Returns the value of an environment variable.
    fn variable(&self, name: &str) -> Option<String>;
    /// Returns the home folder of `user`, or of the current user if `user` is empty.
    fn home(&self, user: &str) -> Option<String>;
}

/// Arguments under their main names, typed and with defaults filled in.
#[derive(Debug, Clone, Default)]
pub struct Checked {
    /// The values, without the arguments that are unset.
    pub values: Map,
    /// The values of the secret arguments.
    pub secrets: Secrets,
    /// The dotted names of the arguments that the operator did not give. Their value is, or may
    /// become, a default or an environment variable.
    pub(crate) supplied: BTreeSet<String>,
    /// The environment variables that the arguments in `supplied` fall back to.
    pub(crate) fallbacks: BTreeSet<String>,
}

/// A mistake in the arguments, as one sentence. It never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ArgError(pub String);

impl Manifest {
    /// Checks `given`. Without a `target`, arguments that have an environment fallback may be
    /// missing, and paths are left unexpanded.
    pub fn check(&self, given: &Map, target: Option<&dyn Target>) -> Result<Checked, ArgError> {
        let mut checker = Checker {
            target,
            checked: Checked::default(),
        };
        let top = Position {
            name: String::new(),
            secret: false,
            given: true,
        };
        match checker.object(&self.args, given, &top) {
            Ok(values) => Ok(Checked {
                values,
                ..checker.checked
            }),
            Err(problem) => Err(ArgError(format!("{}: {problem}", self.name))),
        }
    }
}

impl Checked {
    /// Whether a `source` argument names a path on the target in this call.
    pub fn is_remote(&self, field: &Field) -> bool {
        let flag = field.remote_if.as_ref().and_then(|by| self.values.get(by));
        flag == Some(&Value::Bool(true))
    }

    /// Returns the name and text of each set argument of type `kind`, which is `source`, `sink` or
    /// `validate`.
    pub fn of_type<'a>(
        &'a self,
        manifest: &'a Manifest,
        kind: &'a Type,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let fields = manifest.args.fields.iter();
        fields
            .filter(move |field| field.kind == *kind && !self.is_remote(field))
            .filter_map(|field| Some((&*field.name, self.values.get(&field.name)?.as_str()?)))
            .filter(|(_, text)| !text.is_empty())
    }
}

struct Checker<'a> {
    target: Option<&'a dyn Target>,
    checked: Checked,
}

/// The place of a value among the nested arguments.
struct Position {
    /// The dotted name, without list indices.
    name: String,
    secret: bool,
    /// Whether the value came from the operator.
    given: bool,
}

impl Position {
    fn name_of(&self, child: &str) -> String {
        match self.name.as_str() {
            "" => child.to_owned(),
            parent => format!("{parent}.{child}"),
        }
    }

    fn list(&self, names: &[impl AsRef<str>]) -> String {
        let quoted = |name: &_| format!("`{}`", self.name_of(AsRef::as_ref(name)));
        names.iter().map(quoted).collect::<Vec<_>>().join(", ")
    }
}

impl Checker<'_> {
    fn object(&mut self, object: &Object, given: &Map, at: &Position) -> Result<Map, ArgError> {
        for (key, value) in given {
            if object.answering_to(key).is_none() {
                match object.refused.iter().find(|refused| refused.name == *key) {
                    Some(_) if value.is_null() => {}
                    Some(refused) => {
                        let name = at.name_of(key);
                        let why = &refused.why;
                        return Err(ArgError(format!("`{name}` is not supported: {why}")));
                    }
                    None => return Err(ArgError(unknown_argument(object, key, at))),
                }
            }
        }

        let mut values = Map::new();
        let mut presence = Presence::default();
        for field in &object.fields {
            let typed = given_value(field, given, at)?;
            let fallback = match (typed, self.target) {
                (None, Some(target)) => field.env.iter().find_map(|name| target.variable(name)),
                _ => None,
            }
            .map(Value::from);
            let deferred = typed.is_none() && self.target.is_none() && !field.env.is_empty();
            let value = typed.or(fallback.as_ref()).or(field.default.as_ref());
            if typed.is_some() || fallback.is_some() {
                presence.given.push(&field.name);
            }
            if deferred {
                presence.deferred.push(&field.name);
            }
            if value.is_none() && !deferred && !field.required {
                continue;
            }
            let here = Position {
                name: at.name_of(&field.name),
                secret: at.secret || field.secret,
                given: at.given && typed.is_some(),
            };
            if !here.given {
                self.checked.supplied.insert(here.name.clone());
                self.checked.fallbacks.extend(field.env.iter().cloned());
            }
            match value {
                Some(value) => {
                    let value = self.value(&field.kind, value, &here)?;
                    // A default is there for all to read, and could be chosen to mask the effects.
                    if field.secret && (here.given || fallback.is_some()) {
                        self.checked.secrets.add_value(&value);
                    }
                    values.insert(field.name.clone(), value);
                }
                None if deferred => {}
                None => return Err(ArgError(missing_argument(field, &here.name))),
            }
        }

        for field in &object.fields {
            let remote = field.remote_if.as_ref().and_then(|by| values.get(by));
            if remote == Some(&Value::Bool(true))
                && let Some(Value::String(path)) = values.get_mut(&field.name)
            {
                *path = self.expand_path(path, true);
            }
        }
        for rule in &object.rules {
            presence.apply(rule, &values, at)?;
        }
        Ok(values)
    }

    fn value(&mut self, kind: &Type, value: &Value, at: &Position) -> Result<Value, ArgError> {
        let text = || match value {
            Value::Null => String::new(),
            other => python::text(other),
        };
        let misfit = || ArgError(wrong_value(kind, value, at));
        Ok(match kind {
            Type::Raw => value.clone(),
            Type::Str | Type::Source | Type::Sink => text().into(),
            Type::Path => self.expand_path(&text(), at.given).into(),
            Type::Validate => {
                let command = text();
                let usable = command.contains("%s") && shlex::split(&command).is_some();
                if !usable && !command.is_empty() {
                    return Err(misfit());
                }
                command.into()
            }
            Type::Bool => coerce::boolean(value).ok_or_else(misfit)?.into(),
            Type::Int => coerce::integer(value).ok_or_else(misfit)?.into(),
            Type::Float => coerce::float(value).ok_or_else(misfit)?.into(),
            Type::Dict => coerce::dict(value).ok_or_else(misfit)?.into(),
            Type::Choice(choices) => (&**coerce::choice(value, choices).ok_or_else(misfit)?).into(),
            Type::List(inner) => coerce::list(value)
                .ok_or_else(misfit)?
                .iter()
                .map(|item| self.value(inner, item, at))
                .collect::<Result<_, _>>()?,
            Type::Object(object) => {
                let given = coerce::dict(value).ok_or_else(misfit)?;
                self.object(object, &given, at)?.into()
            }
        })
    }

    /// Expands `~`, and variables if asked. Only what the operator typed may name variables, since
    /// a default could otherwise read them.
    fn expand_path(&self, path: &str, with_variables: bool) -> String {
        match self.target {
            Some(target) if with_variables => expand_home(&expand_variables(path, target), target),
            Some(target) => expand_home(path, target),
            None => path.to_owned(),
        }
    }
}

/// Returns the value given under the field's name or one of its aliases.
fn given_value<'a>(
    field: &Field,
    given: &'a Map,
    at: &Position,
) -> Result<Option<&'a Value>, ArgError> {
    // As in Ansible, a null stands for empty text where some value is needed.
    let null_is_text = (field.required || field.default.is_some()) && field.kind == Type::Str;
    let mut found = field
        .names()
        .filter_map(|name| Some((name, given.get(name)?)))
        .filter(|(_, value)| null_is_text || !value.is_null());
    let Some((name, value)) = found.next() else {
        return Ok(None);
    };
    match found.find(|(_, other)| *other != value) {
        None => Ok(Some(value)),
        Some((alias, _)) => Err(ArgError(format!(
            "{} are one argument but have different values; give only one",
            at.list(&[name, alias])
        ))),
    }
}

/// The arguments of one object that are set, for checking its rules.
#[derive(Default)]
struct Presence<'a> {
    given: Vec<&'a String>,
    /// The arguments of which only the target can tell whether they are set.
    deferred: Vec<&'a String>,
}

impl Presence<'_> {
    fn apply(&self, rule: &Rule, values: &Map, at: &Position) -> Result<(), ArgError> {
        let given = |names: &[String]| -> Vec<String> {
            let given = names.iter().filter(|name| self.given.contains(name));
            given.cloned().collect()
        };
        let missing = |names: &[String]| -> Vec<String> {
            let lacks =
                |name: &&String| !values.contains_key(*name) && !self.deferred.contains(name);
            names.iter().filter(lacks).cloned().collect()
        };
        let broken = match rule {
            Rule::Exclusive(names) if given(names).len() > 1 => {
                let given = at.list(&given(names));
                format!("{given} are mutually exclusive; give only one")
            }
            Rule::Together(names) if !given(names).is_empty() && !missing(names).is_empty() => {
                let (given, missing) = (at.list(&given(names)), at.list(&missing(names)));
                format!("{given} also needs {missing}")
            }
            Rule::OneOf(names) if missing(names).len() == names.len() => {
                format!("one of {} is required", at.list(names))
            }
            Rule::RequiredIf {
                name,
                equals,
                needs,
            } if !missing(needs).is_empty() => {
                let condition = match (values.get(name), equals) {
                    (Some(_), None) => at.name_of(name),
                    (Some(value), Some(equals)) if value == equals => {
                        format!("{}={}", at.name_of(name), python::text(equals))
                    }
                    _ => return Ok(()),
                };
                format!("`{condition}` also needs {}", at.list(&missing(needs)))
            }
            _ => return Ok(()),
        };
        Err(ArgError(broken))
    }
}

fn unknown_argument(object: &Object, key: &str, at: &Position) -> String {
    let hint = match nearest(key, object.fields.iter().flat_map(Field::names)) {
        Some(name) => format!("did you mean `{}`?", at.name_of(name)),
        None if object.fields.is_empty() => "it takes none".to_owned(),
        None => {
            let names: Vec<_> = object.fields.iter().map(|field| &*field.name).collect();
            format!("it takes {}", names.join(", "))
        }
    };
    format!("unknown argument `{}`; {hint}", at.name_of(key))
}

fn missing_argument(field: &Field, name: &str) -> String {
    match field.env.first() {
        Some(variable) => format!("missing required argument `{name}`; give it, or set {variable}"),
        None => format!("missing required argument `{name}` ({})", field.kind),
    }
}

fn wrong_value(kind: &Type, value: &Value, at: &Position) -> String {
    let mut message = format!("`{}` must be {kind}", at.name);
    let is_scalar = !value.is_array() && !value.is_object();
    // Text meant as a mapping may hold a secret of a nested argument.
    if !at.secret && is_scalar && !matches!(kind.element(), Type::Object(_) | Type::Dict) {
        let text = crate::shortened(&python::text(value), 80);
        message += &format!(", not {text:?}");
        if let Type::Choice(choices) = kind
            && let Some(choice) = nearest(&text, choices.iter().map(String::as_str))
        {
            message += &format!("; did you mean `{choice}`?");
        }
    }
    message
}

/// Expands `~` and `~user`. An unknown user stays as written, as in a shell.
pub(crate) fn expand_home(path: &str, target: &dyn Target) -> String {
    let expanded = path.strip_prefix('~').and_then(|rest| {
        let (user, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = target.home(user)?;
        Some(match below {
            "" => home,
            _ => format!("{}{below}", home.trim_end_matches('/')),
        })
    });
    expanded.unwrap_or_else(|| path.to_owned())
}

/// Expands `$NAME` and `${NAME}`. An unset variable stays as written.
fn expand_variables(text: &str, target: &dyn Target) -> String {
    let mut pieces = text.split('$');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}').unwrap_or_default(),
            None => {
                let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                piece.split_at(end.unwrap_or(piece.len()))
            }
        };
        match target.variable(name) {
            Some(value) if !name.is_empty() => out.extend([&value, rest]),
            _ => out.extend(["$", piece]),
        }
    }
    out
}

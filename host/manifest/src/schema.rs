//! The manifest as it is stored in a component.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Grants;

/// The version of the manifest format.
pub const MANIFEST_FORMAT: u32 = 1;

/// What a module says about itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub name: String,
    #[serde(default)]
    pub doc: String,
    /// A task in YAML.
    #[serde(default)]
    pub example: String,
    #[serde(default)]
    pub args: Object,
    /// The argument that takes text which is not `key=value`, as in `command: ls -l`.
    #[serde(default)]
    pub free_form: Option<String>,
    #[serde(default)]
    pub grants: Grants,
    /// Seconds that a call may take, not counting programs and moving data.
    #[serde(default)]
    pub deadline: Option<u64>,
}

/// A set of named arguments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Object {
    pub fields: Vec<Field>,
    pub rules: Vec<Rule>,
    pub refused: Vec<Refused>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
    #[serde(default)]
    pub doc: String,
    #[serde(default)]
    pub required: bool,
    #[serde(default)]
    pub default: Option<Value>,
    #[serde(default)]
    pub aliases: Vec<String>,
    #[serde(default)]
    pub secret: bool,
    /// Variables of the target that supply the value when the operator does not.
    #[serde(default)]
    pub env: Vec<String>,
    /// For a `source`: the boolean argument that makes it a path on the target instead.
    #[serde(default)]
    pub remote_if: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Str,
    Bool,
    Int,
    Float,
    /// Text in which the target expands `~` and `$NAME`.
    Path,
    /// Any value, as given.
    Raw,
    /// An object with any keys.
    Dict,
    /// A file or folder on the controller that the module may read.
    Source,
    /// A file on the controller that the module may send.
    Sink,
    /// A command with `%s`, which the host runs on new content before it replaces a file.
    Validate,
    Choice(Vec<String>),
    List(Box<Type>),
    Object(Object),
}

/// A constraint among the arguments of one [`Object`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// At most one of these.
    Exclusive(Vec<String>),
    /// All of these or none.
    Together(Vec<String>),
    /// At least one of these.
    OneOf(Vec<String>),
    /// When `name` is given (and has the value `equals`, if that is set), all of `needs` are too.
    RequiredIf {
        name: String,
        #[serde(default)]
        equals: Option<Value>,
        needs: Vec<String>,
    },
}

/// An argument that operators may know from elsewhere and that this module does not take.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refused {
    pub name: String,
    pub why: String,
}

impl Object {
    /// The field with this name. Aliases do not count.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The field that answers to this name or alias.
    pub fn answering_to(&self, name: &str) -> Option<&Field> {
        self.fields
            .iter()
            .find(|field| field.names().any(|known| known == name))
    }
}

impl Field {
    /// The name and then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

impl Type {
    /// The type under any number of lists.
    pub fn element(&self) -> &Type {
        match self {
            Type::List(inner) => inner.element(),
            other => other,
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Type::Str => "text",
            Type::Bool => "true or false",
            Type::Int => "a whole number",
            Type::Float => "a number",
            Type::Path => "a path",
            Type::Raw => "any value",
            Type::Dict | Type::Object(_) => "a mapping",
            Type::Source => "a path on the controller",
            Type::Sink => "a path to write on the controller",
            Type::Validate => "a command with %s",
            Type::Choice(choices) => return write!(f, "one of {}", choices.join(", ")),
            Type::List(inner) => return write!(f, "a list, each item {inner}"),
        })
    }
}

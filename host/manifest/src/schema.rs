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
    /// The version of the format, which must be [`MANIFEST_FORMAT`].
    pub format: u32,
    /// The module's own name for itself.
    pub name: String,
    /// The description, whose first line is the summary.
    #[serde(default)]
    pub doc: String,
    /// An example task in YAML.
    #[serde(default)]
    pub example: String,
    /// The arguments that the module takes.
    #[serde(default)]
    pub args: Object,
    /// The argument that takes text which is not `key=value`, as in `command: ls -l`.
    #[serde(default)]
    pub free_form: Option<String>,
    /// All that the module may touch.
    #[serde(default)]
    pub grants: Grants,
    /// The seconds that a call may take, not counting programs and moving data.
    #[serde(default)]
    pub deadline: Option<u64>,
}

/// A set of named arguments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Object {
    /// The arguments, in the order in which they are documented.
    pub fields: Vec<Field>,
    /// The constraints among the arguments.
    pub rules: Vec<Rule>,
    /// The arguments that are refused with a reason.
    pub refused: Vec<Refused>,
}

/// One argument.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// The main name, under which the module receives the value.
    pub name: String,
    /// The type to which a given value is converted.
    #[serde(rename = "type")]
    pub kind: Type,
    /// The description.
    #[serde(default)]
    pub doc: String,
    /// Whether a call without the argument is refused.
    #[serde(default)]
    pub required: bool,
    /// The value that is used when none is given.
    #[serde(default)]
    pub default: Option<Value>,
    /// The other names under which the value may be given.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Whether the value is masked wherever it would be shown.
    #[serde(default)]
    pub secret: bool,
    /// The target's environment variables that supply the value when the operator does not.
    #[serde(default)]
    pub env: Vec<String>,
    /// The boolean argument that turns this `source` into a path on the target.
    #[serde(default)]
    pub remote_if: Option<String>,
}

/// The type of an argument.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// A text.
    Str,
    /// A boolean, in any of Ansible's spellings.
    Bool,
    /// A whole number.
    Int,
    /// A finite number.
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
    /// One of these texts.
    Choice(Vec<String>),
    /// A list whose items have this type.
    List(Box<Type>),
    /// A mapping of nested arguments.
    Object(Object),
}

/// A constraint among the arguments of one [`Object`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// At most one of these may be given.
    Exclusive(Vec<String>),
    /// All of these must be given, or none.
    Together(Vec<String>),
    /// At least one of these must be given.
    OneOf(Vec<String>),
    /// When `name` is given (and has the value `equals`, if that is set), all of `needs` are too.
    RequiredIf {
        /// The argument that the condition is about.
        name: String,
        /// The value that it must have, if not any value will do.
        #[serde(default)]
        equals: Option<Value>,
        /// The arguments that are then required.
        needs: Vec<String>,
    },
}

/// An argument that operators may know from elsewhere and that this module does not take.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refused {
    /// The argument's name.
    pub name: String,
    /// The reason, which the error gives.
    pub why: String,
}

impl Object {
    /// Returns the field with this name. Aliases do not count.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Returns the field that has this name or alias.
    pub fn answering_to(&self, name: &str) -> Option<&Field> {
        self.fields
            .iter()
            .find(|field| field.names().any(|known| known == name))
    }
}

impl Field {
    /// Returns the name and then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

impl Type {
    /// Returns the type of the innermost items if this is a list, and otherwise the type itself.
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

//! Jinja templates, as Ansible renders them.
//!
//! ```
//! use wexec_template::Templar;
//! use wexec_vars::{Map, Value};
//!
//! let variables = Map::from([("port".into(), Value::Int(80))]);
//! let template = Value::user_text("{{ port + 8000 }}");
//! assert_eq!(Templar::default().render(&template, &variables), Ok(Value::Int(8080)));
//! ```
//!
//! Ansible's evaluation differs from Jinja's in kind. Variables are rendered when they are used,
//! results keep their types, an undefined value can be indexed and yet fails when it is used, and
//! only text that the user wrote is ever a template.
//!
//! | module | what it holds |
//! |---|---|
//! | `syntax` | the lexer, the parser and the syntax tree |
//! | `eval` | one rendering of a tree, the [`Context`] |
//! | [`ops`] | Python's operators on values |
//! | `library` | the built-in filters, tests, lookups, functions and methods |
//! | `registry` | plugins by name: the built-in ones, and those of a [`Provider`] |
//! | `templar` | the entry point, [`Templar`], with its cache of trees |
//! | `needs` | what a template uses, for checks before a run |
//! | `files`, `file_variables` | finding the controller's files, and what a template file knows of itself |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod eval;
mod file_variables;
mod files;
mod library;
mod needs;
pub mod ops;
mod registry;
mod syntax;
mod templar;

pub use wexec_vars::{
    EvalError as Error, EvalErrorKind as ErrorKind, Layered, Variable, Variables,
};

pub use self::eval::context::{Context, set_nesting_aside};
pub use self::file_variables::FileVariables;
pub use self::files::{FILE_KIND, file_candidates, find_file};
pub use self::library::args::Args;
pub use self::library::bytes::{Encoding, Errors};
pub use self::library::{normal_path, python_json};
pub use self::needs::Needs;
pub use self::registry::{PluginKind, Provider, Unsupported};
pub use self::syntax::file_syntax::FileSyntax;
pub use self::templar::{LookupHost, Templar};

/// The result of parsing or rendering.
pub type Result<T> = std::result::Result<T, Error>;

/// Fails with an error of the kind [`ErrorKind::Failed`].
fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(message))
}

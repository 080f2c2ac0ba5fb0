//! Jinja as Ansible uses it.
//!
//! minijinja parses. Evaluation is ours, since Ansible's differs in kind: variables are rendered
//! when used, results keep their types, an undefined value chains and yet is strict, containers
//! can be changed in place, and only text that the user wrote is ever a template.

mod eval;
mod file_variables;
mod files;
mod library;
mod needs;
pub mod ops;
mod overrides;
mod syntax;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

pub use self::LookupHost as Controller;
pub use self::eval::context::Context;
pub use self::file_variables::FileVariables;
pub use self::files::{FILE_KIND, file_candidates, find_file};
pub use self::library::args::Args;
pub use self::library::bytes::{Encoding, Errors};
pub use self::library::python_json;
pub use self::needs::Needs;
pub use self::syntax::file_syntax::FileSyntax;
pub use self::syntax::tree::{Lacking, Lacking as Unsupported};
pub use wexec_vars::{
    EvalError as Error, EvalErrorKind as ErrorKind, Layered, Variable, Variables,
};

/// The result of parsing or rendering.
pub type Result<T> = std::result::Result<T, Error>;

use self::eval::context::Operand;
use self::syntax::lower::{self, Dialect};
use self::syntax::tree::Program;
use wexec_vars::{Loader, Map, Origin, Value};

/// What lookups need from the engine.
pub trait LookupHost: Send + Sync {
    /// The inventory's hosts that match a pattern.
    fn host_names(&self, pattern: &str) -> Result<Vec<Value>>;
    /// The body of a successful answer to a request, given as arguments of the module `uri`.
    fn fetch(&self, arguments: &Map) -> Result<String>;
    /// The options of the lookup `url` that the configuration sets.
    fn url_defaults(&self) -> Map {
        Map::new()
    }
    /// As [`Config::named`](wexec_vars::Config::named).
    fn setting(&self, _name: &str) -> Option<Value> {
        None
    }
}

type BySource = HashMap<Arc<str>, Arc<Program>>;

/// Renders templates, and parses each only once.
#[derive(Default)]
pub struct Templar {
    programs: RwLock<HashMap<Dialect, BySource>>,
    password_hashes: library::PasswordHashes,
    indexes: eval::indexes::Indexes,
    loader: Arc<Loader>,
    forbids_programs: AtomicBool,
    overrides: overrides::Overrides,
    controller: OnceLock<Box<dyn LookupHost>>,
}

impl Templar {
    /// Lookups and includes read their files through `loader`, which opens vaults.
    pub fn new(loader: Arc<Loader>) -> Templar {
        Templar {
            loader,
            ..Templar::default()
        }
    }

    /// Lets the lookups `url`, `config` and `inventory_hostnames` work. The first controller stays.
    pub fn set_lookup_host(&self, controller: impl LookupHost + 'static) {
        self.controller.get_or_init(|| Box::new(controller));
    }

    /// The same as [`Templar::set_lookup_host`].
    pub fn set_controller(&self, host: impl LookupHost + 'static) {
        self.set_lookup_host(host);
    }

    fn controller(&self) -> Result<&dyn LookupHost> {
        let controller = self.controller.get().map(Box::as_ref);
        controller.ok_or_else(|| Error::new("it works only while tasks are run"))
    }

    /// From now on, lookups that would start a program, make a request or write a file fail.
    pub fn forbid_programs(&self) {
        self.forbids_programs.store(true, Ordering::Relaxed);
    }

    fn may_start_programs(&self) -> bool {
        !self.forbids_programs.load(Ordering::Relaxed)
    }

    /// A file's text, decrypted if it is a vault. It keeps any bytes that are not UTF-8.
    pub fn read(&self, path: &Path) -> Result<String> {
        let bytes = self
            .loader
            .bytes(path)
            .map_err(|why| Error::new(why.to_string()))?;
        Ok(wexec_vars::raw_bytes::decode(&bytes).into())
    }

    /// Renders every template in a value. The result is plain data, or [`Value::Omit`].
    pub fn render(&self, value: &Value, variables: &dyn Variables) -> Result<Value> {
        self.run(variables, |cx| cx.finish(Operand::unsettled(value.clone())))
    }

    /// A variable's rendered value, in which parts that fail are left as [`Value::Undefined`].
    pub fn variable(&self, name: &str, variables: &dyn Variables) -> Option<Value> {
        Context::new(self, variables).variable(name)
    }

    /// Evaluates an expression, which has no braces around it. Parts of the result, or all of it,
    /// may be [`Value::Undefined`].
    pub fn evaluate(&self, expression: &str, variables: &dyn Variables) -> Result<Value> {
        self.run(variables, |cx| cx.evaluate(expression))
    }

    /// Whether a condition such as `when` holds. It must come out as true or false.
    pub fn holds(&self, condition: &Value, variables: &dyn Variables) -> Result<bool> {
        let allows_broken = || {
            let setting = |it: &dyn LookupHost| it.setting("ALLOW_BROKEN_CONDITIONALS");
            self.controller().ok().and_then(setting) == Some(Value::Bool(true))
        };
        let is_blank = condition
            .as_str()
            .is_some_and(|text| text.trim().is_empty());
        if (is_blank || *condition == Value::Null) && allows_broken() {
            return Ok(true);
        }
        let result = self.run(variables, |cx| {
            let mut condition = condition.clone();
            if let Some(text) = condition.as_str().map(str::trim)
                && text.starts_with("{{")
                && text.ends_with("}}")
            {
                condition = cx.finish(Operand::unsettled(condition))?;
            }
            match &condition {
                Value::Text(text) if text.origin() == Origin::Data => Err(Error::new(
                    "a condition must be written in the playbook; this one is text that came from data",
                )),
                Value::Text(text) if text.trim().is_empty() => Err(Error::new("a condition cannot be empty")),
                Value::Text(text) => cx.evaluate(text)?.defined(),
                _ => Ok(condition),
            }
        })?;
        match result {
            Value::Bool(holds) => Ok(holds),
            other if allows_broken() => ops::truthy(&other),
            other => Err(Error::new(format!(
                "a condition must be true or false, and this one is of type {}; compare it, or add `| bool`",
                other.type_name()
            ))),
        }
    }

    /// Renders a template file whose text is `source`. What it includes is looked for beside it
    /// and along the variable `ansible_search_path`.
    pub fn render_file(
        &self,
        path: &Path,
        source: &str,
        syntax: &FileSyntax,
        variables: &dyn Variables,
    ) -> Result<String> {
        self.run(variables, |cx| cx.render_file(path, source, syntax))
    }

    /// Parses the templates in a value, and lists the filters, tests and lookups that they name
    /// and that we lack.
    pub fn check(&self, value: &Value) -> Result<Vec<Lacking>> {
        let mut lacking = Vec::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            match value {
                Value::Text(text) if text.is_template() => {
                    lacking.extend_from_slice(&self.program(text, &Dialect::Inline)?.lacking)
                }
                Value::List(items) => pending.extend(items.iter().rev()),
                Value::Map(map) => pending.extend(map.values().rev()),
                _ => {}
            }
        }
        Ok(lacking)
    }

    /// As [`Templar::check`], for a condition.
    pub fn check_condition(&self, condition: &Value) -> Result<Vec<Lacking>> {
        match condition.as_str().map(str::trim) {
            Some(text) if !text.starts_with("{{") => {
                Ok(self.program(text, &Dialect::Expression)?.lacking.clone())
            }
            _ => self.check(condition),
        }
    }

    /// As [`Templar::check`], for the text of a template file.
    pub fn check_file(&self, source: &str, syntax: &FileSyntax) -> Result<Vec<Lacking>> {
        let (syntax, source) = syntax.with_header(source)?;
        Ok(self
            .program(source, &Dialect::File(Box::new(syntax)))?
            .lacking
            .clone())
    }

    fn run<T>(
        &self,
        variables: &dyn Variables,
        work: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        work(&mut Context::new(self, variables)).map_err(|error| error.with_hint(variables))
    }

    fn program(&self, source: &str, dialect: &Dialect) -> Result<Arc<Program>> {
        if let Some(program) = self
            .programs
            .read()
            .get(dialect)
            .and_then(|known| known.get(source))
        {
            return Ok(program.clone());
        }
        let program = Arc::new(lower::parse(source, dialect, &self.overrides)?);
        let mut programs = self.programs.write();
        programs
            .entry(dialect.clone())
            .or_default()
            .insert(source.into(), program.clone());
        Ok(program)
    }
}

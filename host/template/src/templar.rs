//! The entry point for rendering.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use wexec_vars::{Loader, Map, Origin, Value};

use crate::eval::context::Operand;
use crate::eval::indexes::Indexes;
use crate::library::PasswordHashes;
use crate::registry::Registry;
use crate::syntax::tree::Template;
use crate::syntax::{self, Dialect};
use crate::{Context, Error, FileSyntax, Result, Variables, fail, ops};

/// What lookups need from the engine.
pub trait LookupHost: Send + Sync {
    /// Returns the inventory's hosts that match a pattern.
    fn host_names(&self, pattern: &str) -> Result<Vec<Value>>;
    /// Returns the body of a successful answer to a request, given as arguments of the module `uri`.
    fn fetch(&self, arguments: &Map) -> Result<String>;
    /// Returns the options of the lookup `url` that the configuration sets.
    fn url_defaults(&self) -> Map {
        Map::new()
    }
    /// Returns a setting by its name, as [`Config::named`](wexec_vars::Config::named) does.
    fn setting(&self, _name: &str) -> Option<Value> {
        None
    }
}

type BySource = HashMap<Arc<str>, Arc<Template>>;

/// The renderer of templates, which parses each text only once. Threads can share it.
#[derive(Default)]
pub struct Templar {
    templates: RwLock<HashMap<Dialect, BySource>>,
    pub(crate) password_hashes: PasswordHashes,
    pub(crate) indexes: Indexes,
    loader: Arc<Loader>,
    forbids_programs: AtomicBool,
    pub(crate) registry: Registry,
    lookup_host: OnceLock<Box<dyn LookupHost>>,
}

impl Templar {
    /// Returns a renderer whose lookups and includes read their files through `loader`, which opens vaults.
    pub fn new(loader: Arc<Loader>) -> Templar {
        Templar {
            loader,
            ..Templar::default()
        }
    }

    /// Lets the lookups `url`, `config` and `inventory_hostnames` work. The first host stays.
    pub fn set_lookup_host(&self, host: impl LookupHost + 'static) {
        self.lookup_host.get_or_init(|| Box::new(host));
    }

    pub(crate) fn lookup_host(&self) -> Result<&dyn LookupHost> {
        let host = self.lookup_host.get().map(Box::as_ref);
        host.ok_or_else(|| Error::new("it works only while tasks are run"))
    }

    /// Makes providers' plugins fail, and lookups that would start a program, make a request or
    /// write a file.
    pub fn forbid_programs(&self) {
        self.forbids_programs.store(true, Ordering::Relaxed);
    }

    /// Returns false after [`Templar::forbid_programs`].
    pub fn may_start_programs(&self) -> bool {
        !self.forbids_programs.load(Ordering::Relaxed)
    }

    /// Returns a file's text, decrypted if it is a vault. It keeps any bytes that are not UTF-8.
    pub fn read(&self, path: &Path) -> Result<String> {
        let bytes = self.loader.bytes(path).map_err(Error::caused_by)?;
        Ok(wexec_vars::raw_bytes::decode(&bytes).into())
    }

    /// Renders every template in a value. The result is plain data, or [`Value::Omit`].
    pub fn render(&self, value: &Value, variables: &dyn Variables) -> Result<Value> {
        let rendered = self.run(variables, |cx| {
            cx.finish(Operand::unresolved(value.clone()))
        });
        rendered.map_err(|error| error.without_span_in(value))
    }

    /// Returns a variable's rendered value, in which parts that fail are left as [`Value::Undefined`].
    pub fn variable(&self, name: &str, variables: &dyn Variables) -> Option<Value> {
        Context::new(self, variables).variable(name)
    }

    /// Evaluates an expression, which has no braces around it. Parts of the result, or all of it,
    /// may be [`Value::Undefined`].
    pub fn evaluate(&self, expression: &str, variables: &dyn Variables) -> Result<Value> {
        self.run(variables, |cx| cx.evaluate(expression))
    }

    /// Returns whether a condition such as `when` holds. It must come out as true or false.
    pub fn holds(&self, condition: &Value, variables: &dyn Variables) -> Result<bool> {
        const FROM_DATA: &str =
            "a condition must be written in the playbook; this one is text that came from data";
        let allows_broken = || {
            let setting = |it: &dyn LookupHost| it.setting("ALLOW_BROKEN_CONDITIONALS");
            self.lookup_host().ok().and_then(setting) == Some(Value::Bool(true))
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
                let rendered = cx.finish(Operand::unresolved(condition.clone()));
                condition = rendered.map_err(|error| error.without_span_in(&condition))?;
            }
            match &condition {
                Value::Text(text) if text.origin() == Origin::Data => fail(FROM_DATA),
                Value::Text(text) if text.trim().is_empty() => fail("a condition cannot be empty"),
                Value::Text(text) => cx.evaluate(text)?.defined(),
                _ => Ok(condition),
            }
        })?;
        match result {
            Value::Bool(holds) => Ok(holds),
            other if allows_broken() => ops::truthy(&other),
            other => fail(format!(
                "a condition must be true or false, and this one is of type {}; compare it, or add `| bool`",
                other.type_name()
            )),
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

    fn run<T>(
        &self,
        variables: &dyn Variables,
        work: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        work(&mut Context::new(self, variables)).map_err(|error| error.with_hint(variables))
    }

    pub(crate) fn parsed(&self, source: &str, dialect: &Dialect) -> Result<Arc<Template>> {
        if let Some(known) = self.templates.read().get(dialect)
            && let Some(template) = known.get(source)
        {
            return Ok(template.clone());
        }
        let template = Arc::new(syntax::parse(source, dialect)?);
        let mut templates = self.templates.write();
        let known = templates.entry(dialect.clone()).or_default();
        known.insert(source.into(), template.clone());
        Ok(template)
    }
}

//! The filters, tests and lookups that a [`Templar`] has, by name.
//!
//! The built-in ones are entries of the tables in [`library`]. Any other name goes to the
//! [`Provider`]s. Names are resolved when they are used and never when a template is parsed, so a
//! provider or an override may be added at any time.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use wexec_manifest::PluginName;
use wexec_vars::Value;

use crate::library::plugin::{Filter, Lookup, Plugin, Test};
use crate::{Args, Context, Error, Result, Templar, library};

/// The kinds of plugin that a template can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PluginKind {
    /// What follows `|`.
    Filter,
    /// What follows `is`.
    Test,
    /// What `lookup()`, `query()` and `with_*` name.
    Lookup,
}

impl PluginKind {
    /// Returns `filter`, `test` or `lookup`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        }
    }

    /// Returns the kind that [`PluginKind::as_str`] names so.
    pub fn named(kind: &str) -> Option<PluginKind> {
        let mut all = [Self::Filter, Self::Test, Self::Lookup].into_iter();
        all.find(|known| known.as_str() == kind)
    }
}

/// A source of filters, tests and lookups outside wexec.
///
/// What it provides is taken to have effects. So it is not called for a task that is rendered
/// early to be sent ahead, nor after [`Templar::forbid_programs`].
pub trait Provider: Send + Sync {
    /// Returns whether it has a plugin of this name, which is as the template spells it.
    fn has(&self, kind: PluginKind, name: &str) -> bool;

    /// Returns whether a plugin that it has can run as things stand. The checks before a run take
    /// one that cannot, such as one that awaits approval, to be lacking.
    fn is_ready(&self, _kind: PluginKind, _name: &str) -> bool {
        true
    }

    /// Calls a plugin. The input of a filter or a test is the first of the arguments, as in Python.
    /// A test returns what counts as true or false, and a lookup returns a list.
    fn call(&self, cx: &mut Context, kind: PluginKind, name: &str, args: Args) -> Result<Value>;

    /// Returns whether the plugin is called even with an undefined argument, as `default` is.
    fn takes_undefined(&self, _kind: PluginKind, _name: &str) -> bool {
        false
    }
}

/// Something that a template names and wexec does not have.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unsupported {
    /// One of `filter`, `test`, `lookup` and [`Unsupported::ARGUMENT`].
    pub kind: &'static str,
    /// The name as the template spells it, or what is wrong with the argument.
    pub name: String,
}

impl Unsupported {
    /// The kind of an argument that a filter takes in Ansible, and not here.
    pub const ARGUMENT: &str = "argument";
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind == Self::ARGUMENT {
            return f.write_str(&self.name);
        }
        write!(f, "wexec has no {} named '{}'", self.kind, self.name)
    }
}

/// The built-in plugins of one kind, under each of their names.
pub(crate) struct Table<F: 'static> {
    kind: PluginKind,
    by_name: HashMap<&'static str, &'static Plugin<F>>,
}

pub(crate) static FILTERS: LazyLock<Table<library::FilterFn>> =
    LazyLock::new(|| Table::new(PluginKind::Filter, library::FILTERS));
pub(crate) static TESTS: LazyLock<Table<library::TestFn>> =
    LazyLock::new(|| Table::new(PluginKind::Test, library::TESTS));
pub(crate) static LOOKUPS: LazyLock<Table<library::LookupFn>> =
    LazyLock::new(|| Table::new(PluginKind::Lookup, library::LOOKUPS));

impl<F> Table<F> {
    fn new(kind: PluginKind, topics: &[&'static [Plugin<F>]]) -> Self {
        let mut by_name = HashMap::new();
        for plugin in topics.iter().copied().flatten() {
            for name in plugin.aliases.iter().chain([&plugin.name]) {
                let earlier = by_name.insert(*name, plugin);
                debug_assert!(earlier.is_none(), "two plugins are named {name}");
            }
        }
        Table { kind, by_name }
    }

    pub fn get(&self, name: &str) -> Option<&'static Plugin<F>> {
        let written = PluginName::new(name);
        let in_collection = || {
            let (collection, short) = name.rsplit_once('.')?;
            let plugin = self.by_name.get(short)?;
            plugin.collections.contains(&collection).then_some(plugin)
        };
        let found = self.by_name.get(written.short()).or_else(in_collection);
        found.copied()
    }
}

/// What has been added to the built-in plugins.
#[derive(Default)]
pub(crate) struct Registry {
    providers: RwLock<Vec<Arc<dyn Provider>>>,
    /// The user's Python files that take over a built-in name in Ansible.
    overrides: RwLock<HashMap<(String, String), PathBuf>>,
    /// This spares a built-in plugin the lock in a run without overrides.
    has_overrides: AtomicBool,
}

impl Registry {
    /// Returns the built-in plugin of this name, unless the name is overridden.
    pub fn builtin<F>(&self, table: &Table<F>, name: &str) -> Option<&'static Plugin<F>> {
        match self.overriding_file(table.kind.as_str(), name) {
            Some(_) => None,
            None => table.get(name),
        }
    }

    pub fn filter(&self, name: &str) -> Option<&'static Filter> {
        self.builtin(&FILTERS, name)
    }

    pub fn test(&self, name: &str) -> Option<&'static Test> {
        self.builtin(&TESTS, name)
    }

    pub fn lookup(&self, name: &str) -> Option<&'static Lookup> {
        self.builtin(&LOOKUPS, name)
    }

    /// Returns the first provider that has this name.
    pub fn provider(&self, kind: PluginKind, name: &str) -> Option<Arc<dyn Provider>> {
        // A provider may add another while it looks for a name, so the lock is not held meanwhile.
        let providers = self.providers.read().clone();
        providers.into_iter().find(|it| it.has(kind, name))
    }

    /// Returns whether a template can use this name.
    pub fn supports(&self, kind: &str, name: &str) -> bool {
        let is_provided =
            |kind| (self.provider(kind, name)).is_some_and(|it| it.is_ready(kind, name));
        Templar::has(kind, name) && self.overriding_file(kind, name).is_none()
            || PluginKind::named(kind).is_some_and(is_provided)
    }

    fn overriding_file(&self, kind: &str, name: &str) -> Option<PathBuf> {
        if !self.has_overrides.load(Ordering::Acquire) {
            return None;
        }
        let name = PluginName::new(name).without_legacy();
        let key = (kind.to_owned(), name.to_owned());
        self.overrides.read().get(&key).cloned()
    }
}

impl Templar {
    /// Returns whether a `filter`, `test` or `lookup` of this name is built into wexec.
    pub fn has(kind: &str, name: &str) -> bool {
        match PluginKind::named(kind) {
            Some(PluginKind::Filter) => FILTERS.get(name).is_some(),
            Some(PluginKind::Test) => TESTS.get(name).is_some(),
            Some(PluginKind::Lookup) => LOOKUPS.get(name).is_some(),
            None => false,
        }
    }

    /// Adds a provider, which is asked for the names that are overridden or not built in.
    pub fn add_provider(&self, provider: impl Provider + 'static) {
        self.registry.providers.write().push(Arc::new(provider));
    }

    /// Takes a short name away from its built-in plugin, since Ansible would run `file` for it.
    pub fn add_override(&self, kind: &str, name: &str, file: &Path) {
        let key = (kind.to_owned(), name.to_owned());
        let mut overrides = self.registry.overrides.write();
        overrides.entry(key).or_insert_with(|| file.to_owned());
        self.registry.has_overrides.store(true, Ordering::Release);
    }

    /// Returns why a name cannot be used as it is written, if it is overridden and not provided.
    pub fn overridden(&self, kind: &str, name: &str) -> Option<String> {
        let file = self.registry.overriding_file(kind, name)?;
        if self.registry.supports(kind, name) {
            return None;
        }
        Some(format!(
            "the {kind} '{name}' is a Python plugin, which wexec does not run: {}\n\
             remove it, or write the built-in one's name in full; or keep this play on Ansible, with wexec.core.run",
            file.display()
        ))
    }

    /// Returns the error for a name that nobody has.
    pub(crate) fn unsupported(&self, kind: PluginKind, name: &str) -> Error {
        let (kind, name) = (kind.as_str(), name.to_owned());
        let why = self.overridden(kind, &name);
        Error::unsupported(why.unwrap_or_else(|| Unsupported { kind, name }.to_string()))
    }
}

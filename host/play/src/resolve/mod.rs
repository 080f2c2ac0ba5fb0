//! From a name to the module or action that it stands for.

mod index;
mod python;
mod search;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};
use wexec_client::ModuleError;
use wexec_client::manifest::PluginName;

pub use self::index::Approvable;
pub(crate) use self::index::ModuleIndex;
pub use self::search::ModuleProvider;
pub(crate) use self::search::NameSearch;
use crate::model::{Action, ActionSpecs, Settings};
use crate::python::{Package, PythonModule, PythonSearchPath};

/// The folders that are searched. They grow as playbooks and roles are read.
pub(crate) type SharedIndex = Arc<RwLock<ModuleIndex>>;

/// Resolves the names of one run, and remembers what was costly to find.
pub(crate) struct Resolver {
    pub index: SharedIndex,
    /// Whether any name has stood for a Python module.
    pub has_met_python: Cell<bool>,
    modules: Box<dyn ModuleProvider>,
    /// The packed Python modules, by their files.
    packages: RefCell<HashMap<PathBuf, Result<Arc<Package>, ModuleError>>>,
    /// The names whose registry did not answer, so that it is waited for once and not for each task.
    unfetched: RefCell<HashMap<String, Action>>,
}

impl Resolver {
    pub fn new(specs: ActionSpecs, modules: Box<dyn ModuleProvider>, settings: &Settings) -> Self {
        let folder = settings.folder.as_deref();
        Resolver {
            index: Arc::new(
                ModuleIndex::new(specs, folder, &settings.module_path, &settings.config).into(),
            ),
            has_met_python: Cell::new(false),
            modules,
            packages: RefCell::default(),
            unfetched: RefCell::default(),
        }
    }

    /// Returns what a name that the user wrote stands for, under the `collections` keyword.
    pub fn action(&self, name: &str, collections: &[Arc<str>]) -> Action {
        if let Some(action) = self.unfetched.borrow().get(name) {
            return action.clone();
        }
        let action = self.search(|search| search.action(name, collections));
        match action {
            Action::Python(_) => self.has_met_python.set(true),
            Action::Unsupported(ModuleError::Registry { .. }) => {
                (self.unfetched.borrow_mut()).insert(name.to_owned(), action.clone());
            }
            _ => {}
        }
        action
    }

    /// Returns the module that an action plugin means by a name. It may well be the plugin's own.
    pub fn module(&self, name: &str, collections: &[Arc<str>]) -> Action {
        self.search(|search| search.without_action_plugins().action(name, collections))
    }

    /// Returns wexec's own action or module of this short name, which no library can override.
    pub fn built_in(&self, name: &str) -> Action {
        self.search(|search| search.find(&format!("{}.{name}", PluginName::BUILTIN)))
    }

    /// Returns the Python module of this short name, if a library has one.
    pub fn in_libraries(&self, name: &str) -> Result<Option<Action>, ModuleError> {
        self.search(|search| search.in_libraries(name))
    }

    pub fn python(&self) -> MappedRwLockReadGuard<'_, PythonSearchPath> {
        RwLockReadGuard::map(self.index.read_recursive(), |index| &index.python)
    }

    /// Returns a Python module with its `module_utils`. It is packed again only if its files change.
    pub fn package(&self, module: &PythonModule) -> Result<Arc<Package>, ModuleError> {
        let mut packages = self.packages.borrow_mut();
        if let Some(Ok(known)) = packages.get(module.path())
            && !known.stamps.are_current()
        {
            packages.remove(module.path());
        }
        let pack = || self.python().pack(module).map(Arc::new);
        let known = packages.entry(module.path().to_owned());
        known.or_insert_with(pack).clone()
    }

    fn search<T>(&self, find: impl FnOnce(NameSearch) -> T) -> T {
        let (index, modules) = (&*self.index.read_recursive(), &*self.modules);
        find(NameSearch::new(index, modules))
    }
}

//! What a task's action is, and what the engine knows of it without running it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use wexec_client::manifest::{PluginName, nearest};
use wexec_client::{Module, ModuleError, ModuleOrigin};
use wexec_vars::{Key, Value};

use super::arguments::RAW_PARAMS;
use super::task_error::{Result, TaskError, fail};
use crate::python::PythonModule;

/// A list of parameters' names.
type Names = &'static [&'static str];

/// A function that fails for a value which Ansible takes and wexec does not. It is also called
/// before the run, when the value may still be a template.
type ValueCheck = fn(&Value) -> Result<()>;

/// What the name in a task stands for.
#[derive(Clone)]
pub(crate) enum Action {
    /// A WebAssembly module. Only a built-in one can have a spec of its own.
    Module(Module, Arc<ActionSpec>),
    /// An action that runs on the controller.
    Plugin(Arc<ActionSpec>),
    /// One of Ansible's modules, which runs outside the sandbox.
    Python(PythonModule),
    /// One of Ansible's action plugins, by its name and its file. It runs on the controller.
    PythonPlugin(Arc<str>, Arc<Path>),
    /// A name that stands for nothing that wexec can run. The task fails if it is reached.
    Unsupported(ModuleError),
}

impl Action {
    pub fn spec(&self) -> &ActionSpec {
        static NOTHING_SPECIAL: LazyLock<ActionSpec> = LazyLock::new(ActionSpec::default);
        match self {
            Action::Module(_, spec) | Action::Plugin(spec) => spec,
            Action::Python(_) | Action::PythonPlugin(..) | Action::Unsupported(_) => {
                &NOTHING_SPECIAL
            }
        }
    }

    pub fn is_plugin(&self) -> bool {
        matches!(self, Action::Plugin(_))
    }

    /// Returns the parameter that takes text which is not `key=value`.
    pub fn free_form(&self) -> Option<&str> {
        match self {
            Action::Module(module, _) => module.manifest().free_form.as_deref(),
            Action::Unsupported(_) => Some(RAW_PARAMS),
            _ => self.spec().free_form,
        }
    }

    /// Returns whether `key=…` is an argument, and not part of the free-form text.
    pub fn is_key(&self, key: &str) -> bool {
        match self {
            _ if self.spec().is_command => wexec_vars::COMMAND_KEYS.contains(&key),
            Action::Module(module, _) if self.free_form().is_some() => {
                module.manifest().args.answering_to(key).is_some()
            }
            // Nobody knows its parameters, and the line may be a script.
            Action::Unsupported(_) => false,
            _ => true,
        }
    }

    /// Returns whether a line holds no argument by name, however its quotes are meant.
    pub fn is_all_free_form(&self, line: &str) -> bool {
        let mut keys = line
            .split_whitespace()
            .filter_map(|word| Some(word.split_once('=')?.0));
        self.free_form().is_some() && !keys.any(|key| self.is_key(key))
    }

    /// Returns the name of the parameter for which `key` may be an alias.
    pub fn main_name(&self, key: &Key) -> Key {
        let field = match (self, key) {
            (Action::Module(module, _), Key::Text(name)) => {
                module.manifest().args.answering_to(name)
            }
            _ => None,
        };
        field.map_or_else(|| key.clone(), |field| field.name.as_str().into())
    }

    /// Returns whether its result may hold facts other than those of `setup`.
    pub fn may_return_facts(&self) -> bool {
        match self {
            Action::Module(module, spec) => !is_built_in(module) || spec.sets == Sets::Facts,
            other => matches!(other, Action::Python(_) | Action::PythonPlugin(..)),
        }
    }
}

pub(crate) fn is_built_in(module: &Module) -> bool {
    matches!(module.origin(), ModuleOrigin::BuiltIn)
}

/// What an action plugin declares about itself. Other code asks this, and never compares a name.
#[derive(Clone, Default)]
pub(crate) struct ActionSpec {
    /// The short name of the action, or of the built-in module that the plugin serves.
    pub name: Cow<'static, str>,
    /// The collection that has the action, if that is not `ansible.builtin`.
    pub collection: Option<&'static str>,
    /// Further built-in modules that the plugin serves.
    pub other_modules: Names,
    /// Whether the plugin prepares the calls of a built-in module.
    pub is_module: bool,
    /// Whether only the engine makes tasks of it, so that no playbook can name it.
    pub is_internal: bool,
    /// The parameters that the action takes, or `None` if any name will do.
    pub parameters: Option<Names>,
    /// The parameter that takes text which is not `key=value`.
    pub free_form: Option<&'static str>,
    /// The parameters that the plugin gets as they were written.
    pub unrendered: Names,
    /// The parameters that hold bare expressions, as `when` does.
    pub expressions: Names,
    /// The parameters that the plugin takes for itself, so that its module never sees them.
    pub own_parameters: Names,
    /// Whether a parameter that it does not know is only warned of, since Ansible ignores it.
    pub ignores_unknown: bool,
    /// The parameters of which wexec refuses some values, each with its check.
    pub restricted: Vec<(&'static str, ValueCheck)>,
    /// The modules to which it may hand the task over.
    pub hands_over_to: Names,
    /// How it changes the flow of the play. The parser or the executor carries such an action out.
    pub control: Option<Control>,
    /// What it may change in the variables or the inventory.
    pub sets: Sets,
    /// The kind of file on the controller whose templates it renders.
    pub reads: Option<InputFile>,
    /// The shape of `diff` in its registered result.
    pub diff_shape: DiffShape,
    /// Whether `prepare` has no effect, so that it may be called before the task's time.
    pub may_send_ahead: bool,
    /// Whether it runs on the first host only, for all.
    pub runs_once: bool,
    /// Whether its task may have `async`.
    pub supports_async: bool,
    /// Whether it is sure to call a module on the host, so that the route is checked before a run.
    pub needs_route: bool,
    /// Whether it runs a command line, which is split and shown as that of `command` is.
    pub is_command: bool,
    /// Whether its result is shown in the manner of `debug`.
    pub is_debug: bool,
    /// Whether its module reports a MIME type, which is costly and so asked for only if it is read.
    pub reports_mime_type: bool,
    /// Whether its module's files may hold secrets, of which Ansible would show no diff.
    pub hides_diff: bool,
    /// Whether Ansible holds its diff to `max_diff_size`.
    pub limits_diff: bool,
    /// Whether Ansible calls the module from an action plugin, so that no library can replace it.
    pub has_ansible_action: bool,
}

/// An action that decides which tasks run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    Meta,
    Import(Content),
    Include(Content),
}

/// What an import or an include brings in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    Tasks,
    Role,
}

/// What an action may change besides its registered variable. The checks before a run rely on it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Sets {
    #[default]
    Nothing,
    /// The variables that its arguments name, as `set_fact` does.
    NamedVariables,
    AnyVariable,
    /// The standard facts, as `setup` does.
    StandardFacts,
    Facts,
    Groups,
    HostsAndGroups,
}

/// A file of the controller that an action renders.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputFile {
    /// A template, which `src` names.
    Template,
    /// A file of variables, which `file` names.
    Vars,
}

/// The shape that one of Ansible's modules gives to `diff`.
#[derive(Clone, Copy, Default)]
pub(crate) enum DiffShape {
    /// The one change, if there is just one.
    #[default]
    Single,
    List,
    /// A path and its attributes.
    Attributes,
    /// A list of changes to content, or else the attributes.
    ContentOrAttributes,
    ContentAndAttributes,
    Content,
}

impl ActionSpec {
    /// The parameter in which [`ActionSpec::templated`] gets the module's name.
    pub const TEMPLATED_NAME: &str = "_module";

    /// Starts the spec of an action that takes these parameters.
    pub fn action(name: impl Into<Cow<'static, str>>, parameters: Names) -> ActionSpec {
        let parameters = Some(parameters);
        ActionSpec {
            parameters,
            ..ActionSpec::open_action(name)
        }
    }

    /// Starts the spec of an action that takes arguments of any name.
    pub fn open_action(name: impl Into<Cow<'static, str>>) -> ActionSpec {
        ActionSpec {
            name: name.into(),
            ..ActionSpec::default()
        }
    }

    /// Starts the spec of a built-in module. Its parameters are those of its manifest.
    pub fn module(name: &'static str) -> ActionSpec {
        ActionSpec {
            is_module: true,
            may_send_ahead: true,
            ..ActionSpec::open_action(name)
        }
    }

    /// Returns the spec of `action: "{{ name }}"`, whose module is not known until the task runs.
    pub fn templated() -> ActionSpec {
        ActionSpec {
            is_internal: true,
            free_form: Some(RAW_PARAMS),
            sets: Sets::AnyVariable,
            ..ActionSpec::open_action("action")
        }
    }

    /// Returns the spec of the task that `wexec clean` runs.
    pub fn clean() -> ActionSpec {
        ActionSpec {
            is_internal: true,
            ..ActionSpec::action("clean", &[])
        }
    }

    /// Adds a parameter of which `check` refuses some values.
    pub fn restricting(mut self, parameter: &'static str, check: ValueCheck) -> ActionSpec {
        self.restricted.push((parameter, check));
        self
    }

    /// Returns the check of a parameter's values, if it has one.
    pub fn restriction(&self, parameter: &Key) -> Option<ValueCheck> {
        let mut all = self.restricted.iter();
        Some(all.find(|(name, _)| is_among(&[name], parameter))?.1)
    }

    /// Fails if the action has this parameter, but wexec does not support the value.
    pub fn check_value(&self, parameter: &Key, value: &Value) -> Result<()> {
        (self.restriction(parameter)).map_or(Ok(()), |check| check(value))
    }

    /// Returns whether this is [`ActionSpec::templated`].
    pub fn is_templated(&self) -> bool {
        self.is_internal && self.sets == Sets::AnyVariable
    }

    pub fn changes_groups(&self) -> bool {
        matches!(self.sets, Sets::Groups | Sets::HostsAndGroups)
    }

    /// Returns the folder of a role in which the task's files are looked for.
    pub fn search_folder(&self) -> &'static str {
        match self.reads {
            Some(InputFile::Template) => "templates",
            Some(InputFile::Vars) => "vars",
            None if self.control == Some(Control::Include(Content::Tasks)) => "tasks",
            None => "files",
        }
    }

    /// Fails for a parameter that the action does not have.
    pub fn check_parameter(&self, parameter: &Key) -> Result<()> {
        let Some(known) = self.parameters.filter(|known| !is_among(known, parameter)) else {
            return Ok(());
        };
        let hint = match nearest(&parameter.to_string(), known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("it takes {}", known.join(", ")),
        };
        fail!("{}: unknown argument `{parameter}`; {hint}", self.name)
    }
}

/// Returns whether an argument's name is in one of a spec's lists.
pub(crate) fn is_among(names: &[&str], key: &Key) -> bool {
    matches!(key, Key::Text(name) if names.contains(&&**name))
}

/// The specs of all plugins, which is all that reading a playbook needs to know of them. The first
/// is that of an ordinary module.
#[derive(Clone, Default)]
pub(crate) struct ActionSpecs(pub Vec<Arc<ActionSpec>>);

impl ActionSpecs {
    /// Returns the actions that a playbook can name.
    pub fn actions(&self) -> impl Iterator<Item = &Arc<ActionSpec>> {
        self.0.iter().filter(|it| !it.is_module && !it.is_internal)
    }

    /// Finds an action by its short or its fully qualified name.
    pub fn action(&self, name: &str) -> Option<&Arc<ActionSpec>> {
        let name = PluginName::new(name).short();
        let (collection, short) = name.rsplit_once('.').unzip();
        let is_it = |spec: &&Arc<ActionSpec>| {
            spec.name == short.unwrap_or(name)
                && collection.is_none_or(|_| collection == spec.collection)
        };
        self.actions().find(is_it)
    }

    /// Returns a module's spec. One that is not built in is ordinary, whatever it calls itself.
    pub fn module(&self, module: &Module) -> &Arc<ActionSpec> {
        match self.built_in_module(module.name()) {
            Some(spec) if is_built_in(module) => spec,
            _ => &self.0[0],
        }
    }

    pub fn has_ansible_action(&self, name: &str) -> bool {
        (self.built_in_module(name)).is_some_and(|spec| spec.has_ansible_action)
    }

    fn built_in_module(&self, name: &str) -> Option<&Arc<ActionSpec>> {
        let mut modules = self.0.iter().filter(|spec| spec.is_module);
        modules.find(|spec| spec.name == name || spec.other_modules.contains(&name))
    }
}

//! A module and the arguments that the user wrote for it.

use wexec_client::{ApprovalError, ArgError, Call, Client, Manifest, Module, ModuleError};
use wexec_vars::{COMMAND_KEYS, Map, Origin, SplitError, Value, split_pairs};

/// Ansible's name for free-form text among arguments that are a mapping.
const RAW_PARAMS: &str = "_raw_params";

/// One step of a play.
pub struct Task {
    name: String,
    pub(crate) module: Module,
    args: Map,
}

/// Why a task cannot run on any host.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error(transparent)]
    Module(#[from] ModuleError),
    #[error(transparent)]
    Arguments(#[from] ArgError),
    #[error(transparent)]
    Unapproved(#[from] ApprovalError),
    #[error("in the arguments, {0}; close it, or give the arguments as JSON")]
    Split(SplitError),
    #[error("the arguments are not valid JSON: {0}")]
    Json(serde_json::Error),
    #[error("{0} takes only key=value arguments; put quotes around a value that has spaces")]
    FreeForm(String),
    #[error("the argument '{0}' is given twice: by name, and as text without a name")]
    Twice(String),
    #[error(
        "the argument '{0}' holds a template ({{{{ }}}}, {{% %}} or {{# #}}), and templates are not supported"
    )]
    Template(String),
}

impl Task {
    /// A task from a module's name or path, and arguments as `key=value` text or a JSON object.
    pub fn new(client: &Client, module: &str, args: &str) -> Result<Self, TaskError> {
        let name = module.to_owned();
        let module = client.module(module)?;
        let args = read_arguments(&module, args)?;
        Ok(Self { name, module, args })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the task's result is a command's output.
    pub fn is_command(&self) -> bool {
        is_command(&self.module)
    }

    /// Checks the arguments against the module's manifest.
    pub(crate) fn call(&self) -> Result<Call, TaskError> {
        if let Some((name, _)) = self.args.iter().find(|(_, value)| value.has_template()) {
            return Err(TaskError::Template(name.to_string()));
        }
        let args = (self.args.iter()).map(|(name, value)| (name.to_string(), value.to_json()));
        Ok(self.module.call(args.collect())?)
    }
}

/// Any component can call itself `command`.
fn is_command(module: &Module) -> bool {
    module.path().is_none() && matches!(module.name(), "command" | "shell")
}

fn read_arguments(module: &Module, text: &str) -> Result<Map, TaskError> {
    let manifest = module.manifest();
    let (mut args, free_form) = match json_object(manifest, text)? {
        Some(mut args) => {
            let free_form = args.shift_remove(RAW_PARAMS);
            (args, free_form)
        }
        None => {
            let pairs = split_pairs(text, |key| is_key(module, key)).map_err(TaskError::Split)?;
            let free_form = Some(&pairs.free_form).filter(|text| !text.is_empty());
            (pairs.named, free_form.map(|text| Value::user_text(text)))
        }
    };
    if let Some(text) = free_form {
        let name = manifest.free_form.as_deref();
        let name = name.ok_or_else(|| TaskError::FreeForm(manifest.name.clone()))?;
        if args.insert(name.into(), text).is_some() {
            return Err(TaskError::Twice(name.into()));
        }
    }
    Ok(args)
}

/// The arguments, if the text is meant as JSON. `{ a; b; }` is a shell command.
fn json_object(manifest: &Manifest, text: &str) -> Result<Option<Map>, TaskError> {
    let Some(inside) = text.trim_start().strip_prefix('{') else {
        return Ok(None);
    };
    if manifest.free_form.is_some() && !inside.trim_start().starts_with(['"', '\'', '}']) {
        return Ok(None);
    }
    match serde_json::from_str::<wexec_client::Map>(text) {
        Ok(object) => {
            let typed = |json| Value::from_json(json, Origin::User);
            let args = object
                .iter()
                .map(|(name, json)| (name.as_str().into(), typed(json)));
            Ok(Some(args.collect()))
        }
        Err(error) => Err(TaskError::Json(error)),
    }
}

/// Whether `key=…` is an argument, and not part of the free-form text.
fn is_key(module: &Module, key: &str) -> bool {
    let manifest = module.manifest();
    if manifest.free_form.is_none() {
        true
    } else if is_command(module) {
        COMMAND_KEYS.contains(&key)
    } else {
        let mut fields = manifest.args.fields.iter();
        fields.any(|field| field.name == key || field.aliases.iter().any(|alias| alias == key))
    }
}

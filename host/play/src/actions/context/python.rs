//! A task whose module is one of Ansible's, in Python.

use wexec_vars::{Map, Value};

use super::TaskContext;
use crate::actions::ActionResult;
use crate::connection::{RefusedVariables, refuse_variables};
use crate::model::{Result, TaskError, TaskErrorKind, map_of};
use crate::python::{NEW_STYLE, OLD_STYLE, PythonModule, RUNNER, UNSANDBOXED};
use crate::variables::TaskVars;

/// The variable, and the parameter that built-in modules take it as.
const INTERPRETER: &str = "ansible_python_interpreter";

#[rustfmt::skip]
const NOT_FOR_PYTHON: &RefusedVariables = &[
    ("ansible_interpreter_python_fallback", &[], "set ansible_python_interpreter"),
    ("ansible_python_module_rlimit_nofile", &[], "raise the user's limit on the target"),
];

impl TaskContext<'_> {
    /// Runs a Python module on the target, through the built-in module that launches it.
    pub async fn call_python(&self, module: &PythonModule, mut arguments: Map) -> ActionResult {
        let package = match self.services.approved(module).await {
            Ok(package) => package,
            Err(_) if self.services.stop.is_raised() => return Err(TaskError::not_started()),
            Err(error) => {
                return Err(TaskError::caused_by(error).with_kind(TaskErrorKind::Unsupported));
            }
        };
        let (variables, settings) = (self.target_variables(), self.settings());
        let config = &settings.config;
        let interpreter = match module.own_interpreter() {
            _ if module.style() != NEW_STYLE => self.interpreter_of_script(module)?,
            Some(own) => Some(own.into()),
            None => self.interpreter()?,
        };
        if module.style() == OLD_STYLE {
            (arguments.values_mut()).for_each(|value| *value = value.to_string().into());
        }
        let remote_tmp = self.setting_or("ansible_remote_tmp", &config.remote_tmp)?;
        let shell = self.setting_or("ansible_shell_executable", &config.executable)?;
        let is_quiet = variables.setting("ansible_no_target_syslog")?;
        let is_quiet = (is_quiet.and_then(|it| it.to_bool())).unwrap_or(config.no_target_syslog);
        refuse_variables(variables, NOT_FOR_PYTHON)?;
        let mut given = map_of([
            ("package", module.name().into()),
            ("style", module.style().into()),
            ("entry", module.entry().into()),
            ("name", (&*self.task.action_name).into()),
            ("arguments", arguments.into()),
            ("ansible_version", package.version.as_str().into()),
            ("no_log", (self.no_log || is_quiet).into()),
            ("verbosity", usize::from(settings.verbosity).into()),
        ]);
        given.extend(interpreter.map(|it| ("interpreter".into(), it)));
        given.extend(remote_tmp.map(|it| ("remote_tmp".into(), it)));
        given.extend(shell.map(|it| ("shell_executable".into(), it)));
        let call = self.built_in_call(RUNNER, &given)?;
        let call = call.source_content("package", package.zip());
        Ok(self.send(&call).await?.with(UNSANDBOXED, true))
    }

    /// Returns the Python that Ansible would use, or `None` to leave it to discovery on the target.
    fn interpreter(&self) -> Result<Option<Value>> {
        let set = self.setting_or(INTERPRETER, &self.settings().config.interpreter_python)?;
        Ok(set.or_else(|| self.controller_python(self.target_variables())))
    }

    /// Returns what runs a script: `ansible_NAME_interpreter`, or else its first line.
    fn interpreter_of_script(&self, module: &PythonModule) -> Result<Option<Value>> {
        let Some(line) = module.shebang() else {
            return Ok(None);
        };
        let (program, options) = line.split_once(' ').unwrap_or((line, ""));
        let chosen = match program.rsplit('/').next().unwrap_or(program) {
            "python" => match self.interpreter()? {
                None => return Ok(Some("python".into())),
                set => set,
            },
            name => self
                .target_variables()
                .setting(&format!("ansible_{name}_interpreter"))?,
        };
        Ok(Some(chosen.map_or(line.into(), |it| {
            format!("{it} {options}").trim_end().into()
        })))
    }

    /// Renders the arguments of a built-in module whose result depends on the host's Python.
    pub fn arguments_with_interpreter(&self, defaults: Map) -> Result<Map> {
        let mut arguments = self.variables.render_arguments(self.task, defaults)?;
        if let Some(interpreter) = self.interpreter()? {
            arguments.entry(INTERPRETER.into()).or_insert(interpreter);
        }
        Ok(arguments)
    }

    /// Returns Ansible's own Python for the implicit localhost, which so has the libraries beside
    /// Ansible.
    fn controller_python(&self, variables: &TaskVars) -> Option<Value> {
        let inventory = &variables.state().inventory;
        (variables.host).filter(|host| inventory.read().is_implicit(*host))?;
        let search_path = self.resolver().python();
        let python = search_path.controller_python()?.to_str()?;
        Some((&*shlex::try_quote(python).ok()?).into())
    }
}

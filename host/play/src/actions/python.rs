//! A task whose module is one of Ansible's, in Python.

use wexec_vars::{Map, Value};

use super::ActionResult;
use super::job::TaskContext;
use crate::model::{Action, TaskError};
use crate::python::{PythonModule, RUNNER, UNSANDBOXED};
use crate::variables::TaskVars;

/// The variable, and the parameter that built-in modules take it as.
const INTERPRETER: &str = "ansible_python_interpreter";

impl TaskContext<'_> {
    pub(super) async fn call_python(&self, module: &PythonModule, arguments: Map) -> ActionResult {
        let package = match self.engine.approved(module).await {
            Ok(package) => package,
            Err(_) if self.engine.is_stopped() => return Err(TaskError::not_started()),
            Err(error) => return Err(TaskError::unsupported(error)),
        };
        let runner = self
            .engine
            .client
            .module(RUNNER)
            .map_err(TaskError::unsupported)?;
        let variables = self.delegate.unwrap_or(self.variables);
        let settings = &self.variables.state().settings;
        let or_configured = |name: &str, configured: &Option<String>| {
            let set = variables.setting(name)?;
            Ok::<_, TaskError>(set.or(configured.as_deref().map(Value::from)))
        };
        let config = &settings.config;
        let interpreter = match module.own_interpreter() {
            Some(own) => Some(own.into()),
            None => self.interpreter()?,
        };
        let remote_tmp = or_configured("ansible_remote_tmp", &config.remote_tmp)?;
        let shell = or_configured("ansible_shell_executable", &config.executable)?;
        let is_quiet = variables.setting("ansible_no_target_syslog")?;
        let is_quiet = (is_quiet.and_then(|it| it.to_bool())).unwrap_or(config.no_target_syslog);
        refuse_python_variables(variables)?;
        let given: [(&str, Option<Value>); 10] = [
            ("package", Some(module.name().into())),
            ("entry", Some(module.entry().into())),
            ("name", Some((&*self.task.action_name).into())),
            ("arguments", Some(arguments.into())),
            ("ansible_version", Some(package.version.as_str().into())),
            ("no_log", Some((self.no_log || is_quiet).into())),
            ("verbosity", Some(usize::from(settings.verbosity).into())),
            ("interpreter", interpreter),
            ("remote_tmp", remote_tmp),
            ("shell_executable", shell),
        ];
        let given = given.into_iter();
        let given = given.filter_map(|(name, value)| Some((name.into(), value?)));
        let call = self.prepare(&runner, &given.collect())?;
        let call = call.source_content("package", package.zip());
        Ok(self.send(&call).await?.with(UNSANDBOXED, true))
    }

    /// The Python that Ansible would use. `None` leaves the choice to discovery on the target.
    fn interpreter(&self) -> Result<Option<Value>, TaskError> {
        let variables = self.delegate.unwrap_or(self.variables);
        let configured = &variables.state().settings.config.interpreter_python;
        let set = variables.setting(INTERPRETER)?;
        let set = set.or_else(|| configured.as_deref().map(Value::from));
        Ok(set.or_else(|| self.controller_python(variables)))
    }

    /// Tells the built-in modules whose result depends on it.
    pub(super) fn add_interpreter(&self, arguments: &mut Map) -> Result<(), TaskError> {
        if let Action::Module(module) = &self.task.action
            && module.path().is_none()
            && matches!(module.name(), "pip" | "setup")
            && let Some(interpreter) = self.interpreter()?
        {
            arguments.entry(INTERPRETER.into()).or_insert(interpreter);
        }
        Ok(())
    }

    /// As in Ansible, the implicit localhost has the libraries that were installed beside Ansible.
    fn controller_python(&self, variables: &TaskVars) -> Option<Value> {
        let inventory = &variables.state().inventory;
        (variables.host).filter(|host| inventory.read().is_implicit(*host))?;
        let library = self.engine.library.borrow();
        let python = library.python.controller_python()?.to_str()?;
        Some((&*shlex::try_quote(python).ok()?).into())
    }
}

fn refuse_python_variables(variables: &TaskVars) -> Result<(), TaskError> {
    for (name, instead) in [
        (
            "ansible_interpreter_python_fallback",
            "set ansible_python_interpreter",
        ),
        (
            "ansible_python_module_rlimit_nofile",
            "raise the user's limit on the target",
        ),
    ] {
        if variables.setting(name)?.is_some() {
            return Err(TaskError::unsupported(format!(
                "{name} is not supported; {instead}"
            )));
        }
    }
    Ok(())
}

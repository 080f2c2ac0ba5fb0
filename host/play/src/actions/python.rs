//! A task whose module is one of Ansible's, in Python.

use wexec_vars::{Map, Value};

use super::{Answer, Job};
use crate::ansible::{PythonModule, RUNNER, UNSANDBOXED};
use crate::reply::Fault;
use crate::variables::TaskVars;

impl Job<'_> {
    pub(super) async fn call_python(&self, module: &PythonModule, arguments: Map) -> Answer {
        let package = match self.engine.approved(module).await {
            Ok(package) => package,
            Err(_) if self.engine.is_stopped() => return Err(Fault::not_started()),
            Err(error) => return Err(Fault::lacking(error)),
        };
        let runner = self.engine.client.module(RUNNER).map_err(Fault::lacking)?;
        let variables = self.delegate.unwrap_or(self.variables);
        let settings = &self.variables.world().settings;
        let or_configured = |name: &str, configured: &Option<String>| {
            let set = variables.setting(name)?;
            Ok::<_, Fault>(set.or(configured.as_deref().map(Value::from)))
        };
        let config = &settings.config;
        let interpreter = match module.own_interpreter() {
            Some(own) => Some(own.into()),
            None => or_configured("ansible_python_interpreter", &config.interpreter_python)?,
        };
        let interpreter = interpreter.or_else(|| self.controller_python(variables));
        let remote_tmp = or_configured("ansible_remote_tmp", &config.remote_tmp)?;
        let is_quiet = variables.setting("ansible_no_target_syslog")?;
        let is_quiet = (is_quiet.and_then(|it| it.as_switch())).unwrap_or(config.no_target_syslog);
        refuse_python_variables(variables)?;
        let given: [(&str, Option<Value>); 9] = [
            ("package", Some(module.name().into())),
            ("entry", Some(module.entry().into())),
            ("name", Some((&*self.task.action_name).into())),
            ("arguments", Some(arguments.into())),
            ("ansible_version", Some(package.version.as_str().into())),
            ("no_log", Some((self.no_log || is_quiet).into())),
            ("verbosity", Some(usize::from(settings.verbosity).into())),
            ("interpreter", interpreter),
            ("remote_tmp", remote_tmp),
        ];
        let given = given.into_iter();
        let given = given.filter_map(|(name, value)| Some((name.into(), value?)));
        let call = self.prepare(&runner, &given.collect())?;
        let call = call.source_content("package", package.zip());
        Ok(self.send(&call).await?.with(UNSANDBOXED, true))
    }

    /// As in Ansible, the implicit localhost has the libraries that were installed beside Ansible.
    fn controller_python(&self, variables: &TaskVars) -> Option<Value> {
        let inventory = &variables.world().inventory;
        (variables.host).filter(|host| inventory.read().is_implicit(*host))?;
        let library = self.engine.library.borrow();
        let python = library.python.controller_python()?.to_str()?;
        Some((&*shlex::try_quote(python).ok()?).into())
    }
}

fn refuse_python_variables(variables: &TaskVars) -> Result<(), Fault> {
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
            return Err(Fault::lacking(format!(
                "{name} is not supported; {instead}"
            )));
        }
    }
    Ok(())
}

//! Asking for the approval of Python modules before any host is touched.

use std::collections::BTreeMap;

use super::Checker;
use super::certain::Visit;
use crate::actions::Services;
use crate::model::{Action, Error, Playbook};
use crate::python::PythonModule;

impl Checker {
    /// Settles, before any host is touched, the approval of the Python that these playbooks are
    /// sure to reach. Of the rest it warns. Each task insists on its approval in any case.
    pub(crate) async fn settle_python_approval(
        &self,
        services: &Services,
        playbooks: &[Playbook],
    ) -> Result<(), Error> {
        if !self.resolver.has_met_python.get() {
            return Ok(());
        }
        let mut certain = Vec::<PythonModule>::new();
        self.visit_certain(playbooks, &mut |visit| {
            if let Visit::Task(reached) = visit
                && let Action::Python(module) = &reached.task.action
                && reached.is_performed()
            {
                certain.push(module.clone());
            }
        });
        let (mut refused, mut doubtful) = (Vec::new(), Vec::new());
        for module in self.python_modules(playbooks) {
            if certain.iter().any(|it| it.path() == module.path()) {
                let package = self.resolver.package(&module)?;
                refused.extend((!services.is_approved(&package).await?).then_some(package));
                continue;
            }
            match (self.resolver.package(&module), services.client.lock()) {
                (Ok(package), Ok(Some(lock))) if !lock.approves_unsandboxed(&package.code) => {
                    doubtful.push(package);
                }
                (Err(error), _) => self.reporter.warn(error.to_string()),
                _ => {}
            }
        }
        if !refused.is_empty() {
            refused.append(&mut doubtful);
            return Err(Error::UnapprovedPython(services.refusal(&refused)));
        }
        if !doubtful.is_empty() {
            self.reporter.warn(services.refusal(&doubtful));
        }
        Ok(())
    }

    fn python_modules(&self, playbooks: &[Playbook]) -> Vec<PythonModule> {
        let plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
        let tasks = plays.flat_map(|play| self.known_tasks(play));
        let modules = tasks.filter_map(|task| match &task.action {
            Action::Python(module) => Some(module.clone()),
            _ => None,
        });
        let by_name = modules.map(|it| ((it.name().to_owned(), it.path().to_owned()), it));
        BTreeMap::from_iter(by_name).into_values().collect()
    }
}

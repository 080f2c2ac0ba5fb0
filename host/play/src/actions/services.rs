//! What the tasks of a run share.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use wexec_client::Client;
use wexec_client::manifest::PluginName;
use wexec_vars::Value;

use super::registry::ActionRegistry;
use crate::connection::{Dispatcher, Slots, StopSignal};
use crate::model::{Result, TaskError};
use crate::report::Reporter;
use crate::resolve::Resolver;
use crate::variables::{RunState, TaskVars};

/// The parts of a run through which tasks do their work. Plugins see them only through a
/// [`TaskContext`](crate::actions::TaskContext).
pub(crate) struct Services {
    pub client: Client,
    pub dispatcher: Box<dyn Dispatcher>,
    pub state: Arc<RunState>,
    pub resolver: Rc<Resolver>,
    pub reporter: Arc<Reporter>,
    pub plugins: ActionRegistry,
    pub slots: Slots,
    pub stop: StopSignal,
    /// The names that `stat` registers and whose `mimetype` nothing reads, if that was looked into.
    pub unread_mime_types: RefCell<Option<HashSet<Arc<str>>>>,
}

impl Services {
    /// Asks the operator. Returns `None` if nobody is there to answer.
    pub async fn ask(&self, question: String, echo: bool) -> Result<Option<String>> {
        let observer = self.reporter.observer.clone();
        let question = self.reporter.mask(&question);
        let asking = tokio::task::spawn_blocking(move || observer.ask(&question, echo));
        (self.stop.unless_raised(asking).await?).map_err(TaskError::caused_by)
    }
}

/// Fails if `ansible_facts_modules` asks `gather_facts` for any module but `setup`.
pub(crate) fn refuse_other_fact_modules(variables: &TaskVars) -> Result<()> {
    let modules = variables.setting("ansible_facts_modules")?;
    let names = Vec::from_iter(modules.iter().flat_map(Value::each).map(Value::to_string));
    let mut names = names.iter().flat_map(|it| it.split(',')).map(str::trim);
    match names.find(|name| !matches!(PluginName::new(name).short(), "smart" | "setup")) {
        None => Ok(()),
        Some(name) => Err(TaskError::unsupported(format!(
            "ansible_facts_modules is not supported; run {name} as a task of its own"
        ))),
    }
}

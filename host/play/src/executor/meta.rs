//! `meta`: tasks that change the flow of the play.

use wexec_inventory::HostId;
use wexec_vars::Map;

use super::batch::{Batch, Ending, Within};
use super::host_states::HostState;
use super::results::JudgedResult;
use super::task::TaskExecutor;
use super::updates::PendingUpdates;
use crate::connection::route;
use crate::model::{Error, MetaAction, Take, Task, TaskError, TaskResult};

impl Batch<'_> {
    pub async fn meta(
        &self,
        task: &Task,
        hosts: &[HostId],
        within: Within<'_>,
    ) -> Result<(), Error> {
        use MetaAction as Meta;
        let executor = self.executor;
        self.refresh(hosts[0]);
        let first = self.bare_variables(task, hosts[0]);
        let wrong = |error: TaskError| Error::Syntax(error.at(task.place()));
        let mut arguments = (first.render_arguments(task, Map::new())).map_err(Error::Syntax)?;
        let name = arguments.take_text(Meta::PARAMETER).unwrap_or_default();
        let action = name.parse().map_err(wrong)?;
        let deciders = match action {
            // For these, the first host decides for all.
            Meta::EndPlay
            | Meta::EndBatch
            | Meta::ClearFacts
            | Meta::ClearHostErrors
            | Meta::RefreshInventory => &hosts[..1],
            _ => hosts,
        };

        let info = executor.start_task(task, &first, &[]);
        let (mut selected, mut finished) = (Vec::new(), Vec::new());
        let mut updates = PendingUpdates::default();
        for host in deciders {
            let on_host = TaskExecutor::new(executor, task, &info, host);
            let skipped = self.variables_of(*host).and_then(|variables| {
                let variables = variables.in_scope(&task.scope);
                // As in Ansible, the first three take no notice of `when`.
                match action {
                    Meta::Noop | Meta::RefreshInventory => Ok(None),
                    Meta::ResetConnection => {
                        let (name, route) =
                            (executor.state.name(*host), route(&variables, &variables)?);
                        executor.services.client.host(&name, route).disconnect();
                        Ok(None)
                    }
                    _ => on_host.skip(&variables),
                }
            });
            match skipped {
                Ok(None) => selected.push(*host),
                Ok(Some(result)) => {
                    on_host.report(JudgedResult::from(result).masked(executor, task))
                }
                Err(error) => {
                    let judged = TaskResult::from(error).into();
                    finished.extend(on_host.record(judged, within.is_rescuable(), &mut updates));
                }
            }
        }
        updates.commit(&executor.state)?;
        self.follow_up(task, hosts, &finished, within)?;
        match action {
            _ if selected.is_empty() => {}
            Meta::FlushHandlers if within.is_handler => {
                return Err(Error::Syntax(task.error("a handler cannot flush handlers")));
            }
            Meta::FlushHandlers => self.flush(&selected, within).await?,
            Meta::EndPlay => self.ending.set(Some(Ending::Play)),
            Meta::EndBatch => self.ending.set(Some(Ending::Batch)),
            Meta::EndHost => self.set_state(&selected, HostState::LeftPlay),
            Meta::EndRole if task.scope.role.is_none() => {
                return Err(Error::Syntax(task.error("end_role works only in a role")));
            }
            Meta::EndRole => self.set_state(&selected, HostState::LeftRole),
            Meta::ClearFacts => {
                (self.members.iter()).for_each(|host| executor.state.forget_facts(*host));
                executor.pass_on_cache_warnings();
            }
            Meta::ClearHostErrors => self.clear_host_errors(),
            Meta::RefreshInventory if executor.state.settings.slice.is_some() => {
                let why = "refresh_inventory could give a host to two slices or to none; run without --slice";
                return Err(Error::Unsupported(task.error(why)));
            }
            // An inventory that the embedding program has made itself cannot be read again.
            Meta::RefreshInventory if executor.state.settings.inventory_sources.is_empty() => {}
            Meta::RefreshInventory => {
                executor
                    .state
                    .refresh_inventory((executor.load_inventory)()?)?;
                executor.reporter.warn_all(executor.state.take_warnings());
                let mut gone = self.in_state(self.matched, HostState::Active);
                gone.retain(|host| executor.state.inventory().is_removed(*host));
                self.set_state(&gone, HostState::LeftPlay);
            }
            Meta::Noop | Meta::ResetConnection => {}
        }
        Ok(())
    }
}

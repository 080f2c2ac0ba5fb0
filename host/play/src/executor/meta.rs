//! `meta`: tasks that steer the play itself.

use wexec_inventory::HostId;
use wexec_vars::Map;

use super::batch::{Batch, Ending, Within};
use super::host_states::HostState;
use super::play::unusable;
use super::task::{JudgedResult, TaskExecutor};
use super::updates::PendingUpdates;
use crate::actions::{Builtin, Perform, Take};
use crate::connection::route;
use crate::model::{Error, Task, TaskError};
use crate::report::Event;

pub static META: Builtin = Builtin {
    free_form: Some("free_form"),
    ..Builtin::new("meta", &["free_form"], Perform::Steer)
};

pub const KINDS: [&str; 9] = [
    "noop",
    "flush_handlers",
    "end_play",
    "end_batch",
    "end_host",
    "end_role",
    "clear_facts",
    "clear_host_errors",
    "reset_connection",
];

impl Batch<'_> {
    pub async fn meta(
        &self,
        task: &Task,
        hosts: &[HostId],
        within: Within<'_>,
    ) -> Result<(), Error> {
        let engine = self.engine;
        self.refresh(hosts[0]);
        let bare = self
            .variables
            .clone()
            .for_host(hosts[0])
            .in_scope(&task.scope);
        let wrong = |why: String| {
            Error::Syntax(TaskError::new(why).at(task.keywords.place.as_ref()).message)
        };
        let mut arguments = task
            .arguments
            .render(&task.action, Map::new(), &bare)
            .map_err(unusable)?;
        let kind = arguments.take_text("free_form").unwrap_or_default();
        check_meta(&kind).map_err(wrong)?;
        // For these, the first host decides for all.
        let deciders = if matches!(
            &*kind,
            "end_play" | "end_batch" | "clear_facts" | "clear_host_errors"
        ) {
            &hosts[..1]
        } else {
            hosts
        };

        let info = engine.start_task(task, &bare, &[]);
        let (mut selected, mut finished) = (Vec::new(), Vec::new());
        let mut updates = PendingUpdates::default();
        for host in deciders {
            let on_host = TaskExecutor::for_control_flow(engine, task, &info, host);
            let decided = self.variables_of(*host).and_then(|variables| {
                let variables = variables.in_scope(&task.scope);
                let skipped = match &*kind {
                    // As in Ansible, these take no notice of `when`.
                    "noop" | "reset_connection" => None,
                    _ => on_host.skip(&variables)?,
                };
                if kind == "reset_connection" {
                    engine
                        .client
                        .host(&engine.state.name(*host), route(&variables, &variables)?)
                        .disconnect();
                }
                Ok(skipped)
            });
            match decided {
                Ok(None) => selected.push(*host),
                Ok(Some(result)) => {
                    let outcome = JudgedResult {
                        result,
                        ..JudgedResult::default()
                    }
                    .masked(engine, task);
                    engine.emit(Event::HostFinished {
                        task: info.clone(),
                        host: engine.state.name(*host),
                        outcome,
                    });
                }
                Err(error) => finished.extend(engine.record_result(
                    on_host,
                    JudgedResult {
                        result: error.into(),
                        ..JudgedResult::default()
                    },
                    within.is_rescuable(),
                    &mut updates,
                )),
            }
        }
        updates.commit(&engine.state)?;
        self.follow_up(task, hosts, &finished, within)?;
        match &*kind {
            _ if selected.is_empty() => {}
            "flush_handlers" if within.is_handler => {
                return Err(wrong("a handler cannot flush handlers".to_owned()));
            }
            "flush_handlers" => self.flush(&selected, within).await?,
            "end_play" => self.ending.set(Some(Ending::Play)),
            "end_batch" => self.ending.set(Some(Ending::Batch)),
            "end_host" => self.set_state(&selected, HostState::LeftPlay),
            "end_role" if task.scope.role.is_none() => {
                return Err(wrong("end_role works only in a role".to_owned()));
            }
            "end_role" => self.set_state(&selected, HostState::LeftRole),
            "clear_facts" => {
                (self.members.iter()).for_each(|host| engine.state.forget_facts(*host));
                engine.pass_on_cache_warnings();
            }
            "clear_host_errors" => self.clear_host_errors(),
            _ => {}
        }
        Ok(())
    }
}

pub fn check_meta(kind: &str) -> Result<(), String> {
    match kind {
        _ if KINDS.contains(&kind) => Ok(()),
        "refresh_inventory" => Err("meta: refresh_inventory is not supported; use add_host, or run the rest as a second playbook".to_owned()),
        _ => Err(format!("meta takes one of {}, not '{kind}'", KINDS.join(", "))),
    }
}

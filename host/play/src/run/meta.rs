//! `meta`: tasks that steer the play itself.

use wexec_inventory::HostId;
use wexec_vars::Map;

use super::batch::{Batch, Ending, Within};
use super::lessons::PendingLessons;
use super::roster::Standing;
use super::turn::{Assignment, Verdict};
use crate::actions::{Builtin, Perform, Take};
use crate::reply::Fault;
use crate::{Error, Event, Task};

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
        let wrong =
            |why: String| Error::Syntax(Fault::new(why).at(task.own.place.as_ref()).message);
        let mut arguments = task
            .arguments
            .render(&task.action, Map::new(), &bare)
            .map_err(super::play::unusable)?;
        let kind = arguments.take_text("free_form").unwrap_or_default();
        check(&kind).map_err(wrong)?;
        // For these, the first host decides for all.
        let deciders = if matches!(
            &*kind,
            "end_play" | "end_batch" | "clear_facts" | "clear_host_errors"
        ) {
            &hosts[..1]
        } else {
            hosts
        };

        let heading = engine.announce(task, &bare, &[]);
        let (mut willing, mut ended) = (Vec::new(), Vec::new());
        let mut lessons = PendingLessons::default();
        for host in deciders {
            let assignment = Assignment::steering(engine, task, &heading, host);
            let decided = self.variables_of(*host).and_then(|variables| {
                let variables = variables.in_scope(&task.scope);
                let skipped = match &*kind {
                    // As in Ansible, these take no notice of `when`.
                    "noop" | "reset_connection" => None,
                    _ => assignment.skip(&variables)?,
                };
                if kind == "reset_connection" {
                    engine
                        .client
                        .host(
                            &engine.world.name(*host),
                            crate::route::route(&variables, &variables)?,
                        )
                        .disconnect();
                }
                Ok(skipped)
            });
            match decided {
                Ok(None) => willing.push(*host),
                Ok(Some(reply)) => {
                    let outcome = Verdict {
                        reply,
                        ..Verdict::default()
                    }
                    .outcome(engine, task);
                    engine.tell(Event::HostFinished {
                        task: heading.clone(),
                        host: engine.world.name(*host),
                        outcome,
                    });
                }
                Err(fault) => ended.extend(engine.conclude(
                    assignment,
                    Verdict {
                        reply: fault.into(),
                        ..Verdict::default()
                    },
                    within.is_rescuable(),
                    &mut lessons,
                )),
            }
        }
        lessons.commit(&engine.world)?;
        self.follow_up(task, hosts, &ended, within)?;
        match &*kind {
            _ if willing.is_empty() => {}
            "flush_handlers" if within.is_handler => {
                return Err(wrong("a handler cannot flush handlers".to_owned()));
            }
            "flush_handlers" => self.flush(&willing, within).await?,
            "end_play" => self.ending.set(Some(Ending::Play)),
            "end_batch" => self.ending.set(Some(Ending::Batch)),
            "end_host" => self.put(&willing, Standing::LeftPlay),
            "end_role" if task.scope.role.is_none() => {
                return Err(wrong("end_role works only in a role".to_owned()));
            }
            "end_role" => self.put(&willing, Standing::LeftRole),
            "clear_facts" => {
                (self.members.iter()).for_each(|host| engine.world.forget_facts(*host));
                engine.pass_on_cache_warnings();
            }
            "clear_host_errors" => self.clear_host_errors(),
            _ => {}
        }
        Ok(())
    }
}

pub fn check(kind: &str) -> Result<(), String> {
    match kind {
        _ if KINDS.contains(&kind) => Ok(()),
        "refresh_inventory" => Err("meta: refresh_inventory is not supported; use add_host, or run the rest as a second playbook".to_owned()),
        _ => Err(format!("meta takes one of {}, not '{kind}'", KINDS.join(", "))),
    }
}

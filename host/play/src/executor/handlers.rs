//! Notifying handlers, and running those that are due.

use std::collections::{HashMap, HashSet};

use wexec_client::manifest::nearest;
use wexec_inventory::HostId;

use super::batch::{Batch, Within};
use crate::model::{Error, Handler, Step, Task};

#[derive(Default)]
pub struct Handlers {
    /// The handlers in the order in which they run, each with its title and the hosts it is due on.
    all: Vec<(Handler, String, HashSet<HostId>)>,
    /// The handler that each name notifies. Of several with one name, it is the first in the last
    /// file.
    by_name: HashMap<String, usize>,
    by_topic: HashMap<String, Vec<usize>>,
}

impl Batch<'_> {
    pub fn add_handlers(&self, added: &[Handler]) {
        let handlers = &mut *self.handlers.borrow_mut();
        for handler in added {
            let task = &handler.task;
            let variables = self.variables.clone().in_scope(&task.scope);
            let render = |name| variables.render_value(name).ok();
            let name = task.keywords.name.as_ref().and_then(render);
            let title = task.title(name.as_ref());
            // A role that is used twice brings its handlers twice.
            let place = |task: &Task| task.place().map(ToString::to_string);
            let known = handlers.all.iter().position(|(known, known_title, _)| {
                *known_title == title && place(&known.task) == place(task)
            });
            if let Some(index) = known {
                handlers.all[index].0 = handler.clone();
                continue;
            }
            let index = handlers.all.len();
            let in_role = |name: String| {
                let roles =
                    (task.scope.role.iter()).flat_map(|it| [it.name.to_string(), it.full_name()]);
                let prefixed = roles.map(|role| format!("{role} : {name}"));
                HashSet::<_>::from_iter(prefixed.chain([name.clone()]))
            };
            let is_sibling = |other: &usize| {
                let (theirs, ours) = (&handlers.all[*other].0.task.scope, &task.scope);
                theirs.files.last() == ours.files.last()
            };
            for name in name.iter().flat_map(|name| in_role(name.to_string())) {
                if !handlers.by_name.get(&name).is_some_and(is_sibling) {
                    handlers.by_name.insert(name, index);
                }
            }
            let is_namesake = |other: &usize| {
                let other = &handlers.all[*other];
                name.is_some() && other.0.task.title(name.as_ref()) == other.1
            };
            // Unlike a name, a topic is not a template.
            for topic in (task.keywords.listen.iter()).flat_map(|topic| in_role(topic.to_string()))
            {
                let listeners = handlers.by_topic.entry(topic).or_default();
                if !(listeners.iter()).any(|other| is_namesake(other) && is_sibling(other)) {
                    listeners.retain(|other| !is_namesake(other));
                    listeners.push(index);
                }
            }
            handlers.all.push((handler.clone(), title, HashSet::new()));
        }
    }

    pub fn has_handler(&self, name: &str) -> bool {
        let handlers = self.handlers.borrow();
        handlers.by_name.contains_key(name) || handlers.by_topic.contains_key(name)
    }

    pub fn notify(&self, name: &str, host: HostId, by: &Task) -> Result<(), Error> {
        let Handlers {
            all,
            by_name,
            by_topic,
        } = &mut *self.handlers.borrow_mut();
        let listeners = by_topic.get(name).into_iter().flatten();
        let mut due = by_name.get(name).into_iter().chain(listeners).peekable();
        if due.peek().is_none() {
            let known = by_name.keys().chain(by_topic.keys());
            let near = nearest(name, known.map(String::as_str));
            let hint = near
                .map(|near| format!("; did you mean '{near}'?"))
                .unwrap_or_default();
            let why = format!("no handler is named '{name}' or listens for it{hint}");
            let error = by.error(self.executor.reporter.mask(&why));
            if self.executor.state.settings.config.error_on_missing_handler {
                return Err(Error::Missing(error));
            }
            self.executor.reporter.warn(error.to_string());
        }
        due.for_each(|index| all[*index].2.extend([host]));
        Ok(())
    }

    pub async fn flush(&self, hosts: &[HostId], within: Within<'_>) -> Result<(), Error> {
        let mut index = 0;
        while let Some((step, due)) = self.take_due(index, hosts) {
            self.steps(&[step], &due, within.in_handler()).await?;
            index += 1;
        }
        Ok(())
    }

    pub async fn flush_at_end(&self, hosts: &[HostId], within: Within<'_>) -> Result<(), Error> {
        let flush = self.flush(hosts, within);
        if self.options.forces_handlers {
            self.despite_failure(hosts, flush).await
        } else {
            flush.await
        }
    }

    /// Returns the handler at `index`, if there is one, and takes the hosts on which it is due.
    fn take_due(&self, index: usize, hosts: &[HostId]) -> Option<(Step, Vec<HostId>)> {
        let mut handlers = self.handlers.borrow_mut();
        let (handler, _, notified) = handlers.all.get_mut(index)?;
        let mut due = if notified.is_empty() {
            Vec::new()
        } else {
            self.active(hosts)
        };
        due.retain(|host| notified.remove(host));
        Some((handler.step.clone(), due))
    }

    pub fn note_unrun_handlers(&self) {
        let mut host_states = self.executor.host_states.borrow_mut();
        for (_, title, notified) in &self.handlers.borrow().all {
            let hosts = self.all_members.iter().filter(|it| notified.contains(it));
            host_states
                .unrun_handlers
                .extend(hosts.map(|host| (*host, self.executor.reporter.mask(title))));
        }
    }
}

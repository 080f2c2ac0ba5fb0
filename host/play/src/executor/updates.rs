//! What a task sets is applied once it has ended on all of its hosts, so none sees another's
//! result.

use std::sync::Arc;

use wexec_inventory::HostId;

use crate::model::{Error, InventoryUpdate, VarUpdate};
use crate::variables::RunState;

/// What a task has set on one host, over all the items of its loop.
#[derive(Default)]
pub struct TaskEffects {
    /// The updates, each with the host that `delegate_facts` gives it to, if any.
    pub updates: Vec<(Option<Arc<str>>, VarUpdate)>,
    pub additions: Vec<InventoryUpdate>,
}

impl TaskEffects {
    /// Adds the effects of a later item. Replaced values are dropped, since a loop that grows a
    /// list would otherwise keep every version of it.
    pub fn append(&mut self, mut more: TaskEffects) {
        self.additions.append(&mut more.additions);
        for (delegate, update) in more.updates {
            let recent = self.updates.iter_mut().rev().take(2);
            let mut recent = recent.filter(|(other, _)| *other == delegate);
            let known = recent.find(|(_, known)| {
                std::mem::discriminant(known) == std::mem::discriminant(&update)
            });
            match (known.map(|(_, known)| known), update) {
                (Some(VarUpdate::Set(known)), VarUpdate::Set(values))
                | (Some(VarUpdate::Included(known)), VarUpdate::Included(values)) => {
                    known.extend(values)
                }
                (Some(VarUpdate::Facts(known)), VarUpdate::Facts(facts)) => {
                    Arc::make_mut(known).extend(Arc::unwrap_or_clone(facts));
                }
                (_, update) => self.updates.push((delegate, update)),
            }
        }
    }
}

/// What a task has set on the hosts on which it has ended, and which hosts get each part.
#[derive(Default)]
pub struct PendingUpdates<'a>(Vec<(&'a [HostId], TaskEffects)>);

impl<'a> PendingUpdates<'a> {
    pub fn push(&mut self, get_result: &'a [HostId], effects: TaskEffects) {
        if !effects.updates.is_empty() || !effects.additions.is_empty() {
            self.0.push((get_result, effects));
        }
    }

    /// Returns the hosts that `add_host` has made or changed.
    pub fn commit(self, state: &RunState) -> Result<Vec<HostId>, Error> {
        let mut added = Vec::new();
        for (get_result, effects) in self.0 {
            for addition in effects.additions {
                added.extend(state.add(addition)?);
            }
            for (delegate, update) in effects.updates {
                match delegate {
                    Some(name) => state.apply_by_name(name, update),
                    None => (get_result.iter()).for_each(|host| state.apply(*host, &update)),
                }
            }
        }
        Ok(added)
    }
}

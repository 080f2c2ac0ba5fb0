//! What a task teaches counts once it has ended on all of its hosts, so none sees another's result.

use std::sync::Arc;

use wexec_inventory::HostId;

use crate::Error;
use crate::variables::{Addition, Lesson, World};

/// What a task has taught on one host, over all the items of its loop.
#[derive(Default)]
pub struct Taught {
    /// Each with the host that `delegate_facts` gives it to, if any.
    pub lessons: Vec<(Option<Arc<str>>, Lesson)>,
    pub additions: Vec<Addition>,
}

impl Taught {
    /// Replaced values are dropped, since a loop that grows a list would keep every version of it.
    pub fn append(&mut self, mut more: Taught) {
        self.additions.append(&mut more.additions);
        for (delegate, lesson) in more.lessons {
            let recent = self.lessons.iter_mut().rev().take(2);
            let mut recent = recent.filter(|(other, _)| *other == delegate);
            let known = recent.find(|(_, known)| {
                std::mem::discriminant(known) == std::mem::discriminant(&lesson)
            });
            match (known.map(|(_, known)| known), lesson) {
                (Some(Lesson::Set(known)), Lesson::Set(values))
                | (Some(Lesson::Included(known)), Lesson::Included(values)) => known.extend(values),
                (Some(Lesson::Facts(known)), Lesson::Facts(facts)) => {
                    Arc::make_mut(known).extend(Arc::unwrap_or_clone(facts));
                }
                (_, lesson) => self.lessons.push((delegate, lesson)),
            }
        }
    }
}

/// What a task has taught on the hosts on which it has ended, and who learns each part.
#[derive(Default)]
pub struct PendingLessons<'a>(Vec<(&'a [HostId], Taught)>);

impl<'a> PendingLessons<'a> {
    pub fn push(&mut self, learners: &'a [HostId], taught: Taught) {
        if !taught.lessons.is_empty() || !taught.additions.is_empty() {
            self.0.push((learners, taught));
        }
    }

    /// Returns the hosts that `add_host` has made or changed.
    pub fn commit(self, world: &World) -> Result<Vec<HostId>, Error> {
        let mut added = Vec::new();
        for (learners, taught) in self.0 {
            for addition in taught.additions {
                added.extend(world.add(addition)?);
            }
            for (delegate, lesson) in taught.lessons {
                match delegate {
                    Some(name) => world.learn_by_name(name, lesson),
                    None => (learners.iter()).for_each(|host| world.learn(*host, &lesson)),
                }
            }
        }
        Ok(added)
    }
}

//! A playbook, once it has been read and its imports resolved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::Map;

use super::role::Role;
use super::task::{Scope, Spanned, Task};

/// Made by [`Engine::load`](crate::Engine::load).
pub struct Playbook {
    pub(crate) path: PathBuf,
    pub(crate) plays: Vec<Play>,
}

pub(crate) struct Play {
    pub name: Option<Spanned>,
    pub hosts: Spanned,
    /// Of the file that holds the play.
    pub folder: Arc<Path>,
    pub vars: Map,
    pub vars_files: Vec<Spanned>,
    pub prompts: Vec<Prompt>,
    pub gather_facts: Option<Spanned>,
    /// The task that gathers them.
    pub setup: Arc<Task>,
    pub serial: Option<Spanned>,
    pub order: Option<Spanned>,
    pub strategy: Option<Spanned>,
    pub max_fail_percentage: Option<Spanned>,
    pub force_handlers: Option<Spanned>,
    pub scope: Arc<Scope>,
    /// `pre_tasks`; `roles` and `tasks`; `post_tasks`. Handlers run after each.
    pub sections: [Vec<Step>; 3],
    pub contributions: RoleContributions,
}

pub(crate) struct Prompt {
    pub name: String,
    /// As written: `prompt`, `default`, `private` and so on.
    pub options: Spanned,
}

#[derive(Clone)]
pub(crate) enum Step {
    Task(Arc<Task>),
    /// `include_tasks` or `include_role`, and the scope around it, in which its tasks will be.
    Include(Arc<Task>, Arc<Scope>),
    Block(Arc<Block>),
    Role(Arc<RoleUse>),
}

pub(crate) struct Block {
    pub body: Vec<Step>,
    pub rescue: Vec<Step>,
    pub always: Vec<Step>,
}

pub(crate) struct RoleUse {
    /// Uses with the same identity run once on a host, unless duplicates are allowed.
    pub identity: String,
    pub allows_duplicates: bool,
    pub steps: Vec<Step>,
}

/// What roles add to their play, besides their tasks.
#[derive(Clone, Default)]
pub(crate) struct RoleContributions {
    pub handlers: Vec<Handler>,
    pub defaults: Map,
    pub vars: Map,
    pub roles: Vec<Arc<Role>>,
}

#[derive(Clone)]
pub(crate) struct Handler {
    pub task: Arc<Task>,
    /// For a handler that is an include.
    pub around: Arc<Scope>,
}

impl Play {
    /// The handlers and tasks that are known before the run.
    pub fn tasks(&self) -> Vec<Arc<Task>> {
        let mut tasks = self.contributions.with_tasks_of(&[]);
        for steps in &self.sections {
            Step::walk(steps, &mut |task, _| tasks.push(task.clone()));
        }
        tasks
    }
}

impl Step {
    /// Visits every task that is known before the run, in order.
    pub fn walk<'a>(
        steps: &'a [Step],
        visit: &mut dyn FnMut(&'a Arc<Task>, Option<&'a Arc<Scope>>),
    ) {
        for step in steps {
            match step {
                Step::Task(task) => visit(task, None),
                Step::Include(task, around) => visit(task, Some(around)),
                Step::Block(block) => [&block.body, &block.rescue, &block.always]
                    .into_iter()
                    .for_each(|part| Step::walk(part, visit)),
                Step::Role(role) => Step::walk(&role.steps, visit),
            }
        }
    }
}

impl RoleContributions {
    /// The tasks of the handlers and of `steps`.
    pub fn with_tasks_of(&self, steps: &[Step]) -> Vec<Arc<Task>> {
        let mut tasks = Vec::from_iter(self.handlers.iter().map(|handler| handler.task.clone()));
        Step::walk(steps, &mut |task, _| tasks.push(task.clone()));
        tasks
    }
}

impl Handler {
    pub fn step(&self) -> Step {
        if self.task.is_include() {
            Step::Include(self.task.clone(), self.around.clone())
        } else {
            Step::Task(self.task.clone())
        }
    }
}

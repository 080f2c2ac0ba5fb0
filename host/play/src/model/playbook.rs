//! A playbook, once it has been read and its imports resolved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::Map;

use super::role::Role;
use super::scope::Scope;
use super::task::{Spanned, Task};
use super::task_error::TaskError;

/// The plays of a playbook, as [`Checker::load`](crate::Checker::load) has read them.
pub struct Playbook {
    pub(crate) path: PathBuf,
    pub(crate) plays: Vec<Play>,
    /// The roles that were not found. They are left out, so that all can be reported at once.
    pub(crate) missing_roles: Vec<TaskError>,
}

pub(crate) struct Play {
    pub name: Option<Spanned>,
    pub hosts: Spanned,
    /// The folder of the file that holds the play.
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
    /// The three sections: `pre_tasks`; `roles` and `tasks`; `post_tasks`. Handlers run after each.
    pub sections: [Vec<Step>; 3],
    pub contributions: RoleContributions,
}

pub(crate) struct Prompt {
    pub name: String,
    /// The prompt's keywords as they were written: `prompt`, `default`, `private` and so on.
    pub options: Spanned,
}

#[derive(Clone)]
pub(crate) enum Step {
    Task(Arc<Task>),
    /// A `meta` task, which the executor carries out itself.
    Meta(Arc<Task>),
    /// An `include_tasks` or `include_role`, and the scope around it, in which its tasks will be.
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

/// A handler's task, and the step that runs it.
#[derive(Clone)]
pub(crate) struct Handler {
    pub task: Arc<Task>,
    pub step: Step,
}

impl Play {
    /// Returns the handlers and tasks that are known before the run.
    pub fn tasks(&self) -> Vec<Arc<Task>> {
        let mut tasks = self.contributions.with_tasks_of(&[]);
        for steps in &self.sections {
            Step::walk(steps, &mut |task, _| tasks.push(task.clone()));
        }
        tasks
    }
}

impl Playbook {
    /// Returns the file that the playbook was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Step {
    /// Returns the step's task, unless it is a block or a role.
    pub fn task(&self) -> Option<&Arc<Task>> {
        match self {
            Step::Task(task) | Step::Meta(task) | Step::Include(task, _) => Some(task),
            Step::Block(_) | Step::Role(_) => None,
        }
    }

    /// Visits every task that is known before the run, in order.
    pub fn walk<'a>(
        steps: &'a [Step],
        visit: &mut dyn FnMut(&'a Arc<Task>, Option<&'a Arc<Scope>>),
    ) {
        for step in steps {
            match step {
                Step::Task(task) | Step::Meta(task) => visit(task, None),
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
    /// Returns the tasks of the handlers and of `steps`.
    pub fn with_tasks_of(&self, steps: &[Step]) -> Vec<Arc<Task>> {
        let mut tasks = Vec::from_iter(self.handlers.iter().map(|handler| handler.task.clone()));
        Step::walk(steps, &mut |task, _| tasks.push(task.clone()));
        tasks
    }
}

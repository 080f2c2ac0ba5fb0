//! The variables of a run, of a play and of a task, and what is rendered with them.

mod fact_cache;
mod loops;
mod magic;
mod play;
mod play_options;
mod precedence;
mod render;
mod state;
mod task_vars;
mod tracker;

pub(crate) use self::loops::Items;
pub(crate) use self::play::PlayVars;
pub(crate) use self::play_options::PlayOptions;
pub(crate) use self::state::RunState;
pub(crate) use self::task_vars::TaskVars;
pub(crate) use self::tracker::ReadTracker;

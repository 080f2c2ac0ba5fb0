//! Running tasks and plays.

mod ahead;
mod batch;
mod foresee;
mod handlers;
mod include;
mod lessons;
mod looping;
mod manner;
mod meta;
mod play;
mod recovery;
mod roster;
mod spread;
mod turn;
mod vars_files;
mod writes;

pub(crate) use self::ahead::Plans;
pub(crate) use self::include::{IMPORT_ROLE, IMPORT_TASKS, INCLUDE_ROLE, INCLUDE_TASKS};
pub(crate) use self::looping::Items;
pub(crate) use self::meta::META;
pub(crate) use self::roster::Roster;
pub(crate) use self::{manner::Manner, meta::check as check_meta};

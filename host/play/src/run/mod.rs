//! Running tasks.

mod looping;
mod roster;
mod spread;
mod turn;

pub(crate) use self::roster::Roster;

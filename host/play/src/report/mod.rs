//! What a run shows to its [`Observer`].

mod event;
mod masked;
mod progress;
mod summary;

pub use self::event::{Event, Observer, TaskInfo};
pub use self::masked::{MaskedResult, Status};
pub use self::summary::{Counts, Summary};

//! What a run shows to its [`Observer`].

mod event;
mod masked;
mod progress;
mod reporter;
mod summary;

pub use self::event::{Event, Observer, TaskInfo};
pub use self::masked::MaskedResult;
pub(crate) use self::reporter::Reporter;
pub use self::summary::{Counts, Summary};

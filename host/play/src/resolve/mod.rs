//! From a name to the module or action that it stands for.

mod index;

pub(crate) use self::index::files_in;
pub use self::index::{Approvable, Library};

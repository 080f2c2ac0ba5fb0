//! What a call says while it runs, and the report or error that it ends with.

mod error;
mod module_error;
mod report;

pub use self::error::{CallError, ConnectError, Error, ErrorKind};
pub use self::module_error::{ApprovalError, LockError, ModuleError};
pub use self::report::{Event, OnEvent, Report, Shipment};

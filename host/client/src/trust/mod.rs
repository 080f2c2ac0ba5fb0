//! What the operator has approved: grants, pins, signers and Python, and the file that holds them.

mod approval;
mod lock;
mod lock_file;
mod pins;
mod unsandboxed;

pub use self::approval::{Approvals, Approver};
pub use self::lock::{Lock, Namesakes};
pub use self::pins::Pin;
pub use self::unsandboxed::Unsandboxed;

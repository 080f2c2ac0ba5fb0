//! What a controller and its agents both use. Unlike the sandbox, it needs nothing of Linux.

pub mod cache;
mod engine;
mod folder;
pub mod http;

pub use engine::{GUEST_STACK, Platform, config};
pub use folder::{SHARED_FOLDERS, private_folder, private_folder_at, private_folders};
pub use http::HttpClient;

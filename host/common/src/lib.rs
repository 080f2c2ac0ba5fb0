//! What a controller and its agents both use. Unlike the sandbox, it needs nothing of Linux.
//!
//! - [`config`] is the one wasmtime configuration, so that an agent can run what a controller compiles.
//! - [`private_folder`] finds the folder for that native code, and [`cache`] ages its entries.
//! - [`http`] is the one setup of TLS and proxies.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod cache;
mod engine;
mod folder;
pub mod http;

pub use engine::{GUEST_STACK, Platform, config};
pub use folder::{SHARED_FOLDERS, private_folder, private_folder_at, private_folders};
pub use http::HttpClient;

/// Returns an error's message without the number that std adds to one of the system's.
pub fn reason(error: &std::io::Error) -> String {
    let message = error.to_string();
    match error.raw_os_error() {
        Some(number) => message.replace(&format!(" (os error {number})"), ""),
        None => message,
    }
}

//! Ansible's modules in Python: finding, packing and approving them. See docs/ansible-modules.md.

mod archive;
mod installation;
mod module;
mod no_log;
mod package;
mod plugin_code;
mod plugin_search;
mod plugins;
mod routing;
mod search_path;

pub(crate) use self::installation::Installation;
pub(crate) use self::module::{NEW_STYLE, OLD_STYLE, PythonModule};
pub(crate) use self::no_log::NoLog;
pub(crate) use self::package::Package;
pub(crate) use self::plugin_code::PluginCode;
pub(crate) use self::plugins::{PluginFile, files_in};
pub(crate) use self::routing::{CORE, collection_below, is_plain, split};
pub(crate) use self::search_path::PythonSearchPath;

/// The built-in module that runs a [`Package`] on the target.
pub(crate) const RUNNER: &str = "ansible_module";
/// The result key that marks what ran outside the sandbox.
pub(crate) const UNSANDBOXED: &str = "unsandboxed";

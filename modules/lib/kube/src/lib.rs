//! A Kubernetes client for modules.
//!
//! ```no_run
//! # fn look(login: &kube::Login) -> wexec_sdk::Result<()> {
//! let cluster = login.connect()?;
//! let pods = cluster.resource("v1", "Pod")?.within("default");
//! let is_ready = pods.get("web")?.is_some_and(|pod| kube::is_true(&pod, "Ready"));
//! # Ok(())
//! # }
//! ```
//!
//! Declare a module that uses it with [`module!`], which asks for the grants that it needs.
//!
//! In check mode every write is a dry run: the server answers as it would, and stores nothing.

mod cluster;
mod credential_plugin;
mod hiding;
mod kubeconfig;
mod login;
mod object;
mod readiness;
mod resource;
pub mod wait;
pub mod yaml;

pub use cluster::Cluster;
pub use hiding::{HiddenFields, LAST_APPLIED, hide_secret_data, is_secret};
pub use login::Login;
pub use object::{condition, decode, encode, is_true, items, name, seen_condition, text};
pub use readiness::Waiting;
pub use resource::{Patch, Resource};

/// Declares a module that logs in to a cluster. A kubeconfig can name any file, server or program,
/// so the grants are wide. One that `writes` may also send dry runs in check mode, and wait a day.
/// Call it with parentheses, so that rustfmt still formats the function.
#[macro_export]
macro_rules! module {
    (#[module(writes, example = $example:tt)] $($function:tt)+) => {
        $crate::module! {
            #[module(probe_request = ["* *?dryRun=All"], deadline = 86400, example = $example)]
            $($function)+
        }
    };
    (#[module($($key:ident = $value:tt),+)] $($function:tt)+) => {
        #[wexec_sdk::module(
            read = ["*"], net = ["*"], probe = ["*"], set_env = ["*"],
            env = ["HOME", "KUBECONFIG", "KUBERNETES_SERVICE_*", "K8S_AUTH_*"],
            $($key = $value),+
        )]
        $($function)+
    };
}

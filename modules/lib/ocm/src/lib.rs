//! What the modules for an Open Cluster Management hub share. They need the grants of [`kube`].

mod components;
mod hub;
mod kind;
mod objects;
mod patience;

pub use components::{component, components};
pub use hub::Hub;
pub use kind::Kind;
pub use objects::{Stored, is_going, lasting, only_object, remove, store};
pub use patience::{Patience, Wait};

/// The namespace of an add-on's agent on a managed cluster, unless the add-on says otherwise.
pub const ADDON_NAMESPACE: &str = "open-cluster-management-agent-addon";

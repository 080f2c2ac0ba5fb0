//! The features that a MultiClusterHub or MultiClusterEngine switches on and off.

use wexec_sdk::Value;

/// `spec.overrides.components`.
pub fn components(installation: &Value) -> &[Value] {
    kube::items(&installation["spec"]["overrides"]["components"])
}

/// Whether the component is on. `None` if it is not listed, which also means off.
pub fn component(installation: &Value, name: &str) -> Option<bool> {
    let entry = components(installation)
        .iter()
        .find(|it| it["name"] == name);
    entry.map(|entry| entry["enabled"] == true)
}

use std::path::PathBuf;

use kube::{Login, Waiting};
use wexec_sdk::{Value, json};

/// Create, change and delete Kubernetes objects.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["resource_definition", "src"],
    exclusive = ["name", "generate_name"],
    one_of = ["resource_definition", "src", "kind"],
    refused(
        template = "write definition: \"{{ lookup('template', 'FILE') }}\"",
        append_hash = "put a hash in the name yourself, with the `hash` filter",
        validate = "the server validates; run in check mode to ask it",
    )
)]
pub struct Args {
    /// `patched` changes an object only if it exists.
    #[arg(default = "present")]
    pub state: State,
    /// The objects: a mapping, a list, or YAML text with any number of documents.
    #[arg(alias = ["definition", "inline"])]
    pub resource_definition: Option<Value>,
    /// A YAML file on the target that holds the objects, or its URL. On the controller it may be in
    /// `files`.
    pub src: Option<PathBuf>,
    /// For a definition that has no `kind`.
    pub kind: Option<String>,
    /// For a definition that has no `apiVersion`. A version alone finds the kind in any group.
    #[arg(default = "v1", alias = ["api", "version"])]
    pub api_version: String,
    /// For a definition that has no name.
    pub name: Option<String>,
    /// For a definition that has no namespace.
    pub namespace: Option<String>,
    /// The start of a name that the server completes. Each run makes a new object.
    pub generate_name: Option<String>,
    /// Only definitions with these labels are used. With `absent`, only objects with them go.
    pub label_selectors: Vec<String>,
    /// With `absent` and only a `kind`, deletes every object of that kind in the namespace.
    #[arg(alias = "all")]
    pub delete_all: bool,
    /// How to delete.
    pub delete_options: Option<DeleteOptions>,
    /// Also removes the fields that the last apply set, and this definition lacks.
    pub apply: bool,
    /// With `apply`, has the server do that, and track who owns each field.
    pub server_side_apply: Option<ServerSide>,
    /// Replaces an object that exists, rather than patch it.
    pub force: bool,
    /// The kinds of patch to try, in order. By default `strategic-merge`, and then `merge`.
    pub merge_type: Vec<MergeType>,
    /// Goes on after an object fails, and gives its result an `error`.
    pub continue_on_error: bool,
    /// Fields to leave out of the result and the diff, such as `metadata.managedFields`. A change
    /// in them alone is not reported.
    pub hidden_fields: Vec<String>,
    #[arg(flatten)]
    pub waiting: Waiting,
    #[arg(flatten)]
    pub login: Login,
}

#[derive(wexec_sdk::Args, PartialEq, Clone, Copy)]
pub enum State {
    Absent,
    Patched,
    Present,
}

#[derive(wexec_sdk::Args, Clone, Copy)]
pub enum MergeType {
    Merge,
    #[arg(rename = "strategic-merge")]
    StrategicMerge,
}

#[derive(wexec_sdk::Args)]
pub struct ServerSide {
    /// The name under which the fields are owned.
    pub field_manager: String,
    /// Takes over fields that another manager owns.
    pub force_conflicts: bool,
}

#[derive(wexec_sdk::Args)]
pub struct DeleteOptions {
    /// Seconds that the object has to end.
    #[arg(rename = "gracePeriodSeconds")]
    grace_period: Option<u32>,
    /// What becomes of the objects that it owns.
    #[arg(rename = "propagationPolicy")]
    propagation: Option<Propagation>,
    /// What the object must have, or the task fails.
    preconditions: Option<Preconditions>,
}

#[derive(wexec_sdk::Args, Clone, Copy)]
enum Propagation {
    #[arg(rename = "Foreground")]
    Foreground,
    #[arg(rename = "Background")]
    Background,
    #[arg(rename = "Orphan")]
    Orphan,
}

#[derive(wexec_sdk::Args)]
struct Preconditions {
    /// Its `metadata.resourceVersion`.
    #[arg(rename = "resourceVersion")]
    resource_version: Option<String>,
    /// Its `metadata.uid`.
    uid: Option<String>,
}

impl DeleteOptions {
    pub fn to_json(&self) -> Value {
        let policy = |policy| ["Foreground", "Background", "Orphan"][policy as usize];
        let preconditions = (self.preconditions.as_ref())
            .map(|must| json!({"resourceVersion": must.resource_version, "uid": must.uid}));
        json!({
            "gracePeriodSeconds": self.grace_period,
            "propagationPolicy": self.propagation.map(policy),
            "preconditions": preconditions,
        })
    }
}

//! Reading roles and bindings, and making them one account's own.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use kube::text;
use wexec_sdk::{Result, Value, bail, files, json};

const GROUP: &str = "rbac.authorization.k8s.io";

/// The template's objects. They are sorted, so that moving things about in the files is no change.
pub struct Template(BTreeMap<Identity, Value>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    kind: String,
    namespace: String,
    name: String,
}

impl Template {
    pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Template> {
        let mut template = Template(BTreeMap::new());
        let within = |path: &Path| format!("rbac_template {}", path.display());
        for file in files_at(path).map_err(|error| error.context(within(path)))? {
            let warn = |warning| warnings.push(format!("{}: {warning}", within(&file)));
            (template.add_file(&file, warn)).map_err(|error| error.context(within(&file)))?;
        }
        template
            .check()
            .map_err(|error| error.context(within(path)))?;
        Ok(template)
    }

    /// Returns the objects, with the suffix added to each name and the one subject in each binding.
    pub fn manifests(&self, suffix: &str, subject: &Value) -> Vec<Value> {
        let manifest = |(identity, object): (&Identity, &Value)| {
            let mut manifest = object.clone();
            manifest["apiVersion"] = format!("{GROUP}/v1").into();
            manifest["metadata"] = json!({"name": format!("{}-{suffix}", identity.name)});
            // The rest of an exported object's metadata belongs to the server that it came from.
            for key in ["namespace", "labels", "annotations"] {
                if !object["metadata"][key].is_null() {
                    manifest["metadata"][key] = object["metadata"][key].clone();
                }
            }
            if let Some(role) = bound_role(object) {
                let name = if self.0.contains_key(&role) {
                    format!("{}-{suffix}", role.name)
                } else {
                    role.name
                };
                manifest["roleRef"] = json!({"apiGroup": GROUP, "kind": role.kind, "name": name});
                manifest["subjects"] = json!([subject]);
            }
            manifest
        };
        self.0.iter().map(manifest).collect()
    }

    fn add_file(&mut self, file: &Path, mut warn: impl FnMut(String)) -> Result<()> {
        let documents = kube::yaml::documents(&files::read_to_string(file)?)?;
        let objects = documents
            .iter()
            .flat_map(|document| match &document["items"] {
                Value::Array(items) => items.as_slice(),
                _ => std::slice::from_ref(document),
            });
        for object in objects {
            let identity = Identity::of(object);
            if let Some(flaw) = flaw(&identity, object) {
                warn(format!("{identity} is left out, since {flaw}"));
                continue;
            }
            if self.0.contains_key(&identity) {
                bail!("{identity} is defined twice");
            }
            if !kube::items(&object["subjects"]).is_empty() {
                warn(format!("the account replaces the subjects of {identity}"));
            }
            self.0.insert(identity, object.clone());
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if self.0.is_empty() {
            bail!("it has no usable Role, ClusterRole, RoleBinding or ClusterRoleBinding");
        }
        let bound: BTreeSet<_> = self.0.values().filter_map(bound_role).collect();
        match (self.0.keys()).find(|role| !role.is_binding() && !bound.contains(role)) {
            Some(role) => bail!(
                "{role} is not bound, so it would grant nothing; add a binding whose roleRef names it"
            ),
            None => Ok(()),
        }
    }
}

impl Identity {
    fn of(object: &Value) -> Identity {
        Identity {
            kind: text(&object["kind"]).to_owned(),
            namespace: text(&object["metadata"]["namespace"]).to_owned(),
            name: kube::name(object).to_owned(),
        }
    }

    fn is_binding(&self) -> bool {
        self.kind.ends_with("Binding")
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&*self.kind, &*self.namespace, &*self.name) {
            ("", ..) => write!(f, "a document"),
            (kind, _, "") => write!(f, "a {kind}"),
            (kind, "", name) => write!(f, "{kind} {name}"),
            (kind, namespace, name) => write!(f, "{kind} {namespace}/{name}"),
        }
    }
}

/// A RoleBinding finds a Role in its own namespace, and a ClusterRole in none.
fn bound_role(object: &Value) -> Option<Identity> {
    let (binding, reference) = (Identity::of(object), &object["roleRef"]);
    let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
    let namespace = match (&*binding.kind, kind) {
        ("RoleBinding", "Role") => binding.namespace,
        ("RoleBinding" | "ClusterRoleBinding", "ClusterRole") => String::new(),
        _ => return None,
    };
    (!name.is_empty()).then(|| Identity {
        kind: kind.to_owned(),
        namespace,
        name: name.to_owned(),
    })
}

fn flaw(identity: &Identity, object: &Value) -> Option<&'static str> {
    let (group, _) = (text(&object["apiVersion"]).split_once('/')).unwrap_or((GROUP, ""));
    let needs_namespace = match (group, &*identity.kind) {
        (GROUP, "Role" | "RoleBinding") => true,
        (GROUP, "ClusterRole" | "ClusterRoleBinding") => false,
        _ => return Some("it is neither a role nor a binding"),
    };
    match (needs_namespace, identity.namespace.is_empty()) {
        _ if identity.name.is_empty() => Some("it has no name"),
        (true, true) => Some("it has no namespace"),
        (false, false) => Some("its kind takes no namespace"),
        _ if identity.is_binding() && bound_role(object).is_none() => {
            Some("its roleRef lacks a name, or a kind that it can bind")
        }
        _ => None,
    }
}

/// The file, or the folder's files that are not hidden.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    match files::stat(path)? {
        None => bail!("there is no such file or folder"),
        Some(found) if !found.is_dir() => return Ok(vec![path.to_owned()]),
        Some(_) => {}
    }
    let mut found = Vec::new();
    for entry in files::read_dir(path)? {
        let file = path.join(&entry.name);
        let is_hidden = entry.name.to_string_lossy().starts_with('.');
        if !is_hidden && !files::stat(&file)?.is_some_and(|target| target.is_dir()) {
            found.push(file);
        }
    }
    Ok(found)
}

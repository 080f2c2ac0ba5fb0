//! Making an object exist, or not, with no write unless one is needed.

use kube::Resource;
use wexec_sdk::wait::Seen;
use wexec_sdk::{Result, Value, bail};

use crate::Patience;

/// An object as the hub has it, or in check mode would.
pub struct Stored {
    pub object: Value,
    pub changed: bool,
}

/// The object, unless there is none. One that is being deleted has to go first.
pub fn lasting(resource: &Resource, name: &str, patience: &Patience) -> Result<Option<Value>> {
    let what = format!("the old {} to be gone", resource.describe(name));
    patience.until(&what, || {
        Ok(match resource.get(name)? {
            Some(old) if is_going(&old) => Seen::NotYet("it is being deleted".to_owned()),
            found => Seen::Ready(found),
        })
    })
}

/// Creates `wanted`, or merges it into `existing` if that lacks any of it.
pub fn store(resource: &Resource, existing: Option<Value>, mut wanted: Value) -> Result<Stored> {
    let (object, changed) = match existing {
        Some(old) if includes(&old, &wanted) => (old, false),
        Some(old) => {
            let new = resource.merge_patch(kube::name(&old), &wanted)?;
            // The server may have put what was sent into the form that it already had.
            let parts = ["/spec", "/metadata/labels", "/metadata/ownerReferences"];
            let changed = parts.iter().any(|at| old.pointer(at) != new.pointer(at));
            (new, changed)
        }
        None => {
            wanted["apiVersion"] = resource.api_version.as_str().into();
            wanted["kind"] = resource.kind.as_str().into();
            (resource.create(&wanted)?, true)
        }
    };
    Ok(Stored { object, changed })
}

/// Whether the object had to be deleted.
pub fn remove(resource: &Resource, name: &str, patience: &Patience) -> Result<bool> {
    let Some(object) = resource.get(name)? else {
        return Ok(false);
    };
    let changed = !is_going(&object) && resource.delete(name)?;
    if patience.waits_after(changed) {
        let waited = resource.wait_until_gone(name, patience.left());
        waited.map_err(|error| error.with("changed", changed))?;
    }
    Ok(changed)
}

/// Returns the object of a kind that has at most one. The resource returned is within its
/// namespace.
pub fn only_object(resource: &Resource) -> Result<Option<(Resource, Value)>> {
    let mut all = resource.list("", "")?;
    if all.len() > 1 {
        let names = Vec::from_iter(all.iter().map(kube::name)).join(", ");
        bail!("expected one {}, but found several: {names}", resource.kind);
    }
    Ok(all.pop().map(|object| {
        let namespace = kube::text(&object["metadata"]["namespace"]);
        (resource.within(namespace), object)
    }))
}

/// Whether the object is being deleted.
pub fn is_going(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn includes(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => {
            whole.is_object() && fields.iter().all(|(key, it)| includes(&whole[key], it))
        }
        _ => whole == part,
    }
}

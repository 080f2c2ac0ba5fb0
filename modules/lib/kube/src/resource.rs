//! The objects of one kind.

use std::time::Duration;

use wexec_sdk::api::{Answer, Call, Client};
use wexec_sdk::wait::Seen;
use wexec_sdk::{Result, Value, bail, json, task};

use crate::cluster::success;
use crate::{text, wait};

const PAGE: &str = "500";

/// One kind on one server, perhaps within one namespace.
#[derive(Clone)]
pub struct Resource {
    api: Client,
    plural: String,
    namespace: Option<String>,
    /// The group and version, such as `apps/v1`.
    pub api_version: String,
    /// The kind, as the server spells it.
    pub kind: String,
    /// Whether its objects live in namespaces.
    pub is_namespaced: bool,
}

/// How the server combines a patch with an object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Patch {
    /// A list replaces the old one.
    Merge,
    /// Lists are merged by their keys. Custom resources do not have it.
    Strategic,
}

pub(crate) fn group_version(api: &Client, method: &str, api_version: &str) -> Call {
    let api = wait::bounded(api);
    match api_version.split_once('/') {
        Some((group, version)) => api.call(method, "/apis").segment(group).segment(version),
        None => api.call(method, "/api").segment(api_version),
    }
}

impl Resource {
    pub(crate) fn new(api: Client, api_version: &str, entry: &Value) -> Resource {
        Resource {
            api,
            plural: text(&entry["name"]).to_owned(),
            namespace: None,
            api_version: api_version.to_owned(),
            kind: text(&entry["kind"]).to_owned(),
            is_namespaced: entry["namespaced"] == true,
        }
    }

    /// The same kind in one namespace. An empty name means none, as does a kind that has none.
    /// Without a namespace, a namespaced kind can only be listed.
    #[must_use]
    pub fn within(&self, namespace: &str) -> Resource {
        let applies = self.is_namespaced && !namespace.is_empty();
        Resource {
            namespace: applies.then(|| namespace.to_owned()),
            ..self.clone()
        }
    }

    /// Returns an object's kind and name, such as `Pod default/web`.
    pub fn describe(&self, name: &str) -> String {
        match &self.namespace {
            Some(namespace) => format!("{} {namespace}/{name}", self.kind),
            None => format!("{} {name}", self.kind),
        }
    }

    /// Fails if the kind needs a namespace and has none.
    pub fn require_namespace(&self) -> Result<()> {
        if self.is_namespaced && self.namespace.is_none() {
            bail!("a {} needs a namespace, and none is given", self.kind);
        }
        Ok(())
    }

    fn collection(&self, method: &str) -> Call {
        let mut call = group_version(&self.api, method, &self.api_version);
        if let Some(namespace) = &self.namespace {
            call = call.segment("namespaces").segment(namespace);
        }
        if method != "GET" && task::check_mode() {
            call = call.query("dryRun", "All");
        }
        call.segment(&self.plural)
    }

    fn object(&self, method: &str, name: &str) -> Result<Call> {
        self.require_namespace()?;
        // The server decodes the path before it splits it.
        if name.contains('/') {
            bail!("{name:?} cannot be the name of a {}", self.kind);
        }
        Ok(self.collection(method).segment(name))
    }

    /// Returns the object with this name, if there is one.
    pub fn get(&self, name: &str) -> Result<Option<Value>> {
        optional(self.object("GET", name)?.answer()?)
    }

    /// Returns all objects that match the selectors, such as `app=web,tier!=db`. Either may be
    /// empty.
    pub fn list(&self, labels: &str, fields: &str) -> Result<Vec<Value>> {
        let (mut all, mut next) = (Vec::new(), String::new());
        loop {
            let query = [
                ("limit", PAGE),
                ("labelSelector", labels),
                ("fieldSelector", fields),
                ("continue", &next),
            ];
            let given = query.into_iter().filter(|(_, value)| !value.is_empty());
            let call = given.fold(self.collection("GET"), |call, (k, v)| call.query(k, v));
            let mut page = success(call.answer()?)?;
            next = text(&page["metadata"]["continue"]).to_owned();
            if let Some(Value::Array(items)) = page.get_mut("items") {
                // The items of built-in kinds do not say what they are.
                for mut item in items.drain(..).filter(Value::is_object) {
                    item["apiVersion"] = self.api_version.as_str().into();
                    item["kind"] = self.kind.as_str().into();
                    all.push(item);
                }
            }
            if next.is_empty() {
                return Ok(all);
            }
        }
    }

    /// Returns the object as stored.
    pub fn create(&self, object: &Value) -> Result<Value> {
        success(self.try_create(object)?)
    }

    /// Creates an object, and leaves 409 (the name is taken) and 404 (no such namespace) to the
    /// caller.
    pub fn try_create(&self, object: &Value) -> Result<Answer> {
        self.require_namespace()?;
        self.collection("POST").json(object).answer()
    }

    /// Puts `object` in the place of the one that exists.
    pub fn replace(&self, name: &str, object: &Value) -> Result<Value> {
        success(self.object("PUT", name)?.json(object).answer()?)
    }

    /// Returns the object as it is afterwards.
    pub fn merge_patch(&self, name: &str, patch: &Value) -> Result<Value> {
        success(self.try_patch(name, Patch::Merge, patch)?)
    }

    /// Patches an object, and leaves 415 (the kind has no such patch) and 409 (a stale version) to
    /// the caller.
    pub fn try_patch(&self, name: &str, how: Patch, patch: &Value) -> Result<Answer> {
        let media_type = match how {
            Patch::Merge => "application/merge-patch+json",
            Patch::Strategic => "application/strategic-merge-patch+json",
        };
        let call = self.object("PATCH", name)?.json(patch);
        call.header("content-type", media_type).answer()
    }

    /// Server-side apply, which creates or updates. `force` takes fields from other managers.
    pub fn apply(&self, name: &str, object: &Value, manager: &str, force: bool) -> Result<Value> {
        success(self.try_apply(name, object, manager, force)?)
    }

    /// Applies an object, and leaves 404 (no such namespace) to the caller.
    pub fn try_apply(
        &self,
        name: &str,
        object: &Value,
        manager: &str,
        force: bool,
    ) -> Result<Answer> {
        (self.object("PATCH", name)?.json(object))
            .header("content-type", "application/apply-patch+yaml")
            .query("fieldManager", manager)
            .query("force", &force.to_string())
            .answer()
    }

    /// Whether there was such an object. Finalizers may keep it for a while.
    pub fn delete(&self, name: &str) -> Result<bool> {
        Ok(self.delete_with(name, json!({}))?.is_some())
    }

    /// Deletes an object. `options` is a mapping of DeleteOptions. Returns the server's answer, if
    /// there was an object.
    pub fn delete_with(&self, name: &str, mut options: Value) -> Result<Option<Value>> {
        // When a DELETE has a body, the server does not read its query.
        if task::check_mode() {
            options["dryRun"] = json!(["All"]);
        }
        optional(self.object("DELETE", name)?.json(&options).answer()?)
    }

    /// Waits until the object exists and `look` is content, and returns it. A timeout says
    /// "waiting for Pod default/web `what`", so `what` reads like "to be ready".
    pub fn wait_for(
        &self,
        name: &str,
        what: &str,
        timeout: Duration,
        mut look: impl FnMut(&Value) -> Seen<()>,
    ) -> Result<Value> {
        let what = format!("{} {what}", self.describe(name));
        wait::until(&what, timeout, || {
            let Some(object) = self.get(name)? else {
                return Ok(Seen::NotYet("no such object".to_owned()));
            };
            Ok(match look(&object) {
                Seen::Ready(()) => Seen::Ready(object),
                Seen::NotYet(seen) => Seen::NotYet(seen),
            })
        })
    }

    /// Waits until there is no such object, or another one has taken its name.
    pub fn wait_until_gone(&self, name: &str, timeout: Duration) -> Result<()> {
        let what = format!("{} to be deleted", self.describe(name));
        let mut first_uid = None;
        wait::until(&what, timeout, || {
            let object = self.get(name)?.unwrap_or_default();
            let uid = first_uid.get_or_insert_with(|| object["metadata"]["uid"].clone());
            Ok(gone(&object, uid))
        })
    }

    /// One look at whether the object with this `metadata.uid` has gone.
    pub fn seen_gone(&self, name: &str, uid: &Value) -> Result<Seen<()>> {
        Ok(gone(&self.get(name)?.unwrap_or_default(), uid))
    }
}

fn gone(object: &Value, uid: &Value) -> Seen<()> {
    match &object["metadata"]["finalizers"] {
        _ if object.is_null() || object["metadata"]["uid"] != *uid => Seen::Ready(()),
        Value::Null => Seen::NotYet("it still exists".to_owned()),
        finalizers => Seen::NotYet(format!("it has the finalizers {finalizers}")),
    }
}

fn optional(answer: Answer) -> Result<Option<Value>> {
    if answer.status == 404 && answer.body["kind"] == "Status" {
        return Ok(None);
    }
    success(answer).map(Some)
}

//! Bringing one object to its state.

use std::time::{Duration, Instant};

use kube::{Cluster, Patch, Resource, text, wait};
use wexec_sdk::api::Answer;
use wexec_sdk::wait::Seen;
use wexec_sdk::{Error, Result, Value, json, task};

use crate::args::{Args, MergeType, State};
use crate::report::Report;
use crate::selector::Selector;
use crate::{definitions, three_way};

/// How long the server may take to serve the kind of a new CustomResourceDefinition.
const NEW_KIND_PATIENCE: Duration = Duration::from_secs(30);

pub struct Task<'a> {
    pub args: &'a Args,
    pub cluster: Cluster,
    pub selector: Selector,
}

impl Task<'_> {
    /// `report` says what was done, also when a later step fails.
    pub fn converge(&self, mut definition: Value, report: &mut Report) -> Result<()> {
        let name = kube::name(&definition).to_owned();
        let is_absent = self.args.state == State::Absent;
        if !is_absent && !self.selector.matches(&definition) {
            let (kind, why) = (text(&definition["kind"]), "does not match label_selectors");
            (report.keys).insert("msg".to_owned(), format!("{kind} {name} {why}").into());
            return Ok(());
        }
        let resource = self.resource(&definition)?;
        definition["kind"] = resource.kind.as_str().into();
        definition["apiVersion"] = resource.api_version.as_str().into();
        if kube::is_secret(&definition) {
            definitions::encode_string_data(&mut definition)?;
            kube::hide_secret_data(&definition);
        }
        report.subject = resource.describe(&name);
        if !name.is_empty() {
            report.before = resource.get(&name)?.unwrap_or_default();
        }
        if is_absent {
            return self.delete(&resource, &name, report);
        }
        if self.args.state == State::Patched && report.before.is_null() {
            let why = "does not exist, and state=patched does not create it";
            report.warning = Some(format!("{} {why}", report.subject));
            return Ok(());
        }
        self.write(&resource, &definition, report)?;
        if !task::check_mode() {
            self.await_new_kind(report)?;
            self.await_readiness(&resource, report)?;
        }
        Ok(())
    }

    pub fn resource(&self, definition: &Value) -> Result<Resource> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| text(&definition[key]));
        let resource = self.cluster.resource(api_version, kind)?;
        Ok(resource.within(text(&definition["metadata"]["namespace"])))
    }

    fn write(&self, resource: &Resource, definition: &Value, report: &mut Report) -> Result<()> {
        let (args, name) = (self.args, kube::name(definition));
        let server_side = if args.apply {
            args.server_side_apply.as_ref()
        } else {
            None
        };
        let method = match (args.apply, report.before.is_null(), args.force) {
            (true, _, _) => "apply",
            (false, true, _) => "create",
            (false, false, true) => "replace",
            (false, false, false) => "update",
        };
        if report.before.is_null() && server_side.is_none() {
            let answer = if args.apply {
                resource.try_create(&three_way::annotated(definition))?
            } else {
                resource.try_create(definition)?
            };
            // Another host of the play may have created it since we looked.
            if answer.body["reason"] == "AlreadyExists" && !name.is_empty() {
                report.before = resource.get(name)?.ok_or_else(|| answer.error())?;
                return self.write(resource, definition, report);
            }
            report.wrote(method, created(answer, definition)?, definition);
            return Ok(());
        }
        let after = match (server_side, method) {
            (Some(how), _) => {
                let (manager, force) = (&how.field_manager, how.force_conflicts);
                created(
                    resource.try_apply(name, definition, manager, force)?,
                    definition,
                )?
            }
            (None, "apply") => {
                resource.merge_patch(name, &three_way::patch(definition, &report.before))?
            }
            (None, "replace") => {
                let mut whole = definition.clone();
                // Custom resources are replaced only with one.
                let version = &mut whole["metadata"]["resourceVersion"];
                if version.is_null() && resource.api_version.contains('.') {
                    *version = report.before["metadata"]["resourceVersion"].clone();
                }
                resource.replace(name, &whole)?
            }
            (None, _) => self.patch(resource, definition)?,
        };
        report.wrote(method, after, definition);
        Ok(())
    }

    fn patch(&self, resource: &Resource, definition: &Value) -> Result<Value> {
        let send = |kind| {
            let how = match kind {
                MergeType::Merge => Patch::Merge,
                MergeType::StrategicMerge => Patch::Strategic,
            };
            resource.try_patch(kube::name(definition), how, definition)
        };
        let (first, others) = match &self.args.merge_type[..] {
            [] => (MergeType::StrategicMerge, &[MergeType::Merge][..]),
            [first, others @ ..] => (*first, others),
        };
        let mut answer = send(first)?;
        // Only an unsupported type: after any other refusal, a merge could drop a list's items.
        for kind in others {
            if answer.status == 415 {
                answer = send(*kind)?;
            }
        }
        answer.success()
    }

    fn delete(&self, resource: &Resource, name: &str, report: &mut Report) -> Result<()> {
        report.method = Some("delete");
        if report.before.is_null() || !self.selector.matches(&report.before) {
            return Ok(());
        }
        let options = self.args.delete_options.as_ref();
        let answer = resource.delete_with(name, options.map_or(json!({}), |how| how.to_json()))?;
        (report.changed, report.result) = (answer.is_some(), answer.unwrap_or_default());
        if self.args.waiting.wait && !task::check_mode() {
            let (start, uid) = (Instant::now(), &report.before["metadata"]["uid"]);
            let look = || resource.seen_gone(name, uid);
            (self.args.waiting).until(&report.subject, "to be deleted", look)?;
            (report.keys).insert("duration".to_owned(), start.elapsed().as_secs().into());
        }
        Ok(())
    }

    /// The next definition, or the next task, comes sooner than the server learns a new kind.
    fn await_new_kind(&self, report: &Report) -> Result<()> {
        if !report.changed || report.result["kind"] != "CustomResourceDefinition" {
            return Ok(());
        }
        for (api_version, kind) in kinds_defined_by(&report.result) {
            let what = format!("{kind} to be served in {api_version}");
            wait::until(&what, NEW_KIND_PATIENCE, || {
                Ok(match self.cluster.find_resource(&api_version, kind)? {
                    Some(_) => Seen::Ready(()),
                    None => Seen::NotYet("no such kind".to_owned()),
                })
            })?;
        }
        Ok(())
    }

    fn await_readiness(&self, resource: &Resource, report: &mut Report) -> Result<()> {
        let waiting = &self.args.waiting;
        if !waiting.wait {
            return Ok(());
        }
        let (start, name) = (Instant::now(), kube::name(&report.result).to_owned());
        let waited = waiting.until(&resource.describe(&name), &waiting.goal(), || {
            let Some(object) = resource.get(&name)? else {
                return Ok(Seen::NotYet("no such object".to_owned()));
            };
            report.result = object;
            Ok((waiting.lack(&report.result)).map_or(Seen::Ready(()), Seen::NotYet))
        });
        (report.keys).insert("duration".to_owned(), start.elapsed().as_secs().into());
        waited
    }
}

/// Returns the object that was created. In check mode its namespace may be one that the play would
/// have created.
fn created(answer: Answer, definition: &Value) -> Result<Value, Error> {
    let lacks_namespace = answer.status == 404 && answer.body["details"]["kind"] == "namespaces";
    if lacks_namespace && task::check_mode() {
        return Ok(definition.clone());
    }
    answer.success()
}

/// The group versions and the kind that a CustomResourceDefinition serves.
pub fn kinds_defined_by(definition: &Value) -> impl Iterator<Item = (String, &str)> {
    let spec = &definition["spec"];
    let versions = kube::items(&spec["versions"]).iter();
    (versions.filter(|version| version["served"] == true)).map(|version| {
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        (api_version, text(&spec["names"]["kind"]))
    })
}

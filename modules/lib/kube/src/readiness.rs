//! The parameters that say what to wait for, and when a workload is ready.

use std::thread::sleep;
use std::time::{Duration, Instant};

use wexec_sdk::wait::Seen;
use wexec_sdk::{Result, Value};

use crate::object::describe_condition;
use crate::{condition, items, text, wait};

/// Flatten it into a module's arguments.
#[derive(wexec_sdk::Args)]
pub struct Waiting {
    /// Whether to wait: for `wait_condition`, or else until a Deployment, DaemonSet, StatefulSet,
    /// Pod or ClusterOperator is ready. Other kinds only have to exist.
    pub wait: bool,
    /// With `wait`, the entry of `status.conditions` to wait for.
    wait_condition: Option<Condition>,
    /// Seconds after which the wait fails.
    #[arg(default = 120)]
    wait_timeout: u32,
    /// The fewest seconds between two looks. By default the pauses start short, and grow to 2.
    wait_sleep: Option<u32>,
}

#[derive(wexec_sdk::Args)]
struct Condition {
    /// Such as `Ready`.
    #[arg(rename = "type")]
    kind: Option<String>,
    /// The status that it must have.
    #[arg(default = "True")]
    status: Status,
    /// The reason that it must give.
    reason: Option<String>,
}

#[derive(wexec_sdk::Args, Clone, Copy)]
enum Status {
    #[arg(rename = "True")]
    True,
    #[arg(rename = "False")]
    False,
    #[arg(rename = "Unknown")]
    Unknown,
}

impl Waiting {
    /// Looks until `look` is ready, and names `subject` and `goal` if the time runs out.
    pub fn until<T>(
        &self,
        subject: &str,
        goal: &str,
        mut look: impl FnMut() -> Result<Seen<T>>,
    ) -> Result<T> {
        let timeout = Duration::from_secs(self.wait_timeout.into());
        let pause = Duration::from_secs(self.wait_sleep.unwrap_or(0).into());
        let (start, mut next) = (Instant::now(), Duration::ZERO);
        wait::until(&format!("{subject} {goal}"), timeout, || {
            sleep(next.min(timeout).saturating_sub(start.elapsed()));
            next = start.elapsed() + pause;
            look()
        })
    }

    /// Returns the condition that [`Waiting::lack`] checks, such as "to be ready".
    pub fn goal(&self) -> String {
        let Some((kind, status, reason)) = self.condition() else {
            return "to be ready".to_owned();
        };
        let reason = reason.map(|reason| format!(" for the reason {reason}"));
        let reason = reason.unwrap_or_default();
        format!("to have the condition {kind}={status}{reason}")
    }

    /// Describes the object's state, if it is not yet as awaited.
    pub fn lack(&self, object: &Value) -> Option<String> {
        let Some((kind, status, reason)) = self.condition() else {
            return unreadiness(object);
        };
        let holds = condition(object, kind).is_some_and(|entry| {
            entry["status"] == status && reason.is_none_or(|reason| entry["reason"] == reason)
        });
        (!holds).then(|| describe_condition(object, kind))
    }

    fn condition(&self) -> Option<(&str, &str, Option<&str>)> {
        let condition = self.wait_condition.as_ref()?;
        let status = ["True", "False", "Unknown"][condition.status as usize];
        let reason = condition.reason.as_deref();
        Some((condition.kind.as_deref()?, status, reason))
    }
}

fn unreadiness(object: &Value) -> Option<String> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |value: &Value| value.as_i64().unwrap_or(0);
    let [wanted, existing, ready, updated] =
        match (text(&object["apiVersion"]), text(&object["kind"])) {
            ("v1", "Pod") => return pod_unreadiness(status),
            (_, "ClusterOperator") => return operator_unreadiness(object),
            ("apps/v1", kind @ ("Deployment" | "StatefulSet")) => [
                &spec["replicas"],
                &status["replicas"],
                match kind {
                    "Deployment" => &status["availableReplicas"],
                    _ => &status["readyReplicas"],
                },
                &status["updatedReplicas"],
            ],
            ("apps/v1", "DaemonSet") => [
                &status["desiredNumberScheduled"],
                &status["currentNumberScheduled"],
                &status["numberReady"],
                &status["updatedNumberScheduled"],
            ],
            _ => return None,
        }
        .map(count);
    if count(&status["observedGeneration"]) < count(&object["metadata"]["generation"]) {
        return Some("its controller has not seen the latest change".to_owned());
    }
    let strategy = &spec["updateStrategy"];
    let to_update = match text(&strategy["type"]) {
        "OnDelete" => 0,
        _ => wanted - count(&strategy["rollingUpdate"]["partition"]),
    };
    (existing != wanted || ready != wanted || updated < to_update).then(|| {
        format!(
            "of {wanted} pods, {existing} exist, {updated} are up to date and {ready} are ready"
        )
    })
}

fn operator_unreadiness(operator: &Value) -> Option<String> {
    let wanted = [
        ("Available", "True"),
        ("Degraded", "False"),
        ("Progressing", "False"),
    ];
    let (kind, _) = wanted.into_iter().find(|(kind, status)| {
        condition(operator, kind).is_none_or(|entry| entry["status"] != *status)
    })?;
    Some(describe_condition(operator, kind))
}

fn pod_unreadiness(status: &Value) -> Option<String> {
    let containers = items(&status["containerStatuses"]);
    if containers.is_empty() {
        return Some("no container has started".to_owned());
    }
    let late = containers.iter().find(|entry| entry["ready"] != true)?;
    let states = late["state"].as_object().into_iter().flatten();
    let mut reasons = states.filter_map(|(_, state)| state["reason"].as_str());
    let reason = reasons.next().unwrap_or("not ready");
    Some(format!("container {}: {reason}", text(&late["name"])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use wexec_sdk::json;

    fn is_ready(kind: &str, spec: Value, status: Value) -> bool {
        let api_version = if kind == "Pod" { "v1" } else { "apps/v1" };
        let object = json!({"apiVersion": api_version, "kind": kind,
            "metadata": {"generation": 2}, "spec": spec, "status": status});
        unreadiness(&object).is_none()
    }

    #[test]
    fn no_workload_is_ready_without_a_status() {
        for kind in ["Pod", "Deployment", "DaemonSet", "StatefulSet"] {
            assert!(!is_ready(kind, json!({"replicas": 0}), Value::Null));
        }
        assert!(is_ready("ControllerRevision", Value::Null, Value::Null));
    }

    #[test]
    fn a_rollout_must_be_over() {
        let status = |seen, existing, updated| {
            json!({"observedGeneration": seen, "replicas": existing, "updatedReplicas": updated,
                "availableReplicas": 3, "readyReplicas": 3})
        };
        let three = || json!({"replicas": 3});
        assert!(is_ready("Deployment", three(), status(2, 3, 3)));
        assert!(!is_ready("Deployment", three(), status(1, 3, 3)));
        assert!(!is_ready("Deployment", three(), status(2, 4, 3)));
        assert!(!is_ready("StatefulSet", three(), status(2, 3, 1)));
        let staged = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        assert!(is_ready("StatefulSet", staged, status(2, 3, 1)));
        let daemons = |ready| {
            json!({"observedGeneration": 2, "desiredNumberScheduled": 2, "numberReady": ready,
                "currentNumberScheduled": 2, "updatedNumberScheduled": 2})
        };
        assert!(is_ready("DaemonSet", Value::Null, daemons(2)));
        assert!(!is_ready("DaemonSet", Value::Null, daemons(1)));
    }

    #[test]
    fn a_cluster_operator_must_have_settled() {
        let status = |progressing| {
            json!({"conditions": [{"type": "Available", "status": "True"},
                {"type": "Degraded", "status": "False"},
                {"type": "Progressing", "status": progressing}]})
        };
        assert!(is_ready("ClusterOperator", Value::Null, status("False")));
        assert!(!is_ready("ClusterOperator", Value::Null, status("True")));
        assert!(!is_ready("ClusterOperator", Value::Null, Value::Null));
    }

    #[test]
    fn each_container_of_a_pod_must_be_ready() {
        let pod = |second| json!({"containerStatuses": [{"ready": true}, {"ready": second}]});
        assert!(is_ready("Pod", Value::Null, pod(true)));
        assert!(!is_ready("Pod", Value::Null, pod(false)));
    }
}

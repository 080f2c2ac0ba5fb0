//! The cluster's KlusterletAddonConfig on the hub.

use kube::Resource;
use ocm::{Hub, Kind, Patience};
use wexec_sdk::wait::Seen;
use wexec_sdk::{Map, Result, bail, json, task};

#[derive(wexec_sdk::Args, Default)]
pub struct Addons {
    /// Deploys applications.
    application_manager: Option<bool>,
    /// Checks certificate policies.
    cert_policy_controller: Option<bool>,
    /// Checks IAM policies.
    iam_policy_controller: Option<bool>,
    /// Checks configuration policies.
    policy_controller: Option<bool>,
    /// Feeds the hub's search.
    search_collector: Option<bool>,
    /// Must be false: observability is switched on for a whole hub.
    observability_controller: bool,
}

impl Addons {
    fn switches(&self) -> [(&'static str, Option<bool>); 5] {
        [
            ("applicationManager", self.application_manager),
            ("certPolicyController", self.cert_policy_controller),
            ("iamPolicyController", self.iam_policy_controller),
            ("policyController", self.policy_controller),
            ("searchCollector", self.search_collector),
        ]
    }

    /// Returns the resource of the add-ons' settings, or `None` if the hub has no such add-ons and
    /// none is wanted.
    pub(crate) fn resource(&self, hub: &Hub, cluster: &str) -> Result<Option<Resource>> {
        if self.observability_controller {
            bail!(
                "addons.observability_controller cannot be switched on for one cluster; leave it out, and set up observability on the hub"
            );
        }
        let configs = if self.switches().iter().any(|(_, on)| *on == Some(true)) {
            Some(hub.resource(Kind::ADDON_CONFIG)?)
        } else {
            hub.find(Kind::ADDON_CONFIG)?
        };
        Ok(configs.map(|configs| configs.within(cluster)))
    }

    /// Whether anything changed.
    pub(crate) fn configure(
        &self,
        configs: &Resource,
        cluster: &str,
        patience: &Patience,
    ) -> Result<bool> {
        let what = format!("the hub to make the namespace {cluster}");
        patience.until(&what, || {
            if let Some((_, config)) = ocm::only_object(configs)? {
                let differing = self.switches().into_iter().filter_map(|(name, wanted)| {
                    let on =
                        wanted.filter(|on| *on != (config["spec"][name]["enabled"] == true))?;
                    Some((name.to_owned(), json!({"enabled": on})))
                });
                let spec: Map = differing.collect();
                if !spec.is_empty() {
                    configs.merge_patch(kube::name(&config), &json!({"spec": spec}))?;
                }
                return Ok(Seen::Ready(!spec.is_empty()));
            } else if task::check_mode() {
                return Ok(Seen::Ready(true));
            }
            let mut spec = json!({
                "clusterName": cluster,
                "clusterNamespace": cluster,
                "clusterLabels": {"name": cluster, "cloud": "auto-detect", "vendor": "auto-detect"},
            });
            for (name, on) in self.switches() {
                spec[name] = json!({"enabled": on == Some(true)});
            }
            let config = json!({
                "apiVersion": configs.api_version, "kind": configs.kind,
                "metadata": {"name": cluster}, "spec": spec,
            });
            let answer = configs.try_create(&config)?;
            match answer.status {
                // With 409, the hub has just made one itself.
                404 | 409 => Ok(Seen::NotYet(answer.message())),
                _ => answer.success().map(|_| Seen::Ready(true)),
            }
        })
    }
}

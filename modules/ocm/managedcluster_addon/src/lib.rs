use kube::{Login, Resource};
use ocm::{Hub, Kind, Patience, Wait};
use presence::State;
use wexec_sdk::{Outcome, Result, bail, json};

/// Enable or disable an add-on on a managed cluster.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The cluster, as the hub names it.
    managed_cluster: String,
    /// The add-on. The hub must offer it.
    addon_name: Addon,
    /// Whether it is to be enabled.
    #[arg(default = "present")]
    state: State,
    #[arg(flatten)]
    wait: Wait,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
enum Addon {
    #[arg(rename = "application-manager")]
    Applications,
    #[arg(rename = "cert-policy-controller")]
    CertificatePolicy,
    #[arg(rename = "cluster-proxy")]
    Proxy,
    #[arg(rename = "iam-policy-controller")]
    IamPolicy,
    #[arg(rename = "managed-serviceaccount")]
    Accounts,
    #[arg(rename = "policy-controller")]
    Policy,
    #[arg(rename = "search-collector")]
    Search,
}

impl Addon {
    /// Returns the add-on's name, and its key in the KlusterletAddonConfig if that controls it.
    fn names(self) -> (&'static str, Option<&'static str>) {
        match self {
            Addon::Applications => ("application-manager", Some("applicationManager")),
            Addon::CertificatePolicy => ("cert-policy-controller", Some("certPolicyController")),
            Addon::Proxy => ("cluster-proxy", None),
            Addon::IamPolicy => ("iam-policy-controller", Some("iamPolicyController")),
            Addon::Accounts => ("managed-serviceaccount", None),
            Addon::Policy => ("policy-controller", Some("policyController")),
            Addon::Search => ("search-collector", Some("searchCollector")),
        }
    }

    /// The add-ons that its switch rules on a current hub, if they have other names.
    fn successors(self) -> &'static [&'static str] {
        match self {
            Addon::Policy => &["config-policy-controller", "governance-policy-framework"],
            _ => &[],
        }
    }
}

kube::module!(
    #[module(
        writes,
        example = "- managedcluster_addon:\n    hub_kubeconfig: hub.kubeconfig\n    managed_cluster: edge1\n    addon_name: cluster-proxy\n    wait: true"
    )]
    fn managedcluster_addon(args: Args) -> Result<Outcome> {
        let (hub, cluster) = (Hub::connect(&args.login)?, &args.managed_cluster);
        let (patience, enabled) = (args.wait.start(false), args.state == State::Present);
        let (name, switch) = args.addon_name.names();
        let parts = if enabled {
            hub.managed_cluster(cluster)?;
            offered_parts(&hub, args.addon_name)?
        } else {
            [&[name], args.addon_name.successors()].concat()
        };
        let addons = hub.resource(Kind::ADDON)?.within(cluster);
        let changed = match switch {
            Some(switch) => set_switch(&hub, cluster, switch, enabled)?,
            None if enabled => install(&addons, name, &patience)?,
            None => ocm::remove(&addons, name, &patience)?,
        };
        if patience.waits_after(changed) {
            for part in parts {
                let waited = if enabled {
                    patience.until_true(&addons, part, "Available").map(drop)
                } else {
                    addons.wait_until_gone(part, patience.left())
                };
                waited.map_err(|error| error.with("changed", changed))?;
            }
        }
        let state = if enabled { "enabled" } else { "disabled" };
        Ok(Outcome::new(changed).msg(format!("the add-on {name} is {state} on {cluster}")))
    }
);

/// The names under which this hub offers the add-on.
fn offered_parts(hub: &Hub, addon: Addon) -> Result<Vec<&'static str>> {
    let mut parts = Vec::new();
    for part in addon.successors() {
        parts.extend(hub.resource(Kind::HUB_ADDON)?.get(part)?.map(|_| *part));
    }
    if !parts.is_empty() {
        return Ok(parts);
    }
    let (name, switch) = addon.names();
    let advice = "enable it with cluster_management_addon";
    if addon == Addon::Search {
        let (_, object) = hub.installation(Kind::HUB)?.unzip();
        if object.and_then(|object| ocm::component(&object, "search")) != Some(true) {
            bail!(
                "the hub does not offer {name}: no MultiClusterHub has the component search on; {advice}"
            );
        }
    } else if hub.resource(Kind::HUB_ADDON)?.get(name)?.is_none() {
        let advice = switch.map_or(advice, |_| "install it on the hub");
        bail!("the hub does not offer {name}: there is no ClusterManagementAddOn {name}; {advice}");
    }
    Ok(vec![name])
}

/// One that is there keeps its namespace, since moving it would end its accounts' tokens.
fn install(addons: &Resource, name: &str, patience: &Patience) -> Result<bool> {
    if ocm::lasting(addons, name, patience)?.is_some() {
        return Ok(false);
    }
    let addon =
        json!({"metadata": {"name": name}, "spec": {"installNamespace": ocm::ADDON_NAMESPACE}});
    Ok(ocm::store(addons, None, addon)?.changed)
}

fn set_switch(hub: &Hub, cluster: &str, switch: &str, enabled: bool) -> Result<bool> {
    let configs = hub.resource(Kind::ADDON_CONFIG)?.within(cluster);
    let (_, config) = ocm::only_object(&configs)?.unzip();
    let is_on = (config.as_ref()).is_some_and(|config| config["spec"][switch]["enabled"] == true);
    if is_on == enabled {
        return Ok(false);
    }
    if config.is_none() {
        bail!(
            "there is no KlusterletAddonConfig in the namespace {cluster}; importing the cluster creates it"
        );
    }
    let wanted = json!({"spec": {switch: {"enabled": enabled}}});
    Ok(ocm::store(&configs, config, wanted)?.changed)
}

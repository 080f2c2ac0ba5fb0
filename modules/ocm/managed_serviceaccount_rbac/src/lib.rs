mod template;

use std::path::PathBuf;

use kube::{Login, items, text};
use ocm::{Hub, Kind, Wait};
use wexec_sdk::wait::Seen;
use wexec_sdk::{Outcome, Result, Value, bail, json, task};

use template::Template;

/// Give a managed service account its roles on the managed cluster.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The cluster, as the hub names it.
    managed_cluster: String,
    /// The account's name.
    managed_serviceaccount_name: String,
    /// A YAML file of roles and bindings on the target, or a folder of such files. They take the
    /// place of those that the account was given before.
    rbac_template: PathBuf,
    #[arg(flatten)]
    wait: Wait,
    #[arg(flatten)]
    login: Login,
}

kube::module!(
    #[module(
        writes,
        example = "- managed_serviceaccount_rbac:\n    hub_kubeconfig: hub.kubeconfig\n    managed_cluster: edge1\n    managed_serviceaccount_name: deployer\n    rbac_template: rbac.yml\n    wait: true"
    )]
    fn managed_serviceaccount_rbac(args: Args) -> Result<Outcome> {
        let mut warnings = Vec::new();
        let template = Template::read(&args.rbac_template, &mut warnings);
        match template.and_then(|template| grant(&args, &template)) {
            Ok(outcome) => Ok(warnings.into_iter().fold(outcome, Outcome::warn)),
            Err(error) if warnings.is_empty() => Err(error),
            Err(error) => Err(error.with("warnings", warnings)),
        }
    }
);

fn grant(args: &Args, template: &Template) -> Result<Outcome> {
    let (cluster, name) = (&args.managed_cluster, &args.managed_serviceaccount_name);
    let (hub, patience) = (Hub::connect(&args.login)?, args.wait.start(false));
    hub.managed_cluster(cluster)?;
    let accounts = hub.resource(Kind::ACCOUNT)?.within(cluster);
    let works = hub.resource(Kind::WORK)?.within(cluster);
    let addon = hub.available_addon(cluster, "managed-serviceaccount", &patience)?;
    let (account, addon) = match (accounts.get(name)?, addon) {
        (Some(account), Some(addon)) => (account, addon),
        _ if task::check_mode() => {
            let needs = format!(
                "a real run needs {} and its add-on",
                accounts.describe(name)
            );
            return Ok(Outcome::new(true).warn(needs));
        }
        _ => bail!(
            "there is no {}; create it with managed_serviceaccount",
            accounts.describe(name)
        ),
    };

    let described = works.describe(name);
    let existing = ocm::lasting(&works, name, &patience)?;
    let is_account = |owner: &Value| owner["kind"] == *accounts.kind && owner["name"] == **name;
    if let Some(work) = &existing
        && !items(&work["metadata"]["ownerReferences"])
            .iter()
            .any(is_account)
    {
        bail!(
            "{described} exists and does not belong to the account; give the account another name"
        );
    }
    let uid = text(&account["metadata"]["uid"]);
    let namespace = (addon["status"]["namespace"].as_str())
        .or(addon["spec"]["installNamespace"].as_str())
        .unwrap_or(ocm::ADDON_NAMESPACE);
    let subject = json!({"kind": "ServiceAccount", "name": name, "namespace": namespace});
    let manifests = template.manifests(uid.rsplit('-').next().unwrap_or(uid), &subject);
    let owner = json!({
        "apiVersion": accounts.api_version, "kind": accounts.kind, "name": name, "uid": uid,
        "controller": true, "blockOwnerDeletion": true,
    });
    let wanted = json!({
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"workload": {"manifests": manifests}},
    });
    let changed = ocm::store(&works, existing, wanted)?.changed;

    if patience.waits_after(changed) {
        let what = "to have the condition Available";
        (works.wait_for(name, what, patience.left(), is_in_force))
            .map_err(|error| error.with("changed", changed))?;
    }
    Ok(Outcome::new(changed).msg(format!("{described} holds the account's roles")))
}

/// `Available` only says that the objects exist, which they may do in an earlier form.
fn is_in_force(work: &Value) -> Seen<()> {
    for kind in ["Applied", "Available"] {
        let Some(condition) = kube::condition(work, kind) else {
            continue;
        };
        if condition["status"] != "True" {
            return kube::seen_condition(work, kind);
        }
        let observed = &condition["observedGeneration"];
        if !observed.is_null() && *observed != work["metadata"]["generation"] {
            return Seen::NotYet(format!("{kind} is about an earlier generation"));
        }
    }
    kube::seen_condition(work, "Available")
}

use kube::Login;
use ocm::{Hub, Kind};
use wexec_sdk::{Map, Outcome, Result, Value, bail, json};

const HUB_GROUP: &str = "hub";
const HUB_HOST: &str = "local-cluster";

#[derive(wexec_sdk::Args)]
struct Args {
    #[arg(flatten)]
    login: Login,
    /// The groups to make of the hub's clusters.
    cluster_groups: Vec<Group>,
}

#[derive(wexec_sdk::Args)]
struct Group {
    /// The group's name.
    name: String,
    /// Such as `cloud=Amazon`. A cluster must match all; with none, every cluster is in the group.
    label_selectors: Vec<String>,
}

kube::module!(
    #[module(
        example = "- ocm_managedcluster:\n    hub_kubeconfig: hub.kubeconfig\n    cluster_groups:\n      - {name: edge, label_selectors: [cloud=Amazon]}"
    )]
    /// List an Open Cluster Management hub's clusters, as an inventory source.
    fn ocm_managedcluster(args: Args) -> Result<Outcome> {
        let groups = &args.cluster_groups;
        for Group {
            name,
            label_selectors,
        } in groups
        {
            if matches!(name.trim(), "" | "_meta" | HUB_GROUP | HUB_HOST) {
                bail!("a group in cluster_groups cannot be named {name:?}");
            }
            // The server would take it for no selector, and give every cluster.
            if label_selectors.iter().any(|text| text.trim().is_empty()) {
                bail!("the group {name} has an empty label selector");
            }
        }
        let clusters = Hub::connect(&args.login)?.resource(Kind::CLUSTER)?;
        let mut inventory = json!({HUB_GROUP: [HUB_HOST]});
        let mut hostvars = json!({HUB_HOST: hub_variables(&args.login)});
        for group in groups {
            let mut hosts = kube::items(&inventory[&group.name]).to_vec();
            for cluster in clusters.list(&group.label_selectors.join(","), "")? {
                let name = kube::name(&cluster);
                if [HUB_GROUP, "all", "ungrouped"].contains(&name)
                    || groups.iter().any(|group| group.name == name)
                {
                    bail!(
                        "the cluster {name} has the name of a group; rename the group, or leave the cluster out with a selector"
                    );
                }
                hostvars[name]["cluster_name"] = name.into();
                hosts.push(name.into());
            }
            inventory[&group.name] = hosts.into();
        }
        inventory["_meta"] = json!({"hostvars": hostvars});
        Ok(Outcome::unchanged().with("inventory", inventory))
    }
);

/// A kubeconfig that is given as content holds credentials, and is not passed on.
fn hub_variables(login: &Login) -> Map {
    let path = login.kubeconfig.as_ref().and_then(Value::as_str);
    let path = path.filter(|text| !text.contains('\n') && !text.starts_with('{'));
    let given = [("kubeconfig", path), ("context", login.context.as_deref())];
    (given.into_iter())
        .filter_map(|(name, value)| Some((name.to_owned(), value?.into())))
        .collect()
}

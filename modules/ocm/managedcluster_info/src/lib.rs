use kube::{Login, items, text};
use ocm::{Hub, Kind};
use wexec_sdk::{Map, Outcome, Result, Value, bail, json};

/// List a hub's managed clusters.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Only the cluster whose label `name` is this, or else the one with this name.
    cluster: Option<String>,
    #[arg(flatten)]
    login: Login,
}

kube::module!(
    #[module(
        example = "- managedcluster_info:\n    hub_kubeconfig: hub.kubeconfig\n  register: clusters"
    )]
    fn managedcluster_info(args: Args) -> Result<Outcome> {
        let name = args.cluster.as_deref().unwrap_or_default();
        // It becomes part of a selector.
        if !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            bail!("{name:?} cannot be the name of a cluster");
        }
        let clusters = Hub::connect(&args.login)?.resource(Kind::CLUSTER)?;
        let found = match name {
            "" => clusters.list("", "")?,
            _ => match clusters.list(&format!("name={name}"), "")? {
                none if none.is_empty() => Vec::from_iter(clusters.get(name)?),
                labelled => labelled,
            },
        };
        Ok(Outcome::unchanged().with("results", Value::from_iter(found.iter().map(summary))))
    }
);

fn summary(cluster: &Value) -> Value {
    let status = &cluster["status"];
    let claim = |claim: &Value| (text(&claim["name"]).to_owned(), claim["value"].clone());
    let condition = |condition: &Value| {
        let keys = ["type", "status", "reason", "message"];
        Value::from_iter(keys.map(|key| (key, text(&condition[key]))))
    };
    json!({
        "name": kube::name(cluster),
        "labels": cluster["metadata"]["labels"].as_object().unwrap_or(&Map::new()),
        "cluster_claims": Map::from_iter(items(&status["clusterClaims"]).iter().map(claim)),
        "conditions": Value::from_iter(items(&status["conditions"]).iter().map(condition)),
        "version": status["version"]["kubernetes"],
    })
}

use std::time::Duration;

use kube::{Login, text};
use ocm::{Hub, Kind, Patience, Wait};
use wexec_sdk::api::Client;
use wexec_sdk::wait::Seen;
use wexec_sdk::{Outcome, Result, bail};

const ROUTE: &str = "cluster-proxy-addon-user";

/// Find the URL at which the hub's proxy serves a managed cluster's API.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The cluster, as the hub names it.
    managed_cluster: String,
    #[arg(flatten)]
    wait: Wait,
    #[arg(flatten)]
    login: Login,
}

kube::module!(
    #[module(
        deadline = 86400,
        example = "- cluster_proxy:\n    hub_kubeconfig: hub.kubeconfig\n    managed_cluster: edge1\n  register: proxy"
    )]
    fn cluster_proxy(args: Args) -> Result<Outcome> {
        let (hub, cluster) = (Hub::connect(&args.login)?, &args.managed_cluster);
        let patience = args.wait.start(true);
        hub.managed_cluster(cluster)?;
        if hub
            .available_addon(cluster, "cluster-proxy", &patience)?
            .is_none()
        {
            return Ok(Outcome::skipped(
                "the add-on cluster-proxy is not enabled, so there is no URL yet",
            ));
        }
        let url = format!("https://{}/{cluster}", route_host(&hub, &patience)?);
        if patience.waits_after(false) {
            let what = format!("Route {ROUTE} to serve {url}");
            patience.until(&what, || Ok(serves(&url, patience.left())))?;
        }
        Ok(Outcome::unchanged()
            .msg(format!("the proxy for {cluster} is at {url}"))
            .with("cluster_url", url))
    }
);

/// The Route lies with whichever of the engine and the hub object runs the proxy.
fn route_host(hub: &Hub, patience: &Patience) -> Result<String> {
    let routes = hub.resource(Kind::ROUTE)?;
    let mut places = Vec::new();
    for (kind, pointer) in [
        (Kind::ENGINE, "/spec/targetNamespace"),
        (Kind::HUB, "/metadata/namespace"),
    ] {
        let (_, object) = hub.installation(kind)?.unzip();
        let namespace = object.as_ref().and_then(|it| it.pointer(pointer)?.as_str());
        places.extend(namespace.map(|namespace| routes.within(namespace)));
    }
    if places.is_empty() {
        let server = hub.cluster.server();
        bail!(
            "unsupported hub: {server} has no MultiClusterEngine or MultiClusterHub to say where Route {ROUTE} is"
        );
    }
    let described = Vec::from_iter(places.iter().map(|routes| routes.describe(ROUTE)));
    patience.until(
        &format!("{} to have a host", described.join(" or ")),
        || {
            let route = places
                .iter()
                .find_map(|routes| routes.get(ROUTE).transpose());
            Ok(match route.transpose()? {
                None => Seen::NotYet("no such object".to_owned()),
                Some(route) => match text(&route["spec"]["host"]) {
                    "" => Seen::NotYet("no spec.host".to_owned()),
                    host => Seen::Ready(host.to_owned()),
                },
            })
        },
    )
}

/// No credentials are sent and no answer is used, so the certificate does not matter. A refusal
/// to let a stranger in comes from the cluster, and so shows that the proxy serves.
fn serves(url: &str, left: Duration) -> Seen<()> {
    let limit = left.clamp(Duration::from_secs(5), Duration::from_secs(10));
    let proxy = Client::new(url)
        .timeout(limit)
        .configure(|request| request.verify(false));
    match proxy.get("/healthz").answer() {
        Ok(answer) if matches!(answer.status, 400 | 500..) => {
            Seen::NotYet(answer.error().to_string())
        }
        Ok(_) => Seen::Ready(()),
        Err(error) => Seen::NotYet(error.to_string()),
    }
}

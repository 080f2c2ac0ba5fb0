use cluster_import::Import;
use kube::Login;
use wexec_sdk::{Outcome, Result, Value};

#[derive(wexec_sdk::Args)]
struct Args {
    /// The cluster's name on the hub.
    #[arg(alias = "managed_cluster")]
    cluster_name: String,
    /// The joining cluster's kubeconfig: a path on the target, or its content as a mapping.
    #[arg(required)]
    cluster_kubeconfig: Value,
    /// The context in `cluster_kubeconfig`, if not its current one.
    cluster_context: Option<String>,
    #[arg(flatten)]
    import: Import,
}

kube::module!(
    #[module(
        writes,
        example = "- import_cluster:\n    hub_kubeconfig: hub.kubeconfig\n    cluster_name: edge1\n    cluster_kubeconfig: edge1.kubeconfig\n    wait: true"
    )]
    /// Import a Kubernetes cluster into an Open Cluster Management hub, or detach it.
    fn import_cluster(args: Args) -> Result<Outcome> {
        let login = Login::from_kubeconfig(args.cluster_kubeconfig, args.cluster_context);
        args.import.run(&args.cluster_name, || {
            (login.connect()).map_err(|error| error.context("cluster_kubeconfig"))
        })
    }
);

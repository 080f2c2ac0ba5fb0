use std::time::Duration;

use cluster_import::Import;
use kube::{Cluster, text};
use wexec_sdk::process::Command;
use wexec_sdk::{Error, Outcome, Result, Value, bail, system};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(wexec_sdk::Args)]
#[args(
    together = ["aws_access_key", "aws_secret_key"],
    exclusive = ["aws_access_key", "profile"],
    required_if(name = "session_token", needs = ["aws_access_key"])
)]
struct Args {
    /// The cluster's name in EKS.
    eks_cluster_name: String,
    /// Its name on the hub, if that differs.
    cluster_name: Option<String>,
    /// The AWS region. By default, whichever the `aws` program finds.
    #[arg(alias = "aws_region")]
    region: Option<String>,
    /// A profile of the `aws` program.
    #[arg(alias = "aws_profile")]
    profile: Option<String>,
    /// An access key's ID. By default, the `aws` program finds its own credentials.
    #[arg(secret, alias = ["access_key", "aws_access_key_id"])]
    aws_access_key: Option<String>,
    /// That key's secret.
    #[arg(secret, alias = ["secret_key", "aws_secret_access_key"])]
    aws_secret_key: Option<String>,
    /// The session token, if that key is temporary.
    #[arg(secret, alias = ["aws_session_token", "security_token"])]
    session_token: Option<String>,
    #[arg(flatten)]
    import: Import,
}

kube::module!(
    #[module(
        writes,
        example = "- import_eks:\n    hub_kubeconfig: hub.kubeconfig\n    eks_cluster_name: edge1\n    region: eu-west-1\n    addons: {policy_controller: true}"
    )]
    /// Import an Amazon EKS cluster into an Open Cluster Management hub, or detach it.
    fn import_eks(args: Args) -> Result<Outcome> {
        let name = &args.eks_cluster_name;
        // aws would read a value such as file://x from that file.
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if name.is_empty() || !name.chars().all(is_allowed) {
            bail!(
                "eks_cluster_name may have only letters, digits, `-` and `_`; {name:?} is no such name"
            );
        }
        // aws would go on with the credentials of its environment, which may have more rights.
        if [&args.aws_access_key, &args.aws_secret_key]
            .iter()
            .any(|key| key.as_deref() == Some(""))
        {
            bail!("aws_access_key or aws_secret_key is empty; give both, or leave them out");
        }
        (args.import).run(args.cluster_name.as_ref().unwrap_or(name), || {
            connect(&args)
        })
    }
);

fn connect(args: &Args) -> Result<Cluster> {
    let name = &args.eks_cluster_name;
    let cluster = &ask(args, "describe-cluster", "--name")?["cluster"];
    let endpoint = text(&cluster["endpoint"]);
    let authority = text(&cluster["certificateAuthority"]["data"]);
    if !endpoint.starts_with("https://") || authority.is_empty() {
        let status = cluster["status"].as_str().unwrap_or("unknown");
        bail!(
            "the EKS cluster {name} has no HTTPS endpoint with a certificate; its status is {status}"
        );
    }
    let authority = kube::decode(authority, "the EKS cluster's certificate")?;
    match text(&ask(args, "get-token", "--cluster-name")?["status"]["token"]) {
        "" => bail!("aws eks get-token printed no token"),
        token => Cluster::with_token(endpoint, token, Some(authority)),
    }
}

/// Runs the AWS command line. Its output is never quoted, since that may hold a token.
fn ask(args: &Args, action: &str, name_flag: &str) -> Result<Value> {
    let mut aws = Command::new("aws");
    let cluster = format!("{name_flag}={}", args.eks_cluster_name);
    aws.args(["eks", action, &cluster, "--output=json"]);
    for (flag, value) in [("--region", &args.region), ("--profile", &args.profile)] {
        aws.args(value.iter().map(|value| format!("{flag}={value}")));
    }
    if let Some((id, secret)) = args
        .aws_access_key
        .as_ref()
        .zip(args.aws_secret_key.as_ref())
    {
        // A session token in the environment belongs to some other key.
        let session = args.session_token.as_deref().unwrap_or_default();
        aws.env("AWS_ACCESS_KEY_ID", id)
            .env("AWS_SECRET_ACCESS_KEY", secret);
        aws.env("AWS_SESSION_TOKEN", session)
            .env("AWS_SECURITY_TOKEN", session);
    }
    system::limit_probes(PATIENCE);
    let output = (aws.output()).map_err(|error| error.context("import_eks needs the AWS CLI"))?;
    if !output.success() {
        let said = Vec::from_iter(output.stderr_text().split_whitespace()).join(" ");
        bail!(
            "aws eks {action} failed with status {}: {said}",
            output.status
        );
    }
    (output.stdout_text().parse())
        .map_err(|_| Error::new(format!("aws eks {action} printed no JSON")))
}

use kube::{Login, Resource};
use ocm::{Hub, Kind, Patience, Stored, Wait};
use presence::State;
use wexec_sdk::wait::Seen;
use wexec_sdk::{Error, Outcome, Result, Value, json, task};

/// Keep a service account on a managed cluster, and return its token.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["name", "generate_name"],
    one_of = ["name", "generate_name"],
    required_if(name = "state", equals = "absent", needs = ["name"])
)]
struct Args {
    /// The cluster, as the hub names it.
    managed_cluster: String,
    /// The account's name.
    name: Option<String>,
    /// The start of a name that the hub completes. Each run makes a new account.
    generate_name: Option<String>,
    /// Seconds after which the hub deletes the account. Zero sets no limit.
    ttl_seconds_after_creation: Option<u32>,
    /// Whether the account is to exist.
    #[arg(default = "present")]
    state: State,
    #[arg(flatten)]
    wait: Wait,
    #[arg(flatten)]
    login: Login,
}

kube::module!(
    #[module(
        writes,
        example = "- managed_serviceaccount:\n    hub_kubeconfig: hub.kubeconfig\n    managed_cluster: edge1\n    name: deployer\n  register: account"
    )]
    fn managed_serviceaccount(args: Args) -> Result<Outcome> {
        let (hub, cluster) = (Hub::connect(&args.login)?, &args.managed_cluster);
        let patience = args.wait.start(args.state == State::Present);
        hub.managed_cluster(cluster)?;
        let accounts = hub.resource(Kind::ACCOUNT)?.within(cluster);
        let report = |changed, name: &str, state| {
            Outcome::new(changed)
                .msg(format!("{} is {state}", accounts.describe(name)))
                .with("name", name)
                .with("managed_cluster", cluster.as_str())
                .with("token", Value::Null)
        };
        if let (State::Absent, Some(name)) = (args.state, &args.name) {
            let changed = ocm::remove(&accounts, name, &patience)?;
            return Ok(report(changed, name, "absent"));
        }

        let addon = hub.available_addon(cluster, "managed-serviceaccount", &patience)?;
        let existing = match &args.name {
            Some(name) => ocm::lasting(&accounts, name, &patience)?,
            None => None,
        };
        let is_new = existing.is_none();
        let Stored { object, changed } = ocm::store(&accounts, existing, wanted(&args))?;
        let name = kube::name(&object);
        let outcome = report(changed, name, "present");
        if addon.is_none() {
            return Ok(
                outcome.warn("a real run needs the add-on managed-serviceaccount to be enabled")
            );
        }
        if is_new && task::check_mode() {
            return Ok(outcome);
        }
        match token(&hub, cluster, &accounts, name, &patience) {
            Ok(token) => Ok(outcome.with_secret("token", token)),
            // The account stays, and a generated name is known nowhere else.
            Err(error) => Err(error.with("changed", changed).with("name", name)),
        }
    }
);

fn wanted(args: &Args) -> Value {
    let mut account = match &args.name {
        Some(name) => json!({"metadata": {"name": name}}),
        None => json!({"metadata": {"generateName": args.generate_name}}),
    };
    account["spec"] = json!({"rotation": {}});
    if let Some(seconds @ 1..) = args.ttl_seconds_after_creation {
        account["spec"]["ttlSecondsAfterCreation"] = seconds.into();
    }
    account
}

fn token(
    hub: &Hub,
    cluster: &str,
    accounts: &Resource,
    name: &str,
    patience: &Patience,
) -> Result<String> {
    let account = patience.until_true(accounts, name, "SecretCreated")?;
    let name = (account["status"]["tokenSecretRef"]["name"].as_str()).unwrap_or(name);
    let secrets = hub.cluster.resource("v1", "Secret")?.within(cluster);
    let described = secrets.describe(name);
    let token = patience.until(&format!("{described} to hold a token"), || {
        let Some(secret) = secrets.get(name)? else {
            return Ok(Seen::NotYet("no such object".to_owned()));
        };
        Ok(match kube::text(&secret["data"]["token"]) {
            "" => Seen::NotYet("no token".to_owned()),
            encoded => Seen::Ready(kube::decode(encoded, &described)?),
        })
    })?;
    String::from_utf8(token)
        .map_err(|_| Error::new(format!("the token in {described} is not text")))
}

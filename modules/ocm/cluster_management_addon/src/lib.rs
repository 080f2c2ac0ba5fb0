use kube::{Login, Patch, Resource};
use ocm::{Hub, Kind, Patience, Wait};
use presence::State;
use wexec_sdk::wait::{self, Seen};
use wexec_sdk::{Outcome, Result, Value, bail, json};

/// Make a hub offer an add-on, or stop offering it.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The add-on.
    addon_name: Addon,
    /// Whether the hub is to offer it.
    #[arg(default = "present")]
    state: State,
    #[arg(flatten)]
    wait: Wait,
    #[arg(flatten)]
    login: Login,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
enum Addon {
    #[arg(rename = "cluster-proxy")]
    Proxy,
    #[arg(rename = "managed-serviceaccount")]
    Accounts,
    #[arg(rename = "search-collector")]
    Search,
}

type Installation = (Resource, Value);

kube::module!(
    #[module(
        writes,
        example = "- cluster_management_addon:\n    hub_kubeconfig: hub.kubeconfig\n    addon_name: managed-serviceaccount\n    wait: true"
    )]
    fn cluster_management_addon(args: Args) -> Result<Outcome> {
        let (hub, patience) = (Hub::connect(&args.login)?, args.wait.start(false));
        let enabled = args.state == State::Present;
        let name = [
            "cluster-proxy",
            "managed-serviceaccount",
            "search-collector",
        ][args.addon_name as usize];
        let (component, owners) = owners(&hub, args.addon_name)?;
        let mut changed = false;
        for (resource, object) in &owners {
            changed |= set(resource, kube::name(object), component, enabled, &patience)?;
        }
        if enabled && args.addon_name != Addon::Search && patience.waits_after(changed) {
            let offers = hub.resource(Kind::HUB_ADDON)?;
            (offers.wait_for(name, "to exist", patience.left(), |_| Seen::Ready(())))
                .map_err(|error| error.with("changed", changed))?;
        }
        let state = if enabled { "enabled" } else { "disabled" };
        Ok(Outcome::new(changed).msg(format!("the add-on {name} is {state} on the hub")))
    }
);

/// The add-on's component, and the objects that switch it. The hub object comes first, since it
/// would put the engine back. Later releases list two components elsewhere, or by another name.
fn owners(hub: &Hub, addon: Addon) -> Result<(&'static str, Vec<Installation>)> {
    const PROXY: &str = "cluster-proxy-addon";
    const ACCOUNTS: &str = "managedserviceaccount";
    let (main, engine) = (
        hub.installation(Kind::HUB)?,
        hub.installation(Kind::ENGINE)?,
    );
    let lists = |owner: &Option<Installation>, name| {
        (owner.as_ref()).is_some_and(|(_, object)| ocm::component(object, name).is_some())
    };
    let only_engine_lists = |name| lists(&engine, name) && !lists(&main, name);
    let (component, owners) = match addon {
        Addon::Proxy if only_engine_lists(PROXY) => (PROXY, [None, engine]),
        Addon::Accounts if only_engine_lists(ACCOUNTS) => (ACCOUNTS, [None, engine]),
        Addon::Accounts if engine.is_none() => return unsupported(hub, "MultiClusterEngine"),
        Addon::Accounts if lists(&main, ACCOUNTS) => (ACCOUNTS, [main, engine]),
        Addon::Accounts => ("managedserviceaccount-preview", [main, engine]),
        _ if main.is_none() => return unsupported(hub, "MultiClusterHub"),
        Addon::Proxy => (PROXY, [main, None]),
        Addon::Search => ("search", [main, None]),
    };
    Ok((component, owners.into_iter().flatten().collect()))
}

fn unsupported<T>(hub: &Hub, kind: &str) -> Result<T> {
    let server = hub.cluster.server();
    bail!("unsupported hub: {server} has no {kind}, which switches this add-on")
}

/// A patch replaces the whole list, so it holds only if nobody has written since it was read.
fn set(
    resource: &Resource,
    name: &str,
    component: &str,
    enabled: bool,
    patience: &Patience,
) -> Result<bool> {
    let described = resource.describe(name);
    wait::until(
        &format!("{described} to take the change"),
        patience.left(),
        || {
            let Some(object) = resource.get(name)? else {
                bail!("{described} has been deleted");
            };
            let current = ocm::component(&object, component);
            if current.unwrap_or(false) == enabled {
                return Ok(Seen::Ready(false));
            }
            let mut components = ocm::components(&object).to_vec();
            components.extend(current.is_none().then(|| json!({"name": component})));
            for entry in components.iter_mut().filter(|it| it["name"] == component) {
                entry["enabled"] = enabled.into();
            }
            let patch = json!({
                "metadata": {"resourceVersion": object["metadata"]["resourceVersion"]},
                "spec": {"overrides": {"components": components}},
            });
            match resource.try_patch(name, Patch::Merge, &patch)? {
                answer if answer.status == 409 => Ok(Seen::NotYet(answer.message())),
                answer => answer.success().map(|_| Seen::Ready(true)),
            }
        },
    )
}

use kube::{HiddenFields, Login, Resource, Waiting};
use wexec_sdk::wait::Seen;
use wexec_sdk::{Outcome, Result, Value};

/// Read Kubernetes objects.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Such as `Pod`.
    kind: String,
    /// The kind's group and version. A version alone finds the kind in any group.
    #[arg(default = "v1", alias = ["api", "version"])]
    api_version: String,
    /// The one object to read.
    name: Option<String>,
    /// Where to look. By default, in all namespaces; but a `name` is found only with its namespace.
    namespace: Option<String>,
    /// Such as `app=web`. All must match.
    label_selectors: Vec<String>,
    /// Such as `status.phase=Running`. All must match.
    field_selectors: Vec<String>,
    /// Fields to leave out of the result, such as `metadata.managedFields`.
    hidden_fields: Vec<String>,
    #[arg(flatten)]
    waiting: Waiting,
    #[arg(flatten)]
    login: Login,
}

kube::module!(
    #[module(
        deadline = 86400,
        example = "- k8s_info:\n    kind: Pod\n    namespace: shop\n    label_selectors: [app=web]\n  register: pods"
    )]
    fn k8s_info(args: Args) -> Result<Outcome> {
        let hidden = HiddenFields::new(&args.hidden_fields)?;
        let cluster = args.login.connect()?;
        let Some(resource) = cluster.find_resource(&args.api_version, &args.kind)? else {
            return Ok(Outcome::unchanged()
                .msg(cluster.missing(&args.api_version, &args.kind).to_string())
                .with("api_found", false)
                .with("resources", Value::Array(Vec::new())));
        };
        let resource = resource.within(args.namespace.as_deref().unwrap_or_default());
        let mut objects = if args.waiting.wait {
            wait(&args, &resource)?
        } else {
            find(&args, &resource)?
        };
        for object in &mut objects {
            hidden.remove_from(object);
            kube::hide_secret_data(object);
        }
        Ok(Outcome::unchanged()
            .with("api_found", true)
            .with("resources", objects))
    }
);

fn find(args: &Args, resource: &Resource) -> Result<Vec<Value>> {
    let labels = args.label_selectors.join(",");
    let mut fields = args.field_selectors.clone();
    if let Some(name) = args.name.as_deref().filter(|name| !name.is_empty()) {
        if resource.require_namespace().is_err() {
            return Ok(Vec::new());
        }
        // A login may be allowed to get an object, but not to list its kind.
        if labels.is_empty() && fields.is_empty() {
            return Ok(Vec::from_iter(resource.get(name)?));
        }
        let escaped = name.replace('\\', r"\\").replace(',', r"\,");
        fields.push(format!("metadata.name={}", escaped.replace('=', r"\=")));
    }
    resource.list(&labels, &fields.join(","))
}

fn wait(args: &Args, resource: &Resource) -> Result<Vec<Value>> {
    let subject = resource.describe(args.name.as_deref().unwrap_or("*"));
    args.waiting.until(&subject, &args.waiting.goal(), || {
        let objects = find(args, resource)?;
        let lack = objects.iter().find_map(|object| {
            let lack = args.waiting.lack(object)?;
            Some(format!("{}: {lack}", kube::name(object)))
        });
        Ok(match lack {
            Some(lack) => Seen::NotYet(lack),
            None if objects.is_empty() => Seen::NotYet("no such object".to_owned()),
            None => Seen::Ready(objects),
        })
    })
}

mod args;
mod converge;
mod definitions;
mod report;
mod selector;
mod three_way;

use kube::{HiddenFields, text};
use wexec_sdk::{Map, Outcome, Result, Value, bail, json, task};

use args::{Args, State};
use converge::{Task, kinds_defined_by};
use report::Report;
use selector::Selector;

kube::module!(
    #[module(
        writes,
        example = "- k8s:\n    src: /srv/shop/deployment.yml\n    namespace: shop\n    wait: true"
    )]
    fn k8s(args: Args) -> Result<Outcome> {
        if args.apply && !args.merge_type.is_empty() {
            bail!("apply and merge_type cannot be used together");
        }
        let hidden = HiddenFields::new(&args.hidden_fields)?;
        let mut definitions = definitions::gather(&args)?;
        let task = Task {
            args: &args,
            selector: Selector::new(&args.label_selectors)?,
            cluster: args.login.connect()?,
        };
        let is_selection = matches!(&definitions[..], [only] if kube::name(only).is_empty())
            && args.state == State::Absent
            && !args.delete_all;
        if args.state == State::Absent {
            definitions = name_the_selected(&task, definitions)?;
        }

        let defined = kinds_defined(&definitions);
        let (mut reports, mut failure) = (Vec::new(), None);
        for definition in definitions {
            let mut report = Report::default();
            match converge(&task, definition, &defined, &mut report) {
                Ok(()) => {}
                Err(error) if args.continue_on_error => {
                    report.warning = Some(error.to_string());
                    (report.keys).insert("error".to_owned(), json!({"msg": error.to_string()}));
                }
                Err(error) => failure = Some(error),
            }
            report.overlook(&hidden);
            reports.push(report);
            if failure.is_some() {
                break;
            }
        }
        let changed = reports.iter().any(|report| report.changed);
        let mut warnings =
            Vec::from_iter(reports.iter().filter_map(|report| report.warning.clone()));
        if args.server_side_apply.is_some() && !args.apply {
            warnings.push("server_side_apply has no effect without apply=true".to_owned());
        }
        let keys = summarize(reports, &hidden, is_selection);
        match failure {
            Some(error) => Err(error
                .with_all(keys)
                .with("changed", changed)
                .with("warnings", warnings)),
            None => Ok(Outcome::new(changed)
                .with_all(keys)
                .with("warnings", warnings)),
        }
    }
);

/// Replaces each definition that has no name with the objects that it selects.
fn name_the_selected(task: &Task, definitions: Vec<Value>) -> Result<Vec<Value>> {
    let mut named = Vec::new();
    for definition in definitions {
        if !kube::name(&definition).is_empty() {
            named.push(definition);
            continue;
        }
        let resource = task.resource(&definition)?;
        resource.require_namespace()?;
        let selected = resource.list(&task.args.label_selectors.join(","), "")?;
        named.extend(selected.iter().map(|object| {
            let metadata =
                json!({"name": kube::name(object), "namespace": object["metadata"]["namespace"]});
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata})
        }));
    }
    Ok(named)
}

fn kinds_defined(definitions: &[Value]) -> Vec<(String, String)> {
    let all = (definitions.iter()).filter(|object| object["kind"] == "CustomResourceDefinition");
    let kinds = all.flat_map(kinds_defined_by);
    Vec::from_iter(kinds.map(|(api_version, kind)| (api_version, kind.to_owned())))
}

/// A kind that the task itself defines is not served yet in check mode, nor any more once deleted.
fn converge(
    task: &Task,
    definition: Value,
    defined: &[(String, String)],
    report: &mut Report,
) -> Result<()> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| text(&definition[key]));
    let state = task.args.state;
    let is_own = defined.contains(&(api_version.to_owned(), kind.to_owned()));
    let may_lack = is_own && (state == State::Absent || task::check_mode());
    if !may_lack || task.cluster.find_resource(api_version, kind)?.is_some() {
        return task.converge(definition, report);
    }
    if state == State::Present && task.selector.matches(&definition) {
        report.subject = format!("{kind} {}", kube::name(&definition));
        report.wrote("create", definition.clone(), &definition);
    }
    Ok(())
}

fn summarize(reports: Vec<Report>, hidden: &HiddenFields, is_selection: bool) -> Map {
    let diffs = Vec::from_iter(reports.iter().filter_map(|report| report.diff(hidden)));
    let mut results = Vec::from_iter(reports.into_iter().map(|report| report.into_keys(hidden)));
    let mut keys = Map::new();
    if is_selection {
        let answers = results.iter_mut().filter_map(|keys| keys.remove("result"));
        keys.insert("result".to_owned(), answers.collect());
        keys.insert("method".to_owned(), "delete".into());
    } else if results.len() == 1 {
        keys = results.remove(0);
    } else {
        keys.insert("result".to_owned(), json!({"results": results}));
    }
    keys.insert("diff".to_owned(), diffs.into());
    keys
}

//! From the arguments to a list of whole objects, before anything is sent.

use std::path::Path;
use std::time::Duration;

use kube::{text, yaml};
use wexec_sdk::http::Request;
use wexec_sdk::{Result, Value, bail, files, json};

use crate::args::{Args, State};

pub fn gather(args: &Args) -> Result<Vec<Value>> {
    let given = match (&args.resource_definition, &args.src) {
        (Some(given), _) => given.clone(),
        (None, Some(path)) => {
            let documents = yaml::documents(&fetch(path)?);
            (documents.map_err(|error| error.context(path.display()))?).into()
        }
        (None, None) => json!({}),
    };
    let mut all = Vec::new();
    flatten(given, true, &mut all)?;
    let count = all.len();
    for (index, definition) in all.iter_mut().enumerate() {
        complete(definition, args).map_err(|error| match count {
            1 => error,
            _ => error.context(format_args!("definition {} of {count}", index + 1)),
        })?;
    }
    Ok(all)
}

fn fetch(path: &Path) -> Result<String> {
    let url = path.to_string_lossy();
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return files::read_to_string(path);
    }
    let request = Request::get(&url).total_timeout(Duration::from_secs(120));
    let response = request.send()?;
    if response.status != 200 {
        bail!("GET {url} answered {}", response.status);
    }
    Ok(String::from_utf8(response.body)?)
}

fn flatten(mut given: Value, may_be_text: bool, all: &mut Vec<Value>) -> Result<()> {
    let is_list = text(&given["kind"]).ends_with("List") && given.get("items").is_some();
    match given {
        Value::Null => {}
        Value::String(text) if may_be_text => {
            let documents = yaml::documents(&text).map_err(|error| error.context("definition"))?;
            flatten(documents.into(), false, all)?;
        }
        Value::Array(items) => {
            for item in items {
                flatten(item, may_be_text, all)?;
            }
        }
        Value::Object(_) if is_list => {
            let first = all.len();
            flatten(given["items"].take(), false, all)?;
            for item in &mut all[first..] {
                fill(item, "kind", text(&given["kind"]).strip_suffix("List"));
                fill(item, "apiVersion", given["apiVersion"].as_str());
            }
        }
        Value::Object(_) => all.push(given),
        _ => bail!("a definition must be a mapping; to read a file, use `src`"),
    }
    Ok(())
}

fn fill(mapping: &mut Value, key: &str, fallback: Option<&str>) {
    if let Some(fallback) = fallback.filter(|text| !text.is_empty() && mapping[key].is_null()) {
        mapping[key] = fallback.into();
    }
}

fn complete(definition: &mut Value, args: &Args) -> Result<()> {
    fill(definition, "kind", args.kind.as_deref());
    fill(definition, "apiVersion", Some(&args.api_version));
    if text(&definition["kind"]).is_empty() {
        bail!("the definition has no kind");
    }
    let metadata = &mut definition["metadata"];
    if metadata.is_null() {
        *metadata = json!({});
    }
    let is_mapping = |key| metadata[key].is_object() || metadata[key].is_null();
    if !metadata.is_object() || !is_mapping("labels") || !is_mapping("annotations") {
        bail!("metadata, and its labels and annotations, must be mappings");
    }
    fill(metadata, "name", args.name.as_deref());
    fill(metadata, "namespace", args.namespace.as_deref());
    // Taking one of these for unset could widen a deletion.
    for key in ["name", "namespace"] {
        if !metadata[key].is_null() && !metadata[key].is_string() {
            bail!("metadata.{key} must be text; put it in quotes");
        }
    }
    if text(&metadata["name"]).is_empty() {
        fill(metadata, "generateName", args.generate_name.as_deref());
        require_no_name(metadata, args)?;
    }
    Ok(())
}

fn require_no_name(metadata: &Value, args: &Args) -> Result<()> {
    let is_bare = args.resource_definition.is_none() && args.src.is_none();
    match args.state {
        State::Absent if args.name.is_some() || metadata["name"] == "" => {
            bail!("the name is empty")
        }
        State::Absent if !args.label_selectors.is_empty() || args.delete_all && is_bare => Ok(()),
        State::Absent => bail!("say what to delete: give a name, label_selectors or delete_all"),
        State::Present if !args.apply && metadata["generateName"].is_string() => Ok(()),
        State::Present if !args.apply => bail!("give a name, or generate_name"),
        _ => bail!("give a name; apply and state=patched cannot generate one"),
    }
}

/// Moves a Secret's `stringData` into `data`, as the server will, so that the two can be compared
/// and no message of the server's quotes it.
pub fn encode_string_data(secret: &mut Value) -> Result<()> {
    let plain = secret
        .as_object_mut()
        .and_then(|map| map.remove("stringData"));
    let plain = match (plain.unwrap_or_default(), &secret["data"]) {
        (Value::Null, _) => return Ok(()),
        (Value::Object(plain), Value::Null | Value::Object(_)) => plain,
        _ => bail!("a Secret's data and stringData must be mappings"),
    };
    for (key, value) in plain {
        secret["data"][&key] = match value {
            Value::String(text) => kube::encode(text).into(),
            Value::Null => "".into(),
            _ => bail!("stringData.{key} must be text; put it in quotes"),
        };
    }
    Ok(())
}

//! Running the program that a kubeconfig's `exec` names.

use std::path::PathBuf;
use std::time::Duration;

use wexec_sdk::process::Command;
use wexec_sdk::{Result, Value, bail, json, system, task};

use crate::kubeconfig::Entry;
use crate::login::{Access, Credentials};
use crate::object::one_line;
use crate::{encode, items, text};

const PATIENCE: Duration = Duration::from_secs(120);
const EXTENSION: &str = "client.authentication.k8s.io/exec";

pub fn ask(user: &Entry, cluster: &Entry, access: &Access) -> Result<Credentials> {
    let exec = &user.fields["exec"];
    let name = text(&exec["command"]);
    if exec["interactiveMode"] == "Always" {
        bail!("{name} has interactiveMode: Always, but a module has no terminal");
    }
    let mut command = Command::new(match name {
        "" => bail!("exec has no command"),
        path if path.contains('/') => user.folder.join(path),
        bare => PathBuf::from(bare),
    });
    command.args(items(&exec["args"]).iter().map(word));
    for variable in items(&exec["env"]) {
        command.env(text(&variable["name"]), word(&variable["value"]));
    }
    command.env("KUBERNETES_EXEC_INFO", question(exec, cluster, access));

    system::limit_probes(PATIENCE);
    let output = command
        .output()
        .map_err(|error| match one_line(text(&exec["installHint"])) {
            hint if hint.is_empty() => error,
            hint => wexec_sdk::Error::new(format!("{error}; {hint}")),
        })?;
    // Its stdout is never quoted, since that may hold a token.
    if !output.success() {
        let (status, said) = (output.status, one_line(&output.stderr_text()));
        bail!("{name} failed with status {status}: {said}");
    }
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let field = |key: &str| Some(text(&answer["status"][key])).filter(|text| !text.is_empty());
    let (token, key) = (field("token"), field("clientKeyData"));
    token.into_iter().chain(key).for_each(task::keep_secret);
    let identity = field("clientCertificateData").zip(key);
    if token.is_none() && identity.is_none() {
        bail!("{name} printed no ExecCredential with a token or a client certificate");
    }
    Ok(Credentials {
        token: token.map(str::to_owned),
        identity: identity.map(|(certificate, key)| (certificate.into(), key.into())),
        ..Credentials::default()
    })
}

fn word(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn question(exec: &Value, cluster: &Entry, access: &Access) -> String {
    let mut spec = json!({"interactive": false});
    if exec["provideClusterInfo"] == true {
        let mut extensions = items(&cluster.fields["extensions"]).iter();
        let extension = extensions.find(|entry| entry["name"] == EXTENSION);
        spec["cluster"] = json!({
            "server": access.server,
            "certificate-authority-data": access.authority.as_ref().map(encode),
            "insecure-skip-tls-verify": access.is_unchecked,
            "config": extension.map(|entry| &entry["extension"]),
        });
    }
    json!({"apiVersion": exec["apiVersion"], "kind": "ExecCredential", "spec": spec}).to_string()
}

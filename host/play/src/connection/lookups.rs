//! What lookups ask of the engine.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use wexec_client::{Client, Limits, Options, Report};
use wexec_template::{Error, LookupHost, Result, ops};
use wexec_vars::{Map, Value, raw_bytes};

use super::blocking::call_blocking;
use crate::variables::RunState;

/// An answer must be whole within this time, or twice its `timeout`.
const MIN_SECONDS: u64 = 300;

pub(crate) struct Lookups(Weak<RunState>);

impl Lookups {
    pub fn serve(state: &Arc<RunState>) {
        (state.templar).set_lookup_host(Lookups(Arc::downgrade(state)));
    }

    fn state(&self) -> Result<Arc<RunState>> {
        (self.0.upgrade()).ok_or_else(|| Error::new("the run has ended"))
    }
}

impl LookupHost for Lookups {
    fn host_names(&self, pattern: &str) -> Result<Vec<Value>> {
        let state = self.state()?;
        let selection = state.inventory.write().select(pattern).map_err(failure)?;
        let names = selection.hosts.iter().map(|host| state.name(*host).into());
        Ok(names.collect())
    }

    fn setting(&self, name: &str) -> Option<Value> {
        self.0.upgrade()?.settings.config.named(name)
    }

    fn url_defaults(&self) -> Map {
        let state = self.0.upgrade();
        let options = state.iter().flat_map(|it| &it.settings.config.url_lookup);
        (options.map(|(name, value)| ((*name).into(), value.as_str().into()))).collect()
    }

    fn fetch(&self, arguments: &Map) -> Result<String> {
        let mut limits = self.state()?.settings.limits.clone();
        let each = arguments.get("timeout").and_then(ops::integer).unwrap_or(0);
        limits.timeout = Some(Duration::from_secs(MIN_SECONDS.max(2 * each as u64)));
        // The module would decode its `content`, and a lookup gives the bytes as they are.
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        let folder = folder.map_err(failure)?;
        let body = folder.path().join("body");
        let report = call_uri(arguments, &body, limits)?;
        let status = report.result.get("status").and_then(|code| code.as_i64());
        match status {
            Some(200..300) => {
                let size = body.metadata().map_err(failure)?.len();
                ops::bounded(size as usize, ops::MAX_BYTES)?;
                Ok(raw_bytes::decode(&std::fs::read(&body).map_err(failure)?).into())
            }
            Some(status @ 0..) => Err(Error::new(format!(
                "{} answered with the status {status}",
                text(&report.result, "url")
            ))),
            // The status -1 means that no answer came. The reason is the third part of the message.
            Some(_) => {
                let (url, message) = (text(&report.result, "url"), text(&report.result, "msg"));
                let why = message.splitn(3, ": ").last().unwrap_or_default();
                Err(Error::new(format!("no answer from {url}: {why}")))
            }
            None => Err(Error::new(text(&report.result, "msg"))),
        }
    }
}

fn call_uri(arguments: &Map, dest: &Path, limits: Limits) -> Result<Report> {
    let arguments = (arguments.iter())
        .map(|(name, value)| (name.to_string(), value.to_json()))
        .chain([
            ("dest".to_owned(), Value::from_os(dest).to_json()),
            ("status_code".to_owned(), (200..300).collect()),
        ]);
    let client = Client::new(Options::default());
    let uri = client.module("uri").map_err(failure)?;
    let call = uri.call(arguments.collect()).map_err(failure)?;
    call_blocking(&client, &call.limits(limits)).map_err(failure)
}

fn text(result: &wexec_client::manifest::Map, key: &str) -> String {
    let text = result.get(key).and_then(|value| value.as_str());
    text.unwrap_or_default().to_owned()
}

fn failure(why: impl ToString) -> Error {
    Error::new(why.to_string())
}

//! Facts that outlast a run: in the files of ansible-core 2.19's `jsonfile` cache, or with a plugin.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;
use wexec_template::python_json;
use wexec_vars::{Config, FactCaching, Key, Map, Origin, Time, Value};

use crate::model::as_data;
use crate::plugins::{Helper, Request};

/// The key of the facts, which are JSON within a JSON string.
const PAYLOAD: &str = "__payload__";
/// The key that marks an object which Ansible turns into a value such as a trusted template.
const TYPE_MARK: &str = "__ansible_type";
const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct FactCache {
    /// The folder of the cache, or `None` if facts are kept in memory alone.
    folder: Option<PathBuf>,
    /// The name of the plugin that keeps the facts instead.
    plugin: Option<(String, Arc<Helper>)>,
    prefix: String,
    /// The time for which facts stay fresh. Zero means for ever.
    lifetime: Duration,
    /// The start of the run. Facts that were fresh then stay so until its end.
    began: SystemTime,
    warnings: Mutex<Vec<String>>,
}

impl FactCache {
    pub fn new(config: &Config, helper: &Arc<Helper>) -> FactCache {
        let is_wanted = config.fact_caching == FactCaching::JsonFile;
        let configured = &config.fact_caching_connection;
        let cache = FactCache {
            folder: if is_wanted { configured.clone() } else { None },
            plugin: match &config.fact_caching {
                FactCaching::Plugin(name) => Some((name.clone(), helper.clone())),
                _ => None,
            },
            prefix: config.fact_caching_prefix.clone(),
            lifetime: config.fact_caching_timeout,
            began: SystemTime::now(),
            warnings: Mutex::default(),
        };
        if is_wanted && cache.folder.is_none() {
            cache.warn("no facts are cached: set fact_caching_connection to a folder".to_owned());
        }
        cache
    }

    pub fn is_on(&self) -> bool {
        self.folder.is_some() || self.plugin.is_some()
    }

    pub fn load(&self, host: &str) -> Option<Map> {
        if let Some(facts) = self.ask_plugin("get", host, Value::Null) {
            return facts.as_map().map(Arc::unwrap_or_clone);
        }
        self.attempt("read", host, |path| {
            let file = fs::metadata(&path)?;
            let age = (self.began.duration_since(file.modified()?)).unwrap_or_default();
            if !self.lifetime.is_zero() && age > self.lifetime {
                return Ok(None);
            }
            if !file.is_file() || file.len() > MAX_BYTES {
                return Err(io::Error::other("it is not a file of at most 256 MiB"));
            }
            decode(&fs::read_to_string(path)?).map(Some)
        })?
    }

    pub fn save(&self, host: &str, facts: &Map) {
        if self.plugin.is_some() {
            self.ask_plugin("set", host, facts.clone().into());
        }
        self.attempt("write", host, |path| {
            let mut kept = Map::new();
            for (key, value) in facts {
                let name = key.to_string();
                let why = if name == TYPE_MARK || value.any_part(&has_type_mark) {
                    format!("it has the key {TYPE_MARK}")
                } else if value.any_part(&|part| matches!(part, Value::Bytes(_))) {
                    "it holds bytes; store them with `b64encode`".to_owned()
                } else {
                    kept.insert(key.clone(), value.clone());
                    continue;
                };
                self.warn(format!("the fact {name:?} of {host} is not cached: {why}"));
            }
            let folder = path.with_file_name("");
            (DirBuilder::new().recursive(true).mode(0o700)).create(&folder)?;
            let mut draft = NamedTempFile::new_in(folder)?;
            let content = json!({PAYLOAD: encode(&kept.into())});
            draft.write_all(content.to_string().as_bytes())?;
            draft.persist(path)?;
            Ok(())
        });
    }

    pub fn remove(&self, host: &str) {
        self.ask_plugin("delete", host, Value::Null);
        self.attempt("remove", host, fs::remove_file);
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    fn warn(&self, warning: String) {
        self.warnings.lock().push(warning);
    }

    /// Calls a method of the plugin, if there is one. What it gives is data.
    fn ask_plugin(&self, method: &str, host: &str, facts: Value) -> Option<Value> {
        let (name, helper) = self.plugin.as_ref()?;
        let request = Request::new("cache", [method.into(), host.into(), facts]);
        let answer = helper
            .require("cache", name)
            .and_then(|()| helper.call(request));
        let failed =
            |why: &_| self.warn(format!("the cache plugin {name} failed for {host}: {why}"));
        Some(as_data(&answer.inspect_err(failed).ok()?))
    }

    /// Works on a host's file. An error is only a warning, since the run can go on without the cache.
    fn attempt<T>(
        &self,
        verb: &str,
        host: &str,
        work: impl FnOnce(PathBuf) -> io::Result<T>,
    ) -> Option<T> {
        let folder = self.folder.as_ref()?;
        let name = format!("{}s1_{host}", self.prefix);
        let path = folder.join(name.replace('%', "%25").replace('/', "%2F"));
        let done = work(path.clone());
        if let Err(error) = &done
            && (verb == "write" || error.kind() != ErrorKind::NotFound)
        {
            let path = path.display();
            self.warn(format!("cannot {verb} the cached facts in {path}: {error}"));
        }
        done.ok()
    }
}

fn decode(text: &str) -> io::Result<Map> {
    let outer: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let payload = outer[PAYLOAD].as_str();
    let payload = payload.ok_or_else(|| io::Error::other(format!("it has no {PAYLOAD}")))?;
    let facts = Value::parse_json(payload, Origin::Data).map_err(io::Error::other)?;
    match without_types(&facts) {
        Value::Map(facts) => Ok(Arc::unwrap_or_clone(facts)),
        _ => Err(io::Error::other("its facts are not a JSON object")),
    }
}

/// Returns JSON as Ansible reads it, with marked dates and with numbers of any size.
fn encode(value: &Value) -> String {
    match value {
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(encode)).join(",")),
        Value::Map(map) => {
            let entry =
                |(key, item): (&Key, _)| format!("{}:{}", json!(key.to_string()), encode(item));
            format!("{{{}}}", Vec::from_iter(map.iter().map(entry)).join(","))
        }
        Value::Time(time) => match **time {
            Time::Date(_) => json!({"iso8601": time.iso(), TYPE_MARK: "AnsibleSerializableDate"}),
            Time::DateTime(..) => {
                json!({"iso8601": time.iso(), "fold": 0, TYPE_MARK: "AnsibleSerializableDateTime"})
            }
            _ => value.to_json(),
        }
        .to_string(),
        _ if value.is_number_beyond_json() => python_json(value).unwrap_or_default().to_string(),
        _ => value.to_json().to_string(),
    }
}

/// Leaves dates and the bare values, so that nothing in a file can claim to be a template.
fn without_types(value: &Value) -> Value {
    let marked = |key| has_type_mark(value).then(|| value.get(key))?;
    match (value, marked("value"), marked("iso8601")) {
        (_, Some(bare), _) => without_types(&bare),
        (_, _, Some(text)) => (text.as_str().and_then(Time::from_iso)).map_or(text, Value::from),
        (Value::List(items), ..) => items.iter().map(without_types).collect(),
        (Value::Map(map), ..) => {
            let entries = map
                .iter()
                .map(|(key, item)| (key.clone(), without_types(item)));
            Map::from_iter(entries).into()
        }
        _ => value.clone(),
    }
}

fn has_type_mark(value: &Value) -> bool {
    matches!(value, Value::Map(map) if map.contains_key(TYPE_MARK))
}

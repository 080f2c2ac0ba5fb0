//! What one stand-in holds, and how it answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Fault;

pub const SESSION: &str = "/rest/com/vmware/cis/session";
/// `administrator@vsphere.local:vc-hunter2`
pub const BASIC: &str = "YWRtaW5pc3RyYXRvckB2c3BoZXJlLmxvY2FsOnZjLWh1bnRlcjI=";
/// How the id of every session starts.
pub const SESSION_PREFIX: &str = "5e5510f1d";
const ZONES: [&str; 3] = ["Etc/UTC", "Europe/Oslo", "Asia/Tokyo"];

pub struct Request<'a> {
    pub method: &'a str,
    /// With the query.
    pub target: &'a str,
    pub authorization: Option<&'a str>,
    pub session: Option<&'a str>,
    /// `Null` unless it was sent as JSON.
    pub body: Value,
}

/// A status, and a body unless it is `Null`.
pub type Answer = (u16, Value);

#[derive(Clone)]
pub struct Appliance {
    pub settings: Value,
    pub fault: Option<Fault>,
    /// Each as `METHOD TARGET`.
    pub requests: Vec<String>,
    pub open_sessions: BTreeSet<String>,
}

fn no_proxy() -> Value {
    json!({"enabled": false, "port": -1, "server": ""})
}

pub fn error(status: u16, kind: &str, message: &str) -> Answer {
    let message = json!({"id": "stand-in", "default_message": message, "args": []});
    (status, json!({"error_type": kind, "messages": [message]}))
}

fn invalid(message: &str) -> Answer {
    error(400, "INVALID_ARGUMENT", message)
}

fn required<'a>(body: &'a Value, key: &str) -> Result<&'a Value, Answer> {
    (body.get(key)).ok_or_else(|| invalid(&format!("The field {key} is missing.")))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

const DONE: Answer = (204, Value::Null);

impl Default for Appliance {
    fn default() -> Appliance {
        let service = |state| json!({"state": state, "restarts": 0});
        Appliance {
            settings: json!({
                "dns": {"mode": "dhcp", "servers": ["192.0.2.1"]},
                "timezone": "Etc/UTC", "ntp": [], "timesync": "HOST",
                "noproxy": ["localhost", "127.0.0.1"],
                "proxy": {"ftp": no_proxy(), "http": no_proxy(), "https": no_proxy()},
                "services": {"ntpd": service("STARTED"), "sshd": service("STOPPED")},
            }),
            fault: None,
            requests: Vec::new(),
            open_sessions: BTreeSet::new(),
        }
    }
}

impl Appliance {
    /// The requests that could have changed a setting.
    pub fn writes(&self) -> Vec<&str> {
        let all = self.requests.iter().map(String::as_str);
        all.filter(|line| !line.starts_with("GET ") && !line.ends_with(SESSION))
            .filter(|line| !line.ends_with("?action=test"))
            .collect()
    }

    pub(super) fn answer(&mut self, request: &Request) -> Answer {
        if (request.method, request.target) == ("POST", SESSION) {
            return self.log_in(request);
        }
        let session = request.session.unwrap_or_default();
        if self.fault == Some(Fault::SessionExpires) {
            self.open_sessions.clear();
        }
        if !self.open_sessions.contains(session) {
            let message = format!("The session {session} has expired.");
            return error(401, "UNAUTHENTICATED", &message);
        }
        if (request.method, request.target) == ("DELETE", SESSION) {
            self.open_sessions.remove(session);
            return (200, Value::Null);
        }
        self.route(request).unwrap_or_else(|refusal| refusal)
    }

    fn log_in(&mut self, request: &Request) -> Answer {
        if request.authorization != Some(&format!("Basic {BASIC}")) {
            let messages = json!([{"default_message": "Authentication required.", "args": []}]);
            let kind = "com.vmware.vapi.std.errors.unauthenticated";
            return (401, json!({"type": kind, "value": {"messages": messages}}));
        }
        let id = format!("{SESSION_PREFIX}{:023x}", self.requests.len());
        self.open_sessions.insert(id.clone());
        (200, json!({"value": id}))
    }

    fn route(&mut self, request: &Request) -> Result<Answer, Answer> {
        let path = request.target.strip_prefix("/api/appliance/");
        let path = path.unwrap_or_default();
        let (path, action) = path.split_once("?action=").unwrap_or((path, ""));
        let (method, body) = (request.method, &request.body);
        let (key, field) = match path.split('/').collect::<Vec<_>>()[..] {
            ["networking", "dns", "servers"] => return self.dns(method, action, body),
            ["networking", "proxy"] if method == "GET" => {
                let all = ["ftp", "http", "https"].map(|name| (name, self.shown_proxy(name)));
                return Ok((200, all.into_iter().collect()));
            }
            ["networking", "proxy", name] => return self.proxy(name, method, action, body),
            ["services", name] => return self.service(name, method, action),
            ["networking", "noproxy"] => ("noproxy", "servers"),
            ["ntp"] => ("ntp", "servers"),
            ["timesync"] => ("timesync", "mode"),
            ["system", "time", "timezone"] => ("timezone", "name"),
            _ => return Err(not_found(path)),
        };
        if method == "GET" {
            return Ok((200, self.settings[key].clone()));
        }
        let given = required(body, field)?;
        self.settings[key] = match (method, action, key) {
            ("POST", "test", "ntp") => {
                let tried = |server| json!({"server": server, "status": "SERVER_UNREACHABLE"});
                return Ok((200, items(given).map(tried).collect()));
            }
            ("PUT", "", "timezone") if !ZONES.iter().any(|zone| given == zone) => {
                return Err(invalid(&format!("The time zone {given} is not known.")));
            }
            ("PUT", "", "noproxy") => {
                let names = items(given).filter_map(Value::as_str);
                let all: BTreeSet<_> = names.chain(["localhost", "127.0.0.1"]).collect();
                json!(all)
            }
            ("PUT", "", _) => given.clone(),
            _ => return Err(not_found(path)),
        };
        Ok(DONE)
    }

    fn dns(&mut self, method: &str, action: &str, body: &Value) -> Result<Answer, Answer> {
        let dns = &mut self.settings["dns"];
        let after = match (method, action) {
            ("GET", "") => return Ok((200, dns.clone())),
            ("POST", "test") => {
                let tried = |server| json!({"message": server, "result": "failure"});
                let messages: Value = items(required(body, "servers")?).map(tried).collect();
                return Ok((200, json!({"status": "red", "messages": messages})));
            }
            ("PUT", "") if required(body, "mode")? == "dhcp" => {
                required(body, "servers")?;
                json!({"mode": "dhcp", "servers": ["192.0.2.1"]})
            }
            ("PUT", "") => json!({"mode": body["mode"], "servers": required(body, "servers")?}),
            ("POST", "") => {
                let server = required(body, "server")?;
                let others = items(&dns["servers"]).filter(|known| *known != server);
                json!({"mode": dns["mode"], "servers": Vec::from_iter(others.chain([server]))})
            }
            _ => return Err(not_found(action)),
        };
        if self.fault != Some(Fault::DnsFails { applied: false }) {
            *dns = after;
        }
        if let Some(Fault::DnsFails { .. }) = self.fault {
            let (status, mut body) = error(500, "ERROR", "The operation failed.");
            body["messages"][0]["id"] = "com.vmware.applmgmt.err_operation_failed".into();
            body["messages"][0]["args"] = json!(["The state went RUNNING → CLOSED"]);
            return Err((status, body));
        }
        Ok(DONE)
    }

    fn shown_proxy(&self, name: &str) -> Value {
        let mut proxy = self.settings["proxy"][name].clone();
        if self.fault != Some(Fault::ShowsPasswords) {
            proxy.as_object_mut().expect("a proxy").remove("password");
        }
        proxy
    }

    fn proxy(
        &mut self,
        name: &str,
        method: &str,
        action: &str,
        body: &Value,
    ) -> Result<Answer, Answer> {
        if self.settings["proxy"].get(name).is_none() {
            return Err(not_found(name));
        }
        let complete = |proxy: &Value| {
            let mut keys = ["enabled", "server", "port"].into_iter();
            keys.try_for_each(|key| required(proxy, key).map(drop))
        };
        self.settings["proxy"][name] = match (method, action) {
            ("GET", "") => return Ok((200, self.shown_proxy(name))),
            ("POST", "test") => {
                complete(required(body, "config")?)?;
                let message = required(body, "host")?;
                let status = "SERVER_REACHABLE";
                return Ok((200, json!({"status": status, "message": message})));
            }
            ("PUT", "") => complete(body).map(|()| body.clone())?,
            ("DELETE", "") => no_proxy(),
            _ => return Err(not_found(action)),
        };
        Ok(DONE)
    }

    fn service(&mut self, name: &str, method: &str, action: &str) -> Result<Answer, Answer> {
        let service = self.settings["services"].get_mut(name);
        let service = service.ok_or_else(|| not_found(name))?;
        let state = match (method, action) {
            ("GET", "") => return Ok((200, json!({"state": service["state"]}))),
            ("POST", "start" | "restart") => "STARTED",
            ("POST", "stop") => "STOPPED",
            _ => return Err(not_found(action)),
        };
        if action == "restart" {
            service["restarts"] = (service["restarts"].as_u64().expect("a count") + 1).into();
        } else if service["state"] == state {
            return Err(error(400, "ALREADY_IN_DESIRED_STATE", "It is so already."));
        }
        service["state"] = state.into();
        Ok(DONE)
    }
}

fn not_found(what: &str) -> Answer {
    error(404, "NOT_FOUND", &format!("There is no {what}."))
}

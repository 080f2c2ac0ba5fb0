//! A request's `host`.

use std::num::NonZeroU16;
use std::time::Duration;

use serde_json::Value;
use wexec_client::{Become, Login, Route, Runtime, Step};

use crate::fields::Fields;
use crate::refusal::{Parsed, invalid};

const LOCAL: &str = "localhost";
const MAX_STEPS: usize = 16;
const SSH_KEYS: [&str; 9] = [
    "ssh",
    "port",
    "user",
    "identity_files",
    "password",
    "ssh_args",
    "host_key_checking",
    "connect_timeout",
    "steps",
];

pub struct Target {
    pub name: String,
    /// The route without its steps: the login, or this machine.
    pub start: Route,
    pub steps: Vec<Step>,
}

impl Target {
    pub fn parse(host: Value) -> Parsed<Target> {
        let mut fields = match host {
            Value::String(name) if name == LOCAL => return Ok(Target::local()),
            Value::String(name) => return Ok(Target::ssh(Login::new(name))),
            Value::Object(_) => Fields::at("host", host)?,
            _ => return Err(invalid!("`host` must be a string or an object")),
        };
        let mut target = if fields.boolean("local")? == Some(true) {
            fields.allow(&["local", "steps"])?;
            Target::local()
        } else {
            fields.allow(&SSH_KEYS)?;
            Target::ssh(login(&mut fields)?)
        };
        let steps: Vec<Value> = fields.take("steps", "a list")?.unwrap_or_default();
        if steps.len() > MAX_STEPS {
            return Err(fields.wrong("steps", &format!("at most {MAX_STEPS} steps")));
        }
        for (index, value) in steps.into_iter().enumerate() {
            let path = format!("host.steps[{index}]");
            target.steps.push(step(&path, value)?);
        }
        Ok(target)
    }

    pub fn route(&self) -> Route {
        let steps = self.steps.iter().cloned();
        steps.fold(self.start.clone(), Route::then)
    }

    fn local() -> Target {
        Target::new(LOCAL.to_owned(), Route::local())
    }

    fn ssh(login: Login) -> Target {
        Target::new(login.host.clone(), Route::ssh(login))
    }

    fn new(name: String, start: Route) -> Target {
        let steps = Vec::new();
        Target { name, start, steps }
    }
}

fn login(fields: &mut Fields) -> Parsed<Login> {
    const NUMBER: &str = "a whole number from 1 to 65535";
    let nowhere = || invalid!("`host` needs `ssh` with an address, or `local` set to true");
    let mut login = Login::new(fields.text("ssh")?.ok_or_else(nowhere)?);
    login.port = fields.take("port", NUMBER)?.map(NonZeroU16::get);
    login.user = fields.text("user")?;
    let files = fields.texts("identity_files")?.unwrap_or_default();
    login.identity_files = files.into_iter().map(Into::into).collect();
    login.password = fields.text("password")?.map(Into::into);
    login.ssh_args = fields.texts("ssh_args")?.unwrap_or_default();
    login.host_key_checking = fields.boolean("host_key_checking")?;
    let seconds: Option<NonZeroU16> = fields.take("connect_timeout", NUMBER)?;
    login.connect_timeout = seconds.map(|seconds| Duration::from_secs(seconds.get().into()));
    Ok(login)
}

fn step(path: &str, value: Value) -> Parsed<Step> {
    let mut fields = Fields::at(path, value)?;
    if let Some(user) = fields.text("become")? {
        fields.allow(&["become", "method", "password", "program", "flags"])?;
        let method = fields.text("method")?.map(|name| name.parse()).transpose();
        let method = method.map_err(|_| fields.wrong("method", "sudo, su or doas"))?;
        return Ok(Step::Become(Become {
            method: method.unwrap_or_default(),
            user,
            password: fields.text("password")?.map(Into::into),
            program: fields.text("program")?,
            flags: fields.texts("flags")?,
        }));
    }
    if let Some(container) = fields.text("lxc")? {
        fields.allow(&["lxc", "user"])?;
        let user = fields.text("user")?;
        return Ok(Step::Lxc { container, user });
    }
    for (key, runtime) in [("docker", Runtime::Docker), ("podman", Runtime::Podman)] {
        if let Some(name) = fields.text(key)? {
            fields.allow(&[key, "user", "extra_args"])?;
            return Ok(Step::Container {
                runtime,
                name,
                user: fields.text("user")?,
                extra_args: fields.texts("extra_args")?.unwrap_or_default(),
            });
        }
    }
    Err(invalid!(
        "`{path}` needs `become`, `docker`, `podman` or `lxc`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use wexec_client::BecomeMethod;

    #[test]
    fn every_key_reaches_the_route() {
        let host = json!({
            "ssh": "web1", "port": 2222, "user": "ann", "identity_files": ["key"], "password": "a",
            "ssh_args": ["-4"], "host_key_checking": false, "connect_timeout": 3,
            "steps": [
                {"become": "app", "method": "su", "password": "b", "program": "/su", "flags": ["-l"]},
                {"lxc": "box", "user": "c"},
                {"podman": "pod", "user": "d", "extra_args": ["--remote"]},
            ],
        });
        let login = Login {
            retries: 0,
            host: "web1".into(),
            port: Some(2222),
            user: Some("ann".into()),
            identity_files: vec!["key".into()],
            password: Some("a".to_owned().into()),
            ssh_args: vec!["-4".into()],
            host_key_checking: Some(false),
            connect_timeout: Some(Duration::from_secs(3)),
            ..Login::default()
        };
        let expected = Route::ssh(login)
            .then(Step::Become(Become {
                method: BecomeMethod::Su,
                user: "app".into(),
                password: Some("b".to_owned().into()),
                program: Some("/su".into()),
                flags: Some(vec!["-l".into()]),
            }))
            .then(Step::Lxc {
                container: "box".into(),
                user: Some("c".into()),
            })
            .then(Step::Container {
                runtime: Runtime::Podman,
                name: "pod".into(),
                user: Some("d".into()),
                extra_args: vec!["--remote".into()],
            });
        assert_eq!(Target::parse(host).unwrap().route(), expected);
    }

    #[test]
    fn a_host_is_this_machine_only_if_it_says_so() {
        let route = |host| Target::parse(host).map(|target| target.route());
        assert_eq!(route(json!("localhost")), Ok(Route::local()));
        assert_eq!(route(json!({"local": true})), Ok(Route::local()));
        let over_ssh = Route::ssh(Login::new("localhost"));
        assert_eq!(route(json!({"ssh": "localhost"})), Ok(over_ssh));
        for unclear in [
            json!({}),
            json!({"ssh": null}),
            json!({"local": false}),
            json!({"local": true, "ssh": "web1"}),
            json!({"local": true, "steps": [{"become": "root", "lxc": "box"}]}),
        ] {
            assert!(route(unclear.clone()).is_err(), "{unclear}");
        }
    }
}

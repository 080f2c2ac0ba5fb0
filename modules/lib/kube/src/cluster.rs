//! An API server, and finding out which kinds it serves.

use std::cell::RefCell;
use std::collections::BTreeMap;

use wexec_sdk::api::{Answer, Client};
use wexec_sdk::{Error, Result, Value, bail};

use crate::login::{Access, Credentials};
use crate::{Resource, items, text};

/// An API server with a login. Making one sends no request.
pub struct Cluster {
    api: Client,
    server: String,
    /// The resources of each group version that was asked for.
    discovered: RefCell<BTreeMap<String, Value>>,
}

impl Cluster {
    pub(crate) fn new(api: Client, server: String) -> Cluster {
        Cluster {
            api,
            server,
            discovered: RefCell::default(),
        }
    }

    /// Uses no kubeconfig. `authority` is PEM; without it the target's trust store is used.
    pub fn with_token(host: &str, token: &str, authority: Option<Vec<u8>>) -> Result<Cluster> {
        let access = Access {
            server: host.to_owned(),
            authority,
            credentials: Credentials {
                token: Some(token.to_owned()),
                ..Credentials::default()
            },
            ..Access::default()
        };
        access.open()
    }

    /// The URL, with no slash at its end.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// For requests that [`Resource`] does not make. They are not dry runs by themselves.
    pub fn api(&self) -> &Client {
        &self.api
    }

    /// As [`Cluster::find_resource`], but a kind that is not served is an error.
    pub fn resource(&self, api_version: &str, kind: &str) -> Result<Resource> {
        let found = self.find_resource(api_version, kind)?;
        found.ok_or_else(|| self.missing(api_version, kind))
    }

    /// Says that the kind is not served.
    pub fn missing(&self, api_version: &str, kind: &str) -> Error {
        let advice = match api_version.contains('.') {
            true => "check both names, and that its CustomResourceDefinition is installed",
            false => "check both names",
        };
        let server = &self.server;
        Error::new(format!(
            "{server} has no kind {kind} in {api_version}; {advice}"
        ))
    }

    /// `kind` may also be a plural, singular or short name. Each group version costs one request,
    /// and one more each time that it lacks the kind, since that may have been added since.
    pub fn find_resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let mut discovered = self.discovered.borrow_mut();
        let known = discovered.entry(api_version.to_owned()).or_default();
        if find(known, kind).is_none() {
            *known = self.discover(api_version)?;
        }
        Ok(find(known, kind).map(|entry| Resource::new(self.api.clone(), api_version, entry)))
    }

    fn discover(&self, api_version: &str) -> Result<Value> {
        let answer = crate::resource::group_version(&self.api, "GET", api_version).answer()?;
        // The API server itself answers for an unknown group in plain text.
        if answer.status == 404
            && (answer.body["kind"] == "Status" || answer.message() == "404 page not found")
        {
            return Ok(Value::Null);
        }
        let list = success(answer)?;
        if list["kind"] != "APIResourceList" {
            let server = &self.server;
            bail!("{server} does not list the kinds of {api_version} as a Kubernetes API would");
        }
        Ok(list)
    }
}

fn find<'a>(list: &'a Value, kind: &str) -> Option<&'a Value> {
    let is_whole = |entry: &&Value| !text(&entry["name"]).contains('/');
    let mut entries = items(&list["resources"]).iter().filter(is_whole);
    let exact = entries.clone().find(|entry| entry["kind"] == kind);
    exact.or_else(|| {
        entries.find(|entry| {
            let names = [&entry["name"], &entry["singularName"]].into_iter();
            !kind.is_empty() && (names.chain(items(&entry["shortNames"]))).any(|name| name == kind)
        })
    })
}

pub(crate) fn success(answer: Answer) -> Result<Value> {
    let is_refused = answer.status == 401;
    answer.success().map_err(|error| match is_refused {
        true => error.context("the login is wrong or has expired"),
        false => error,
    })
}

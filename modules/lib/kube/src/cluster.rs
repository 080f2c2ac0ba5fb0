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

    /// Returns the client, for requests that [`Resource`] does not make. They are not dry runs by
    /// themselves.
    pub fn api(&self) -> &Client {
        &self.api
    }

    /// Finds a resource as [`Cluster::find_resource`] does, but a kind that is not served is an
    /// error.
    pub fn resource(&self, api_version: &str, kind: &str) -> Result<Resource> {
        let found = self.find_resource(api_version, kind)?;
        found.ok_or_else(|| self.missing(api_version, kind))
    }

    /// Says that the kind is not served.
    pub fn missing(&self, api_version: &str, kind: &str) -> Error {
        let server = &self.server;
        if let owners @ [_, _, ..] = &self.owners(api_version, kind)[..] {
            let owners = owners.join(" and ");
            return Error::new(format!(
                "{server} has a kind {kind} in {owners}; give one of them as api_version"
            ));
        }
        let advice = if api_version.contains('.') {
            "check both names, and that its CustomResourceDefinition is installed"
        } else {
            "check both names"
        };
        Error::new(format!(
            "{server} has no kind {kind} in {api_version}; {advice}"
        ))
    }

    /// `kind` may also be a plural, singular or short name. A version with no group, such as `v1`,
    /// means the core group, or else the one group that has the kind in that version.
    pub fn find_resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let found = self.find_in(api_version, kind)?;
        if found.is_some() || api_version.contains('/') {
            return Ok(found);
        }
        let groups = success(self.api.get("/apis").answer()?)?;
        let versions = (items(&groups["groups"]).iter()).flat_map(|it| items(&it["versions"]));
        let mut outage = None;
        for version in versions.filter(|version| version["version"] == api_version) {
            match self.find_in(text(&version["groupVersion"]), kind) {
                // An extension server that is down must not hide the kinds of the others.
                Err(error) if error.is_temporary() => outage = Some(error),
                other => _ = other?,
            }
        }
        match &self.owners(api_version, kind)[..] {
            [only] => self.find_in(only, kind),
            [] => outage.map_or(Ok(None), Err),
            _ => Ok(None),
        }
    }

    /// Finds a kind in one group version. Each group version costs one request, and one more each
    /// time that it lacks the kind, since that may have been added since.
    fn find_in(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let mut discovered = self.discovered.borrow_mut();
        let known = discovered.entry(api_version.to_owned()).or_default();
        if find(known, kind).is_none() {
            *known = self.discover(api_version)?;
        }
        Ok(find(known, kind).map(|entry| Resource::new(self.api.clone(), api_version, entry)))
    }

    /// The group versions, among those that were asked for, that have the kind in this version.
    fn owners(&self, version: &str, kind: &str) -> Vec<String> {
        let discovered = self.discovered.borrow();
        let owners = discovered.iter().filter(|(api_version, list)| {
            api_version
                .split_once('/')
                .is_some_and(|(_, own)| own == version)
                && find(list, kind).is_some()
        });
        owners.map(|(api_version, _)| api_version.clone()).collect()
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
    if answer.status != 401 {
        return answer.success();
    }
    answer
        .success()
        .map_err(|error| error.context("the login is wrong or has expired"))
}

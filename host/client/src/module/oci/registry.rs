//! One repository's part of the distribution API, and logging in to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_challenge::Challenge;
use serde_json::Value;
use ureq::http::{Method, header};
use url::{Url, form_urlencoded};
use wexec_manifest::{Digest, Secrets};

use super::credentials::{Credentials, stored_for};
use super::error::RegistryError::{self, BadAnswer};
use super::transport::{FORM_TYPE, Request, Response, Transport, origin_of};
use super::{MANIFEST_TYPE, Reference};

const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
const MAX_MESSAGE_CHARACTERS: usize = 300;
const BYTES_TYPE: &str = "application/octet-stream";
/// The types of manifest that are accepted. Without the last three, a registry would deny having
/// anything that is not a Wasm artifact.
const ANY_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
/// The one registry whose name, API and key in Docker's credentials all differ.
const HUB: (&str, &str, &str) = (
    "docker.io",
    "registry-1.docker.io",
    "https://index.docker.io/v1/",
);

pub struct Registry<'a> {
    reference: &'a Reference,
    actions: &'static str,
    /// The transport, which is made for the first request.
    transport: Option<Transport>,
    authorization: Option<String>,
    has_credentials: bool,
    /// The secrets that were sent, to be masked if a registry's error repeats them.
    secrets: Secrets,
}

impl<'a> Registry<'a> {
    /// Makes a client without connecting yet. `actions` are those of a token's scope.
    pub fn new(reference: &'a Reference, actions: &'static str) -> Registry<'a> {
        Registry {
            reference,
            actions,
            transport: None,
            authorization: None,
            has_credentials: false,
            secrets: Secrets::default(),
        }
    }

    pub fn manifest(&mut self, tag_or_digest: &str) -> Result<Vec<u8>, RegistryError> {
        let mut request = self.request(Method::GET, &format!("manifests/{tag_or_digest}"))?;
        request.accept = ANY_MANIFEST;
        let response = self.succeed(&request)?;
        let stated = stated_digest(&response);
        let manifest = response.read(MAX_DOCUMENT_BYTES)?;
        require_digest(stated, &manifest).map(|()| manifest)
    }

    /// Downloads a blob. The caller checks its digest.
    pub fn blob(&mut self, digest: Digest, size: u64) -> Result<Vec<u8>, RegistryError> {
        let request = self.request(Method::GET, &format!("blobs/{digest}"))?;
        self.succeed(&request)?.read(size)
    }

    pub fn put_blob(&mut self, bytes: &[u8]) -> Result<(), RegistryError> {
        let digest = Digest::of(bytes);
        let request = self.request(Method::HEAD, &format!("blobs/{digest}"))?;
        if self.send(&request)?.status == 200 {
            return Ok(());
        }
        let mut request = self.request(Method::POST, "blobs/uploads/")?;
        request.body = Some((BYTES_TYPE, &[]));
        let location = self.succeed(&request)?.location();
        let mut url = location.ok_or(BadAnswer("the registry did not say where to upload"))?;
        (url.query_pairs_mut()).append_pair("digest", &digest.to_string());
        self.put(Request::new(Method::PUT, url), BYTES_TYPE, bytes)
    }

    pub fn put_manifest(&mut self, manifest: &[u8]) -> Result<(), RegistryError> {
        let request = self.request(Method::PUT, &format!("manifests/{}", self.reference.tag()))?;
        self.put(request, MANIFEST_TYPE, manifest)
    }

    fn put(&mut self, request: Request, kind: &str, bytes: &[u8]) -> Result<(), RegistryError> {
        let body = Some((kind, bytes));
        let response = self.succeed(&Request { body, ..request })?;
        require_digest(stated_digest(&response), bytes)
    }

    /// Returns the host of the API, and the key of its credentials.
    fn names(&self) -> (&'a str, &'a str) {
        match self.reference.host() {
            host if host == HUB.0 || host == HUB.1 => (HUB.1, HUB.2),
            host => (host, host),
        }
    }

    fn transport(&mut self) -> Result<&Transport, RegistryError> {
        let transport =
            (self.transport.take()).map_or_else(|| Transport::to(self.names().0), Ok)?;
        Ok(self.transport.insert(transport))
    }

    fn request<'r>(&mut self, method: Method, path: &str) -> Result<Request<'r>, RegistryError> {
        let path = format!("/v2/{}/{path}", self.reference.name());
        let mut url = self.transport()?.base.clone();
        url.set_path(&path);
        Ok(Request::new(method, url))
    }

    fn succeed(&mut self, request: &Request) -> Result<Response, RegistryError> {
        let response = self.send(request)?;
        self.require_success(response)
    }

    /// Sends a request. If the registry itself asks for a login, this logs in and tries once more.
    fn send(&mut self, request: &Request) -> Result<Response, RegistryError> {
        let origin = self.transport()?.base.origin();
        let attempt = |registry: &mut Self| {
            let value = registry.authorization.clone();
            let authorization = value.as_deref().map(|value| (&origin, value));
            registry.transport()?.send(request, authorization)
        };
        let response = attempt(self)?;
        if response.status != 401 || response.url.origin() != origin {
            return Ok(response);
        }
        let headers = response.headers.get_all(header::WWW_AUTHENTICATE).iter();
        let challenges: Vec<_> = (headers.flat_map(|value| value.to_str()))
            .flat_map(Challenge::all_in)
            .collect();
        let offered = |scheme| challenges.iter().find(|it| it.scheme == scheme);
        let credentials = stored_for(self.names().1)?;
        self.has_credentials = credentials.is_some();
        let value = match (offered("bearer"), offered("basic"), credentials) {
            (Some(challenge), _, credentials) => {
                let token = self.token(challenge, credentials)?;
                format!("Bearer {}", self.secret(token))
            }
            (None, Some(_), Some(Credentials::Password { user, password })) => {
                self.basic(&user, password)
            }
            _ => return Ok(response),
        };
        self.authorization = Some(value);
        attempt(self)
    }

    fn token(
        &mut self,
        challenge: &Challenge,
        credentials: Option<Credentials>,
    ) -> Result<String, RegistryError> {
        let realm = challenge.get("realm").and_then(|url| Url::parse(url).ok());
        let realm = realm.ok_or(BadAnswer("the registry does not say where to log in"))?;
        let scope = format!("repository:{}:{}", self.reference.name(), self.actions);
        let mut pairs = vec![("scope", challenge.get("scope").unwrap_or(&scope))];
        // A push starts with a read, whose challenge asks for too little.
        if pairs[0].1.strip_suffix("pull") == scope.strip_suffix(self.actions) {
            pairs[0].1 = &scope;
        }
        pairs.extend(challenge.get("service").map(|service| ("service", service)));
        let (origin, mut request) = (realm.origin(), Request::new(Method::GET, realm));
        let (form, mut basic) = (&mut String::new(), None);
        match credentials {
            Some(Credentials::Access(token)) => return Ok(token),
            Some(Credentials::Refresh(token)) => {
                form_urlencoded::Serializer::new(&mut *form)
                    .extend_pairs(&pairs)
                    .extend_pairs([("grant_type", "refresh_token"), ("client_id", "wexec")])
                    .append_pair("refresh_token", &self.secret(token));
                request.method = Method::POST;
                request.body = Some((FORM_TYPE, form.as_bytes()));
            }
            Some(Credentials::Password { user, password }) => {
                basic = Some(self.basic(&user, password));
            }
            None => {}
        }
        if request.body.is_none() {
            request.url.query_pairs_mut().extend_pairs(&pairs);
        }
        let authorization = basic.as_deref().map(|value| (&origin, value));
        let response = self.transport()?.send(&request, authorization)?;
        let body = self.require_success(response)?.read(MAX_DOCUMENT_BYTES)?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut tokens = (["token", "access_token"].into_iter()).flat_map(|key| body[key].as_str());
        let token = tokens.find(|token| !token.is_empty());
        let missing = BadAnswer("the registry's token service gave no token");
        token.map(str::to_owned).ok_or(missing)
    }

    fn basic(&mut self, user: &str, password: String) -> String {
        let pair = format!("{user}:{}", self.secret(password));
        format!("Basic {}", self.secret(BASE64_STANDARD.encode(pair)))
    }

    fn secret(&mut self, secret: String) -> String {
        self.secrets.add(&secret);
        secret
    }

    fn require_success(&self, response: Response) -> Result<Response, RegistryError> {
        let (status, from) = (response.status, origin_of(&response.url));
        if (200..300).contains(&status) {
            return Ok(response);
        }
        let body = response.read(MAX_DOCUMENT_BYTES).unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = body["errors"][0]["message"].as_str().map(|message| {
            let masked = self.secrets.mask(message);
            let shown = masked.chars().filter(|character| !character.is_control());
            let shown = String::from_iter(shown.take(MAX_MESSAGE_CHARACTERS));
            format!(" ({shown})")
        });
        let login = format!("run `docker login {}`", self.reference.host());
        let advice = match (status, self.has_credentials) {
            (401 | 403, true) => format!("; the stored credentials do not allow it, so {login}"),
            (401 | 403, false) => format!("; no credentials are stored, so {login}"),
            (404, _) => "; check the name, and its tag or pin".to_owned(),
            _ => String::new(),
        };
        let said = said.unwrap_or_default();
        Err(RegistryError::Status(from, status, said + &advice))
    }
}

fn stated_digest(response: &Response) -> Option<Digest> {
    response.header("docker-content-digest")?.parse().ok()
}

fn require_digest(stated: Option<Digest>, bytes: &[u8]) -> Result<(), RegistryError> {
    match stated.filter(|stated| *stated != Digest::of(bytes)) {
        Some(stated) => Err(RegistryError::WrongDigest(stated)),
        None => Ok(()),
    }
}

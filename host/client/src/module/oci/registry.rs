//! One repository's part of the distribution API, and logging in to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_challenge::Challenge;
use serde_json::Value;
use ureq::http::{Method, header};
use url::{Url, form_urlencoded};
use wexec_manifest::{Digest, MASK};

use super::credentials::{Credentials, stored_for};
use super::transport::{Answer, FORM_TYPE, Request, Transport, origin_of};
use super::{MANIFEST_TYPE, Reference};

const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
const MAX_MESSAGE_CHARACTERS: usize = 300;
const BYTES_TYPE: &str = "application/octet-stream";
/// The others are asked for so that a registry does not deny having what is not a Wasm artifact.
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
    /// Made for the first request.
    transport: Option<Transport>,
    authorization: Option<String>,
    has_credentials: bool,
    /// A registry's error may repeat them.
    secrets: Vec<String>,
}

impl<'a> Registry<'a> {
    /// Does not connect yet. `actions` are those of a token's scope.
    pub fn new(reference: &'a Reference, actions: &'static str) -> Registry<'a> {
        Registry {
            reference,
            actions,
            transport: None,
            authorization: None,
            has_credentials: false,
            secrets: Vec::new(),
        }
    }

    pub fn manifest(&mut self, tag_or_digest: &str) -> Result<Vec<u8>, String> {
        let mut request = self.request(Method::GET, &format!("manifests/{tag_or_digest}"))?;
        request.accept = ANY_MANIFEST;
        let answer = self.succeed(&request)?;
        let stated = stated_digest(&answer);
        let manifest = answer.read(MAX_DOCUMENT_BYTES)?;
        require_digest(stated, &manifest).map(|()| manifest)
    }

    /// The caller checks the digest.
    pub fn blob(&mut self, digest: Digest, size: u64) -> Result<Vec<u8>, String> {
        let request = self.request(Method::GET, &format!("blobs/{digest}"))?;
        self.succeed(&request)?.read(size)
    }

    pub fn put_blob(&mut self, bytes: &[u8]) -> Result<(), String> {
        let digest = Digest::of(bytes);
        let request = self.request(Method::HEAD, &format!("blobs/{digest}"))?;
        if self.send(&request)?.status == 200 {
            return Ok(());
        }
        let mut request = self.request(Method::POST, "blobs/uploads/")?;
        request.body = Some((BYTES_TYPE, &[]));
        let location = self.succeed(&request)?.location();
        let mut url = location.ok_or("the registry did not say where to upload")?;
        (url.query_pairs_mut()).append_pair("digest", &digest.to_string());
        self.put(Request::new(Method::PUT, url), BYTES_TYPE, bytes)
    }

    pub fn put_manifest(&mut self, manifest: &[u8]) -> Result<(), String> {
        let request = self.request(Method::PUT, &format!("manifests/{}", self.reference.tag()))?;
        self.put(request, MANIFEST_TYPE, manifest)
    }

    fn put(&mut self, request: Request, kind: &str, bytes: &[u8]) -> Result<(), String> {
        let body = Some((kind, bytes));
        let answer = self.succeed(&Request { body, ..request })?;
        require_digest(stated_digest(&answer), bytes)
    }

    /// The host of the API, and the key of its credentials.
    fn names(&self) -> (&'a str, &'a str) {
        match self.reference.host() {
            host if host == HUB.0 || host == HUB.1 => (HUB.1, HUB.2),
            host => (host, host),
        }
    }

    fn transport(&mut self) -> Result<&Transport, String> {
        let transport =
            (self.transport.take()).map_or_else(|| Transport::to(self.names().0), Ok)?;
        Ok(self.transport.insert(transport))
    }

    fn request<'r>(&mut self, method: Method, path: &str) -> Result<Request<'r>, String> {
        let path = format!("/v2/{}/{path}", self.reference.name());
        let mut url = self.transport()?.base.clone();
        url.set_path(&path);
        Ok(Request::new(method, url))
    }

    fn succeed(&mut self, request: &Request) -> Result<Answer, String> {
        let answer = self.send(request)?;
        self.require_success(answer)
    }

    /// Logs in if the registry itself asks for that, and then tries once more.
    fn send(&mut self, request: &Request) -> Result<Answer, String> {
        let origin = self.transport()?.base.origin();
        let attempt = |registry: &mut Self| {
            let value = registry.authorization.clone();
            let authorization = value.as_deref().map(|value| (&origin, value));
            registry.transport()?.send(request, authorization)
        };
        let answer = attempt(self)?;
        if answer.status != 401 || answer.url.origin() != origin {
            return Ok(answer);
        }
        let headers = answer.headers.get_all(header::WWW_AUTHENTICATE).iter();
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
            _ => return Ok(answer),
        };
        self.authorization = Some(value);
        attempt(self)
    }

    fn token(
        &mut self,
        challenge: &Challenge,
        credentials: Option<Credentials>,
    ) -> Result<String, String> {
        let realm = challenge.get("realm").and_then(|url| Url::parse(url).ok());
        let realm = realm.ok_or("the registry does not say where to log in")?;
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
        let answer = self.transport()?.send(&request, authorization)?;
        let body = self.require_success(answer)?.read(MAX_DOCUMENT_BYTES)?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut tokens = (["token", "access_token"].into_iter()).flat_map(|key| body[key].as_str());
        let token = tokens.find(|token| !token.is_empty());
        Ok(token
            .ok_or("the registry's token service gave no token")?
            .to_owned())
    }

    fn basic(&mut self, user: &str, password: String) -> String {
        let pair = format!("{user}:{}", self.secret(password));
        format!("Basic {}", self.secret(BASE64_STANDARD.encode(pair)))
    }

    fn secret(&mut self, secret: String) -> String {
        self.secrets
            .extend((!secret.is_empty()).then(|| secret.clone()));
        secret
    }

    fn require_success(&self, answer: Answer) -> Result<Answer, String> {
        let (status, from) = (answer.status, origin_of(&answer.url));
        if (200..300).contains(&status) {
            return Ok(answer);
        }
        let body = answer.read(MAX_DOCUMENT_BYTES).unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = body["errors"][0]["message"].as_str().map(|message| {
            let mask = |text: String, secret: &String| text.replace(secret, MASK);
            let masked = self.secrets.iter().rev().fold(message.to_owned(), mask);
            let shown = masked.chars().filter(|character| !character.is_control());
            format!(
                " ({})",
                String::from_iter(shown.take(MAX_MESSAGE_CHARACTERS))
            )
        });
        let login = format!("run `docker login {}`", self.reference.host());
        let advice = match (status, self.has_credentials) {
            (401 | 403, true) => format!("; the stored credentials do not allow it, so {login}"),
            (401 | 403, false) => format!("; no credentials are stored, so {login}"),
            (404, _) => "; check the name, and its tag or pin".to_owned(),
            _ => String::new(),
        };
        let said = said.unwrap_or_default();
        Err(format!("{from} answered {status}{said}{advice}"))
    }
}

fn stated_digest(answer: &Answer) -> Option<Digest> {
    answer.header("docker-content-digest")?.parse().ok()
}

fn require_digest(stated: Option<Digest>, bytes: &[u8]) -> Result<(), String> {
    match stated.filter(|stated| *stated != Digest::of(bytes)) {
        Some(stated) => Err(format!(
            "the registry gives {stated} for bytes with another digest"
        )),
        None => Ok(()),
    }
}

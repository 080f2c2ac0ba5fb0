//! OCI registries in a lab: the real one with a password, and a stand-in that hands out tokens.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::json;
use wexec_manifest::Digest;

use crate::{HOME, Lab, Running, wait_until, web};

pub const USER: &str = "pusher";
pub const PASSWORD: &str = "s3cret:Pa55";
/// `USER:PASSWORD` in base64.
pub const AUTH: &str = "cHVzaGVyOnMzY3JldDpQYTU1";
pub const REFRESH_TOKEN: &str = "refresh-7c1e";

/// Stores the password as `docker login` does.
pub fn log_in(lab: &Lab, host: &str) {
    let config = json!({"auths": {host: {"auth": AUTH}}});
    lab.write(format!("{HOME}/.docker/config.json"), config.to_string());
}

/// Serves port 5000 until it is dropped; with TLS, by the certificate `server.pem`.
pub fn start(lab: &Lab, with_tls: bool) -> Running {
    lab.sh(&format!(
        "htpasswd -Bbc -C 4 /srv/htpasswd {USER} {PASSWORD}"
    ));
    let mut config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": "/srv/registry"}},
        "http": {"addr": ":5000"},
        "auth": {"htpasswd": {"realm": "lab", "path": "/srv/htpasswd"}},
    });
    if with_tls {
        config["http"]["tls"] = json!({"certificate": "server.pem", "key": "server.key"});
    }
    lab.write("/srv/registry.yml", config.to_string());
    let registry = lab.program("docker-registry");
    let running = registry.args(["serve", "/srv/registry.yml"]).spawn();
    let listens = || lab.inside(|| TcpStream::connect("127.0.0.1:5000")).is_ok();
    wait_until("the registry listens", listens);
    running
}

pub const TOKEN_REGISTRY: &str = "127.0.0.1:5001";
const TOKEN_SERVICE: &str = "127.0.0.1:5002";
const STORAGE: &str = "127.0.0.1:5003";

/// A registry for the repository `m`, which anyone may pull from unless `is_private`. Its tokens and
/// its blobs are each at another origin.
pub struct TokenRegistry(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// By digest or tag.
    pub content: HashMap<String, Vec<u8>>,
    pub is_private: bool,
    /// Where blobs are said to be, in place of the storage.
    pub redirect: Option<String>,
    /// The `Authorization` of each request to the storage.
    pub seen_by_storage: Vec<String>,
}

struct Request {
    method: String,
    target: String,
    authorization: String,
    body: Vec<u8>,
}

/// The status, a line of header, and the body.
type Answer = (u16, String, Vec<u8>);

impl TokenRegistry {
    pub fn start(lab: &Lab) -> TokenRegistry {
        let state = Arc::<Mutex<State>>::default();
        for (address, answer) in [
            (TOKEN_REGISTRY, api as fn(&mut State, Request) -> Answer),
            (TOKEN_SERVICE, tokens),
            (STORAGE, storage),
        ] {
            let listener = lab.inside(|| TcpListener::bind(address));
            let (listener, state) = (listener.expect("a free port"), state.clone());
            std::thread::spawn(move || {
                for mut stream in listener.incoming().flatten() {
                    let Ok(request) = read(&stream) else { continue };
                    let (status, header, body) =
                        answer(&mut state.lock().expect("no panic"), request);
                    let head = format!(
                        "HTTP/1.1 {status} Some\r\nConnection: close\r\n{header}Content-Length: {}\r\n\r\n",
                        body.len()
                    );
                    let _ = stream.write_all(&[head.into_bytes(), body].concat());
                }
            });
        }
        TokenRegistry(state)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no panic")
    }
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let head = web::read_head(&mut reader)?;
    let header = |name| web::header(&head, name);
    let mut body = vec![0; header("content-length").map_or(0, |n| n.parse().expect("a number"))];
    reader.read_exact(&mut body)?;
    let mut words = head.split(' ');
    Ok(Request {
        method: words.next().unwrap_or_default().to_owned(),
        target: words.next().unwrap_or_default().to_owned(),
        authorization: header("authorization").unwrap_or_default().to_owned(),
        body,
    })
}

fn bare(status: u16) -> Answer {
    (status, String::new(), Vec::new())
}

fn elsewhere(status: u16, url: String) -> Answer {
    (status, format!("Location: {url}\r\n"), Vec::new())
}

fn api(state: &mut State, request: Request) -> Answer {
    let reads = matches!(&*request.method, "GET" | "HEAD");
    let actions = if reads { "pull" } else { "pull,push" };
    if !request
        .authorization
        .starts_with(&format!("Bearer may-{actions}"))
    {
        let challenge = format!(
            "WWW-Authenticate: Bearer realm=\"http://{TOKEN_SERVICE}/token\",service=\"lab\",scope=\"repository:m:{actions}\"\r\n"
        );
        return (401, challenge, Vec::new());
    }
    let (kind, name) = request.target.rsplit_once('/').unwrap_or_default();
    match (&*request.method, kind) {
        ("POST", "/v2/m/blobs/uploads") => elsewhere(202, format!("http://{STORAGE}/new?id=1")),
        ("GET" | "HEAD", "/v2/m/blobs") => {
            let host = state.redirect.as_deref().unwrap_or(STORAGE);
            elsewhere(307, format!("http://{host}/{name}"))
        }
        ("PUT", "/v2/m/manifests") => {
            for key in [name.to_owned(), Digest::of(&request.body).to_string()] {
                state.content.insert(key, request.body.clone());
            }
            bare(201)
        }
        ("GET", "/v2/m/manifests") => stored(state, name),
        _ => bare(404),
    }
}

fn tokens(state: &mut State, request: Request) -> Answer {
    let asked = format!(
        "{}&{}",
        request.target,
        String::from_utf8_lossy(&request.body)
    );
    let has = |pair: &str| asked.split(['?', '&']).any(|given| given == pair);
    let is_known = request.authorization == format!("Basic {AUTH}")
        || (has("grant_type=refresh_token") && has(&format!("refresh_token={REFRESH_TOKEN}")));
    let is_anonymous = request.authorization.is_empty() && request.body.is_empty();
    if !has("service=lab") || !(is_known || (is_anonymous && !state.is_private)) {
        let message = format!("\u{1b}[2Jno such login: {}", request.authorization);
        let body = json!({"errors": [{"message": message}]});
        return (401, String::new(), body.to_string().into());
    }
    let may_push = is_known && has("scope=repository%3Am%3Apull%2Cpush");
    let token = if may_push {
        "may-pull,push"
    } else {
        "may-pull"
    };
    let key = if request.body.is_empty() {
        "token"
    } else {
        "access_token"
    };
    (200, String::new(), json!({key: token}).to_string().into())
}

fn storage(state: &mut State, request: Request) -> Answer {
    state.seen_by_storage.push(request.authorization);
    let Some(hex) = request.target.strip_prefix("/new?id=1&digest=sha256%3A") else {
        return stored(state, &request.target[1..]);
    };
    state.content.insert(format!("sha256:{hex}"), request.body);
    bare(201)
}

fn stored(state: &State, name: &str) -> Answer {
    (state.content.get(name)).map_or(bare(404), |bytes| (200, String::new(), bytes.clone()))
}

//! A real etcd and kube-apiserver in a lab. No controllers run, so nothing fills in a status,
//! collects garbage or finishes deleting a namespace.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::{Lab, PATIENCE, Program, Running, WORK, built, wait_until};

/// Of the user `alice`, who may do anything.
pub const ADMIN_TOKEN: &str = "alice-3f9c1b7e5d";
/// Of the user `eve`, who has no role.
pub const WEAK_TOKEN: &str = "eve-8a2d4c6f0b";

/// As [`lab!`](crate::lab!), but also returns from the test if the servers are not installed.
#[macro_export]
macro_rules! kube_lab {
    () => {
        match $crate::kube::installed() {
            Ok(()) => $crate::lab!(),
            Err(why) => return $crate::cannot_run(&why),
        }
    };
}

/// A program that `cargo xtask test` installs from conda-forge.
pub fn program(name: &str) -> PathBuf {
    built::root().join("target/conda/bin").join(name)
}

/// An error says what is missing.
pub fn installed() -> Result<(), String> {
    let mut needed = ["etcd", "kube-apiserver", "kubectl"].into_iter();
    match needed.find(|name| !program(name).exists()) {
        Some(name) => Err(format!(
            "{name} is not installed; install micromamba, and run `cargo xtask test`"
        )),
        None => Ok(()),
    }
}

/// Its folder has `kubeconfig` (alice), `ca.crt`, `api.crt` and `api.key` (for 127.0.0.1 and
/// localhost), and `bob.crt` and `bob.key` (who may do anything). It stops when it is dropped.
pub struct ApiServer<'a> {
    lab: &'a Lab,
    tls: Arc<ClientConfig>,
    port: u16,
    /// Such as `https://127.0.0.1:16443`.
    pub url: String,
    /// An absolute path in the lab.
    pub folder: String,
    /// An absolute path in the lab.
    pub kubeconfig: String,
    servers: [Running; 2],
}

impl<'a> ApiServer<'a> {
    /// Starts one in the folder `name`, and waits until it is ready.
    pub fn start(lab: &'a Lab, name: &str) -> ApiServer<'a> {
        let [server] = ApiServer::start_all(lab, [name]);
        server
    }

    /// Starts several at once, each with its own authority. Call it once in a lab.
    pub fn start_all<const N: usize>(lab: &'a Lab, names: [&str; N]) -> [ApiServer<'a>; N] {
        let mut servers = std::array::from_fn(|at| ApiServer::spawn(lab, names[at], at as u16));
        servers.iter_mut().for_each(ApiServer::wait_until_ready);
        servers
    }

    fn spawn(lab: &'a Lab, name: &str, index: u16) -> ApiServer<'a> {
        let (folder, port) = (format!("{WORK}/{name}"), 16443 + index);
        let url = format!("https://127.0.0.1:{port}");
        lab.sh(&format!(
            r#"mkdir {folder}; cd {folder}
            new() {{ n=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $n.key -out $n.crt -subj "$@"; }}
            signed() {{ new "$@" -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE; }}
            new ca /CN={name}-ca; signed bob /CN=bob/O=system:masters
            signed api /CN=api -addext subjectAltName=IP:127.0.0.1,DNS:localhost
            printf '%s\n' {ADMIN_TOKEN},alice,1,system:masters {WEAK_TOKEN},eve,2 > tokens.csv"#
        ));
        let kubeconfig = format!("{folder}/kubeconfig");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority": "ca.crt"}}],
            "users": [{"name": "alice", "user": {"token": ADMIN_TOKEN}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": "alice"}}],
        });
        lab.write(&kubeconfig, config.to_string());

        let serve = |name: &str, flags: String| {
            let script = format!(r#"exec "$0" {flags} > {name}.log 2>&1"#);
            let shell = lab.program("sh").args(["-c", &script]).arg(program(name));
            // Collecting garbage less often leaves more of the CPU to the tests.
            shell.env("GOGC", "400").current_dir(&folder).spawn()
        };
        let [store, peers] =
            [12379, 12479].map(|port| format!("http://127.0.0.1:{}", port + index));
        let etcd = format!(
            "--data-dir etcd --listen-client-urls {store} --advertise-client-urls {store} \
             --listen-peer-urls {peers}"
        );
        // The watch cache needs a newer etcd than conda-forge has.
        let api = format!(
            "--etcd-servers {store} --watch-cache=false --bind-address 127.0.0.1 \
             --secure-port {port} --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
             --service-cluster-ip-range 10.0.0.0/24 --tls-cert-file api.crt \
             --tls-private-key-file api.key --client-ca-file ca.crt --token-auth-file tokens.csv \
             --authorization-mode RBAC --service-account-issuer test \
             --service-account-key-file api.crt --service-account-signing-key-file api.key \
             --enable-priority-and-fairness=false --disable-admission-plugins ServiceAccount"
        );
        ApiServer {
            servers: [serve("etcd", etcd), serve("kube-apiserver", api)],
            tls: trusting(&lab.read_bytes(format!("{folder}/ca.crt"))),
            lab,
            port,
            url,
            folder,
            kubeconfig,
        }
    }

    fn wait_until_ready(&mut self) {
        wait_until("the API server is ready", || {
            if !self.servers.iter_mut().all(Running::is_running) {
                panic!("{}", self.lab.sh(&format!("tail {}/*.log", self.folder)));
            }
            let answers = |path| matches!(self.exchange("GET", path, &Value::Null), Ok((200, _)));
            answers("/readyz") && answers("/api/v1/namespaces/default")
        });
    }

    /// kubectl as alice. `arguments` are split as a shell splits them. [`ApiServer::request`]
    /// costs far less.
    pub fn kubectl(&self, arguments: &str) -> Program<'a> {
        (self.lab.program(program("kubectl")))
            .args(["--kubeconfig", &self.kubeconfig])
            .args(shlex::split(arguments).expect("quotes are closed"))
    }

    /// One request as alice: the status, and the body if it is JSON. A PATCH is a merge patch.
    /// Any thread may call it.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        (self.exchange(method, path, body)).unwrap_or_else(|e| panic!("{method} {path}: {e}"))
    }

    /// As [`ApiServer::request`], and it must succeed.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.request(method, path, body);
        assert!(status < 300, "{method} {path}: {status} {answer}");
        answer
    }

    /// `None` for a 404.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.request("GET", path, &Value::Null) {
            (200, object) => Some(object),
            (404, _) => None,
            (status, answer) => panic!("GET {path}: {status} {answer}"),
        }
    }

    /// Merges `status` into that of the object at `path`.
    #[track_caller]
    pub fn set_status(&self, path: &str, status: Value) {
        let patch = json!({"status": status});
        self.send("PATCH", &format!("{path}/status"), &patch);
    }

    /// Installs [`definition`]s, and waits until their kinds are served.
    pub fn install(&self, definitions: &[Value]) {
        let all = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        for definition in definitions {
            self.send("POST", all, definition);
        }
        for spec in definitions.iter().map(|definition| &definition["spec"]) {
            let [group, version] = [&spec["group"], &spec["versions"][0]["name"]]
                .map(|name| name.as_str().expect("it is text"));
            wait_until("a new kind is served", || {
                let list = self.get(&format!("/apis/{group}/{version}"));
                let list = list.unwrap_or_default();
                let mut served = list["resources"].as_array().into_iter().flatten();
                served.any(|entry| entry["name"] == spec["names"]["plural"])
            });
        }
    }

    fn exchange(&self, method: &str, path: &str, body: &Value) -> anyhow::Result<(u16, Value)> {
        let (lab, port) = (self.lab, self.port);
        let socket = lab.inside(|| TcpStream::connect(("127.0.0.1", port)))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_nodelay(true)?;
        let session = ClientConnection::new(self.tls.clone(), "localhost".try_into()?)?;
        let mut stream = StreamOwned::new(session, socket);
        let body = match body {
            Value::Null => String::new(),
            body => body.to_string(),
        };
        let form = match method {
            "PATCH" => "merge-patch+json",
            _ => "json",
        };
        // HTTP/1.0, so that the answer is not in chunks.
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\
             Content-Type: application/{form}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let status = answer.split(' ').nth(1).unwrap_or_default().parse()?;
        let (_, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        Ok((status, serde_json::from_str(body).unwrap_or_default()))
    }
}

pub(crate) fn trusting(pem: &[u8]) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    let authority = CertificateDer::from_pem_slice(pem).expect("openssl wrote PEM");
    roots.add(authority).expect("it is a certificate");
    #[allow(deprecated, reason = "it is the provider that wexec is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.expect("ring has them").with_root_certificates(roots);
    Arc::new(config.with_no_client_auth())
}

/// A CustomResourceDefinition that takes any fields, and has a status subresource.
pub fn definition(api_version: &str, kind: &str, plural: &str, is_namespaced: bool) -> Value {
    let (group, version) = api_version.split_once('/').expect("it has a group");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
            "names": {"plural": plural, "kind": kind},
            "versions": [{
                "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}

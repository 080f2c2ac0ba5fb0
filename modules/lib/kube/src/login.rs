//! The parameters that say which server to reach, and as whom.

use std::path::{Path, PathBuf};

use wexec_sdk::api::Client;
use wexec_sdk::{Result, Value, bail, files, system, task};

use crate::Cluster;
use crate::kubeconfig::Kubeconfig;

const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The variables of refused parameters. To overlook one would take another way, or other rights.
const REFUSED_VARIABLES: [(&str, &str); 2] = [
    ("K8S_AUTH_PROXY", "set https_proxy"),
    (
        "K8S_AUTH_IMPERSONATE_GROUPS",
        "only a user can be impersonated",
    ),
];

/// Every way to log in. Flatten it into a module's arguments.
#[derive(wexec_sdk::Args, Default, Clone)]
#[args(
    together = ["username", "password"],
    together = ["client_cert", "client_key"],
    refused(
        proxy = "set https_proxy in the task's `environment`",
        no_proxy = "set no_proxy in the task's `environment`",
        proxy_headers = "put the proxy's user and password in https_proxy, in the task's `environment`",
        persist_config = "the kubeconfig is never written",
        impersonate_groups = "only a user can be impersonated",
    )
)]
pub struct Login {
    /// A kubeconfig: its path on the target, several with `:` between them, or its content as a
    /// mapping. By default the account of the pod, or `$KUBECONFIG`, or `~/.kube/config`.
    #[arg(alias = "hub_kubeconfig", env = "K8S_AUTH_KUBECONFIG")]
    pub kubeconfig: Option<Value>,
    /// The kubeconfig's context, if not its current one.
    #[arg(env = "K8S_AUTH_CONTEXT")]
    pub context: Option<String>,
    /// The API server's URL. With a token, password or client certificate, no kubeconfig is read.
    #[arg(env = "K8S_AUTH_HOST")]
    pub host: Option<String>,
    /// A bearer token.
    #[arg(secret, env = "K8S_AUTH_API_KEY")]
    pub api_key: Option<String>,
    /// The user, for basic authentication.
    #[arg(env = "K8S_AUTH_USERNAME")]
    pub username: Option<String>,
    /// That user's password.
    #[arg(secret, env = "K8S_AUTH_PASSWORD")]
    pub password: Option<String>,
    /// A PEM file with the client's certificate.
    #[arg(alias = "cert_file", env = ["K8S_AUTH_CERT_FILE", "K8S_AUTH_CLIENT_CERT"])]
    pub client_cert: Option<PathBuf>,
    /// A PEM file with that certificate's key.
    #[arg(alias = "key_file", env = ["K8S_AUTH_KEY_FILE", "K8S_AUTH_CLIENT_KEY"])]
    pub client_key: Option<PathBuf>,
    /// A PEM file with the authorities to trust.
    #[arg(alias = "ssl_ca_cert", env = ["K8S_AUTH_SSL_CA_CERT", "K8S_AUTH_CA_CERT"])]
    pub ca_cert: Option<PathBuf>,
    /// Whether to check the server's certificate. It is checked unless the kubeconfig says not to.
    #[arg(alias = "verify_ssl", env = ["K8S_AUTH_VERIFY_SSL", "K8S_AUTH_VALIDATE_CERTS"])]
    pub validate_certs: Option<bool>,
    /// The user to act as.
    #[arg(env = "K8S_AUTH_IMPERSONATE_USER")]
    pub impersonate_user: Option<String>,
}

/// A login with its files read and its programs run.
#[derive(Default)]
pub(crate) struct Access {
    pub server: String,
    pub authority: Option<Vec<u8>>,
    pub is_unchecked: bool,
    pub credentials: Credentials,
}

#[derive(Default, PartialEq)]
pub(crate) struct Credentials {
    pub token: Option<String>,
    pub basic: Option<(String, String)>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub act_as: Option<String>,
}

impl Login {
    /// A login by this kubeconfig (a path or a mapping) alone, whatever `K8S_AUTH_*` say.
    pub fn from_kubeconfig(kubeconfig: Value, context: Option<String>) -> Login {
        Login {
            kubeconfig: Some(kubeconfig),
            context,
            ..Login::default()
        }
    }

    /// Reads the files and runs the credential plugin. It sends no request.
    pub fn connect(&self) -> Result<Cluster> {
        for (name, advice) in REFUSED_VARIABLES {
            if given(&system::var(name)?).is_some() {
                bail!("{name} is not supported; {advice}");
            }
        }
        let own = self.credentials()?;
        let has_own = own != Credentials::default();
        let host = given(&self.host);
        let mut access = if host.is_some() && has_own {
            Access::default()
        } else {
            self.stored(!has_own)?
        };
        // They replace the kubeconfig's whole user, whose certificate would win over a token.
        if has_own {
            access.credentials = own;
        }
        access.server = host.unwrap_or(access.server);
        if let Some(path) = &self.ca_cert {
            (access.authority, access.is_unchecked) = (Some(read("ca_cert", path)?), false);
        }
        if let Some(validate) = self.validate_certs {
            access.is_unchecked = !validate;
        }
        access.credentials.act_as = given(&self.impersonate_user).or(access.credentials.act_as);
        access.open()
    }

    fn credentials(&self) -> Result<Credentials> {
        // Going on would act as the kubeconfig's user, who may have far more rights.
        if (self.api_key.as_ref()).is_some_and(|token| token.trim().is_empty()) {
            bail!("api_key is empty; give a token, or leave it out");
        }
        let identity = match self.client_cert.as_ref().zip(self.client_key.as_ref()) {
            Some((cert, key)) => Some((read("client_cert", cert)?, read("client_key", key)?)),
            None => None,
        };
        Ok(Credentials {
            token: self.api_key.clone(),
            basic: given(&self.username).zip(self.password.clone()),
            identity,
            act_as: None,
        })
    }

    fn stored(&self, with_user: bool) -> Result<Access> {
        let context = given(&self.context);
        if self.kubeconfig.is_none()
            && context.is_none()
            && let Some(access) = of_pod()?
        {
            return Ok(access);
        }
        let kubeconfig = match &self.kubeconfig {
            Some(named) => Some(Kubeconfig::named(named)?),
            None => Kubeconfig::usual()?,
        };
        match (kubeconfig, context) {
            (Some(kubeconfig), context) => kubeconfig.access(context.as_deref(), with_user),
            (None, Some(context)) => {
                bail!("there is no kubeconfig to find the context {context} in")
            }
            (None, None) if given(&self.host).is_some() => Ok(Access::default()),
            (None, None) => bail!(
                "no cluster is named: give `kubeconfig`, or `host` and `api_key`; \
                 neither $KUBECONFIG nor ~/.kube/config leads to a file"
            ),
        }
    }
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

pub(crate) fn read(what: &str, path: &Path) -> Result<Vec<u8>> {
    files::read(path).map_err(|error| error.context(what))
}

/// Returns the pod's service account, or `None` outside a pod and in one that has no account.
fn of_pod() -> Result<Option<Access>> {
    let [host, port] =
        ["HOST", "PORT"].map(|end| system::var(&format!("KUBERNETES_SERVICE_{end}")));
    let Some((host, port)) = given(&host?).zip(given(&port?)) else {
        return Ok(None);
    };
    if !files::exists(Path::new(POD_ACCOUNT).join("token"))? {
        return Ok(None);
    }
    let file = |name| read("the pod's account", &Path::new(POD_ACCOUNT).join(name));
    Ok(Some(Access {
        server: if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        },
        authority: Some(file("ca.crt")?),
        is_unchecked: false,
        credentials: Credentials {
            token: Some(String::from_utf8(file("token")?)?),
            ..Credentials::default()
        },
    }))
}

impl Access {
    pub(crate) fn open(self) -> Result<Cluster> {
        let server = match self.server.trim().trim_end_matches('/') {
            "" => bail!("the cluster's address is empty"),
            url if url.contains("://") => url.to_owned(),
            address => format!("https://{address}"),
        };
        let credentials = self.credentials;
        let api = Client::new(&server).configure(|mut request| {
            if let Some(pem) = self.authority {
                request = request.authorities(pem);
            }
            if let Some((certificate, key)) = credentials.identity {
                task::keep_secret(&String::from_utf8_lossy(&key));
                request = request.identity([certificate, key].join(&b'\n'));
            }
            if let Some(user) = credentials.act_as {
                request = request.header("impersonate-user", user);
            }
            // The server takes the name of the field manager from this.
            (request.header("user-agent", "wexec")).verify(!self.is_unchecked)
        });
        let api = match (credentials.token, credentials.basic) {
            (Some(token), _) => api.bearer(&token),
            (None, Some((user, password))) => api.basic(&user, &password),
            (None, None) => api,
        };
        Ok(Cluster::new(api, server))
    }
}

//! Finding and reading kubeconfig files.

use std::path::{Path, PathBuf};

use wexec_sdk::{Error, Result, Value, bail, files, system, task};

use crate::login::{Access, Credentials, read};
use crate::{credential_plugin, decode, items, text, yaml};

const CLUSTER_KEYS: [&str; 6] = [
    "server",
    "certificate-authority",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "disable-compression",
    "extensions",
];
const USER_KEYS: [&str; 11] = [
    "token",
    "tokenFile",
    "username",
    "password",
    "client-certificate",
    "client-certificate-data",
    "client-key",
    "client-key-data",
    "exec",
    "as",
    "extensions",
];

/// The merged kubeconfig files. The first to have a name or a current context decides it.
pub struct Kubeconfig {
    files: Vec<File>,
    label: String,
}

struct File {
    content: Value,
    folder: PathBuf,
}

/// A cluster, user or context, and the folder that its paths start from.
pub struct Entry<'a> {
    pub fields: &'a Value,
    pub folder: &'a Path,
    label: String,
}

impl Kubeconfig {
    pub fn named(given: &Value) -> Result<Kubeconfig> {
        let content = match given {
            Value::Object(_) => given.clone(),
            Value::String(text) if text.contains('\n') || text.starts_with('{') => {
                parse(text).map_err(|error| error.context("kubeconfig"))?
            }
            Value::String(paths) if !paths.is_empty() => {
                let missing = || Error::new(format!("the kubeconfig {paths} does not exist"));
                return Kubeconfig::load(paths)?.ok_or_else(missing);
            }
            _ => bail!("kubeconfig must be a path or a mapping"),
        };
        Ok(Kubeconfig {
            files: vec![File::new(content, Path::new(""))],
            label: "the given kubeconfig".to_owned(),
        })
    }

    pub fn usual() -> Result<Option<Kubeconfig>> {
        let listed = system::var("KUBECONFIG")?.filter(|paths| !paths.is_empty());
        Kubeconfig::load(listed.as_deref().unwrap_or("~/.kube/config"))
    }

    /// Reads the files, or returns `None` if none of them exists.
    fn load(paths: &str) -> Result<Option<Kubeconfig>> {
        // The name of a file may hold a colon too, as that of an EKS cluster does.
        let whole = expand(paths)?;
        let candidates = if files::exists(&whole).unwrap_or(false) {
            vec![whole]
        } else {
            (paths.split(':').filter(|path| !path.is_empty()).map(expand)).collect::<Result<_>>()?
        };
        let mut found = Vec::new();
        for path in candidates {
            if files::exists(&path)? {
                let content = parse(&files::read_to_string(&path)?);
                let content = content.map_err(|error| error.context(path.display()))?;
                found.push(File::new(content, path.parent().unwrap_or(&path)));
            }
        }
        Ok((!found.is_empty()).then(|| Kubeconfig {
            files: found,
            label: format!("the kubeconfig {paths}"),
        }))
    }

    pub fn access(&self, context: Option<&str>, with_user: bool) -> Result<Access> {
        let mut current = (self.files.iter()).map(|file| text(&file.content["current-context"]));
        let Some(context) = context.or(current.find(|name| !name.is_empty())) else {
            bail!("{} has no current-context; give `context`", self.label);
        };
        let context = self.entry("context", context)?;
        let cluster = self.entry("cluster", text(&context.fields["cluster"]))?;
        cluster.refuse_all_but(&CLUSTER_KEYS)?;
        let Some(server) = cluster.text("server") else {
            bail!("{} has no server", cluster.label);
        };
        let mut access = Access {
            server,
            authority: cluster.bytes("certificate-authority")?,
            is_unchecked: cluster.fields["insecure-skip-tls-verify"] == true,
            credentials: Credentials::default(),
        };
        if let Some(user) = context.text("user")
            && with_user
        {
            access.credentials = self.entry("user", &user)?.credentials(&cluster, &access)?;
        }
        Ok(access)
    }

    fn entry(&self, kind: &str, name: &str) -> Result<Entry<'_>> {
        let mut known = Vec::new();
        for file in &self.files {
            for entry in items(&file.content[format!("{kind}s")]) {
                if entry["name"] == name {
                    return Ok(Entry {
                        fields: &entry[kind],
                        folder: &file.folder,
                        label: format!("the {kind} {name} of {}", self.label),
                    });
                }
                known.push(text(&entry["name"]));
            }
        }
        bail!("{} has no {kind} {name:?}; it has {known:?}", self.label)
    }
}

impl File {
    fn new(content: Value, folder: &Path) -> File {
        for entry in items(&content["users"]) {
            let secrets = ["token", "password", "client-key-data"].map(|key| &entry["user"][key]);
            (secrets.into_iter().filter_map(Value::as_str)).for_each(task::keep_secret);
        }
        let folder = folder.to_owned();
        File { content, folder }
    }
}

fn parse(text: &str) -> Result<Value> {
    match &mut yaml::documents(text)?[..] {
        [] => Ok(Value::Null),
        [content] if content.is_object() => Ok(content.take()),
        _ => bail!("a kubeconfig is one YAML mapping"),
    }
}

fn expand(path: &str) -> Result<PathBuf> {
    let Some(rest) = path.strip_prefix("~/") else {
        return Ok(path.into());
    };
    let home = match system::var("HOME")? {
        Some(home) => Some(home.into()),
        None => system::user_by_id(system::whoami().user)?.map(|user| user.home),
    };
    Ok(home.unwrap_or_else(|| "/".into()).join(rest))
}

impl Entry<'_> {
    fn text(&self, key: &str) -> Option<String> {
        match &self.fields[key] {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    fn file(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let what = format!("{key} in {}", self.label);
        let path = self.text(key).map(|path| self.folder.join(path));
        path.map(|path| read(&what, &path)).transpose()
    }

    /// Returns the bytes of `KEY-data`, or else of the file that `KEY` names.
    fn bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match self.text(&format!("{key}-data")) {
            Some(data) => decode(&data, &format!("{key}-data in {}", self.label)).map(Some),
            None => self.file(key),
        }
    }

    fn refuse_all_but(&self, known: &[&str]) -> Result<()> {
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            let advice = match key.as_str() {
                _ if known.contains(&key.as_str()) || value.is_null() || value == "" => continue,
                "auth-provider" => "use an exec credential plugin",
                "proxy-url" => "remove it, and set https_proxy in the task's `environment`",
                "tls-server-name" => "remove it, and put a name of the certificate in `server`",
                _ => "remove it",
            };
            bail!("{} has {key}, which is not supported; {advice}", self.label);
        }
        Ok(())
    }

    fn credentials(&self, cluster: &Entry, access: &Access) -> Result<Credentials> {
        self.refuse_all_but(&USER_KEYS)?;
        let from_file = self.file("tokenFile")?.map(String::from_utf8).transpose()?;
        let identity = match (self.bytes("client-certificate")?, self.bytes("client-key")?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("{} needs both a client certificate and its key", self.label),
        };
        let mut credentials = Credentials {
            token: from_file.or(self.text("token")),
            basic: self.text("username").zip(self.text("password")),
            identity,
            act_as: None,
        };
        if credentials == Credentials::default() && !self.fields["exec"].is_null() {
            let asked = credential_plugin::ask(self, cluster, access);
            credentials = asked.map_err(|error| error.context(&self.label))?;
        }
        credentials.act_as = self.text("as");
        Ok(credentials)
    }
}

//! The output of `ssh -G`, and what it means for one login.

use std::collections::HashMap;
use std::net::IpAddr;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use russh::MethodKind;

use super::account::Account;
use super::command_line;
use super::proxy::Proxy;
use super::tokens::{self, KnownHostsCommand};
use crate::algorithms::Allowed;
use crate::{ErrorKind, Login, Password, pattern};

/// Settings that only the `ssh` program has.
const UNSUPPORTED: [&str; 5] = [
    "ProxyUseFdpass",
    "BindInterface",
    "PKCS11Provider",
    "GSSAPIKeyExchange",
    "GSSAPIDelegateCredentials",
];
const DEFAULT_KEYS: [&str; 3] = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"];
const DEFAULT_USER_HOSTS: &str = "~/.ssh/known_hosts ~/.ssh/known_hosts2";
const DEFAULT_GLOBAL_HOSTS: &str = "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2";
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_KEEPALIVE: Duration = Duration::from_secs(15);

/// The values of each keyword. An empty answer stands for OpenSSH's defaults.
#[derive(Default)]
pub struct SshConfig(HashMap<String, Vec<String>>);

impl SshConfig {
    pub fn parse(text: &str) -> Self {
        let mut answer = Self::default();
        for (keyword, value) in text.lines().filter_map(|line| line.split_once(' ')) {
            let values = answer.0.entry(keyword.to_owned()).or_default();
            values.push(value.to_owned());
        }
        answer
    }

    pub fn forget_hostname(&mut self) {
        self.0.remove("hostname");
    }

    /// Returns whether a `ControlMaster` may be listening for some host. Its socket is in the same
    /// folder for all hosts, unless that is named by a token too.
    pub fn may_have_master(&self) -> bool {
        let folder = self
            .unless_none("controlpath")
            .and_then(|path| Path::new(path).parent());
        let entries = folder
            .iter()
            .flat_map(|it| it.read_dir())
            .flatten()
            .flatten();
        entries
            .flat_map(|entry| entry.file_type())
            .any(|kind| kind.is_socket())
    }

    fn all(&self, keyword: &str) -> impl Iterator<Item = &str> {
        let values = self.0.get(keyword).into_iter().flatten();
        values.map(String::as_str)
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.all(keyword).next()
    }

    pub fn unless_none(&self, keyword: &str) -> Option<&str> {
        self.get(keyword).filter(|&value| value != "none")
    }

    fn is_on(&self, keyword: &str) -> bool {
        self.get(keyword)
            .is_some_and(|value| !["no", "false", "none"].contains(&value))
    }

    fn number<T: std::str::FromStr>(&self, keyword: &str) -> Option<T> {
        self.get(keyword)?.parse().ok()
    }

    fn seconds(&self, keyword: &str) -> Option<Duration> {
        self.number(keyword)
            .filter(|&seconds| seconds > 0)
            .map(Duration::from_secs)
    }

    fn refuse_unsupported(&self) -> Result<(), ErrorKind> {
        if self.is_on("remotecommand") {
            let why = "the SSH setting RemoteCommand is not supported; turn it off for this host";
            return Err(ErrorKind::Settings(why.to_owned()));
        }
        let prefers_gssapi = self
            .get("preferredauthentications")
            .is_some_and(|it| it.starts_with("gssapi"));
        if prefers_gssapi && self.is_on("gssapiauthentication") {
            return Err(ErrorKind::Unsupported("GSSAPIAuthentication"));
        }
        if self
            .unless_none("controlpath")
            .is_some_and(|path| UnixStream::connect(path).is_ok())
        {
            return Err(ErrorKind::Unsupported(crate::system::MASTER));
        }
        let mut names = UNSUPPORTED.into_iter();
        let used = names.find(|name| self.is_on(&name.to_lowercase()));
        used.map_or(Ok(()), |name| Err(ErrorKind::Unsupported(name)))
    }

    /// Refuses a `RemoteForward` that tasks may need. A file that the run names with `-F` is
    /// written for its tasks, which would reach another service without the forward. The user's own
    /// file is also for other sessions, and may have any.
    fn refuse_remote_forward(&self, login: &Login, account: &Account) -> Result<(), ErrorKind> {
        if self.get("remoteforward").is_none() {
            return Ok(());
        }
        let real = |path: &str| std::fs::canonicalize(account.expand_tilde(path)).ok();
        match command_line::config_file(&command_line::flags(&login.ssh_args)?) {
            Some(file) if real(file) != real("~/.ssh/config") => Err(ErrorKind::Settings(format!(
                "the RemoteForward in {file} is not supported; open the tunnel with ssh before the run if tasks need it, \
                 and add -o ClearAllForwardings=yes to the SSH arguments"
            ))),
            _ => Ok(()),
        }
    }

    /// Returns the ways to authenticate that are turned on, in the order to try them.
    fn methods(&self) -> Vec<MethodKind> {
        let preferred = self.get("preferredauthentications");
        let names = preferred.unwrap_or("publickey,keyboard-interactive,password");
        let method = |name| {
            let (method, switch) = match name {
                "publickey" => (MethodKind::PublicKey, "pubkeyauthentication"),
                "password" => (MethodKind::Password, "passwordauthentication"),
                "keyboard-interactive" => (
                    MethodKind::KeyboardInteractive,
                    "kbdinteractiveauthentication",
                ),
                _ => return None,
            };
            (self.get(switch).is_none() || self.is_on(switch)).then_some(method)
        };
        names.split(',').filter_map(method).collect()
    }

    fn bind_address(&self) -> Result<Option<IpAddr>, ErrorKind> {
        let address = self.get("bindaddress").map(str::parse).transpose();
        address
            .map_err(|_| ErrorKind::Unsupported("BindAddress with a name in place of an address"))
    }

    /// Returns what `SendEnv` and `SetEnv` ask to pass on; of two values for a name, the later
    /// wins.
    fn environment(&self) -> Vec<(String, String)> {
        let wanted = |name: &str| self.all("sendenv").any(|glob| pattern::matches(glob, name));
        let set = self.all("setenv").filter_map(|pair| pair.split_once('='));
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| wanted(name))
            .chain(set.map(|(name, value)| (name.to_owned(), value.to_owned())))
            .collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    Any,
    V4,
    V6,
}

/// What to do about a host that known_hosts does not list.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UnknownKeys {
    Refuse,
    Ask,
    Accept,
    /// It is accepted, and so is one whose key has changed.
    AcceptEvenChanged,
}

/// All that one login needs to know, with the defaults filled in and the tokens expanded.
pub struct Settings {
    pub hostname: String,
    pub port: u16,
    pub family: Family,
    pub bind_address: Option<IpAddr>,
    pub proxy: Option<Proxy>,
    pub user: String,
    pub connect_timeout: Duration,
    pub keepalive_interval: Duration,
    pub keepalive_count: u16,
    pub algorithms: Allowed,
    pub environment: Vec<(String, String)>,
    pub may_prompt: bool,
    pub forwarded_agent: Option<PathBuf>,

    pub methods: Vec<MethodKind>,
    pub allows_gssapi: bool,
    pub password: Option<Password>,
    pub identity_files: Vec<PathBuf>,
    /// Whether someone chose `identity_files`, as opposed to their being OpenSSH's defaults.
    pub identities_are_named: bool,
    pub identities_only: bool,
    pub certificate_files: Vec<PathBuf>,
    pub agent: Option<PathBuf>,

    /// The host's name as in certificates: without the port.
    pub certified_name: String,
    /// The host's name as in known_hosts.
    pub known_name: String,
    pub known_hosts_command: Option<KnownHostsCommand>,
    pub revoked_host_keys: Option<PathBuf>,
    pub user_known_hosts: Vec<PathBuf>,
    pub global_known_hosts: Vec<PathBuf>,
    pub unknown_keys: UnknownKeys,
    pub hash_known_hosts: bool,
    pub trust_loopback: bool,
    pub required_rsa_size: u32,
}

impl Settings {
    pub fn new(answer: &SshConfig, login: &Login, account: &Account) -> Result<Self, ErrorKind> {
        answer.refuse_unsupported()?;
        answer.refuse_remote_forward(login, account)?;
        let hostname = answer
            .get("hostname")
            .map_or_else(|| login.host.to_lowercase(), String::from);
        let port = login.port.or(answer.number("port")).unwrap_or(22);
        let user = login.user.as_deref().or(answer.get("user"));
        let user = user.unwrap_or(&account.name);
        let alias = answer.get("hostkeyalias");
        let certified_name = alias.unwrap_or(&hostname).to_lowercase();
        let known_name = match (port, alias) {
            (22, _) | (_, Some(_)) => certified_name.clone(),
            (port, None) => format!("[{certified_name}]:{port}"),
        };
        let may_prompt = !answer.is_on("batchmode");

        let system = rustix::system::uname();
        let local_host = system.nodename().to_string_lossy();
        let jump = Proxy::jump_name(answer, login)?;
        // OpenSSH 9.6 put the jump host in the hash, and is the first to know ChannelTimeout.
        let hashed_jump = answer.get("channeltimeout").map_or("", |_| &jump);
        let port_text = port.to_string();
        let hashed = [&*local_host, &hostname, &port_text, user, hashed_jump];
        let hash = tokens::connection_hash(&hashed);
        let tokens = [
            ('%', "%"),
            ('C', &hash),
            ('d', &account.home),
            ('h', &hostname),
            ('i', &rustix::process::getuid().as_raw().to_string()),
            ('j', &jump),
            ('k', alias.unwrap_or(&login.host)),
            ('L', local_host.split('.').next().unwrap_or_default()),
            ('l', &local_host),
            ('n', &login.host),
            ('p', &port_text),
            ('r', user),
            ('u', &account.name),
        ];
        let expand = |path: &str| {
            tokens::in_path(path, &tokens).map(|path| PathBuf::from(account.expand_tilde(&path)))
        };
        let files = |keyword, default| file_list(answer.get(keyword).unwrap_or(default), account);

        let mut configured: Vec<&str> = answer.all("identityfile").collect();
        if configured.is_empty() {
            configured.extend(DEFAULT_KEYS);
        }
        let only_defaults = DEFAULT_KEYS.iter().all(|key| configured.contains(key))
            && configured.iter().all(|key| key.starts_with("~/.ssh/id_"));
        let given = login.identity_files.iter();
        let mut identity_files: Vec<PathBuf> = given
            .map(|path| match path.to_str() {
                // Ansible gives the path to ssh as an IdentityFile, so it may have tokens.
                Some(text) => expand(text).unwrap_or_else(|_| account.expand_tilde(text).into()),
                None => path.clone(),
            })
            .collect();
        if identity_files.is_empty() || !only_defaults {
            for path in configured.into_iter().filter(|&path| path != "none") {
                identity_files.push(expand(path)?);
            }
        }

        let socket = |setting: &str| match setting {
            "none" => Ok(None),
            "SSH_AUTH_SOCK" => Ok(std::env::var_os(setting).map(PathBuf::from)),
            name if name.starts_with('$') && !name.starts_with("${") => {
                Ok(std::env::var_os(&name[1..]).map(PathBuf::from))
            }
            path => expand(path).map(Some),
        };
        let agent = socket(answer.get("identityagent").unwrap_or("SSH_AUTH_SOCK"))?;

        let certificates = answer.all("certificatefile").map(expand);
        let revoked = answer.unless_none("revokedhostkeys");

        Ok(Self {
            port,
            family: match answer.get("addressfamily") {
                Some("inet") => Family::V4,
                Some("inet6") => Family::V6,
                _ => Family::Any,
            },
            user: user.to_owned(),
            connect_timeout: (login.connect_timeout.filter(|limit| !limit.is_zero()))
                .or(answer.seconds("connecttimeout"))
                .unwrap_or(DEFAULT_CONNECT_TIMEOUT),
            keepalive_interval: answer
                .seconds("serveraliveinterval")
                .unwrap_or(DEFAULT_KEEPALIVE),
            keepalive_count: answer.number("serveralivecountmax").unwrap_or(3).max(1),
            algorithms: Allowed::new(|keyword| answer.get(keyword))?,
            environment: answer.environment(),
            may_prompt,
            identity_files,
            identities_are_named: !login.identity_files.is_empty() || !only_defaults,
            identities_only: answer.is_on("identitiesonly"),
            certificate_files: certificates.collect::<Result<_, _>>()?,
            forwarded_agent: match answer.get("forwardagent").unwrap_or("no") {
                "no" => None,
                "yes" => agent.clone(),
                other => socket(other)?,
            },
            agent,
            methods: answer.methods(),
            allows_gssapi: answer.is_on("gssapiauthentication"),
            password: login.password.clone(),
            bind_address: answer.bind_address()?,
            proxy: Proxy::new(answer, login, &tokens)?,
            known_hosts_command: (answer.unless_none("knownhostscommand"))
                .map(|line| {
                    KnownHostsCommand::new(line, &[&tokens[..], &[('H', &known_name)]].concat())
                })
                .transpose()?,
            revoked_host_keys: revoked.map(expand).transpose()?,
            certified_name,
            known_name,
            user_known_hosts: files("userknownhostsfile", DEFAULT_USER_HOSTS),
            global_known_hosts: files("globalknownhostsfile", DEFAULT_GLOBAL_HOSTS),
            unknown_keys: match answer.get("stricthostkeychecking").unwrap_or("ask") {
                _ if login.host_key_checking == Some(false) => UnknownKeys::AcceptEvenChanged,
                "false" | "no" | "off" => UnknownKeys::AcceptEvenChanged,
                "accept-new" => UnknownKeys::Accept,
                "ask" if may_prompt => UnknownKeys::Ask,
                _ => UnknownKeys::Refuse,
            },
            hash_known_hosts: answer.is_on("hashknownhosts"),
            trust_loopback: answer.is_on("nohostauthenticationforlocalhost"),
            required_rsa_size: answer.number("requiredrsasize").unwrap_or(1024),
            hostname: hostname.clone(),
        })
    }
}

/// Splits a list of files. ssh prints these lists unquoted, so a relative word after an absolute
/// path continues it.
fn file_list(list: &str, account: &Account) -> Vec<PathBuf> {
    if list == "none" {
        return Vec::new();
    }
    let mut files: Vec<String> = Vec::new();
    for word in list.split(' ') {
        match files.last_mut() {
            Some(file) if file.starts_with('/') && !word.starts_with(['/', '~']) => {
                *file += &format!(" {word}")
            }
            _ => files.push(account.expand_tilde(word)),
        }
    }
    files.into_iter().map(PathBuf::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(answer: &str, login: &Login) -> Result<Settings, ErrorKind> {
        let account = Account {
            name: "ann".into(),
            home: "/home/ann".into(),
        };
        Settings::new(&SshConfig::parse(answer), login, &account)
    }

    #[test]
    fn defaults_stand_in_for_a_missing_ssh() {
        let settings = settings("", &Login::new("Web")).unwrap();
        assert_eq!(
            (&*settings.hostname, settings.port, &*settings.user),
            ("web", 22, "ann")
        );
        assert_eq!(
            settings.user_known_hosts[0],
            PathBuf::from("/home/ann/.ssh/known_hosts")
        );
        assert_eq!(settings.unknown_keys, UnknownKeys::Ask);
        assert!(!settings.identities_are_named);
    }

    #[test]
    fn paths_are_expanded_for_the_host() {
        let answer =
            "hostname real\nuser bob\nidentityfile ~/%r@%h:%p-%n%%\nuserknownhostsfile /a b/c /d\n";
        let login = Login {
            identity_files: vec!["/100%".into()],
            ..Login::new("web")
        };
        let settings = settings(answer, &login).unwrap();
        assert_eq!(
            settings.identity_files,
            ["/100%", "/home/ann/bob@real:22-web%"].map(PathBuf::from)
        );
        assert_eq!(
            settings.user_known_hosts,
            ["/a b/c", "/d"].map(PathBuf::from)
        );
    }

    #[test]
    fn an_unsupported_setting_is_refused_by_name() {
        for name in UNSUPPORTED {
            let refusal = settings(&format!("{} x", name.to_lowercase()), &Login::new("web"));
            assert!(refusal.err().unwrap().to_string().contains(name));
        }
    }
}

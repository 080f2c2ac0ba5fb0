//! Settings that could change a result, and of which wexec has only the default.

use std::collections::BTreeMap;

use wexec_manifest::PluginName;

use self::Allowed::{Among, Bool, Unless};
use super::{ConfigError, Settings};

/// The values that are accepted.
enum Allowed {
    Bool(bool),
    /// Each of its items is one of these. With none, it must not be set.
    Among(&'static [&'static str]),
    /// None of its items is one of these.
    Unless(&'static [&'static str]),
}

/// A part of Ansible whose settings cannot change a run that does not use it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// Becoming a user who may be the one that has logged in.
    BecomeSameUser,
    /// Connections to Docker containers.
    Docker,
    /// Connections that Ansible makes with Paramiko.
    Paramiko,
    /// Connections to Podman containers.
    Podman,
}

const UNSET: Allowed = Among(&[]);
const REMOVE: &str = "remove it";
const USE_AGENT: &str = "add the key to your ssh-agent, or name a key file";
const USE_SSH_CONFIG: &str = "put its settings in ssh_config";
const USE_URI: &str = "make the request in a task instead";
const USE_CHDIR: &str = "give the tasks `chdir` instead";

/// The settings that stop every run, each with its names, its allowed values and what to do instead.
#[rustfmt::skip]
const REFUSED: &[(&str, Allowed, &str)] = &[
    ("ANSIBLE_PLAYBOOK_VARS_ROOT playbook_vars_root", Among(&["top"]), REMOVE),
    ("ANSIBLE_RUN_VARS_PLUGINS run_vars_plugins", Among(&["demand"]), REMOVE),
    ("ANSIBLE_VARS_PLUGIN_STAGE vars_host_group_vars.stage", Among(&["task", "all"]), REMOVE),

    ("ANSIBLE_JINJA2_EXTENSIONS jinja2_extensions", Among(&["jinja2.ext.do", "jinja2.ext.loopcontrols"]), REMOVE),
    ("ANSIBLE_ALLOW_EMBEDDED_TEMPLATES allow_embedded_templates", Bool(true), REMOVE),

    ("ANSIBLE_FACTS_MODULES facts_modules", Among(&["smart", "setup"]), "call the other modules in tasks"),
    ("ANSIBLE_POLL_INTERVAL poll_interval", Unless(&["0"]), "give the tasks `poll: 0` instead"),
    ("ANSIBLE_ENABLE_TASK_DEBUGGER enable_task_debugger", Bool(false), REMOVE),
    ("plugin_filters_cfg", UNSET, REMOVE),
    ("ANSIBLE_MODULE_IGNORE_EXTS module_ignore_exts", Unless(&[".py", ".sh", ".bash", ".pl", ".rb"]), "move such files out of the library"),
    ("ANSIBLE_COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH collections_on_ansible_version_mismatch", Unless(&["error"]), REMOVE),
    ("ANSIBLE_PYTHON_MODULE_RLIMIT_NOFILE python_module_rlimit_nofile", Among(&["0"]), "raise the user's limit on the target"),
    ("ANSIBLE_SELINUX_SPECIAL_FS selinux.special_context_filesystems", Among(&["fuse", "nfs", "vboxsf", "ramfs", "9p", "vfat"]), REMOVE),

    ("ANSIBLE_SUDO_CHDIR sudo_become_plugin.chdir", UNSET, USE_CHDIR),
    ("ANSIBLE_SSH_AGENT connection.ssh_agent", Among(&["none"]), USE_AGENT),
    ("ANSIBLE_PRIVATE_KEY", UNSET, USE_AGENT),

    ("url_lookup.use_gssapi", Bool(false), USE_URI),
    ("url_lookup.unix_socket", UNSET, USE_URI),
    ("url_lookup.unredirected_headers", UNSET, USE_URI),
    ("url_lookup.ciphers", UNSET, USE_URI),
];

#[rustfmt::skip]
const REFUSED_WHERE_USED: &[(Feature, &str, Allowed, &str)] = &[
    (Feature::BecomeSameUser, "ANSIBLE_BECOME_ALLOW_SAME_USER privilege_escalation.become_allow_same_user", Bool(false), "remove it, or name another user to log in as"),
    (Feature::Paramiko, "ANSIBLE_PARAMIKO_PROXY_COMMAND paramiko_connection.proxy_command", UNSET, USE_SSH_CONFIG),
    (Feature::Paramiko, "ANSIBLE_REMOTE_PARAMIKO_PORT paramiko_connection.remote_port", Among(&["22"]), "set remote_port in [defaults]"),
    (Feature::Paramiko, "ANSIBLE_PARAMIKO_REMOTE_USER paramiko_connection.remote_user", UNSET, "set remote_user in [defaults]"),
    (Feature::Paramiko, "ANSIBLE_PARAMIKO_PRIVATE_KEY_FILE paramiko_connection.private_key_file", UNSET, "set private_key_file in [defaults]"),
    (Feature::Docker, "ANSIBLE_DOCKER_WORKING_DIR docker_connection.working_dir", UNSET, USE_CHDIR),
    (Feature::Docker, "ANSIBLE_DOCKER_PRIVILEGED docker_connection.privileged", Bool(false), REMOVE),
    (Feature::Podman, "ANSIBLE_PODMAN_EXECUTABLE", Among(&["podman"]), "put it on PATH as podman"),
];

/// Fails for a setting that stops every run. Otherwise returns why each feature is refused, if it is.
pub(super) fn check(settings: &mut Settings) -> Result<BTreeMap<Feature, String>, ConfigError> {
    for (names, allowed, instead) in REFUSED {
        allowed.check(settings, names, instead)?;
    }
    let mut refusals = BTreeMap::new();
    for (feature, names, allowed, instead) in REFUSED_WHERE_USED {
        if let Err(why) = allowed.check(settings, names, instead) {
            refusals.entry(*feature).or_insert(why.to_string());
        }
    }
    Ok(refusals)
}

pub(super) fn forget(settings: &mut Settings) {
    REFUSED.iter().for_each(|(names, ..)| settings.unset(names));
}

impl Allowed {
    fn check(
        &self,
        settings: &mut Settings,
        names: &str,
        instead: &str,
    ) -> Result<(), ConfigError> {
        let Some(found) = settings.take(names) else {
            return Ok(());
        };
        let mut items = found.items(',').map(|item| PluginName::new(item).short());
        let refused = match self {
            Bool(wanted) => (found.to_bool()? != *wanted).then(|| (!wanted).to_string()),
            // The value may be a key, or a command with a password.
            Among([]) => Some("this".to_owned()),
            Among(known) => items.find(|it| !known.contains(it)).map(str::to_owned),
            Unless(known) => items.find(|it| known.contains(it)).map(str::to_owned),
        };
        match refused {
            Some(what) => Err(found.error(format!("{what} is not supported; {instead}"))),
            None => Ok(()),
        }
    }
}

//! The engine's settings: each from its flag, or else from ansible.cfg.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use wexec_client::{Limits, Password};
use wexec_play::{ConnectionDefaults, Settings};
use wexec_vars::vault::Keyring;
use wexec_vars::{Config, Loader, Map, Value, raw_bytes, split_pairs};

use crate::exit::UsageError;
use crate::flags::{ConnectionFlags, EngineFlags, SessionFlags};

pub fn from_flags(flags: &SessionFlags, config: Config, loader: &Loader) -> Result<Settings> {
    let engine = &flags.engine;
    Ok(Settings {
        forks: engine.forks.or(config.forks),
        check: engine.check,
        diff: engine.diff || config.diff_always,
        limits: limits(engine, &config)?,
        extra_vars: extra_vars(&engine.extra_vars, loader, &config)?,
        limit: flags.hosts.limit.clone(),
        slice: flags.slice,
        inventory_sources: super::inventory_sources(&flags.hosts.inventory, &config),
        module_path: engine.module_path.folders(),
        force_handlers: config.force_handlers,
        config,
        ..Settings::default()
    })
}

pub fn connection(flags: &ConnectionFlags, config: &Config) -> Result<ConnectionDefaults> {
    let either =
        |flag: &Option<String>, key: &Option<String>| flag.as_ref().or(key.as_ref()).cloned();
    let login_password = password(
        "SSH password: ",
        flags.ask_pass || config.ask_pass,
        (flags.connection_password_file.as_ref()).or(config.connection_password_file.as_ref()),
    )?;
    let asks_become = flags.ask_become_pass || config.become_ask_pass;
    let become_file =
        (flags.become_password_file.as_ref()).or(config.become_password_file.as_ref());
    let become_password = match password("BECOME password: ", asks_become, become_file)? {
        Some(given) if given != String::new().into() => Some(given),
        // As in Ansible, an empty answer means the login's password.
        _ if asks_become => login_password.clone(),
        _ => None,
    };
    Ok(ConnectionDefaults {
        connection: flags
            .connection
            .map_or_else(|| parsed(&config.transport), Ok)?,
        user: either(&flags.user, &config.remote_user),
        port: config.remote_port.map(Into::into),
        become_password,
        password: login_password,
        private_key: flags
            .private_key
            .clone()
            .or(config.private_key_file.clone()),
        timeout: flags
            .timeout
            .map(|seconds| Duration::from_secs(seconds.get().into()))
            .or(config.timeout),
        retries: config.ssh_retries,
        host_key_checking: config.host_key_checking,
        ssh_args: [
            config.ssh_args.clone(),
            either(&flags.ssh_common_args, &config.ssh_common_args),
            either(&flags.ssh_extra_args, &config.ssh_extra_args),
        ],
        becomes: flags.becomes || config.r#become,
        become_user: flags.become_user.clone(),
        become_method: flags
            .become_method
            .map_or_else(|| parsed(&config.become_method), Ok)?,
    })
}

/// Asks for a password, or else takes it from a file or from what a script prints.
fn password(prompt: &str, asks: bool, file: Option<&PathBuf>) -> Result<Option<Password>> {
    if asks {
        return Ok(Some(crate::prompt::ask(prompt, false)?.into()));
    }
    let Some(file) = file else { return Ok(None) };
    let mut keyring = Keyring::default();
    keyring.add_file("", file);
    let password = String::from_utf8_lossy(keyring.identities()[0].password()?);
    Ok(Some(password.into_owned().into()))
}

fn parsed<T: std::str::FromStr<Err: std::fmt::Display> + Default>(
    key: &Option<String>,
) -> Result<T> {
    let wrong = |error| anyhow::anyhow!("in the configuration, {error}");
    key.as_deref()
        .map_or(Ok(T::default()), |text| text.parse().map_err(wrong))
}

/// Reads the values of `-e`. Each is `@file`, YAML or JSON in braces, or `key=value` words. A later
/// value of a variable replaces an earlier one.
pub fn extra_vars(all: &[String], loader: &Loader, config: &Config) -> Result<Map> {
    let mut variables = Map::new();
    for text in all {
        let value = match text.strip_prefix('@') {
            Some(path) => loader.value(path.as_ref())?,
            None if text.trim_start().starts_with(['{', '[']) => {
                loader.parse_node(text, "-e".as_ref())?.to_value()
            }
            None => {
                let pairs = split_pairs(&raw_bytes::literal(text), |_| true)
                    .map_err(|error| UsageError(format!("in -e, {error}")))?;
                if !pairs.free_form.trim().is_empty() {
                    let why = "-e takes key=value words, JSON, or @FILE; put quotes around a value that has spaces";
                    return Err(UsageError(why.to_owned()).into());
                }
                pairs.named.into()
            }
        };
        if value != Value::Null {
            let map = value.as_map().context(UsageError(format!(
                "-e needs a mapping, not {}",
                value.type_name()
            )))?;
            config
                .hash_behaviour
                .combine(&mut variables, (*map).clone());
        }
    }
    Ok(variables)
}

/// Reads the limits of a call from the environment and then from the flags, so that a flag wins.
pub fn limits(flags: &EngineFlags, config: &Config) -> Result<Limits, UsageError> {
    const VARIABLE: &str = "WEXEC_LIMITS";
    let inherited = std::env::var_os(VARIABLE).unwrap_or_default();
    let inherited = inherited.to_string_lossy();
    let typed = flags.limits.iter().map(|list| ("--limits", list.as_str()));
    let mut limits = Limits::default();
    limits.timeout = config.task_timeout;
    for (origin, list) in [(VARIABLE, &*inherited)].into_iter().chain(typed) {
        let wrong = |why: String| UsageError(format!("in {origin}, {why}"));
        for pair in list.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, value) = (pair.split_once('='))
                .ok_or_else(|| wrong(format!("{pair:?} is not NAME=VALUE")))?;
            (limits.set(name.trim(), value.trim())).map_err(|why| wrong(why.to_string()))?;
        }
    }
    if let Some(seconds) = flags.task_timeout {
        limits.timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
    }
    Ok(limits)
}

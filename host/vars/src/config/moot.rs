//! Settings that wexec has no use for.

use super::{ConfigError, Settings};

/// About Python, OpenSSH's client, file transfer, or notices that wexec never prints.
const MOOT: &str = "ANSIBLE_PIPELINING ANSIBLE_SSH_PIPELINING pipelining connection.pipelining \
    ssh_connection.pipelining \
    ANSIBLE_DEPRECATION_WARNINGS deprecation_warnings ANSIBLE_SYSTEM_WARNINGS system_warnings \
    ANSIBLE_COMMAND_WARNINGS command_warnings ANSIBLE_ACTION_WARNINGS action_warnings \
    ANSIBLE_DEVEL_WARNING devel_warning ANSIBLE_LOCALHOST_WARNING localhost_warning \
    ANSIBLE_SSH_CONTROL_PATH ssh_connection.control_path \
    ANSIBLE_SSH_CONTROL_PATH_DIR ssh_connection.control_path_dir \
    ANSIBLE_SSH_TRANSFER_METHOD ssh_connection.transfer_method \
    ANSIBLE_SCP_IF_SSH ssh_connection.scp_if_ssh ANSIBLE_SCP_EXTRA_ARGS ssh_connection.scp_extra_args \
    ANSIBLE_SFTP_EXTRA_ARGS ssh_connection.sftp_extra_args \
    ANSIBLE_SFTP_BATCH_MODE ssh_connection.sftp_batch_mode \
    ANSIBLE_NOCOWS nocows ANSIBLE_COW_SELECTION cow_selection \
    ANSIBLE_STRATEGY_PLUGINS strategy_plugins ANSIBLE_LOCAL_TEMP local_tmp \
    ANSIBLE_SHELL_ALLOW_WORLD_READABLE_TEMP allow_world_readable_tmpfiles \
    ANSIBLE_RETRY_FILES_SAVE_PATH retry_files_save_path ANSIBLE_JINJA2_NATIVE jinja2_native \
    internal_poll_interval module_compression";

const JINJA_EXTENSIONS: [&str; 2] = ["jinja2.ext.do", "jinja2.ext.loopcontrols"];

/// Passes over the moot settings, and refuses those whose neglect would change results.
pub(super) fn check(settings: &mut Settings) -> Result<(), ConfigError> {
    settings.take(MOOT);
    settings.pass_if_off("ANSIBLE_RETRY_FILES_ENABLED retry_files_enabled");
    settings.choice("ANSIBLE_HASH_BEHAVIOUR hash_behaviour", &[("replace", ())])?;
    if let Some(found) = settings.take("ANSIBLE_JINJA2_EXTENSIONS jinja2_extensions")
        && let Some(other) = (found.items(',')).find(|name| !JINJA_EXTENSIONS.contains(name))
    {
        return Err(found.error(format!("the extension {other} is not supported; remove it")));
    }
    let roles = "ANSIBLE_PRIVATE_ROLE_VARS private_role_vars";
    if let Some(found) = settings.take(roles)
        && found.switch()?
    {
        return Err(found.error("private role variables are not supported; remove it".into()));
    }
    for (names, instead) in [
        ("ANSIBLE_RUN_TAGS tags.run", "give --tags instead"),
        ("ANSIBLE_SKIP_TAGS tags.skip", "give --skip-tags instead"),
        ("ANSIBLE_PRECEDENCE precedence", "remove it"),
        (
            "ANSIBLE_SUDO_CHDIR sudo_become_plugin.chdir",
            "give the tasks `chdir` instead",
        ),
    ] {
        if let Some(found) = settings.take(names) {
            return Err(found.error(format!("this is not supported; {instead}")));
        }
    }
    Ok(())
}

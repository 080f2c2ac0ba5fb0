//! Settings that cannot change a result, and so are accepted without a word.

use super::Settings;

/// How Ansible runs its workers, and ships Python to a target.
const ENGINE: &str = "ANSIBLE_PIPELINING ANSIBLE_SSH_PIPELINING pipelining connection.pipelining \
    ssh_connection.pipelining internal_poll_interval module_compression \
    ANSIBLE_LOCAL_TEMP local_tmp ANSIBLE_KEEP_REMOTE_FILES keep_remote_files \
    ANSIBLE_SHELL_ALLOW_WORLD_READABLE_TEMP allow_world_readable_tmpfiles \
    ANSIBLE_COMMON_REMOTE_GROUP common_remote_group ANSIBLE_SYSTEM_TMPDIRS system_tmpdirs \
    ANSIBLE_ADMIN_USERS admin_users ANSIBLE_OLD_PLUGIN_CACHE_CLEAR old_plugin_cache_clear \
    ANSIBLE_WORKER_SHUTDOWN_POLL_COUNT ANSIBLE_WORKER_SHUTDOWN_POLL_DELAY \
    ANSIBLE_MODULE_STRICT_UTF8_RESPONSE module_strict_utf8_response \
    ANSIBLE_INVENTORY_CACHE inventory.cache ANSIBLE_INVENTORY_CACHE_PLUGIN inventory.cache_plugin \
    ANSIBLE_INVENTORY_CACHE_TIMEOUT inventory.cache_timeout \
    ANSIBLE_INVENTORY_CACHE_CONNECTION inventory.cache_connection \
    ANSIBLE_INVENTORY_CACHE_PLUGIN_PREFIX inventory.cache_prefix";

/// How OpenSSH's client, or Paramiko, is driven.
const CLIENT: &str = "ANSIBLE_SSH_CONTROL_PATH ssh_connection.control_path \
    ANSIBLE_SSH_CONTROL_PATH_DIR ssh_connection.control_path_dir \
    ANSIBLE_SSH_TRANSFER_METHOD ssh_connection.transfer_method \
    ANSIBLE_SCP_EXTRA_ARGS ssh_connection.scp_extra_args \
    ANSIBLE_SFTP_EXTRA_ARGS ssh_connection.sftp_extra_args \
    ANSIBLE_SCP_EXECUTABLE ssh_connection.scp_executable \
    ANSIBLE_SFTP_EXECUTABLE ssh_connection.sftp_executable \
    ANSIBLE_SFTP_BATCH_MODE ssh_connection.sftp_batch_mode \
    ANSIBLE_SSH_PASSWORD_MECHANISM ssh_connection.password_mechanism \
    ANSIBLE_SSHPASS_PROMPT ssh_connection.sshpass_prompt ANSIBLE_SSH_VERBOSITY ssh_connection.verbosity \
    ANSIBLE_SU_PROMPT_L10N su_become_plugin.localized_prompts \
    ANSIBLE_DOAS_PROMPT_L10N doas_become_plugin.localized_prompts \
    ANSIBLE_PARAMIKO_HOST_KEY_AUTO_ADD paramiko_connection.host_key_auto_add \
    ANSIBLE_PARAMIKO_LOOK_FOR_KEYS paramiko_connection.look_for_keys \
    ANSIBLE_PARAMIKO_RECORD_HOST_KEYS paramiko_connection.record_host_keys \
    ANSIBLE_PARAMIKO_PTY paramiko_connection.pty \
    ANSIBLE_PARAMIKO_BANNER_TIMEOUT paramiko_connection.banner_timeout \
    ANSIBLE_USE_PERSISTENT_CONNECTIONS use_persistent_connections \
    ANSIBLE_PERSISTENT_CONTROL_PATH_DIR persistent_connection.control_path_dir \
    ANSIBLE_PERSISTENT_CONNECT_TIMEOUT persistent_connection.connect_timeout \
    ANSIBLE_PERSISTENT_CONNECT_RETRY_TIMEOUT persistent_connection.connect_retry_timeout \
    ANSIBLE_PERSISTENT_COMMAND_TIMEOUT persistent_connection.command_timeout";

/// Notices that wexec never prints.
const NOTICES: &str = "ANSIBLE_DEPRECATION_WARNINGS deprecation_warnings \
    ANSIBLE_SYSTEM_WARNINGS system_warnings ANSIBLE_ACTION_WARNINGS action_warnings \
    ANSIBLE_DEVEL_WARNING devel_warning ANSIBLE_LOCALHOST_WARNING localhost_warning \
    ANSIBLE_INVENTORY_UNPARSED_WARNING inventory.inventory_unparsed_warning \
    ANSIBLE_VALIDATE_ACTION_GROUP_METADATA validate_action_group_metadata \
    ANSIBLE_AGNOSTIC_BECOME_PROMPT privilege_escalation.agnostic_become_prompt \
    ANSIBLE_NOCOWS nocows ANSIBLE_COW_SELECTION cow_selection ANSIBLE_COW_PATH cowpath \
    ANSIBLE_COW_ACCEPTLIST cowsay_enabled_stencils ANSIBLE_RETRY_FILES_SAVE_PATH retry_files_save_path";

/// Checks under which whatever Ansible runs gives the same here, or is refused by name.
const CHECKS: &str = "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED inventory.any_unparsed_is_failed \
    ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED invalid_task_attribute_failed \
    ANSIBLE_COLLECTIONS_SCAN_SYS_PATH collections_scan_sys_path ANSIBLE_VAULT_ID_MATCH vault_id_match \
    ANSIBLE_VAULT_ENCRYPT_SALT vault_encrypt_salt";

/// Settings with which ansible-core 2.19 does nothing either.
const RETIRED: &str = "ANSIBLE_COMMAND_WARNINGS command_warnings \
    ANSIBLE_SCP_IF_SSH ssh_connection.scp_if_ssh ANSIBLE_JINJA2_NATIVE jinja2_native \
    ANSIBLE_ERROR_ON_UNDEFINED_VARS error_on_undefined_vars allow_unsafe_lookups \
    ANSIBLE_NULL_REPRESENTATION null_representation ANSIBLE_STRING_TYPE_FILTERS jinja2.dont_type_filters";

pub(super) fn ignore(settings: &mut Settings) {
    for names in [ENGINE, CLIENT, NOTICES, CHECKS, RETIRED] {
        settings.take(names);
    }
    settings.ignore_if_off("ANSIBLE_RETRY_FILES_ENABLED retry_files_enabled");
}

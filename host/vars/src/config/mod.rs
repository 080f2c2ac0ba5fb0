//! `ansible.cfg` and the `ANSIBLE_*` variables.

mod become_plugin;
mod ignored;
mod ini;
mod inventory;
mod named;
mod refused;
mod settings;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use wexec_manifest::PluginName;

pub use self::become_plugin::BecomePlugin;
pub use self::inventory::{InventoryConfig, Precedence};
pub use self::refused::Feature;
use self::settings::Settings;
use crate::HashBehaviour;

const EXECUTABLE: &str = "ANSIBLE_EXECUTABLE executable";

/// The callbacks for standard output whose lines wexec prints itself.
const OWN_CALLBACKS: [&str; 5] = [
    "default",
    "debug",
    "ansible.posix.debug",
    "yaml",
    "community.general.yaml",
];

/// The kinds of plugin that have a search path, and that wexec runs or refuses.
const PLUGIN_KINDS: [&str; 11] = [
    "action",
    "become",
    "cache",
    "callback",
    "connection",
    "filter",
    "inventory",
    "lookup",
    "strategy",
    "test",
    "vars",
];

/// Each option of the lookup `url` that has a setting which wexec reads.
const URL_LOOKUP: [(&str, &str); 7] = [
    ("ca_path", "url_lookup.ca_path"),
    ("follow_redirects", "url_lookup.follow_redirects"),
    ("force", "url_lookup.force"),
    ("force_basic_auth", "url_lookup.force_basic_auth"),
    ("http_agent", "url_lookup.agent"),
    ("timeout", "url_lookup.timeout"),
    ("use_netrc", "url_lookup.use_netrc"),
];

/// Why the configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The file cannot be read.
    #[error(transparent)]
    Load(#[from] crate::LoadError),
    /// A setting has a value that is wrong, or that wexec does not support.
    #[error("{setting}: {problem}")]
    Value {
        /// The variable, or the file, line and key.
        setting: String,
        /// What is wrong, and what to write instead.
        problem: String,
    },
}

/// When facts are gathered for a play that does not say.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Gathering {
    /// Facts are gathered for every play.
    #[default]
    Implicit,
    /// Facts are gathered only for a play that asks for them.
    Explicit,
    /// Facts are gathered for the hosts that have none yet.
    Smart,
}

/// How a task's result is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ResultFormat {
    /// As JSON.
    #[default]
    Json,
    /// As YAML.
    Yaml,
}

/// Where facts are kept.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum FactCaching {
    /// They are kept until the run ends.
    #[default]
    Memory,
    /// They are kept in a file for each host.
    JsonFile,
    /// They are kept by the cache plugin of this name.
    Plugin(String),
}

impl FactCaching {
    fn named(name: String) -> FactCaching {
        match PluginName::new(&name).short() {
            "memory" => FactCaching::Memory,
            "jsonfile" => FactCaching::JsonFile,
            _ => FactCaching::Plugin(name),
        }
    }
}

/// The settings, under Ansible's names. `None` and an empty list mean that nothing was set.
/// Paths are absolute.
#[derive(Debug, Clone, PartialEq)]
#[expect(
    missing_docs,
    reason = "a field without a comment is Ansible's setting of that name"
)]
pub struct Config {
    /// The file that was read.
    pub path: Option<PathBuf>,
    /// What the user should be told about the configuration.
    pub warnings: Vec<String>,
    /// Why a task that uses one of these features must not run.
    pub refusals: BTreeMap<Feature, String>,

    pub inventory: Vec<PathBuf>,
    pub inventory_config: InventoryConfig,
    pub forks: Option<NonZeroUsize>,
    pub log_path: Option<PathBuf>,
    /// The folders of roles. Like the other search paths, it has Ansible's defaults unless it is
    /// set.
    pub roles_path: Vec<PathBuf>,
    pub collections_path: Vec<PathBuf>,
    pub library: Vec<PathBuf>,
    /// The folders of each kind of plugin, such as `filter`.
    pub plugin_folders: BTreeMap<&'static str, Vec<PathBuf>>,
    pub module_utils: Vec<PathBuf>,
    pub vars_plugins_enabled: Vec<String>,
    pub callbacks_enabled: Vec<String>,
    /// The callback that shows a run, unless wexec does that itself.
    pub stdout_callback: Option<String>,

    /// The target's Python for Ansible's modules, as it was written.
    pub interpreter_python: Option<String>,
    /// The target's temporary folder for Ansible's modules, as it was written.
    pub remote_tmp: Option<String>,
    /// The target's folder for the files of `async` jobs, as it was written.
    pub async_dir: Option<String>,
    pub no_target_syslog: bool,
    /// The shell of the module `shell`.
    pub executable: Option<String>,

    /// The module of an ad hoc task.
    pub module_name: Option<String>,
    /// The arguments of an ad hoc task.
    pub module_args: Option<String>,
    /// The folder that stands for the playbook's in an ad hoc task.
    pub playbook_dir: Option<PathBuf>,

    pub remote_user: Option<String>,
    pub remote_port: Option<NonZeroU16>,
    pub private_key_file: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub host_key_checking: Option<bool>,
    pub transport: Option<String>,
    pub ask_pass: bool,
    pub connection_password_file: Option<PathBuf>,
    pub ssh_retries: u32,
    pub ssh_executable: Option<String>,
    pub pkcs11_provider: Option<String>,
    pub ssh_args: Option<String>,
    pub ssh_common_args: Option<String>,
    pub ssh_extra_args: Option<String>,
    pub docker_extra_args: Option<String>,
    pub podman_extra_args: Option<String>,

    pub vault_password_file: Option<PathBuf>,
    /// The vault ids, each as `--vault-id` takes it.
    pub vault_identity_list: Vec<String>,
    pub vault_encrypt_identity: Option<String>,
    pub ask_vault_pass: bool,
    /// The label of a password that is given without one.
    pub vault_identity: String,

    pub r#become: bool,
    pub become_user: Option<String>,
    pub become_method: Option<String>,
    pub become_ask_pass: bool,
    /// The settings of each way to become, such as `sudo`.
    pub become_plugins: BTreeMap<&'static str, BecomePlugin>,
    pub become_password_file: Option<PathBuf>,

    pub gathering: Gathering,
    pub fact_caching: FactCaching,
    pub fact_caching_connection: Option<PathBuf>,
    /// How long facts are kept. Zero is for ever.
    pub fact_caching_timeout: Duration,
    pub fact_caching_prefix: String,
    pub inject_facts_as_vars: bool,

    pub strategy: Option<String>,
    /// The tags to run, to which `--tags` adds.
    pub run_tags: Vec<String>,
    /// The tags to skip, to which `--skip-tags` adds.
    pub skip_tags: Vec<String>,
    pub allow_broken_conditionals: bool,
    pub hash_behaviour: HashBehaviour,
    pub private_role_vars: bool,
    /// Whether `duplicate_dict_key` is `error`.
    pub refuses_duplicate_keys: bool,
    pub force_handlers: bool,
    pub any_errors_fatal: bool,
    /// The variable, or the file and line, that set `any_errors_fatal`.
    pub any_errors_fatal_origin: Option<String>,
    pub error_on_missing_handler: bool,
    /// Whether `raw` gives its output as a terminal would.
    pub use_tty: bool,
    pub task_timeout: Option<Duration>,
    pub ansible_managed: String,
    pub no_log: bool,
    /// The defaults of the lookup `url`, by the names of its options.
    pub url_lookup: BTreeMap<&'static str, String>,

    pub result_format: ResultFormat,
    pub nocolor: bool,
    pub force_color: bool,
    pub display_skipped_hosts: bool,
    pub display_ok_hosts: bool,
    pub diff_always: bool,
    /// The most bytes of a file that is shown in a diff. Zero is no limit.
    pub max_diff_size: usize,
    pub diff_context: usize,
    pub verbosity: u8,
}

/// The default is the configuration without a file and without variables.
impl Default for Config {
    fn default() -> Self {
        Self::from_settings(Settings::default()).expect("the defaults are valid")
    }
}

impl Config {
    /// Finds the file as Ansible does, and lets this process's variables override it.
    pub fn load() -> Result<Self, ConfigError> {
        Self::from_settings(Self::find()?)
    }

    /// Works as [`Config::load`], for a command that runs no task. It accepts the settings that
    /// stop a run.
    pub fn load_without_run() -> Result<Self, ConfigError> {
        let mut settings = Self::find()?;
        refused::forget(&mut settings);
        settings.unset(EXECUTABLE);
        Self::from_settings(settings)
    }

    fn find() -> Result<Settings, ConfigError> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let folder = std::env::current_dir().unwrap_or_default();
        Settings::find(&folder, variables, Path::new("/etc/ansible/ansible.cfg"))
    }

    /// Works as [`Config::load`], with a given working folder, variables and file of last resort.
    pub fn load_in(
        folder: &Path,
        variables: BTreeMap<String, String>,
        system_file: &Path,
    ) -> Result<Self, ConfigError> {
        Self::from_settings(Settings::find(folder, variables, system_file)?)
    }

    /// Reads every setting. Each one's names are listed from the strongest to the weakest:
    /// variables, then keys. A key without a section is in `[defaults]`.
    #[rustfmt::skip]
    fn from_settings(mut s: Settings) -> Result<Self, ConfigError> {
        let gathering = [("implicit", Gathering::Implicit), ("explicit", Gathering::Explicit), ("smart", Gathering::Smart)];
        let stdout_callback = s.text("ANSIBLE_STDOUT_CALLBACK stdout_callback");
        let duplicates = [("warn", false), ("ignore", false), ("error", true)];
        let formats = [("json", ResultFormat::Json), ("yaml", ResultFormat::Yaml)];
        let is_yaml_callback = matches!(stdout_callback.as_deref(), Some("yaml" | "community.general.yaml"));
        let inventory_config = InventoryConfig::read(&mut s)?;
        let config = Self {
            hash_behaviour: inventory_config.hash_behaviour,
            inventory_config,
            inventory: s.paths("ANSIBLE_INVENTORY inventory", ',').unwrap_or_default(),
            forks: s.number("ANSIBLE_FORKS forks")?,
            log_path: s.path("ANSIBLE_LOG_PATH log_path"),
            roles_path: s.search_path("ANSIBLE_ROLES_PATH roles_path", "roles", "/usr/share/ansible/roles:/etc/ansible/roles"),
            collections_path: s.search_path("ANSIBLE_COLLECTIONS_PATH collections_path", "collections", "/usr/share/ansible/collections"),
            library: s.search_path("ANSIBLE_LIBRARY library", "plugins/modules", "/usr/share/ansible/plugins/modules"),
            module_utils: s.search_path("ANSIBLE_MODULE_UTILS module_utils", "plugins/module_utils", "/usr/share/ansible/plugins/module_utils"),

            interpreter_python: s.text("ANSIBLE_PYTHON_INTERPRETER interpreter_python"),
            remote_tmp: s.text("ANSIBLE_REMOTE_TMP ANSIBLE_REMOTE_TEMP remote_tmp"),
            async_dir: s.text("ANSIBLE_ASYNC_DIR async_dir"),
            no_target_syslog: s.boolean("ANSIBLE_NO_TARGET_SYSLOG no_target_syslog")?.unwrap_or(false),
            executable: s.program(EXECUTABLE)?,
            module_name: s.text("module_name"),
            module_args: s.text("ANSIBLE_MODULE_ARGS module_args"),
            playbook_dir: s.path("ANSIBLE_PLAYBOOK_DIR playbook_dir"),
            plugin_folders: PLUGIN_KINDS.map(|kind| (kind, s.plugin_folders(kind))).into(),
            vars_plugins_enabled: s.list("ANSIBLE_VARS_ENABLED vars_plugins_enabled", "host_group_vars"),
            callbacks_enabled: s.list("ANSIBLE_CALLBACKS_ENABLED callbacks_enabled", ""),
            stdout_callback: stdout_callback.filter(|name| !OWN_CALLBACKS.contains(&PluginName::new(name).short())),

            remote_user: s.text("ANSIBLE_REMOTE_USER remote_user"),
            remote_port: s.number("ANSIBLE_REMOTE_PORT remote_port")?,
            private_key_file: s.path("ANSIBLE_PRIVATE_KEY_FILE private_key_file"),
            timeout: s.seconds("ANSIBLE_SSH_TIMEOUT ANSIBLE_TIMEOUT ssh_connection.timeout timeout")?,
            host_key_checking: s.boolean("ANSIBLE_SSH_HOST_KEY_CHECKING ANSIBLE_HOST_KEY_CHECKING ssh_connection.host_key_checking host_key_checking")?,
            transport: s.text("ANSIBLE_TRANSPORT transport"),
            ask_pass: s.boolean("ANSIBLE_ASK_PASS ask_pass")?.unwrap_or(false),
            connection_password_file: s.path("ANSIBLE_CONNECTION_PASSWORD_FILE connection_password_file"),
            ssh_retries: s.number("ANSIBLE_SSH_RETRIES ssh_connection.retries connection.retries")?.unwrap_or(0),
            ssh_executable: s.text("ANSIBLE_SSH_EXECUTABLE ssh_connection.ssh_executable"),
            pkcs11_provider: s.text("ANSIBLE_PKCS11_PROVIDER ssh_connection.pkcs11_provider"),
            ssh_args: s.take_even_empty("ANSIBLE_SSH_ARGS ssh_connection.ssh_args").map(|found| found.value),
            ssh_common_args: s.text("ANSIBLE_SSH_COMMON_ARGS ssh_connection.ssh_common_args"),
            ssh_extra_args: s.text("ANSIBLE_SSH_EXTRA_ARGS ssh_connection.ssh_extra_args"),
            docker_extra_args: s.text("docker_connection.extra_cli_args"),
            podman_extra_args: s.text("ANSIBLE_PODMAN_EXTRA_ARGS podman_extra_args"),

            vault_password_file: s.path("ANSIBLE_VAULT_PASSWORD_FILE vault_password_file"),
            vault_identity_list: s.vault_ids("ANSIBLE_VAULT_IDENTITY_LIST vault_identity_list"),
            vault_encrypt_identity: s.text("ANSIBLE_VAULT_ENCRYPT_IDENTITY vault_encrypt_identity"),
            vault_identity: s.text("ANSIBLE_VAULT_IDENTITY vault_identity").unwrap_or_else(|| crate::vault::DEFAULT_LABEL.into()),
            ask_vault_pass: s.boolean("ANSIBLE_ASK_VAULT_PASS ask_vault_pass")?.unwrap_or(false),

            r#become: s.boolean("ANSIBLE_BECOME privilege_escalation.become")?.unwrap_or(false),
            become_user: s.text("ANSIBLE_BECOME_USER privilege_escalation.become_user"),
            become_method: s.text("ANSIBLE_BECOME_METHOD privilege_escalation.become_method"),
            become_ask_pass: s.boolean("ANSIBLE_BECOME_ASK_PASS privilege_escalation.become_ask_pass")?.unwrap_or(false),
            become_plugins: ["sudo", "su", "doas"].map(|method| (method, BecomePlugin::read(&mut s, method))).into(),
            become_password_file: s.path("ANSIBLE_BECOME_PASSWORD_FILE become_password_file"),

            gathering: s.choice("ANSIBLE_GATHERING gathering", &gathering)?.unwrap_or_default(),
            fact_caching: s.text("ANSIBLE_CACHE_PLUGIN fact_caching").map(FactCaching::named).unwrap_or_default(),
            fact_caching_connection: s.path("ANSIBLE_CACHE_PLUGIN_CONNECTION fact_caching_connection"),
            fact_caching_timeout: s.seconds("ANSIBLE_CACHE_PLUGIN_TIMEOUT fact_caching_timeout")?.unwrap_or(Duration::from_secs(86_400)),
            fact_caching_prefix: s.text("ANSIBLE_CACHE_PLUGIN_PREFIX fact_caching_prefix").unwrap_or_default(),
            inject_facts_as_vars: s.boolean("ANSIBLE_INJECT_FACT_VARS inject_facts_as_vars")?.unwrap_or(true),

            strategy: s.text("ANSIBLE_STRATEGY strategy"),
            run_tags: s.list("ANSIBLE_RUN_TAGS tags.run", ""),
            skip_tags: s.list("ANSIBLE_SKIP_TAGS tags.skip", ""),
            allow_broken_conditionals: s.boolean("ANSIBLE_ALLOW_BROKEN_CONDITIONALS allow_broken_conditionals")?.unwrap_or(false),
            private_role_vars: s.boolean("ANSIBLE_PRIVATE_ROLE_VARS private_role_vars")?.unwrap_or(false),
            refuses_duplicate_keys: s.choice("ANSIBLE_DUPLICATE_YAML_DICT_KEY duplicate_dict_key", &duplicates)?.unwrap_or(false),
            force_handlers: s.boolean("ANSIBLE_FORCE_HANDLERS force_handlers")?.unwrap_or(false),
            any_errors_fatal: s.boolean("ANSIBLE_ANY_ERRORS_FATAL any_errors_fatal")?.unwrap_or(false),
            any_errors_fatal_origin: s.origin("ANSIBLE_ANY_ERRORS_FATAL any_errors_fatal"),
            error_on_missing_handler: s.boolean("ANSIBLE_ERROR_ON_MISSING_HANDLER error_on_missing_handler")?.unwrap_or(true),
            use_tty: s.boolean("ANSIBLE_SSH_USETTY ssh_connection.usetty")?.unwrap_or(true),
            task_timeout: s.seconds("ANSIBLE_TASK_TIMEOUT task_timeout")?.filter(|limit| !limit.is_zero()),
            ansible_managed: s.text("ansible_managed").unwrap_or_else(|| "Ansible managed".into()),
            no_log: s.boolean("ANSIBLE_NO_LOG no_log")?.unwrap_or(false),
            url_lookup: URL_LOOKUP.iter().filter_map(|(option, name)| Some((*option, s.text(name)?))).collect(),

            result_format: s.choice("ANSIBLE_CALLBACK_RESULT_FORMAT callback_result_format result_format", &formats)?.or(is_yaml_callback.then_some(ResultFormat::Yaml)).unwrap_or_default(),
            nocolor: s.boolean("ANSIBLE_NOCOLOR nocolor")?.unwrap_or(false),
            force_color: s.boolean("ANSIBLE_FORCE_COLOR force_color")?.unwrap_or(false),
            display_skipped_hosts: s.boolean("ANSIBLE_DISPLAY_SKIPPED_HOSTS display_skipped_hosts")?.unwrap_or(true),
            display_ok_hosts: s.boolean("ANSIBLE_DISPLAY_OK_HOSTS display_ok_hosts")?.unwrap_or(true),
            diff_always: s.boolean("ANSIBLE_DIFF_ALWAYS diff.always")?.unwrap_or(false),
            max_diff_size: s.number("ANSIBLE_MAX_DIFF_SIZE max_diff_size")?.unwrap_or(104_448),
            diff_context: s.number("ANSIBLE_DIFF_CONTEXT diff.context")?.unwrap_or(3),
            verbosity: s.number("ANSIBLE_VERBOSITY verbosity")?.unwrap_or(0),

            path: s.file.clone(),
            warnings: Vec::new(),
            refusals: refused::check(&mut s)?,
        };
        ignored::ignore(&mut s);
        Ok(Self { warnings: s.into_warnings(), ..config })
    }
}

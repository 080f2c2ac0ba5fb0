use std::path::PathBuf;

pub use presence::State;

/// Add, change or remove an account, with the shadow tools.
#[derive(wexec_sdk::Args)]
#[args(refused(
    authorization = "it is for Solaris",
    profile = "it is for Solaris",
    role = "it is for Solaris",
    hidden = "it is for macOS",
    login_class = "it is for BSD"
))]
pub struct Args {
    /// The login name.
    #[arg(alias = "user")]
    pub name: String,
    /// Whether the account must exist.
    #[arg(default = "present")]
    pub state: State,
    /// Its id.
    pub uid: Option<u32>,
    /// Allow an id that another account has.
    pub non_unique: bool,
    /// Make a new account a system account.
    pub system: bool,
    /// The lowest id to choose for a new account.
    pub uid_min: Option<u32>,
    /// The highest id to choose for a new account.
    pub uid_max: Option<u32>,
    /// The primary group's name or id.
    pub group: Option<String>,
    /// All its other groups. An empty list means none.
    pub groups: Option<Vec<String>>,
    /// Add to `groups`, and leave no other group.
    pub append: bool,
    /// The GECOS field.
    pub comment: Option<String>,
    /// The login shell.
    pub shell: Option<PathBuf>,
    /// The SELinux user of a new account.
    pub seuser: Option<String>,
    /// The home folder.
    pub home: Option<PathBuf>,
    /// Make the home folder if it is missing.
    #[arg(default = true, alias = "createhome")]
    pub create_home: bool,
    /// Move the old home folder when `home` changes.
    pub move_home: bool,
    /// The folder that a new home is a copy of.
    pub skeleton: Option<PathBuf>,
    /// The octal umask for a new home.
    pub umask: Option<String>,
    /// The password's hash, as /etc/shadow has it.
    #[arg(secret)]
    pub password: Option<String>,
    /// When `password` is set.
    #[arg(default = "always")]
    pub update_password: UpdatePassword,
    /// Lock or unlock the password. Keys still work.
    pub password_lock: Option<bool>,
    /// When the account expires, in seconds since 1970. A negative number means never.
    pub expires: Option<f64>,
    /// The fewest days between changes of the password.
    pub password_expire_min: Option<i64>,
    /// The most days between changes of the password.
    pub password_expire_max: Option<i64>,
    /// Days of warning before the password expires.
    pub password_expire_warn: Option<i64>,
    /// Days from the password's expiry until the account is disabled.
    pub password_expire_account_disable: Option<i64>,
    /// Make an SSH key if there is none.
    pub generate_ssh_key: bool,
    /// The key's type.
    #[arg(default = "rsa")]
    pub ssh_key_type: String,
    /// The key's size.
    pub ssh_key_bits: Option<u32>,
    /// The private key's file, from the home folder. The default is `.ssh/id_TYPE`.
    pub ssh_key_file: Option<String>,
    /// The key's comment. The default is `ansible-generated on HOSTNAME`.
    pub ssh_key_comment: Option<String>,
    /// Only an empty one, since ssh-keygen would show any other on its command line.
    #[arg(secret)]
    pub ssh_key_passphrase: Option<String>,
    /// Remove the home folder and the mail with the account.
    pub remove: bool,
    /// Remove an account that is in use; or replace the SSH key.
    pub force: bool,
    /// Must be false: libuser's tools are not supported.
    pub local: bool,
}

#[derive(wexec_sdk::Args, PartialEq)]
pub enum UpdatePassword {
    Always,
    OnCreate,
}

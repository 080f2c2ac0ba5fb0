//! The parameters, and the options of dnf that they stand for.

use std::path::PathBuf;

/// Install, upgrade, remove and list packages with dnf.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["name", "list"],
    exclusive = ["best", "nobest"],
    refused(install_repoquery = "repoquery is a part of dnf; leave this out")
)]
pub struct Args {
    /// Names, `name-1.0`, `name >= 1.0`, globs, provided paths, `@groups`, rpm files or their URLs.
    #[arg(alias = "pkg")]
    pub name: Vec<String>,
    /// The default is `present`, or `absent` with `autoremove`.
    pub state: Option<State>,
    /// Only report: `installed`, `updates`, `available`, `repos` or a package.
    pub list: Option<String>,
    /// Replace an installed package by the older version that is named.
    pub allow_downgrade: bool,
    /// Remove installed packages that are in the way.
    pub allowerasing: bool,
    /// Remove dependencies that nothing needs any more.
    pub autoremove: bool,
    /// Fail rather than take a version that is not the newest.
    best: Option<bool>,
    /// The opposite of `best`.
    nobest: Option<bool>,
    /// Upgrade only to fix bugs.
    pub bugfix: bool,
    /// Upgrade only for security.
    pub security: bool,
    /// Use only what is in the cache.
    cacheonly: bool,
    /// The file to read in place of dnf.conf.
    conf_file: Option<PathBuf>,
    /// Whose configured excludes to disregard: `all`, `main` or a repository.
    disable_excludes: Option<String>,
    /// Accept packages without a trusted signature.
    disable_gpg_check: bool,
    /// Plugins to turn off.
    disable_plugin: Vec<String>,
    /// Plugins to turn on.
    enable_plugin: Vec<String>,
    /// Repositories to turn off.
    disablerepo: Vec<String>,
    /// Repositories to turn on.
    enablerepo: Vec<String>,
    /// Download the packages and install nothing.
    pub download_only: bool,
    /// Where `download_only` puts them.
    pub download_dir: Option<PathBuf>,
    /// Packages to leave alone.
    exclude: Vec<String>,
    /// Also install what the packages recommend.
    #[arg(default = true)]
    install_weak_deps: bool,
    /// The root of the system to work on.
    #[arg(default = "/")]
    pub installroot: PathBuf,
    /// Seconds to wait for another dnf to end. By default there is no limit.
    pub lock_timeout: Option<u64>,
    /// The value of `$releasever`.
    releasever: Option<String>,
    /// Pass over packages that are unknown or cannot be installed.
    skip_broken: bool,
    /// Check the certificates of repositories.
    #[arg(default = true)]
    sslverify: bool,
    /// Fetch the repositories' metadata first.
    #[arg(alias = "expire-cache")]
    pub update_cache: bool,
    /// Upgrade what is installed, and install nothing new.
    pub update_only: bool,
    /// `dnf5` runs that program; all others run `dnf`.
    #[arg(default = "auto")]
    use_backend: Backend,
    /// Check the certificate of an rpm file's URL.
    #[arg(default = true)]
    pub validate_certs: bool,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
pub enum State {
    Absent,
    Installed,
    Latest,
    Present,
    Removed,
}

impl State {
    pub fn is_absent(self) -> bool {
        matches!(self, State::Absent | State::Removed)
    }
}

#[derive(wexec_sdk::Args, PartialEq)]
enum Backend {
    Auto,
    Dnf,
    Dnf4,
    Dnf5,
    Yum,
    Yum4,
}

/// The items of a list in which each entry may hold several, between commas.
pub fn items(list: &[String]) -> impl Iterator<Item = &str> {
    let all = list.iter().flat_map(|entry| entry.split(','));
    all.map(str::trim).filter(|item| !item.is_empty())
}

impl Args {
    pub fn program(&self) -> &'static str {
        match self.use_backend {
            Backend::Dnf5 => "dnf5",
            _ => "dnf",
        }
    }

    /// The options that every command of dnf takes.
    pub fn options(&self) -> Vec<String> {
        let mut options = vec!["--setopt=color=never".to_owned()];
        for (option, list) in [
            ("disablerepo", &self.disablerepo),
            ("enablerepo", &self.enablerepo),
            ("disableplugin", &self.disable_plugin),
            ("enableplugin", &self.enable_plugin),
            ("exclude", &self.exclude),
        ] {
            options.extend(items(list).map(|item| format!("--{option}={item}")));
        }
        let text = |path: &PathBuf| path.display().to_string();
        for (option, value) in [
            ("config", self.conf_file.as_ref().map(text)),
            (
                "installroot",
                Some(text(&self.installroot)).filter(|root| root != "/"),
            ),
            ("releasever", self.releasever.clone()),
            ("setopt=disable_excludes", self.disable_excludes.clone()),
        ] {
            let value = value.filter(|value| !value.is_empty());
            options.extend(value.map(|value| format!("--{option}={value}")));
        }
        for (setting, value) in [
            ("best", self.best.or(self.nobest.map(|nobest| !nobest))),
            ("clean_requirements_on_remove", Some(self.autoremove)),
            ("exit_on_lock", self.lock_timeout.map(|_| true)),
            ("install_weak_deps", Some(self.install_weak_deps)),
            ("localpkg_gpgcheck", Some(!self.disable_gpg_check)),
            ("sslverify", (!self.sslverify).then_some(false)),
            ("strict", self.skip_broken.then_some(false)),
        ] {
            options.extend(value.map(|value| format!("--setopt={setting}={}", u8::from(value))));
        }
        options.extend(self.cacheonly.then(|| "--cacheonly".to_owned()));
        options.extend(self.disable_gpg_check.then(|| "--nogpgcheck".to_owned()));
        options
    }
}

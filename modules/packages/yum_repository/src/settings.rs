//! The parameters that become a repository's settings.

use wexec_sdk::{Result, bail};

/// How a parameter is written in the file.
trait Setting {
    fn text(&self, separator: &str) -> Option<String>;
}

impl Setting for Option<String> {
    fn text(&self, _: &str) -> Option<String> {
        self.clone()
    }
}

impl Setting for Option<bool> {
    fn text(&self, _: &str) -> Option<String> {
        self.map(|is_on| u8::from(is_on).to_string())
    }
}

impl Setting for Vec<String> {
    fn text(&self, separator: &str) -> Option<String> {
        (!self.is_empty()).then(|| self.join(separator))
    }
}

#[derive(wexec_sdk::Args)]
#[args(refused(
    deltarpm_metadata_percentage = "it is a setting of the old yum; leave it out",
    deltarpm_percentage = "it is a setting of the old yum; leave it out",
    http_caching = "it is a setting of the old yum; leave it out",
    keepalive = "it is a setting of the old yum; leave it out",
    metadata_expire_filter = "it is a setting of the old yum; leave it out",
    mirrorlist_expire = "it is a setting of the old yum; leave it out",
    protect = "it is a setting of the old yum; leave it out",
    ssl_check_cert_permissions = "it is a setting of the old yum; leave it out",
    ui_repoid_vars = "it is a setting of the old yum; leave it out"
))]
pub struct Settings {
    /// Let yum download from it in parallel.
    #[arg(rename = "async")]
    parallel: Option<bool>,
    /// The bytes per second that a percentage in `throttle` refers to.
    bandwidth: Option<String>,
    /// The repository's URLs.
    baseurl: Vec<String>,
    /// Of two equal packages, the one from the cheaper repository is taken.
    cost: Option<String>,
    /// Let the server count this system.
    countme: Option<bool>,
    /// The name that people see.
    description: Option<String>,
    /// Whether dnf uses the repository.
    enabled: Option<bool>,
    /// Whether its package groups count.
    enablegroups: Option<bool>,
    /// Packages to disregard.
    #[arg(alias = "excludepkgs")]
    exclude: Vec<String>,
    /// The order in which yum tries URLs: `roundrobin` or `priority`.
    failovermethod: Option<String>,
    /// The URL of the key that vouches for `gpgkey`.
    gpgcakey: Option<String>,
    /// Check the packages' signatures.
    gpgcheck: Option<bool>,
    /// The URLs of the signing keys.
    gpgkey: Vec<String>,
    /// The URL of further settings.
    include: Option<String>,
    /// The only packages to use.
    includepkgs: Vec<String>,
    /// `4`, `6` or `whatever`.
    ip_resolve: Option<String>,
    /// `1` keeps packages after they are installed.
    keepcache: Option<String>,
    /// How long metadata stays fresh.
    metadata_expire: Option<String>,
    /// The URL of a metalink file.
    metalink: Option<String>,
    /// The URL of a list of mirrors.
    mirrorlist: Option<String>,
    /// Let its packages override those of module streams.
    module_hotfixes: Option<bool>,
    /// The password for the repository.
    #[arg(secret)]
    password: Option<String>,
    /// From 1, the first choice, to 99.
    priority: Option<String>,
    /// The proxy's URL, or `_none_`.
    proxy: Option<String>,
    /// The password for the proxy.
    #[arg(secret)]
    proxy_password: Option<String>,
    /// The user for the proxy.
    proxy_username: Option<String>,
    /// Check the metadata's signature.
    repo_gpgcheck: Option<bool>,
    /// How often to try a download.
    retries: Option<String>,
    /// Use the S3 plugin.
    s3_enabled: Option<bool>,
    /// Carry on when the repository cannot be reached.
    skip_if_unavailable: Option<bool>,
    /// The authorities to trust.
    #[arg(alias = "ca_cert")]
    sslcacert: Option<String>,
    /// The client's certificate.
    #[arg(alias = "client_cert")]
    sslclientcert: Option<String>,
    /// The client's key.
    #[arg(alias = "client_key")]
    sslclientkey: Option<String>,
    /// Check the server's certificate.
    #[arg(alias = "validate_certs")]
    sslverify: Option<bool>,
    /// The most bytes per second, or a percentage of `bandwidth`.
    throttle: Option<String>,
    /// Seconds to wait for a connection.
    timeout: Option<String>,
    /// The user for the repository.
    username: Option<String>,
}

impl Settings {
    /// Keys and values, sorted. The lines of a value have no space around them.
    pub fn pairs(&self) -> Result<Vec<(String, String)>> {
        if self.baseurl.is_empty() && self.metalink.is_none() && self.mirrorlist.is_none() {
            bail!("a repository needs `baseurl`, `metalink` or `mirrorlist`");
        }
        if self.description.is_none() {
            bail!("a repository needs a `description`");
        }
        macro_rules! by_name {
            ($($name:ident)*) => {
                vec![$((stringify!($name), self.$name.text("\n"))),*]
            };
        }
        let mut all = by_name!(
            bandwidth baseurl cost countme enabled enablegroups failovermethod gpgcakey gpgcheck
            gpgkey include ip_resolve keepcache metadata_expire metalink mirrorlist
            module_hotfixes password priority proxy proxy_password proxy_username repo_gpgcheck
            retries s3_enabled skip_if_unavailable sslcacert sslclientcert sslclientkey sslverify
            throttle timeout username
        );
        all.extend([
            ("async", self.parallel.text("")),
            ("exclude", self.exclude.text(" ")),
            ("includepkgs", self.includepkgs.text(" ")),
            ("name", self.description.clone()),
        ]);
        all.sort();
        let pair = |(key, value): (&str, Option<String>)| {
            let value = value?;
            let lines = value
                .split(['\n', '\r'])
                .map(str::trim)
                .filter(|line| !line.is_empty());
            Some((key.to_owned(), lines.collect::<Vec<_>>().join("\n")))
        };
        Ok(all.into_iter().filter_map(pair).collect())
    }
}

mod apt_get;
mod aptitude;
mod cache;
mod deb;
mod select;
mod service_policy;
mod wanted;

use std::path::PathBuf;
use std::time::Duration;

use apt_system::Retries;
use apt_system::status::{self, Status};
use wexec_sdk::{Outcome, Result, bail};

use wanted::Wanted;

/// Install, upgrade and remove packages with apt.
#[derive(wexec_sdk::Args)]
#[args(exclusive = ["deb", "name", "upgrade"])]
struct Args {
    /// Packages: `foo`, `foo:i386`, `foo=1.2`, `foo>=1.2` or `foo/suite`. A name or version may have wildcards.
    #[arg(alias = ["package", "pkg"])]
    name: Vec<String>,
    /// What the packages must be. `fixed` mends broken dependencies.
    #[arg(default = "present")]
    state: State,
    /// The path or URL of a package file to install, with what it depends on.
    deb: Option<PathBuf>,
    /// Upgrade all packages. `dist` and `full` may remove some to do so.
    upgrade: Option<Upgrade>,
    /// Fetch the package lists first.
    #[arg(alias = "update-cache")]
    update_cache: Option<bool>,
    /// Fetch the package lists only if they are older than this many seconds.
    #[arg(default = 0)]
    cache_valid_time: u32,
    #[arg(flatten)]
    retries: Retries,
    /// Remove the configuration of removed packages too.
    purge: bool,
    /// Remove dependencies that nothing needs any more.
    autoremove: bool,
    /// Delete downloaded packages that no source offers any more.
    autoclean: bool,
    /// Delete all downloaded packages first.
    clean: bool,
    /// Prefer the packages of this release.
    #[arg(alias = "default-release")]
    default_release: Option<String>,
    /// Whether to install recommended packages. By default apt's configuration decides.
    #[arg(alias = "install-recommends")]
    install_recommends: Option<bool>,
    /// Leave out the packages that are not installed.
    only_upgrade: bool,
    /// Fail rather than remove a package to make room.
    fail_on_autoremove: bool,
    /// Install packages that have no valid signature.
    #[arg(alias = "allow-unauthenticated")]
    allow_unauthenticated: bool,
    /// Replace a package with an older version.
    #[arg(alias = ["allow-downgrade", "allow_downgrades", "allow-downgrades"])]
    allow_downgrade: bool,
    /// Change packages that are on hold.
    allow_change_held_packages: bool,
    /// Turn off all of apt's safeguards, as `--force-yes` does.
    force: bool,
    /// Options for dpkg, without their dashes and with commas between.
    #[arg(default = "force-confdef,force-confold")]
    dpkg_options: String,
    /// What `/usr/sbin/policy-rc.d` answers meanwhile. 101 keeps services from starting.
    policy_rc_d: Option<u8>,
    /// Seconds to wait for another program to release apt's lock.
    #[arg(default = 60)]
    lock_timeout: u32,
    /// Upgrade with apt-get even where aptitude is installed.
    force_apt_get: bool,
    /// Makes no difference: the module needs nothing but apt.
    #[arg(rename = "auto_install_module_deps")]
    _auto_install_module_deps: bool,
}

#[derive(wexec_sdk::Args, PartialEq, Clone, Copy)]
enum State {
    Absent,
    #[arg(rename = "build-dep")]
    BuildDep,
    Fixed,
    Latest,
    Present,
}

#[derive(wexec_sdk::Args, PartialEq, Clone, Copy)]
enum Upgrade {
    Dist,
    Full,
    No,
    Safe,
    Yes,
}

#[wexec_sdk::module(
    read = ["{deb}", "/var/lib/dpkg/status", "/var/lib/dpkg/updates", "/var/lib/apt"],
    write = ["/usr/sbin/policy-rc.d", "/usr/sbin/policy-rc.d.wexec-saved"],
    run = ["apt-get", "apt-mark manual", "aptitude"],
    probe = ["apt-get -s", "aptitude -s", "apt-cache policy", "apt-cache pkgnames", "dpkg-deb --field"],
    net = ["{deb}"],
    redirect = ["*"],
    set_env = ["DEBIAN_FRONTEND", "DEBIAN_PRIORITY", "LC_ALL", "LANGUAGE"],
    deadline = 86400,
    example = "- apt:\n    name: [nginx, curl]\n    update_cache: true\n    cache_valid_time: 3600"
)]
fn apt(args: Args) -> Result<Outcome> {
    let names = args.name.iter().map(|name| name.trim());
    let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    let mut upgrade = args.upgrade.filter(|upgrade| *upgrade != Upgrade::No);
    let mut wanted = Vec::new();
    if args.state == State::Latest && names.contains(&"*") {
        if names.len() > 1 {
            bail!("`*` upgrades all packages, and takes no other names; give those their own task");
        }
        upgrade = Some(Upgrade::Safe);
    } else {
        let parsed = names.iter().map(|name| Wanted::parse(name));
        wanted = parsed.collect::<Result<_>>()?;
    }
    let deb = args.deb.as_ref().map(|deb| deb.to_string_lossy());
    let deb = deb.filter(|deb| !deb.is_empty());
    if deb.is_some() && args.state != State::Present {
        bail!("`deb` works only with state=present");
    }

    if args.clean {
        cache::clean(&args)?;
    }
    let lists = cache::refresh(&args)?;
    let outcome = if let Some(upgrade) = upgrade {
        match (aptitude::upgrade(&args, upgrade)?, upgrade) {
            (Some(outcome), _) => outcome,
            (_, Upgrade::Dist | Upgrade::Full) => args.apt_get(&["dist-upgrade"], &[])?,
            _ => args.apt_get(&["upgrade", "--with-new-pkgs"], &[])?,
        }
    } else if let Some(deb) = deb {
        deb::install(&args, &deb)?
    } else if args.state == State::Fixed {
        mend(&args, wanted, &lists)?
    } else if !wanted.is_empty() {
        converge(&args, wanted, &lists)?
    } else if args.autoremove || args.autoclean {
        tidy(&args)?
    } else {
        Outcome::new(args.clean || lists.is_updated)
    };
    Ok(outcome
        .with("cache_updated", lists.is_updated)
        .with("cache_update_time", lists.time))
}

fn converge(args: &Args, wanted: Vec<Wanted>, lists: &cache::Lists) -> Result<Outcome> {
    let database = status::read()?;
    let status = Status::parse(&database);
    let wanted = select::expand(args, wanted, &status)?;
    match args.state {
        State::Absent => match &select::to_remove(args, &wanted, &status)[..] {
            [] => Ok(Outcome::unchanged()),
            packages => args.apt_get(&["remove"], packages),
        },
        State::BuildDep => {
            let sources: Vec<_> = wanted.iter().map(Wanted::to_string).collect();
            args.apt_get(&["build-dep"], &sources)
        }
        State::Present | State::Latest | State::Fixed => {
            let choice = select::to_install(args, &wanted, &status)?;
            if !choice.unavailable.is_empty() {
                return lists.lack(&choice.unavailable);
            }
            // This goes first, or `autoremove` would take a named package that came as a dependency.
            let names: Vec<_> = wanted.into_iter().map(|wanted| wanted.name).collect();
            args.mark_manual(&names, &status)?;
            if choice.install.is_empty() {
                return Ok(Outcome::unchanged());
            }
            args.apt_get(&["install"], &choice.install)
        }
    }
}

/// apt-get mends nothing if it is given names too, so they come second.
fn mend(args: &Args, wanted: Vec<Wanted>, lists: &cache::Lists) -> Result<Outcome> {
    let mended = args.apt_get(&["install", "--fix-broken"], &[])?;
    if mended.is_changed() && wexec_sdk::task::check_mode() {
        return Ok(mended);
    }
    let installed = converge(args, wanted, lists)?;
    Ok(if installed.is_changed() {
        installed
    } else {
        mended
    })
}

fn tidy(args: &Args) -> Result<Outcome> {
    let step = |is_due: bool, verb| {
        if !is_due {
            return Ok(Outcome::unchanged());
        }
        args.apt_get(&[verb], &[])
    };
    let removed = step(args.autoremove, "autoremove")?;
    let cleaned = step(args.autoclean, "autoclean")?;
    let reports_removal = removed.is_changed() || !args.autoclean;
    Ok(if reports_removal { removed } else { cleaned })
}

impl Args {
    fn lock_patience(&self) -> Duration {
        Duration::from_secs(self.lock_timeout.into())
    }
}

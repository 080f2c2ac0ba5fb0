//! Which groups of facts `gather_subset` asks for.

use wexec_sdk::{Result, bail};

use crate::{
    Facts, distribution, hardware, local, managers, network, platform, python, security, session,
    virtualization,
};

type Gather = fn(&mut Facts) -> Result<()>;

/// A name, the other names that it answers to, the subsets that it brings along, and its work.
type Subset = (&'static str, &'static str, &'static str, Gather);

/// The subsets, each after those that it brings along. The first `MINIMAL` are the subset `min`.
#[rustfmt::skip]
const SUBSETS: &[Subset] = &[
    ("platform", "system kernel kernel_version machine python_version architecture machine_id", "", platform::gather),
    ("distribution", "distribution_version distribution_release distribution_major_version os_family", "", distribution::gather),
    ("lsb", "", "", distribution::lsb),
    ("apparmor", "", "", security::apparmor),
    ("caps", "system_capabilities system_capabilities_enforced", "", security::capabilities),
    ("cmdline", "", "", platform::command_line),
    ("date_time", "", "", session::date_time),
    ("dns", "", "", network::dns),
    ("env", "", "", session::environment),
    ("fips", "", "", security::fips),
    ("local", "", "", local::gather),
    ("pkg_mgr", "", "distribution", managers::packages),
    ("python", "", "", python::gather),
    ("selinux", "", "", security::selinux),
    ("service_mgr", "", "platform distribution", managers::services),
    ("ssh_pub_keys", "ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_rsa_public ssh_host_key_ecdsa_public ssh_host_key_ed25519_public", "", security::host_keys),
    ("user", "user_id user_uid user_gid user_gecos user_dir user_shell real_user_id effective_user_id effective_group_ids", "", session::user),
    ("chroot", "is_chroot", "", virtualization::chroot),
    ("fibre_channel_wwn", "", "", hardware::fibre_channel),
    ("hardware", "processor processor_cores processor_count mounts devices", "platform", hardware::gather),
    ("iscsi", "", "", hardware::iscsi),
    ("loadavg", "", "", hardware::load),
    ("network", "interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses", "platform distribution", network::gather),
    ("nvme", "", "", hardware::nvme),
    ("systemd", "", "", managers::systemd),
    ("virtual", "virtualization_type virtualization_role virtualization_tech_guest virtualization_tech_host", "", virtualization::gather),
];
const MINIMAL: usize = 17;

fn answers_to((name, others, ..): &Subset, word: &str) -> bool {
    *name == word || others.split_whitespace().any(|other| other == word)
}

/// A subset that is asked for by name is gathered, whatever else is left out.
pub fn choose(asked: &[String]) -> Result<Vec<Gather>> {
    let words: Vec<_> = asked.iter().map(|word| word.trim()).collect();
    for word in &words {
        if matches!(*word, "facter" | "ohai") {
            bail!("the subset {word} is not supported; run {word} with the command module");
        }
        let is_known = matches!(*word, "all" | "min" | "")
            || word.starts_with('!')
            || SUBSETS.iter().any(|subset| answers_to(subset, word));
        if !is_known {
            let names: Vec<_> = SUBSETS.iter().map(|subset| subset.0).collect();
            let names = names.join(", ");
            bail!("gather_subset has no subset {word:?}; choose from: all, min, {names}");
        }
    }
    let has = |word| words.contains(&word);
    let has_all = has("all") || words.is_empty();
    let is_chosen = |(index, subset): &(usize, &Subset)| {
        let is_left_out = |word: &&str| word.strip_prefix('!') == Some(subset.0);
        let is_implied = if *index < MINIMAL {
            !has("!min")
        } else {
            has_all && !has("!all")
        };
        words.iter().any(|word| answers_to(subset, word))
            || is_implied && !words.iter().any(is_left_out)
    };
    let chosen: Vec<_> = (SUBSETS.iter().enumerate().filter(is_chosen))
        .flat_map(|(_, (name, _, brought, _))| brought.split_whitespace().chain([*name]))
        .collect();
    let subsets = SUBSETS.iter().filter(|subset| chosen.contains(&subset.0));
    Ok(subsets.map(|subset| subset.3).collect())
}

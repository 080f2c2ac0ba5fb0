//! The modules that come with wexec.

use std::sync::LazyLock;

use wexec_manifest::archive::{Archive, Entry};

use crate::outcome::ModuleError;

/// For working on the built-in modules: names an archive to use in place of the embedded one.
const OVERRIDE: &str = "WEXEC_BUILTINS";
const ALIASES: [(&str, &str); 4] = [
    ("gather_facts", "setup"),
    ("systemd", "systemd_service"),
    ("yum", "dnf"),
    ("dnf5", "dnf"),
];
/// Where Ansible keeps the modules that are not in `ansible.builtin`.
const COLLECTIONS: &[(&str, &[&str])] = &[
    ("vmware.vmware_rest", &["appliance_*"]),
    ("kubernetes.core", KUBERNETES),
    ("community.kubernetes", KUBERNETES),
    ("stolostron.core", OCM),
    ("ocmplus.cm", OCM),
    ("ansible.posix", &["authorized_key", "mount", "sysctl"]),
    (
        "community.general",
        &[
            "alternatives",
            "ini_file",
            "locale_gen",
            "modprobe",
            "pam_limits",
            "timezone",
        ],
    ),
];
const KUBERNETES: &[&str] = &["k8s", "k8s_info"];
const OCM: &[&str] = &[
    "cluster_management_addon",
    "cluster_proxy",
    "import_cluster",
    "import_eks",
    "managed_serviceaccount",
    "managed_serviceaccount_rbac",
    "managedcluster_addon",
    "managedcluster_info",
    "ocm_managedcluster",
];

static ARCHIVE: LazyLock<Result<Archive<'static>, ModuleError>> = LazyLock::new(|| {
    let path = std::env::var(OVERRIDE).ok();
    let unreadable = |why: std::io::Error| {
        let path = format!("archive {}", path.as_deref().unwrap_or("in this build"));
        ModuleError::unreadable(path, why)
    };
    let bytes: &[u8] = match &path {
        Some(path) => std::fs::read(path).map_err(unreadable)?.leak(),
        None => include_bytes!("../../builtins.bin"),
    };
    Archive::decode(bytes)
        .ok_or_else(|| unreadable(std::io::Error::other("it is not an archive of this format")))
});

pub fn entries() -> Result<&'static [Entry<'static>], ModuleError> {
    Ok(&ARCHIVE.as_ref().map_err(Clone::clone)?.entries)
}

pub fn is_in(collection: &str, module: &str) -> bool {
    let matches = |name: &&str| match name.strip_suffix('*') {
        Some(start) => module.starts_with(start),
        None => module == *name,
    };
    (COLLECTIONS.iter()).any(|(known, names)| *known == collection && names.iter().any(matches))
}

/// By its short or its fully qualified name.
pub fn find(name: &str) -> Result<&'static Entry<'static>, ModuleError> {
    let (collection, short) = name.rsplit_once('.').unwrap_or(("", name));
    let short = ALIASES
        .iter()
        .find(|(alias, _)| *alias == short)
        .map_or(short, |(_, main)| main);
    let is_there =
        matches!(collection, "" | "ansible.builtin" | "ansible.legacy") || is_in(collection, short);
    let entries = entries()?;
    entries
        .iter()
        .find(|entry| is_there && entry.name == short)
        .ok_or_else(|| ModuleError::Unknown {
            name: name.to_owned(),
            nearest: wexec_manifest::nearest(short, entries.iter().map(|entry| entry.name))
                .map(str::to_owned),
        })
}

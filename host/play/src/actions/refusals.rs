//! Values that Ansible's modules take and the built-in ones refuse.
//!
//! A manifest tells only of whole parameters. These are listed so that a run can stop for them
//! before it touches a host, and so that no `ignore_errors` hides them.

use wexec_client::Module;
use wexec_vars::{Key, Value};

/// The modules and parameters that [`refused_value`] knows.
pub(crate) const WITH_REFUSED_VALUES: [(&str, &str); 8] = [
    ("blockinfile", "marker"),
    ("get_url", "url"),
    ("group", "local"),
    ("mount", "opts_no_log"),
    ("setup", "gather_subset"),
    ("unarchive", "extra_opts"),
    ("uri", "url"),
    ("user", "local"),
];

/// The options of tar and unzip that `unarchive` takes.
const EXTRA_OPTS: [&str; 12] = [
    "--exclude",
    "--keep-directory-symlink",
    "--no-same-owner",
    "--no-same-permissions",
    "--overwrite",
    "--show-stored-names",
    "--skip-old-files",
    "--strip",
    "--strip-component",
    "--strip-components",
    "--wildcards",
    "-j",
];

/// Why the module cannot do what this argument asks. Of a template, only its start is looked at.
pub(crate) fn refused_value(module: &Module, name: &Key, value: &Value) -> Option<String> {
    let (module, Key::Text(name)) = (module.path().is_none().then(|| module.name())?, name) else {
        return None;
    };
    let words = || value.each().iter().filter_map(Value::as_str);
    let literal = || words().filter(|word| !word.contains('{'));
    let listed = || literal().flat_map(|word| word.split(',')).map(str::trim);
    let (what, advice) = match (module, &**name) {
        ("blockinfile", "marker") => (literal().find(|it| it.is_empty())?, "give a marker"),
        ("get_url" | "uri", "url") => {
            let has = |scheme: &&str| words().any(|url| url.starts_with(*scheme));
            let scheme = ["file:", "ftp:"].into_iter().find(has)?;
            (scheme, "use http or https, or copy the file")
        }
        ("group" | "user", "local") if value.to_bool()? => ("true", "leave it out"),
        ("mount", "opts_no_log") if value.to_bool()? => ("true", "give the task `no_log`"),
        ("setup", "gather_subset") => {
            let subset = listed().find(|it| matches!(*it, "facter" | "ohai"))?;
            (subset, "run that program with `command`")
        }
        ("unarchive", "extra_opts") => {
            let mut options = words().filter_map(|word| word.split([',', '=']).next());
            let mut is_value = false;
            let option = options.find(|option| {
                let is_option = !std::mem::replace(&mut is_value, *option == "--exclude");
                is_option
                    && option.starts_with('-')
                    && !option.contains('{')
                    && !EXTRA_OPTS.contains(option)
            })?;
            (
                option,
                "`wexec doc unarchive` lists what is, or run tar with `command`",
            )
        }
        _ => return None,
    };
    Some(format!(
        "{module}: '{what}' in `{name}` is not supported; {advice}"
    ))
}

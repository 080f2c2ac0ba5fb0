//! `unarchive`, whose archive may be on the controller.

use super::*;
use crate::actions::refusals::refuse_value;
use crate::actions::vaulted::take_decrypt;

/// The options of tar and unzip that `unarchive` takes.
const EXTRA_OPTS: [&str; 15] = [
    "--exclude",
    "--keep-directory-symlink",
    "--no-same-owner",
    "--no-same-permissions",
    "--overwrite",
    "--show-stored-names",
    "--show-transformed-names",
    "--skip-old-files",
    "--strip",
    "--strip-component",
    "--strip-components",
    "--transform",
    "--wildcards",
    "--xform",
    "-j",
];

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            own_parameters: &["copy", "decrypt"],

            hides_diff: true,
            has_ansible_action: true,
            ..ActionSpec::module("unarchive").restricting("extra_opts", check_options)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        // `copy` is the older, opposite spelling of `remote_src`.
        if args.contains_key("copy") {
            if args.take("remote_src").is_some() {
                fail!("unarchive: give `remote_src` or `copy`, not both");
            }
            let is_remote = !args.take_bool("copy", true)?;
            args.insert("remote_src".into(), is_remote.into());
        }
        let options = take_decrypt(cx, &mut args)?;
        Prepared::call(cx.module_call(&args, options)?)
    }
}

fn check_options(value: &Value) -> Result<()> {
    let mut options = words_in(value).filter_map(|word| word.split([',', '=']).next());
    let mut is_value = false;
    let unknown = options.find(|option| {
        let is_option = !std::mem::replace(&mut is_value, *option == "--exclude");
        is_option
            && option.starts_with('-')
            && !option.contains('{')
            && !EXTRA_OPTS.contains(option)
    });
    let advice = "`wexec doc unarchive` lists what is, or run tar with `command`";
    refuse_value("unarchive", "extra_opts", unknown, advice)
}

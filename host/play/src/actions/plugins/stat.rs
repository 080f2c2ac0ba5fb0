//! `stat`, which asks for a MIME type only if something may read it.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            reports_mime_type: true,
            ..ActionSpec::module("stat")
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let is_get_mime = |name| cx.task().action.main_name(name) == "get_mime".into();
        let is_given =
            (args.iter()).any(|(name, value)| is_get_mime(name) && *value != Value::Null);
        // Ansible's default is true, which starts a program on the target.
        if !is_given && cx.may_read_mime_type() {
            args.insert("get_mime".into(), true.into());
        }
        Prepared::call(cx.module_call(&args, SourceOptions::default())?)
    }
}

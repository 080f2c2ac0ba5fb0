//! `shell`, which runs in the host's `ansible_shell_executable`.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            is_command: true,
            has_ansible_action: true,
            ..ActionSpec::module("shell")
        }
    }

    fn arguments(&self, cx: &TaskContext, mut defaults: Map) -> Result<Map> {
        let configured = &cx.settings().config.executable;
        if let Some(shell) = cx.setting_or("ansible_shell_executable", configured)? {
            (defaults.entry("executable".into())).or_insert(shell.to_string().into());
        }
        cx.variables().render_arguments(cx.task(), defaults)
    }
}

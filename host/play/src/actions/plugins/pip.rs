//! `pip`, which installs for the host's `ansible_python_interpreter`.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec::module("pip")
    }

    fn arguments(&self, cx: &TaskContext, defaults: Map) -> Result<Map> {
        cx.arguments_with_interpreter(defaults)
    }
}

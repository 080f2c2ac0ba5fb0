//! `assemble`, whose fragments may be on the controller.

use super::*;
use crate::actions::vaulted::{remote_src, take_decrypt};

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            own_parameters: &["decrypt"],
            has_ansible_action: true,
            limits_diff: true,
            ..ActionSpec::module("assemble")
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let options = take_decrypt(cx, &mut args)?;
        Prepared::call(cx.module_call(&args, options)?)
    }

    fn hides_diff(&self, args: &Map) -> bool {
        remote_src(args) != Some(false)
    }
}

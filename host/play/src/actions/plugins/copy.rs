//! `copy`, whose source may be a vault and whose content may be any value.

use serde_json::Value as Json;
use wexec_template::python_json;

use super::*;
use crate::actions::context::is_beyond_json;
use crate::actions::vaulted::{remote_src, take_decrypt};

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            own_parameters: &["decrypt"],
            has_ansible_action: true,
            diff_shape: DiffShape::ContentOrAttributes,
            limits_diff: true,
            ..ActionSpec::module("copy")
        }
    }

    fn arguments(&self, cx: &TaskContext, defaults: Map) -> Result<Map> {
        let mut args = cx.variables().render_arguments(cx.task(), defaults)?;
        // Elsewhere a null means the default, which here would overwrite a file that Ansible keeps.
        if let Some(force @ Value::Null) = args.get_mut("force") {
            *force = false.into();
        }
        Ok(args)
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let mut options = take_decrypt(cx, &mut args)?;
        options.keeps_links = args.get("local_follow").and_then(Value::to_bool) == Some(false);
        Prepared::call(cx.module_call(&args, options)?)
    }

    /// Encodes `content` as Python would write it, bytes that are not UTF-8 included.
    fn encode(&self, name: &str, value: &Value, _: &Map) -> Result<Option<Json>> {
        Ok(Some(match value {
            _ if name != "content" => return Ok(None),
            Value::List(_) | Value::Map(_) if value.any_part(&is_beyond_json) => {
                python_json(value)?.to_json()
            }
            Value::Time(_) => Value::from(value.to_string()).to_json(),
            _ => value.to_json(),
        }))
    }

    fn hides_diff(&self, args: &Map) -> bool {
        remote_src(args) == Some(true)
    }
}

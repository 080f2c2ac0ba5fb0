//! `get_url`, whose URL may name a file of the target's.

use super::*;
use crate::actions::refusals::refuse_value;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            hides_diff: true,
            ..ActionSpec::module("get_url").restricting("url", |url| {
                let scheme = words_in(url)
                    .any(|it| it.starts_with("ftp:"))
                    .then_some("ftp:");
                refuse_value("get_url", "url", scheme, "use http, https or file")
            })
        }
    }

    /// Spells out the path in a `file:` URL, since the module's grant is bound to an argument.
    fn arguments(&self, cx: &TaskContext, defaults: Map) -> Result<Map> {
        let mut args = cx.variables().render_arguments(cx.task(), defaults)?;
        let url = args.get("url").and_then(Value::as_str).unwrap_or_default();
        if let Some(path) = ["file://localhost", "file://", "file:"]
            .iter()
            .find_map(|it| url.strip_prefix(it))
        {
            let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
            let path = Value::from(&*path);
            args.insert("url_path".into(), path);
        }
        Ok(args)
    }
}

//! `uri`, whose multipart form may name files of the controller.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;
use wexec_template::python_json;

use super::*;
use crate::actions::context::has_only_wide_numbers;
use crate::actions::refusals::refuse_scheme;
use crate::actions::vaulted::remote_src;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            hides_diff: true,
            ..ActionSpec::module("uri").restricting("url", |it| refuse_scheme("uri", it))
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        if body_format(&args) != Some("form-multipart") || remote_src(&args) == Some(true) {
            return Prepared::call(cx.module_call(&args, SourceOptions::default())?);
        }
        // The files become part of the arguments, so they are not read before the task's time.
        Prepared::steps(async move {
            attach_files(cx, &mut args)?;
            let call = cx.module_call(&args, SourceOptions::default())?;
            cx.send(&call).await
        })
    }

    /// Encodes the wide numbers of a `body` as text, which the module sends without losing a digit.
    fn encode(&self, name: &str, value: &Value, args: &Map) -> Result<Option<Json>> {
        Ok(match body_format(args) {
            _ if name != "body" || !has_only_wide_numbers(value) => None,
            Some("json") => Some(python_json(value)?.to_json()),
            _ => Some(value.to_json()),
        })
    }
}

fn body_format(args: &Map) -> Option<&str> {
    args.get("body_format")?.as_str()
}

/// Gives `content_base64` to each field that has only a `filename`.
fn attach_files(cx: &TaskContext, arguments: &mut Map) -> Result<()> {
    let body = arguments.get("body").and_then(Value::as_map);
    let Some(mut body) = body.map(Arc::unwrap_or_clone) else {
        return Ok(());
    };
    let max = cx.limits()?.arguments / 4 * 3;
    for value in body.values_mut() {
        let given = |key| value.get(key).filter(|value| *value != Value::Null);
        let (Some(name), None, None, Some(field)) = (
            given("filename"),
            given("content"),
            given("content_base64"),
            value.as_map(),
        ) else {
            continue;
        };
        let path = cx.find_file("files", &name.to_string())?;
        let mut bytes = Vec::new();
        std::fs::File::open(&path)
            .and_then(|file| file.take(max + 1).read_to_end(&mut bytes))
            .map_err(|why| TaskError::new(format!("cannot read {}: {why}", path.display())))?;
        if bytes.len() as u64 > max {
            fail!(
                "{} is too large for a form, at over {max} bytes; raise the limit `arguments`",
                path.display()
            );
        }
        let mut field = (*field).clone();
        field.insert("content_base64".into(), STANDARD.encode(bytes).into());
        *value = field.into();
    }
    arguments.insert("body".into(), body.into());
    Ok(())
}

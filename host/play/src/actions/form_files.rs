//! The controller's files in a multipart `body` of `uri`, which no manifest can name.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wexec_client::Module;
use wexec_vars::{Map, Value};

use super::job::TaskContext;
use crate::model::TaskError;

pub(super) fn is_local_form(module: &Module, arguments: &Map) -> bool {
    module.path().is_none()
        && module.name() == "uri"
        && arguments.get("body_format").and_then(Value::as_str) == Some("form-multipart")
        && arguments.get("remote_src").and_then(Value::to_bool) != Some(true)
}

/// Gives `content_base64` to each field that has only a `filename`.
pub(super) fn attach(
    cx: &TaskContext,
    module: &Module,
    arguments: &mut Map,
) -> Result<(), TaskError> {
    let body = arguments
        .get("body")
        .filter(|_| is_local_form(module, arguments));
    let Some(mut body) = body.and_then(Value::as_map).map(|body| (*body).clone()) else {
        return Ok(());
    };
    let most = cx.limits()?.arguments / 4 * 3;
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
        let path = cx.find("files", &name.to_string())?;
        let mut bytes = Vec::new();
        std::fs::File::open(&path)
            .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
            .map_err(|why| TaskError::new(format!("cannot read {}: {why}", path.display())))?;
        if bytes.len() as u64 > most {
            return Err(TaskError::new(format!(
                "{} is too large for a form, at over {most} bytes; raise the limit `arguments`",
                path.display()
            )));
        }
        let mut field = (*field).clone();
        field.insert("content_base64".into(), STANDARD.encode(bytes).into());
        *value = field.into();
    }
    arguments.insert("body".into(), body.into());
    Ok(())
}

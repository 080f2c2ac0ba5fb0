//! `template`: renders a file on the controller, and has the `copy` module put it in place.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use wexec_client::Call;
use wexec_template::{Encoding, Errors, FileSyntax, FileVariables};
use wexec_vars::{Loader, Map, Value};

use super::job::TaskContext;
use super::{Builtin, Perform, Take};
use crate::model::TaskError;

pub static TEMPLATE: Builtin = Builtin {
    look_ahead: Some(|cx, args| call_of_copy(cx, args).ok()),
    ..Builtin::new(
        "template",
        PARAMETERS,
        Perform::Later(|cx, args| Box::pin(async { cx.send(&call_of_copy(cx, args)?).await })),
    )
};

const PARAMETERS: &[&str] = &[
    "src",
    "dest",
    "attr",
    "attributes",
    "backup",
    "block_end_string",
    "block_start_string",
    "checksum",
    "comment_end_string",
    "comment_start_string",
    "directory_mode",
    "follow",
    "force",
    "group",
    "lstrip_blocks",
    "mode",
    "newline_sequence",
    "output_encoding",
    "owner",
    "selevel",
    "serole",
    "setype",
    "seuser",
    "trim_blocks",
    "unsafe_writes",
    "validate",
    "variable_end_string",
    "variable_start_string",
];

fn call_of_copy(cx: &TaskContext, mut args: Map) -> Result<Call, TaskError> {
    args.retain(|_, value| *value != Value::Null);
    let (Some(src), Some(dest)) = (args.take_text("src"), args.get("dest").cloned()) else {
        return Err(TaskError::new("template: `src` and `dest` are required"));
    };
    let encoding = args.take_text("output_encoding");
    let (mut syntax, mut for_copy) = (FileSyntax::default(), Map::new());
    for (name, value) in args {
        if !syntax.set(&name.to_string(), &value)? {
            for_copy.insert(name, value);
        }
    }

    let path = cx.find("templates", &src)?;
    let templar = &cx.variables.state().templar;
    let source = templar.read(&path)?;
    let variables = FileVariables::new(templar, cx.variables, &src, &path)?.with_dest(dest);
    let text = templar.render_file(&path, &source, &syntax, &variables)?;
    let content = check_encoding(encoding.as_deref().unwrap_or_default())?
        .encode(&text, Errors::Escape)
        .map_err(|error| TaskError::new(format!("template: in the output, {error}")))?;

    if asks_to_preserve(&for_copy) {
        preserve_mode(&mut for_copy, &path)?;
    }
    for_copy.insert("src".into(), (&*path.to_string_lossy()).into());
    let copy = cx.engine.client.module("ansible.builtin.copy");
    let call = cx.prepare(&copy.map_err(TaskError::unsupported)?, &for_copy)?;
    let call = call.source_content("src", content);
    // A diff would show what the vault protects.
    Ok(if Loader::is_vault(&path) {
        call.diff(false)
    } else {
        call
    })
}

pub fn check_encoding(name: &str) -> Result<Encoding, TaskError> {
    Encoding::named(if name.is_empty() { "utf-8" } else { name })
        .map_err(|error| TaskError::unsupported(format!("template: output_encoding: {error}")))
}

pub fn asks_to_preserve(for_copy: &Map) -> bool {
    for_copy.get("mode").and_then(Value::as_str) == Some("preserve")
}

pub fn preserve_mode(for_copy: &mut Map, source: &Path) -> Result<(), TaskError> {
    let mode = source.metadata().map_err(TaskError::new)?.mode() & 0o7777;
    for_copy.insert("mode".into(), format!("0{mode:03o}").into());
    Ok(())
}

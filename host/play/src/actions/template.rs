//! `template`: renders a file on the controller, and has the `copy` module put it in place.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use wexec_client::Call;
use wexec_template::{Encoding, Errors, FileSyntax, FileVariables};
use wexec_vars::{Loader, Map, Value};

use super::{Builtin, Job, Perform, Take};
use crate::reply::Fault;

pub static TEMPLATE: Builtin = Builtin {
    foresee: Some(|job, args| call_of_copy(job, args).ok()),
    ..Builtin::new(
        "template",
        PARAMETERS,
        Perform::Later(|job, args| Box::pin(async { job.send(&call_of_copy(job, args)?).await })),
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

fn call_of_copy(job: &Job, mut args: Map) -> Result<Call, Fault> {
    args.retain(|_, value| *value != Value::Null);
    let (Some(src), Some(dest)) = (args.take_text("src"), args.get("dest").cloned()) else {
        return Err(Fault::new("template: `src` and `dest` are required"));
    };
    let encoding = args.take_text("output_encoding");
    let (mut syntax, mut for_copy) = (FileSyntax::default(), Map::new());
    for (name, value) in args {
        if !syntax.set(&name.to_string(), &value)? {
            for_copy.insert(name, value);
        }
    }

    let path = job.find("templates", &src)?;
    let templar = &job.variables.world().templar;
    let source = templar.read(&path)?;
    let variables = FileVariables::new(templar, job.variables, &src, &path)?.with_dest(dest);
    let text = templar.render_file(&path, &source, &syntax, &variables)?;
    let content = check_encoding(encoding.as_deref().unwrap_or_default())?
        .encode(&text, Errors::Escape)
        .map_err(|error| Fault::new(format!("template: in the output, {error}")))?;

    if asks_to_preserve(&for_copy) {
        preserve_mode(&mut for_copy, &path)?;
    }
    for_copy.insert("src".into(), (&*path.to_string_lossy()).into());
    let copy = job.engine.client.module("ansible.builtin.copy");
    let call = job.prepare(&copy.map_err(Fault::lacking)?, &for_copy)?;
    let call = call.source_content("src", content);
    // A diff would show what the vault protects.
    Ok(if Loader::is_vault(&path) {
        call.diff(false)
    } else {
        call
    })
}

pub fn check_encoding(name: &str) -> Result<Encoding, Fault> {
    Encoding::named(if name.is_empty() { "utf-8" } else { name })
        .map_err(|error| Fault::lacking(format!("template: output_encoding: {error}")))
}

pub fn asks_to_preserve(for_copy: &Map) -> bool {
    for_copy.get("mode").and_then(Value::as_str) == Some("preserve")
}

pub fn preserve_mode(for_copy: &mut Map, source: &Path) -> Result<(), Fault> {
    let mode = source.metadata().map_err(Fault::new)?.mode() & 0o7777;
    for_copy.insert("mode".into(), format!("0{mode:03o}").into());
    Ok(())
}

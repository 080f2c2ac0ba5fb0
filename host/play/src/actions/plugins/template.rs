//! `template`: renders a file on the controller, and has the `copy` module put it in place.

use wexec_client::Call;
use wexec_template::{Encoding, Errors, FileSyntax, FileVariables};
use wexec_vars::Loader;

use super::*;
use crate::actions::vaulted::{asks_to_preserve, preserve_mode};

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

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            reads: Some(InputFile::Template),
            diff_shape: DiffShape::ContentOrAttributes,
            may_send_ahead: true,
            needs_route: true,
            limits_diff: true,
            ..ActionSpec::action("template", PARAMETERS)
                .restricting("output_encoding", check_encoding)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::call(call_of_copy(cx, args)?)
    }
}

fn check_encoding(value: &Value) -> Result<()> {
    plain_text(value).map_or(Ok(()), |name| encoding_named(name).map(drop))
}

fn call_of_copy(cx: &TaskContext, mut args: Map) -> Result<Call> {
    args.retain(|_, value| *value != Value::Null);
    let (Some(src), Some(dest)) = (args.take_text("src"), args.get("dest").cloned()) else {
        fail!("template: `src` and `dest` are required");
    };
    let encoding = args.take_text("output_encoding");
    let (mut syntax, mut for_copy) = (FileSyntax::default(), Map::new());
    for (name, value) in args {
        if !syntax.set(&name.to_string(), &value)? {
            for_copy.insert(name, value);
        }
    }

    let path = cx.find_file("templates", &src)?;
    let templar = &cx.state().templar;
    let source = templar.read(&path)?;
    let variables = FileVariables::new(templar, cx.variables(), &src, &path)?.with_dest(dest);
    let text = templar.render_file(&path, &source, &syntax, &variables)?;
    let content = encoding_named(encoding.as_deref().unwrap_or_default())?
        .encode(&text, Errors::Escape)
        .map_err(|error| TaskError::new(format!("template: in the output, {error}")))?;

    if asks_to_preserve(&for_copy) {
        preserve_mode(&mut for_copy, &path)?;
    }
    for_copy.insert("src".into(), (&*path.to_string_lossy()).into());
    let call = cx.built_in_call("copy", &for_copy)?;
    let call = call.source_content("src", content);
    // A diff would show what the vault protects.
    Ok(if Loader::is_vault(&path) {
        call.diff(false)
    } else {
        call
    })
}

fn encoding_named(name: &str) -> Result<Encoding> {
    Encoding::named(if name.is_empty() { "utf-8" } else { name })
        .map_err(|error| TaskError::unsupported(format!("template: output_encoding: {error}")))
}

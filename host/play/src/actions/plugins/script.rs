//! `script`, whose command line starts with a file of the controller.

use std::path::Path;

use super::*;
use crate::actions::vaulted::take_decrypt;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            own_parameters: &["decrypt"],
            has_ansible_action: true,
            ..ActionSpec::module("script")
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let script = take_script(&mut args)?;
        let mut options = take_decrypt(cx, &mut args)?;
        options.name = Some(script);
        Prepared::call(cx.module_call(&args, options)?)
    }
}

/// Returns the script, which is the first word of `cmd`, and leaves only its bare name there.
fn take_script(arguments: &mut Map) -> Result<String> {
    let line = arguments.take_text("cmd").unwrap_or_default();
    let (mut letters, mut script, mut quote) = (line.trim().chars(), String::new(), None);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ' ' | '\t' | '\n') => break,
            (None, '\'' | '"') => quote = Some(letter),
            (None, '\\') => script.extend(letters.next()),
            (Some(open), _) if open == letter => quote = None,
            _ => script.push(letter),
        }
    }
    let (Some(name), None) = (Path::new(&script).file_name(), quote) else {
        fail!("script: give the script's name, and close any quotes around it");
    };
    let name = name.to_string_lossy().replace(' ', "_");
    arguments.insert("cmd".into(), format!("{name} {}", letters.as_str()).into());
    Ok(script)
}

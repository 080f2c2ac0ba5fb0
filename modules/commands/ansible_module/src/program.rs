//! Modules that do not use `ansible.module_utils`: scripts and binaries that read their arguments
//! from a file.

use std::path::Path;

use wexec_sdk::files::{self, Replace};
use wexec_sdk::process::{Command, Output};
use wexec_sdk::transfer::Item;
use wexec_sdk::{Map, Result, Value};

/// What a JSONARGS module has in the place of its arguments.
const PLACEHOLDER: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

/// How a module takes its arguments.
#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
pub enum Style {
    New,
    WantJson,
    Jsonargs,
    Old,
}

/// Runs the program, with these words before it, in the call's scratch folder.
pub fn run(
    program: &Item,
    interpreter: &[String],
    style: Style,
    arguments: &Map,
) -> Result<Output> {
    let scratch = files::scratch()?;
    let (own, arguments_file) = (scratch.join("module"), scratch.join("args"));
    let json = Value::from(arguments.clone()).to_string();
    let executable = || Replace::new(&own).mode(0o700);
    match style {
        Style::Jsonargs => {
            let source = String::from_utf8(program.read()?)?;
            executable().write(source.replace(PLACEHOLDER, &json).as_bytes())?
        }
        _ => program.place(&executable())?,
    };
    let text = if style == Style::Old {
        pairs(arguments)
    } else {
        json
    };
    Replace::new(&arguments_file).write(text.as_bytes())?;

    let mut words = interpreter.iter().map(Path::new).chain([&*own]);
    let mut command = Command::new(words.next().unwrap_or(&own));
    command
        .args(words)
        .args((style != Style::Jsonargs).then_some(&arguments_file));
    command.output_quietly()
}

/// Returns `key=value` words, as a shell can read them.
fn pairs(arguments: &Map) -> String {
    let pair = |(name, value): (&String, &Value)| {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
            Value::Null => "None".to_owned(),
            other => other.to_string(),
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
        if !text.is_empty() && text.chars().all(is_plain) {
            format!("{name}={text} ")
        } else {
            format!("{name}='{}' ", text.replace('\'', r#"'"'"'"#))
        }
    };
    arguments.iter().map(pair).collect()
}

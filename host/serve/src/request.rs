//! Parsing a line into a request.

use std::collections::BTreeMap;

use serde_json::Value;
use wexec_client::{Limits, Map};

use crate::fields::Fields;
use crate::refusal::{Parsed, invalid};
use crate::route::Target;

const MAX_ID_BYTES: usize = 256;
const CALL_KEYS: [&str; 11] = [
    "id",
    "host",
    "module",
    "args",
    "check",
    "diff",
    "environment",
    "timeout",
    "limits",
    "events",
    "unmasked",
];

pub enum Request {
    /// A request that takes time, and gets one answer.
    Operation(Box<Operation>),
    Cancel,
    EndPrograms,
    Answer {
        question: u64,
        answer: Value,
    },
}

pub enum Operation {
    Call(Target, Box<CallRequest>),
    Describe(String),
    Close(Target),
}

pub struct CallRequest {
    pub module: String,
    pub args: Map,
    pub check: bool,
    pub diff: bool,
    pub environment: BTreeMap<String, String>,
    pub limits: Limits,
    pub events: bool,
    pub unmasked: bool,
}

/// Parses a line. Its id, or null, is returned even if the rest of it is wrong.
pub fn parse(line: &[u8], limits: &Limits) -> (Value, Parsed<Request>) {
    match identify(line) {
        Ok((id, fields)) => {
            let request = request(&id, fields, limits);
            (id, request)
        }
        Err(why) => (Value::Null, Err(why)),
    }
}

fn identify(line: &[u8]) -> Parsed<(Value, Fields)> {
    const ADVICE: &str = "write each request as one JSON object on one line";
    let text =
        str::from_utf8(line).map_err(|_| invalid!("it is not UTF-8; send it in that encoding"))?;
    let mut fields = match serde_json::from_str(text) {
        Ok(Value::Object(map)) => Fields::top(map),
        Ok(_) => return Err(invalid!("it is not an object; {ADVICE}")),
        Err(error) => {
            let why = error.to_string().replace(" at line 1 ", " at ");
            return Err(invalid!("it is not JSON ({why}); {ADVICE}"));
        }
    };
    let id = fields.value("id").unwrap_or_default();
    let is_fit = match &id {
        Value::String(text) => text.len() <= MAX_ID_BYTES,
        other => other.is_null() || other.is_i64() || other.is_u64(),
    };
    if !is_fit {
        let form = format!("a whole number, or a string of at most {MAX_ID_BYTES} bytes");
        return Err(fields.wrong("id", &form));
    }
    Ok((id, fields))
}

fn request(id: &Value, mut fields: Fields, limits: &Limits) -> Parsed<Request> {
    let operation = match fields.text("op")?.as_deref().unwrap_or("call") {
        "call" => {
            fields.allow(&CALL_KEYS)?;
            Operation::Call(target(&mut fields)?, call(fields, limits.clone())?.into())
        }
        "describe" => {
            fields.allow(&["id", "module"])?;
            Operation::Describe(fields.required_text("module")?)
        }
        "close" => {
            fields.allow(&["id", "host"])?;
            Operation::Close(target(&mut fields)?)
        }
        "cancel" if id.is_null() => return Err(fields.missing("id")),
        "cancel" => return fields.allow(&["id"]).map(|()| Request::Cancel),
        "end_programs" if !id.is_null() => {
            return Err(invalid!(
                "`end_programs` is about every call, and has no `id`"
            ));
        }
        "end_programs" => return fields.allow(&[]).map(|()| Request::EndPrograms),
        "answer" if !id.is_null() => return Err(invalid!("an answer has `question`, and no `id`")),
        "answer" => {
            fields.allow(&["question", "answer"])?;
            let question = fields.take("question", "the number of a question")?;
            return Ok(Request::Answer {
                question: question.ok_or_else(|| fields.missing("question"))?,
                answer: fields.value("answer").unwrap_or_default(),
            });
        }
        _ => {
            let known = "call, cancel, end_programs, describe, close or answer";
            return Err(fields.wrong("op", known));
        }
    };
    Ok(Request::Operation(operation.into()))
}

fn target(fields: &mut Fields) -> Parsed<Target> {
    Target::parse(fields.value("host").ok_or_else(|| fields.missing("host"))?)
}

fn call(mut fields: Fields, mut limits: Limits) -> Parsed<CallRequest> {
    let timeout = fields.value("timeout").map(|time| ("timeout".into(), time));
    for (name, value) in fields.object("limits")?.into_iter().chain(timeout) {
        let name = format!("{name:.64}");
        let text = match value {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            _ => return Err(invalid!("the limit `{name}` must be a number or a string")),
        };
        (limits.set(&name, &text)).map_err(|why| invalid!("{why}"))?;
    }
    let environment = fields.take("environment", "an object of strings")?;
    let environment: BTreeMap<String, String> = environment.unwrap_or_default();
    let is_unfit = |(name, value): (&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if environment.iter().any(is_unfit) {
        let form = "free of NUL, and of names that are empty or hold `=`";
        return Err(fields.wrong("environment", form));
    }
    Ok(CallRequest {
        module: fields.required_text("module")?,
        args: fields.object("args")?,
        check: fields.boolean("check")?.unwrap_or_default(),
        diff: fields.boolean("diff")?.unwrap_or_default(),
        environment,
        limits,
        events: fields.boolean("events")?.unwrap_or_default(),
        unmasked: fields.boolean("unmasked")?.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_value_of_the_wrong_type_is_named_and_not_shown(
            key in prop::sample::select(&CALL_KEYS[1..]),
            secret in "[A-Z]{12}",
        ) {
            let mut line = json!({"id": 7, "host": "web1", "module": "ping"});
            line[key] = json!([secret]);
            let (id, request) = parse(line.to_string().as_bytes(), &Limits::default());
            let why = request.err().map(|why| why.to_string()).unwrap_or_default();
            prop_assert!(id == 7 && why.contains(key) && !why.contains(&secret), "{why}");
        }

        #[test]
        fn a_line_that_is_cut_short_is_no_request(cut in 0..50usize) {
            let line = br#"{"id":7,"host":"web1","module":"ping","check":true}"#;
            prop_assert!(parse(line, &Limits::default()).1.is_ok());
            prop_assert!(parse(&line[..cut], &Limits::default()).1.is_err());
        }
    }
}

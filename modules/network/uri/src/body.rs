//! What a request carries.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wexec_sdk::files::Kind;
use wexec_sdk::http::Request;
use wexec_sdk::{Result, Value, bail};

use crate::Args;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b' ')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(wexec_sdk::Args)]
pub enum Format {
    Raw,
    Json,
    #[arg(rename = "form-urlencoded")]
    Form,
    #[arg(rename = "form-multipart")]
    Multipart,
}

pub fn add(request: Request, args: &Args) -> Result<Request> {
    let request = match args.body_format {
        Format::Multipart => {
            return crate::multipart::add(request, args.body.as_ref().unwrap_or(&Value::Null));
        }
        Format::Json => request.header("content-type", "application/json"),
        Format::Raw if args.body.is_none() && args.src.is_none() => request,
        Format::Raw | Format::Form => request.header("content-type", FORM),
    };
    Ok(match (&args.src, &args.body, &args.body_format) {
        (Some(src), ..) if args.remote_src => request.body_from(src.path()),
        (Some(src), ..) => match &src.items()?[..] {
            [file] if file.kind == Kind::File => request.body(file.read()?),
            _ => bail!("`src` must be a file, unlike {}", src.path().display()),
        },
        (_, None, _) => request,
        (_, Some(Value::String(text)), _) => request.body(text.as_str()),
        (_, Some(value), Format::Json) => request.body(value.to_string()),
        (_, Some(value), Format::Form) => request.body(form(value)?),
        (_, Some(_), _) => bail!("`body` is not text, so it needs a `body_format`"),
    })
}

fn form(body: &Value) -> Result<String> {
    let fields: Option<Vec<(String, &Value)>> = match body {
        Value::Object(map) => Some(Vec::from_iter(
            map.iter().map(|(name, value)| (name.clone(), value)),
        )),
        Value::Array(pairs) => (pairs.iter())
            .map(|pair| match &pair.as_array()?[..] {
                [name, value] => Some((web_request::text(name), value)),
                _ => None,
            })
            .collect(),
        _ => None,
    };
    let Some(fields) = fields else {
        bail!("the `body` of a form must be text, a mapping, or a list of pairs");
    };
    let escape =
        |text: &str| String::from_iter(utf8_percent_encode(text, ESCAPED)).replace(' ', "+");
    let mut pairs = Vec::new();
    for (name, value) in fields {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), |all| all);
        for value in values.iter().filter(|value| !value.is_null()) {
            pairs.push([escape(&name), escape(&web_request::text(value))].join("="));
        }
    }
    Ok(pairs.join("&"))
}

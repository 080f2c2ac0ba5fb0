//! The lookup `csvfile`: a column of the first row that has a key.

use super::files::read;
use super::inline_options;
use crate::library::bytes::{Encoding, Errors};
use crate::{Args, Context, Error, Result, fail, ops};
use wexec_vars::{Value, raw_bytes};

pub fn csvfile(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let known = ["col", "default", "delimiter", "encoding", "file", "keycol"];
    let mut found = Vec::new();
    for term in &args.positional {
        let (key, options) = inline_options(&ops::text(term)?, &args, &known)?;
        if key.is_empty() {
            return fail("it needs a key to search for");
        }
        let option =
            |name: &str, default: &str| options.get(name).map_or(Ok(default.to_owned()), ops::text);
        let column = |name, default| {
            let wrong = |_| Error::new(format!("`{name}` must be a whole number"));
            option(name, default)?.parse::<isize>().map_err(wrong)
        };
        let (wanted, key_column) = (column("col", "1")?, column("keycol", "0")?);
        let delimiter = match option("delimiter", "TAB")?.as_bytes() {
            b"TAB" | b"\\t" => b'\t',
            [byte] => *byte,
            _ => return fail("`delimiter` must be one ASCII character, or TAB"),
        };
        let (path, text) = read(cx, "files", &option("file", "ansible.csv")?)?;
        let text = Encoding::named(&option("encoding", "utf-8")?)?
            .decode(&raw_bytes::encode(&text), Errors::Strict)?;
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true);
        let mut value = options.get("default").cloned().unwrap_or_default();
        for row in reader.from_reader(text.as_bytes()).records() {
            let row = row.map_err(Error::caused_by)?;
            let field = |index: isize| {
                let from_start = if index < 0 {
                    row.len().checked_add_signed(index)
                } else {
                    Some(index as usize)
                };
                let line = row.position().map_or(0, csv::Position::line);
                let lacking =
                    || Error::new(format!("{}:{line} has no column {index}", path.display()));
                from_start
                    .and_then(|index| row.get(index))
                    .ok_or_else(lacking)
            };
            if field(key_column)? == key {
                value = field(wanted)?.into();
                break;
            }
        }
        found.extend(
            value
                .each()
                .iter()
                .filter(|_| value != Value::Null)
                .cloned(),
        );
    }
    Ok(found)
}

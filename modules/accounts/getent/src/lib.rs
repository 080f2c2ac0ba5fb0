use wexec_sdk::process::Command;
use wexec_sdk::{Map, Outcome, Result, Value, bail, json};

/// Look in a database of the name service, and set the fact `getent_DATABASE`.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The database, such as `passwd`, `group` or `hosts`.
    database: String,
    /// The entry to find. The default is all of them.
    key: Option<String>,
    /// Ask only this service, such as `files`.
    service: Option<String>,
    /// What separates the fields. The default is `:` for accounts and groups, else white space.
    split: Option<String>,
    /// Fail if there is no entry for `key`.
    #[arg(default = true)]
    fail_key: bool,
}

const WITH_COLONS: [&str; 4] = ["passwd", "shadow", "group", "gshadow"];

#[wexec_sdk::module(
    probe = ["getent"],
    example = "- getent:\n    database: passwd\n    key: root"
)]
fn getent(args: Args) -> Result<Outcome> {
    let database = args.database.as_str();
    if args.split.as_deref() == Some("") {
        bail!("`split` is empty; leave it out to split at white space");
    }
    let mut command = Command::new("getent");
    if let Some(service) = &args.service {
        command.args(["-s", service]);
    }
    // musl's getent knows no `--`.
    let words = [Some(database), args.key.as_deref()].into_iter().flatten();
    let has_dash = words.clone().any(|word| word.starts_with('-'));
    let output = command
        .args(has_dash.then_some("--"))
        .args(words)
        .output()?;

    let report = |entries: Map| {
        let facts = json!({format!("getent_{database}"): entries});
        Outcome::unchanged().with("ansible_facts", facts)
    };
    let not_found = "One or more supplied key could not be found in the database.";
    let colon = WITH_COLONS.contains(&database).then_some(":");
    let separator = args.split.as_deref().or(colon);
    match output.status {
        0 => Ok(report(entries(&output.stdout_text(), separator))),
        2 if args.fail_key => bail!("{not_found}"),
        2 => {
            let unknown = args.key.iter().map(|key| (key.clone(), Value::Null));
            Ok(report(unknown.collect()).msg(not_found))
        }
        3 => bail!("the database {database} cannot be listed; give a `key`"),
        _ => bail!("getent {database} failed: {}", output.stderr_text().trim()),
    }
}

/// The fields of each line, by its first one. A key with several lines has a list of them.
fn entries(text: &str, separator: Option<&str>) -> Map {
    let mut entries = Map::new();
    for line in text.lines() {
        let fields: Vec<_> = match separator {
            Some(separator) => line.split(separator).collect(),
            None => line.split_whitespace().collect(),
        };
        let Some((key, rest)) = fields.split_first() else {
            continue;
        };
        match entries.get_mut(*key) {
            Some(Value::Array(rows)) if rows.first().is_some_and(Value::is_array) => {
                rows.push(rest.into());
            }
            Some(first) => *first = json!([first.take(), rest]),
            None => drop(entries.insert((*key).to_owned(), rest.into())),
        }
    }
    entries
}

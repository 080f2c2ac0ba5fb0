use apt_system::{failure, text_of};
use wexec_sdk::process::Command;
use wexec_sdk::{Map, Outcome, Result, Value, bail, json, task};

/// Answer a package's question ahead of its installation, or list its answers.
#[derive(wexec_sdk::Args)]
#[args(together = ["question", "vtype", "value"])]
struct Args {
    /// The package.
    #[arg(alias = "pkg")]
    name: String,
    /// The question, such as `tzdata/Areas`.
    #[arg(alias = ["selection", "setting"])]
    question: Option<String>,
    /// The answer; a list for `multiselect`. A password is left out of the result.
    #[arg(alias = "answer")]
    value: Option<Value>,
    /// The question's type.
    vtype: Option<Kind>,
    /// Leave the question marked as not asked yet.
    unseen: bool,
}

#[derive(wexec_sdk::Args, Debug, PartialEq)]
enum Kind {
    Boolean,
    Error,
    Multiselect,
    Note,
    Password,
    Seen,
    Select,
    String,
    Text,
    Title,
}

#[wexec_sdk::module(
    read = ["/var/cache/debconf/passwords.dat"],
    probe = ["debconf-show"],
    run = ["debconf-set-selections"],
    example = "- debconf:\n    name: tzdata\n    question: tzdata/Areas\n    vtype: select\n    value: Europe"
)]
fn debconf(args: Args) -> Result<Outcome> {
    let name = &args.name;
    for word in args.question.iter().chain([name]) {
        if word.is_empty() || word.starts_with(['-', '#']) || word.contains(char::is_whitespace) {
            bail!("`{word}` is not the name of a package or a question");
        }
    }
    let shown = Command::new("debconf-show").arg(name).run()?;
    let shown = shown.stdout_text();
    let answer_in = |line: &str| {
        let (question, answer) = line.trim_start_matches(['*', ' ']).split_once(':')?;
        Some((question.to_owned(), Value::from(answer.trim())))
    };
    let answers: Map = shown.lines().filter_map(answer_in).collect();
    let unchanged = || {
        Ok(Outcome::unchanged()
            .msg("")
            .with("current", answers.clone()))
    };
    let (Some(question), Some(kind), Some(value)) = (&args.question, &args.vtype, &args.value)
    else {
        return unchanged();
    };

    let wanted = spelling(kind, value)?;
    let previous = answers.get(question).and_then(Value::as_str);
    let held = match kind {
        _ if previous.is_none() => None,
        Kind::Password => Some(password(question)?),
        Kind::Seen => Some(shown.contains(&format!("* {question}:")).to_string()),
        Kind::Multiselect => previous.map(|list| sorted(list.split(", ").map(str::to_owned))),
        _ => previous.map(str::to_owned),
    };
    if held.as_ref() == Some(&wanted) {
        return unchanged();
    }
    if !task::check_mode() {
        let kind = format!("{kind:?}").to_lowercase();
        let output = Command::new("debconf-set-selections")
            .args(args.unseen.then_some("--unseen"))
            .stdin(format!("{name} {question} {kind} {wanted}\n"))
            .output()?;
        if !output.success() {
            return Err(failure("debconf-set-selections", &output));
        }
    }
    let current = if *kind == Kind::Password {
        "(password omitted)"
    } else {
        &wanted
    };
    let mut outcome = Outcome::new(true).msg("");
    let previous = previous.unwrap_or_default();
    if task::diff_mode() {
        let side = |answer| format!("{question}: {answer}\n");
        outcome = outcome.with(
            "diff",
            json!({"before": side(previous), "after": side(current)}),
        );
    }
    Ok(outcome
        .with("current", json!({question: current}))
        .with("previous", json!({question: previous})))
}

/// The answer as debconf keeps it.
fn spelling(kind: &Kind, value: &Value) -> Result<String> {
    let text = |value: &Value| match value {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    let answer = match (kind, value) {
        (Kind::Multiselect, Value::Array(items)) => sorted(items.iter().map(text)),
        (_, Value::Array(_) | Value::Object(_)) => {
            bail!("`value` must be text, or a list for multiselect")
        }
        (Kind::Multiselect, _) => sorted(text(value).split(", ").map(str::to_owned)),
        (Kind::Boolean | Kind::Seen, _) => text(value).to_lowercase(),
        _ => text(value),
    };
    if answer.contains(['\n', '\r']) || answer.ends_with('\\') {
        bail!("`value` must be one line that does not end in a backslash");
    }
    Ok(answer)
}

fn sorted(choices: impl Iterator<Item = String>) -> String {
    let mut choices: Vec<_> = choices.collect();
    choices.sort();
    choices.join(", ")
}

/// debconf-show does not tell it.
fn password(question: &str) -> Result<String> {
    let database = text_of("/var/cache/debconf/passwords.dat")?;
    let heading = format!("Name: {question}");
    let entry = database.lines().skip_while(|line| *line != heading);
    let mut fields = entry.take_while(|line| !line.is_empty());
    Ok(fields
        .find_map(|line| line.strip_prefix("Value: "))
        .unwrap_or_default()
        .to_owned())
}

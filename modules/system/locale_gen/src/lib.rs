use presence::State;
use wexec_sdk::files::{self, Replace};
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, task};

const CHOSEN: &str = "/etc/locale.gen";
const SUPPORTED: [&str; 2] = [
    "/usr/share/i18n/SUPPORTED",
    "/usr/local/share/i18n/SUPPORTED",
];

/// Generate or remove locales, through /etc/locale.gen.
#[derive(wexec_sdk::Args)]
struct Args {
    /// The locales, such as `en_GB.UTF-8`.
    #[arg(required)]
    name: Vec<String>,
    /// Whether they must exist.
    #[arg(default = "present")]
    state: State,
}

#[wexec_sdk::module(
    read = ["/usr/share/i18n/SUPPORTED", "/usr/local/share/i18n/SUPPORTED"],
    write = ["/etc/locale.gen"],
    probe = ["locale -a"],
    run = ["locale-gen"],
    example = "- locale_gen:\n    name: [en_GB.UTF-8, de_DE.UTF-8]"
)]
fn locale_gen(args: Args) -> Result<Outcome> {
    if !files::exists(CHOSEN)? {
        bail!("{CHOSEN} is missing; install the package `locales`");
    }
    let is_wanted = args.state == State::Present;
    let listing = Command::new("locale").arg("-a").run()?;
    let generated: Vec<_> = listing.stdout_text().lines().map(normal).collect();
    let mut due = Vec::new();
    for name in &args.name {
        if generated.contains(&normal(name)) != is_wanted {
            due.push(name.as_str());
        } else if !is_wanted {
            supported_line(name)?;
        }
    }

    if !due.is_empty() {
        Replace::new(CHOSEN).edit(|old| {
            let old = String::from_utf8(old.unwrap_or_default().to_vec())?;
            let new = due
                .iter()
                .try_fold(old, |text, name| edit(&text, name, is_wanted))?;
            Ok(Some(new.into()))
        })?;
        if !task::check_mode() {
            Command::new("locale-gen").run()?;
        }
    }
    Ok(Outcome::new(!due.is_empty()).with("mechanism", "glibc"))
}

/// The name as `locale -a` spells it: `en_GB.UTF-8` is `en_GB.utf8`.
fn normal(name: &str) -> String {
    match name.split_once('.') {
        Some((place, codeset)) => format!("{place}.{}", codeset.to_lowercase().replace('-', "")),
        None => name.to_owned(),
    }
}

/// Whether the line is this locale and a character set.
fn is_entry(line: &str, name: &str) -> bool {
    let words = line.split_whitespace();
    let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
    matches!(words[..], [locale, _] if normal(locale) == normal(name))
}

fn supported_line(name: &str) -> Result<String> {
    for file in SUPPORTED {
        if files::exists(file)? {
            let text = files::read_to_string(file)?;
            if let Some(line) = text.lines().find(|line| is_entry(line, name)) {
                return Ok(line.trim().to_owned());
            }
        }
    }
    bail!("the locale {name} is unknown; {} lists them", SUPPORTED[0])
}

fn edit(old: &str, name: &str, is_wanted: bool) -> Result<String> {
    let (mut new, mut found) = (String::new(), false);
    for line in old.lines() {
        let bare = line.trim_start_matches(['#', ' ', '\t']);
        if is_entry(bare, name) {
            found = true;
            new.extend([if is_wanted { "" } else { "# " }, bare, "\n"]);
        } else {
            new.extend([line, "\n"]);
        }
    }
    if is_wanted && !found {
        new.extend([&supported_line(name)?, "\n"]);
    }
    Ok(new)
}

//! Which of the texts in a vault are masked.
//!
//! A vault also holds ports, user names and the name of the environment. Masking `shop` wherever it
//! occurs would garble the output and give the value away by its context. So a value is judged by
//! its name and, where that says nothing, by its looks.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wexec_manifest::{Secrets, logins};

use super::names::{Name, is_listed};
use crate::Value;
use crate::yaml::{Kind, Node};

const MIN_TEXT: usize = 4;
/// The longest word that may mix digits and letters, as `web01` does, and be no secret.
const MAX_SHORT_WORD: usize = 5;
const MAX_WORD: usize = 15;
/// The longest run of words that is not taken for a passphrase.
const MAX_PHRASE: usize = 19;
/// The longest secret whose other spellings are masked. A longer one is a file's content, which
/// nobody puts in a URL or a shell line.
const MAX_RESPELLED: usize = 256;
/// What joins the words of a path, a host's name, a version or a URL.
const JOINERS: [char; 7] = [' ', '-', '_', '.', '/', ':', '@'];
const BOOLEANS: &str = "true false yes no on off none null";
const COMMON_WORDS: &str = "root admin user localhost 127.0.0.1 0.0.0.0 present absent latest \
    started stopped enabled disabled default local http https sudo production prod staging \
    development dev test";
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Returns the secrets of an inline vault. It is one as a whole, unless its name says otherwise.
pub(super) fn of_inline(text: &str, name: Name) -> Secrets {
    let is_sealed_secret = name == Name::Unknown && !is_listed(text.trim(), COMMON_WORDS);
    let mut found = Found::default();
    found.text(text, if is_sealed_secret { Name::Secret } else { name });
    found.into_secrets()
}

pub(super) fn of_node(node: &Node) -> Secrets {
    let mut found = Found::default();
    each_scalar(node, Name::Unknown, &mut |value, name| {
        if !matches!(value, Value::Null | Value::Bool(_) | Value::Deferred(_)) {
            let text = match value {
                Value::Bytes(bytes) => Value::decoded(bytes).to_string(),
                other => other.to_string(),
            };
            found.text(&text, name);
        }
    });
    found.into_secrets()
}

/// Returns the secrets of a file of unknown form: its lines, and what looks like a value in them.
pub(super) fn of_text(text: &str) -> Secrets {
    let mut found = Found::default();
    if !text.trim().contains('\n') {
        found.text(text.trim(), Name::Secret);
    }
    for line in text.lines().map(str::trim) {
        found.text(line, Name::Unknown);
        pairs(line).for_each(|(name, value)| found.add(value, name));
        if let [name, value] = Vec::from_iter(line.split_whitespace().take(3))[..] {
            found.add(unquoted(value), Name::of(name));
        }
    }
    found.into_secrets()
}

/// Visits each scalar with the name that speaks for it. All below a secret's name is secret, but
/// for what describes the secret.
pub(super) fn each_scalar(node: &Node, name: Name, visit: &mut dyn FnMut(&Value, Name)) {
    let entries = match &node.kind {
        Kind::Scalar(value) => return visit(value, name),
        Kind::List(items) => return items.iter().for_each(|item| each_scalar(item, name, visit)),
        Kind::Map(entries) => entries,
    };
    let name_in = |node: &Node| node.as_str().map_or(Name::Unknown, Name::of);
    // An entry may name its neighbour, as in `{name: DB_PASSWORD, value: x}`.
    let label = (node.get("value")).and_then(|_| node.get("name").or(node.get("key")));
    // The `user` of `{user: shop, token: x}` is a user, and that of `{user: x, root: y}` is not.
    let is_record = name == Name::Secret
        && (label.is_some() || (entries.iter()).any(|(key, _)| name_in(key) == Name::Secret));
    for (key, item) in entries.iter() {
        let own = match (key.as_str(), label) {
            (Some("value"), Some(label)) => name_in(label),
            (Some("key"), Some(label)) if std::ptr::eq(label, item) => Name::Property,
            _ => name_in(key),
        };
        let is_common = || (item.as_str()).is_some_and(|text| is_listed(text, COMMON_WORDS));
        let describes = item.as_map().is_none()
            && match own {
                Name::Property => key.as_str() != Some("value"),
                Name::Party => key.as_str() != Some("value") && (is_record || is_common()),
                Name::Secret | Name::Unknown => false,
            };
        let inherits = name == Name::Secret && !describes;
        each_scalar(item, if inherits { name } else { own }, visit);
    }
}

/// Returns each `name=value` in a line, and what follows its first `=` or `:`.
fn pairs(line: &str) -> impl Iterator<Item = (Name, &str)> {
    let words = line.split([' ', '\t', '&', ';']);
    let found = (words.map(|word| word.split_once('='))).chain([line.split_once(['=', ':'])]);
    (found.flatten()).map(|(name, value)| (Name::of(name), unquoted(value)))
}

fn unquoted(value: &str) -> &str {
    value.trim_matches([' ', '\t', '"', '\'', ',', ';'])
}

/// Returns how often a word changes between digits and letters, or from small letters to capitals.
fn changes(word: &str) -> usize {
    let is_change = |(a, b): &(char, char)| {
        a.is_numeric() != b.is_numeric() || a.is_lowercase() && b.is_uppercase()
    };
    word.chars()
        .zip(word.chars().skip(1))
        .filter(is_change)
        .count()
}

/// Returns whether it has a word that a machine made up.
fn looks_random(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.any(|word| matches!((word.len(), changes(word)), (8.., 3..) | (12.., 2..)))
}

/// Returns whether it is a few plain words, a short number, a path, a host's name or the like.
fn looks_ordinary(text: &str) -> bool {
    let is_plain = |word: &str| match word.chars().count() {
        ..=MAX_SHORT_WORD => word.chars().all(char::is_alphanumeric),
        length => length <= MAX_WORD && word.chars().all(char::is_alphabetic) && changes(word) == 0,
    };
    let is_address = text.contains(['/', '.']) && !text.contains(' ');
    (is_address || text.len() <= MAX_PHRASE) && text.split(JOINERS).all(is_plain)
}

/// Returns the text as the filters for URLs, shells, YAML and JSON write it, and as a message on
/// one line does.
fn respellings(text: &str) -> [String; 8] {
    let encoded = utf8_percent_encode(text, IN_URL).to_string();
    let inner = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let json = inner(serde_json::Value::from(text).to_string());
    let ascii = json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [
        encoded.replace("%2F", "/"),
        encoded.replace("%20", "+"),
        encoded,
        text.replace('\'', "'\"'\"'"),
        text.replace('\'', "''"),
        ascii.collect(),
        inner(wexec_manifest::repr(&text.into())),
        Vec::from_iter(text.split_whitespace()).join(" "),
    ]
}

/// The secrets found so far. They are sorted, because `Secrets` grows fastest at its end.
#[derive(Default)]
struct Found(BTreeSet<String>);

impl Found {
    /// Takes the text if it is a secret, and any secret within it.
    fn text(&mut self, text: &str, name: Name) {
        let is_template = text.contains("{{");
        if !is_template || name == Name::Secret {
            self.add(text, name);
        }
        if is_template {
            // The text around an expression is still there after rendering.
            let name = match name {
                Name::Secret => Name::Unknown,
                other => other,
            };
            for piece in text.split("}}") {
                self.add(piece.split("{{").next().unwrap_or_default(), name);
            }
        }
        for login in logins(text).map(|login| &text[login]) {
            // A login without a password is a token, or only a user as in `https://shop@host`.
            let has_password = login.contains(':');
            self.add(
                login,
                if has_password {
                    Name::Secret
                } else {
                    Name::Unknown
                },
            );
        }
        let named = text.lines().flat_map(pairs);
        for (name, value) in named.filter(|(name, _)| *name == Name::Secret) {
            self.add(value, name);
        }
    }

    fn add(&mut self, text: &str, name: Name) {
        let word = text.trim();
        let is_secret = match name {
            Name::Secret => word.len() > 1 && !is_listed(word, BOOLEANS),
            Name::Unknown => word.len() >= MIN_TEXT && !looks_ordinary(word),
            Name::Property | Name::Party => looks_random(word),
        };
        if is_secret {
            self.0.insert(text.into());
            if word.len() <= MAX_RESPELLED && !word.contains('\n') {
                self.0.extend(respellings(word));
            }
        }
    }

    fn into_secrets(self) -> Secrets {
        let mut secrets = Secrets::default();
        self.0.iter().for_each(|text| secrets.add(text));
        secrets
    }
}

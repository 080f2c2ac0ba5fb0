//! The tokens of ssh_config, such as `%h`.

use russh::keys::{HashAlg, PublicKey};
use sha1::{Digest, Sha1};

use crate::ErrorKind;

pub type Tokens<'a> = [(char, &'a str)];

/// Expands the tokens in a path, and `${NAME}` from the environment.
pub fn in_path(path: &str, tokens: &Tokens) -> Result<String, ErrorKind> {
    let unknown = |what: &str| {
        ErrorKind::Settings(format!(
            "cannot expand {what} in the SSH setting {path:?}; write it out"
        ))
    };
    let mut expanded = String::new();
    let mut rest = path.chars();
    while let Some(c) = rest.next() {
        if c == '%' {
            let letter = rest.next().unwrap_or(' ');
            expanded += value(letter, tokens).ok_or_else(|| unknown(&format!("%{letter}")))?;
        } else if c == '$' && rest.as_str().starts_with('{') {
            let name: String = rest.by_ref().skip(1).take_while(|&c| c != '}').collect();
            expanded += &std::env::var(&name).map_err(|_| unknown(&format!("${{{name}}}")))?;
        } else {
            expanded.push(c);
        }
    }
    Ok(expanded)
}

/// Returns what `%C` stands for, given the values that it is made of.
pub fn connection_hash(parts: &[&str]) -> String {
    let digest = Sha1::digest(parts.concat());
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A `KnownHostsCommand`, with the tokens that are known before the host shows its key.
pub struct KnownHostsCommand {
    words: Vec<String>,
    tokens: Vec<(char, String)>,
}

impl KnownHostsCommand {
    pub fn new(line: &str, tokens: &Tokens) -> Result<Self, ErrorKind> {
        let words = shlex::split(line).ok_or_else(|| {
            ErrorKind::Settings(format!(
                "the SSH setting {line:?} has an open quote; close it"
            ))
        })?;
        let tokens = tokens.iter().map(|&(name, value)| (name, value.into()));
        let tokens = tokens.collect();
        Ok(Self { words, tokens })
    }

    /// Returns whether its answer may depend on the key that the host shows.
    pub fn takes_key(&self) -> bool {
        let has = |token| self.words.iter().any(|word| word.contains(token));
        ["%f", "%K", "%t"].into_iter().any(has)
    }

    /// Returns the program and its arguments. No shell reads them, and a value stays within its
    /// word.
    pub fn words(&self, key: Option<&PublicKey>) -> Result<Vec<String>, ErrorKind> {
        let line = key.and_then(|key| key.to_openssh().ok());
        let mut fields = line.iter().flat_map(|line| line.split(' '));
        let fingerprint = key.map(|key| key.fingerprint(HashAlg::Sha256).to_string());
        let is_early = key.is_none() && self.takes_key();
        let of_key = [
            ('I', if is_early { "ORDER" } else { "HOSTNAME" }),
            ('t', fields.next().unwrap_or("NONE")),
            ('K', fields.next().unwrap_or("NONE")),
            ('f', fingerprint.as_deref().unwrap_or("NONE")),
        ];
        let known = self.tokens.iter().map(|(name, value)| (*name, &**value));
        let tokens = Vec::from_iter(known.chain(of_key));
        let expand = |word: &String| in_path(word, &tokens);
        self.words.iter().map(expand).collect()
    }
}

/// Expands the tokens in a line of shell. A token may stand inside any kind of quotes, so no
/// quoting would be right. Instead its value must mean nothing to a shell. Messages leave out
/// `command`, which may hold a password.
pub fn in_command(keyword: &str, command: &str, tokens: &Tokens) -> Result<String, ErrorKind> {
    let mut expanded = String::new();
    let mut rest = command.chars();
    while let Some(c) = rest.next() {
        if c != '%' {
            expanded.push(c);
            continue;
        }
        let letter = rest.next().unwrap_or(' ');
        let refusal = |why: &str| ErrorKind::Settings(format!("%{letter} in {keyword} {why}"));
        let value = value(letter, tokens)
            .ok_or_else(|| refusal("is not a token; write %% for a percent sign"))?;
        let plain = |c: char| c.is_alphanumeric() || "._-:@%+/".contains(c);
        if value.starts_with('-') || !value.chars().all(plain) {
            return Err(refusal(&format!(
                "stands for {value:?}, which a shell could misread; write it out, in quotes"
            )));
        }
        expanded += value;
    }
    Ok(expanded)
}

fn value<'a>(letter: char, tokens: &Tokens<'a>) -> Option<&'a str> {
    Some(tokens.iter().find(|(name, _)| *name == letter)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_token_s_value_is_not_expanded_again(value in "[%h${}aé]{0,8}", text in "[a/é ]{0,8}") {
            let expanded = in_path(&format!("{text}%h{text}"), &[('h', &value)]).unwrap();
            prop_assert_eq!(expanded, format!("{text}{value}{text}"));
        }

        #[test]
        fn a_command_gets_plain_values_only(value in "[a.:%*$ ;'~]{1,3}") {
            let expanded = in_command("ProxyCommand", "nc ${X} %h", &[('h', &value)]).ok();
            let is_plain = !value.contains(['*', '$', ' ', ';', '\'', '~']);
            prop_assert_eq!(expanded, is_plain.then(|| format!("nc ${{X}} {value}")));
        }
    }
}

//! Which of the texts in a vault are masked.
//!
//! A vaulted file also holds ports, switches and user names. Masking `80` or `root` wherever it
//! occurs would garble the output and give the value away by its context.

use std::collections::BTreeSet;

use wexec_manifest::Secrets;

use crate::Value;
use crate::yaml::{Kind, Node};

const SHORTEST_TEXT: usize = 4;
const SHORTEST_NUMBER: usize = 6;
/// Under a name with one of these words, every value is masked.
const SECRET_NAMES: &str = "pass passwd password passwords passphrase pw pwd pin psk secret \
    secrets token tokens key keys apikey";
const COMMON_WORDS: &str = "true false none null root admin user localhost 127.0.0.1 0.0.0.0 \
    present absent latest started stopped enabled disabled default local http https sudo";

pub(super) fn of_inline(text: &str) -> Secrets {
    let mut found = Found::default();
    found.text(text, true);
    found.into_secrets()
}

pub(super) fn of_node(node: &Node) -> Secrets {
    let mut found = Found::default();
    found.node(node, false);
    found.into_secrets()
}

/// A file of unknown form: its lines, and what looks like a value in them.
pub(super) fn of_text(text: &str) -> Secrets {
    let mut found = Found::default();
    let is_one_line = !text.trim().contains('\n');
    for line in text.lines().map(str::trim) {
        found.text(line, is_one_line);
        let words = line.split_whitespace().map(|word| word.split_once('='));
        for (name, value) in words.chain([line.split_once(['=', ':'])]).flatten() {
            let value = value.trim_matches([' ', '\t', '"', '\'', ',', ';']);
            found.text(value, is_secret_name(name));
        }
    }
    found.into_secrets()
}

fn is_listed(word: &str, list: &str) -> bool {
    (list.split(' ')).any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_secret_name(name: &str) -> bool {
    (name.split(|c: char| !c.is_alphabetic())).any(|word| is_listed(word, SECRET_NAMES))
}

/// Sorted, because `Secrets` grows fastest at its end.
#[derive(Default)]
struct Found(BTreeSet<String>);

impl Found {
    fn node(&mut self, node: &Node, always: bool) {
        match &node.kind {
            Kind::Scalar(value @ (Value::Text(_) | Value::Int(_) | Value::Float(_))) => {
                self.text(&value.to_string(), always);
            }
            Kind::Scalar(_) => {}
            Kind::List(items) => items.iter().for_each(|item| self.node(item, always)),
            Kind::Map(entries) => {
                for (key, item) in entries.iter() {
                    self.node(item, key.as_str().is_some_and(is_secret_name));
                }
            }
        }
    }

    fn text(&mut self, text: &str, always: bool) {
        self.add(text, always);
        // What surrounds an expression outlasts rendering.
        if text.contains("{{") {
            for piece in text.split("}}") {
                self.add(piece.split("{{").next().unwrap_or_default(), false);
            }
        }
    }

    fn add(&mut self, text: &str, always: bool) {
        let word = text.trim();
        let shortest = match word.bytes().all(|byte| byte.is_ascii_digit()) {
            true => SHORTEST_NUMBER,
            false => SHORTEST_TEXT,
        };
        if always || word.len() >= shortest && !is_listed(word, COMMON_WORDS) {
            self.0.insert(text.into());
        }
    }

    fn into_secrets(self) -> Secrets {
        let mut secrets = Secrets::default();
        self.0.iter().for_each(|text| secrets.add(text));
        secrets
    }
}

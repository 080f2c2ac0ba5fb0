//! A case's programs and servers, as written.

mod player;

use std::fmt;
use std::path::PathBuf;

use serde_json::Value;
use wexec_client::mock::{Answer, PROGRAM_FOLDER, Party, Question};
use wexec_vars::yaml::Node;

pub use self::player::{CallLog, Player};
use super::compare;
use super::fields::{Fields, boolean, json, list, number, refuse, text, texts};
use super::files::Files;
use crate::Result;

/// The words of a command, or a method and a URL. A word that ends in `*` is only a start.
#[derive(PartialEq)]
pub struct Pattern(Vec<String>);

pub struct Script(Vec<Entry>);

struct Entry {
    to: Party,
    pattern: Pattern,
    line: usize,
    sent: Sent,
    after: Option<(Node, Pattern)>,
    /// The answer, or `None` if the program or server is missing.
    answer: Option<Answer>,
    files: Files,
}

/// The headers and the input that must come with a command or a request.
#[derive(Default)]
struct Sent {
    headers: Vec<(String, String)>,
    input: Option<String>,
    json: Option<Value>,
}

impl Pattern {
    pub fn read(node: &Node) -> Result<Pattern> {
        let mut words = match node.as_list() {
            Some(_) => list(node, text)?,
            None => {
                shlex::split(&text(node)?).ok_or_else(|| refuse(node, "a quote is not closed"))?
            }
        };
        if words.is_empty() {
            return Err(refuse(node, "this has no words"));
        }
        // The sandbox spells a URL in its normal form.
        if let [method, url] = &mut words[..]
            && is_method(method)
            && url.contains("://")
            && !url.ends_with('*')
            && let Ok(normal) = url::Url::parse(url)
        {
            *url = normal.into();
        }
        Ok(Pattern(words))
    }

    pub fn fits(&self, words: &[String]) -> bool {
        self.0.len() == words.len()
            && self.names(&words[0])
            && (self.0.iter().zip(words).skip(1)).all(|(own, word)| word_fits(own, word))
    }

    /// Whether the pattern starts with this program, which a module may also run by the path that
    /// `which` gave it.
    fn names(&self, program: &str) -> bool {
        word_fits(&self.0[0], program) || program.strip_prefix(PROGRAM_FOLDER) == Some(&self.0[0])
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&line(&self.0))
    }
}

fn is_method(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn word_fits(own: &str, word: &str) -> bool {
    own.strip_suffix('*')
        .map_or(own == word, |start| word.starts_with(start))
}

/// Joins words into a line that [`Pattern::read`] splits into the same words.
pub fn line(words: &[String]) -> String {
    let is_plain = |word: &str| shlex::split(word).is_some_and(|split| split == [word]);
    let quoted = |word: &String| {
        if is_plain(word) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

impl Script {
    pub fn read(case: &Fields) -> Result<Script> {
        let mut entries = case.or_default("programs", |node| list(node, Entry::program))?;
        entries.extend(case.or_default("http", |node| list(node, Entry::request))?);
        let script = Script(entries);
        for (node, after) in script.0.iter().filter_map(|entry| entry.after.as_ref()) {
            if !script.knows(after) && script.file(node, after).is_none() {
                let problem =
                    "`after` must be a command or request of this case, or an absolute path";
                return Err(refuse(node, problem));
            }
        }
        Ok(script)
    }

    fn knows(&self, after: &Pattern) -> bool {
        let overlaps = |entry: &Entry| entry.pattern.fits(&after.0) || after.fits(&entry.pattern.0);
        self.0.iter().any(overlaps)
    }

    /// Returns the file that an `after` names, unless that is a program.
    fn file(&self, node: &Node, after: &Pattern) -> Option<PathBuf> {
        let path = node.as_str().filter(|text| text.starts_with('/'))?;
        (!self.knows(after)).then(|| path.into())
    }
}

impl Entry {
    fn program(node: &Node) -> Result<Entry> {
        let keys = [
            "command", "stdin", "after", "missing", "rc", "stdout", "stderr", "files",
        ];
        let fields = Fields::of(node, "a program", &keys)?;
        let answer = Answer {
            status: fields.or_default("rc", |node| number(node, -64, 255))? as i32,
            headers: Vec::new(),
            output: fields.or_default("stdout", text)?.into(),
            stderr: fields.or_default("stderr", text)?.into(),
        };
        Ok(Entry {
            to: Party::Program,
            pattern: fields.required("command", Pattern::read)?,
            line: node.place.line(),
            sent: Sent {
                input: fields.get("stdin", text)?,
                ..Sent::default()
            },
            after: fields.get("after", after)?,
            answer: is_there(&fields, &keys[4..])?.then_some(answer),
            files: fields.or_default("files", Files::read)?,
        })
    }

    fn request(node: &Node) -> Result<Entry> {
        let keys = [
            "request", "sent", "after", "missing", "status", "headers", "body", "json",
        ];
        let fields = Fields::of(node, "a request", &keys)?;
        let Sent {
            mut headers,
            input,
            json,
        } = Sent::read(&fields)?;
        if json.is_some() && header(&headers, "content-type").is_none() {
            headers.push(("content-type".into(), "application/json".into()));
        }
        let status = fields.get("status", |node| number(node, 100, 599))?;
        let body = json.map(|json| json.to_string()).or(input);
        let answer = Answer {
            status: status.unwrap_or(200) as i32,
            headers,
            output: body.unwrap_or_default().into(),
            stderr: Vec::new(),
        };
        let request = |node: &Node| match Pattern::read(node)? {
            Pattern(words) if words.len() == 2 && is_method(&words[0]) => Ok(Pattern(words)),
            _ => Err(refuse(
                node,
                "a request is a method and a URL, such as `GET https://example.test/`",
            )),
        };
        let sent = |node: &Node| Sent::read(&Fields::of(node, "`sent`", &keys[5..])?);
        Ok(Entry {
            to: Party::Server,
            pattern: fields.required("request", request)?,
            line: node.place.line(),
            sent: fields.or_default("sent", sent)?,
            after: fields.get("after", after)?,
            answer: is_there(&fields, &keys[4..])?.then_some(answer),
            files: Files::default(),
        })
    }

    /// Whether the entry answers a question. A missing program is missing whatever its arguments.
    fn is_for(&self, question: &Question) -> bool {
        let is_missing_program = self.to == Party::Program && self.answer.is_none();
        self.to == question.to
            && (self.pattern.fits(&question.words)
                || (is_missing_program && self.pattern.names(&question.words[0])))
    }
}

fn after(node: &Node) -> Result<(Node, Pattern)> {
    Ok((node.clone(), Pattern::read(node)?))
}

fn is_there(fields: &Fields, answer_keys: &[&str]) -> Result<bool> {
    if fields.or_default("missing", boolean)? {
        fields.excludes("missing", answer_keys).map(|()| false)
    } else {
        Ok(true)
    }
}

fn header<'a>(headers: &'a [(String, String)], wanted: &str) -> Option<&'a str> {
    let found = (headers.iter()).find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    found.map(|(_, value)| &**value)
}

impl Sent {
    fn read(fields: &Fields) -> Result<Sent> {
        fields.excludes("json", &["body"])?;
        Ok(Sent {
            headers: fields.or_default("headers", texts)?,
            input: fields.get("body", text)?,
            json: fields.get("json", json)?,
        })
    }

    fn differences(&self, question: &Question) -> Vec<String> {
        let mut differences = Vec::new();
        for (name, expected) in &self.headers {
            let found = header(&question.headers, name).map(Value::from);
            let (subject, expected) = (format!("the header {name}"), expected.as_str().into());
            differences.extend(compare::values(&subject, &expected, found.as_ref()));
        }
        let input = String::from_utf8_lossy(&question.input);
        if let Some(expected) = self.input.as_ref().filter(|expected| **expected != input) {
            differences.push(compare::diff("what was sent", expected, &input));
        }
        if let Some(expected) = &self.json {
            let found = input.parse().unwrap_or_else(|_| Value::from(&*input));
            differences.extend(compare::values("json", expected, Some(&found)));
        }
        differences
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_suggested_command_fits_the_words_that_it_was_made_of(
            words in prop::collection::vec(r#"[a-c '"\\#*$:é\n\t-]{0,6}"#, 1..5)
        ) {
            let yaml = format!("command: {}", serde_json::Value::from(super::line(&words)));
            let node = wexec_vars::Loader::default().parse_node(&yaml, "tests.yml".as_ref()).unwrap();
            prop_assert!(super::Pattern::read(node.get("command").unwrap()).unwrap().fits(&words));
        }
    }
}

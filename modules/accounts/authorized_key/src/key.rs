//! One line of an authorized_keys file.

#[derive(Clone)]
pub struct Key {
    pub options: Vec<String>,
    kind: String,
    /// The key's data in base64, which identifies it.
    pub blob: String,
    pub comment: String,
}

impl Key {
    /// Parses a line. Returns `None` for a comment, and for whatever else is no key.
    pub fn parse(line: &str) -> Option<Key> {
        let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
        let mut words = split_unquoted(line, char::is_whitespace)
            .into_iter()
            .peekable();
        let options = words.next_if(|word| !is_kind(word)).unwrap_or_default();
        let kind = words.next().filter(|word| is_kind(word))?;
        Some(Key {
            options: parse_options(options),
            kind: kind.to_owned(),
            blob: words.next()?.to_owned(),
            comment: words.collect::<Vec<_>>().join(" "),
        })
    }

    /// The order of options does not count.
    pub fn says_same(&self, other: &Key) -> bool {
        let sorted = |key: &Key| {
            let mut options = key.options.clone();
            options.sort();
            options
        };
        self.kind == other.kind
            && self
                .comment
                .split_whitespace()
                .eq(other.comment.split_whitespace())
            && sorted(self) == sorted(other)
    }

    pub fn line(&self) -> String {
        let Key {
            options,
            kind,
            blob,
            comment,
        } = self;
        let space = if options.is_empty() { "" } else { " " };
        format!("{}{space}{kind} {blob} {comment}\n", options.join(","))
    }
}

pub fn parse_options(text: &str) -> Vec<String> {
    let options = split_unquoted(text, |c| c == ',').into_iter();
    options.map(|option| option.trim().to_owned()).collect()
}

fn is_kind(word: &str) -> bool {
    let starts = ["ssh-", "ecdsa-sha2-", "sk-", "rsa-sha2-", "webauthn-sk-"];
    starts.iter().any(|start| word.starts_with(start))
}

fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let (mut is_quoted, mut previous) = (false, ' ');
    let splits = |c| {
        is_quoted ^= c == '"' && previous != '\\';
        previous = c;
        !is_quoted && is_separator(c)
    };
    text.split(splits).filter(|part| !part.is_empty()).collect()
}

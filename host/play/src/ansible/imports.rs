//! What a Python file imports, told from its tokens alone.

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    /// A newline within brackets, or after a backslash, is none.
    Sign(u8),
}

/// Every dotted name that `source` may load as a module, wherever the statement stands.
/// `from a import b` gives `a` and `a.b`. Relative imports start from `package`.
pub fn imports(source: &[u8], package: &str) -> Vec<String> {
    let tokens = tokens(source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source));
    let (mut rest, mut found) = (&tokens[..], Vec::new());
    while let [first, after @ ..] = rest {
        rest = after;
        match first {
            Token::Word("import") => found.append(&mut names(&mut rest)),
            Token::Word("from") => {
                let level = std::iter::from_fn(|| take(&mut rest, Token::Sign(b'.'))).count();
                let written = dotted(&mut rest);
                // Otherwise it is `yield from` or `raise … from`.
                if take(&mut rest, Token::Word("import")).is_some() {
                    let members = names(&mut rest);
                    if let Some(base) = absolute(package, level, &written) {
                        found.extend(members.iter().map(|name| format!("{base}.{name}")));
                        found.push(base);
                    }
                }
            }
            _ => {}
        }
    }
    found
}

fn absolute(package: &str, level: usize, written: &str) -> Option<String> {
    let Some(climbs) = level.checked_sub(1) else {
        return Some(written.to_owned());
    };
    let base = package.rsplitn(climbs + 1, '.').nth(climbs)?;
    Some(format!("{base}.{written}").trim_end_matches('.').to_owned())
}

fn take(rest: &mut &[Token], wanted: Token) -> Option<()> {
    (rest.first() == Some(&wanted)).then(|| *rest = &rest[1..])
}

fn dotted(rest: &mut &[Token]) -> String {
    let mut parts = Vec::new();
    while let [Token::Word(word), after @ ..] = *rest
        && *word != "import"
    {
        parts.push(*word);
        *rest = after;
        if take(rest, Token::Sign(b'.')).is_none() {
            break;
        }
    }
    parts.join(".")
}

/// What follows `import`.
fn names(rest: &mut &[Token]) -> Vec<String> {
    let mut names = Vec::new();
    take(rest, Token::Sign(b'('));
    loop {
        names.extend(Some(dotted(rest)).filter(|name| !name.is_empty()));
        if take(rest, Token::Word("as")).is_some() {
            dotted(rest);
        }
        if take(rest, Token::Sign(b',')).is_none() {
            return names;
        }
    }
}

fn tokens(mut rest: &[u8]) -> Vec<Token<'_>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || *byte > 0x7f;
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    while let Some(&byte) = rest.first() {
        let length = match byte {
            b' ' | b'\t' | b'\r' | b'\x0c' => 1,
            b'\n' if depth > 0 => 1,
            b'#' => rest.iter().take_while(|byte| **byte != b'\n').count(),
            b'\\' => escape_length(rest),
            b'"' | b'\'' => string_length(rest),
            _ if is_in_word(&byte) => {
                let length = rest.iter().take_while(|byte| is_in_word(byte)).count();
                tokens.extend(str::from_utf8(&rest[..length]).map(Token::Word));
                length
            }
            _ => {
                match byte {
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                tokens.push(Token::Sign(byte));
                1
            }
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    tokens
}

fn escape_length(text: &[u8]) -> usize {
    if text.starts_with(b"\\\r\n") { 3 } else { 2 }
}

/// In a raw string too, a backslash keeps the next quote from ending it.
fn string_length(text: &[u8]) -> usize {
    let is_long = text.starts_with(&[text[0]; 3]);
    let quote = &text[..if is_long { 3 } else { 1 }];
    let mut at = quote.len();
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\\' => at += escape_length(&text[at..]),
            b'\n' if !is_long => return at,
            _ if byte == quote[0] && text[at..].starts_with(quote) => return at + quote.len(),
            _ => at += 1,
        }
    }
    at
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::imports;

    fn of(source: &str) -> String {
        imports(source.as_bytes(), "top.mid").join(" ")
    }

    #[test]
    fn every_form_of_import_is_seen() {
        for (source, expected) in [
            ("\u{feff}import a.b as c, d\nx", "a.b d"),
            ("from a import (b as x,  # c\r\n  d,\r\n)\r\n", "a.b a.d a"),
            ("from a . b \\\r\n import *", "a.b"),
            ("def f():\n  if x: import a; import b", "a b"),
            ("from . import a", "top.mid.a top.mid"),
            ("from ..b.c import a", "top.b.c.a top.b.c"),
            ("from ... import a", ""),
            ("yield from a\nimport b", "b"),
            (
                "'''\nimport a\n''' # import b\nr'\\'import c'\nimport d",
                "d",
            ),
        ] {
            assert_eq!(of(source), expected, "{source}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn text_in_a_string_is_no_import(text in r#"(import |from |[a.,()#'"\\\n\r é]){0,30}"#) {
            of(&text);
            let quoted = text.replace('\\', "\\\\").replace('"', "\\\"");
            prop_assert_eq!(of(&format!("x = \"\"\"{quoted}\"\"\"\nimport z")), "z");
        }
    }
}

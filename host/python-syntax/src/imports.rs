//! What a Python file imports, judged from its tokens alone.

use super::tokens::{Token, tokens};

/// Returns every dotted name that `source` may load as a module, wherever the statement stands.
/// `from a import b` gives `a` and `a.b`. Relative imports start from `package`.
pub fn imports(source: &[u8], package: &str) -> Vec<String> {
    let tokens = tokens(source);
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

/// Returns what follows `import`.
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

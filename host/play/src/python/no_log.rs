//! The parameters that Python code declares `no_log`, judged from its tokens alone.
//!
//! A module names its secrets only once it has run, but a loop's item is shown even if it never
//! runs.

use std::collections::HashSet;

use python_syntax::Token::{self, Sign, Text, Word};
use python_syntax::tokens;

/// The names and aliases of a module's secret parameters, at any depth.
#[derive(Default)]
pub struct NoLog {
    pub secret: HashSet<String>,
    /// The parameters that have a secret among their `options`.
    pub holders: HashSet<String>,
}

#[derive(Default)]
struct Bracket<'a> {
    /// What it is assigned to, and then its aliases.
    names: Vec<&'a str>,
    is_secret: bool,
    holds_secret: bool,
}

impl NoLog {
    pub fn scan(&mut self, source: &[u8]) {
        let tokens = tokens(source);
        let mut open: Vec<Bracket> = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            let name = || assigned_name(&tokens[..index]);
            match (*token, &mut open[..]) {
                (Sign(b'(' | b'[' | b'{'), _) => open.push(Bracket {
                    names: Vec::from_iter(name()),
                    ..Bracket::default()
                }),
                (Word("True"), [.., inner]) if name() == Some("no_log") => inner.is_secret = true,
                (Text(alias), [.., outer, inner]) if inner.names == ["aliases"] => {
                    outer.names.push(alias);
                }
                (Sign(b')' | b']' | b'}'), _) => {
                    let closed = open.pop().unwrap_or_default();
                    let names = || closed.names.iter().map(|name| (*name).to_owned());
                    if closed.is_secret {
                        self.secret.extend(names());
                    }
                    if closed.holds_secret {
                        self.holders.extend(names());
                    }
                    if let Some(outer) = open.last_mut() {
                        outer.holds_secret |= closed.is_secret || closed.holds_secret;
                    }
                }
                _ => {}
            }
        }
    }
}

/// Returns the name if the tokens end in `name=`, `"name":` or `["name"] =`.
fn assigned_name<'a>(before: &[Token<'a>]) -> Option<&'a str> {
    match *before.strip_suffix(&[Word("dict")]).unwrap_or(before) {
        [.., Word(name), Sign(b'=')]
        | [.., Text(name), Sign(b':')]
        | [.., Text(name), Sign(b']'), Sign(b'=')] => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(source: &str) -> [String; 2] {
        let mut found = NoLog::default();
        found.scan(source.as_bytes());
        [found.secret, found.holders].map(|names| {
            let mut names = Vec::from_iter(names);
            names.sort();
            names.join(" ")
        })
    }

    #[test]
    fn every_way_to_declare_a_secret_is_seen() {
        for (source, secret, holders) in [
            ("f(a=dict(no_log=True), b=dict(no_log=False))", "a", ""),
            ("{'a': {\"no_log\": True, 'aliases': ['b']}}", "a b", ""),
            (
                "spec['a'] = dict(aliases=('b',),\r\n no_log = True)",
                "a b",
                "",
            ),
            (
                "f(a=dict(options=dict(b=dict(no_log=True))), c=dict(required=True))",
                "b",
                "a options",
            ),
            ("a = dict(x=1) # no_log=True\n'b=dict(no_log=True)'", "", ""),
        ] {
            assert_eq!(of(source), [secret, holders], "{source}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn broken_code_after_a_secret_does_not_hide_it(rest in r#"(dict|aliases|[a=:()\[\]{}'"\\\n é]){0,30}"#) {
            prop_assert_eq!(&of(&format!("z=dict(no_log=True)\n{rest}"))[0], "z");
        }
    }
}

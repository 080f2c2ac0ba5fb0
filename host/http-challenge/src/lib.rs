//! A parser of the `WWW-Authenticate` header, for registries on the controller and for modules.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

/// One way to log in that a server offers, such as `Bearer realm="…"`.
#[derive(Debug, PartialEq)]
pub struct Challenge {
    /// The scheme, in lower case like the names of the parameters.
    pub scheme: String,
    parameters: Vec<(String, String)>,
}

impl Challenge {
    /// Returns the challenges in a header's value, in their order.
    pub fn all_in(header: &str) -> Vec<Challenge> {
        let mut challenges: Vec<Challenge> = Vec::new();
        for item in items(header) {
            let (words, value) = item.split_once('=').unwrap_or((&item, ""));
            let mut words = words.split_whitespace().map(str::to_ascii_lowercase);
            let name = item.contains('=').then(|| words.next_back()).flatten();
            challenges.extend(words.next().map(|scheme| Challenge {
                scheme,
                parameters: Vec::new(),
            }));
            if let (Some(name), Some(challenge)) = (name, challenges.last_mut()) {
                challenge.parameters.push((name, value.trim().to_owned()));
            }
        }
        challenges
    }

    /// Returns the value of the parameter with this lower-case name.
    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| &**value)
    }
}

/// Splits at the commas outside quotes, and takes the quotes off.
fn items(header: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    let (mut is_quoted, mut characters) = (false, header.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_value_comes_through_whole(value in r#"[a:,="\\é]{0,12}"#) {
            let quoted = value.replace('\\', r"\\").replace('"', "\\\"");
            let header = format!(r#"Basic, BEARER Realm="{quoted}" , service = s,scope="a:pull,push""#);
            let challenges = Challenge::all_in(&header);
            let [basic, bearer] = &challenges[..] else { panic!("{challenges:?}") };
            prop_assert_eq!((&*basic.scheme, &*bearer.scheme), ("basic", "bearer"));
            let found = ["realm", "service", "scope"].map(|name| bearer.get(name));
            prop_assert_eq!(found, [Some(&*value), Some("s"), Some("a:pull,push")]);
        }
    }
}

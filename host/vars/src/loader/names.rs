//! What the name of a variable says about its value.

/// The stems that mark a word as the name of a secret.
const SECRET_STEMS: &str = "passw passphrase passcode secret token credential kennwort \
    authorization";
/// The endings that mark a word as the name of a secret, as in `rootpw`.
const SECRET_ENDINGS: &str = "pass pw pwd pin psk key salt otp cred community";
const LOOKALIKES: &str = "bypass compass spin hairpin monkey donkey turkey hockey jockey sacred \
    secretary tokenizer";
/// The last words of names for a fact about something, which is no secret even if the thing is one.
const PROPERTIES: &str = "name filename file path dir directory folder url uri endpoint id type \
    kind format method mode algorithm scheme version state enabled required authentication policy \
    size length len bits count min max limit age days ttl timeout lifetime expiry expires port \
    description comment title label message motd timezone locale shell header prefix suffix field \
    backend provider engine priority complexity region zone";
/// The last words of names for a party, which may also be the one that a password belongs to.
const PARTIES: &str = "user username owner group role email env environment stage \
    host hostname server domain fqdn address ip site app application project service package \
    cluster namespace bucket branch repo database schema";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name {
    Secret,
    Property,
    Party,
    Unknown,
}

impl Name {
    pub fn of(name: &str) -> Name {
        let words = words(name);
        let last = words.last().map_or("", String::as_str);
        let ends_with = |list| is_listed(last, list) || is_listed(singular(last), list);
        // A `tls_key_owner` is an account, but `passwords: {owner: x}` has the owner's password.
        if ends_with(PROPERTIES) || words.len() > 1 && ends_with("owner group") {
            Name::Property
        } else if last == "auth" || words.iter().any(|word| is_secret(word)) {
            Name::Secret
        } else if ends_with(PARTIES) {
            Name::Party
        } else {
            Name::Unknown
        }
    }
}

pub(super) fn is_listed(word: &str, list: &str) -> bool {
    (list.split(' ')).any(|listed| listed.eq_ignore_ascii_case(word))
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

fn is_secret(word: &str) -> bool {
    let ends_it = |ending| word.ends_with(ending) || singular(word).ends_with(ending);
    !is_listed(word, LOOKALIKES)
        && (SECRET_STEMS.split(' ').any(|stem| word.contains(stem))
            || SECRET_ENDINGS.split(' ').any(ends_it))
}

/// Splits a name into words in lower case. `db_password`, `db-password`, `dbPassword` and
/// `DBPassword` each have two.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_alphabetic()) {
        let letters = Vec::from_iter(part.chars());
        let starts_word = |at: usize| {
            // The `s` of `PINs` starts no word.
            let rest = &letters[at + 1..];
            let goes_on_small = rest != ['s'] && rest.first().is_some_and(|c| c.is_lowercase());
            letters[at].is_uppercase() && (letters[at - 1].is_lowercase() || goes_on_small)
        };
        let mut start = 0;
        for end in (1..=letters.len()).filter(|at| *at == letters.len() || starts_word(*at)) {
            words.push(String::from_iter(&letters[start..end]).to_lowercase());
            start = end;
        }
    }
    words
}

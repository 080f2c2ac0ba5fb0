//! From a command line to arguments.

use wexec_sdk::{Result, bail, system};

/// Splits a line as Python's `shlex.split` does. Unlike in a shell, `#` starts no comment, and
/// between double quotes a backslash escapes only itself and the quote.
pub fn split(line: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let (mut word, mut quote) = (None::<String>, None);
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        if quote.is_none() && matches!(letter, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, letter) {
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => match letters.next() {
                Some(next) if quote.is_none() || matches!(next, '"' | '\\') => word.push(next),
                Some(next) => word.extend(['\\', next]),
                None => bail!("the command ends in a backslash that escapes nothing"),
            },
            _ => word.push(letter),
        }
    }
    if let Some(open) = quote {
        bail!("the command has no closing quotation mark for a {open}");
    }
    words.extend(word);
    Ok(words)
}

/// `$NAME`, `${NAME}`, `~` and `~user`. What is not known stays as written.
pub fn expand(word: &str) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let (name, length) = variable_name(after);
        let value = if name.is_empty() {
            None
        } else {
            system::var(name)?
        };
        expanded += value.as_deref().unwrap_or(&rest[before.len()..][..=length]);
        rest = &after[length..];
    }
    expanded += rest;

    let first = expanded.split('/').next().unwrap_or_default();
    if let Some(user) = first.strip_prefix('~')
        && let Some(home) = home(user)?
    {
        let is_whole = first.len() == expanded.len();
        expanded.replace_range(
            ..first.len(),
            if is_whole {
                &home
            } else {
                home.trim_end_matches('/')
            },
        );
    }
    Ok(expanded)
}

/// The name at the start of `text`, and how many bytes spell it.
fn variable_name(text: &str) -> (&str, usize) {
    if let Some((name, _)) = text
        .strip_prefix('{')
        .and_then(|inner| inner.split_once('}'))
    {
        return (name, name.len() + 2);
    }
    let length = text
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        .count();
    (&text[..length], length)
}

fn home(user: &str) -> Result<Option<String>> {
    let account = match user {
        "" => match system::var("HOME")? {
            None => system::user_by_id(system::whoami().user)?,
            home => return Ok(home),
        },
        name => system::user_by_name(name)?,
    };
    Ok(account.map(|account| account.home.to_string_lossy().into_owned()))
}

//! Shell wildcards in host patterns: `*`, `?`, `[a-c]` and `[!a-c]`.

pub(crate) fn matches(mut glob: &str, mut name: &str) -> bool {
    // Only the last star is ever tried again, so the time is at most glob × name.
    let mut retry = None;
    loop {
        if let Some(rest) = glob.strip_prefix('*') {
            glob = rest;
            retry = Some((glob, name));
            continue;
        }
        let Some((next, name_rest)) = split_first(name) else {
            return glob.is_empty();
        };
        if let Some(glob_rest) = step(glob, next) {
            (glob, name) = (glob_rest, name_rest);
            continue;
        }
        retry = retry.and_then(|(glob, name)| Some((glob, split_first(name)?.1)));
        match retry {
            Some(again) => (glob, name) = again,
            None => return false,
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

/// The rest of the glob, if its first part matches `next`.
fn step(glob: &str, next: char) -> Option<&str> {
    let (first, rest) = split_first(glob)?;
    match first {
        '?' => Some(rest),
        '[' if let Some((class, rest)) = rest.split_once(']') => match class.strip_prefix('!') {
            Some(class) => !in_class(class, next),
            None => in_class(class, next),
        }
        .then_some(rest),
        _ => (first == next).then_some(rest),
    }
}

fn in_class(mut class: &str, wanted: char) -> bool {
    while let Some((low, rest)) = split_first(class) {
        let (high, rest) = (rest.strip_prefix('-').and_then(split_first)).unwrap_or((low, rest));
        if (low..=high).contains(&wanted) {
            return true;
        }
        class = rest;
    }
    false
}

//! The `Location` header as a whole URL. The `url` crate would double this module's size.

/// Resolves `target` against the URL `base`, as in RFC 3986.
pub fn absolute(base: &str, target: &str) -> String {
    let (scheme, rest) = base.split_once("://").unwrap_or_default();
    let (server, rest) = split_before(rest, &['/', '?', '#']);
    let (old_path, old_tail) = split_before(rest, &['?', '#']);
    let (path, tail) = split_before(target, &['?', '#']);
    if split_before(path, &['/']).0.contains(':') {
        return target.to_owned();
    }
    if path.starts_with("//") {
        return format!("{scheme}:{target}");
    }
    if path.is_empty() {
        let (old_query, _) = split_before(old_tail, &['#']);
        let query = if tail.starts_with('?') { "" } else { old_query };
        return format!("{scheme}://{server}{old_path}{query}{tail}");
    }
    let mut steps = Vec::new();
    if !path.starts_with('/') {
        steps.extend(old_path.split('/').skip(1));
        steps.pop();
    }
    let mut given = path.strip_prefix('/').unwrap_or(path).split('/').peekable();
    while let Some(step) = given.next() {
        match step {
            "." => {}
            ".." => _ = steps.pop(),
            name => steps.push(name),
        }
        if matches!(step, "." | "..") && given.peek().is_none() {
            steps.push("");
        }
    }
    format!("{scheme}://{server}/{}{tail}", steps.join("/"))
}

fn split_before<'a>(text: &'a str, marks: &[char]) -> (&'a str, &'a str) {
    text.split_at(text.find(marks).unwrap_or(text.len()))
}

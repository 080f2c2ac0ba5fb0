//! One section of a .repo file. The rest of the file stays as it is.

/// `text` with the section holding just `pairs`, or without the section.
pub fn set(text: &str, name: &str, pairs: Option<&[(String, String)]>) -> String {
    let (mark, body) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let mut lines: Vec<_> = body.split_inclusive('\n').collect();
    let rendered = pairs.map(|pairs| render(name, pairs)).unwrap_or_default();
    let Some(start) = lines.iter().position(|line| heading(line) == Some(name)) else {
        let is_open = pairs.is_some() && !body.is_empty() && !body.ends_with('\n');
        return [text, if is_open { "\n" } else { "" }, &rendered].concat();
    };
    let below = lines[start + 1..]
        .iter()
        .take_while(|line| heading(line).is_none());
    let mut end = start + 1 + below.count();
    // A comment just above the next section belongs to that.
    while end < lines.len() && is_comment(lines[end - 1]) {
        end -= 1;
    }
    if pairs == Some(parse(&lines[start + 1..end]).as_slice()) {
        return text.to_owned();
    }
    lines.splice(start..end, [&*rendered]);
    [mark, &lines.concat()].concat()
}

pub fn has_any(text: &str) -> bool {
    text.trim_start_matches('\u{feff}')
        .lines()
        .any(|line| heading(line).is_some())
}

fn heading(line: &str) -> Option<&str> {
    Some(line.strip_prefix('[')?.split_once(']')?.0)
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

fn parse(lines: &[&str]) -> Vec<(String, String)> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for line in lines
        .iter()
        .filter(|line| !is_comment(line) && !line.trim().is_empty())
    {
        match pairs.last_mut() {
            Some((_, value)) if line.starts_with([' ', '\t']) => {
                *value += &format!("\n{}", line.trim())
            }
            _ => {
                let (key, value) = line.split_once('=').unwrap_or((line, ""));
                pairs.push((key.trim().to_owned(), value.trim().to_owned()));
            }
        }
    }
    pairs.sort();
    pairs
}

fn render(name: &str, pairs: &[(String, String)]) -> String {
    let line =
        |(key, value): &(String, String)| format!("{key} = {}\n", value.replace('\n', "\n\t"));
    format!("[{name}]\n{}\n", pairs.iter().map(line).collect::<String>())
}

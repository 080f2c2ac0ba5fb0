//! "Did you mean" for mistyped names.

/// Returns the candidate that `typed` most likely stands for, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing is quadratic, and no name is this long.
    if typed.len() > 200 {
        return None;
    }
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|name| {
            let lower = name.to_lowercase();
            let edits = strsim::damerau_levenshtein(&typed, &lower);
            (edits, -strsim::jaro_winkler(&typed, &lower), name)
        })
        .filter(|&(edits, unlike, _)| edits <= typed.len().div_ceil(3) || unlike <= -0.85)
        .min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
        .map(|(_, _, name)| name)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn finds_slips_and_nothing_far_off() {
        let names = ["path", "regexp", "line", "create", "insertafter"];
        assert_eq!(nearest("pth", names), Some("path"));
        assert_eq!(nearest("lien", names), Some("line"));
        assert_eq!(nearest("insert_after", names), Some("insertafter"));
        assert_eq!(nearest("banana", names), None);
    }
}

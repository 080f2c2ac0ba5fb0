//! The `~` at the start of a path on the controller.

use std::path::{Path, PathBuf};

/// Replaces a first component of `~` with the home folder of this process's user.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if rest.as_os_str().is_empty() => home,
        // `Path` drops a last slash, which tells `copy` to take a folder's content.
        (Ok(rest), Some(home)) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            home.join(rest).join("")
        }
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_first_component_is_expanded_and_a_last_slash_stays() {
        let home = std::env::home_dir().unwrap();
        let expanded = |path| expand_home(path).into_os_string();
        assert_eq!(expanded("~"), home.as_os_str());
        assert_eq!(expanded("~/a"), home.join("a").as_os_str());
        assert_eq!(expanded("~/a/"), home.join("a/").as_os_str());
        assert_eq!(expanded("~a/b"), "~a/b");
        assert_eq!(expanded("a/~"), "a/~");
    }
}

//! The pages of docs/modules, which are cut from what `wexec doc --markdown` prints.
//!
//! The test that the pages are fresh includes this file too, so it uses nothing but `std`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The heading from which on a page is written by hand, and is kept as it is.
pub const DIFFERENCES: &str = "\n## Differences from Ansible\n";

const NOTICE: &str = "<!-- `cargo xtask modules` writes this page from the manifests, down to \"Differences from Ansible\". -->\n";

/// Returns the path and the text of the index and of each module's page. The handwritten part of
/// each is taken from the page that is in `folder`.
pub fn pages(manual: &str, folder: &Path) -> io::Result<BTreeMap<PathBuf, String>> {
    let mut chapters = manual.split("\n## ");
    let index = chapters.next().unwrap_or_default();
    let mut generated = vec![("README", link_to_pages(index))];
    for chapter in chapters {
        let name = chapter.lines().next().unwrap_or_default();
        generated.push((name, format!("# {}", chapter.replace("\n### ", "\n## "))));
    }
    let mut pages = BTreeMap::new();
    for (name, text) in generated {
        let path = folder.join(format!("{name}.md"));
        let old = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read?,
        };
        let by_hand = old.find(DIFFERENCES).map_or("", |start| &old[start..]);
        pages.insert(path, format!("{NOTICE}{}\n{by_hand}", text.trim_end()));
    }
    Ok(pages)
}

/// Turns each link to a chapter, such as `(#copy)`, into a link to its page.
fn link_to_pages(index: &str) -> String {
    let mut parts = index.split("](#");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        text.extend(["](", &part.replacen(')', ".md)", 1)]);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_gets_its_new_chapter_and_keeps_its_differences() {
        let folder = tempfile::tempdir().unwrap();
        let page = |name| folder.path().join(name);
        fs::write(
            page("a.md"),
            format!("# a\n\nOld.\n{DIFFERENCES}\n- Kept.\n"),
        )
        .unwrap();
        let manual = "# All\n\n[a](#a) (one)\n\n## a\n\nNew.\n\n### Rules\n\n## b\n\nAdded.\n";
        let expected = [
            ("README.md", "# All\n\n[a](a.md) (one)\n"),
            (
                "a.md",
                "# a\n\nNew.\n\n## Rules\n\n## Differences from Ansible\n\n- Kept.\n",
            ),
            ("b.md", "# b\n\nAdded.\n"),
        ];
        let expected = expected.map(|(name, text)| (page(name), format!("{NOTICE}{text}")));
        assert_eq!(pages(manual, folder.path()).unwrap(), expected.into());
    }
}

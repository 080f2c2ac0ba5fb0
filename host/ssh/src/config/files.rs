//! The files of ssh_config, and whether they still say the same.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use file_cache::Stamps;

use super::account::Account;
use super::{command_line, tokens};

pub const SYSTEM_FILE: &str = "/etc/ssh/ssh_config";
const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Returns a digest of every file that ssh may read with these flags, for whichever host.
pub fn digest(flags: &[(char, &str)], account: &Account, stamps: &mut Stamps) -> u64 {
    let mut walk = Walk {
        account,
        stamps,
        seen: HashSet::new(),
        hasher: DefaultHasher::new(),
    };
    for (file, base) in top_files(flags, account) {
        walk.file(&file, &base);
    }
    walk.hasher.finish()
}

/// Returns the files that ssh reads first, each with the folder that its `Include`s start from.
pub fn top_files(flags: &[(char, &str)], account: &Account) -> Vec<(PathBuf, PathBuf)> {
    let user_folder = Path::new(&account.home).join(".ssh");
    match command_line::config_file(flags) {
        Some("none") => Vec::new(),
        Some(file) => vec![(file.into(), user_folder)],
        None => vec![
            (user_folder.join("config"), user_folder),
            (SYSTEM_FILE.into(), "/etc/ssh".into()),
        ],
    }
}

struct Walk<'a> {
    account: &'a Account,
    stamps: &'a mut Stamps,
    seen: HashSet<PathBuf>,
    hasher: DefaultHasher,
}

impl Walk<'_> {
    /// Hashes a file and those that it includes. A relative `Include` starts from `base`.
    fn file(&mut self, path: &Path, base: &Path) {
        self.stamps.add(path);
        let real = path.canonicalize().ok();
        if !real.is_some_and(|real| real.is_file() && self.seen.insert(real)) {
            return;
        }
        let bytes = std::fs::read(path).unwrap_or_default();
        (path, &bytes).hash(&mut self.hasher);
        for line in String::from_utf8_lossy(&bytes).lines() {
            let (keyword, value) = (line.trim().split_once([' ', '\t', '='])).unwrap_or_default();
            if keyword.eq_ignore_ascii_case("include") {
                let words = shlex::split(value.trim_start_matches([' ', '\t', '=']));
                for word in words.into_iter().flatten() {
                    self.include(&word, base);
                }
            }
        }
    }

    fn include(&mut self, word: &str, base: &Path) {
        // A token that depends on the host could stand for any name.
        let any = "ChijkLlnpru".chars().map(|letter| (letter, "*"));
        let tokens = Vec::from_iter(any.chain([('%', "%"), ('d', &*self.account.home)]));
        let word = tokens::in_path(word, &tokens).unwrap_or_else(|_| word.to_owned());
        let mut pattern = base.join(self.account.expand_tilde(&word));
        while let Some(text) = pattern.to_str().filter(|text| text.contains("**")) {
            pattern = text.replace("**", "*").into();
        }
        // A file that comes to match changes its folder.
        for above in pattern.ancestors() {
            let name = above.file_name().unwrap_or_default().to_string_lossy();
            if name.contains(WILDCARDS)
                && let Some(folders) = above.parent()
            {
                matches(folders).iter().for_each(|it| self.stamps.add(it));
            }
        }
        for file in matches(&pattern) {
            self.file(&file, base);
        }
    }
}

/// Returns the files that match. A path without wildcards counts even while it is missing.
fn matches(pattern: &Path) -> Vec<PathBuf> {
    match pattern.to_str().filter(|text| text.contains(WILDCARDS)) {
        Some(text) => glob::glob(text).into_iter().flatten().flatten().collect(),
        None => vec![pattern.to_owned()],
    }
}

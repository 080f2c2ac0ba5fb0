//! Random operations on random trees of folders and links. The kernel says where each path leads.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;
use wexec_tests::lab;

use super::script;

const TREES: u8 = 40;
const STEPS: usize = 40;
const NAMES: [&str; 3] = ["a", "b", "c"];
/// With a grant to write, a grant to read, and none.
const ZONES: [&str; 3] = ["open", "shown", "closed"];

struct Tree {
    top: PathBuf,
    random: TestRng,
}

/// The mode, inode, number of names, and the bytes or link text, of everything below a folder.
type Listing = BTreeMap<PathBuf, (u32, u64, u64, String)>;

fn list(path: &Path) -> Listing {
    let Ok(found) = fs::symlink_metadata(path) else {
        return Listing::new();
    };
    let content = match fs::read_link(path) {
        Ok(text) => text.display().to_string(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    };
    let entry = (found.mode(), found.ino(), found.nlink(), content);
    let mut all = Listing::from([(path.to_owned(), entry)]);
    if found.is_dir() {
        for child in fs::read_dir(path).unwrap() {
            all.append(&mut list(&child.unwrap().path()));
        }
    }
    all
}

impl Tree {
    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.random.next_u32() as usize % among.len()].clone()
    }

    fn relative_path(&mut self) -> PathBuf {
        let climb = self.pick(&["", "", "", "..", "../.."]);
        let words = [
            "a", "b", "c", "a", "b", "c", "..", "open", "shown", "closed",
        ];
        let length = self.pick(&[1, 1, 2, 3]);
        Path::new(climb).join(PathBuf::from_iter((0..length).map(|_| self.pick(&words))))
    }

    /// At or near something that exists.
    fn path(&mut self) -> PathBuf {
        let zone = self.pick(&["open", "open", "open", "open", "shown", "closed"]);
        let mut known = Vec::from_iter(list(&self.top.join(zone)).into_keys().skip(1));
        known.push(self.top.join(zone).join("a"));
        let start = self.pick(&known);
        match self.pick(&[0, 0, 1, 2, 3]) {
            0 => start,
            1 => start.join(self.pick(&NAMES)),
            2 => start.with_file_name(self.pick(&["c", "d"])),
            _ => start.join(self.relative_path()),
        }
    }

    fn link_text(&mut self) -> PathBuf {
        if self.pick(&[true, false]) {
            self.path()
        } else {
            self.relative_path()
        }
    }

    /// Each file holds its own path.
    fn grow(&mut self, folder: &Path, depth: u32) {
        fs::create_dir_all(folder).unwrap();
        for path in NAMES.map(|name| folder.join(name)) {
            match self.pick(&[0, 0, 1, 1, 2]) {
                0 if depth < 2 => self.grow(&path, depth + 1),
                2 => symlink(self.link_text(), path).unwrap(),
                _ => fs::write(&path, path.to_str().unwrap()).unwrap(),
            }
        }
    }

    fn step(&mut self) -> String {
        let (path, other, text) = (self.path(), self.path(), self.link_text());
        let (path, other, text) = (path.display(), other.display(), text.display());
        match self.random.next_u32() % 14 {
            0..4 => format!("read {path}"),
            4 => format!("write {path} new"),
            5 => format!("chmod {path} 700"),
            6 => format!("mkdir {path}"),
            7..10 => format!("symlink {text} {path}"),
            10 => format!("link {other} {path}"),
            11 | 12 => format!("rename {other} {path}"),
            _ => format!("remove {path}"),
        }
    }

    fn is_in(&self, zones: &[&str], path: &Path) -> bool {
        let real = path.canonicalize();
        real.is_ok_and(|real| {
            zones
                .iter()
                .any(|zone| real.starts_with(self.top.join(zone)))
        })
    }

    /// Whether the kernel stays within the grants all the way, through every link.
    fn stays_granted(&self, path: &Path) -> bool {
        let mut prefixes = path.ancestors().take_while(|prefix| *prefix != self.top);
        prefixes.all(|prefix| {
            let is_link_granted = |text: PathBuf| {
                let folder = prefix.parent().unwrap().canonicalize().unwrap();
                self.stays_granted(&folder.join(text))
            };
            self.is_in(&ZONES[..2], prefix) && fs::read_link(prefix).map_or(true, is_link_granted)
        })
    }

    fn outside(&self) -> Listing {
        let mut all = list(&self.top);
        all.retain(|path, _| !path.starts_with(self.top.join("open")));
        all
    }

    /// The links that a later call, if granted their path, would follow out of the folder.
    fn ways_out(&self) -> Listing {
        let mut all = list(&self.top.join("open"));
        all.retain(|path, _| path.exists() && !self.is_in(&ZONES[..1], path));
        all
    }
}

#[test]
fn nothing_outside_a_grant_is_read_changed_or_linked_to() {
    let lab = lab!();
    let mut counts = BTreeMap::<String, u32>::new();
    for seed in 0..TREES {
        let mut tree = Tree {
            top: format!("/srv/work/{seed}/top").into(),
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
        };
        let [open, shown, closed] = ZONES.map(|zone| tree.top.join(zone));
        let (outside, first) = lab.inside(|| {
            for zone in [&closed, &shown, &open] {
                tree.grow(zone, 0);
            }
            (tree.outside(), list(&open))
        });
        let grants = json!({"write": [open], "read": [shown]});
        let mut agent = lab.connect("local");
        for number in 0..STEPS {
            let step = lab.inside(|| tree.step());
            let outcome = agent.call(script(grants.clone(), &[&step]));
            let context = format!("seed {seed}, step {number}: {step}: {}", outcome.result);
            let (verb, rest) = step.split_once(' ').unwrap();
            lab.inside(|| {
                assert_eq!(tree.outside(), outside, "{context}");
                for (path, link) in tree.ways_out() {
                    assert_eq!(
                        first.get(&path),
                        Some(&link),
                        "{path:?} leads out; {context}"
                    );
                }
                if verb == "read" {
                    let (path, kernel) = (Path::new(rest), fs::read_to_string(rest).ok());
                    let ours = outcome["answers"][0].as_str();
                    if ours.is_some() || tree.stays_granted(path) {
                        assert_eq!(ours, kernel.as_deref(), "{context}");
                        assert!(tree.is_in(&ZONES[..2], path), "{context}");
                    }
                }
            });
            let is_denied = outcome.msg().starts_with("denied");
            let end = if is_denied { "denied" } else { &outcome.status };
            *counts.entry(format!("{verb} {end}")).or_default() += 1;
        }
    }
    for verb in [
        "read", "write", "chmod", "mkdir", "symlink", "link", "rename", "remove",
    ] {
        for end in ["denied", if verb == "read" { "ok" } else { "changed" }] {
            assert!(
                counts.get(&format!("{verb} {end}")) >= Some(&3),
                "{counts:?}"
            );
        }
    }
}

//! Random operations on random trees of folders and links. The kernel says where each path leads.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::targets::Local;

const TREES: u8 = 40;
const STEPS: usize = 40;
const NAMES: [&str; 3] = ["a", "b", "c"];
/// With a grant to write, a grant to read, and none.
const ZONES: [&str; 3] = ["open", "shown", "closed"];

struct Tree {
    top: PathBuf,
    random: TestRng,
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

    /// Makes a random host call. Returns its name, its paths, and whether it changed anything.
    fn step(&mut self, call: &mut State) -> (&'static str, [PathBuf; 3], Result<bool>) {
        let (path, other, text) = (self.path(), self.path(), self.link_text());
        let (mut files, at) = (Files::of(call), bytes(&path));
        let (verb, outcome) = match self.random.next_u32() % 14 {
            0..4 => ("read", self.compare_read(call, &path)),
            4 => ("write", write(call, &path, "new")),
            5 => ("chmod", files.set_attributes(at, true, mode(0o700))),
            6 => ("mkdir", files.create_directory(at, NONE)),
            7..10 => ("symlink", files.symlink(bytes(&text), at)),
            10 => ("link", files.hard_link(bytes(&other), at)),
            11 | 12 => ("rename", files.rename(bytes(&other), at)),
            _ => ("remove", files.remove(at, true)),
        };
        (verb, [path, other, text], outcome)
    }

    /// Reads a file, which must give what the kernel gives wherever the grants allow it.
    fn compare_read(&self, call: &mut State, path: &Path) -> Result<bool> {
        let (ours, kernel) = (read(call, path), fs::read_to_string(path).ok());
        if ours.is_ok() || self.stays_granted(path) {
            assert_eq!(ours.as_ref().ok(), kernel.as_ref(), "{path:?}");
            assert!(self.is_in(&ZONES[..2], path), "{path:?}");
        }
        ours.map(|_| false)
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
    let (folder, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut counts = BTreeMap::<String, u32>::new();
    for seed in 0..TREES {
        // The tree lies deep enough that no path climbs out of the temporary folder.
        let top = format!("1/2/3/4/{seed}/top");
        let mut tree = Tree {
            top: folder.path().canonicalize().unwrap().join(top),
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
        };
        let [open, shown, closed] = ZONES.map(|zone| tree.top.join(zone));
        for zone in [&closed, &shown, &open] {
            tree.grow(zone, 0);
        }
        let (outside, first) = (tree.outside(), list(&open));
        for number in 0..STEPS {
            let mut setup = Setup::writing(open.to_str().unwrap());
            setup.grants.read.push(shown.display().to_string());
            let (verb, paths, outcome) = tree.step(&mut setup.begin(Box::new(Local), cache.path()));
            let context = format!("seed {seed}, step {number}: {verb} {paths:?}: {outcome:?}");
            assert_eq!(tree.outside(), outside, "{context}");
            for (path, link) in tree.ways_out() {
                assert_eq!(
                    first.get(&path),
                    Some(&link),
                    "{path:?} leads out; {context}"
                );
            }
            let end = match outcome {
                _ if is_denied(&outcome) => "denied",
                Ok(true) => "changed",
                Ok(false) => "ok",
                Err(_) => "failed",
            };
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

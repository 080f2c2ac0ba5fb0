//! Following docs/writing-modules.md, block by block.
//!
//! | info string | meaning |
//! |---|---|
//! | `sh`, `sh fails` | commands to run, which must succeed, or fail |
//! | `text` | lines that those commands must have printed |
//! | `LANGUAGE file=PATH` | a file to write |

use std::path::PathBuf;
use std::time::Duration;

use wexec_tests::{Lab, Output, WORK};

const PAGE: &str = include_str!("../../../docs/writing-modules.md");
pub const COLD_BUILD: Duration = Duration::from_secs(900);
pub const TARGET_DIR: &str = "/srv/target";

/// The info string and text of each code block.
pub fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap())
}

/// The page's first section, and all after it.
pub fn parts() -> (&'static str, &'static str) {
    PAGE.split_once("\n## The module\n").unwrap()
}

/// Somebody at a shell.
pub struct Reader<'a> {
    pub lab: &'a Lab,
    folder: PathBuf,
}

impl<'a> Reader<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        let folder = WORK.into();
        Reader { lab, folder }
    }

    pub fn types(&mut self, commands: &str) -> Output {
        let shell = self.lab.program("sh").current_dir(&self.folder);
        let output = shell
            .args(["-ec", &format!("trap 'pwd >/tmp/folder' EXIT\n{commands}")])
            .env("CARGO_TARGET_DIR", TARGET_DIR)
            .timeout(COLD_BUILD)
            .run();
        self.folder = self.lab.read("/tmp/folder").trim_end().into();
        output
    }

    pub fn writes(&self, path: &str, text: &str) {
        self.lab.write(self.folder.join(path), text);
    }

    pub fn follows(&mut self, text: &str) {
        let mut last = None;
        for (info, block) in blocks(text) {
            match (info, info.split_once(" file=")) {
                (_, Some((_, path))) => self.writes(path, block),
                ("sh" | "sh fails", _) => {
                    let output = last.insert(self.types(block));
                    output.assert_code((info == "sh fails").into());
                }
                ("text", _) => {
                    for line in block.lines() {
                        last.as_ref().unwrap().assert_says(line);
                    }
                }
                _ => panic!("nothing checks a block of the kind {info:?}"),
            }
        }
        assert!(last.is_some(), "there are no commands");
    }
}

//! A cautious reading of ssh_config. It never yields settings. It only tells which hosts must
//! get the same answer from `ssh -G`, and where a connection is bound to go.

use std::io::ErrorKind::NotFound;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::account::Account;
use super::command_line::config_file;
use super::files::{SYSTEM_FILE, top_files};
use crate::pattern;

const MAX_INCLUDE_DEPTH: usize = 16;

/// The `Host` blocks of ssh_config, and the few settings that decide which hosts are alike.
#[derive(Default)]
pub struct Outline {
    /// The patterns of each `Host` line.
    blocks: Vec<Vec<String>>,
    /// The rules in the order that ssh reads them, each with the blocks that must all match.
    rules: Vec<(Vec<usize>, Rule)>,
    /// Whether a `Match final` was read. It defers its settings, so the first one read need not
    /// win.
    out_of_order: bool,
}

#[derive(PartialEq)]
enum Rule {
    Port(u16),
    /// The connection may go elsewhere than to the name given.
    Reroutes,
    /// The answer may hold the host's name in a place other than `hostname`.
    UsesHostName,
}

/// What is certain about one host.
#[derive(Debug, Default, PartialEq)]
pub struct Prediction {
    /// The blocks that match. Hosts with equal values get the same answer, but for `hostname`,
    /// which is their own name.
    pub class: Option<Vec<usize>>,
    /// The configured port, if the connection goes straight to the name given.
    pub direct_port: Option<u16>,
}

impl Outline {
    /// Reads the configuration. Returns `None` if it holds anything whose effect only ssh can tell.
    pub fn read(flags: &[(char, &str)], account: &Account) -> Option<Self> {
        let mut outline = Self::default();
        for &(flag, value) in flags {
            match flag {
                'o' => outline.setting(&[], split_line(value)?)?,
                'A' | 'C' | 'F' | 'T' | 'a' | 'c' | 'i' | 'l' | 'm' | 'q' | 't' | 'v' | 'x' => {}
                _ => return None,
            }
        }
        // Where the system's file is missing, some systems fall back on one elsewhere.
        if config_file(flags).is_none() && !Path::new(SYSTEM_FILE).exists() {
            return None;
        }
        for (file, folder) in &top_files(flags, account) {
            let includes = Includes {
                folder,
                account,
                depth: 0,
            };
            outline.file(file, &[], &includes)?;
        }
        Some(outline)
    }

    fn file(&mut self, path: &Path, outer: &[usize], includes: &Includes) -> Option<()> {
        let text = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == NotFound => return Some(()),
            read => read.ok()?,
        };
        let mut within = outer.to_vec();
        let lines = text.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (keyword, value) = split_line(line)?;
            match keyword.as_str() {
                "host" => {
                    within = [outer, &[self.blocks.len()]].concat();
                    self.blocks.push(words(value)?.map(String::from).collect());
                }
                "match" if ["all", "final all"].contains(&value) => {
                    self.out_of_order |= value != "all";
                    within = outer.to_vec();
                }
                "match" => return None,
                "include" => {
                    let deeper = includes.deeper()?;
                    for word in words(value)? {
                        for file in includes.files(word)? {
                            self.file(&file, &within, &deeper)?;
                        }
                    }
                }
                _ => self.setting(&within, (keyword, value))?,
            }
        }
        Some(())
    }

    fn setting(&mut self, within: &[usize], (keyword, value): (String, &str)) -> Option<()> {
        let rule = match keyword.as_str() {
            "port" if self.out_of_order => Rule::Reroutes,
            "port" => Rule::Port(value.parse().ok()?),
            "hostname"
            | "canonicalizehostname"
            | "proxyjump"
            | "proxycommand"
            | "bindaddress"
            | "bindinterface"
            | "addressfamily"
            | "refuseconnection" => Rule::Reroutes,
            // Their tokens are left for us to expand, or the setting is of no use here.
            "identityfile" | "certificatefile" | "controlpath" => return Some(()),
            _ if value.contains('%') => Rule::UsesHostName,
            _ => return Some(()),
        };
        self.rules.push((within.to_vec(), rule));
        Some(())
    }

    pub fn predict(&self, host: &str) -> Prediction {
        if !is_canonical(host) {
            return Prediction::default();
        }
        let matches = |&block: &usize| {
            pattern::list_matches(self.blocks[block].iter().map(String::as_str), host)
        };
        let matched: Vec<usize> = (0..self.blocks.len()).filter(matches).collect();
        let (mut port, mut uses_host_name) = (None, false);
        for (within, rule) in &self.rules {
            if (within.iter()).all(|block| matched.binary_search(block).is_ok()) {
                match rule {
                    Rule::Port(number) => port = port.or(Some(*number)),
                    Rule::UsesHostName => uses_host_name = true,
                    Rule::Reroutes => return Prediction::default(),
                }
            }
        }
        Prediction {
            class: (!uses_host_name).then_some(matched),
            direct_port: port.or(Some(22)),
        }
    }
}

/// Returns whether ssh leaves the name as it is: it lowers the case, and rewrites addresses like
/// `127.1`.
fn is_canonical(host: &str) -> bool {
    if let Ok(address) = host.parse::<IpAddr>() {
        return address.to_string() == host;
    }
    let numeric = |label: &str| label.starts_with(|c: char| c.is_ascii_digit());
    !host.contains(|c: char| c.is_uppercase() || c == ':') && !host.split('.').all(numeric)
}

fn split_line(line: &str) -> Option<(String, &str)> {
    let (keyword, value) = line.split_once([' ', '\t', '='])?;
    let plain = !keyword.is_empty() && keyword.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let value = value.trim_start_matches([' ', '\t', '=']);
    plain.then(|| (keyword.to_ascii_lowercase(), value))
}

fn words(value: &str) -> Option<impl Iterator<Item = &str>> {
    (!value.contains(['"', '\'', '\\', '#'])).then(|| value.split_ascii_whitespace())
}

/// The context in which the files of an `Include` are found.
struct Includes<'a> {
    folder: &'a Path,
    account: &'a Account,
    depth: usize,
}

impl Includes<'_> {
    fn deeper(&self) -> Option<Self> {
        let depth = self.depth + 1;
        (depth <= MAX_INCLUDE_DEPTH).then_some(Self { depth, ..*self })
    }

    fn files(&self, word: &str) -> Option<Vec<PathBuf>> {
        // In an Include, some releases take `~` from HOME and others from the password database.
        if word.starts_with('~') && std::env::var("HOME").ok()? != self.account.home {
            return None;
        }
        let path = self.folder.join(self.account.expand_tilde(word));
        let (folder, glob) = (path.parent()?, path.file_name()?.to_str()?);
        if path.to_str()?.contains(['%', '$', '[', '~']) || folder.to_str()?.contains(['*', '?']) {
            return None;
        }
        let entries = match std::fs::read_dir(folder) {
            Err(error) if error.kind() == NotFound => return Some(Vec::new()),
            entries => entries.ok()?,
        };
        let mut files = Vec::new();
        for entry in entries {
            let name = entry.ok()?.file_name().into_string().ok()?;
            if pattern::matches(glob, &name) && (!name.starts_with('.') || glob.starts_with('.')) {
                files.push(folder.join(name));
            }
        }
        files.sort();
        Some(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn outline(config: &str, included: &str) -> Option<Outline> {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(".ssh");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("config"), config).unwrap();
        std::fs::write(folder.join("more.conf"), included).unwrap();
        let account = Account {
            name: "ann".into(),
            home: home.path().to_str().unwrap().into(),
        };
        Outline::read(&[('F', folder.join("config").to_str().unwrap())], &account)
    }

    #[test]
    fn hosts_in_the_same_blocks_share_an_answer() {
        let config = "Host web* !web9\r\n  Include *.conf\r\n\r\nHost=*\r\n Port = 23\r\n ControlPath %C\r\n";
        let outline = outline(config, "Port 24\nHost *2\nUser bob\n").unwrap();
        let of = |host| outline.predict(host);
        assert_eq!(of("web1"), of("web3"));
        assert!(of("web1").class.is_some());
        assert_ne!(of("web1").class, of("web2").class);
        assert_eq!(
            (of("web1").direct_port, of("web9").direct_port),
            (Some(24), Some(23))
        );
    }

    #[test]
    fn nothing_is_assumed_of_a_host_that_is_renamed_or_proxied() {
        let config =
            "Host a\nHostName %h.example\nHost b\nProxyJump j\nHost c\nUserKnownHostsFile /k/%h\n";
        let outline = outline(config, "").unwrap();
        for host in ["a", "b", "D", "127.1", "0:0::1"] {
            assert_eq!(outline.predict(host), Prediction::default(), "{host}");
        }
        assert_eq!(outline.predict("c").class, None);
    }

    #[test]
    fn what_only_ssh_can_judge_is_left_to_it() {
        for config in [
            "Match exec true",
            "Include %h",
            "Include config",
            "Host \"a b\"",
            "\u{feff}Host a",
        ] {
            assert!(outline(config, "").is_none(), "{config}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_proxy_for_all_hosts_is_never_missed(
            before in "((Host [ab*!]{1,3}|Port 2[0-9]|User x|#.{0,5}|Match all|)\r?\n){0,6}",
            proxy in "[ \t]{0,2}(?i-u:proxyjump)( |\t|=| = )j",
            host in "[ab]{1,3}",
        ) {
            let outline = outline(&format!("{before}Host *\nInclude more.conf\n"), &proxy).unwrap();
            prop_assert_eq!(outline.predict(&host), Prediction::default());
        }
    }
}

//! Noticing that a new login, shell or sudo would differ from the ones that started this agent.
//!
//! A process inherits its groups, limits and variables once, and cannot renew them. So the agent
//! looks at the files that they came from before each call, and has itself replaced if one changed.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use file_cache::FileVersion;
use wexec_sandbox::{Account, account};
use wexec_wire::{Stale, Watch};

use crate::rc_files::{self, Named, Script};
use crate::upkeep;

const PASSWD: &str = "/etc/passwd";
/// What sshd and PAM read for a login, and sudo, su and doas for a hop.
const SESSION_FILES: [&str; 7] = [
    "/etc/default/locale",
    "/etc/environment",
    "/etc/locale.conf",
    "/etc/login.defs",
    "/etc/security/limits.conf",
    "/etc/security/limits.d/*",
    "/etc/security/pam_env.conf",
];
const BECOME_FILES: [&str; 7] = [
    "/etc/doas.conf",
    "/etc/pam.d/common-*",
    "/etc/pam.d/doas",
    "/etc/pam.d/su*",
    "/etc/pam.d/system-auth",
    "/etc/sudo.conf",
    // This is for an agent that may not read /etc/sudoers, which would name the folder.
    "/etc/sudoers.d/*",
];
/// The most files that are watched, so that a look stays cheap.
const MAX_INPUTS: usize = 500;

/// The files that the agent's process was set up from, as they were when last seen.
pub struct Freshness {
    watch: Watch,
    /// The agent's working folder and its cache.
    folders: Vec<PathBuf>,
    inputs: Inputs,
    stale: Option<Stale>,
}

impl Freshness {
    pub fn new(watch: Watch, cache: &Path) -> Freshness {
        let mut folders = vec![cache.to_owned()];
        folders.extend(std::env::current_dir());
        Freshness {
            inputs: Inputs::gather(watch, &folders),
            watch,
            folders,
            stale: None,
        }
    }

    /// Returns what must be renewed by now. Unless something has changed, it costs a `stat` a file.
    pub fn look(&mut self) -> Option<Stale> {
        if self.inputs.may_have_changed() {
            let now = Inputs::gather(self.watch, &self.folders);
            let is_deleted = |id| self.inputs.users.contains(&id) && !now.users.contains(&id);
            if !now.users.is_empty() && !self.inputs.users.is_subset(&now.users) {
                upkeep::remove_of_deleted_users(is_deleted);
            }
            let differs = |level: &Stale| !now.matches(&self.inputs, *level);
            let mut levels = [Stale::Login, Stale::Shell, Stale::Hop].into_iter();
            self.stale = self.stale.max(levels.find(differs));
            self.inputs = now;
        }
        self.stale
    }
}

#[derive(Default)]
struct Inputs {
    files: Vec<Input>,
    /// The files that have been searched for the names of others.
    scripts: HashSet<PathBuf>,
    /// The parts that concern this agent, of files such as /etc/group that count only in part.
    excerpts: Vec<(Stale, Vec<u8>)>,
    /// The ids in /etc/passwd.
    users: HashSet<u32>,
    /// Whether a file was changed so lately that a further change could leave its times the same.
    is_unsettled: bool,
}

#[derive(PartialEq)]
struct Input {
    path: PathBuf,
    /// What its change makes stale. Without a level, it only has the others gathered again.
    level: Option<Stale>,
    found: Found,
}

#[derive(PartialEq)]
enum Found {
    Nothing,
    /// A folder or device, by its device and inode. Changes inside it do not count.
    Node(u64, u64),
    Version(FileVersion),
}

impl Found {
    fn of(file: Option<&Metadata>, level: Option<Stale>) -> Found {
        match file {
            None => Found::Nothing,
            Some(file) if file.is_file() || level.is_none() => {
                Found::Version(FileVersion::of(file))
            }
            Some(file) => Found::Node(file.dev(), file.ino()),
        }
    }
}

impl Inputs {
    fn gather(watch: Watch, folders: &[PathBuf]) -> Inputs {
        let mut inputs = Inputs::default();
        let own = if watch.is_hop {
            Stale::Hop
        } else {
            Stale::Shell
        };
        for folder in folders {
            inputs.add(folder, Some(own));
        }
        if let Some(user) = watch.login {
            inputs.add_login(user);
        }
        if watch.is_hop {
            inputs.add_hop(watch);
        }
        inputs
    }

    fn add_login(&mut self, id: u32) {
        let Some(user) = self.add_account(id, Stale::Login) else {
            return;
        };
        self.add_all(&SESSION_FILES, Stale::Login);
        self.add(&user.home.join(".pam_environment"), Some(Stale::Login));
        // sshd reads these for each command.
        for file in ["/etc/ssh/sshrc", ".ssh/environment", ".ssh/rc"] {
            self.add(&user.home.join(file), Some(Stale::Shell));
        }
        self.add(&user.home, Some(Stale::Shell));
        self.add_shell(&user, false, Stale::Shell);
    }

    fn add_hop(&mut self, watch: Watch) {
        let id = rustix::process::geteuid().as_raw();
        let Some(user) = self.add_account(id, Stale::Hop) else {
            return;
        };
        self.add_all(&SESSION_FILES, Stale::Hop);
        self.add_all(&BECOME_FILES, Stale::Hop);
        self.add(&user.home, Some(Stale::Hop));
        self.add_script("/etc/sudoers".as_ref(), Stale::Hop, &mut rc_files::sudoers);
        // sudo asks for the password of the user who runs it, and su for that of the other.
        let login = watch.login.and_then(account);
        for name in login.iter().chain([&user]).map(|user| &user.name) {
            self.add_lines("/etc/shadow", Stale::Hop, |fields| {
                (fields[0] == name.as_bytes()).then(|| fields.join(&b':'))
            });
        }
        if watch.reads_profile {
            self.add_shell(&user, true, Stale::Hop);
        }
    }

    fn add_account(&mut self, id: u32, level: Stale) -> Option<Account> {
        self.add(PASSWD.as_ref(), None);
        if self.users.is_empty() {
            let ids = |line: &str| line.split(':').nth(2)?.parse::<u32>().ok();
            let text = fs::read(PASSWD).unwrap_or_default();
            (self.users).extend(String::from_utf8_lossy(&text).lines().filter_map(ids));
        }
        let user = account(id);
        self.excerpts.push((level, format!("{user:?}").into()));
        let name = user.as_ref()?.name.as_bytes();
        self.add_lines("/etc/group", level, |fields| {
            let mut members = fields.get(3)?.split(|byte| *byte == b',');
            (members.any(|member| member == name)).then(|| fields[2].to_vec())
        });
        user
    }

    /// Adds what `pick` makes of each line of an account database.
    fn add_lines(&mut self, path: &str, level: Stale, pick: impl Fn(&[&[u8]]) -> Option<Vec<u8>>) {
        self.add(path.as_ref(), None);
        let text = fs::read(path).unwrap_or_default();
        for line in text.split(|byte| *byte == b'\n') {
            let fields: Vec<_> = line.split(|byte| *byte == b':').collect();
            self.excerpts
                .extend(pick(&fields).map(|picked| (level, picked)));
        }
    }

    fn add_shell(&mut self, user: &Account, reads_profile: bool, level: Stale) {
        self.add(&user.shell, Some(level));
        let mut script = Script::new(&user.home);
        for file in rc_files::of_shell(&user.shell, reads_profile) {
            let path = script.path(file);
            self.add_script(&path, level, &mut |text| script.named_in(text));
        }
    }

    fn add_all(&mut self, patterns: &[&str], level: Stale) {
        for pattern in patterns {
            for path in self.expand(pattern.as_ref(), level) {
                self.add(&path, Some(level));
            }
        }
    }

    /// Adds the files that match `pattern`, and those that they name in turn.
    fn add_script(
        &mut self,
        pattern: &Path,
        level: Stale,
        named_in: &mut dyn FnMut(&str) -> Vec<Named>,
    ) {
        for path in self.expand(pattern, level) {
            self.add(&path, Some(level));
            let is_new = self.scripts.len() < MAX_INPUTS && self.scripts.insert(path.clone());
            if !is_new || !path.is_file() {
                continue;
            }
            for named in named_in(&rc_files::read(&path)) {
                match named {
                    Named::Included(pattern) => self.add_script(&pattern, level, named_in),
                    Named::Mentioned(path) => self.add(&path, Some(level)),
                }
            }
        }
    }

    /// Returns the paths that match a `*` in the last part of `pattern`.
    fn expand(&mut self, pattern: &Path, level: Stale) -> Vec<PathBuf> {
        let name = pattern.file_name().and_then(OsStr::to_str);
        let (Some(folder), Some((start, end))) =
            (pattern.parent(), name.and_then(|name| name.split_once('*')))
        else {
            return vec![pattern.to_owned()];
        };
        self.add(folder, None);
        let Ok(entries) = fs::read_dir(folder) else {
            // Where the names are hidden from us, the folder's own times must stand for them.
            let times = fs::metadata(folder).map(|found| (found.ctime(), found.ctime_nsec()));
            self.excerpts
                .extend(times.map(|times| (level, format!("{times:?}").into())));
            return Vec::new();
        };
        let matches = |name: &[u8]| {
            !name.starts_with(b".")
                && name.starts_with(start.as_bytes())
                && name.ends_with(end.as_bytes())
        };
        let entries = entries.flatten();
        let entries = entries.filter(|entry| matches(entry.file_name().as_bytes()));
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    fn add(&mut self, path: &Path, level: Option<Stale>) {
        let is_known = |known: &Input| {
            known.path.as_os_str() == path.as_os_str() && known.level.is_some() == level.is_some()
        };
        let known = self.files.iter_mut().find(|known| is_known(known));
        if let Some(known) = known {
            known.level = known.level.max(level);
            return;
        }
        if self.files.len() == MAX_INPUTS {
            return;
        }
        let file = fs::metadata(path).ok();
        let found = Found::of(file.as_ref(), level);
        self.is_unsettled |= matches!(found, Found::Version(version) if version.is_recent());
        self.files.push(Input {
            path: path.to_owned(),
            level,
            found,
        });
    }

    fn may_have_changed(&self) -> bool {
        let has_changed = |input: &Input| {
            input.found != Found::of(fs::metadata(&input.path).ok().as_ref(), input.level)
        };
        self.is_unsettled || self.files.iter().any(has_changed)
    }

    fn matches(&self, other: &Inputs, level: Stale) -> bool {
        let [files, other_files] = [self, other]
            .map(|inputs| (inputs.files.iter()).filter(move |file| file.level == Some(level)));
        let [excerpts, other_excerpts] = [self, other]
            .map(|inputs| (inputs.excerpts.iter()).filter(move |(known, _)| *known == level));
        files.eq(other_files) && excerpts.eq(other_excerpts)
    }
}

mod fstab;

use std::path::{Path, PathBuf};

use wexec_sdk::files::{self, Replace, Replaced};
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, task};

use fstab::Entry;

const SHARES: [&str; 4] = ["nfs", "cifs", "smb", "fuse"];

/// Mount or unmount a file system, and keep its line in fstab.
#[derive(wexec_sdk::Args)]
#[args(
    required_if(name = "state", equals = "mounted", needs = ["src", "fstype"]),
    required_if(name = "state", equals = "present", needs = ["src", "fstype"]),
    required_if(name = "state", equals = "ephemeral", needs = ["src", "fstype"])
)]
struct Args {
    /// The mount point.
    #[arg(alias = "name")]
    path: PathBuf,
    /// `mounted` and `absent` see to both fstab and the mount; `present` and `absent_from_fstab`
    /// only to fstab; `ephemeral`, `remounted` and `unmounted` only to the mount.
    state: State,
    /// What to mount.
    src: Option<String>,
    /// The type of the file system.
    fstype: Option<String>,
    /// Options, with commas between them.
    opts: Option<String>,
    /// Must be false: use the task's `no_log` to hide `opts`.
    opts_no_log: bool,
    /// The fifth field of fstab.
    #[arg(default = "0")]
    dump: String,
    /// The sixth field of fstab.
    #[arg(default = "0")]
    passno: String,
    /// Mount at boot. False adds the option `noauto`.
    #[arg(default = true)]
    boot: bool,
    /// The file to keep the line in.
    #[arg(default = "/etc/fstab")]
    fstab: PathBuf,
    /// Keep the old fstab beside it.
    backup: bool,
}

#[derive(wexec_sdk::Args)]
enum State {
    Absent,
    AbsentFromFstab,
    Ephemeral,
    Mounted,
    Present,
    Remounted,
    Unmounted,
}

// A grant of the mount point itself would keep it busy, so programs make and remove it.
#[wexec_sdk::module(
    read = ["*"],
    write = ["{fstab}"],
    run = ["mount", "umount", "mkdir", "rmdir"],
    example = "- mount:\n    path: /data\n    src: LABEL=data\n    fstype: ext4\n    state: mounted"
)]
fn mount(args: Args) -> Result<Outcome> {
    if args.opts_no_log {
        bail!("`opts_no_log: true` is not supported; give the task `no_log: true`");
    }
    let entry = args.entry();
    let needs_entry = matches!(args.state, State::Mounted | State::Present);
    if entry[1].is_empty() || (needs_entry && entry.iter().any(String::is_empty)) {
        bail!("none of `path`, `src`, `fstype`, `dump` and `passno` may be empty");
    }
    let mut written = Replaced::default();
    let changed = match args.state {
        State::Present | State::AbsentFromFstab => {
            written = args.edit_fstab(needs_entry.then_some(&entry))?;
            false
        }
        State::Absent => {
            written = args.remove()?;
            false
        }
        State::Mounted => args.keep_mounted(&entry, &mut written)?,
        State::Unmounted => args.unmount()?,
        State::Remounted => args.remount(args.opts.as_deref())?,
        State::Ephemeral => args.mount_ephemeral(&entry)?,
    };

    let [source, point, kind, options, dump, pass] = entry;
    let backup = written.backup.clone().unwrap_or_default();
    let mut outcome = Outcome::new(changed || written.changed())
        .with("name", point)
        .with("opts", options)
        .with("dump", dump)
        .with("passno", pass)
        .with("boot", if args.boot { "yes" } else { "no" })
        .with("fstab", args.fstab.to_string_lossy())
        .with("backup_file", backup.to_string_lossy());
    for (key, value) in [("src", source), ("fstype", kind)] {
        if !value.is_empty() {
            outcome = outcome.with(key, value);
        }
    }
    Ok(outcome)
}

impl Args {
    fn entry(&self) -> Entry {
        let given = self.opts.as_deref().filter(|options| !options.is_empty());
        let mut options = given.unwrap_or("defaults").to_owned();
        if !self.boot && !options.split(',').any(|option| option == "noauto") {
            options += ",noauto";
        }
        [
            self.src.clone().unwrap_or_default(),
            self.path.to_string_lossy().into_owned(),
            self.fstype.clone().unwrap_or_default(),
            options,
            self.dump.clone(),
            self.passno.clone(),
        ]
    }

    fn edited(&self, old: Option<&[u8]>, wanted: Option<&Entry>) -> Option<Vec<u8>> {
        let point = self.path.to_string_lossy();
        fstab::edit(old.unwrap_or_default(), &point, self.src.as_deref(), wanted)
    }

    fn edit_fstab(&self, wanted: Option<&Entry>) -> Result<Replaced> {
        let file = Replace::new(&self.fstab).parents(true).backup(self.backup);
        file.edit(|old| Ok(self.edited(old, wanted)))
    }

    fn fstab_differs(&self, wanted: Option<&Entry>) -> Result<bool> {
        let old = files::exists(&self.fstab)?.then(|| files::read(&self.fstab));
        Ok(self.edited(old.transpose()?.as_deref(), wanted).is_some())
    }

    /// The source of what is uppermost at the mount point.
    fn mounted_source(&self) -> Result<Option<String>> {
        // The mount point of a share whose server is gone cannot be resolved.
        let point = files::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let content = files::read("/proc/self/mounts")?;
        let source_if_here = |line: &str| {
            let mut fields = line.split(' ').map(fstab::unescape);
            let source = fields.next()?;
            (Path::new(&fields.next()?) == point).then_some(source)
        };
        let mounts = String::from_utf8_lossy(&content);
        Ok(mounts.lines().rev().find_map(source_if_here))
    }

    /// fstab is written last, so that it never gets a line that fails and would stop the next boot.
    fn keep_mounted(&self, entry: &Entry, written: &mut Replaced) -> Result<bool> {
        let changed = match self.mounted_source()? {
            None => self.mount(entry)?,
            Some(_) if !self.fstab_differs(Some(entry))? => false,
            Some(_) => match self.remount(Some(&entry[3])) {
                // These take most options only when mounted anew, and hold no data to lose.
                Err(_) if SHARES.iter().any(|kind| entry[2].starts_with(kind)) => {
                    self.unmount()? | self.mount(entry)?
                }
                done => done?,
            },
        };
        *written = self.edit_fstab(Some(entry))?;
        Ok(changed)
    }

    fn mount_ephemeral(&self, entry: &Entry) -> Result<bool> {
        let Some(source) = self.mounted_source()? else {
            return self.mount(entry);
        };
        let wanted = Path::new(&entry[0]);
        let identity = |path| files::stat(path).ok()?.map(|it| (it.device, it.inode));
        let is_same = source == entry[0]
            || identity(wanted).is_some_and(|wanted| {
                [Path::new(&source), &self.path]
                    .map(identity)
                    .contains(&Some(wanted))
            });
        if !is_same {
            bail!("{source} is mounted at {}; unmount it first", entry[1]);
        }
        self.remount(Some(&entry[3]))
    }

    fn mount(&self, [source, _, kind, options, ..]: &Entry) -> Result<bool> {
        let is_missing = |folder: &&Path| {
            !folder.as_os_str().is_empty() && matches!(files::lstat(folder), Ok(None))
        };
        let missing: Vec<_> = self.path.ancestors().take_while(is_missing).collect();
        if !missing.is_empty() {
            self.change(Command::new("mkdir").args(["-p", "--"]))?;
        }
        let mounted =
            self.change(Command::new("mount").args(["-t", kind, "-o", options, "--", source]));
        if mounted.is_err() && !missing.is_empty() {
            Command::new("rmdir").arg("--").args(missing).output()?;
        }
        mounted
    }

    fn remount(&self, options: Option<&str>) -> Result<bool> {
        let mut command = Command::new("mount");
        match options {
            // With a source, mount adds no options from fstab, whose line may be the old one.
            Some(options) => {
                command.args(["-o", &format!("remount,{options}"), "--"]);
                command.args(&self.src)
            }
            None if self.fstab == Path::new("/etc/fstab") => command.args(["-o", "remount", "--"]),
            None => command
                .arg("-T")
                .arg(&self.fstab)
                .args(["-o", "remount", "--"]),
        };
        self.change(&mut command)
    }

    fn unmount(&self) -> Result<bool> {
        Ok(self.mounted_source()?.is_some() && self.change(Command::new("umount").arg("--"))?)
    }

    /// The line goes only after the mount has, so that a failed task can be run again.
    fn remove(&self) -> Result<Replaced> {
        if !self.fstab_differs(None)? {
            return Ok(Replaced::default());
        }
        self.unmount()?;
        let written = self.edit_fstab(None)?;
        if self.path.is_absolute() && files::lstat(&self.path)?.is_some_and(|it| it.is_dir()) {
            self.change(Command::new("rmdir").arg("--"))?;
        }
        Ok(written)
    }

    /// Runs a command on the mount point, except in check mode. Either way that is a change.
    fn change(&self, command: &mut Command) -> Result<bool> {
        if !task::check_mode() {
            let output = command.arg(&self.path).output()?;
            if !output.success() {
                bail!("{}: {}", self.path.display(), output.stderr_text().trim());
            }
        }
        Ok(true)
    }
}

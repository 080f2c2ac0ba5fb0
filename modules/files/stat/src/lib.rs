use std::path::{Path, PathBuf};

use file_attributes::{ends_in_slash, flags, text};
use wexec_sdk::files::{self, Algorithm, Kind, Metadata};
use wexec_sdk::process::Command;
use wexec_sdk::{Map, Outcome, Result, Value, system};

/// Report on a file, folder or link.
#[derive(wexec_sdk::Args)]
struct Args {
    /// What to look at.
    #[arg(alias = ["dest", "name"])]
    path: PathBuf,
    /// Report on what a link points to.
    follow: bool,
    /// Report the `checksum` of a regular file.
    #[arg(default = true)]
    get_checksum: bool,
    /// The kind of checksum.
    #[arg(default = "sha1", alias = ["checksum", "checksum_algo"])]
    checksum_algorithm: Algorithm,
    /// Report `mimetype` and `charset`. This runs the program `file`. For a task the default is
    /// true, unless nothing in the playbook could read them.
    #[arg(alias = ["mime", "mime_type", "mime-type"])]
    get_mime: bool,
    /// Report the flags that `lsattr` shows.
    #[arg(default = true, alias = ["attr", "attributes"])]
    get_attributes: bool,
}

const KINDS: [(&str, Kind); 7] = [
    ("isdir", Kind::Directory),
    ("ischr", Kind::CharDevice),
    ("isblk", Kind::BlockDevice),
    ("isreg", Kind::File),
    ("isfifo", Kind::Fifo),
    ("islnk", Kind::Symlink),
    ("issock", Kind::Socket),
];

const MODE_BITS: [(&str, u32); 11] = [
    ("isuid", 0o4000),
    ("isgid", 0o2000),
    ("rusr", 0o400),
    ("wusr", 0o200),
    ("xusr", 0o100),
    ("rgrp", 0o40),
    ("wgrp", 0o20),
    ("xgrp", 0o10),
    ("roth", 0o4),
    ("woth", 0o2),
    ("xoth", 0o1),
];

#[wexec_sdk::module(
    read = ["{path}"],
    probe = ["file --brief --mime --"],
    example = "- stat:\n    path: /etc/app.conf\n  register: conf"
)]
fn stat(args: Args) -> Result<Outcome> {
    let path = &args.path;
    let found = if path.as_os_str().is_empty() {
        None
    } else if ends_in_slash(path) {
        files::stat(path)?.filter(Metadata::is_dir)
    } else {
        files::metadata(path, args.follow)?
    };
    let mut report = Report(Map::with_capacity(50));
    report.set("exists", found.is_some());
    if let Some(found) = found {
        report.set("path", text(path));
        report.metadata(&found)?;
        let readable = report.access(path);
        if found.is_symlink() {
            report.set("lnk_target", text(&files::read_link(path)?));
            // A link that loops leads nowhere.
            report.set(
                "lnk_source",
                text(files::canonicalize(path).as_ref().unwrap_or(path)),
            );
        }
        if args.get_checksum && found.is_file() && readable {
            report.set("checksum", files::digest(path, args.checksum_algorithm)?);
        }
        if args.get_mime {
            report.mime(path);
        }
        if args.get_attributes {
            report.flags(path, &found);
        }
    }
    Ok(Outcome::unchanged().with("stat", report.0))
}

struct Report(Map);

impl Report {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    fn metadata(&mut self, found: &Metadata) -> Result<()> {
        self.set("mode", format!("{:04o}", found.mode));
        for (key, kind) in KINDS {
            self.set(key, found.kind == kind);
        }
        for (key, bit) in MODE_BITS {
            self.set(key, found.mode & bit != 0);
        }
        for (key, number) in [
            ("uid", found.owner.into()),
            ("gid", found.group.into()),
            ("size", found.size),
            ("inode", found.inode),
            ("dev", found.device),
            ("nlink", found.links),
            ("blocks", found.blocks),
            ("block_size", found.block_size),
            ("device_type", found.device_type),
        ] {
            self.set(key, number);
        }
        for (key, time) in [
            ("atime", found.accessed),
            ("mtime", found.modified),
            ("ctime", found.changed),
        ] {
            self.set(key, time.as_secs_f64());
        }
        if let Some(user) = system::user_by_id(found.owner)? {
            self.set("pw_name", user.name);
        }
        if let Some(group) = system::group_by_id(found.group)? {
            self.set("gr_name", group.name);
        }
        Ok(())
    }

    /// Returns whether the file is readable. A link that leads nowhere allows nothing.
    fn access(&mut self, path: &Path) -> bool {
        let access = files::access(path).map(|access| (access.read, access.write, access.execute));
        let (read, write, execute) = access.unwrap_or_default();
        self.set("readable", read);
        self.set("writeable", write);
        self.set("executable", execute);
        read
    }

    fn mime(&mut self, path: &Path) {
        let output = Command::new("file")
            .args(["--brief", "--mime", "--"])
            .arg(path)
            .run();
        let answer = output
            .as_ref()
            .map(|output| output.stdout_text())
            .unwrap_or_default();
        let (mimetype, charset) = answer
            .trim()
            .split_once("; charset=")
            .unwrap_or(("unknown", "unknown"));
        self.set("mimetype", mimetype);
        self.set("charset", charset);
    }

    fn flags(&mut self, path: &Path, found: &Metadata) {
        let has_flags = found.is_file() || found.is_dir();
        let inode = has_flags.then(|| files::flags(path).ok()?).flatten();
        let set = || flags::set_in(inode.map_or(0, |inode| inode.bits));
        self.set(
            "version",
            inode.and_then(|inode| Some(inode.generation?.to_string())),
        );
        self.set(
            "attr_flags",
            set().map(|flag| flag.letter).collect::<String>(),
        );
        self.set(
            "attributes",
            set().filter_map(|flag| flag.name).collect::<Value>(),
        );
    }
}

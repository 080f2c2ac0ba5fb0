mod content;
mod folder;
mod remote;

use std::path::{Path, PathBuf};

use file_attributes::{FileArgs, Wanted, describe, ends_in_slash, parse_mode, text};
use wexec_sdk::files::{self, Algorithm, Kind, Metadata, Replace, Replaced};
use wexec_sdk::transfer::Item;
use wexec_sdk::{Error, ErrorKind, Outcome, Result, Source, Validate, Value, bail, task};

/// `md5sum` takes another pass over the file, which is not worth it for a large one.
const MAX_MD5_BYTES: u64 = 16 << 20;

/// Copy a file or folder to the target, or give a file its content.
#[derive(wexec_sdk::Args)]
#[args(
    one_of = ["src", "content"],
    refused(decrypt = "only a task takes it; the library copies a source as it is")
)]
struct Args {
    /// The file or folder to copy. Of a folder that ends in `/`, only the content is copied.
    #[arg(remote_if = "remote_src")]
    src: Option<Source>,
    /// The file's content, instead of `src`. A list or mapping is written as JSON.
    content: Option<Value>,
    /// Where to put it. A path that ends in `/` is a folder, and is made if it is missing.
    dest: PathBuf,
    /// Look for `src` on the target.
    remote_src: bool,
    /// Replace a file that differs. Otherwise only missing files are copied.
    #[arg(default = true)]
    force: bool,
    /// Keep the old content beside the file.
    backup: bool,
    /// Write to what a link at the destination points to, rather than replacing the link.
    follow: bool,
    /// Copy what links in a folder point to. The default is true, but false with `remote_src`.
    local_follow: Option<bool>,
    /// The mode of folders.
    directory_mode: Option<Value>,
    /// The SHA-1 digest that the file must have.
    checksum: Option<String>,
    /// A command that must accept the new file, with `%s` for its path.
    #[arg(rename = "validate")]
    _validate: Option<Validate>,
    #[arg(flatten)]
    file: FileArgs,
}

// The links in a folder may lead anywhere.
#[wexec_sdk::module(
    write = ["{dest}"],
    read = ["{src}"],
    link = ["*"],
    example = "- copy:\n    src: app.conf\n    dest: /etc/app.conf\n    mode: \"0640\""
)]
fn copy(mut args: Args) -> Result<Outcome> {
    if args.dest.as_os_str().is_empty() {
        bail!("dest is required");
    }
    let preserve_mode = args.file.mode.take_if(|mode| mode == "preserve").is_some();
    let wanted = args.file.resolve()?;
    let job = Job {
        folders: wanted.with_mode(args.directory_mode.as_ref().map(parse_mode).transpose()?),
        wanted,
        preserve_mode,
        follow: args.follow,
        args: &args,
    };
    let src = (args.src.as_ref()).filter(|src| !src.path().as_os_str().is_empty());
    match (src, &args.content) {
        (Some(_), Some(_)) => bail!("`src` and `content` are mutually exclusive; give only one"),
        (None, Some(value)) => job.content(&wexec_sdk::raw_bytes::encode(&content::text(value))),
        (Some(src), None) if args.remote_src => job.remote(src.path()),
        (Some(src), None) => job.local(src),
        (None, None) => bail!("src (or content) is required"),
    }
}

#[derive(Clone)]
struct Job<'a> {
    args: &'a Args,
    wanted: Wanted,
    folders: Wanted,
    preserve_mode: bool,
    follow: bool,
}

/// The source of one file's bytes.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Content(&'a [u8]),
    Controller(&'a Item),
    Target {
        path: &'a Path,
        found: &'a Metadata,
        checksum: &'a str,
    },
}

impl Job<'_> {
    fn content(&self, content: &[u8]) -> Result<Outcome> {
        if self.dest_is_folder()? {
            bail!("can not use content with a dir as dest");
        }
        let checksum = sha1_smol::Sha1::from(content).digest().to_string();
        self.single(Origin::Content(content), None, &checksum)
    }

    fn local(&self, src: &Source) -> Result<Outcome> {
        match &src.items()?[..] {
            [item] if item.kind == Kind::File => {
                self.single(Origin::Controller(item), Some(src.path()), &item.sha1)
            }
            [top, below @ ..] if top.kind == Kind::Directory => {
                folder::from_controller(self, src.path(), below)
            }
            _ => bail!("Source {} not found", src.path().display()),
        }
    }

    fn remote(&self, path: &Path) -> Result<Outcome> {
        match files::stat(path)? {
            None => bail!("Source {} not found", path.display()),
            Some(found) if found.is_dir() => remote::folder(self, path, &found),
            Some(found) => {
                let checksum = &files::digest(path, Algorithm::Sha1)?;
                let origin = Origin::Target {
                    path,
                    found: &found,
                    checksum,
                };
                self.single(origin, Some(path), checksum)
            }
        }
    }

    fn dest_is_folder(&self) -> Result<bool> {
        let dest = &self.args.dest;
        if ends_in_slash(dest) {
            return Ok(true);
        }
        match files::stat(dest) {
            // A link that may not be followed can still be replaced.
            Err(error) if error.kind() == ErrorKind::Permission => Ok(false),
            found => Ok(found?.is_some_and(|found| found.is_dir())),
        }
    }

    fn single(&self, origin: Origin, src: Option<&Path>, checksum: &str) -> Result<Outcome> {
        let dest = &self.args.dest;
        if let Some(expected) = self.args.checksum.as_deref()
            && !expected.is_empty()
            && !expected.eq_ignore_ascii_case(checksum)
        {
            return Err(Error::new(
                "the source does not match the expected checksum, so it was not copied",
            )
            .with("checksum", checksum)
            .with("expected_checksum", expected));
        }
        let path = match src.and_then(Path::file_name) {
            Some(name) if self.dest_is_folder()? => dest.join(name),
            _ => dest.clone(),
        };
        if ends_in_slash(dest) {
            files::create_dir_all(dest, &self.folders.for_new_dir())?;
        }

        self.put_and_report(origin, &path, src, checksum)
    }

    fn put_and_report(
        &self,
        origin: Origin,
        path: &Path,
        src: Option<&Path>,
        checksum: &str,
    ) -> Result<Outcome> {
        let placed =
            self.put(origin, path)
                .map_err(|error| match (error.kind(), path.parent()) {
                    (ErrorKind::NotFound, Some(parent)) => Error::new(format!(
                        "Destination directory {} does not exist",
                        parent.display()
                    )),
                    _ => error,
                })?;
        let is_written =
            placed.as_ref().is_some_and(|placed| placed.content_changed) && !task::check_mode();
        let written = match files::lstat(path)? {
            Some(found) if self.follow && found.is_symlink() => files::canonicalize(path)?,
            _ => path.to_owned(),
        };
        let mut outcome =
            Outcome::from(placed.clone().unwrap_or_default()).with("dest", text(&written));
        if let Some(src) = src {
            outcome = outcome.with("src", text(src));
        }
        if placed.is_none() {
            return Ok(outcome);
        }
        if let Origin::Target { path: source, .. } = origin {
            outcome = outcome.with("md5sum", files::digest(source, Algorithm::Md5)?);
        } else if is_written && files::stat(path)?.is_some_and(|it| it.size <= MAX_MD5_BYTES) {
            // The new mode may forbid reading it.
            outcome = outcome.with("md5sum", files::digest(path, Algorithm::Md5).ok());
        }
        Ok(outcome
            .with("checksum", checksum)
            .with("path", text(path))
            .with_all(describe(path, self.follow)))
    }

    /// Writes one file. Returns `None` if the file is there and `force` is off.
    fn put(&self, origin: Origin, path: &Path) -> Result<Option<Replaced>> {
        // As in Ansible, a link that leads nowhere is replaced even with `follow`.
        let follow = self.follow && files::exists(path)?;
        let looks_through = follow || self.args.remote_src;
        if !self.args.force && files::metadata(path, looks_through)?.is_some() {
            return Ok(None);
        }
        let mut attributes = match origin {
            Origin::Target {
                found, checksum, ..
            } => remote::attributes(self, path, follow, found, checksum)?,
            _ => self.wanted.for_file(path, follow)?,
        };
        if self.preserve_mode {
            attributes.mode = origin.mode();
        }
        let replace = self.replace(path).attributes(attributes).follow(follow);
        let mut placed = match origin {
            Origin::Content(bytes) => replace.write(bytes),
            Origin::Controller(item) => item.place(&replace),
            Origin::Target { path, .. } => replace.copy(path),
        }?;
        if let Origin::Target { found, .. } = origin
            && placed.content_changed
        {
            remote::keep_times(path, follow, found)?;
        }
        placed.attributes_changed |= self.wanted.finish(path, follow)?;
        Ok(Some(placed))
    }

    fn replace(&self, path: &Path) -> Replace {
        Replace::new(path)
            .backup(self.args.backup)
            // In check mode the folder may be one that an earlier task would have made.
            .parents(task::check_mode())
            .in_place_fallback(self.args.file.unsafe_writes)
    }
}

impl Origin<'_> {
    fn mode(self) -> Option<u32> {
        match self {
            Origin::Content(_) => None,
            Origin::Controller(item) => Some(item.mode),
            Origin::Target { found, .. } => Some(found.mode),
        }
    }
}

mod content;
mod folder;

use std::path::{Path, PathBuf};

use file_attributes::{FileArgs, Mode, Wanted, describe, ends_in_slash, parse_mode, text};
use wexec_sdk::files::{self, Algorithm, Kind, Replace, Replaced};
use wexec_sdk::transfer::Item;
use wexec_sdk::{Error, ErrorKind, Outcome, Result, Source, Validate, Value, bail, task};

/// `md5sum` takes another pass over the file, which is not worth it for a large one.
const MOST_MD5_BYTES: u64 = 16 << 20;

/// Copy a file or folder to the target, or give a file its content.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["src", "content"],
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

#[wexec_sdk::module(
    write = ["{dest}"],
    read = ["{src}"],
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
        args: &args,
    };
    match (&args.src, &args.content) {
        (None, Some(value)) => job.content(&content::text(value)),
        (Some(src), _) if src.path().as_os_str().is_empty() => {
            bail!("src (or content) is required")
        }
        (Some(src), _) if args.remote_src => job.remote(src.path()),
        (Some(src), _) => job.local(src),
        (None, None) => bail!("src (or content) is required"),
    }
}

struct Job<'a> {
    args: &'a Args,
    wanted: Wanted,
    folders: Wanted,
    preserve_mode: bool,
}

/// Where one file's bytes come from.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Text(&'a str),
    Controller(&'a Item),
    Target { path: &'a Path, mode: u32 },
}

impl Job<'_> {
    fn content(&self, content: &str) -> Result<Outcome> {
        if self.dest_is_folder()? {
            bail!("can not use content with a dir as dest");
        }
        let checksum = sha1_smol::Sha1::from(content).digest().to_string();
        self.single(Origin::Text(content), None, &checksum)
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
            Some(found) if found.is_dir() => folder::on_target(self, path, &found),
            Some(found) => {
                let origin = Origin::Target {
                    path,
                    mode: found.mode,
                };
                self.single(origin, Some(path), &files::digest(path, Algorithm::Sha1)?)
            }
        }
    }

    fn dest_is_folder(&self) -> Result<bool> {
        let dest = &self.args.dest;
        Ok(ends_in_slash(dest) || files::stat(dest)?.is_some_and(|found| found.is_dir()))
    }

    fn single(&self, origin: Origin, src: Option<&Path>, checksum: &str) -> Result<Outcome> {
        let Args { dest, follow, .. } = self.args;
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

        let placed = self.put(origin, &path, &self.wanted).map_err(|error| {
            match (error.kind(), path.parent()) {
                (ErrorKind::NotFound, Some(parent)) => Error::new(format!(
                    "Destination directory {} does not exist",
                    parent.display()
                )),
                _ => error,
            }
        })?;
        let is_written =
            placed.as_ref().is_some_and(|placed| placed.content_changed) && !task::check_mode();
        let written = match files::lstat(&path)? {
            Some(found) if *follow && found.is_symlink() => files::canonicalize(&path)?,
            _ => path.clone(),
        };
        let mut outcome =
            Outcome::from(placed.clone().unwrap_or_default()).with("dest", text(&written));
        if let Some(src) = src {
            outcome = outcome.with("src", text(src));
        }
        if placed.is_none() {
            return Ok(outcome);
        }
        if is_written && files::stat(&path)?.is_some_and(|found| found.size <= MOST_MD5_BYTES) {
            // The new mode may forbid reading it.
            outcome = outcome.with("md5sum", files::digest(&path, Algorithm::Md5).ok());
        }
        Ok(outcome
            .with("checksum", checksum)
            .with("path", text(&path))
            .with_all(describe(&path, *follow)))
    }

    /// `None` if the file is there and `force` is off.
    fn put(&self, origin: Origin, path: &Path, wanted: &Wanted) -> Result<Option<Replaced>> {
        let Args {
            force,
            follow,
            backup,
            ..
        } = *self.args;
        if !force && files::metadata(path, follow)?.is_some() {
            return Ok(None);
        }
        let mut attributes = wanted.for_file(path, follow)?;
        if self.preserve_mode {
            attributes.mode = origin.mode();
        }
        let replace = Replace::new(path)
            .attributes(attributes)
            .follow(follow)
            .backup(backup);
        // In check mode the folder may be one that an earlier task would have made.
        let replace = replace
            .parents(task::check_mode())
            .in_place_fallback(self.args.file.unsafe_writes);
        let mut placed = match origin {
            Origin::Text(text) => replace.write(text),
            Origin::Controller(item) => item.place(&replace),
            Origin::Target { path, .. } => replace.copy(path),
        }?;
        placed.attributes_changed |= wanted.finish(path, follow)?;
        Ok(Some(placed))
    }

    /// What is wanted of a new copy that keeps its source's mode.
    fn keeping(&self, mode: u32) -> Wanted {
        self.wanted.with_mode(Some(Mode::Exact(mode)))
    }
}

impl Origin<'_> {
    fn mode(self) -> Option<u32> {
        match self {
            Origin::Text(_) => None,
            Origin::Controller(item) => Some(item.mode),
            Origin::Target { mode, .. } => Some(mode),
        }
    }
}

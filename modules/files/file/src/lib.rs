mod links;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use file_attributes::{FileArgs, Wanted, describe, ends_in_slash, state_name, text};
use wexec_sdk::files::{self, Kind, Metadata, Replace, Time};
use wexec_sdk::{Error, ErrorKind, Outcome, Result, bail, task};

/// Keep a file, folder or link and its attributes, or remove it.
#[derive(wexec_sdk::Args)]
struct Args {
    /// What to keep.
    #[arg(alias = ["dest", "name"])]
    path: PathBuf,
    /// What must be at the path. By default, what is there. `file` creates nothing.
    state: Option<State>,
    /// What a `link` or `hard` link points to.
    src: Option<PathBuf>,
    /// Set the attributes of all that is in a folder too.
    recurse: bool,
    /// Make a link even if `src` is missing, or a file or empty folder is in the way.
    force: bool,
    /// Set the attributes of what a link points to.
    #[arg(default = true)]
    follow: bool,
    /// `now`, `preserve` or a local time. The default is `now` for `touch`, else `preserve`.
    modification_time: Option<String>,
    /// How `modification_time` is written, as for `strptime`.
    #[arg(default = "%Y%m%d%H%M.%S")]
    modification_time_format: String,
    /// As `modification_time`, for the time of last access.
    access_time: Option<String>,
    /// How `access_time` is written, as for `strptime`.
    #[arg(default = "%Y%m%d%H%M.%S")]
    access_time_format: String,
    #[arg(flatten)]
    file: FileArgs,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
enum State {
    Absent,
    Directory,
    File,
    Hard,
    Link,
    Touch,
}

// `recurse` looks at what a link below `path` names, and `state=hard` may repeat a link at `src`.
#[wexec_sdk::module(
    write = ["{path}"],
    read = ["*"],
    link = ["*"],
    example = "- file:\n    path: /etc/app\n    state: directory\n    mode: \"0750\""
)]
fn file(args: Args) -> Result<Outcome> {
    if args.path.as_os_str().is_empty() {
        return match args.state {
            Some(State::Absent) => Ok(absent(&args.path, false)),
            _ => bail!("`path` is empty"),
        };
    }
    converge(&args).map_err(|error| {
        error
            .with("path", text(&args.path))
            .with_all(describe(&args.path, false))
    })
}

fn converge(args: &Args) -> Result<Outcome> {
    let current = match files::lstat(&args.path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => None,
        found => found?,
    };
    let state = args.state.unwrap_or(match current {
        Some(found) if found.is_dir() => State::Directory,
        Some(found) if found.is_symlink() => State::Link,
        Some(found) if found.links > 1 => State::Hard,
        None if args.recurse => State::Directory,
        _ => State::File,
    });
    let src = args
        .src
        .as_deref()
        .filter(|src| !src.as_os_str().is_empty());
    if args.recurse && state != State::Directory {
        bail!("recurse option requires state to be 'directory'");
    }
    if src.is_some() && !matches!(state, State::Link | State::Hard) {
        bail!("src option requires state to be 'link' or 'hard'");
    }
    let goal = || Goal::new(args, state);
    match state {
        State::Absent if ends_in_slash(&args.path) && current.is_some_and(|it| it.is_file()) => {
            Ok(nothing_at(&args.path, false))
        }
        State::Absent => Ok(absent(
            &args.path,
            current.is_some() && files::remove_all(&args.path)?,
        )),
        State::Directory => goal()?.directory(current, args.recurse),
        State::File => goal()?.file(current),
        State::Hard => links::hard(goal()?, current, src, args.force),
        State::Link => links::symbolic(&goal()?, current, src, args.force),
        State::Touch => goal()?.touch(),
    }
}

fn absent(path: &Path, changed: bool) -> Outcome {
    // In check mode it is still there, and Ansible describes it.
    nothing_at(path, changed).with_all(describe(path, false))
}

fn nothing_at(path: &Path, changed: bool) -> Outcome {
    Outcome::new(changed)
        .with("path", text(path))
        .with("state", "absent")
}

/// A path, and the attributes and times that it must have.
struct Goal {
    path: PathBuf,
    follow: bool,
    wanted: Wanted,
    accessed: Option<Time>,
    modified: Option<Time>,
}

impl Goal {
    fn new(args: &Args, state: State) -> Result<Goal> {
        let default = if state == State::Touch {
            "now"
        } else {
            "preserve"
        };
        let time = |given: &Option<String>, format: &str| match given.as_deref().unwrap_or(default)
        {
            "preserve" => Ok(None),
            "now" => Ok(Some(Time::now())),
            text => local_time::parse(text, format).map(Some).map_err(|why| {
                Error::new(format!(
                    "the time {text} does not fit the format {format}: {why}"
                ))
            }),
        };
        Ok(Goal {
            path: args.path.clone(),
            follow: args.follow,
            wanted: args.file.resolve()?,
            accessed: time(&args.access_time, &args.access_time_format)?,
            modified: time(&args.modification_time, &args.modification_time_format)?,
        })
    }

    fn file(&self, current: Option<Metadata>) -> Result<Outcome> {
        let (shown, current) = self.followed(current)?;
        match current {
            None => Err(Error::new(format!(
                "file ({}) is absent, cannot continue",
                shown.display()
            ))
            .with("state", "absent")),
            Some(found) if matches!(found.kind, Kind::Directory | Kind::Symlink) => {
                bail!(
                    "file ({}) is {}, cannot continue",
                    shown.display(),
                    state_name(&found)
                )
            }
            Some(found) => Ok(self.report(self.apply(&self.path, self.follow, &found)?, &shown)),
        }
    }

    fn directory(&self, current: Option<Metadata>, recurse: bool) -> Result<Outcome> {
        let (shown, current) = self.followed(current)?;
        let changed = match current {
            None => {
                files::create_dir_all(&self.path, &self.wanted.for_new_dir())?;
                self.finish_new()?;
                true
            }
            Some(found) if found.is_dir() => {
                self.apply(&self.path, self.follow, &found)?
                    | (recurse && self.apply_below(&found)?)
            }
            Some(found) => bail!(
                "{} already exists as a {}",
                shown.display(),
                state_name(&found)
            ),
        };
        Ok(self.report(changed, &shown))
    }

    fn touch(&self) -> Result<Outcome> {
        let changed = match files::metadata(&self.path, self.follow)? {
            Some(found) => self.apply(&self.path, self.follow, &found)?,
            None => {
                let create =
                    Replace::new(&self.path).attributes(self.wanted.for_file(&self.path, true)?);
                // In check mode the folder may be one that an earlier task would have made.
                create
                    .parents(task::check_mode())
                    .edit(|old| Ok(old.is_none().then(Vec::new)))?;
                self.finish_new()?;
                true
            }
        };
        Ok(Outcome::new(changed)
            .with("dest", text(&self.path))
            .with_all(describe(&self.path, false)))
    }

    /// The path that the result names, and what is there.
    fn followed(&self, current: Option<Metadata>) -> Result<(PathBuf, Option<Metadata>)> {
        match current {
            Some(found) if self.follow && found.is_symlink() => {
                Ok((files::canonicalize(&self.path)?, files::stat(&self.path)?))
            }
            _ => Ok((self.path.clone(), current)),
        }
    }

    fn is_empty(&self) -> bool {
        self.wanted.is_empty() && self.accessed.or(self.modified).is_none()
    }

    /// Times come first, since a flag such as `immutable` would forbid setting them.
    fn apply(&self, path: &Path, follow: bool, current: &Metadata) -> Result<bool> {
        Ok(self.set_times(path, follow)? | self.wanted.apply(path, follow, current)?)
    }

    fn finish_new(&self) -> Result<()> {
        self.set_times(&self.path, self.follow)?;
        self.wanted.finish(&self.path, self.follow).map(drop)
    }

    fn set_times(&self, path: &Path, follow: bool) -> Result<bool> {
        let is_asked = self.accessed.or(self.modified).is_some();
        Ok(is_asked && files::set_times(path, follow, self.accessed, self.modified)?)
    }

    /// Applies the attributes to all below a folder. Each folder is entered once, so a loop of
    /// links ends.
    fn apply_below(&self, top: &Metadata) -> Result<bool> {
        let (mut changed, mut entered) = (false, BTreeSet::from([(top.device, top.inode)]));
        let mut folders = Vec::from_iter((!self.is_empty()).then(|| self.path.clone()));
        while let Some(folder) = folders.pop() {
            for entry in files::read_dir(&folder)? {
                let (path, mut found) = (folder.join(entry.name), entry.metadata);
                changed |= self.apply(&path, false, &found)?;
                if self.follow
                    && found.is_symlink()
                    && let Ok(Some(target)) = files::stat(&path)
                {
                    // As in Ansible, a link to a link does not pass the attributes on. That spares
                    // the system's Python when a virtual environment changes hands.
                    let next = files::lstat(folder.join(files::read_link(&path)?))?;
                    if next.is_some_and(|next| !next.is_symlink()) {
                        changed |= self.apply(&path, true, &target)?;
                    }
                    found = target;
                }
                if found.is_dir() && entered.insert((found.device, found.inode)) {
                    folders.push(path);
                }
            }
        }
        Ok(changed)
    }

    fn report(&self, changed: bool, shown: &Path) -> Outcome {
        Outcome::new(changed)
            .with("path", text(shown))
            .with_all(describe(&self.path, self.follow))
    }
}

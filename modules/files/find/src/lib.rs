mod filter;
mod report;

use std::path::{Path, PathBuf};

use wexec_sdk::files::{self, Algorithm, Metadata};
use wexec_sdk::{Error, Map, Outcome, Result, Value, bail, raw_bytes, task};

use crate::filter::Filter;
use crate::report::Names;

/// List the files, folders or links that meet all of the conditions.
#[derive(wexec_sdk::Args)]
#[args(refused(encoding = "`contains` searches the bytes of a file, as UTF-8"))]
struct Args {
    /// The folders to search.
    #[arg(required, alias = ["name", "path"])]
    paths: Vec<PathBuf>,
    /// Shell patterns, of which a name must match one.
    #[arg(alias = "pattern")]
    patterns: Vec<String>,
    /// Shell patterns, of which a name must match none.
    #[arg(alias = "exclude")]
    excludes: Vec<String>,
    /// Read `patterns` and `excludes` as regular expressions that match from the start of a name.
    use_regex: bool,
    /// A regular expression that must match from the start of some line.
    contains: Option<String>,
    /// Search for `contains` anywhere in the file, also across lines.
    read_whole_file: bool,
    /// The kind to list.
    #[arg(default = "file")]
    file_type: FileType,
    /// At least this old or, if negative, at most. In seconds, or with `m`, `h`, `d` or `w`.
    age: Option<String>,
    /// The time that `age` goes by.
    #[arg(default = "mtime")]
    age_stamp: Stamp,
    /// At least this large or, if negative, at most. In bytes, or with `k`, `m`, `g` or `t`.
    size: Option<String>,
    /// Permissions, in octal or symbolic form.
    mode: Option<Value>,
    /// Ask for exactly `mode`, rather than for any of its bits.
    #[arg(default = true)]
    exact_mode: bool,
    /// List names that start with a dot.
    hidden: bool,
    /// Search the folders below too.
    recurse: bool,
    /// The most levels to search.
    depth: Option<u32>,
    /// Search the folders that links lead to.
    follow: bool,
    /// Stop after this many matches.
    limit: Option<u32>,
    /// Report the `checksum` of each regular file.
    get_checksum: bool,
    /// The kind of checksum.
    #[arg(default = "sha1", alias = ["checksum", "checksum_algo"])]
    checksum_algorithm: Algorithm,
}

#[derive(wexec_sdk::Args, PartialEq)]
enum FileType {
    Any,
    Directory,
    File,
    Link,
}

#[derive(wexec_sdk::Args)]
enum Stamp {
    Atime,
    Ctime,
    Mtime,
}

// With `follow`, a link may lead anywhere.
#[wexec_sdk::module(
    read = ["*"],
    example = "- find:\n    paths: /var/log/app\n    patterns: \"*.gz\"\n    age: 4w\n  register: old"
)]
fn find(args: Args) -> Result<Outcome> {
    if args.limit == Some(0) {
        bail!("`limit` cannot be 0; leave it out to have no limit");
    }
    let mut search = Search {
        filter: Filter::new(&args)?,
        args: &args,
        names: Names::default(),
        found: Vec::new(),
        examined: 0,
        skipped: Map::new(),
        above: Vec::new(),
    };
    for path in &args.paths {
        match files::stat(path) {
            Ok(Some(top)) if top.is_dir() => search.folder(path, &top)?,
            Ok(_) => search.skip(
                path,
                &Error::new(format!("'{}' is not a directory", path.display())),
            ),
            Err(error) => search.skip(path, &error),
        }
    }
    let message = match (search.is_full(), search.skipped.is_empty()) {
        (true, _) => "Limit of matches reached",
        (false, true) => "All paths examined",
        (false, false) => "Not all paths examined, check warnings for details",
    };
    Ok(Outcome::unchanged()
        .msg(message)
        .with("matched", search.found.len())
        .with("examined", search.examined)
        .with("skipped_paths", search.skipped)
        .with("files", Value::Array(search.found)))
}

struct Search<'a> {
    args: &'a Args,
    filter: Filter<'a>,
    names: Names,
    found: Vec<Value>,
    examined: usize,
    skipped: Map,
    /// The device and inode of each folder that is being searched, so that a loop of links ends.
    above: Vec<(u64, u64)>,
}

impl Search<'_> {
    fn is_full(&self) -> bool {
        self.args
            .limit
            .is_some_and(|limit| self.found.len() >= limit as usize)
    }

    fn skip(&mut self, path: &Path, why: &Error) {
        let path = raw_bytes::decode_path(path);
        task::warn(format!("Skipped '{path}': {why}"));
        self.skipped.insert(path.into(), why.to_string().into());
    }

    fn folder(&mut self, folder: &Path, own: &Metadata) -> Result<()> {
        if self.is_full() || self.above.contains(&(own.device, own.inode)) {
            return Ok(());
        }
        let entries = files::read_dir(folder).unwrap_or_else(|error| {
            self.skip(folder, &error);
            Vec::new()
        });
        self.examined += entries.len();
        // The level below the last is counted, but not listed.
        if self
            .args
            .depth
            .is_some_and(|depth| depth > 0 && self.above.len() >= depth as usize)
        {
            return Ok(());
        }
        let described = entries.into_iter().map(|entry| {
            let path = folder.join(entry.name);
            let target = (self.args.follow && entry.metadata.is_symlink())
                .then(|| files::stat(&path).ok()?);
            (
                path,
                entry.metadata,
                target.flatten().unwrap_or(entry.metadata),
            )
        });
        let (folders, others): (Vec<_>, Vec<_>) =
            described.partition(|(_, _, target)| target.is_dir());
        for (path, found, _) in others.iter().chain(&folders) {
            if !self.is_full() && self.filter.accepts(path, found)? {
                self.list(path, found)?;
            }
        }
        self.above.push((own.device, own.inode));
        if self.args.recurse {
            for (path, _, target) in &folders {
                self.folder(path, target)?;
            }
        }
        self.above.pop();
        Ok(())
    }

    fn list(&mut self, path: &Path, found: &Metadata) -> Result<()> {
        let mut keys = self.names.describe(path, found)?;
        if self.args.get_checksum && found.is_file() {
            let algorithm = self.args.checksum_algorithm;
            match files::digest(path, algorithm) {
                Ok(digest) => drop(keys.insert("checksum".into(), digest.into())),
                Err(error) => self.skip(path, &error),
            }
        }
        self.found.push(keys.into());
        Ok(())
    }
}

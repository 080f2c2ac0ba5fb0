//! Which entries are unpacked, and under what names.

use std::ffi::OsString;
use std::path::{Component, PathBuf};

use wexec_sdk::{Error, Result, bail};
use wildcard::Wildcard;

use crate::Args;
use crate::archive::{Entry, Kind};
use crate::transform::{Scope, Transform};

#[derive(Default)]
pub struct Options {
    include: Vec<Included>,
    exclude: Vec<Wildcard>,
    strip: usize,
    transforms: Vec<Transform>,
    junk_paths: bool,
    pub no_same_owner: bool,
    pub no_same_permissions: bool,
    pub skip_old_files: bool,
    pub keep_directory_symlink: bool,
}

struct Included {
    text: String,
    pattern: Wildcard,
    is_found: bool,
}

impl Options {
    pub fn new(args: &Args) -> Result<Options> {
        if !args.include.is_empty() && !args.exclude.is_empty() {
            bail!("give `include` or `exclude`, not both");
        }
        let mut options = Options::default();
        let (mut include, mut exclude) = (args.include.clone(), args.exclude.clone());
        let mut words = args.extra_opts.iter().filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            let (name, attached) = word
                .split_once('=')
                .map_or((&**word, None), |(name, value)| (name, Some(value)));
            let mut value = || {
                let value = attached.or_else(|| words.next().map(String::as_str));
                value.ok_or_else(|| Error::new(format!("{name} in `extra_opts` needs a value")))
            };
            match name {
                "--strip-components" | "--strip-component" | "--strip" => {
                    options.strip = value()?.parse().map_err(|_| {
                        Error::new(format!("{name} in `extra_opts` needs a number"))
                    })?;
                }
                "--transform" | "--xform" => {
                    options.transforms.extend(Transform::parse_all(value()?)?)
                }
                "--exclude" => exclude.push(value()?.to_owned()),
                "--no-same-owner" => options.no_same_owner = true,
                "--no-same-permissions" => options.no_same_permissions = true,
                "--skip-old-files" => options.skip_old_files = true,
                "--keep-directory-symlink" => options.keep_directory_symlink = true,
                "-j" => options.junk_paths = true,
                // These ask for what is always so.
                "--wildcards"
                | "--overwrite"
                | "--show-stored-names"
                | "--show-transformed-names" => {}
                _ if !word.starts_with('-') => include.push(word.clone()),
                _ => bail!(
                    "{name} in `extra_opts` is not supported; `wexec doc unarchive` lists what is, or run tar with `command`"
                ),
            }
        }
        let pattern = |text: &str| Wildcard::new(text.trim_end_matches('/'));
        exclude.retain(|text| !text.is_empty());
        options.exclude = exclude.iter().map(|text| pattern(text)).collect();
        let included = |text: String| Included {
            pattern: pattern(&text),
            text,
            is_found: false,
        };
        options.include = include.into_iter().map(included).collect();
        Ok(options)
    }

    /// The entry's path below `dest`, unless it is left out. Strips the entry's own name to match,
    /// which may leave nothing of it.
    pub fn choose(&mut self, entry: &mut Entry) -> Result<Option<PathBuf>> {
        let name = String::from_utf8_lossy(&entry.name).into_owned();
        let mut is_included = self.include.is_empty();
        for included in &mut self.include {
            if covers(&included.pattern, &name) {
                (included.is_found, is_included) = (true, true);
            }
        }
        // In a tar file, a pattern may start at any level.
        let is_tar = entry.accounts.is_some();
        let mut inner = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
        let excludes = |tail: &str| self.exclude.iter().any(|pattern| covers(pattern, tail));
        let is_excluded = excludes(&name) || is_tar && inner.any(excludes);
        let is_junk = self.junk_paths && !is_tar && matches!(entry.kind, Kind::Folder);
        if !is_included || is_excluded || is_junk {
            return Ok(None);
        }
        let path = self.path(entry)?;
        entry.name = self.renamed(&entry.name, Scope::Entry)?;
        if let Kind::Link(target) = &mut entry.kind {
            *target = self.transformed(target, Scope::SymlinkTarget)?;
        }
        Ok(path)
    }

    /// The path below `dest` that the entry has if it is chosen.
    pub fn path(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let path = confined(&self.renamed(&entry.name, Scope::Entry)?)?;
        if self.junk_paths && entry.accounts.is_none() {
            return Ok(path.file_name().map(PathBuf::from));
        }
        Ok(Some(path))
    }

    /// The path below `dest` of the entry that a hard link names.
    pub fn linked_path(&self, name: &[u8]) -> Result<PathBuf> {
        confined(&self.renamed(name, Scope::HardLinkTarget)?)
    }

    fn renamed(&self, name: &[u8], scope: Scope) -> Result<Vec<u8>> {
        Ok(self.stripped(&self.transformed(name, scope)?).to_vec())
    }

    fn transformed(&self, name: &[u8], scope: Scope) -> Result<Vec<u8>> {
        (self.transforms.iter()).try_fold(name.to_vec(), |name, transform| {
            transform.apply(name, scope)
        })
    }

    fn stripped<'a>(&self, name: &'a [u8]) -> &'a [u8] {
        let mut rest = name;
        for _ in 0..self.strip {
            let start = rest.iter().take_while(|byte| **byte == b'/').count();
            match rest[start..].iter().position(|byte| *byte == b'/') {
                Some(length) => rest = &rest[start + length + 1..],
                None => return &[],
            }
        }
        rest
    }

    pub fn require_all_found(&self) -> Result<()> {
        match self.include.iter().find(|included| !included.is_found) {
            Some(missing) => bail!("{} is not in the archive", missing.text),
            None => Ok(()),
        }
    }
}

/// Whether the pattern matches the name, or a folder above it.
fn covers(pattern: &Wildcard, name: &str) -> bool {
    pattern.matches(name)
        || name
            .match_indices('/')
            .any(|(at, _)| pattern.matches(&name[..at]))
}

/// A name as a relative path that does not climb.
fn confined(name: &[u8]) -> Result<PathBuf> {
    let path = path_of(name);
    if path.components().any(|part| part == Component::ParentDir) {
        bail!("the entry {} has `..` in its name", path.display());
    }
    Ok(path
        .components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .collect())
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    // SAFETY: on WASI, any bytes are an OsString.
    unsafe { OsString::from_encoded_bytes_unchecked(bytes.to_vec()) }.into()
}

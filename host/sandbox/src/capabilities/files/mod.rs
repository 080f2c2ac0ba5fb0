//! The `files` capability. `grants` says where a path leads, and `mutation` makes every change.

mod attributes;
mod commit;
mod content;
mod difference;
mod grants;
mod mutation;
mod names;
mod reader;
mod replace;

use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, OFlags, Stat};
use wasmtime::component::ResourceTable;

pub use self::commit::Expected;
pub use self::content::Content;
use self::difference::Difference;
pub use self::grants::{Granted, Need, Paths};
use self::mutation::{DryRun, Mutation};
use super::CallContext;
use super::process::{Process, ProcessState};
use crate::bindings::files::{
    self as wit, Access, Algorithm, Attributes, Entry, Expectation, Host, InodeFlags, Metadata,
    ReplaceOptions, Replaced, Time,
};
use crate::bindings::{ErrorKind, HostError, Result, Stop};
use crate::disk::attributes::{UMASK, flags, label, metadata};
use crate::disk::{ENTRY_COST, Scratch, as_path, digest, into_bytes, tree, walk};

#[derive(Default)]
pub struct FilesState {
    paths: Paths,
    pub scratch: Scratch,
    /// The operator's commands that must accept a file's new content.
    validators: Vec<String>,
    dry_run: DryRun,
}

impl FilesState {
    /// Returns the state of a call whose scratch folder is to be made in `cache`.
    pub fn new(paths: Paths, validators: Vec<String>, cache: &Path) -> FilesState {
        FilesState {
            paths,
            scratch: Scratch::new(cache.to_owned()),
            validators,
            dry_run: DryRun::default(),
        }
    }

    pub fn view<'a>(
        &'a mut self,
        call: &'a CallContext,
        table: &'a mut ResourceTable,
        process: &'a ProcessState,
    ) -> Files<'a> {
        Files {
            call,
            state: self,
            table,
            process,
        }
    }
}

capability!(files => Files(all) {
    state: &'a mut FilesState = &mut all.files,
    table: &'a mut ResourceTable = &mut all.table,
    process: &'a ProcessState = &all.process,
});

type Bytes = Vec<u8>;

impl Host for Files<'_> {
    fn stat(&mut self, path: Bytes, follow: bool) -> Result<Option<Metadata>> {
        match self.inspect("look at", &path, follow, |at| at.stat()) {
            Err(error) if error.is(ErrorKind::NotADirectory) || error.is(ErrorKind::NotFound) => {
                Ok(None)
            }
            other => Ok(other?.as_ref().map(metadata)),
        }
    }

    fn check_access(&mut self, path: Bytes) -> Result<Access> {
        self.inspect("look at", &path, true, |at| {
            let may = |what| {
                at.missing.is_empty()
                    && fs::accessat(&at.folder, &at.name, what, AtFlags::empty()).is_ok()
            };
            Ok(Access {
                read: may(fs::Access::READ_OK),
                write: may(fs::Access::WRITE_OK),
                execute: may(fs::Access::EXEC_OK),
            })
        })
    }

    fn entries(&mut self, path: Bytes) -> Result<Vec<Entry>> {
        let control = &self.call.control;
        self.inspect("list", &path, true, |at| {
            let mut entries = Vec::new();
            for child in tree::children(at)?.filter(|child| !walk::is_private(&child.name)) {
                control.progress()?;
                if let Some(stat) = child.stat()? {
                    let (name, metadata) = (child.name.into_vec(), metadata(&stat));
                    entries.push(Entry { name, metadata });
                }
            }
            Ok(entries)
        })
    }

    fn digest(&mut self, path: Bytes, algorithm: Algorithm) -> Result<String> {
        self.on_path("read", &path, |files, path| {
            let (mut file, stat) = files.open_regular(path)?;
            files.call.start_moving_file(&stat);
            let digest = match algorithm {
                Algorithm::Md5 => digest::<md5::Md5>,
                Algorithm::Sha1 => digest::<sha1::Sha1>,
                Algorithm::Sha224 => digest::<sha2::Sha224>,
                Algorithm::Sha256 => digest::<sha2::Sha256>,
                Algorithm::Sha384 => digest::<sha2::Sha384>,
                Algorithm::Sha512 => digest::<sha2::Sha512>,
            };
            digest(&files.call.control, &mut file).map(hex::encode)
        })
    }

    fn read_link(&mut self, path: Bytes) -> Result<Bytes> {
        self.inspect("read the link", &path, false, |at| {
            Ok(into_bytes(at.link_text()?))
        })
    }

    fn real_path(&mut self, path: Bytes) -> Result<Bytes> {
        self.inspect("resolve", &path, true, |at| Ok(into_bytes(at.path())))
    }

    fn label(&mut self, path: Bytes, follow: bool) -> Result<Option<String>> {
        self.inspect("look at", &path, follow, |at| label(at))
    }

    fn get_flags(&mut self, path: Bytes) -> Result<Option<InodeFlags>> {
        self.inspect("look at", &path, true, |at| flags(at))
    }

    fn umask(&mut self) -> wasmtime::Result<u32> {
        Ok(*UMASK)
    }

    fn scratch(&mut self) -> Result<Bytes> {
        self.call.host_call("make", "a scratch folder", || {
            if let Some(folder) = self.state.scratch.location() {
                return Ok(into_bytes(folder.path()));
            }
            let folder = self.state.scratch.make(self.call.target().owners())?;
            self.call.control.scratch.get_or_init(|| folder.path());
            self.state.paths.add_scratch(folder.clone());
            Ok(into_bytes(folder.path()))
        })
    }

    fn replace(
        &mut self,
        path: Bytes,
        content: wit::Content,
        expect: Expectation,
        options: ReplaceOptions,
    ) -> Result<Replaced> {
        let expected = match expect {
            Expectation::Anything => Expected::Anything,
            Expectation::Absent => Expected::Absent,
            Expectation::Unchanged(reader) => {
                let open = self.table.get(&reader).or(Err(Stop::ClosedHandle))?;
                Expected::Version(open.stat)
            }
        };
        let content = match &content {
            wit::Content::Bytes(bytes) => Content::Bytes(bytes),
            wit::Content::File(source) => {
                let (file, stat) = self.on_path("read", source, Files::open_regular)?;
                Content::File(file, stat.st_size as u64)
            }
        };
        self.on_path("write", &path, |files, path| {
            if let Content::File(file, _) = &content {
                files.call.start_moving_file(&fs::fstat(file)?);
            }
            files.replace_file(path, &content, expected, &options)
        })
    }

    fn append(&mut self, path: Bytes, bytes: Bytes) -> Result<()> {
        self.on_path("append to", &path, |files, path| {
            let mut file = files.open_in_scratch(path)?;
            files.charge_scratch((bytes.len() as u64).saturating_sub(ENTRY_COST))?;
            Ok(file.write_all(&bytes)?)
        })
    }

    fn create_directory(&mut self, path: Bytes, attributes: Attributes) -> Result<bool> {
        self.on_path("make the folder", &path, |files, path| {
            files.create_folder(path, &attributes)
        })
    }

    fn set_attributes(
        &mut self,
        path: Bytes,
        follow: bool,
        attributes: Attributes,
    ) -> Result<bool> {
        self.on_path("set the attributes of", &path, |files, path| {
            let at = files.resolve(path, Need::Write, follow)?;
            files.change_attributes(&at, &attributes)
        })
    }

    fn set_times(
        &mut self,
        path: Bytes,
        follow: bool,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> Result<bool> {
        self.on_path("set the times of", &path, |files, path| {
            let at = files.resolve(path, Need::Write, follow)?;
            files.change_times(&at, accessed, modified)
        })
    }

    fn set_flags(&mut self, path: Bytes, bits: u32) -> Result<bool> {
        self.on_path("set the flags of", &path, |files, path| {
            files.change_flags(path, bits)
        })
    }

    fn symlink(&mut self, target: Bytes, path: Bytes) -> Result<bool> {
        self.on_path("make the link", &path, |files, path| {
            files.create_symlink(as_path(&target), path)
        })
    }

    fn stat_link_target(&mut self, target: Bytes, path: Bytes) -> Result<Option<Metadata>> {
        self.on_path("look at the target of", &path, |files, path| {
            let at = files.resolve(path, Need::Write, false)?;
            match files.permit_link(&at, as_path(&target))? {
                Some(target) => Ok(target.stat()?.as_ref().map(metadata)),
                None => Ok(None),
            }
        })
    }

    fn hard_link(&mut self, existing: Bytes, path: Bytes) -> Result<bool> {
        self.on_path("make the link", &path, |files, path| {
            files.create_hard_link(as_path(&existing), path)
        })
    }

    fn rename(&mut self, old: Bytes, new: Bytes) -> Result<bool> {
        self.on_path("rename", &old, |files, old| {
            files.rename_path(old, as_path(&new))
        })
    }

    fn remove(&mut self, path: Bytes, recursive: bool) -> Result<bool> {
        self.on_path("remove", &path, |files, path| {
            files.remove_path(path, recursive)
        })
    }
}

impl Files<'_> {
    /// Runs a host call about a path.
    pub fn on_path<T>(
        &mut self,
        doing: &'static str,
        path: &[u8],
        run: impl FnOnce(&mut Self, &Path) -> Result<T>,
    ) -> Result<T> {
        let (call, path) = (self.call, as_path(path));
        call.host_call(doing, path.display(), || run(self, path))
    }

    /// Runs a host call that only looks at a path.
    fn inspect<T>(
        &mut self,
        doing: &'static str,
        path: &[u8],
        follow: bool,
        look: impl FnOnce(&Granted) -> Result<T>,
    ) -> Result<T> {
        self.on_path(doing, path, |files, path| {
            look(&files.resolve(path, Need::Read, follow)?)
        })
    }

    pub fn resolve(&self, path: &Path, need: Need, follow: bool) -> Result<Granted> {
        self.state.paths.resolve(path, need, follow)
    }

    pub fn open_regular(&mut self, path: &Path) -> Result<(File, Stat)> {
        let at = self.resolve(path, Need::Read, true)?;
        at.open_regular(OFlags::RDONLY)
    }

    /// Opens a file of the scratch folder for appending. The caller charges what it writes.
    pub fn open_in_scratch(&mut self, path: &Path) -> Result<File> {
        let at = self.resolve(path, Need::Write, false)?;
        if !at.in_scratch {
            let why =
                "only files in the scratch folder can be appended to; others are replaced whole";
            return Err(HostError::invalid(why));
        }
        self.charge_scratch(ENTRY_COST)?;
        let file = at.open(OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND)?;
        Ok(file.into())
    }

    pub fn charge_scratch(&mut self, bytes: u64) -> Result<()> {
        (self.state.scratch).charge(bytes, self.call.control.limits.scratch)
    }

    fn process(&self) -> Process<'_> {
        Process {
            call: self.call,
            state: self.process,
            scratch: &self.state.scratch,
        }
    }

    /// Returns what a change must reckon with: the disk, less what check mode would have removed.
    fn present(&self, at: &Granted) -> Result<Option<Stat>> {
        if self.is_dry_run(at) && self.state.dry_run.has_removed(&at.path()) {
            return Ok(None);
        }
        at.stat()
    }

    fn permit_link(&self, at: &Granted, text: &Path) -> Result<Option<walk::Location>> {
        self.state.paths.permit_link(at, text, &self.call.control)
    }
}

//! What is kept of each job. It lies beside the builds' folders, so it outlasts an upgrade.
//!
//! A job holds the lock of its file while it runs, and at its end replaces the file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use wexec_manifest::{Map, expand_home};
use wexec_sandbox::cache::entries;
use wexec_sandbox::private_folder_at;
use wexec_wire::{Done, Status, Stream};

use crate::upkeep::{is_mine, parents};

pub const FOLDER: &str = "jobs";
const FORMAT: u64 = 1;

pub struct JobFile {
    id: String,
    path: PathBuf,
}

impl JobFile {
    /// Makes a new job of this process. It counts as running while the `File` is open.
    pub fn create(build: &Path, chosen: Option<&str>) -> io::Result<(JobFile, File)> {
        let folder = chosen.map_or_else(|| build.with_file_name(FOLDER), expand_home);
        match chosen {
            Some(_) => fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)?,
            None => private_folder_at(&folder)?,
        }
        let mut file = tempfile::Builder::new()
            .prefix("j")
            .rand_bytes(12)
            .suffix(&format!(".{}", std::process::id()))
            .tempfile_in(folder)?;
        // Some file systems have no locks. There a job without a result counts as running.
        let _ = file.as_file().lock();
        file.write_all(json!({"format": FORMAT}).to_string().as_bytes())?;
        let (lock, path) = file.keep()?;
        let id = path.file_name().unwrap_or_default().display().to_string();
        Ok((JobFile { id, path }, lock))
    }

    /// Returns the file of a job, which need not exist.
    pub fn find(build: &Path, chosen: Option<&str>, id: &str) -> Result<JobFile, String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'.';
        if id.is_empty() || id.starts_with('.') || !id.bytes().all(is_plain) {
            return Err(format!("{id:?} is not the id of a job"));
        }
        let folders = parents(build).into_iter().map(|parent| parent.join(FOLDER));
        let mut paths = folders.filter(|at| is_mine(at)).map(|at| at.join(id));
        let chosen = chosen.map(|folder| expand_home(folder).join(id));
        let found = chosen.or_else(|| paths.find(|path| path.exists()));
        Ok(JobFile {
            id: id.to_owned(),
            path: found.unwrap_or_else(|| build.with_file_name(FOLDER).join(id)),
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Keeps the result, unless the job has been cleaned up meanwhile.
    pub fn finish(&self, done: &Done) -> io::Result<()> {
        // A later run must mask what the result holds. No other secret reaches the disk.
        let is_held = |secret: &&str| {
            let quoted = Value::from(*secret).to_string();
            done.result.contains(secret) || done.result.contains(&quoted[1..quoted.len() - 1])
        };
        let secrets: Vec<_> = done.secrets.iter().filter(is_held).collect();
        let kept = json!({
            "format": FORMAT,
            "status": done.status,
            "result": done.result,
            "secrets": secrets,
            "denied": done.denied,
            "cut_streams": done.cut_streams,
        });
        let mut draft = NamedTempFile::new_in(self.path.with_file_name(""))?;
        draft.write_all(kept.to_string().as_bytes())?;
        draft.as_file().sync_data()?;
        if self.path.exists() {
            draft.persist(&self.path)?;
        }
        Ok(())
    }

    /// Returns the job's outcome, unless it is still running.
    pub fn outcome(&self) -> Option<Done> {
        // This is asked first, since a job lets go only after it has left its result.
        let is_running = is_running(&self.path);
        let done = match self.read() {
            Ok(None) if is_running => return None,
            Ok(None) => Done::failed(
                "the job ended without a result: it was killed, its machine restarted, or the disk is full",
            ),
            Ok(Some(done)) => done,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Done::failed("could not find job")
            }
            Err(error) => Done::failed(&format!("cannot read {}: {error}", self.path.display())),
        };
        Some(self.describe(done, true))
    }

    pub fn unfinished(&self, status: Status) -> Done {
        let result = json!({"changed": status == Status::Changed});
        self.describe(Done::new(status, &result), false)
    }

    pub fn remove(&self) -> Done {
        match fs::remove_file(&self.path) {
            Ok(()) => {
                let result = json!({
                    "changed": false,
                    "ansible_job_id": self.id,
                    "erased": self.path.to_string_lossy(),
                    "started": false,
                    "finished": false,
                });
                Done::new(Status::Ok, &result)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.describe(Done::failed("could not find job"), true)
            }
            Err(error) => Done::failed(&format!("cannot remove {}: {error}", self.path.display())),
        }
    }

    fn read(&self) -> io::Result<Option<Done>> {
        let mut kept: Map = serde_json::from_slice(&fs::read(&self.path)?)?;
        let mut take = |key: &str| kept.remove(key).unwrap_or_default();
        let format = take("format");
        if format != FORMAT {
            return Err(io::Error::other(format!(
                "it has format {format}, and this wexec reads format {FORMAT}; use the wexec that started the job"
            )));
        }
        let Value::String(result) = take("result") else {
            return Ok(None);
        };
        let mut done = Done::new(serde_json::from_value(take("status"))?, &Value::Null);
        done.secrets.add_value(&take("secrets"));
        done.denied = take("denied") == true;
        done.cut_streams = serde_json::from_value(take("cut_streams")).unwrap_or_default();
        Ok(Some(Done { result, ..done }))
    }

    /// Adds the keys that every result about a job has.
    fn describe(&self, mut done: Done, is_finished: bool) -> Done {
        let mut result: Map = match wexec_wire::parse_result(&done.result) {
            Ok(result) => result,
            Err(why) => {
                let failure = Done::failed(&format!("the job left a result that {why}"));
                return self.describe(failure, true);
            }
        };
        done.has_nonzero_rc = result.get("rc").is_some_and(|rc| !rc.is_null() && rc != 0);
        done.has_facts = result.contains_key("ansible_facts");
        // A file need not say which stream was cut, and then neither can be relied on.
        if done.cut_streams.is_empty() && result.contains_key("output_cut") {
            done.cut_streams = vec![Stream::Stdout, Stream::Stderr];
        }
        result.insert("ansible_job_id".into(), self.id.as_str().into());
        result.insert("started".into(), true.into());
        result.insert("finished".into(), is_finished.into());
        result.insert("results_file".into(), self.path.to_string_lossy().into());
        done.result = Value::from(result).to_string();
        done
    }
}

fn is_running(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// Removes the files of the jobs that have ended and that `is_due` picks.
pub fn remove_ended(parent: &Path, is_due: impl Fn(&Path) -> bool) {
    let folder = parent.join(FOLDER);
    if !is_mine(&folder) {
        return;
    }
    let is_locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    for (_, path) in entries(&folder) {
        if is_due(&path) && !File::open(&path).is_ok_and(is_locked) {
            let _ = fs::remove_file(path);
        }
    }
}

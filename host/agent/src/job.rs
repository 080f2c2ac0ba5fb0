//! A call in a process of its own, which outlives the agent that starts it.
//!
//! The process reads the manifest, the request and the controller's files from a pipe, so that no
//! argument is on a command line or a disk. It answers with the job's id, or why there is none.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use wexec_manifest::Manifest;
use wexec_sandbox::{CallChannel, Control, Sandbox};
use wexec_wire::{Done, Event, ItemKind, JobQuery, Request, Status, encode, read_frame};

use crate::cache::load_cached;
use crate::call::Call;
use crate::job_files::JobFile;
use crate::program::{is_self_serving, this_program};
use crate::upkeep::Claim;

const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// Starts a job. Its module must be in the cache of `build`.
pub fn start(
    build: &Path,
    manifest: &Manifest,
    request: &Request,
    call: &Call,
) -> Result<Done, String> {
    if !is_self_serving() {
        return Err("a job needs a program that calls `serve_if_agent`".to_owned());
    }
    let failed = |why: String| format!("cannot start the job: {why}");
    let mut command = this_program("job", build);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let child = command.stderr(Stdio::null()).spawn();
    let mut child = child.map_err(|error| failed(error.to_string()))?;
    let handed = hand_over(&mut child, manifest, request, call);
    let answer = read_frame::<Result<String, String>>(child.stdout.as_mut().expect("it is piped"));
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    let id = match handed {
        // Otherwise it stopped reading, and has said why.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.to_string()),
        _ => answer.unwrap_or_else(|_| Err("its process ended at once".to_owned())),
    };
    Ok(
        JobFile::find(build, request.job_folder.as_deref(), &id.map_err(failed)?)?
            .unfinished(Status::Changed),
    )
}

pub fn query(
    build: &Path,
    chosen: Option<&str>,
    id: &str,
    query: JobQuery,
    control: &Control,
) -> Result<Done, String> {
    let job = JobFile::find(build, chosen, id)?;
    if query == JobQuery::Remove {
        return Ok(job.remove());
    }
    loop {
        match job.outcome() {
            Some(done) => return Ok(done),
            None if query == JobQuery::Wait && !control.is_stopped() => {
                std::thread::sleep(LOOK_INTERVAL);
            }
            None => return Ok(job.unfinished(Status::Ok)),
        }
    }
}

fn hand_over(
    child: &mut Child,
    manifest: &Manifest,
    request: &Request,
    call: &Call,
) -> io::Result<()> {
    let mut input = child.stdin.take().expect("it is piped");
    input.write_all(&encode(&(serde_json::to_string(manifest)?, request)))?;
    for (item, size) in files_to_fetch(request) {
        copy_exactly(call.fetch(item), &mut input, size)?;
    }
    Ok(())
}

/// Returns the number and size of each file that did not travel with the request.
fn files_to_fetch(request: &Request) -> impl Iterator<Item = (u32, u64)> {
    let items = request.sources.iter().flat_map(|source| &source.items);
    (0..)
        .zip(items)
        .filter(|(_, item)| item.kind == ItemKind::File && item.bytes.is_none())
        .map(|(number, item)| (number, item.size))
}

fn copy_exactly(from: impl Read, to: &mut impl Write, size: u64) -> io::Result<()> {
    if io::copy(&mut from.take(size), to)? != size {
        return Err(io::Error::other("a source file changed while it was sent"));
    }
    Ok(())
}

/// Runs a job in its own process, from its request to its result.
pub fn serve(build: &Path) -> io::Result<()> {
    let reply = |answer: Result<&str, String>| {
        let mut output = io::stdout();
        // A job that has begun goes on, whoever listens.
        let _ = output.write_all(&encode(&answer)).and(output.flush());
    };
    run(build, |id| reply(Ok(id))).inspect_err(|error| reply(Err(error.to_string())))
}

fn run(build: &Path, announce: impl Fn(&str)) -> io::Result<()> {
    let _claim = Claim::new(build)?;
    let mut input = io::stdin().lock();
    let (manifest, request): (String, Request) =
        read_frame(&mut input).map_err(io::Error::other)?;
    let manifest = Manifest::parse(manifest.as_bytes())
        .map_err(|why| io::Error::other(format!("the module {why}")))?;
    let (finished, done) = mpsc::channel();
    let mut channel = JobChannel {
        spool: tempfile::tempfile_in(build)?,
        ranges: HashMap::new(),
        finished,
    };
    let mut offset = 0;
    for (item, size) in files_to_fetch(&request) {
        copy_exactly(&mut input, &mut channel.spool, size)?;
        channel.ranges.insert(item, (offset, size));
        offset += size;
    }
    let sandbox = Sandbox::new(build.to_owned())?;
    let module = load_cached(&sandbox, &build.join(request.module.hex()))?;
    let (job, _lock) = JobFile::create(build, request.job_folder.as_deref())?;
    announce(job.id());

    let control = Arc::new(Control::new(request.limits.clone()));
    let (over, is_over) = mpsc::channel::<()>();
    let call = move || {
        sandbox.run(&module, &manifest, request, &control, Arc::new(channel));
        drop(over);
    };
    let thread = std::thread::Builder::new().stack_size(Sandbox::THREAD_STACK);
    thread.spawn(call)?;
    let done = done.recv();
    job.finish(&done.unwrap_or_else(|_| Done::failed("the job failed; this is a fault in wexec")))?;
    // The call tidies up after its answer, unless its thread is stuck.
    let _ = is_over.recv_timeout(Duration::from_secs(5));
    Ok(())
}

/// A job's stand-in for the controller, which has left.
struct JobChannel {
    /// The controller's files, end to end, in a file that has no name.
    spool: File,
    /// The offset and size of each file.
    ranges: HashMap<u32, (u64, u64)>,
    finished: Sender<Done>,
}

impl CallChannel for JobChannel {
    fn offer(&self, _: &Event) -> bool {
        true
    }

    fn fetch(&self, item: u32) -> Box<dyn Read + '_> {
        let (offset, size) = self.ranges.get(&item).copied().unwrap_or_default();
        Box::new(ReadAt(&self.spool, offset).take(size))
    }

    /// Returns a writer that has no room, since the controller refuses a job that has a sink.
    fn send(&self, _: u32) -> Box<dyn Write + '_> {
        Box::new(io::Cursor::new([0; 0]))
    }

    fn finish(&self, done: Done) {
        let _ = self.finished.send(done);
    }
}

struct ReadAt<'a>(&'a File, u64);

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read_at(buffer, self.1)?;
        self.1 += length as u64;
        Ok(length)
    }
}

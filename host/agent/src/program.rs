//! The agent as a process, which the bootstrap script starts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use wexec_manifest::Digest;
use wexec_wire::{AGENT_FLAG, MARKER, PROTOCOL};

use crate::cache::Cache;

static SELF_SERVING: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, and your program can ship itself to targets as their agent.
///
/// When a controller has started the program as an agent, this serves it and exits. Otherwise it
/// returns at once.
pub fn serve_if_agent() {
    SELF_SERVING.store(true, Ordering::Relaxed);
    let args: Vec<OsString> = std::env::args_os().take(4).collect();
    let [program, flag, rest @ ..] = &args[..] else {
        return;
    };
    if flag != AGENT_FLAG {
        return;
    }
    wexec_sandbox::restrict_name_services();
    let outcome = match rest {
        [verb] if verb == "serve" => serve(program.as_ref()),
        [verb, folder] if verb == "local" => serve_local(folder.as_ref()),
        [verb, folder] if verb == "job" => crate::job::serve(folder.as_ref()),
        [verb, digest] if verb == "install" => install(program.as_ref(), &digest.to_string_lossy()),
        _ => Err(io::Error::other("only a wexec controller starts an agent")),
    };
    if let Err(error) = &outcome {
        eprintln!("{error}");
    }
    std::process::exit(outcome.is_err().into());
}

/// Whether this program would act as an agent if it were shipped.
pub fn is_self_serving() -> bool {
    SELF_SERVING.load(Ordering::Relaxed)
}

/// This program again, as an agent that works in `folder`.
pub fn this_program(verb: &str, folder: &Path) -> Command {
    // Unlike the program's path, this is the same build even after an upgrade.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("wexec").args([AGENT_FLAG, verb]).arg(folder);
    command
}

/// The size in the name lets a start notice truncation without hashing.
fn published_path(program: &Path) -> io::Result<PathBuf> {
    Ok(program.with_file_name(format!("agent-{}", fs::metadata(program)?.len())))
}

/// Publishes this newly received program if it arrived whole, and prints its path.
fn install(program: &Path, digest: &str) -> io::Result<()> {
    if Digest::of(&fs::read(program)?).hex() != digest {
        return Err(io::Error::other("the agent arrived damaged"));
    }
    let published = published_path(program)?;
    File::open(program)?.sync_all()?;
    fs::rename(program, &published)?;
    io::stdout().write_all(published.as_os_str().as_encoded_bytes())?;
    io::stdout().flush()
}

fn serve(program: &Path) -> io::Result<()> {
    if published_path(program)? != program {
        fs::remove_file(program)?;
        return Err(io::Error::other("the cached agent was truncated"));
    }
    let folder = program.parent().unwrap_or(program);
    // Before the greeting, so that a controller ships anew if the folder will not do.
    let cache = Cache::new(folder.to_owned())?;
    outlive_hangup();

    let (input, mut output) = link()?;
    // Larger pipes mean fewer wake-ups while a file streams.
    let _ = rustix::pipe::fcntl_setpipe_size(&input, 1 << 20);
    let greeting = format!("\n{MARKER}: ready {PROTOCOL} {}\n", std::env::consts::ARCH);
    output.write_all(greeting.as_bytes())?;
    crate::server::serve(input, output, cache)
}

fn serve_local(folder: &Path) -> io::Result<()> {
    // Ctrl-C and a closed terminal are for the controller, which tells us what to do.
    // SAFETY: it has no preconditions.
    unsafe { libc::setsid() };
    let (input, output) = link()?;
    crate::server::serve(input, output, Cache::new(folder.to_owned())?)
}

/// Our stdin and stdout, without their buffers.
fn link() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    Ok((input.into(), output.into()))
}

/// After a lost link we still have programs to wait for. A handler, unlike ignoring the signal,
/// is not inherited by them.
fn outlive_hangup() {
    extern "C" fn carry_on(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGHUP, carry_on as *const () as libc::sighandler_t) };
}

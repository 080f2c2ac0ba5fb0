//! The agent as a process, which the bootstrap script starts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use wexec_manifest::Digest;
use wexec_sandbox::{Platform, private_folder_at, private_folders};
use wexec_wire::{AGENT_FLAG, MARKER, PROTOCOL};

use crate::cache::Cache;

/// The time that a cached agent's file is given. Any other shows that it was written to since.
const PUBLISHED_AT: Duration = Duration::from_secs(1_700_000_000);

static SELF_SERVING: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, and your program can ship itself to targets as their agent.
///
/// When a controller has started the program as an agent, this serves it and exits. Otherwise it
/// returns at once.
pub fn serve_if_agent() {
    SELF_SERVING.store(true, Ordering::Relaxed);
    spare_address_space();
    let args: Vec<OsString> = std::env::args_os().take(4).collect();
    let [program, flag, rest @ ..] = &args[..] else {
        return;
    };
    if flag != AGENT_FLAG {
        return;
    }
    wexec_sandbox::restrict_name_services();
    // A write beyond `ulimit -f` then fails, and only its own call with it.
    outlive(libc::SIGXFSZ);
    let outcome = match rest {
        [verb] if verb == "serve" => own_folder(program.as_ref()).and_then(serve),
        [verb] if verb == "serve-elsewhere" => own_folder(program.as_ref())
            .and_then(move_out)
            .and_then(serve),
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

/// Returns this program again, as an agent that works in `folder`.
pub fn this_program(verb: &str, folder: &Path) -> Command {
    // Unlike the program's path, this is the same build even after an upgrade.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("wexec").args([AGENT_FLAG, verb]).arg(folder);
    command
}

/// Returns a cached agent's path. The size in its name shows truncation without hashing.
fn published_path(program: &Path) -> io::Result<PathBuf> {
    Ok(program.with_file_name(format!("agent-{}", fs::metadata(program)?.len())))
}

/// Publishes this newly received program if it arrived whole, and prints its path.
fn install(program: &Path, digest: &str) -> io::Result<()> {
    if Digest::of(&fs::read(program)?).hex() != digest {
        return Err(io::Error::other("the agent arrived damaged"));
    }
    let published = published_path(program)?;
    let file = File::open(program)?;
    file.set_modified(UNIX_EPOCH + PUBLISHED_AT)?;
    file.sync_all()?;
    fs::rename(program, &published)?;
    io::stdout().write_all(published.as_os_str().as_encoded_bytes())?;
    io::stdout().flush()
}

/// Returns the folder of this cached program, unless the program is damaged.
fn own_folder(program: &Path) -> io::Result<PathBuf> {
    let is_untouched = fs::metadata(program)?.modified()? == UNIX_EPOCH + PUBLISHED_AT;
    if published_path(program)? != program || !is_untouched {
        fs::remove_file(program)?;
        return Err(io::Error::other("the cached agent was damaged"));
    }
    Ok(program.parent().unwrap_or(program).to_owned())
}

/// Removes the folder that this program came from, and returns another for its cache. That one
/// allows no program, so components are loaded into memory.
fn move_out(folder: PathBuf) -> io::Result<PathBuf> {
    wexec_sandbox::remove_tree(&folder)?;
    let _ = folder.parent().map(fs::remove_dir);
    let others = private_folders().into_iter();
    let mut others = others.filter(|other| Some(&**other) != folder.parent());
    let other = others.find(|other| private_folder_at(other).is_ok());
    let other = other.ok_or_else(|| io::Error::other("no folder outside the home is writable"))?;
    Ok(other.join(folder.file_name().unwrap_or_default()))
}

fn serve(folder: PathBuf) -> io::Result<()> {
    // This comes before the greeting, so that a controller ships anew if the folder will not do.
    let cache = Cache::new(folder)?;
    // After a lost link we still have programs to wait for.
    outlive(libc::SIGHUP);

    let (input, mut output) = link()?;
    // Larger pipes mean fewer wake-ups while a file streams.
    let _ = rustix::pipe::fcntl_setpipe_size(&input, 1 << 20);
    let platform = Platform::here();
    let greeting = format!(
        "\n{MARKER}: ready {PROTOCOL} {} {} {} {}\n",
        platform.architecture,
        platform.has_limited_address_space,
        rustix::process::geteuid().as_raw(),
        wexec_wire::system_id(),
    );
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

/// Returns our stdin and stdout, without their buffers.
fn link() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    Ok((input.into(), output.into()))
}

/// Keeps glibc to one heap under `ulimit -v`, since it reserves 64 MiB of addresses for each.
fn spare_address_space() {
    #[cfg(target_env = "gnu")]
    if Platform::here().has_limited_address_space {
        // SAFETY: it has no preconditions.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Survives a signal. A handler, unlike ignoring it, is not inherited by the programs that we start.
fn outlive(signal: libc::c_int) {
    extern "C" fn carry_on(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(signal, carry_on as *const () as libc::sighandler_t) };
}

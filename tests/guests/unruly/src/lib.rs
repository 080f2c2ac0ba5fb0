use std::arch::wasm32::memory_grow;
use std::hint::black_box;
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use wexec_sdk::{Outcome, Result, files, task};

#[derive(wexec_sdk::Args)]
enum Act {
    Nothing,
    Spin,
    Poll,
    Sleep,
    Doze,
    Grow,
    Recurse,
    RecurseWithBuffers,
    Open,
    Log,
    Print,
    Return,
    Panic,
    Exit,
    Write,
    FillScratch,
    Litter,
    UseWasi,
}

#[derive(wexec_sdk::Args)]
struct Args {
    /// What to do.
    act: Act,
    /// The file to open or write.
    path: Option<PathBuf>,
    /// A port of this machine to connect to.
    port: Option<u16>,
    /// Returned as it is.
    text: Option<String>,
}

/// Overstep one limit.
#[wexec_sdk::module(write = ["{path}"])]
fn unruly(args: Args) -> Result<Outcome> {
    let path = args.path.unwrap_or_default();
    let done = Outcome::unchanged().with("text", args.text);
    match args.act {
        Act::Nothing => {}
        Act::Spin => loop {
            black_box(());
        },
        Act::Poll => loop {
            task::check_mode();
        },
        Act::Sleep => std::thread::sleep(Duration::from_secs(1 << 30)),
        Act::Doze => (0..8).for_each(|_| std::thread::sleep(Duration::from_millis(110))),
        Act::Grow => loop {
            black_box(vec![1u8; 1 << 20].leak());
        },
        Act::Recurse => return Ok(done.with("depth", recurse(0))),
        Act::RecurseWithBuffers => recurse_with_buffers(&[0; 4096]),
        Act::Open => loop {
            std::mem::forget(files::Reader::open(&path)?);
        },
        Act::Log => loop {
            task::info("again");
        },
        Act::Print => loop {
            println!("again");
        },
        Act::Return => return Ok(done.with("text", "x".repeat(2 << 20))),
        Act::Panic => panic!("the {} is on fire", black_box("printer")),
        Act::Exit => {
            eprintln!("giving up");
            std::process::exit(3)
        }
        Act::Write => return Ok(files::write(&path, "new")?.into()),
        Act::FillScratch => loop {
            files::append(files::scratch()?.join("heap"), [0; 1 << 16])?;
        },
        Act::Litter => return Ok(litter()),
        Act::UseWasi => {
            let address = (std::net::Ipv4Addr::LOCALHOST, args.port.unwrap_or_default());
            return Ok(Outcome::unchanged()
                .with("read", std::fs::read(&path).is_ok())
                .with("wrote", std::fs::write(&path, "new").is_ok())
                .with("listed", std::fs::read_dir(".").is_ok())
                .with("connected", std::net::TcpStream::connect(address).is_ok())
                .with("variables", std::env::vars_os().count())
                .with("arguments", std::env::args_os().count())
                .with("stdin", std::io::stdin().read(&mut [0; 8]).unwrap_or(0)));
        }
    }
    Ok(done)
}

fn recurse(depth: u64) -> u64 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match CALLS.fetch_add(1, Ordering::Relaxed) {
        u32::MAX => depth,
        calls => recurse(depth + 1).rotate_left(calls) ^ depth,
    }
}

fn recurse_with_buffers(outer: &[u8; 4096]) {
    let inner = black_box(*outer);
    if inner[0] == 0 {
        recurse_with_buffers(&inner);
    }
    black_box(&inner);
}

/// Reports what earlier calls left in a static and in new pages, and then dirties both.
fn litter() -> Outcome {
    const PAGE: usize = 1 << 16;
    const PAGES: usize = 16;
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let start = std::ptr::with_exposed_provenance_mut::<u8>(memory_grow(0, PAGES) * PAGE);
    // SAFETY: these pages were just added, and the allocator does not know of them.
    let pages = unsafe { std::slice::from_raw_parts_mut(start, PAGES * PAGE) };
    let dirty = pages.iter().filter(|byte| **byte != 0).count();
    black_box(pages).fill(0xaa);
    Outcome::unchanged()
        .with("dirty", dirty)
        .with("calls", CALLS.fetch_add(1, Ordering::Relaxed))
}

//! Running a module in this process, on a mock target, as a test does.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use flate2::read::GzDecoder;
use parking_lot::Mutex;
use tempfile::TempDir;
use wexec_manifest::{Map, Type};
pub use wexec_sandbox::mock::*;
use wexec_sandbox::{CallChannel, Control, Loaded, Sandbox};
use wexec_wire::Done;

use crate::api::Client;
use crate::connection::exchange;
use crate::module::{Call, CompileError, Content, Module, SourceFiles};
use crate::outcome::{CallError, Error, Event, Report};
use crate::support::Cause;

/// A sandbox for one module. Its calls reach nothing real, so they need no approval.
pub struct MockRunner {
    client: Client,
    module: Module,
    loaded: Loaded,
    sandbox: Sandbox,
    _scratch_parent: TempDir,
}

impl MockRunner {
    /// Loads a module. It blocks while the module is compiled, unless the cache has it.
    pub fn new(client: &Client, module: &Module) -> Result<MockRunner, Error> {
        let failed = |why: CompileError| CallError::Load(module.name().to_owned(), why.into());
        let compiler = &client.0.compiler;
        let gzip = (compiler.compiled(module, wexec_common::Platform::here())).map_err(failed)?;
        let load = || -> wasmtime::Result<MockRunner> {
            let mut compiled = Vec::new();
            GzDecoder::new(&*gzip).read_to_end(&mut compiled)?;
            let scratch_parent = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?;
            let sandbox = Sandbox::new(scratch_parent.path().to_owned())?;
            Ok(MockRunner {
                client: client.clone(),
                module: module.clone(),
                // SAFETY: our compiler made it, just now or for our private cache.
                loaded: unsafe { sandbox.load_bytes(&compiled) }?,
                sandbox,
                _scratch_parent: scratch_parent,
            })
        };
        load().map_err(|why| failed(CompileError(why.into())).into())
    }

    /// Blocks until a call has ended. `adjust` gets the call once its arguments are checked.
    /// `source` arguments name real files, which are only read. `sink` arguments name the fake root's.
    pub fn run(
        &self,
        args: Map,
        adjust: impl FnOnce(Call) -> Call,
        mock: MockTarget,
    ) -> Result<(Report, Vec<Event>), Error> {
        let mut call = adjust((self.module.call(args)).map_err(failed)?);
        let mut sinks = Vec::new();
        for (argument, kind, path) in call.clone().controller_files() {
            if *kind == Type::Sink {
                let path = PathBuf::from(path.strip_prefix("~/").unwrap_or(path));
                let real = mock.root.locate(&path, true).map_err(failed)?;
                call = call.controller_path(argument, real);
                sinks.push(path);
            }
        }
        let prepared = call.prepare(&self.client.0.digests)?;
        let recorder = Arc::new(Recorder {
            source_files: prepared.files.sources,
            root: mock.root.clone(),
            sinks,
            events: Mutex::default(),
            done: Mutex::default(),
        });
        let control = Arc::new(Control::new(call.limits.clone()));
        let (manifest, request) = (self.module.manifest(), prepared.request);
        let (module, listener) = (&self.loaded, recorder.clone());
        let mock = Box::new(mock);
        let run = || (self.sandbox).run_on(mock, module, manifest, request, &control, listener);
        let builder = thread::Builder::new().stack_size(Sandbox::THREAD_STACK);
        thread::scope(|scope| builder.spawn_scoped(scope, run).map(drop)).map_err(failed)?;
        let done = recorder.done.lock().take();
        let done = done.unwrap_or_else(|| Done::failed("the call did not end in time"));
        let report = exchange::report(self.module.name(), call.secrets(), done);
        let events = std::mem::take(&mut *recorder.events.lock());
        Ok((report.map_err(failed)?, events))
    }
}

fn failed(error: impl Into<Cause>) -> Error {
    CallError::InProcess(error.into()).into()
}

/// Stands for the controller during a call, and keeps what it is told.
struct Recorder {
    source_files: SourceFiles,
    root: Arc<FakeRoot>,
    sinks: Vec<PathBuf>,
    events: Mutex<Vec<Event>>,
    done: Mutex<Option<Done>>,
}

impl CallChannel for Recorder {
    fn offer(&self, event: &wexec_wire::Event) -> bool {
        self.events.lock().push(event.clone().into());
        true
    }

    fn fetch(&self, item: u32) -> Box<dyn Read + '_> {
        Content::concatenate(self.source_files.get_all(&[item]).unwrap_or_default())
    }

    fn send(&self, sink: u32) -> Box<dyn Write + '_> {
        Box::new(SinkWriter {
            root: &self.root,
            path: self.sinks[sink as usize].clone(),
            bytes: Vec::new(),
        })
    }

    fn finish(&self, done: Done) {
        *self.done.lock() = Some(done);
    }
}

struct SinkWriter<'a> {
    root: &'a FakeRoot,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Write for SinkWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        // The path is resolved only here, since the module may have made a link on the way to it.
        let real = self.root.locate(&self.path, true)?;
        fs::create_dir_all(real.parent().unwrap_or(&real))?;
        fs::write(real, &self.bytes)
    }
}

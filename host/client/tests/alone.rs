//! What the client does before any agent runs: errors, the lock and the log.

use std::error::Error as _;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wexec_client::manifest::Digest;
use wexec_client::{
    ApprovalError, Call, CallError, Client, ConnectError, Error, ErrorKind, Event, Level, Lock,
    LockError, Module, ModuleError, ModuleOrigin, Namesakes, Reference, Route, Shell, Shipment,
    Stream, Transport, Unsandboxed, Value, json,
};

fn call(module: &str, args: Value) -> Call {
    let module = Client::default().module(module).unwrap();
    module.call_json(args).unwrap()
}

/// Returns the kind of the system's error that `error` goes back to, if there is one.
fn io_kind(error: &(dyn std::error::Error + 'static)) -> Option<io::ErrorKind> {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.find_map(|cause| Some(cause.downcast_ref::<io::Error>()?.kind()))
}

/// A target whose shell prints this text and ends. Without a text it has no shell.
struct Scripted(Option<String>);

impl Transport for Scripted {
    async fn shell(&self) -> io::Result<Shell> {
        let output = self.0.clone().ok_or(rustix::io::Errno::CONNREFUSED)?;
        Ok(Shell::new(tokio::io::sink(), io::Cursor::new(output)))
    }
}

async fn failure(output: Option<&str>, call: &Call) -> Error {
    let route = Route::through("the box", Scripted(output.map(str::to_owned)));
    let host = Client::default().host("web1", route);
    host.call(call).await.unwrap_err()
}

/// Returns the line with which an agent greets the controller.
fn greeting() -> String {
    let (marker, protocol) = (wexec_wire::MARKER, wexec_wire::PROTOCOL);
    format!("{marker}: ready {protocol} x86_64 false 1000 system\n")
}

#[tokio::test]
async fn an_unreachable_host_has_a_kind_a_place_and_a_source() {
    let error = failure(None, &call("ping", json!({}))).await;
    assert_eq!(
        error.to_string(),
        "cannot start the agent on the box: Connection refused"
    );
    assert_eq!(error.kind(), ErrorKind::Unreachable);
    assert!(
        matches!(&error, Error::Unreachable(ConnectError::Agent { host, .. }) if host == "the box")
    );
    assert_eq!(io_kind(&error), Some(io::ErrorKind::ConnectionRefused));
    assert_eq!(error.clone(), error);
}

#[tokio::test]
async fn a_failed_bootstrap_quotes_the_target_safely() {
    let error = failure(Some("account\n\x1b[2Jlocked\n"), &call("ping", json!({}))).await;
    assert_eq!(
        error.to_string(),
        "cannot start the agent on the box: the login did not run our command; \
         the target said: account ?[2Jlocked"
    );
}

#[tokio::test]
async fn an_agent_that_ends_during_a_call_leaves_its_outcome_unknown() {
    let error = failure(Some(&greeting()), &call("ping", json!({}))).await;
    assert_eq!(error.to_string(), "outcome unknown: the agent ended");
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
}

#[tokio::test]
async fn a_missing_source_file_fails_the_call_with_the_system_s_error() {
    let copy = call("copy", json!({"src": "/missing/motd", "dest": "motd"}));
    let error = failure(Some(&greeting()), &copy).await;
    assert_eq!(
        error.to_string(),
        "copy: cannot read /missing/motd on the controller: No such file or directory"
    );
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_eq!(io_kind(&error), Some(io::ErrorKind::NotFound));
}

#[tokio::test]
async fn a_job_is_not_queued() {
    let job = call("ping", json!({})).as_job(Duration::from_secs(1));
    let host = Client::default().host("web1", Route::through("the box", Scripted(None)));
    let error = host.queue(vec![job], drop).await.err();
    assert_eq!(error, Some(Error::Failed(CallError::QueuedJob)));
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn the_log_names_the_host_and_the_module_but_no_argument_or_output() {
    let (log, subscriber) = (Log::default(), tracing_subscriber::fmt());
    let writer = log.clone();
    let subscriber = subscriber.with_max_level(tracing::Level::TRACE);
    // One for this thread alone could miss a span that another test has used first.
    let subscriber = subscriber.with_writer(move || writer.clone()).finish();
    tracing::subscriber::set_global_default(subscriber).unwrap();

    let output = format!("sesame\n{}", greeting());
    failure(Some(&output), &call("stat", json!({"path": "sesame"}))).await;

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let has_line = |parts: [&str; 2]| {
        log.lines()
            .any(|it| parts.iter().all(|part| it.contains(part)))
    };
    assert!(
        has_line([
            r#"connect{host="the box" hops=0}:bootstrap:"#,
            "phase=StartAgent elapsed="
        ]),
        "{log}"
    );
    assert!(
        has_line([
            r#"call{host="web1" module="stat"}:"#,
            "status=Err(OutcomeUnknown) elapsed="
        ]),
        "{log}"
    );
    assert!(!log.contains("sesame"), "{log}");
}

/// Saves the built-in `command` in `folder`, and loads it from there.
fn external_module(folder: &Path) -> Module {
    let (client, path) = (Client::default(), folder.join("command.wasm"));
    client.module("command").unwrap().save(&path).unwrap();
    client.module(path.to_str().unwrap()).unwrap()
}

#[tokio::test]
async fn a_copy_of_a_built_in_module_needs_approval_until_the_lock_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let (module, path) = (
        external_module(folder.path()),
        folder.path().join("wexec.lock"),
    );
    assert!(matches!(module.origin(), ModuleOrigin::External(_)));
    let call = module.call_json(json!({"cmd": "true"})).unwrap();
    let client = || {
        Client::builder()
            .approver(Lock::open(&path).unwrap())
            .build()
    };

    let refusal = client().approve(&call).await.unwrap_err();
    assert!(matches!(refusal, ApprovalError::Refused { digest, .. } if digest == module.digest()));
    assert_eq!(Error::from(refusal).kind(), ErrorKind::Denied);

    std::fs::write(&path, "# Reviewed.\r\nformat = 1\r\n").unwrap();
    Lock::open(&path)
        .unwrap()
        .trust(&[module], Namesakes::Keep)
        .unwrap();
    assert_eq!(client().approve(&call).await, Ok(()));
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.starts_with("# Reviewed.\r\nformat = 1\r\n"), "{text}");
    assert!(
        text.contains("[[module]]\r\nname = \"command\"\r\n"),
        "{text}"
    );
}

#[test]
fn python_is_approved_in_order_and_replaces_its_namesakes_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let mut lock = Lock::open(folder.path().join("wexec.lock")).unwrap();
    let code = |name: &str, text: &str| Unsandboxed {
        name: name.into(),
        path: name.into(),
        digest: Digest::of(text.as_bytes()),
        files: Vec::new(),
    };
    let all = [code("zone", "1"), code("acl", "2"), code("zone", "3")];
    lock.trust_unsandboxed(&all, Namesakes::Keep).unwrap();
    assert!(all.iter().all(|code| lock.approves_unsandboxed(code)));

    lock.trust_unsandboxed(&all[2..], Namesakes::Remove)
        .unwrap();
    let table = |Unsandboxed { name, digest, .. }: &Unsandboxed| {
        format!("\n[[python]]\nname = \"{name}\"\ndigest = \"{digest}\"\n")
    };
    let text = std::fs::read_to_string(lock.path()).unwrap();
    let expected = format!("format = 1\n{}{}", table(&all[1]), table(&all[2]));
    assert!(text.ends_with(&expected), "{text}");
}

#[test]
fn an_event_serializes_as_protocol_1_has_it() {
    let (level, stream, what) = (Level::Warning, Stream::Stderr, Shipment::Agent);
    let (message, text) = ("a".to_owned(), "b".to_owned());
    let events = [
        Event::Log { level, message },
        Event::Output { stream, text },
        Event::Shipped { what, bytes: 1 },
    ];
    let expected = [
        r#"{"kind":"log","level":"warning","message":"a"}"#,
        r#"{"kind":"output","stream":"stderr","text":"b"}"#,
        r#"{"kind":"shipped","what":"agent","bytes":1}"#,
    ];
    assert_eq!(events.map(|event| json!(event).to_string()), expected);
}

#[test]
fn a_faulty_lock_says_what_is_wrong_and_where() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, fault) in [
        (
            "format = 1\n<<<<<<< ours",
            "has a merge conflict at line 2;",
        ),
        ("format = 1\n\n= 1", "is not valid TOML at line 3:"),
        ("format = 9", "has format 9, but this wexec reads 2;"),
        ("a = 1", "must begin with `format = 1`"),
        ("format = 1\npin = 1", "must list pins as [[pin]] tables"),
        (
            "format = 1\n[[module]]",
            "has a faulty [[module]], number 1: it has no `name`",
        ),
    ] {
        std::fs::write(&file, text).unwrap();
        let error = Lock::open(file.path()).unwrap_err();
        assert!(matches!(&error, LockError::Invalid { path, .. } if path == file.path()));
        let source = error.source().unwrap().to_string();
        assert!(source.starts_with(fault), "{source}");
        assert_eq!(
            error.to_string(),
            format!("{} {source}", file.path().display())
        );
    }
}

#[test]
fn a_lock_that_cannot_be_saved_gives_the_system_s_error() {
    let mut lock = Lock::open("/missing/wexec.lock").unwrap();
    let error = lock.trust(&[], Namesakes::Keep).unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot use /missing/wexec.lock: No such file or directory"
    );
    assert_eq!(io_kind(&error), Some(io::ErrorKind::NotFound));
}

#[test]
fn a_reference_is_checked_before_any_registry_is_asked() {
    let client = Client::default();
    let error = client
        .module("oci://ann:sesame@registry.invalid/a")
        .unwrap_err();
    assert!(matches!(error, ModuleError::Reference(_)));
    assert_eq!(
        error.to_string(),
        "an oci:// name takes no user or password; use `docker login`"
    );

    let ping = client.module("ping").unwrap();
    let name = format!("oci://registry.invalid/a@{}", ping.digest());
    let error = ping.push(&name.parse::<Reference>().unwrap()).unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("cannot push to {name}: name a tag, and no digest")
    );
}

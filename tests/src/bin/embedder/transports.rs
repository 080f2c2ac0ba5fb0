//! Transports of the embedder's own.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::BufWriter;
use tokio::process::Command;
use wexec_client::{ErrorKind, Route, Shell, Transport};

use crate::{assert_error, builder, shell, sudo, until};

/// A shell of the user `deploy` behind a socket. It counts how many it has started.
struct Socket(Arc<AtomicUsize>);

impl Transport for Socket {
    async fn shell(&self) -> io::Result<Shell> {
        self.0.fetch_add(1, Ordering::Relaxed);
        let (ours, theirs) = UnixStream::pair()?;
        let child = Command::new("/bin/sh")
            .uid(42001)
            .gid(42001)
            .env("HOME", "/home/deploy")
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .spawn()?;
        ours.set_nonblocking(true)?;
        let (stdout, stdin) = tokio::net::UnixStream::from_std(ours)?.into_split();
        // Nothing would arrive if the library forgot to flush.
        Ok(Shell::new(BufWriter::new(stdin), stdout).hold(child))
    }
}

struct Program(&'static [&'static str]);

impl Transport for Program {
    async fn shell(&self) -> io::Result<Shell> {
        Shell::spawn(Command::new(self.0[0]).args(&self.0[1..]))
    }
}

struct Stuck;

impl Transport for Stuck {
    async fn shell(&self) -> io::Result<Shell> {
        std::future::pending().await
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(10)
    }
}

pub async fn working() {
    let (client, shells) = (builder().build(), Arc::<AtomicUsize>::default());
    let route = Route::through("the box", Socket(shells.clone()));
    let user = client.host("box", route.clone());
    let root = client.host("box", sudo(route));
    for count in 1..=2 {
        assert_eq!(shell(&client, &root, "whoami").await.unwrap(), "root");
        assert_eq!(shell(&client, &user, "whoami").await.unwrap(), "deploy");
        assert_eq!(shells.load(Ordering::Relaxed), count);

        let lost = shell(&client, &user, "kill -KILL $PPID").await;
        assert_error(lost, ErrorKind::OutcomeUnknown, "outcome unknown");
        until(|| !root.is_connected()).await;
    }

    // The same name does not make it the same machine.
    let other = client.host("box", Route::through("the box", Program(&["/bin/sh"])));
    assert_eq!(shell(&client, &other, "whoami").await.unwrap(), "root");
    let agent = shell(&client, &other, "echo /proc/$PPID").await.unwrap();
    client.close().await;
    let program = format!("{}/exe", agent.as_str().unwrap());
    until(|| std::fs::read_link(&program).is_err()).await;
}

pub async fn broken() {
    let client = builder().build();
    let late = &["sh", "-c", "exec >&-; echo no such pod >&2"];
    for (route, words) in [
        (
            Route::through("a", Program(&["absent"])),
            "on a: cannot start absent: No such file",
        ),
        (Route::through("b", Program(late)), "said: no such pod"),
        (Route::through("c", Stuck), "no shell within 10ms"),
    ] {
        let host = client.host("box", route);
        assert_error(host.connect(drop).await, ErrorKind::Unreachable, words);
    }
}

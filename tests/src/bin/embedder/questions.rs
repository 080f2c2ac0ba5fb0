//! The callbacks.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use wexec_client::{Become, BecomeMethod, ErrorKind, Login, Route, Step, json};
use wexec_tests::{SUDO_PASSWORD, built};

use crate::{assert_error, builder, call, login, run, shell, ssh, sudo};

/// The questions that were asked.
#[derive(Clone, Default)]
struct Asked(Arc<Mutex<Vec<String>>>);

impl Asked {
    /// Returns how many there now are.
    fn note(&self, question: String) -> usize {
        let mut all = self.0.lock().unwrap();
        all.push(question);
        all.len()
    }

    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

pub async fn logins() {
    const KNOWN_HOSTS: &str = "/home/root/.ssh/known_hosts";
    fs::write(KNOWN_HOSTS, "").unwrap();
    let route = Route::ssh(Login {
        ssh_args: vec!["-oPubkeyAuthentication=no".to_owned()],
        ..login("asker", "web1")
    });
    for refusing in [builder(), builder().on_host_key(|_| false)] {
        let host = refusing.build().host("web1", route.clone());
        assert_error(
            host.connect(drop).await,
            ErrorKind::Unreachable,
            "not known",
        );
    }
    assert_eq!(fs::read_to_string(KNOWN_HOSTS).unwrap(), "");

    let asked = Asked::default();
    let (keys, passwords) = (asked.clone(), asked.clone());
    let client = builder()
        .on_host_key(move |key| keys.note(format!("{} {}", key.host, key.fingerprint)) == 1)
        .on_password(move |prompt| {
            passwords.note(prompt.to_owned());
            Some(SUDO_PASSWORD.to_owned())
        })
        .build();
    let host = client.host("web1", route.clone());
    assert_eq!(shell(&client, &host, "whoami").await.unwrap(), "asker");
    let listed = Command::new("ssh-keygen")
        .args(["-lf", KNOWN_HOSTS])
        .output();
    let listed = String::from_utf8(listed.unwrap().stdout).unwrap();
    let key = format!("web1 {}", listed.split(' ').nth(1).unwrap());
    assert_eq!(asked.all(), [&key, "(asker@web1) Password: "]);

    let host = builder().build().host("web1", route);
    assert_error(host.connect(drop).await, ErrorKind::Unreachable, "denied");
}

pub async fn become_passwords() {
    let unasked = builder().build().host("web1", sudo(ssh("asker")));
    let missing = unasked.connect(drop).await;
    assert_error(missing, ErrorKind::Denied, "Missing sudo password");

    let asked = Asked::default();
    let notes = asked.clone();
    let client = builder()
        .on_become_password(move |it| {
            match notes.note(format!("{} {} {}", it.host, it.method, it.user)) {
                1 => None,
                2 => Some("wrong".to_owned()),
                _ => Some(SUDO_PASSWORD.to_owned()),
            }
        })
        .build();
    let free = client.host("web1", sudo(ssh("deploy")));
    assert_eq!(shell(&client, &free, "whoami").await.unwrap(), "root");
    assert!(asked.all().is_empty());

    let host = client.host("web1", sudo(ssh("asker")));
    for words in ["Missing sudo", "Incorrect sudo", "Incorrect sudo"] {
        assert_error(host.connect(drop).await, ErrorKind::Denied, words);
    }
    assert_eq!(asked.all(), ["web1 sudo root"; 2]);
    for _ in 0..2 {
        host.disconnect();
        let whoami = || shell(&client, &host, "whoami");
        let both = tokio::try_join!(whoami(), whoami());
        assert_eq!(both.unwrap(), (json!("root"), json!("root")));
        assert_eq!(asked.all().len(), 3);
    }

    let su = Step::Become(Become {
        method: BecomeMethod::Su,
        user: "asker".to_owned(),
        ..Become::default()
    });
    let host = client.host("web1", ssh("deploy").then(su));
    assert_eq!(shell(&client, &host, "whoami").await.unwrap(), "asker");
    assert_eq!(asked.all()[3..], ["web1 su asker"]);
}

pub async fn approvals() {
    for answer in [false, true] {
        let asked = Asked::default();
        let notes = asked.clone();
        let client = builder()
            .on_approval(move |module, grants| {
                assert!(grants.iter().any(|grant| grant.template == "echo seen"));
                notes.note(module.name().to_owned());
                answer
            })
            .build();
        let host = client.host("web1", ssh("deploy"));
        let args = json!({"argv": ["echo", "seen"]});
        let echo = call(&client, &built::guest("launcher"), args);
        for _ in 0..2 {
            match run(&host, &echo).await {
                outcome if answer => assert_eq!(outcome.unwrap().result["stdout"], "seen"),
                outcome => assert_error(outcome, ErrorKind::Denied, "not approved"),
            }
        }
        assert_eq!(host.is_connected(), answer);
        assert_eq!(asked.all(), ["launcher"]);
    }
}

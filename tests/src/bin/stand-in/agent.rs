//! A bad agent, as sshd's forced command. The file `/srv/work/roles/ADDRESS` says how it behaves
//! at each address of the lab. All that it hears after the call goes to `/srv/work/heard-ROLE`.

use std::fs::{self, File};
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use serde_json::json;
use wexec_wire::{
    CHUNK, Done, Event, Flow, Id, Level, MARKER, PROTOCOL, Status, Stream, ToAgent, ToController,
    Wanted, encode, read_frame,
};

/// Sets the title, clears the screen in two ways, returns the carriage and reverses the text.
const ESCAPES: &str = "\x1b]0;owned\x07\x1b[9J\u{9b}9J\rowned\u{202e}";

pub fn play() -> Result<()> {
    let connection = std::env::var("SSH_CONNECTION")?;
    let address = connection.split(' ').nth(2).context("no address")?;
    let role = fs::read_to_string(format!("/srv/work/roles/{address}"))?;
    eprintln!("{ESCAPES}");
    println!("{ESCAPES}");
    match role.as_str() {
        "noise" => return Ok(()),
        "endless-noise" => loop {
            write(ESCAPES.repeat(1000).as_bytes())?;
        },
        "endless-bootstrap" => loop {
            write(format!("{MARKER}: shell\n").as_bytes())?;
        },
        "bad-verb" => println!("{MARKER}: {ESCAPES}"),
        "bad-greeting" => println!("{MARKER}: ready \x1b[9J \x1b]0;owned\x07"),
        _ => {
            println!(
                "{MARKER}: ready {PROTOCOL} {} false 0 lab",
                std::env::consts::ARCH
            );
            let call = loop {
                if let ToAgent::Call { call, .. } = read_frame(&mut io::stdin())? {
                    break call;
                }
            };
            answer(&role, call)?;
        }
    }
    let mut heard = File::create(format!("/srv/work/heard-{role}"))?;
    io::copy(&mut io::stdin(), &mut heard)?;
    Ok(())
}

fn answer(role: &str, call: Id) -> Result<()> {
    let want = |stream, what| send(ToController::Want { call, stream, what });
    let flow = |stream, flow| send(ToController::Flow(stream, flow));
    let event = |event| send(ToController::Event { call, event });
    let output = |text| {
        event(Event::Output {
            stream: Stream::Stdout,
            text,
        })
    };
    let done = |call, result| {
        let done = Done {
            status: Status::Ok,
            result,
            ..Done::failed("")
        };
        send(ToController::Done { call, done })
    };
    let with_secrets = |result, secrets: Vec<String>| {
        let secrets = serde_json::from_value(secrets.into())?;
        let done = Done {
            result,
            secrets,
            ..Done::failed("")
        };
        send(ToController::Done { call, done })
    };
    let mut streams = (1..).step_by(2);
    match role {
        "silent" => Ok(()),
        "oversized" => write(&u32::MAX.to_le_bytes()),
        "malformed" => write(&[3, 0, 0, 0, 0xff, 0xff, 0xff]),
        "truncated" => {
            write(&[0, 0, 0, 1, 1])?;
            bail!("the rest never comes")
        }
        "other-call" => done(call + 2, "{}".to_owned()),
        "other-stream" => flow(7, Flow::Data(vec![0].into())),
        "other-file" => want(1, Wanted::Item(1)),
        "unasked-file" => {
            send(ToController::Give {
                call,
                stream: 1,
                sink: 0,
            })?;
            flow(1, Flow::Data(b"planted".to_vec().into()))?;
            flow(1, Flow::End(None))
        }
        "wrong-way" => {
            want(1, Wanted::Item(0))?;
            flow(1, Flow::Data(b"planted".to_vec().into()))
        }
        "pongs" => loop {
            send(ToController::Pong)?;
        },
        "streams" => streams.try_for_each(|stream| want(stream, Wanted::Item(0))),
        "components" => streams
            .take(2)
            .try_for_each(|stream| want(stream, Wanted::Component)),
        "credits" => {
            want(1, Wanted::Item(0))?;
            loop {
                flow(1, Flow::Credit(u32::MAX))?;
            }
        }
        "events" => {
            (0..3000).try_for_each(|_| output("x".repeat(CHUNK)))?;
            bail!("that was more than the controller may hold")
        }
        // It never reads what it asks for, and then dies.
        "deaf" => {
            for stream in streams.take(12) {
                want(stream, Wanted::Item(0))?;
                std::thread::sleep(std::time::Duration::from_millis(100));
                flow(stream, Flow::End(Some(String::new())))?;
            }
            bail!("gone")
        }
        "many-secrets" => with_secrets("{}".to_owned(), vec![String::new(); 1_000_001]),
        "short-secrets" => with_secrets(
            json!({"msg": "x".repeat(4 << 20)}).to_string(),
            (1..100).map(|length| "x".repeat(length)).collect(),
        ),
        "newlines" => done(call, json!({"stdout": "\n".repeat(5 << 20)}).to_string()),
        "not-json" => done(call, ESCAPES.to_owned()),
        "deep-json" => done(call, format!("{{\"a\":{}", "[".repeat(100_000))),
        "escapes" => {
            let text = || ESCAPES.to_owned();
            for level in [Level::Debug, Level::Info, Level::Warning] {
                event(Event::Log {
                    level,
                    message: text(),
                })?;
            }
            event(Event::Started { program: text() })?;
            output(text())?;
            let result = json!({
                ESCAPES: ESCAPES, "rc": ESCAPES, "stdout": ESCAPES, "stderr": ESCAPES,
                "msg": ESCAPES, "warnings": [ESCAPES], "effects": [ESCAPES],
                "diff": [{"before": ESCAPES, "after_header": ESCAPES, "prepared": ESCAPES}],
            });
            done(call, result.to_string())
        }
        _ => bail!("there is no role {role}"),
    }
}

fn send(message: ToController) -> Result<()> {
    write(&encode(&message))
}

fn write(bytes: &[u8]) -> Result<()> {
    io::stdout().write_all(bytes)?;
    Ok(io::stdout().flush()?)
}

//! Answers that break the rules of HTTP in ways that Python's client lets pass.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::json;
use wexec_tests::web::Server;
use wexec_tests::{Call, lab};

#[test]
fn a_loose_head_is_read() {
    let lab = lab!();
    let server = Server::http(&lab);
    let mut agent = lab.connect("local");
    let mut get = |response: &[u8]| {
        let url = server.answering(response);
        agent.call(Call::new(
            "uri",
            json!({"url": url, "return_content": true}),
        ))
    };
    for (head, key, value) in [
        (
            &b"HTTP/1.1 200 OK\r\nA-B: 1;\r\n\t2%41\r\n"[..],
            "a_b",
            "1;\r\n\t2%41",
        ),
        (b"HTTP/1.1 200 OK\r\n lost\r\nA: 1\r\n", "a", "1"),
        (
            b"HTTP/1.1 200 OK\r\nA: 1\r\nno colon\r\n more\r\n: none\r\n",
            "a",
            "1",
        ),
        (b"HTTP/1.1 200 OK\r\nA : 1\r\n", "a", "1"),
        (b"HTTP/1.1 200 OK\r\nA(b): \x01\x7f\r\n", "a(b)", "\x01\x7f"),
        (b"HTTP/1.1 200 OK\r\nA: caf\xe9\r\n", "a", "caf\u{e9}"),
        (
            b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n",
            "content_length",
            "many",
        ),
        (
            b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 9\r\n",
            "content_length",
            "2, 9",
        ),
        (
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\n",
            "transfer_encoding",
            "identity",
        ),
        (
            b"HTTP/1.1 200 OK\r\nWexec-Loose-Header: b%0A1\r\n",
            "wexec_loose_header",
            "b%0A1",
        ),
        (b"HTTP/1.2 \t 200\nA: 1\n", "a", "1"),
        (
            b"HTTP/1.1 100 Go\r\nB: 1\r\n 2\r\n\r\nHTTP/0.9 200 \x01\r\nA : 1\r\n",
            "a",
            "1",
        ),
    ] {
        let got = get(&[head, b"\r\nok"].concat());
        assert_eq!(got.assert_status("ok")[key], value, "{got:?}");
        assert_eq!(got["content"], "ok", "{got:?}");
    }
    let chunks = get(b"HTTP/1.0 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n");
    assert_eq!(chunks["content"], "ok");
    assert_eq!(
        get(b"HTTP/1.0 200 OK\r\nA: 1\r\n").assert_status("ok")["a"],
        "1"
    );

    for broken in [
        &b"SSH-2.0-x\r\n"[..],
        b"HTTP/1.1 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nA: 1\r\n 2\r\nContent-Length: 9\r\n\r\nok",
    ] {
        assert_eq!(get(broken).assert_status("failed")["status"], -1);
    }
}

#[test]
fn the_servers_words_arrive_whole() {
    let lab = lab!();
    let server = Server::http(&lab);
    let mut agent = lab.connect("local");
    let mut get = |head: &str, body: &[u8]| {
        let url = server.answering(&[format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), body].concat());
        let task = json!({"url": url, "return_content": true, "follow_redirects": "none",
            "user": "ann", "password": "sesame"});
        agent.call(Call::new("uri", task))
    };
    get("400 No such shelf", b"").assert_says("HTTP Error 400: No such shelf");
    for (location, whole) in [("b?c", "/raw/b?c"), ("../d/.", "/d/"), ("/e#f", "/e#f")] {
        let moved = get(&format!("302 Found\r\nLocation: {location}"), b"");
        assert_eq!(moved["location"], format!("{}{whole}", server.url));
    }
    for (charset, body) in [
        ("Windows-1252; a=b", &b"\x80\xe9"[..]),
        ("utf-16", b"\xfe\xff\x20\xac\x00\xe9"),
    ] {
        let got = get(
            &format!("200 OK\r\nContent-Type: text/plain; charset={charset}"),
            body,
        );
        assert_eq!(got["content"], "\u{20ac}\u{e9}");
    }
    get("200 OK", b"\xff").assert_says("cannot be read as text in utf-8");

    let offers =
        "WWW-Authenticate: Digest realm=\"r\", nonce=\"n\"\r\nWWW-Authenticate: Basic realm=\"r\"";
    get(&format!("401 Who\r\n{offers}"), b"");
    assert!(
        server
            .requests()
            .pop()
            .unwrap()
            .contains("authorization: digest")
    );
}

#[test]
fn json_that_cannot_be_decoded_does_not_go_missing() {
    let lab = lab!();
    let server = Server::http(&lab);
    let get = |body: &[u8]| {
        let head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n";
        lab.module(
            "uri",
            json!({"url": server.answering(&[head, body].concat())}),
        )
    };
    get(b"[\"caf\xe9\"]").assert_says("cannot be read as text in utf-8");
    get(b"\x1f\x8b").assert_status("ok");
}

#[test]
fn a_loose_head_is_read_through_a_proxy() {
    let lab = lab!();
    let server = Server::http(&lab);
    let url = server.answering(b"HTTP/1.1 404 No shelf\r\nA: 1\r\n 2\r\n\r\n");
    // The server finds its path in the whole URL, which a proxy is sent.
    let call = Call::new("uri", json!({"url": url})).env("http_proxy", &server.url);
    let got = lab.connect("local").call(call);
    assert!(server.requests()[0].starts_with("get http://"));
    got.assert_says("HTTP Error 404: No shelf");
    assert_eq!(got["a"], "1\r\n 2");
}

#[test]
fn a_connection_is_not_used_again_after_two_lengths() {
    let lab = lab!();
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let heads = [
            "302 Go\r\nLocation: /b\r\nContent-Length: 0\r\nContent-Length: 9",
            "204 Done",
        ];
        // Each connection gets one answer, and stays open.
        heads.map(|head| {
            let (mut stream, _) = listener.accept().unwrap();
            let mut request = BufReader::new(&stream).lines();
            request.find(|line| line.as_ref().unwrap().is_empty());
            stream
                .write_all(format!("HTTP/1.1 {head}\r\n\r\n").as_bytes())
                .unwrap();
            stream
        })
    });
    let task = json!({"url": url, "headers": {"Connection": "keep-alive"}, "status_code": 204});
    lab.module("uri", task).assert_status("ok");
    server.join().unwrap();
}

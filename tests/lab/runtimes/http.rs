//! The HTTP runtime against scripted Workers.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::thread;

use serde_json::json;

use super::{ANY_ERROR, TWO_STEPS, expecting};
use crate::support::{Folder, Reply, Server};

#[test]
fn requests_carry_the_script_and_the_options_on_one_connection() {
    let worker = Server::start(|_| Reply::new(200, r#"{"version":{"ferret":"9.8.7"}}"#));
    let folder = Folder::with(&[("a.yaml", TWO_STEPS)]);
    let flags = [
        &*format!("--runtime={}/api/?dropped", worker.url),
        r#"--runtime-option=headers:{"X-Key":"k","Cookie":"a=1"},cookies:{"b":"2","c":"x y"}"#,
        r#"--runtime-option=path:"run?v=2""#,
    ];
    folder.run(&[&flags[..], &["-p", "n:9007199254740993", "a.yaml"]].concat()).succeeds();
    let version = folder.lab(&[&["version"], &flags[..]].concat()).succeeds();
    assert!(version.stdout.ends_with("  Runtime: 9.8.7\n"), "{version}");

    assert_eq!(worker.paths(), ["/api/run?v=2", "/api/run?v=2", "/api/info"]);
    let requests = worker.requests();
    for request in &requests {
        let headers = ["x-key", "cookie", "content-type"].map(|name| request.header(name).unwrap());
        assert_eq!(headers, ["k", "a=1; b=2; c=\"x y\"", "application/json"]);
    }
    assert_eq!(requests[0].connection, requests[1].connection);
    let second = requests[1].json();
    assert_eq!(second["text"], "second");
    assert_eq!(second["params"]["n"], 9007199254740993_u64);
    assert_eq!(second["params"]["lab"]["data"]["query"]["result"]["version"]["ferret"], "9.8.7");
}

#[test]
fn a_compressed_or_empty_reply_is_read() {
    const GZIPPED: &[u8] =
        b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x8b\x36\xd4\x31\x8a\x05\x00\xbf\x50\x8b\x08\x05\x00\x00\x00";
    let worker = Server::start(|request| match request.index {
        0 => Reply::new(200, GZIPPED).header("Content-Encoding", "gzip"),
        _ => Reply::new(200, ""),
    });
    let folder = Folder::with(&[("a.yaml", TWO_STEPS)]);
    folder.run(&["-r", &worker.url, "a.yaml"]).reports(&["a.yaml"], &[]);
    let requests = worker.requests();
    assert_eq!(requests[0].header("accept-encoding"), Some("gzip"));
    assert_eq!(requests[1].json()["params"]["lab"]["data"]["query"]["result"], json!([1, 2]));
}

#[test]
fn the_workers_message_is_matched_and_its_excerpt_is_not() {
    let details = "Kind: runtime error\n --> a:1:1\n  |\n1 | quoted()\n  | ^\nCaused by: disk full";
    let body = json!({"error": "run program: Found 1 errors", "details": details}).to_string();
    let worker = Server::start(move |_| Reply::new(400, body.clone()));
    let folder = Folder::new();
    for (name, text) in
        [("a", "disk full"), ("b", "run program"), ("c", "400 Bad"), ("d", "quoted")]
    {
        folder.write(&format!("{name}.yaml"), expecting("quoted()", text));
    }
    let output = folder.run(&["-r", &worker.url, "a.yaml", "b.yaml", "c.yaml", "d.yaml"]);
    output.reports(&["a.yaml", "b.yaml", "c.yaml"], &["d.yaml"]);
}

#[test]
fn trouble_of_the_worker_fails_every_kind_of_test() {
    const CUT: &[u8] = b"HTTP/1.1 400 Bad\r\nContent-Length: 99\r\n\r\n{\"error\":\"no\"}";
    const HUGE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 3000000000\r\n\r\n[";
    type Case = (fn() -> Reply, &'static str);
    let cases: [Case; 13] = [
        (|| Reply::new(502, "<h1>upstream\nis down</h1>"), "502 Bad Gateway: <h1>upstream is down"),
        (|| Reply::new(500, r#"{"error":"broken"}"#), "500 Internal Server Error: broken"),
        (|| Reply::new(429, r#"{"message":"slow down"}"#), "429 Too Many Requests: slow down"),
        (|| Reply::new(400, "<h1>a proxy</h1>"), "400 Bad Request: <h1>a proxy"),
        (|| Reply::new(400, r#"{"error":"code=415, message=Unsupported"}"#), "Unsupported"),
        (|| Reply::new(400, r#"{"error":"run program: context canceled"}"#), "context canceled"),
        (|| Reply::new(200, "<html>Sign in</html>"), "not JSON"),
        (|| Reply::new(200, &b"\"\xff\""[..]), "not JSON"),
        (|| Reply::new(302, "").header("Location", "/login"), "302 Found"),
        (|| Reply::Raw(Vec::new()), "make HTTP request to remote runtime"),
        (|| Reply::Raw(CUT.into()), "make HTTP request to remote runtime"),
        (|| Reply::Stall(HUGE.into()), "more than 256 MiB"),
        (|| Reply::Stall(CUT.into()), "timed out"),
    ];
    let folder = Folder::with(&[("a.fql", "RETURN 1"), ("b.yaml", ANY_ERROR)]);
    for (reply, cause) in cases {
        let worker = Server::start(move |_| reply());
        let timeout = if cause == "timed out" { "-t=1" } else { "-t=60" };
        let path = r#"--runtime-option=path:"/run?token=SECRET""#;
        let output = folder.run(&["-r", &worker.url, path, timeout, "-c=2", "a.fql", "b.yaml"]);
        let output = output.reports(&[], &["a.fql", "b.yaml"]);
        assert!(output.verdicts().iter().all(|it| it.error.contains(cause)), "{cause}: {output}");
        assert!(!output.to_string().contains("SECRET"), "{output}");
    }
}

#[test]
fn a_refused_connection_is_no_expected_error() {
    // A connected socket keeps the port ours while nothing listens on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", holder.local_addr().unwrap());
    Folder::with(&[("a.yaml", ANY_ERROR)]).run(&["-r", &url, "a.yaml"]).fails_with("refused");
}

#[test]
fn a_redirect_that_keeps_the_script_is_followed() {
    let worker = Server::start(|request| match &*request.path {
        "/" => Reply::new(308, "").header("Location", "/moved"),
        _ => Reply::new(200, request.json()["text"].to_string()),
    });
    assert_eq!(Folder::new().eval(&["-r", &worker.url], "echo").json(), "echo");
}

#[test]
fn an_endless_reply_fails_only_its_test() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (index, mut stream) in listener.incoming().flatten().take(2).enumerate() {
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n1").unwrap();
            while index == 0 && stream.write_all(&[b' '; 1 << 16]).is_ok() {}
            let _ = stream.shutdown(Shutdown::Write);
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    let folder = Folder::with(&[("a.fail.fql", "RETURN 1"), ("b.fql", "RETURN 1")]);
    let output = folder.run(&["-r", &url, "-t=100", "a.fail.fql", "b.fql"]);
    output.reports(&["b.fql"], &["a.fail.fql"]).fails_with("more than 256 MiB");
}

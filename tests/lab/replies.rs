//! Replies as real servers send them: compressed, untidy, and with cookies on their redirects.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, Folder, Output, Reply, Server};

/// The length of the text that each encoded body stands for, which is all `x`.
const LENGTH: usize = 100_000;

fn eval(flags: &[&str], script: &str) -> Output {
    Folder::new().eval(&[&[ALLOW_LOCALHOST], flags].concat(), script)
}

fn get(url: &str) -> String {
    format!("RETURN TO_STRING(IO::NET::HTTP::GET('{url}'))")
}

fn bytes(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(input: &[u8]) -> Vec<u8> {
    bytes(GzEncoder::new(input, Compression::default()))
}

fn encoded(encoding: &'static str, body: &[u8]) -> Server {
    let body = body.to_vec();
    Server::start(move |_| Reply::new(200, body.clone()).header("Content-Encoding", encoding))
}

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let text = &[b'x'; LENGTH][..];
    let zlib = bytes(ZlibEncoder::new(text, Compression::default()));
    let mut samples = vec![
        ("gzip", gzip(text)),
        ("X-Gzip", [gzip(&text[..7]), gzip(&text[7..])].concat()),
        ("deflate", zlib.clone()),
        ("deflate", bytes(DeflateEncoder::new(text, Compression::default()))),
        ("deflate, identity,gzip", gzip(&zlib)),
        ("deflate\r\nContent-Encoding: gzip", gzip(&zlib)),
    ];
    if cfg!(feature = "compression") {
        let brotli = b"\x5b\x9f\x86\x81\x5f\x02\x2f\x1e\x0b\x04\xb2\xfc\x02\x00";
        let zstd = b"\x28\xb5\x2f\xfd\x04\x58\x55\0\0\x10\x78\x78\x01\0\x9b\x86\x39\xc0\x02\x5b\x34\x5b\x02";
        let skippable_frame = b"\x50\x2a\x4d\x18\x02\0\0\0ab";
        samples.extend([
            ("br", brotli.to_vec()),
            ("zstd", zstd.to_vec()),
            ("zstd", [&skippable_frame[..], zstd].concat()),
        ]);
    }
    samples
}

#[test]
fn each_encoding_is_decoded_within_the_size_limit_and_only_when_whole() {
    let limit = |size| format!("--policy-http-max-response-size={size}");
    for (encoding, body) in samples() {
        let server = encoded(encoding, &body);
        assert_eq!(eval(&[&limit(LENGTH)], &get(&server.url)).json(), "x".repeat(LENGTH));
        eval(&[&limit(LENGTH - 1)], &get(&server.url)).fails_with("response body exceeds limit");
        for damaged in [&body[..body.len() - 2], b"<p>plain text</p>"] {
            eval(&[], &get(&encoded(encoding, damaged).url)).fails_with("its body is damaged");
        }
    }
}

#[test]
fn an_encoding_that_lab_cannot_read_is_an_error() {
    eval(&[], &get(&encoded("compress", b"1").url)).fails_with(r#"Content-Encoding "compress""#);
    let layers = "gzip,gzip,gzip,gzip,gzip,gzip";
    eval(&[], &get(&encoded(layers, b"1").url)).fails_with("more than 5 encodings");
    assert_eq!(eval(&[], &get(&encoded("compress", b"").url)).json(), "");
}

#[test]
fn a_test_sees_the_encoding_and_a_range_or_a_head_asks_for_none() {
    let server = encoded("gzip", &gzip(b"7"));
    let script = format!(
        "LET api = NET::REST::CLIENT({{baseUrl: '{}', response: 'full'}})
        RETURN FOR options IN [{{}}, {{method: 'HEAD'}}, {{headers: {{Range: 'bytes=0-'}}}}]
            LET reply = QUERY ONE '/' IN api WITH options
            RETURN [reply.headers['content-encoding'], reply.body]",
        server.url
    );
    assert_eq!(eval(&[], &script).json(), json!([["gzip", 7], ["gzip", null], ["gzip", 7]]));
    let requests = server.requests();
    let asked: Vec<_> = requests.iter().map(|request| request.header("accept-encoding")).collect();
    assert_eq!(asked, [Some("gzip"), None, None]);
}

#[test]
fn an_untidy_reply_is_read_on_a_kept_connection() {
    let extension = "e".repeat(5000);
    let chunks = format!("1 ;{extension}\r\n4\r\n00000000000000000000001\n2\n0;a\r\nB: 1\r\n\r\n");
    let chunked = "Transfer-Encoding : chunked\r\n";
    let sized = "Content-Length: 2\r\n\r\n42";
    for (rest, value) in [
        (format!("X-A : v\r\n{sized}"), "v"),
        (format!("X-A: one\r\n\t two\r\n{sized}"), "one two"),
        (format!("X-A: a=\x01b\r\n{sized}"), "a=\u{fffd}b"),
        (format!("no colon\r\nA B: 1\r\n: 2\r\nX-A: v\n{sized}"), "v"),
        (format!("X-A: v\r\nTransfer-Encoding: identity\r\n{sized}"), "v"),
        (format!("X-A: v\r\nContent-Length: 2\r\n{sized}"), "v"),
        (format!("X-A: v\r\n{chunked}\r\n{chunks}"), "v"),
        (format!("X-A: v\r\n{chunked}{chunked}\r\n{chunks}"), "v"),
    ] {
        let reply = format!("HTTP/1.1 103 Early\r\nLink: a\r\n\r\nHTTP/1.1 200\r\n{rest}");
        let server = Server::start(move |request| match request.index {
            0 => Reply::new(200, "0"),
            _ => Reply::Stall(reply.clone().into()),
        });
        let script = format!(
            "LET api = NET::REST::CLIENT({{baseUrl: '{}', response: 'full'}})
            LET replies = (FOR i IN 1..2 RETURN QUERY ONE '/' IN api)
            RETURN [replies[1].headers['x-a'], replies[1].body]",
            server.url
        );
        assert_eq!(eval(&[], &script).json(), json!([value, 42]), "{rest}");
        assert_eq!(server.requests()[1].connection, 0);
    }
}

#[test]
fn a_reply_whose_length_is_in_doubt_is_an_error() {
    for rest in [
        "Content-Length: 1\r\nContent-Length: 2\r\n\r\n42",
        "Content-Length: two\r\n\r\n42",
        "Transfer-Encoding: chunked\r\n\r\n1\r\n42\r\n0\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\nx\r\n42\r\n0\r\n\r\n",
    ] {
        let server =
            Server::start(move |_| Reply::Raw(format!("HTTP/1.1 200 OK\r\n{rest}").into()));
        eval(&[], &get(&server.url)).fails_with("the reply is not valid HTTP/1.1");
    }
}

#[test]
fn the_body_of_a_redirect_does_not_matter() {
    for (rest, stalls) in [
        ("Content-Length: 9\r\n\r\nab", false),
        ("Content-Length: 99999999999\r\n\r\nab", true),
        ("Transfer-Encoding: chunked\r\n\r\nnot a chunk\r\n", false),
        ("Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nab", false),
        ("\r\n", true),
    ] {
        let server = Server::start(move |request| {
            let moved = format!("HTTP/1.1 302 Found\r\nLocation: /end\r\n{rest}").into();
            match &*request.path {
                "/end" => Reply::new(200, "end"),
                _ if stalls => Reply::Stall(moved),
                _ => Reply::Raw(moved),
            }
        });
        assert_eq!(eval(&[], &get(&server.url)).json(), "end", "{rest}");
    }
}

#[test]
fn a_cookie_set_by_a_redirect_goes_to_the_hops_that_it_is_for() {
    let server = Server::start(|request| {
        let moved = |location: &str| Reply::new(302, "").header("Location", location);
        let host = request.header("host").unwrap();
        match &*request.path {
            "/login" => ["sid=new", "gone=; Max-Age=0", "deep=1; Path=/in", "far=1; Domain=a.test"]
                .into_iter()
                .fold(moved("/in/home"), |reply, cookie| reply.header("Set-Cookie", cookie)),
            "/in/home" => moved(&format!("//{}/away", host.replace("127.0.0.1", "localhost"))),
            "/away" => moved(&format!("//{}/back", host.replace("localhost", "127.0.0.1"))),
            _ => Reply::new(200, ""),
        }
    });
    let script = format!(
        "IO::NET::HTTP::GET({{url: '{0}/login', headers: {{Cookie: 'sid=old; own=1; gone=1'}}}})
        RETURN IO::NET::HTTP::GET('{0}/later')",
        server.url
    );
    eval(&[], &script).succeeds();
    let requests = server.requests();
    let sent: Vec<_> = requests.iter().map(|request| request.header("cookie")).collect();
    assert_eq!(sent[1..], [Some("own=1; deep=1; sid=new"), None, Some("sid=new"), None]);

    let blocked = "--policy-http-blocked-request-headers=cookie";
    eval(&[blocked], &get(&format!("{}/login", server.url))).succeeds();
    assert!(server.requests()[5..].iter().all(|request| request.header("cookie").is_none()));
}

#[test]
#[cfg(feature = "idn")]
fn a_host_that_is_not_ascii_is_judged_and_sent_in_its_ascii_form() {
    let server = Server::start(|request| Reply::new(200, request.header("host").unwrap()));
    let script = get(&server.url.replace("127.0.0.1", "Bücher.localhost"));
    let expected = server.host.replace("127.0.0.1", "xn--bcher-kva.localhost");
    assert_eq!(eval(&[], &script).json(), expected);
    eval(&[&format!("--policy-http-blocked-hosts={expected}")], &script).fails_with("is blocked");
}

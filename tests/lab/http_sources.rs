//! Tests at `http://` addresses.

use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Server};

pub fn suite(reference: &str) -> String {
    format!("query:\n  ref: {reference}\nassert:\n  text: RETURN @lab.data.query.result == 2\n")
}

#[test]
fn files_and_their_refs_are_fetched_with_credentials_that_are_never_shown() {
    let server = Server::start(|request| match &*request.path {
        _ if request.header("authorization") != Some("Basic dXNlcjpzZWNyZXQ=") => {
            Reply::new(401, "")
        }
        "/t/%C3%A9%201.fql?v=1" | "/lib/q.fql" => Reply::new(200, "\u{feff}RETURN 2\r\n"),
        "/t/s.yaml" => Reply::new(200, suite("../lib/q.fql")),
        _ => Reply::new(404, "RETURN 1"),
    });
    let paths = ["t/é 1.fql?v=1", "t/s.yaml", "gone.fail.fql"];
    let given = paths.map(|path| format!("http://user:secret@{}/{path}", server.host));
    let shown = paths.map(|path| format!("{}/{path}", server.url));
    let output = (Folder::new().run(&given.each_ref().map(String::as_str)))
        .reports(&[&shown[0], &shown[1]], &[&shown[2]])
        .fails_with("404 Not Found");
    assert!(!output.to_string().contains("secret"), "{output}");
}

#[test]
fn a_token_in_the_query_is_sent_and_never_shown() {
    let server = Server::start(|request| match &*request.path {
        "/a.fql?token=hunter2&v=1" => Reply::new(200, "RETURN 1 / 0"),
        "/s.yaml?token=hunter2&v=1" => Reply::new(200, suite("gone.fql?sig=hunter2")),
        _ => Reply::Raw(Vec::new()),
    });
    let folder = Folder::new();
    for (name, cause) in [("a.fql", "division by zero"), ("s.yaml", "gone"), ("b.fql", "closed")] {
        let url = format!("{}/{name}?token=hunter2&v=1", server.url);
        for reporter in ["console", "simple", "json"] {
            let output = folder.lab(&["run", "--reporter", reporter, "--junit=j.xml", &url]);
            let shown = output.fails_with(cause).to_string() + &folder.read("j.xml");
            assert!(shown.contains("?token=***&v=1") && !shown.contains("hunter2"), "{shown}");
        }
    }
}

#[test]
fn a_ref_to_another_origin_obeys_the_policy_and_gets_no_credentials() {
    let other = Server::start(|_| Reply::new(200, "RETURN 2"));
    let elsewhere = format!("//{}/q.fql", other.host);
    let server = Server::start(move |request| match &*request.path {
        "/home.yaml" => {
            Reply::new(200, suite(&format!("http://{}/q.fql", request.header("host").unwrap())))
        }
        "/away.yaml" => Reply::new(200, suite(&elsewhere)),
        _ => Reply::new(200, "RETURN 2"),
    });
    let [home, away] =
        ["home", "away"].map(|name| format!("http://user:secret@{}/{name}.yaml", server.host));
    Folder::new().run(&[&home]).succeeds();
    Folder::new().run(&[&away]).fails_with(ALLOW_LOCALHOST);
    assert_eq!(other.paths(), [""; 0]);
    Folder::new().run(&[ALLOW_LOCALHOST, &away]).succeeds();
    assert_eq!(other.requests()[0].header("authorization"), None);
}

#[test]
fn a_remote_suite_cannot_read_local_files() {
    let folder = Folder::with(&[("q.fql", "RETURN 2")]);
    let path = folder.path().join("q.fql").display().to_string();
    for reference in [format!("file://{path}"), format!("git+file://{path}"), path, "q.fql".into()]
    {
        let server = Server::start(move |request| match &*request.path {
            "/s.yaml" => Reply::new(200, suite(&reference)),
            _ => Reply::new(404, ""),
        });
        let url = format!("{}/s.yaml", server.url);
        folder.run(&[&url]).reports(&[], &[&url]);
    }
}

#[test]
fn a_file_that_did_not_arrive_is_not_an_expected_error() {
    let server = Server::start(|request| match &*request.path {
        "/page.fail.fql" => Reply::new(200, "<html>Sign in").header("Content-Type", "text/html"),
        "/large.fail.fql" => {
            Reply::Stall(b"HTTP/1.1 200 OK\r\nContent-Length: 17000000\r\n\r\n".into())
        }
        "/cut.fail.fql" => Reply::Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nRETURN".into()),
        "/local.fail.fql" => Reply::new(302, "").header("Location", "file://localhost/a.fql"),
        _ => Reply::Stall(Vec::new()),
    });
    for (name, cause) in [
        ("page", "an HTML page"),
        ("large", "larger than the limit of 16 MiB"),
        ("cut", "closed the connection"),
        ("local", "not an http or https URL"),
        ("silent", "timed out"),
    ] {
        let url = format!("{}/{name}.fail.fql", server.url);
        let timeout = if name == "silent" { "--timeout=1" } else { "--timeout=60" };
        Folder::new().run(&[timeout, &url]).reports(&[], &[&url]).fails_with(cause);
    }
}

#[cfg(not(feature = "git"))]
#[test]
fn a_build_without_git_says_so() {
    Folder::new().run(&["git+file://./repository"]).fails_with("lacks the `git` feature");
}

#[test]
fn tests_at_many_addresses_share_a_connection() {
    let server = Server::start(|_| Reply::new(200, "RETURN 1"));
    let urls: Vec<_> = (0..20).map(|number| format!("{}/{number}.fql", server.url)).collect();
    let urls: Vec<_> = urls.iter().map(String::as_str).collect();
    Folder::new().run(&urls).reports(&urls, &[]);
    let connections: Vec<_> = server.requests().iter().map(|request| request.connection).collect();
    assert_eq!(connections, [0; 20]);
}

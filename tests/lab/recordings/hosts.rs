//! `--map-host`.

use serde_json::json;

use super::counter;
use crate::support::{ClosedPort, Folder, Reply, Server};

#[test]
fn the_script_sees_its_own_host_and_the_target_sees_its_own() {
    let server = Server::start(|request| match &*request.path {
        "/base/old?a=1" => Reply::new(302, "")
            .header("Location", &format!("http://{}/base/new", request.header("host").unwrap()))
            .header("Set-Cookie", "visit=1; Domain=127.0.0.1; Secure"),
        _ => Reply::new(200, request.header("cookie").unwrap_or_default()),
    });
    let script = "LET reply = API::GET('https://shop.test', '/old?a=1', {headers: {Origin: 'https://shop.test'}})
        RETURN [reply.url, reply.text, API::GET('http://shop.test:81', '/').url]";
    let map = format!("--map-host=shop.test={}/base/", server.url);
    let seen = Folder::new().eval(&[&map], script).json();
    assert_eq!(seen, json!(["https://shop.test/new", "visit=1", "http://shop.test:81/"]));
    assert_eq!(server.paths(), ["/base/old?a=1", "/base/new", "/base/"]);
    assert_eq!(server.requests()[0].header("origin"), Some(&*server.url));
}

#[test]
fn a_mapping_allows_its_target_for_that_host_alone() {
    let (server, folder) = (counter(), Folder::new());
    let map = format!("--map-host=shop.test={}", server.url);
    let direct = format!("RETURN IO::NET::HTTP::GET('{}')", server.url);
    folder.eval(&[&map], &direct).fails_with("localhost is not allowed");
    let closed = ClosedPort::new();
    let output = folder.eval(
        &[&format!("--map-host=shop.test={}", closed.url)],
        "RETURN IO::NET::HTTP::GET('https://shop.test/')",
    );
    output.fails_with(&format!("--map-host sent it to {}", closed.url));
}

#[test]
fn a_wrong_mapping_stops_the_run() {
    let folder = Folder::with(&[("a.fql", "T::TRUE(true)"), ("site/a", "")]);
    for (mapping, cause) in [
        ("shop.test", "expected HOST=URL"),
        ("https://shop.test=@lab.static.site", "with no scheme or path"),
        ("shop.test=site", "the target must be"),
        ("shop.test=@lab.static.sit", "did you mean `@lab.static.site`?"),
    ] {
        folder.run(&["--serve=site", "--map-host", mapping, "a.fql"]).is_rejected(cause);
    }
}

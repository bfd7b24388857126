//! Recordings and mapped hosts in a browser, which can look up no outside name.

use std::net::TcpListener;

use serde_json::json;

use super::har;
use crate::support::{Folder, Output, Reply, Request, Server, browser};

const PAGE: &str = r#"<title>Shop</title><link rel=stylesheet href=/a.css>
<a id=popup target=_blank href=/popup>more</a><a id=file href=/file>file</a>
<form method=post action=/login enctype=multipart/form-data>
<input name=p type=password><input type=file name=f><button>in</button></form>
<iframe src="OTHER/frame"></iframe>
<script>
const text = (url, options) => fetch(url, options).then((reply) => reply.text());
const message = (port) => new Promise((resolve) => (port.onmessage = (event) => resolve(event.data)));
window.all = async () => [
  await message(window, document.querySelector("iframe").contentWindow.postMessage("", "*")),
  await text("/count"), await text("/count"),
  await text("/count", {method: "POST", body: new Uint8Array([0, 255])}),
  await text("OTHER/count", {method: "PUT", headers: {"X-Shop": "1"}}),
  await message(new Worker("/worker.js")), await message(new Worker("/worker.js")),
  await message(new SharedWorker("/shared.js").port),
  await text("/cut").catch(() => "failed"),
  getComputedStyle(document.body).color,
  await navigator.serviceWorker.register("/service.js")
    .then(() => new Promise((resolve) => (navigator.serviceWorker.oncontrollerchange = resolve)))
    .then(() => text("/through")),
];
</script>"#;

const SCRIPT: &str = r##"
    LET page = DOCUMENT(@site + "/old", "cdp")
    LET seen = PAGE::EVAL(page, "() => all()")
    LET popup = WAITFOR EVENT "popup" IN page TRIGGER (CLICK(page, "#popup"))
    LET file = WAITFOR EVENT "download" IN page TRIGGER (CLICK(page, "#file"))
    FILL(page, "[name=p]", "leak-password")
    UPLOAD(page, "[name=f]", "upload.txt")
    CLICK(page, "button")
    RETURN [page.url, page.title, LENGTH(page.cookies), popup.title, TO_STRING(file.body), seen]
"##;

fn answer(request: &Request) -> Reply {
    let typed = |kind, body: &str| Reply::new(200, body).header("Content-Type", kind);
    let (html, script) =
        (|body: &str| typed("text/html", body), |body| typed("text/javascript", body));
    let fetch = "fetch('/count').then((reply) => reply.text())";
    let other =
        format!("http://{}", request.header("host").unwrap().replace("127.0.0.1", "localhost"));
    match &*request.path {
        "/old" => Reply::new(302, "").header("Location", "/"),
        "/" => html(&PAGE.replace("OTHER", &other)),
        "/a.css" => typed("text/css", "body { color: red }").header("Cache-Control", "max-age=600"),
        "/frame" => html(&format!("<script>onmessage = () => {fetch}.then((it) => top.postMessage(it, '*'))</script>")),
        "/popup" => html("<title>Popup</title><link rel=stylesheet href=/a.css>"),
        "/file" => Reply::new(200, "a,b").header("Content-Disposition", "attachment; filename=a.csv"),
        "/worker.js" => script(&format!("{fetch}.then(postMessage)")),
        "/shared.js" => script(&format!("onconnect = ({{ports}}) => {fetch}.then((it) => ports[0].postMessage(it))")),
        "/service.js" => script(
            "onactivate = () => clients.claim();
            onfetch = (event) => { if (event.request.url.endsWith('/through')) event.respondWith(fetch('/count')) }",
        ),
        "/cut" => Reply::Raw(Vec::new()),
        "/login" if String::from_utf8_lossy(&request.body).contains("a chapter") => Reply::new(303, "")
            .header("Location", "/home")
            .header("Set-Cookie", "sid=leak-session; HttpOnly"),
        "/home" if request.header("cookie") == Some("sid=leak-session") => html("<title>Home</title>"),
        "/count" => Reply::new(200, request.index.to_string())
            .header("Access-Control-Allow-Origin", "*")
            .header("Access-Control-Allow-Methods", "*")
            .header("Access-Control-Allow-Headers", "*"),
        _ => Reply::new(404, ""),
    }
}

fn lab(folder: &Folder, arguments: &[&str]) -> Output {
    let browser = format!("--browser={}", browser().display());
    let names =
        "--browser-arg=--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";
    folder.lab(&[arguments, &[&browser, names, "--timeout=90", "--action-timeout=30s"]].concat())
}

#[test]
#[ignore = "needs a browser"]
fn every_request_of_a_page_is_recorded_and_replayed() {
    let server = Server::start(answer);
    let folder = Folder::with(&[("a.fql", SCRIPT), ("upload.txt", "a chapter")]);
    let site = format!("--param=site:{}", server.url);
    let recorded = lab(&folder, &["eval", &site, "--replay=a.har", "--record", "a.fql"]).json();
    let start = json!([format!("{}/home", server.url), "Home", 1, "Popup", "a,b"]);
    assert_eq!(recorded.as_array().unwrap()[..5], start.as_array().unwrap()[..]);
    assert!(!folder.read("a.har").contains("leak"));
    assert_eq!(folder.read("a.har").matches("color: red").count(), 1);

    let requests = server.requests().len();
    assert_eq!(lab(&folder, &["eval", &site, "--replay=a.har", "a.fql"]).json(), recorded);
    assert_eq!(server.requests().len(), requests);
}

#[test]
#[ignore = "needs a browser"]
fn a_mapped_host_keeps_its_name_and_cookies_and_is_recorded_under_that_name() {
    let server = Server::start(answer);
    let folder = Folder::with(&[("a.fql", SCRIPT), ("upload.txt", "a chapter")]);
    let (site, map) =
        ("--param=site:https://shop.test", format!("--map-host=shop.test={}", server.url));
    let recorded =
        lab(&folder, &["eval", site, &map, "--replay=a.har", "--record", "a.fql"]).json();
    assert_eq!((&recorded[0], &recorded[1]), (&json!("https://shop.test/home"), &json!("Home")));
    assert_eq!(lab(&folder, &["eval", site, "--replay=a.har", "a.fql"]).json(), recorded);
}

#[test]
#[ignore = "needs a browser"]
fn a_replayed_page_reaches_labs_servers_and_nothing_else() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    let page = format!(
        r#"<link rel=preconnect href=http://{host}><link rel=prefetch href=http://{host}/prefetch>
        <script type=speculationrules>{{"prefetch": [{{"source": "list", "urls": ["http://{host}/next"]}}]}}</script>
        <img src=http://{host}/a.png><iframe src=http://{host}/frame></iframe>
        <script>
        onpagehide = () => navigator.sendBeacon("http://{host}/left");
        window.ended = new Promise((resolve) => (new WebSocket("ws://{host}/socket").onclose = resolve));
        </script>"#
    );
    let script = r#"FOR keepCookies IN [false, true] {
        LET page = DOCUMENT("http://shop.test/", {driver: "cdp", keepCookies, routes: {"/stub": {body: "stub"}}})
        LET read = "(url) => ended.then(() => fetch(url)).then((reply) => reply.text())"
        T::EQ(PAGE::EVAL(page, read, "/stub"), "stub")
        NAVIGATE(page, @lab.static.site)
        T::EQ(page.title, "Served")
    }"#;
    let folder = Folder::with(&[
        ("a.har", &har(&[("http://shop.test/", &page)])),
        ("site/index.html", "<title>Served</title>"),
        ("t/a.fql", script),
        ("t/open.fql", "RETURN DOCUMENT('http://shop.test/b', 'cdp')?"),
        (
            "t/go.fql",
            "RETURN NAVIGATE(DOCUMENT('http://shop.test/', 'cdp'), 'http://shop.test/b')?",
        ),
    ]);
    let output = lab(&folder, &["run", "--reporter=simple", "--replay=a.har", "--serve=site", "t"]);
    let output = output.reports(&["t/a.fql"], &["t/open.fql", "t/go.fql"]);
    for file in ["open.fql", "go.fql"] {
        assert!(output.verdict(file).error.contains("shop.test/b is not in the recording a.har"));
    }
    for refused in ["/a.png was refused", "/frame was refused", "/socket was refused"] {
        assert!(output.stdout.contains(refused), "{output}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

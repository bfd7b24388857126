//! What a mock remembers, and for whom: attempts, `MOCK::CALLS`, `MOCK::STUB` and shared mocks.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::mock_server::spec;
use crate::support::{ALLOW_LOCALHOST, Folder, LAB, Output, Reply, Server};

/// It passes only on a sequence that nobody else has asked.
const COUNTS: &str = r#"FUNC next() => TO_STRING(IO::NET::HTTP::GET(URL + "/n"))
LET first = next()
WAIT(10)
RETURN T::EQ([first, next()], ["1", "2"])"#;

fn folder() -> Folder {
    let api = spec(&[
        "GET /n {sequence: [{body: 1}, {body: 2}, {body: 3}]}",
        "POST /charges {status: 201, body: {state: paid}}",
        "GET /users/me {}",
        "GET /users/{id} {body: 'user {{ .Path.id }}'}",
    ]);
    Folder::with(&[("pay.yaml", &api), ("plain.yaml", &spec(&["POST /charges {}"]))])
}

fn run(folder: &Folder, flags: &[&str]) -> Output {
    folder.run(&[&[ALLOW_LOCALHOST, "-c=4"], flags, &["t"]].concat())
}

fn write_eight(folder: &Folder, script: &str) {
    (0..8).for_each(|number| _ = folder.write(&format!("t/{number}.fql"), script));
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The whole reply, or `None` if nothing listens at `url`.
fn charge(url: &str) -> Option<String> {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).ok()?;
    stream.write_all(b"POST /charges HTTP/1.0\r\n\r\n").ok()?;
    io::read_to_string(stream).ok()
}

/// An application that is given the mock's URL in a body, and charges there on `/order`.
fn application() -> Server {
    let kept = Mutex::new(String::new());
    Server::start(move |request| {
        let mut url = kept.lock().unwrap();
        if !request.body.is_empty() {
            *url = String::from_utf8(request.body.clone()).unwrap();
        }
        let reply = (request.path == "/order").then(|| charge(&url).unwrap());
        Reply::new(200, reply.unwrap_or_default())
    })
}

#[test]
fn each_attempt_has_its_own_sequences_however_it_gets_the_url() {
    for (url, flag) in [
        ("@lab.mock.pay", "--times=3"),
        ("@api.url", "--param-bind=api.url=@lab.mock.pay"),
        ("@all.pay", "--param-bind=all=@lab.mock"),
        ("@lab.setup.urls[0]", "-c=4"),
        ("'http://pay.test'", "--map-host=pay.test=@lab.mock.pay"),
        ("@lab.mock.pay", "--replay=empty.har"),
        ("@urls[0]", "--param-bind=urls=@lab.setup.urls"),
    ] {
        let folder = folder();
        let setup = "IO::NET::HTTP::GET(@lab.mock.pay + '/n')\n    RETURN {urls: [@lab.mock.pay]}";
        folder.write("lab.yaml", format!("setup:\n  text: |\n    {setup}"));
        folder.write("empty.har", r#"{"log": {"version": "1.2", "entries": []}}"#);
        write_eight(&folder, &COUNTS.replace("URL", url));
        assert_eq!(run(&folder, &["--mock=pay.yaml", flag]).succeeds().verdicts().len(), 8);
    }
}

#[test]
fn an_attempt_on_a_remote_runtime_has_its_own_sequences() {
    let folder = folder();
    write_eight(&folder, &COUNTS.replace("URL", "@lab.mock.pay"));
    let runtime = format!("--runtime=bin:{LAB}");
    let flags = format!(r#"--runtime-option=flags:["eval","{ALLOW_LOCALHOST}"]"#);
    folder.run(&["--mock=pay.yaml", &runtime, &flags, "-c=4", "--times=2", "t"]).succeeds();
}

#[test]
fn steps_share_a_state_that_rows_and_retries_do_not() {
    let folder = folder();
    let suite = r#"
each: [{n: 1}, {n: 2}, {n: 3}]
setup:
  text: |
    T::EMPTY(MOCK::CALLS(@lab.mock.pay))
    T::EQ(API::POST(@lab.mock.pay, "/charges").status, 201)
    MOCK::STUB(@lab.mock.pay, "POST /charges", {status: 402})
query: {text: 'RETURN API::POST(@lab.mock.pay, "/charges").status'}
assert: {text: 'T::EQ(@lab.data.query.result, 402) T::NOT::EQ(@row.n, 2, "row two")'}
cleanup: {text: 'T::LEN(MOCK::CALLS(@lab.mock.pay, "POST /charges"), 2)'}
"#;
    folder.write("t/a.yaml", suite);
    let output = run(&folder, &["--mock=pay.yaml", "-c=1", "--attempts=3"]).fails_with("row two");
    let results = output.verdicts().into_iter().map(|it| (it.passed, it.attempts));
    assert_eq!(Vec::from_iter(results), [(true, 1), (false, 3), (true, 1)], "{output}");
    assert!(!output.stdout.contains("cleanup"), "{output}");
}

#[test]
fn calls_and_stubs_go_by_the_routes_of_the_spec() {
    let script = r#"LET pay = @lab.mock.pay
FUNC paths(route) => MOCK::CALLS(pay, route)[*].path
API::POST(pay, "/charges?key=1", {json: {cents: 5}, headers: {"x-key": "k"}})
FOR path IN ["/users/7", "/users/a%20b", "/missing"] { API::GET(pay, path) }
API::HEAD(pay, "/users/7")
T::LEN(MOCK::CALLS(pay + "/"), 5)
T::SUBSET(MOCK::CALLS(pay, "post /charges"), [
    {method: "POST", query: {key: ["1"]}, headers: {"X-Key": ["k"]}, body: {cents: 5}}])
T::EQ(paths("GET /users/{id}"), ["/users/7", "/users/a%20b"])
T::EQ([paths("GET /users/a b"), paths("GET /users/8"), paths("GET /n")], [["/users/a%20b"], [], []])

MOCK::STUB(pay, "GET /users/{id}", {sequence: [{status: 503}, {body: "any {{ .Path.id }}"}]})
MOCK::STUB(pay, "GET /users/7", {status: 404, headers: {"Set-Cookie": ["a=1", "b=2"]}})
T::EQ(API::GET(pay, "/users/7").cookies, {a: "1", b: "2"})
T::EQ([API::GET(pay, "/users/8").status, API::GET(pay, "/users/8").body], [503, "any 8"])
MOCK::STUB(pay, "GET /users/{id}", {status: 410})
RETURN T::EQ(API::HEAD(pay, "/users/7").status, 410)"#;
    run(folder().write("t/a.fql", script), &["--mock=pay.yaml"]).succeeds();
}

#[test]
fn a_slip_is_an_error_that_cannot_be_caught() {
    let slips = [
        ("CALLS(pay, 'POST /chargs')", "did you mean `POST /charges`?"),
        ("CALLS(pay, 'GET /charges')", "this path takes only POST"),
        ("CALLS(pay, 'PSOT /charges')", "has no route"),
        ("CALLS(pay, 'GET /users/{user}')", "GET /users/{id}"),
        ("CALLS(pay, 'GET /users/:id')", "GET /users/{id}"),
        ("CALLS(pay, 'GET /users/$id')", "GET /users/{id}"),
        ("CALLS(pay, 'GET /users/[id]')", "GET /users/{id}"),
        ("CALLS(pay, 'GET /users/*')", "GET /users/{id}"),
        ("CALLS(pay, 'GET /users/mee')", "did you mean `GET /users/me`?"),
        ("CALLS(pay, '/charges')", "expected a method and a path"),
        ("CALLS(pay, 'GET /users/7?a=1')", "has no query"),
        ("CALLS(pay, NONE)", "expected a method and a path"),
        ("CALLS(@lab.mock.pya)", "this run has @lab.mock.pay"),
        ("CALLS(pay + '/charges')", "must be the URL of a mock"),
        ("STUB(pay, 'POST /chargs', {})", "has no route"),
        ("STUB(pay, 'POST /charges', {staus: 1})", "staus: unknown key; did you mean `status`?"),
        ("STUB(pay, 'POST /charges', {body: '{{ .Bdy }}'})", "did you mean `.Body`?"),
        ("STUB(pay, 'POST /charges', 402)", "expected a mapping"),
    ];
    let folder = folder();
    for (number, (call, _)) in slips.iter().enumerate() {
        let script = format!("LET pay = @lab.mock.pay\nLET _ = MOCK::{call}?\nRETURN true");
        folder.write(&format!("t/{number}.fql"), script);
    }
    let output = run(&folder, &["--mock=pay.yaml"]);
    for (number, (call, cause)) in slips.iter().enumerate() {
        let error = output.verdict(&format!("t/{number}.fql")).error;
        assert!(error.contains(cause), "{call}: {error}");
    }
}

#[test]
fn a_request_that_misses_by_a_slash_fails_a_never_called_check() {
    for path in ["//charges", "/charges/"] {
        let script = format!(
            "LET _ = IO::NET::HTTP::POST({{url: @lab.mock.pay + '{path}', body: TO_BINARY('')}})?
            T::EMPTY(MOCK::CALLS(@lab.mock.pay, 'GET /n'))
            RETURN T::EMPTY(MOCK::CALLS(@lab.mock.pay, 'POST /charges'))"
        );
        run(folder().write("t/a.fql", script), &["--mock=pay.yaml"])
            .fails_with(&format!("POST {path} missed this route by a slash"))
            .fails_with("t/a.fql:3");
    }
}

#[test]
fn a_list_that_dropped_requests_fails_a_never_called_check() {
    let script = r#"API::POST(@lab.mock.pay, "/charges")
LET large = IO::FS::READ("large")
FOR i IN 1..3 { API::PUT(@lab.mock.pay, "/other", {body: large}) }
RETURN T::EMPTY(MOCK::CALLS(@lab.mock.pay, "POST /charges") ON ERROR RETURN [])"#;
    let folder = folder();
    folder.write("t/a.fql", script).write("large", "x".repeat(12_000_000));
    run(&folder, &["--mock=pay.yaml"]).fails_with("has dropped the oldest 2");
}

#[test]
fn a_failure_lists_its_own_unmatched_requests() {
    let folder = folder();
    let script = |path| {
        format!(
            "LET _ = API::GET(@app, '/').status\nAPI::GET(@lab.mock.pay, '{path}')\nRETURN false"
        )
    };
    folder.write("t/a.fql", script("/chargs?token=t")).write("t/b.fql", script("/charges"));
    let app = application();
    for entry in ["--mock=pay.yaml".to_owned(), format!("--mock=pay.yaml:{}", free_port())] {
        let output = run(&folder, &[&entry, "-c=1", &format!("--param=app:{}", app.url)]);
        let [a, b] = ["a.fql", "b.fql"].map(|file| output.verdict(file).error);
        assert!(a.contains("mock \"pay\": 404 GET /chargs: no route matches this path"), "{a}");
        assert!(b.contains("405 GET /charges: this path takes only POST") && !b.contains("chargs"));
    }
}

#[test]
fn an_application_that_is_handed_the_url_calls_the_attempts_mock() {
    let script = r#"MOCK::STUB(@lab.mock.pay, "POST /charges", {status: 402})
T::CONTAINS(API::POST(@app, "/order", {body: @lab.mock.pay}).text, "402 Payment")
RETURN T::LEN(MOCK::CALLS(@lab.mock.pay, "POST /charges"), 1)"#;
    let (folder, app) = (folder(), application());
    write_eight(&folder, script);
    run(&folder, &["--mock=pay.yaml", "--times=2", &format!("--param=app:{}", app.url)]).succeeds();
}

#[test]
fn a_url_that_left_lab_is_not_given_to_the_next_attempt() {
    let folder = folder();
    let hand_over = "LET _ = API::POST(@app, '/', {body: @lab.mock.pay})";
    let write = "IO::FS::WRITE('url', TO_BINARY(@lab.mock.pay), {mode: 'w'})";
    let app = application();
    for (leak, is_reused) in [(hand_over, false), (write, false), ("", true)] {
        let script = format!("{leak}\nAPI::GET(@lab.mock.pay, '/n')\nT::FAIL(@lab.mock.pay)");
        folder.write("t/a.fql", &script).write("t/b.fql", &script);
        let output =
            run(&folder, &["--mock=pay.yaml", "-c=1", &format!("--param=app:{}", app.url)]);
        let port = |file| {
            let error = output.verdict(file).error;
            let rest = error.split_once("127.0.0.1:").unwrap().1;
            rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().to_owned()
        };
        assert_eq!(port("a.fql") == port("b.fql"), is_reused, "{output}");
    }
}

#[test]
fn a_test_that_uses_the_state_of_a_shared_mock_runs_alone() {
    let (folder, app) = (folder(), application());
    let library = "FUNC charges() => MOCK::CALLS(@lab.mock.plain, 'POST /charges')";
    let order = "T::CONTAINS(API::POST(@app, '/order').text, '200 OK')\nWAIT(10)\n";
    write_eight(&folder, &format!("{order}RETURN T::LEN(charges(), 1)"));
    for number in 0..8 {
        folder.write(&format!("t/{number}-other.fql"), format!("{order}{order}RETURN true"));
    }
    let stub = "use mock as m\nm::stub(@lab.mock.plain, 'POST /charges', {status: 500})\nRETURN 1";
    folder.write("t/3-stub.fql", stub).write("lib.fql", library);
    let param = format!("--param=app:{}", app.url);

    let hand_over = "setup: {text: \"LET _ = API::POST(@app, '/', {body: @lab.mock.plain})\"}";
    folder.write("lab.yaml", format!("import: [lib.fql]\n{hand_over}"));
    run(&folder, &["--mock=plain.yaml", &param]).succeeds();

    let port = free_port();
    let configured = hand_over.replace("@lab.mock.plain", &format!("'http://127.0.0.1:{port}'"));
    folder.write("lab.yaml", format!("import: [lib.fql]\n{configured}"));
    run(&folder, &[&format!("--mock=plain.yaml:{port}"), &param, "--times=2"]).succeeds();
}

#[test]
fn a_stub_of_a_shared_mock_ends_with_its_attempt() {
    let folder = folder();
    folder.write("t/a.fql", "MOCK::STUB(@lab.mock.plain, 'POST /charges', {status: 500}) RETURN 1");
    folder.write("t/b.fql", "RETURN T::EQ(API::POST(@lab.mock.plain, '/charges').status, 200)");
    run(&folder, &[&format!("--mock=plain.yaml:{}", free_port()), "-c=1"]).succeeds();
}

#[test]
fn a_request_that_the_server_turns_away_is_a_call() {
    let script = r#"LET pay = @lab.mock.pay
T::EQ(API::POST(pay, "/charges", {headers: {Host: "pay.test"}}).status, 403)
T::EQ(API::POST(pay, "/charges", {body: IO::FS::READ("large")}).status, 413)
T::LEN(MOCK::CALLS(pay, "POST /charges"), 2)
T::FAIL("the end")"#;
    let folder = folder();
    folder.write("t/a.fql", script).write("large", "x".repeat((16 << 20) + 1));
    run(&folder, &["--mock=pay.yaml", "--policy-http-max-request-size=20000000"])
        .fails_with("assertion error: the end")
        .fails_with("403 POST /charges: \"pay.test\" is not a name")
        .fails_with("413 POST /charges");
}

#[test]
fn sequences_of_a_shared_mock_start_clean() {
    let (folder, port) = (folder(), free_port());
    write_eight(&folder, &COUNTS.replace("URL", &format!("'http://127.0.0.1:{port}'")));
    run(&folder, &[&format!("--mock=pay.yaml:{port}"), "--times=2"]).succeeds();
}

#[test]
fn other_tests_still_run_together_beside_a_shared_mock() {
    let meeting = Arc::new(std::sync::Barrier::new(2));
    let server = Server::start(move |_| {
        meeting.wait();
        Reply::new(200, "")
    });
    let folder = folder();
    let script = "API::POST(@lab.mock.plain, '/charges')\nRETURN T::TRUE(API::GET(@meet, '/').ok)";
    folder.write("t/a.fql", script).write("t/b.fql", script);
    folder.write("lib.fql", "FUNC unused() => MOCK::CALLS(@lab.mock.plain)");
    folder.write("lab.yaml", "import: [lib.fql]");
    let entry = format!("--mock=plain.yaml:{}", free_port());
    run(&folder, &[&entry, &format!("--param=meet:{}", server.url)]).succeeds();
}

#[test]
fn requests_that_belong_to_no_attempt_fail_a_never_called_check() {
    let folder = folder();
    let setup = "setup: {text: \"RETURN ENCODING::BASE64_ENCODE(@lab.mock.pay)\"}";
    let script = "API::POST(TO_STRING(ENCODING::BASE64_DECODE(@lab.setup)), '/charges')
        RETURN T::EMPTY(MOCK::CALLS(@lab.mock.pay))";
    folder.write("lab.yaml", setup).write("t/a.fql", script);
    run(&folder, &["--mock=pay.yaml"]).fails_with("belong to no one test");
}

#[cfg(feature = "browser")]
#[test]
#[ignore = "needs a browser"]
fn a_page_of_another_origin_keeps_a_session_with_the_attempts_mock() {
    let api = spec(&[
        "POST /login {headers: {Set-Cookie: ['sid={{ .Body.name }}', 'theme=dark'], X-Left: '3'}}",
        "GET /me {sequence: [{bodyTemplate: '{{ first .Headers.Cookie | default `none` }}'}, {status: 410}]}",
    ]);
    let page = r#"<meta charset=utf-8><script type=module>
const api = new URLSearchParams(location.search).get("api"), credentials = "include";
const headers = {"Content-Type": "application/json"}, body = '{"name": "Zoë"}';
const login = await fetch(api + "/login", {method: "POST", credentials, headers, body});
const me = await fetch(api + "/me", {credentials});
document.body.innerHTML = `<p>${login.headers.get("X-Left")} ${await me.text()}</p>`;
</script>"#;
    let script = r#"LET page = DOCUMENT(`${@lab.static.site}/?api=${@lab.mock.api}`, {driver: "cdp"})
T::TEXT(page, "p", "3 sid=Zoë; theme=dark")
RETURN T::EQ(MOCK::CALLS(@lab.mock.api)[*].path, ["/login", "/me"])"#;
    let folder = Folder::with(&[("api.yaml", &api), ("site/index.html", page)]);
    folder.write("t/a.fql", script).write("t/b.fql", script);
    let browser = format!("--browser={}", crate::support::browser().display());
    run(&folder, &["--mock=api.yaml", "--serve=site", "--times=2", "-t=100", &browser]).succeeds();

    // A replayed page has no connections of its own.
    folder.write("empty.har", r#"{"log": {"version": "1.2", "entries": []}}"#);
    let flags = ["--mock=api.yaml", "--serve=site", "--replay=empty.har", "-t=100", &browser];
    run(&folder, &flags).succeeds();

    // Another site's page sends no cookie.
    let script = script.replace("${@lab.static.site}", "https://app.test");
    let script = script.replace("sid=Zoë; theme=dark", "none");
    folder.write("t/a.fql", &script).write("t/b.fql", &script);
    run(&folder, &[&flags[..], &["--map-host=app.test=@lab.static.site"]].concat()).succeeds();
}

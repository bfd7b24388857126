//! `NET::REST` against a loopback server.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, Folder, Output, Reply, Server};

fn service() -> Server {
    Server::start(|request| match request.path.split('?').next().unwrap() {
        "/v1/list" => Reply::new(200, "\u{feff}[{\"id\":9007199254740993},2]"),
        "/v1/gone" => {
            Reply::new(404, r#"{"why":"no such user"}"#).header("X-A", "1").header("X-A", "2")
        }
        "/v1/page" => {
            Reply::new(200, *b"caf\xe9").header("Content-Type", "text/html; charset=ISO-8859-1")
        }
        "/v1/echo" => Reply::new(201, request.body.clone()),
        "/v1/latin" => Reply::new(200, *b"\"caf\xe9\"")
            .header("Content-Type", "application/json;charset=latin1"),
        "/v1/cut" => Reply::new(200, r#""\ud83d \ud83d\n\ude00\ud83d\ud83d\ude00""#),
        "/v1/down" => Reply::new(500, "Server Error"),
        "/v1/users:batchGet" => Reply::new(200, "7"),
        "/v1/slow" => Reply::Stall(Vec::new()),
        _ => Reply::new(200, ""),
    })
}

fn query(server: &Server, config: &str, expression: &str) -> Output {
    let client = format!("NET::REST::CLIENT({{baseUrl: '{}/v1/', {config}}})", server.url);
    Folder::new().eval(&[ALLOW_LOCALHOST], &format!("LET api = {client} RETURN {expression}"))
}

#[test]
fn replies_are_decoded_in_the_form_asked_for() {
    let server = service();
    let first = json!({"id": 9007199254740993_i64});
    for (config, expression, expected) in [
        ("", "QUERY 'list' IN api", json!([first, 2])),
        ("", "QUERY ONE 'list' IN api USING http", first.clone()),
        ("", "QUERY COUNT 'list' IN api", json!(2)),
        ("", "QUERY ONE 'latin' IN api", json!("café")),
        ("", "QUERY ONE 'cut' IN api", json!("\u{fffd} \u{fffd}\n\u{fffd}\u{fffd}😀")),
        ("", "QUERY ONE 'users:batchGet' IN api", json!(7)),
        ("", "QUERY ONE 'echo' IN api WITH {body: TO_BINARY('[3]')}", json!(3)),
        ("errorMode: 'response'", "(QUERY ONE 'down' IN api).body", json!("Server Error")),
        (
            "requestEncoding: 'form', responseEncoding: 'text'",
            "QUERY ONE 'echo' IN api WITH {body: {z: 1, a: 2}}",
            json!("z=1&a=2"),
        ),
        ("", "QUERY ONE 'empty' IN api", json!(null)),
        ("", "QUERY ONE 'page' IN api OPTIONS {responseEncoding: 'text'}", json!("café")),
        ("encoding: 'bytes'", "TO_STRING(QUERY ONE 'echo' IN api WITH {body: 'a'})", json!("a")),
        (
            "encoding: 'form'",
            "QUERY ONE 'echo' IN api WITH {body: {b: [1, 2], a: '&'}}",
            json!({"a": "&", "b": ["1", "2"]}),
        ),
        ("response: 'full'", "(QUERY ONE 'echo' IN api WITH {body: [1]}).status", json!(201)),
        (
            "response: 'full'",
            "QUERY 'echo' IN api WITH {body: [1]} OPTIONS {response: 'body'}",
            json!([1]),
        ),
    ] {
        assert_eq!(query(&server, config, expression).json(), expected, "{expression}");
    }
}

#[test]
fn an_error_status_raises_unless_it_is_asked_for() {
    let server = service();
    query(&server, "response: 'full'", "QUERY 'gone' IN api")
        .fails_with("HTTP QUERY failed: unexpected status 404 Not Found")
        .fails_with(r#"the reply: {"why":"no such user"}"#);
    let expected = json!({
        "ok": false,
        "status": 404,
        "headers": {"content-length": "22", "x-a": ["1", "2"]},
        "body": {"why": "no such user"},
        "url": format!("{}/v1/gone", server.url),
    });
    assert_eq!(query(&server, "errorMode: 'response'", "QUERY ONE 'gone' IN api").json(), expected);
}

#[test]
fn the_request_joins_the_clients_settings_and_its_own() {
    let server = service();
    let with = "{query: {b: [1, NONE, 'x y'], n: NONE}, headers: {'x-a': [2, 3]}, body: {k: 1}}";
    query(
        &server,
        "headers: {'X-A': 1, 'X-B': 1}",
        &format!("QUERY '/top?c=%FF&a' IN api WITH {with}"),
    )
    .succeeds();
    let request = &server.requests()[0];
    assert_eq!((&*request.method, &*request.path), ("POST", "/top?c=%FF&a&b=1&b=x+y"));
    let custom = request.headers.iter().filter(|(name, _)| name.starts_with("x-"));
    let custom: Vec<_> = custom.map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(custom, ["x-a=2", "x-a=3", "x-b=1"]);
    assert_eq!(
        (request.header("content-type"), request.json()),
        (Some("application/json"), json!({"k": 1}))
    );
}

#[test]
fn mistakes_name_their_cause() {
    let server = service();
    for (expression, cause) in [
        ("QUERY 'page' IN api", "decode response body (200 OK)"),
        ("QUERY 'slow' IN api OPTIONS {timeout: 50}", "timed out after 50ms"),
        ("QUERY 'list' IN api USING css", "unsupported dialect"),
        ("QUERY 'list' IN api OPTIONS {response: 'all'}", "must be one of body, full"),
        ("QUERY 'list' IN api WITH {query: {a: {b: 1}}}", "nested objects are not supported"),
        ("QUERY 'list' IN api WITH {method: 'TRACE'}", "--policy-http-allowed-methods"),
        ("NET::REST::CLIENT('/v1')", "baseUrl must be an absolute URL"),
        ("NET::REST::CLIENT({})", "baseUrl is required"),
    ] {
        query(&server, "", expression).fails_with(cause);
    }
}

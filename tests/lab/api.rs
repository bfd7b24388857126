//! The `API::` functions and the options of their client, against loopback servers.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, Folder, Output, Reply, Server};
use crate::tls;

fn service() -> Server {
    let typed = |kind, body: &[u8]| Reply::new(200, body).header("Content-Type", kind);
    Server::start(move |request| match request.path.split('?').next().unwrap() {
        "/order" => typed("application/json", br#"{"id":7,"lines":[1]}"#)
            .header("X-Tag", "a")
            .header("X-Tag", "b"),
        "/problem" => Reply::new(409, r#"{"why":"locked"}"#)
            .header("Content-Type", "application/problem+json"),
        "/broken" => typed("application/json", b"<h1>"),
        "/page" => typed("text/html; charset=ISO-8859-1", b"caf\xe9"),
        "/image" => typed("image/png", b"\x89PNG"),
        "/login" => Reply::new(302, "").header("Location", "/me").header("Set-Cookie", "sid=abc"),
        "/me" => typed("text/plain", request.header("cookie").unwrap_or("nobody").as_bytes()),
        "/logout" => Reply::new(204, "")
            .header("Set-Cookie", "a=gone; Max-Age=0")
            .header("Set-Cookie", "b=gone; Expires=Thu, 01 Jan 1970 00:00:00 GMT")
            .header("Set-Cookie", "c=kept; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT"),
        "/latin" => typed("application/json; charset=ISO-8859-1", b"\"caf\xe9\""),
        "/moved" => {
            let (status, target) = request.path.split_once('?').unwrap().1.split_at(3);
            let reply = Reply::new(status.parse().unwrap(), "").header("Location", target);
            reply.header("Set-Cookie", "via=1")
        }
        "/slow" => Reply::Stall(Vec::new()),
        _ => Reply::new(204, ""),
    })
}

/// `@url` is the server's address, and `api` a client for it.
fn eval(folder: &Folder, server: &Server, config: &str, script: &str) -> Output {
    let script = format!("LET api = NET::REST::CLIENT({{baseUrl: @url, {config}}})\n{script}");
    folder.eval(&[ALLOW_LOCALHOST, &format!("--param=url:{}", server.url)], &script)
}

#[test]
fn a_reply_has_each_of_its_parts() {
    let (folder, server) = (Folder::new(), service());
    let get = |path| format!("API::GET(api, '{path}')");
    for (path, reading, expected) in [
        ("/order", "[r.status, r.ok, r.body.id, r.redirects]", json!([200, true, 7, []])),
        ("/order", "r.text", json!(r#"{"id":7,"lines":[1]}"#)),
        ("/order", "[r.headers['X-TAG'], r.headers.gone]", json!(["a, b", null])),
        ("/order", "[HAS(r.headers, 'X-Tag'), HAS(r.headers, 'X-No')]", json!([true, false])),
        ("/order", "r.duration > 0s AND r.duration < 1h", json!(true)),
        ("/problem", "[r.status, r.ok, r.body.why]", json!([409, false, "locked"])),
        ("/broken", "[r.text, T::SUBSET(r, {status: 200})]", json!(["<h1>", true])),
        ("/page", "r.body", json!("café")),
        ("/image", "[IS_BINARY(r.body), LENGTH(r.body)]", json!([true, 4])),
        ("/logout", "r.cookies", json!({"a": "", "b": "", "c": "kept"})),
        ("/order", "KEEP_KEYS(r.headers, 'X-Tag')", json!({"x-tag": "a, b"})),
        ("/order", "HAS(OBJECT::OMIT_KEYS(r.headers, 'X-Tag'), 'x-tag')", json!(false)),
        ("/empty", "[r.body, r.text]", json!([null, ""])),
        (
            "/login",
            "[r.body, r.cookies, r.url == @url + '/me']",
            json!(["sid=abc", {"sid": "abc"}, true]),
        ),
        ("/login", "[r.redirects[0].status, r.redirects[0].headers.Location]", json!([302, "/me"])),
    ] {
        let script = format!("LET r = {} RETURN {reading}", get(path));
        assert_eq!(eval(&folder, &server, "", &script).json(), expected, "{path}: {reading}");
    }
}

#[test]
fn checks_look_into_a_reply() {
    let (folder, server) = (Folder::new(), service());
    let check =
        |check| eval(&folder, &server, "", &format!("LET r = API::GET(api, '/order') {check}"));
    check("T::SUBSET(r, {status: 200, body: {id: 7}, headers: {'X-Tag': 'a, b'}})").succeeds();
    check("T::EQ(r, API::GET(@url, '/order'))").succeeds();
    check("T::SUBSET(r, {body: {id: 8}})").fails_with("$.body.id");
    check("T::EQ(r, API::GET(api, '/problem'))").fails_with("$.status");
    check("T::NOT::HAS(r.headers, 'X-Tag')").fails_with("assertion error");
    check("T::NOT::SUBSET(r, {stauts: 500})").fails_with("did you mean `status`?");
    check("T::NONE(r?.json)").fails_with("a reply has no `json`");
    check("T::NONE(API::GET(api, '/login').redirects[0].location)")
        .fails_with("a redirect has no `location`");
    check("T::EQ(r, 200)").fails_with(r#"got Reply {"status": 200, "body": {"id": 7"#);
    check("T::HAS(r.headers, 'X-No')").fails_with(r#""x-tag": "a, b""#);
    check("DELETE r.headers['X-Tag']\nT::NOT::HAS(r.headers, 'x-tag')").succeeds();
    check("T::EVENTUALLY(API::GET(@url + '/order'))").succeeds();
    check("T::EVENTUALLY(API::GET(api, '/problem'), 1ms)").fails_with(r#"was {"status": 409"#);
    check("T::EVENTUALLY([r, API::GET(api, '/problem')], 1ms)").fails_with("waited 1ms");
    #[cfg(feature = "schema")]
    check("T::SCHEMA(r, {properties: {id: {type: 'string'}}})").fails_with("give its `.body`");
}

#[test]
fn a_later_step_finds_a_header_in_any_letter_case() {
    let server = service();
    for (query, reading) in [
        ("API::GET(@url, '/order')", "result.headers['X-Tag']"),
        ("{found: [API::GET(@url, '/order').headers]}", "result.found[0]['X-Tag']"),
        ("API::GET(@url, '/login')", "result.redirects[0].headers.Location"),
        ("API::GET(@url, '/order')", "result.stauts"),
        (
            "QUERY ONE '/order' IN NET::REST::CLIENT(@url) OPTIONS {response: 'full'}",
            "result.headers['X-Tag']",
        ),
    ] {
        let suite = format!(
            "query: {{text: \"RETURN {query}\"}}
assert: {{text: \"T::NONE(@lab.data.query.{reading})\"}}"
        );
        let cause = if reading.ends_with("stauts") { "has no `stauts`" } else { "expected NONE" };
        let url = format!("--param=url:{}", server.url);
        let folder = Folder::with(&[("a.yaml", &suite)]);
        folder.lab(&["run", ALLOW_LOCALHOST, &url, "a.yaml"]).fails_with(cause);
    }
}

#[test]
fn a_page_has_the_cookies_that_its_own_site_set_on_the_way() {
    let (folder, server) = (Folder::new(), service());
    let other_site = server.url.replace("127.0.0.1", "localhost");
    let script =
        format!("RETURN KEYS(DOCUMENT('{other_site}/moved?302' + @url + '/login').cookies)");
    assert_eq!(eval(&folder, &server, "", &script).json(), json!(["sid"]));
}

#[test]
fn none_takes_a_clients_header_away() {
    let (folder, server) = (Folder::new(), service());
    let script = "API::GET(api, '/login')
        API::GET(api, '/', {headers: {authorization: NONE, Cookie: NONE}})";
    eval(&folder, &server, "cookies: true, auth: {bearer: 't'}", script).succeeds();
    let requests = server.requests();
    let sent = |index: usize| ["authorization", "cookie"].map(|name| requests[index].header(name));
    assert_eq!([sent(1), sent(2)], [[Some("Bearer t"), Some("sid=abc")], [None, None]]);
}

#[test]
fn a_reply_passes_to_the_next_step_and_into_a_snapshot() {
    let server = service();
    let suite = "query: {text: \"RETURN API::GET(@url, '/order')\"}
assert:
  text: |
    T::SUBSET(@lab.data.query.result, {status: 200, body: {id: 7}, headers: {'x-tag': 'a, b'}})
expect: {snapshot: order.json}";
    let folder = Folder::with(&[("a.yaml", suite)]);
    let url = format!("--param=url:{}", server.url);
    folder.run(&[ALLOW_LOCALHOST, &url, "--update-snapshots", "a.yaml"]).reports(&["a.yaml"], &[]);
    folder.run(&[ALLOW_LOCALHOST, &url, "a.yaml"]).reports(&["a.yaml"], &[]);
    let snapshot = folder.read("order.json");
    assert!(snapshot.contains("x-tag") && !snapshot.contains("duration"), "{snapshot}");
}

#[test]
fn each_method_and_body_goes_out_as_written() {
    let (folder, server) = (Folder::new(), service());
    let script = "API::GET(api, '/?z=1', {query: {b: [1, 2], a: 'x y'}})
        API::HEAD(api, '/')
        API::POST(api, '/', {json: {z: 1, a: NONE}})
        API::PUT(api, '/', {form: {z: 'é', a: 2}})
        API::PATCH(@url, '/', {body: '{'})
        API::DELETE(@url, '/', {body: TO_BINARY('b')})
        API::OPTIONS(@url, '/', {json: NONE})";
    eval(&folder, &server, "headers: {'Content-Type': 'application/x+json'}", script).succeeds();
    let sent = server.requests().into_iter().map(|request| {
        let (kind, body) = (request.header("content-type").unwrap(), &request.body);
        format!("{} {} {kind} {}", request.method, request.path, String::from_utf8_lossy(body))
    });
    assert_eq!(
        sent.collect::<Vec<_>>(),
        [
            "GET /?z=1&b=1&b=2&a=x+y application/x+json ",
            "HEAD / application/x+json ",
            r#"POST / application/x+json {"z":1,"a":null}"#,
            "PUT / application/x-www-form-urlencoded z=%C3%A9&a=2",
            "PATCH / text/plain; charset=utf-8 {",
            "DELETE / application/octet-stream b",
            "OPTIONS / application/json null",
        ]
    );
}

#[test]
fn a_multipart_form_keeps_names_as_text() {
    let (folder, server) =
        (Folder::with(&[("my files/é.CSV", "a,b"), ("name", "a\"\r\nX: \\")]), service());
    let script = "LET name = TO_STRING(IO::FS::READ('name'))
        API::POST(api, '/', {multipart: {
            z: [1, NONE, 'é'],
            file: {path: 'my files/é.CSV'},
            [name]: {content: 'x', filename: name},
            meta: {content: '{}', contentType: 'application/json'},
            bytes: TO_BINARY('b')
        }})";
    eval(&folder, &server, "headers: {'Content-Type': 'application/json'}", script).succeeds();
    let request = &server.requests()[0];
    let kind = request.header("content-type").unwrap();
    let boundary = kind.strip_prefix("multipart/form-data; boundary=").unwrap();
    let expected = r#"--B
Content-Disposition: form-data; name="z"

1
--B
Content-Disposition: form-data; name="z"

é
--B
Content-Disposition: form-data; name="file"; filename="é.CSV"
Content-Type: text/csv

a,b
--B
Content-Disposition: form-data; name="a%22%0D%0AX: \\"; filename="a%22%0D%0AX: \\"
Content-Type: application/octet-stream

x
--B
Content-Disposition: form-data; name="meta"
Content-Type: application/json

{}
--B
Content-Disposition: form-data; name="bytes"; filename="bytes"
Content-Type: application/octet-stream

b
--B--
"#;
    let body = String::from_utf8_lossy(&request.body).replace(boundary, "B");
    assert_eq!(body, expected.replace('\n', "\r\n"));
}

#[test]
fn only_a_client_with_a_jar_keeps_cookies() {
    let (folder, server) = (Folder::new(), service());
    let script = "LET first = API::POST(api, '/login', {followRedirects: false})
        LET other = NET::REST::CLIENT({baseUrl: @url, cookies: true})
        RETURN [first.status, API::GET(api, '/me').body, API::GET(other, '/me').body]";
    let with = |config| eval(&folder, &server, config, script).json();
    assert_eq!(with("cookies: true"), json!([302, "sid=abc", "nobody"]));
    assert_eq!(with(""), json!([302, "nobody", "nobody"]));
}

#[test]
fn a_clients_credentials_stay_with_its_origin() {
    let (folder, server, other) = (Folder::new(), service(), service());
    let config = "auth: {basic: ['ada', 'pw']}, headers: {'X-Key': 'k', Accept: 'text/csv'}";
    let script = format!(
        "API::GET(api, @url + '/')
        API::GET(api, '{0}/')
        API::GET(api, '//{1}/')
        LET _ = QUERY '{0}/' IN api
        API::GET(NET::REST::CLIENT({{baseUrl: @url, auth: {{bearer: 't'}}}}), '/')",
        other.url, other.host
    );
    eval(&folder, &server, config, &script).succeeds();
    let seen = |server: &Server| {
        let names = ["authorization", "x-key", "accept"];
        let requests = server.requests();
        let values = requests.iter().map(|sent| names.map(|name| sent.header(name).unwrap_or("-")));
        values.map(|values| values.join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(seen(&server), ["Basic YWRhOnB3 k text/csv", "Bearer t - */*"]);
    assert_eq!(seen(&other), ["- - text/csv"; 3]);
}

#[test]
fn a_client_has_its_own_trust() {
    let folder = Folder::new();
    let (_server, port) = tls::start(&folder, |_| Reply::new(204, ""));
    let get = |tls: &str| {
        let client =
            format!("NET::REST::CLIENT({{baseUrl: 'https://localhost:{port}', tls: {tls}}})");
        folder.eval(&[ALLOW_LOCALHOST], &format!("T::EQ(API::GET({client}, '/').status, 200)"))
    };
    get("{ca: 'ca.pem'}").fails_with("got 204").fails_with("ca.pem -H");
    get("{insecure: true}").fails_with("got 204").fails_with("--insecure -H");
    get("{}").fails_with("no reply");
}

#[cfg(feature = "schema")]
#[test]
fn nothing_hides_a_reply_that_breaks_the_contract() {
    let spec = "openapi: 3.1.0
paths:
  /login: {post: {responses: {'302': {description: ''}}}}
  /me: {get: {responses: {'200': {description: ''}}}}";
    let client = "LET api = NET::REST::CLIENT({baseUrl: @url, openapi: 'spec.yaml'})";
    let script = |call| format!("{client}\n{call}");
    let folder = Folder::with(&[
        ("spec.yaml", spec),
        ("t/fits.fql", &script("API::POST(api, '/login')")),
        ("t/plain.fql", &script("API::GET(api, '/order')")),
        ("t/caught.fql", &script("LET _ = API::GET(api, '/order')?")),
        ("t/query.fql", &script("RETURN QUERY '/problem' IN api ON ERROR RETURN true")),
        ("t/expected.fail.fql", &script("RETURN QUERY '/problem' IN api")),
        (
            "t/retried.fql",
            &script(
                "VAR n = 0\nFUNC path() { n += 1 RETURN n == 1 ? '/order' : '/me' }
                T::EVENTUALLY(API::GET(api, path()).ok)",
            ),
        ),
    ]);
    let server = service();
    let output = folder.run(&[ALLOW_LOCALHOST, &format!("--param=url:{}", server.url), "t"]);
    assert_eq!(output.verdicts().len(), 6, "{output}");
    for verdict in output.verdicts() {
        let is_misfit = verdict.error.contains("does not fit spec.yaml");
        assert_eq!([verdict.passed, !is_misfit], [verdict.file == "t/fits.fql"; 2], "{verdict:?}");
    }
}

#[cfg(feature = "schema")]
#[test]
fn a_contract_judges_redirects_and_refuses_its_own_slips() {
    let spec = "openapi: 3.0.3
paths:
  /moved: {post: {responses: {'201': {description: ''}}}}
  /me: {get: {responses: {'200': {description: ''}}}, post: {responses: {'200': {}}}}
  /latin: {get: {responses: {'200': {content: {application/json: {schema: {enum: [café]}}}}}}}
  /order:
    get: {responses: {'200': {content: {application/json: {shema: {type: array}}}}}}
    put: {responses: {'200': {content: {application/json: {type: array}}}}}
    post: {responses: {'200': {schema: {type: array}}}}
    patch: {responses: {'200': {headers: {X-No: {requried: true}}}}}";
    let (folder, server, other) = (Folder::with(&[("spec.yaml", spec)]), service(), service());
    let run = |script: &str| eval(&folder, &server, "openapi: 'spec.yaml'", script);
    run("API::GET(api, '/latin') API::POST(api, '/moved?307/me')").succeeds();
    run("API::POST(api, '/moved?302/me')").fails_with("POST /moved -> 302 does not fit");
    run(&format!("API::POST(api, '/moved?307{}')", other.url)).fails_with("-> 307 does not fit");
    run("API::GET(api, '/order')").fails_with("did you mean `schema`?");
    run("API::PUT(api, '/order')").fails_with("put it under `schema`");
    run("API::POST(api, '/order')").fails_with("put it under `content`");
    run("API::PATCH(api, '/order')").fails_with("did you mean `required`?");
}

#[test]
fn mistakes_name_their_cause() {
    let (folder, server) = (Folder::with(&[("a.txt", "a")]), service());
    let post = |options| format!("API::POST(api, '/', {options})");
    for (config, script, cause) in [
        ("", "API::GET(7, '/')".into(), "a NET::REST::CLIENT or a base URL"),
        ("", "RETURN API::GET(api, '/broken').body".into(), "`.text` is the body as it came"),
        ("timeout: 50", "API::GET(api, '/slow')".into(), "timed out after 50ms"),
        ("timeout: 1h", "API::GET(api, '/slow', {timeout: 60ms})".into(), "timed out after 60ms"),
        ("", post("{jsno: 1}"), "did you mean `json`?"),
        ("", post("{json: 1, form: {}}"), "takes one body, and got `json` and `form`"),
        ("", post("{body: {a: 1}}"), "name it `json`"),
        ("", post("{multipart: {f: {path: '../a.txt'}}}"), "--policy-fs-root"),
        ("", post("{multipart: {f: {filename: 'a'}}}"), "needs either `path` or `content`"),
        ("", post("{multipart: {f: {pth: 'a.txt'}}}"), "did you mean `path`?"),
        ("", "API::GET(api, {}.location)".into(), "must be a String, got None"),
        ("", "API::POST(@url, {json: 1})".into(), "the options come after the path"),
        ("openapi: {}.spec", post("{}"), "`openapi` must be a file's path"),
        ("auth: {bearer: NONE}", post("{}"), "`auth` needs either"),
        ("auth: {basic: 'ada:pw'}", post("{}"), "`basic` must be [user, password]"),
        ("tls: {ca: 'a.txt'}", post("{}"), "`ca` of `tls`: a.txt"),
        ("tls: {key: 'a.txt'}", post("{}"), "needs `cert`"),
    ] {
        eval(&folder, &server, config, &script).fails_with(cause);
    }
}

//! Headers: repeated ones, their letter case wherever they are handed, and `Host`.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, Folder, Output, Reply, Server};

/// It answers with each `Host` that it was sent.
fn server() -> Server {
    Server::start(|request| {
        if let Some(target) = request.path.strip_prefix("/to?") {
            return Reply::new(302, "").header("Location", target);
        }
        let hosts = request.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("host"));
        Reply::new(200, hosts.map(|(_, host)| host.as_str()).collect::<String>())
            .header("Content-Type", "text/html")
            .header("Vary", "Accept, Origin")
            .header("Vary", "Cookie")
            .header("Set-Cookie", "theme=dark")
            .header("Set-Cookie", "sid=k3y9Zq7w2; HttpOnly")
    })
}

fn eval(server: &Server, flags: &[&str], script: &str) -> Output {
    let url = format!("--param=url:{}", server.url);
    Folder::new().eval(&[&[ALLOW_LOCALHOST, &url], flags].concat(), script)
}

const SOURCES: &[&str] = &[
    "API::GET(@url, '/').headers",
    #[cfg(feature = "html")]
    "DOCUMENT(@url).response.headers",
];

#[test]
fn a_search_covers_each_line_of_a_repeated_header() {
    let server = server();
    for source in SOURCES {
        for (name, part) in [("Vary", "Origin"), ("vary", "Cookie"), ("Set-Cookie", "HttpOnly")] {
            let script = format!("T::NOT::CONTAINS({source}['{name}'], '{part}')");
            let output = eval(&server, &[], &script).fails_with("assertion error");
            assert!(!output.to_string().contains("k3y9"), "{output}");
        }
        let script = format!("RETURN LENGTH(SPLIT({source}['Set-Cookie'], '\\n'))");
        assert_eq!(eval(&server, &[], &script).json(), 2);
    }
}

#[test]
fn an_assertion_searches_each_line_of_a_header_that_query_gives_as_an_array() {
    let server = server();
    let query = format!(
        "LET reply = QUERY ONE '/' IN NET::REST::CLIENT('{}')
            OPTIONS {{response: 'full', responseEncoding: 'text'}}",
        server.url
    );
    let checks = |headers: &str| {
        format!(
            "T::EQ({headers}.Vary, ['Accept, Origin', 'Cookie'])
            T::CONTAINS({headers}.Vary, 'Origin')
            T::MATCH({headers}['Set-Cookie'], 'sid=.*HttpOnly')
            T::NOT::CONTAINS({headers}.Vary, 'Host')
            T::NOT::CONTAINS(['Accept, Origin'], 'Origin')"
        )
    };
    for headers in ["reply.headers", "MERGE({}, reply.headers)"] {
        eval(&server, &[], &format!("{query} {}", checks(headers))).succeeds();
        let script = format!("{query} T::NOT::CONTAINS({headers}.Vary, 'Origin')");
        eval(&server, &[], &script).fails_with("assertion error");
    }
    let project = json!({"setup": {"text": format!("{query} RETURN reply")}}).to_string();
    Folder::with(&[("lab.yaml", &project), ("a.fql", &checks("@lab.setup.headers"))])
        .run(&[ALLOW_LOCALHOST, "a.fql"])
        .succeeds();
}

#[test]
fn what_is_made_of_headers_finds_a_name_in_any_letter_case() {
    let server = server();
    for source in SOURCES {
        let script = format!(
            "LET headers = {source}
            LET merged = MERGE({{'X-Own': 1, VARY: 'old'}}, headers, {{'CONTENT-TYPE': 'new'}})
            RETURN [merged['x-own'], merged.vARY, merged['Content-Type'], LENGTH(merged) - LENGTH(headers),
                OBJECT::OMIT_KEYS(headers, 'VARY')['CONTENT-TYPE'], HAS(KEEP_KEYS(headers, 'VARY'), 'vARY'),
                LENGTH(OBJECT::MUT::MERGE(merged, {{Vary: 1}})) - LENGTH(headers)]"
        );
        let expected = json!([1, "Accept, Origin, Cookie", "new", 1, "text/html", true, 1]);
        assert_eq!(eval(&server, &[], &script).json(), expected);
    }
}

#[test]
fn headers_from_the_project_setup_are_found_in_any_letter_case() {
    let server = server();
    let project = format!(
        "setup:
  text: |
    LET reply = API::GET('{}', '/')
    LAB::SAVE('seen', reply.headers)
    RETURN {{reply, own: {{vary: 1}}}}
cleanup: {{text: 'T::STRING(@lab.data.saved.seen.VARY)'}}",
        server.url
    );
    let test = "T::EQ(@lab.setup.reply.headers['Content-Type'], 'text/html')
        T::NONE(@lab.setup.own.Vary)
        T::NOT::CONTAINS(JSON_STRINGIFY(@lab.setup.reply.headers), 'headers')";
    let by_path = "T::CONTAINS(@lab.setup.reply.headers.Vary, 'Cookie')";
    Folder::with(&[("lab.yaml", &project), ("a.fql", test), ("b.fql", by_path)])
        .run(&[ALLOW_LOCALHOST, "a.fql", "b.fql"])
        .reports(&["a.fql", "b.fql"], &[]);
}

#[test]
fn a_host_header_picks_the_virtual_host_of_its_origin_alone() {
    let (server, other) = (server(), server());
    let get = |path: &str, host: &str| {
        format!("RETURN API::GET(@url, '{path}', {{headers: {{Host: {host}}}}}).text")
    };
    for script in [
        &get("/", "'shop.test:81'"),
        &get("/to?/", "'shop.test:81'"),
        "RETURN TO_STRING(IO::NET::HTTP::GET({url: @url, headers: {host: 'shop.test:81'}}))",
        #[cfg(feature = "html")]
        "RETURN DOCUMENT(@url, {headers: {Host: 'shop.test:81'}}).body.innerText",
    ] {
        assert_eq!(eval(&server, &[], script).json(), "shop.test:81");
    }
    let away = get(&format!("/to?{}", other.url), "'shop.test'");
    assert_eq!(eval(&server, &[], &away).json(), other.host);

    let sent = server.paths().len();
    for (flag, host, cause) in [
        ("--policy-http-blocked-hosts=shop.test", "'SHOP.test.'", "host is blocked"),
        ("--policy-http-allowed-hosts=127.0.0.1", "'shop.test'", "host is not allowed"),
        ("--policy-http-blocked-request-headers=host", "'shop.test'", "header is not allowed"),
        (ALLOW_LOCALHOST, "['a.test', 'b.test']", "must be one ASCII host"),
        (ALLOW_LOCALHOST, "'a.test/path'", "must be one ASCII host"),
    ] {
        eval(&server, &[flag], &get("/", host)).fails_with(cause);
    }
    assert_eq!(server.paths().len(), sent);
}

#[test]
#[cfg(feature = "schema")]
fn a_schema_names_a_header_in_any_letter_case() {
    let server = server();
    for source in SOURCES {
        let check = |kind: &str| {
            let rules = format!(
                "{{required: ['VARY'], properties: {{'content-TYPE': {{const: '{kind}'}}}}}}"
            );
            let outer = format!(
                "{{properties: {{inner: {{'$ref': '#/$defs/rules'}}}}, '$defs': {{rules: {rules}}}}}"
            );
            [
                format!("T::SCHEMA({source}, {rules})"),
                format!("T::SCHEMA({{inner: {source}}}, {outer})"),
            ]
        };
        for (right, wrong) in check("text/html").iter().zip(check("text/css")) {
            eval(&server, &[], right).succeeds();
            eval(&server, &[], &wrong).fails_with("content-TYPE");
        }
    }
}

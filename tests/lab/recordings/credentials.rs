//! No credential is written, and what used one still replays.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::record;
use crate::support::{Folder, Reply, Request, Server};

const SIGNATURE: &str = "c2lnbmF0dXJlLWxlYWstMDE";
/// Its claims are `{"sub":"ada"}`.
const JWT_START: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhZGEifQ.";

/// Every credential here has `leak` in it, but for the token's signature and one number.
fn answer(request: &Request) -> Reply {
    let body = String::from_utf8_lossy(&request.body);
    let json = |value: serde_json::Value| {
        Reply::new(200, value.to_string()).header("Content-Type", "application/json")
    };
    match request.path.split('?').next().unwrap() {
        "/form" => {
            let form =
                "<input name=\"csrf_token\" value=\"leak-csrf\"><input type=password name=p>";
            Reply::new(200, [form.as_bytes(), b"caf\xe9"].concat())
                .header("Content-Type", "text/html; charset=latin1")
        }
        "/login" if body.contains("leak-csrf") && body.ends_with("right") => Reply::new(302, "")
            .header("Location", "/token?code=leak0123456789abcdef")
            .header("Set-Cookie", "id=leakcookie; HttpOnly; Expires=Thu, 01 Jan 2099 00:00:00 GMT"),
        "/login" => Reply::new(401, "wrong password"),
        "/upload" => Reply::new(204, ""),
        "/token" => json(json!({
            "access_token": "leak/access+1", "refresh": {"token": "leak-refresh"}, "otp": 48151623,
            "id": format!("{JWT_START}{SIGNATURE}"), "name": "Ada",
        }))
        .header("X-Auth-Token", "leak-header"),
        _ => json(json!({"path": request.path, "key": request.header("x-shop"), "sent": body})),
    }
}

const LOG_IN: &str = r#"
    LET shop = NET::REST::CLIENT({baseUrl: "https://shop.test", cookies: true})
    LET csrf_token = SPLIT(API::GET(shop, "/form").text, '"')[3]
    FUNC logIn(p) => API::POST(shop, "/login", {form: {csrf_token, user: "ada", p}})
    T::EQ(logIn("leak wrong").status, 401)
    LET grant = logIn("leak right").body
    T::EQ(grant.name, "Ada")
    LET headers = {Authorization: "Bearer " + grant.access_token, "X-Shop": @SHOP, "X-Other": "leak-unnamed"}
    LET echo = API::POST(shop, "/echo/" + @SHOP, {
        headers, query: {t: grant.access_token, api_key: @api_key}, json: {note: @SHOP, password: "my leak is old"}
    })
    T::EQ(echo.body.key, @SHOP)
    T::CONTAINS(echo.body.path, @api_key)
    API::POST(shop, "/upload", {multipart: {secret: "leak", file: {content: "a", filename: "a.txt"}}})
    API::GET(shop, "/basic", {headers: {Authorization: "Basic YWRhOmxlYWstYmFzaWM="}})
    API::PUT(shop, "/user", {form: {password: "leak" + RANDOM_TOKEN(12), session_token: RANDOM::UUID()}})
    LET fields = {next: "/a?token=leak-next1", filter: JSON_STRINGIFY({password: "leak-in-query"})}
    API::POST(shop, "/nested", {query: fields, form: {data: JSON_STRINGIFY({password: "leakinform"})}})
    RETURN grant
"#;

#[test]
fn a_login_is_recorded_without_its_credentials_and_replays_with_any() {
    let server = Server::start(answer);
    let suite = json!({"replay": "a.har", "text": LOG_IN, "expect": {"snapshot": "a.json", "ignore": "otp"}});
    let folder = Folder::with(&[("a.yaml", &suite.to_string())]);
    let run = |secret: &str, flags: &[&str]| {
        let key = format!("--param=api_key:{secret}key1");
        let arguments = [&["run", "--secret=SHOP", &key, "a.yaml"], flags].concat();
        folder.lab_with(&[("SHOP", &format!("{secret}-shop"))], &arguments).succeeds();
    };
    let map = format!("--map-host=shop.test={}", server.url);
    run("leak", &["--record", "--update-snapshots", &map]);

    let user = server.requests().into_iter().find(|request| request.path == "/user").unwrap();
    let uuid = String::from_utf8(user.body).unwrap().rsplit('=').next().unwrap().to_owned();
    let mut written = folder.read("a.har") + &folder.read("a.json");
    for entry in super::entries(&folder, "a.har") {
        let content = &entry["response"]["content"];
        if content["encoding"] == "base64" {
            let bytes = BASE64_STANDARD.decode(content["text"].as_str().unwrap()).unwrap();
            written += &String::from_utf8_lossy(&bytes);
        }
    }
    let upload = server.requests().into_iter().find(|request| request.path == "/upload").unwrap();
    let hash = upload.header("content-type").unwrap().rsplit('-').next().unwrap();
    for credential in ["leak", SIGNATURE, "48151623", "YWRhOmxlYWstYmFzaWM", &uuid, hash] {
        assert!(!written.contains(credential), "{credential} in {written}");
    }
    assert!(written.contains(JWT_START) && written.contains("caf\u{fffd}"));

    let requests = server.requests().len();
    run("leak", &[]);
    run("other", &[]);
    assert_eq!(server.requests().len(), requests);
    run("leak", &["--live", &map]);
}

#[test]
fn a_stand_in_fits_one_value_and_no_more() {
    let (server, folder) = (super::counter(), Folder::new());
    let test = |query: &str| format!("IO::NET::HTTP::GET('https://shop.test/a?{query}')");
    folder.write("a.fql", test("token=abc123"));
    record(&folder, &server, &["--replay=a.har", "a.fql"]).succeeds();
    for (query, fits) in
        [("token=x", true), ("token=x&page=2", false), ("token=", false), ("", false)]
    {
        folder.write("a.fql", test(query));
        assert_eq!(
            folder.run(&["--replay=a.har", "a.fql"]).verdict("a.fql").passed,
            fits,
            "{query}"
        );
    }
}

#[test]
fn a_password_never_gets_the_reply_to_another() {
    let server = Server::start(|request| {
        Reply::new(if request.body.ends_with(b"right") { 200 } else { 401 }, "")
    });
    let log_in = |passwords: &str, statuses: &str| {
        format!(
            "T::EQ((FOR password IN {passwords}
            RETURN API::POST('https://shop.test', '/in', {{form: {{password}}}}).status), {statuses})"
        )
    };
    let folder = Folder::with(&[("t/a.fql", &log_in("['wrong', 'right']", "[401, 200]"))]);
    let replay = |file: &str, passwords, statuses| {
        folder.write(file, log_in(passwords, statuses));
        folder.run(&["--replay=a.har", file])
    };
    record(&folder, &server, &["--replay=a.har", "t"]).succeeds();
    for file in ["t/a.fql", "renamed.fql"] {
        replay(file, "['wrong', 'wrong', 'right', 'wrong']", "[401, 401, 200, 401]").succeeds();
        replay(file, "['wrong', 'right', 'third']", "[401, 200, 200]")
            .fails_with("other credentials");
    }
    folder.write("t/b.fql", log_in("['right']", "[200]"));
    record(&folder, &server, &["--replay=a.har", "t/b.fql"]).succeeds();
    replay("t/b.fql", "['right', 'wrong']", "[200, 401]").fails_with("is not in the recording");
    replay("t/new.fql", "['right']", "[401]").fails_with("recorded for another test");
}

#[test]
fn a_password_from_a_parameter_fits_only_that_parameter() {
    let (server, folder) = (super::counter(), Folder::new());
    let replay = |right: &str, flags: &[&str]| {
        let users = json!([{"name": "ada", "pin": right}]);
        folder
            .run(&[&[&format!("--param=users:{users}"), "--replay=a.har", "a.fql"], flags].concat())
    };
    for options in [
        "{form: {password: it}}",
        "{json: {password: it}}",
        "{query: {api_key: it}}",
        "{multipart: {password: it}}",
        "{headers: {Authorization: 'Bearer ' + it}}",
        "{headers: {Authorization: 'Basic ' + TO_BASE64('ada:' + it)}}",
    ] {
        let send = |password: &str| {
            let request = format!("API::POST('https://shop.test', '/in', {options})");
            folder.write("a.fql", format!("LET it = {password}\n{request}"));
        };
        send("@users[0].pin");
        replay("leak-1234", &["--record", &format!("--map-host=shop.test={}", server.url)])
            .succeeds();
        assert!(!folder.read("a.har").contains("leak"));
        replay("a&b/c+d", &[]).succeeds();
        for wrong in ["'wrong-one'", "@users[0].pin + 'x'", "@users[0].name"] {
            send(wrong);
            replay("leak-1234", &[]).fails_with("had the value of @users.0.pin");
        }
    }
}

/// Each case is a credential, then others that must not get its reply.
const JOINED: &[&[&str]] = &[
    &[
        "basic(@user, @password)",
        "basic('mallory', @password)",
        "basic(@password, @user)",
        "basic('', @password)",
        "basic(@user, 'x:' + @password)",
        "'Bearer ' + TO_BASE64(@user + ':' + @password)",
    ],
    &["basic('grace', @password)", "basic('trudy', @password)", "basic(@user, @password)"],
    &["basic('grace', 'leak-literal')", "basic('trudy', 'leak-literal')"],
    &["basic(@user + '@shop.test', @password)", "basic('mallory@shop.test', @password)"],
    &["basic(@api_key, '')", "basic('mallory', '')", "basic(@api_key, 'x')"],
    &["basic(@api_key, 'X')", "basic(@password, 'X')"],
    &["basic(@user, @password + @api_key)", "basic(@user, @password)"],
    &["'Bearer ' + @password", "'Basic ' + @password", "'Bearer ' + TO_BASE64('x:' + @password)"],
    &["'Custom ' + @password", "'Others ' + @password", "'Custom ' + @api_key", "@password"],
    &["@user + ':' + @api_key", "'mallory:' + @api_key", "@user + ':x'", "@user + '/' + @api_key"],
    &["'Bearer ' + @api_key + @password", "'Bearer ' + @password + @api_key"],
    &["'Bearer v1' + @api_key", "'Bearer v1' + @password"],
];

#[test]
fn each_part_of_a_joined_credential_is_checked() {
    let (server, folder) = (super::counter(), Folder::new());
    let run = |options: &str, [user, password, key]: [&str; 3], flags: &[&str]| {
        let basic = "FUNC basic(name, word) => 'Basic ' + TO_BASE64(name + ':' + word)";
        folder.write("a.fql", format!("{basic}\nAPI::POST('https://shop.test', '/', {options})"));
        let given = format!("--param=user:{user},password:{password},api_key:{key}");
        folder.run(&[&[&given, "--replay=a.har", "a.fql"], flags].concat())
    };
    let host = format!("--map-host=shop.test={}", server.url);
    let check = |real: [&str; 3], place: &str, cases: &[&str]| {
        let options = |credential| place.replace('#', credential);
        run(&options(cases[0]), real, &["--record", &host]).succeeds();
        let recording = folder.read("a.har");
        assert!(!recording.contains("leak") && !recording.contains("grace"), "{recording}");
        for values in [real, ["bob", "other-word", "other-key"]] {
            run(&options(cases[0]), values, &[]).succeeds();
            for wrong in &cases[1..] {
                println!("{} as {wrong}, with {values:?}", cases[0]);
                run(&options(wrong), values, &[]).fails_with("is not in the recording");
            }
        }
    };
    let (real, header) = (["ada", "leak-1234", "leak-5678"], "{headers: {Authorization: #}}");
    for cases in JOINED {
        check(real, header, cases);
    }
    check(["admin", "admin", "leak-5678"], header, &JOINED[0][..2]);
    check(["ada", "grace", "leak-5678"], header, JOINED[1]);
    check(real, "{json: {note: #}}", &["@api_key + @password", "'wrong' + @password"]);
    let in_url = "{json: {hook: 'https://' + # + '@hooks.test/'}}";
    check(real, in_url, &["@user + ':' + @password", "'mallory:' + @password", "@user + ':x'"]);
    check(real, in_url, &["'grace:' + @password", "'trudy:' + @password"]);
}

#[test]
fn a_credential_from_elsewhere_leaves_no_hash_and_replays_with_any_value() {
    let (server, folder) = (super::counter(), Folder::new());
    let host = format!("--map-host=shop.test={}", server.url);
    let from_file = "TO_STRING(IO::FS::READ('word'))";
    for (header, real, other) in [
        ("Authorization: 'Basic ' + TO_BASE64(@given)", "key-4711:X", "bob:other"),
        ("Authorization: @given", "Basic YWRhOmh1bnRlcjIy", "Basic Ym9iOm90aGVy"),
        ("Authorization: 'Basic ' + TO_BASE64(LOWER(@given) + ':pin-1')", "Ada", "Bob"),
        ("Authorization: 'Basic ' + TO_BASE64('admin:' + @given)", "admin", "other"),
        (&*format!("'X-Api-Key': {from_file} + '!'"), "grace", "other"),
        (&*format!("'X-Api-Key': 'Winter ' + {from_file}"), "grace", "other"),
    ] {
        let run = |value: &str, flags: &[&str]| {
            folder.write("word", value);
            let given = format!("--param=given:{}", json!(value));
            folder.run(&[&[&given, "--replay=a.har", "a.fql"], flags].concat()).succeeds();
        };
        folder.write(
            "a.fql",
            format!("API::GET('https://shop.test', '/', {{headers: {{{header}}}}})"),
        );
        run(real, &["--record", &host]);
        let recording = folder.read("a.har");
        assert!(!recording.contains("\"hash\"") && !recording.contains("given"), "{recording}");
        run(other, &[]);
    }
}

#[test]
fn a_token_from_a_reply_does_not_pass_for_a_parameter() {
    let (server, folder) = (guarded(), Folder::new());
    let send = |token: &str| {
        let login = "LET token = API::POST('https://shop.test', '/in').body.token";
        let options = format!("{{headers: {{Authorization: 'Bearer ' + {token}}}}}");
        folder.write("a.fql", format!("{login}\nAPI::GET('https://shop.test', '/a', {options})"));
    };
    let arguments = ["--param=admin_token:leak-admin", "--replay=a.har", "a.fql"];
    send("@admin_token");
    record(&folder, &server, &arguments).succeeds();
    folder.run(&arguments).succeeds();
    send("token");
    folder.run(&arguments).fails_with("had the value of @admin_token");
}

#[test]
fn a_credential_that_was_sent_twice_must_be_the_same_both_times() {
    let (server, folder) = (super::counter(), Folder::new());
    let send = |first: &str, second: &str| {
        let get =
            |path, key| format!("IO::NET::HTTP::GET('https://shop.test/{path}?api_key={key}')\n");
        folder.write("a.fql", get("a", first) + &get("b", second));
    };
    send("abc123", "abc123");
    record(&folder, &server, &["--replay=a.har", "a.fql"]).succeeds();
    send("other", "other");
    folder.run(&["--replay=a.har", "a.fql"]).succeeds();
    send("abc123", "wrong");
    folder.run(&["--replay=a.har", "a.fql"]).fails_with("other credentials");
}

/// Gives a token at `/in`, and elsewhere 200 to a request that has it.
fn guarded() -> Server {
    Server::start(|request| match (&*request.path, request.header("authorization")) {
        ("/in", _) => Reply::new(200, r#"{"token": "leak-token1", "name": "Ada"}"#)
            .header("Content-Type", "application/json"),
        (_, Some("Bearer leak-token1")) => Reply::new(200, ""),
        _ => Reply::new(401, ""),
    })
}

/// `tokens` may read `grant`. NONE sends no header.
fn asking_with(grant: &str, tokens: &str, statuses: &str) -> String {
    format!(
        "LET grant = {grant}
        T::EQ((FOR token IN {tokens}
            LET headers = {{Authorization: token == NONE ? NONE : 'Bearer ' + token}}
            RETURN API::GET('https://shop.test', '/me', {{headers}}).status), {statuses})"
    )
}

const GRANT: &str = "API::GET('https://shop.test/in').body";

#[test]
fn a_request_needs_the_credential_headers_that_it_was_recorded_with() {
    let folder = Folder::new();
    let write = |tokens, statuses| folder.write("a.fql", asking_with(GRANT, tokens, statuses));
    let replay = |tokens, statuses| write(tokens, statuses).run(&["--replay=a.har", "a.fql"]);
    write("[grant.token]", "[200]");
    record(&folder, &guarded(), &["--replay=a.har", "a.fql"]).succeeds();
    replay("[grant.token]", "[200]").succeeds();
    replay("[grant.name]", "[200]").fails_with("other credentials");
    replay("[NONE]", "[200]").fails_with("recorded: authorization");
    folder.run(&["--replay=a.har", "--replay-ignore=Authorization", "a.fql"]).succeeds();

    write("[NONE, 'wrong1', grant.token]", "[401, 401, 200]");
    record(&folder, &guarded(), &["--replay=a.har", "a.fql"]).succeeds();
    replay("[grant.token, NONE, 'wrong2', grant.token]", "[200, 401, 401, 200]").succeeds();
    replay("['wrong1', 'wrong2']", "[401, 200]").fails_with("other credentials");
}

#[test]
fn a_token_from_the_projects_setup_is_not_taken_for_another() {
    let project = json!({"replay": "a.har", "setup": {"text": format!("RETURN {GRANT}")}});
    let folder = Folder::with(&[
        ("lab.yaml", &project.to_string()),
        ("a.fql", &asking_with("@lab.setup", "['wrong1', grant.token]", "[401, 200]")),
        ("b.fql", &asking_with("@lab.setup", "[grant.token, 'wrong1']", "[200, 401]")),
    ]);
    record(&folder, &guarded(), &[]).succeeds();
    folder.run(&[]).succeeds();
}

#[test]
fn another_programs_entries_answer_whatever_the_headers() {
    let har = super::har(&[("https://shop.test/me", "")]);
    let script = asking_with("NONE", "['abc123', NONE, 'def456']", "[200, 200, 200]");
    let folder = Folder::with(&[("a.har", &har), ("a.fql", &script)]);
    folder.run(&["--replay=a.har", "a.fql"]).succeeds();
}

#[test]
fn a_credential_in_utf16_is_not_written() {
    let server = Server::start(|request| {
        let text = r#"{"token": "leak-token1", "name": "Zoë"}"#.encode_utf16();
        let (body, kind): (Vec<_>, _) = match &*request.path {
            "/marked" => {
                ([0xfeff].into_iter().chain(text).flat_map(u16::to_be_bytes).collect(), "")
            }
            _ => (text.flat_map(u16::to_le_bytes).collect(), "; charset=utf-16le"),
        };
        Reply::new(200, body).header("Content-Type", &format!("application/json{kind}"))
    });
    for path in ["/marked", "/labelled"] {
        let script = format!("RETURN API::GET('https://shop.test{path}').body");
        let folder = Folder::with(&[("a.fql", &script)]);
        record(&folder, &server, &["--replay=a.har", "a.fql"]).succeeds();
        let replayed = folder.eval(&["--replay=a.har"], &script).json();
        assert_eq!(replayed, json!({"token": "__masked_1__", "name": "Zoë"}));
    }
}

#[test]
fn a_token_from_a_reply_must_be_sent_back() {
    let server = Server::start(|_| {
        Reply::new(200, r#"{"token": "leak-token1", "password": "leak-demo1", "name": "Ada"}"#)
            .header("Content-Type", "application/json")
    });
    let script = |field: &str| {
        format!(
            "LET form = {{token: API::GET('https://shop.test').body.{field}, password: 'leak-demo1'}}
            T::EQ(API::POST('https://shop.test', '/in', {{form}}).status, 200)"
        )
    };
    let folder = Folder::with(&[("a.fql", &script("token"))]);
    record(&folder, &server, &["--replay=a.har", "a.fql"]).succeeds();
    assert!(!folder.read("a.har").contains("leak"));
    folder.run(&["--replay=a.har", "a.fql"]).succeeds();
    folder.write("a.fql", script("name"));
    folder.run(&["--replay=a.har", "a.fql"]).fails_with("such as a reply's token");
}

#[test]
fn a_secret_that_a_later_test_declares_is_not_written() {
    let folder = Folder::with(&[
        ("t/1.fql", "IO::NET::HTTP::GET('https://shop.test/leak-later')"),
        ("t/2.fql", "LAB::SECRET('leak-later') T::TRUE(true)"),
    ]);
    record(&folder, &super::counter(), &["--replay=a.har", "-c1", "t"]).succeeds();
    assert!(!folder.read("a.har").contains("leak"));
    folder.run(&["--replay=a.har", "t"]).succeeds();
}

#[test]
fn an_address_that_is_a_secret_replays() {
    let (server, folder) = (super::counter(), Folder::new());
    folder.write("a.fql", "T::EQ(API::POST(@HOOK, '').status, 200)");
    let hook = format!("{}/hooks/leak1?leak2=leak3", server.url);
    let run = |flags: &[&str]| {
        let arguments = [&["run", "--secret=HOOK", "--replay=a.har", "a.fql"], flags].concat();
        folder.lab_with(&[("HOOK", &hook)], &arguments).succeeds();
    };
    run(&["--record", crate::support::ALLOW_LOCALHOST]);
    let request = super::entries(&folder, "a.har")[0]["request"].to_string();
    assert!(!request.contains("leak") && !request.contains(&server.host), "{request}");
    run(&[]);
}

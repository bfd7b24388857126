//! No report shows a secret or a credential, and a failure can still be understood.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Server};

#[test]
fn a_secret_shows_in_no_report_in_any_form() {
    const SECRET: &str = "Zq9x/\"w p&Kv7é";
    let server = Server::start(|_| Reply::new(200, ""));
    let padded = "CONCAT(CONCAT_SEPARATOR('', (FOR i IN 1..n RETURN '.')), @TOKEN)";
    let folder = Folder::with(&[
        (
            "t/a.fql",
            &format!(
                "PRINT(@TOKEN, JSON_STRINGIFY(JSON_STRINGIFY(@TOKEN)), TO_BASE64(@TOKEN))
             LET page = IO::NET::HTTP::GET('{}/?t=' + ENCODE_URI_COMPONENT(@TOKEN))
             RETURN T::EQ({{key: @TOKEN}}, {{key: 1}})",
                server.url
            ),
        ),
        ("t/cut.fql", &format!("LET n = 112 RETURN T::EQ({padded}, 1)")),
        (
            "t/cut.yaml",
            &format!("query:\n  text: LET n = 72 RETURN {padded}\nexpect: {{snapshot: one.json}}"),
        ),
        ("t/one.json", "1"),
        ("t/parted.fql", &format!("LET n = 200 RETURN T::EQ({padded}, LEFT({padded}, 202) + '!')")),
        (
            "t/long-line.fql",
            &format!(
                "RETURN [{}{{Authorization: '{}Kv7'}}, 1 / 0]",
                "1, ".repeat(60),
                "x".repeat(70)
            ),
        ),
        ("t/excerpt.fql", "RETURN ['https://me:Zq9x@h/', {Authorization: 'Bearer Kv7'}, 1 / 0]"),
    ]);
    let leaks = |text: &str| ["Zq9x", "Kv7", "WnE5eC8i"].iter().any(|part| text.contains(part));
    for reporter in ["console", "simple", "json", "github"] {
        let flags = [
            "run",
            "t",
            "--secret=TOKEN",
            "--verbose",
            "--junit=r.xml",
            ALLOW_LOCALHOST,
            "--reporter",
            reporter,
        ];
        let output =
            folder.lab_with(&[("TOKEN", SECRET)], &flags).fails_with("/?t=***").fails_with(".***…");
        assert!(!leaks(&output.to_string()) && !leaks(&folder.read("r.xml")), "{output}");
    }
    assert!(leaks(&server.paths()[0]));
    let eval =
        |script| folder.lab_with(&[("TOKEN", SECRET)], &["eval", "--secret=TOKEN", "-e", script]);
    assert_eq!(eval("RETURN {[@TOKEN]: ['<' + @TOKEN, 1]}").json(), json!({"***": ["<***", 1]}));
    assert!(!leaks(&eval("RETURN T::FAIL(@TOKEN)").is_rejected("***").stderr));
}

#[test]
fn headers_and_cookies_given_to_a_runtime_are_secrets_too() {
    let server = Server::start(|request| {
        let echo = format!(
            "bad {} {}",
            request.header("x-tenant").unwrap(),
            request.header("cookie").unwrap()
        );
        Reply::new(400, json!({ "error": echo }).to_string())
    });
    let options =
        r#"--runtime-option=headers:{"X-Tenant":"t0ken-one"},cookies:{"sid":"t0ken-two"}"#;
    let output =
        Folder::with(&[("a.fql", "RETURN 1")]).lab(&["run", "a.fql", "-r", &server.url, options]);
    assert!(!output.fails_with("bad *** sid=***").to_string().contains("t0ken"));
}

#[test]
fn credentials_that_a_test_sent_or_received_are_masked_without_their_names() {
    let server = Server::start(|request| {
        let [token, cookie] = ["authorization", "cookie"].map(|name| request.header(name).unwrap());
        let reply = Reply::new(200, format!("{} {} Fresh-Three", &token[6..], &cookie[4..]));
        reply.header("Set-Cookie", "sid=Fresh-Three; Path=/")
    });
    let script = format!(
        "LET headers = {{Authorization: 'Token ' + @one, Cookie: 'sid=' + @two}}
         LET reply = TO_STRING(IO::NET::HTTP::GET({{url: '{}', headers}}))
         PRINT(reply)
         RETURN T::FAIL(reply)",
        server.url
    );
    let folder = Folder::with(&[
        ("Fresh-Three.fql", &script),
        ("p.yaml", "{one: Given-One, two: Given-Two}"),
    ]);
    let flags = ["Fresh-Three.fql", "--param-file=p.yaml", ALLOW_LOCALHOST];
    let output = folder.run(&[&flags[..], &["-a=2", "--verbose", "--junit=r.xml"]].concat());
    let output = output.reports(&[], &["Fresh-Three.fql"]).fails_with("error: *** *** ***");
    let eval = folder.lab(&[&["eval"], &flags[..]].concat()).is_rejected("print: *** *** ***");
    for text in [output.stdout, folder.read("r.xml"), eval.stderr] {
        let text = text.replace("Fresh-Three.fql", "");
        assert!(!text.contains("Given") && !text.contains("Fresh"), "{text}");
    }
}

//! `--html`: what the page holds, and what a browser makes of it.

use serde_json::{Value, json};

use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Server, wait_until};

const HTML: &str = "--html=out/index.html";
const HOSTILE: &str =
    "</script><!--<script>document.title='owned'</script><img src=x onerror=alert(1)>\u{202e}&amp;";

fn page(folder: &Folder) -> String {
    folder.read("out/index.html")
}

/// This run's tests, and then those of earlier runs.
fn tests(folder: &Folder) -> Vec<Value> {
    let page = page(folder);
    let json = page.split_once("id=\"tests\">").expect(&page).1.split_once("</script>").unwrap().0;
    serde_json::from_str::<[Vec<Value>; 2]>(json).unwrap().concat()
}

/// Such as `held T::EQ(1, 1)`.
fn steps(attempt: &Value) -> Vec<String> {
    let line = |step: &Value| {
        let words: Vec<_> = step.as_array().unwrap().iter().filter_map(Value::as_str).collect();
        words.join(" ")
    };
    attempt["steps"].as_array().unwrap().iter().map(line).collect()
}

fn statuses(folder: &Folder) -> Vec<String> {
    let line = |test: &Value| {
        let name = test["name"].as_str().or(test["file"].as_str()).unwrap();
        format!("{} {name}", test["status"].as_str().unwrap())
    };
    tests(folder).iter().map(line).collect()
}

fn counting_server() -> Server {
    Server::start(|request| Reply::new(200, format!("reply {}", request.index)))
}

#[test]
fn a_failure_has_its_steps_in_order_with_their_times() {
    let server = counting_server();
    let suite = r#"
import: lib.fql
setup: {text: "PRINT('start') RETURN 1"}
text: |
  T::EQ(get("/a").status, 200)
  1 < 2 AND 2 < 3
  LET _ = WAIT(30)
  WAITFOR 1 == 1
  T::EVENTUALLY(T::EQ(API::GET(@url, "/b").text, "reply 2"))
  T::EQ({a: 1}, {a: 2})
cleanup: {text: 'get("/c")'}"#;
    let library = "FUNC get(path) { T::STRING(path) RETURN API::GET(@url, path) }";
    let folder = Folder::with(&[("a.yaml", suite), ("lib.fql", library)]);
    let url = format!("-p=url:{}", server.url);
    folder.run(&["a.yaml", HTML, ALLOW_LOCALHOST, &url]).reports(&[], &["a.yaml"]);
    let test = &tests(&folder)[0];
    let expected = r#"script setup
print start
script query
held T::STRING(path) lib.fql
request GET /a
held T::EQ(get("/a").status, 200)
held 1 < 2 AND 2 < 3
held WAITFOR 1 == 1
request GET /b
request GET /b
held T::EVENTUALLY(T::EQ(API::GET(@url, "/b").text, "reply 2"))
missed T::EQ({a: 1}, {a: 2})
failure
script cleanup
held T::STRING(path) lib.fql
request GET /c"#;
    assert_eq!(steps(test).join("\n").replace(&server.url, ""), expected);
    let start = |index: usize| test["steps"][index][0].as_f64().unwrap();
    assert!(
        start(7) - start(6) >= 30.0 && test["steps"][10][1].as_f64().unwrap() >= 10.0,
        "{test}"
    );
    let replies = [4, 8, 9, 15].map(|index| &test["steps"][index][4]["reply"]["body"]);
    assert_eq!(json!(replies), json!(["reply 0", "reply 1", "reply 2", "reply 3"]));
    let error = &test["errors"][0];
    assert_eq!(
        json!([error["line"], error["excerpt"], error["notes"]]),
        json!([10, ["  ", "T::EQ({a: 1}, {a: 2})", ""], [["$.a", "2", "1"]]])
    );
    assert!(!test["rerun"].as_str().unwrap().contains("--html"), "{test}");
}

#[test]
fn a_long_test_keeps_its_latest_steps_and_changes_no_other_report() {
    let server = Server::start(|_| Reply::new(200, "same"));
    let script = format!(
        "FOR n IN 1..15 {{ LET _ = API::GET('{}', '/') }}\nFOR n IN 1..5000 {{ T::INT(n) }}\n1 == 2",
        server.url
    );
    let folder = Folder::with(&[("a.fql", &script)]);
    let log = |flag| {
        let stdout = folder.lab(&["run", "a.fql", ALLOW_LOCALHOST, flag]).stdout;
        let failure = stdout.split_once("Failures:").unwrap().1.to_owned();
        failure.lines().map(|line| line.split(['(', ':']).next().unwrap()).collect::<String>()
    };
    assert_eq!(log("--verbose=false").replace(" --verbose=false", ""), log(HTML));
    let test = &tests(&folder)[0];
    let count = |start| steps(test).iter().filter(|step| step.starts_with(start)).count();
    assert_eq!(["request", "held", "missed 1 == 2"].map(count), [15, 99, 1]);
    assert_eq!(test["dropped"], 4901);
    assert_eq!(test.to_string().matches("\"curl\"").count(), 11);
}

#[test]
fn every_outcome_is_listed() {
    let server = counting_server();
    let suite = format!(
        "tests:
- {{name: flaky, text: \"T::EQ(API::GET('{}', '/').text, 'reply 1')\"}}
- {{name: good, text: 1 == 1}}
- {{name: later, skip: not built}}
- {{name: messy, text: 1 == 1, cleanup: {{text: T::FAIL('left behind')}}}}
- {{name: never, text: 1 == 1}}",
        server.url
    );
    let project = "html: out/index.html\nattempts: 2\nfail-fast: true\ncleanup: {text: T::FAIL()}";
    let folder = Folder::with(&[("a.yaml", &suite), ("lab.yaml", project)]);
    folder.run(&[ALLOW_LOCALHOST]).fails_with("left behind");
    let expected = [
        "flaky flaky",
        "passed good",
        "skipped later",
        "failed messy",
        "failed cleanup",
        "not-run never",
    ];
    assert_eq!(statuses(&folder), expected);
    let counts = "failed</span> 2 passed, 2 failed, 1 skipped, 1 flaky, 1 not run</h1>";
    assert!(page(&folder).contains(counts));
    let all = tests(&folder);
    assert_eq!(all[0]["retries"][0]["steps"][1][4]["reply"]["body"], "reply 0");
    assert_eq!(json!([all[1]["steps"], all[2]["reason"]]), json!([null, "not built"]));
    assert_eq!(steps(&all[3])[2..], ["script cleanup", "missed T::FAIL('left behind')", "failure"]);

    folder.write("lab.yaml", "html: out/index.html\nsetup: {text: T::FAIL()}");
    folder.run(&["--name=good"]).fails_with("not_run=1");
    assert_eq!(statuses(&folder), ["failed setup", "not-run good"]);
    folder.run(&["a.yaml::later", "--no-config", HTML]).fails_with("no test ran");
    assert!(page(&folder).contains("badge failed") && page(&folder).contains("No test ran"));
    folder.run(&["a.yaml::good", "--no-config", "--verbose", HTML]).succeeds();
    assert!(page(&folder).contains("badge passed"));
    assert_eq!(steps(&tests(&folder)[0]), ["script query", "held 1 == 1"]);
    folder.run(&["--no-config", "--html", "a.yaml"]).is_rejected("--html would overwrite a.yaml");
    for flag in ["--junit=out/index.html", "--junit=out/../out/index.html"] {
        folder.run(&[flag]).is_rejected("name the same file");
        assert!(page(&folder).contains("did not finish"));
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_says_so() {
    let server = counting_server();
    let waits = format!("LET _ = API::GET('{}', '/') RETURN WAIT(600000)", server.url);
    let folder = Folder::with(&[("t/a.fql", &waits), ("t/b.fql", "RETURN 1")]);
    let process = folder.start(&["run", "t", HTML, ALLOW_LOCALHOST, "-t=600"]);
    wait_until("the test runs", || !server.paths().is_empty());
    assert!(page(&folder).contains("did not finish"));
    process.signal("INT");
    process.finish().fails_with("interrupted");
    assert_eq!(statuses(&folder), ["failed t/a.fql", "not-run t/b.fql"]);
    assert!(page(&folder).contains("A signal stopped the run."));
}

#[test]
fn a_watch_keeps_the_latest_result_of_every_test() {
    let folder = Folder::with(&[
        ("lab.yaml", "files: t\nimport: lib.fql"),
        ("lib.fql", "LET one = 1"),
        ("t/a.fql", "1 == 2"),
        ("t/b.fql", "1 == 2"),
    ]);
    let process = folder.start(&["run", "--watch", HTML]);
    let wait_for_run =
        |runs| wait_until("a run ends", || process.stderr().matches("Watching").count() >= runs);
    wait_for_run(1);
    folder.write("t/b.fql", "1 == 1");
    wait_for_run(2);
    assert_eq!(statuses(&folder), ["passed t/b.fql", "failed t/a.fql"]);
    assert!(page(&folder).contains("failed</span> 1 passed, 1 failed"));
    std::fs::rename(folder.path().join("t/a.fql"), folder.path().join("t/c.fql")).unwrap();
    wait_for_run(3);
    assert_eq!(statuses(&folder), ["failed t/c.fql", "passed t/b.fql"]);
    std::fs::remove_file(folder.path().join("lib.fql")).unwrap();
    wait_for_run(4);
    assert!(page(&folder).contains("did not finish"));
}

#[test]
fn a_full_page_keeps_only_the_first_error_of_each_further_failure() {
    let script = "FOR n IN 1..100 { PRINT(@long) } T::FAIL(@long)";
    let suite = json!({"each": Vec::from_iter(0..20), "text": script});
    let folder = Folder::with(&[("a.yaml", &suite.to_string())]);
    // The page spells this character with six bytes.
    let long = format!("-p=long:{}", "<".repeat(4000));
    assert_eq!(folder.run(&["a.yaml", HTML, &long]).code, Some(1));
    let all = tests(&folder);
    assert!(all.len() == 20 && page(&folder).len() < 36 << 20);
    assert_eq!(json!([all[0]["isBrief"], all[19]["isBrief"]]), json!([null, true]));
    assert!(all[19]["errors"][0]["message"].as_str().unwrap().starts_with("assertion error: <<"));
}

#[test]
fn a_secret_is_masked_in_every_step() {
    let secret = "Zq9x-Kv7w-Pp3r";
    let server = Server::start(|request| Reply::new(200, request.body.clone()));
    let script = format!(
        "LET login = API::POST('{url}', '/', {{json: {{password: 'Zq9y' + 'undeclared'}}}})
         LET _ = API::POST('{url}', '/?t=' + @TOKEN, {{body: @TOKEN, headers: {{x: @TOKEN}}}})
         LET _ = API::GET('{url}', '/last')
         PRINT(@TOKEN, JSON_PARSE(login.text).password, REPEAT('.', 3985) + @TOKEN)
         T::EQ(@TOKEN, '{secret}')
         T::STRING('{}{secret}')
         T::FAIL()",
        ".".repeat(283),
        url = server.url
    );
    let folder = Folder::with(&[("a.fql", &script)]);
    let flags = ["run", "a.fql", HTML, ALLOW_LOCALHOST, "--secret=TOKEN"];
    folder.lab_with(&[("TOKEN", secret)], &flags).fails_with("T::FAIL was reached");
    assert!(steps(&tests(&folder)[0]).contains(&"held T::EQ(@TOKEN, '***')".into()));
    assert!(!page(&folder).contains("Zq9"), "{}", tests(&folder)[0]);
}

fn hostile_suite() -> Value {
    let text = "PRINT(@text) T::EQ({[@text]: @text}, {[@text]: '<b>'})";
    json!({"name": HOSTILE, "description": HOSTILE, "tags": HOSTILE, "params": {"text": HOSTILE}, "text": text})
}

#[test]
fn text_from_a_test_cannot_become_markup() {
    let folder = Folder::with(&[("a.yaml", &hostile_suite().to_string())]);
    folder.run(&["a.yaml", HTML]).fails_with("owned");
    assert_eq!(tests(&folder)[0]["name"], HOSTILE);
    let page = page(&folder);
    assert_eq!(
        ["<script", "</script", "<img", "<!--"].map(|it| page.matches(it).count()),
        [2, 2, 0, 0]
    );
    assert!(page.contains("default-src 'none'") && !page.contains("unsafe-"));
}

#[cfg(feature = "browser")]
#[test]
#[ignore = "needs a browser"]
fn the_page_works_in_a_browser() {
    let shop = "<label>Name <input></label><button>Buy</button>";
    let buys = "LET page = DOCUMENT(@lab.static.site, {driver: 'cdp', viewport: {width: 300, height: 200}})
        LET _ = API::GET(@lab.static.site, '/')
        FILL(page, 'input', 'typed-words')
        CLICK(page, 'button')
        T::EQ({total: 1}, {total: 2})";
    let rows = json!({"name": "row {n}", "each": Vec::from_iter((0..450).map(|n| json!({"n": n}))), "text": "1 == 1"});
    let reads = r#"
        LET page = DOCUMENT(@lab.static.out, "cdp")
        T::TEXT(page, "footer span", "200 of 452 tests")
        T::TEXT(page, "[open] mark", "T::EQ({total: 1}, {total: 2})")
        T::EQ(INNER_TEXT_ALL(page, "[open] td"), ["$.total", "2", "1"])
        T::EQ(INNER_TEXT_ALL(page, ".step .kind"), ["page", "request", "action", "action", "✗ check"])
        T::EVENTUALLY(PAGE::EVAL(page, "() => document.querySelector('figure img').naturalWidth") == 300)
        T::EQ(PAGE::EVAL(page, "() => getComputedStyle(document.body).maxWidth"), "1180px")
        CLICK(page, "summary.step")
        T::TEXT(page, ".exchange pre.body", @shop)
        CLICK(page, "figure button")
        T::VISIBLE(page, "dialog img")
        PRESS(page, "Escape")
        T::NOT::VISIBLE(page, "dialog img")

        CLICK(page, BY::TEXT("Show more"))
        T::COUNT(page, ".test", 400)
        CLICK(page, "label:has([value=failed])")
        T::COUNT(page, ".test", 2)
        PRESS(page, "ArrowRight")
        T::TEXT(page, "footer span", "200 of 450 tests")
        PRESS(page, "/")
        INPUT(page, ":focus", "ROW 44")
        T::COUNT(page, ".test", 14)
        PRESS(page, "Tab")
        PRESS(page, "Enter")
        T::TEXT(page, "[open] .body", "Checks: 1 passed, 0 failed.")
        LET again = DOCUMENT(PAGE::EVAL(page, "() => location.href"), "cdp")
        T::COUNT(again, ".test", 14)

        CLICK(page, "label:has([value=all])")
        FILL(page, "[type=search]", "owned")
        T::TEXT(page, "[open] .title b", @shown)
        T::TEXT(page, "[open] .step:first-child:not(.bad) .text", @shown)
        T::COUNT(page, "main img, main script", 0)
        T::EQ([page.title, page.errors, page.console], ["450 passed, 2 failed · Lab", [], []])"#;
    let params = json!({"shop": shop, "shown": HOSTILE.replace('\u{202e}', "\\u202e")});
    let folder = Folder::with(&[
        ("site/index.html", shop),
        ("t/buys.fql", buys),
        ("t/hostile.yaml", &hostile_suite().to_string()),
        ("t/rows.yaml", &rows.to_string()),
        ("params.json", &params.to_string()),
        ("reads.fql", reads),
    ]);
    let browser = format!("--browser={}", crate::support::browser().display());
    let offline = "--browser-arg=--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
    let run = |flags: &[&str]| folder.lab(&[&["run", &browser, offline], flags].concat());
    run(&["t", "--serve=site", ALLOW_LOCALHOST, HTML]).fails_with("450 passed, 2 failed");
    assert!(!page(&folder).contains("typed-words"));
    run(&["reads.fql", "--serve=out", "--param-file=params.json"]).succeeds();
}

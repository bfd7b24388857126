//! Recordings and mapped hosts. A made-up host is only ever replayed, or mapped to a loopback server.

#[cfg(feature = "browser")]
mod browser;
mod credentials;
mod files;
mod hosts;

use serde_json::{Value, json};

use crate::support::{ALLOW_LOCALHOST, ClosedPort, Folder, Output, Reply, Server};

const GET: &str = "FUNC get(url) => TO_STRING(IO::NET::HTTP::GET(url))\n";

/// Answers with the request's path and how many requests came before it.
fn counter() -> Server {
    Server::start(|request| Reply::new(200, format!("{} {}", request.path, request.index)))
}

/// A file as another program saves it, with the text that each URL gives.
fn har(replies: &[(&str, &str)]) -> String {
    let entry = |&(url, text): &(&str, &str)| {
        json!({
            "startedDateTime": "2020-02-03T04:05:06.000+01:00",
            "request": {"method": "GET", "url": url, "headers": []},
            "response": {"status": 200, "content": {"mimeType": "text/html", "text": text}},
        })
    };
    let entries: Vec<_> = replies.iter().map(entry).collect();
    json!({"log": {"version": "1.2", "entries": entries}}).to_string()
}

fn entries(folder: &Folder, file: &str) -> Vec<Value> {
    let content: Value = serde_json::from_str(&folder.read(file)).unwrap();
    content["log"]["entries"].as_array().unwrap().clone()
}

fn bodies(folder: &Folder, file: &str) -> Vec<String> {
    let text = |entry: &Value| entry["response"]["content"]["text"].as_str().unwrap().to_owned();
    entries(folder, file).iter().map(text).collect()
}

/// `lab run --record`, with `shop.test` mapped to the server.
fn record(folder: &Folder, server: &Server, arguments: &[&str]) -> Output {
    folder
        .run(&[&["--record", &format!("--map-host=shop.test={}", server.url)], arguments].concat())
}

#[test]
fn a_replay_makes_no_connection_and_live_writes_nothing() {
    let server = counter();
    let folder = Folder::with(&[
        ("s.fql", &format!("{GET}RETURN get('{}/a')", server.url)),
        ("a.yaml", "replay: r/a.har\nquery: {ref: s.fql}\nexpect: {snapshot: a.json}"),
    ]);
    folder.run(&["--record", "a.yaml"]).fails_with("localhost");
    let output = folder.run(&[ALLOW_LOCALHOST, "--record", "--update-snapshots", "a.yaml"]);
    assert!(output.succeeds().stderr.contains("recorded 1 request in r/a.har"));
    let recorded = folder.read("r/a.har");

    folder.run(&["--times=3", "a.yaml"]).succeeds();
    assert_eq!(server.paths(), ["/a"]);
    folder.run(&[ALLOW_LOCALHOST, "--live", "a.yaml"]).fails_with("differs from the snapshot");
    assert_eq!(folder.read("r/a.har"), recorded);
    assert_eq!(folder.lab(&["eval", "--replay=r/a.har", "s.fql"]).json(), "/a 0");
    folder.run(&["--policy-http-blocked-hosts=127.0.0.1", "a.yaml"]).fails_with("host is blocked");
}

#[test]
fn repeats_are_answered_in_order_and_bodies_count() {
    let (server, folder) = (counter(), Folder::new());
    let script = |bodies: &str| {
        format!(
            "RETURN (FOR body IN {bodies} RETURN API::POST('https://shop.test', '/a', {{json: body}}).text)"
        )
    };
    let map = format!("--map-host=shop.test={}", server.url);
    let recorded = folder.eval(&["--record", "--replay=a.har", &map], &script("[[1], [2], [1]]"));
    assert_eq!(recorded.json(), json!(["/a 0", "/a 1", "/a 2"]));
    let replayed = folder.eval(&["--replay=a.har"], &script("[[2], [1], [1], [1], [2]]"));
    assert_eq!(replayed.json(), json!(["/a 1", "/a 0", "/a 2", "/a 2", "/a 1"]));
    let missed = folder.eval(&["--replay=a.har"], &script("[[3]]"));
    missed.fails_with("has another body").fails_with("sent: [3]");
}

#[test]
fn nothing_hides_a_request_that_is_not_recorded() {
    let call = "IO::NET::HTTP::GET('https://shop.test/a?page=2')";
    let folder = Folder::with(&[
        ("a.har", &har(&[("https://shop.test/b", ""), ("https://shop.test/a?page=1", "")])),
        ("t/optional.fql", &format!("RETURN {call}?")),
        ("t/handled.fql", &format!("RETURN {call} ON ERROR RETURN true")),
        ("t/polled.fql", &format!("T::EVENTUALLY({call}, 20s)")),
        (
            "t/expected.yaml",
            &format!("text: RETURN {call}\nexpect: {{error: {{contains: not in}}}}"),
        ),
    ]);
    let output = folder.run(&["--replay=a.har", "t"]);
    assert_eq!(output.verdicts().len(), 4);
    for verdict in output.verdicts() {
        let message = "GET https://shop.test/a?page=2 is not in the recording a.har";
        assert!(!verdict.passed && verdict.error.contains(message), "{verdict:?}");
    }
    let shown = folder.lab(&["run", "--replay=a.har", "t/optional.fql"]);
    shown
        .fails_with("nearest recorded request is GET https://shop.test/a?page=1")
        .fails_with("ignore: [page]");
}

#[test]
fn the_nearest_replay_key_wins_and_may_ignore_names() {
    let test =
        |url: &str, text: &str| format!("T::EQ(TO_STRING(IO::NET::HTTP::GET('{url}')), '{text}')");
    let of_shop = |text: &str| test("https://shop.test/?t=9&q=a", text);
    let suite = json!({"replay": {"file": "suite.har", "ignore": "t"}, "tests": [
        {"name": "suite", "text": of_shop("suite")},
        {"name": "{own}", "each": [{"own": "row"}], "text": of_shop("row"),
         "replay": {"file": "{own}.har", "ignore": ["t"]}},
        {"name": "strict", "replay": "suite.har", "text": of_shop("suite")},
        {"name": "none", "replay": false, "text": test(&ClosedPort::new().url, ""),
         "expect": {"error": {"contains": "localhost is not allowed"}}},
    ]});
    let folder = Folder::with(&[
        ("lab.yaml", "replay: {file: project.har, ignore: [t]}\nserve: site\nfiles: t"),
        ("site/a.txt", "served"),
        ("t/a.yaml", &suite.to_string()),
        ("t/project.fql", &of_shop("project")),
        (
            "t/own.fql",
            "T::EQ(TO_STRING(IO::NET::HTTP::GET(@lab.static.site + '/a.txt')), 'served')",
        ),
    ]);
    for (file, text) in [("project.har", "project"), ("t/suite.har", "suite"), ("t/row.har", "row")]
    {
        folder.write(file, har(&[("https://shop.test/?q=a&t=1", text)]));
    }
    let passed =
        ["t/a.yaml::suite", "t/a.yaml::row", "t/a.yaml::none", "t/project.fql", "t/own.fql"];
    folder.run(&[]).reports(&passed, &["t/a.yaml::strict"]);
    folder.write("t/a.yaml", "replay: {file: a.har, ignored: [t]}\ntext: T::TRUE(true)");
    folder.lab(&["check"]).fails_with("did you mean `ignore`?");
}

#[test]
fn urls_from_the_clock_and_from_random_values_match() {
    let (server, folder) = (counter(), Folder::new());
    let values = "[DATE_FORMAT(NOW(), '15:04:05.000000000'), RAND(), RANDOM::INT(1, 1000000), \
        RANDOM::UUID(), RANDOM_TOKEN(9), RANDOM::SHUFFLE(RANGE(1, 9)), RANDOM::CHOICE(RANGE(1, 999))]";
    let script = format!(
        "{GET}RETURN (FOR n IN 1..2 RETURN get('https://shop.test/' + CONCAT_SEPARATOR('/', {values})))"
    );
    let map = format!("--map-host=shop.test={}", server.url);
    let arguments = ["eval", "--record", "--replay=a.har", &map, "-e", &script];
    let first = folder.lab_with(&[("TZ", "Asia/Tokyo")], &arguments).json();
    assert_eq!(folder.eval(&["--replay=a.har"], &script).json(), first);
    assert_ne!(server.paths()[0], server.paths()[1]);
    folder.lab(&arguments).succeeds();
    let uuid = |at: usize| server.paths()[at].split('/').nth(4).unwrap().to_owned();
    assert_ne!(uuid(0), uuid(2));

    folder.write("other.har", har(&[("https://shop.test/", "")]));
    let script = "RETURN [DATE_FORMAT(NOW(), '2006-01-02 15:04'), RANDOM::UUID(), RAND()]";
    let replay =
        || folder.lab_with(&[("TZ", "UTC")], &["eval", "--replay=other.har", "-e", script]);
    let first = replay().json();
    assert_eq!((&first[0], &first), (&json!("2020-02-03 03:05"), &replay().json()));
}

#[test]
fn redirects_bytes_and_failures_are_replayed() {
    let server = Server::start(|request| match &*request.path {
        "/old" => Reply::new(302, "").header("Location", "/bytes"),
        "/bytes" => Reply::new(200, [0, 255, 1]).header("X-Twice", "a").header("X-Twice", "b"),
        _ => Reply::Raw(Vec::new()),
    });
    let script = format!(
        "LET reply = API::GET('{0}', '/old')
        RETURN [reply.url, reply.body, reply.headers['X-Twice'], API::GET('{0}', '/cut')? == NONE]",
        server.url
    );
    let folder = Folder::new();
    let recorded = folder.eval(&[ALLOW_LOCALHOST, "--record", "--replay=a.har"], &script).json();
    assert_eq!((&recorded[1], &recorded[3]), (&json!("AP8B"), &json!(true)));
    assert_eq!(folder.eval(&["--replay=a.har"], &script).json(), recorded);
}

#[test]
fn tests_that_share_a_file_lose_nothing() {
    let server = counter();
    let suite = |check: &str| {
        let text = format!(
            "{GET}LET texts = [get('https://shop.test/same'), get('https://shop.test/same')]\n{check}"
        );
        let rows: Vec<_> = (1..=6).map(|n| json!({"n": n})).collect();
        json!({"replay": "a.har", "name": "n{n}", "each": rows, "text": text + "\nRETURN texts",
            "expect": {"snapshot": "{n}.json"}})
        .to_string()
    };
    let folder = Folder::with(&[("t/a.yaml", &suite(""))]);
    record(&folder, &server, &["--update-snapshots", "-c4", "t"]).succeeds();
    assert_eq!(entries(&folder, "t/a.har").len(), 12);
    folder.run(&["-c4", "t"]).succeeds();

    // One test alone, from another folder.
    let map = format!("--map-host=shop.test={}", server.url);
    let mut command =
        folder.command(&["run", "--record", &map, "--update-snapshots", "a.yaml::n2"]);
    crate::support::Process::start(command.current_dir(folder.path().join("t")))
        .finish()
        .succeeds();
    let texts = bodies(&folder, "t/a.har");
    assert!(texts.len() == 12 && texts.contains(&"/same 13".to_owned()), "{texts:?}");
    folder.run(&["t"]).succeeds();

    let before = folder.read("t/a.har");
    record(&folder, &server, &["t"]).fails_with("a failed attempt is not recorded in t/a.har");
    assert_eq!(folder.read("t/a.har"), before);

    // The first attempt gets 26 and 27.
    folder.write("t/a.yaml", suite("T::NOT::EQ(texts[0], '/same 26')"));
    record(&folder, &server, &["--update-snapshots", "--attempts=2", "t/a.yaml::n3"]).succeeds();
    let texts = bodies(&folder, "t/a.har");
    assert!(texts.len() == 12 && texts.contains(&"/same 28".to_owned()), "{texts:?}");
    folder.run(&["t"]).succeeds();
}

#[test]
fn a_test_with_no_entries_gets_the_latest() {
    let (server, folder) = (counter(), Folder::new());
    let script = format!("{GET}RETURN get('https://shop.test/a')");
    for (number, file) in ["b.fql", "c.fql", "a.fql"].into_iter().enumerate() {
        folder.write(file, &script);
        record(&folder, &server, &["--replay=a.har", file]).succeeds();
        assert_eq!(folder.eval(&["--replay=a.har"], &script).json(), format!("/a {number}"));
    }
}

#[test]
fn shards_that_record_at_once_lose_nothing() {
    let (server, folder) = (counter(), Folder::new());
    for number in 0..8 {
        folder.write(&format!("t/{number}.fql"), format!("{GET}get('{}/{number}')", server.url));
    }
    let start = |shard| {
        folder.start(&["run", ALLOW_LOCALHOST, "--record", "--replay=a.har", "--shard", shard, "t"])
    };
    for process in ["1/4", "2/4", "3/4", "4/4"].map(start) {
        process.finish().succeeds();
    }
    assert_eq!(entries(&folder, "a.har").len(), 8);
}

#[test]
fn a_site_that_has_not_changed_gives_the_same_file() {
    let server = Server::start(|request| {
        Reply::new(200, format!("café {}", request.path))
            .header("Date", &format!("Mon, 01 Jan 2024 00:00:{:02} GMT", request.index))
            .header("Set-Cookie", &format!("sessionid=9f8e7d6c5b4a{}", request.index))
    });
    let test = format!("{GET}get('https://shop.test/z')\nget('https://shop.test/a')");
    let folder = Folder::with(&[("t/1.fql", &test), ("t/2.fql", &test)]);
    record(&folder, &server, &["--replay=a.har", "t"]).succeeds();
    let first = folder.read("a.har");
    assert_eq!(bodies(&folder, "a.har"), ["café /a", "café /z"]);
    assert_eq!(entries(&folder, "a.har")[0]["_tests"], json!(["t/1.fql", "t/2.fql"]));
    record(&folder, &server, &["--replay=a.har", "-c2", "t/2.fql", "t/1.fql"]).succeeds();
    assert_eq!(folder.read("a.har"), first);
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let folder = Folder::with(&[
        ("a.fql", "T::TRUE(true)"),
        ("a.yaml", "replay: a.har\ntext: T::TRUE(true)"),
        ("a.har", &har(&[])),
    ]);
    folder.run(&["--record", "a.fql"]).is_rejected("--record has no file to write");
    folder.run(&["--record", "--live", "a.yaml"]).is_rejected("cannot be used together");
    folder.run(&["--replay-ignore=t", "a.yaml"]).is_rejected("it needs --replay");
    let engine = counter();
    let runtime = format!("--runtime={}", engine.url);
    for flag in ["--replay=a.har", "--record", "--live", &format!("--map-host=a={}", engine.url)] {
        folder.run(&[&runtime, flag, "a.fql"]).is_rejected("is not supported by");
    }
    folder.run(&[&runtime, "a.yaml"]).fails_with("`replay` is not supported by remote runtimes");
    assert_eq!(engine.paths(), [""; 0]);
}
